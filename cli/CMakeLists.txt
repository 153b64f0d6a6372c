find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)

add_library(tenon_cli_commands OBJECT
  command.cc
  console.cc
  file.cc
  inputs.cc
  json.cc
  main.cc
  model.cc
  npy.cc
  run_command.cc
  signals.cc
  text.cc
  zip.cc)
target_include_directories(tenon_cli_commands PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_cli_commands PUBLIC
  Tenon::headers CLI11::CLI11 nlohmann_json::nlohmann_json ZLIB::ZLIB ${CMAKE_DL_LIBS})
# Optimising CLI11 takes far longer than parsing a command line ever will.
set_source_files_properties(command.cc PROPERTIES COMPILE_OPTIONS -O0)

if(TARGET tenon)
  add_executable(tenon_cli)
  set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon)
  target_link_libraries(tenon_cli PRIVATE tenon_cli_commands Tenon::tenon)
endif()
