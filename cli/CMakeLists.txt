find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS placement.html)
file(READ placement.html page)
file(CONFIGURE OUTPUT placement.html.inc CONTENT "R\"page(@page@)page\"\n" @ONLY)
tenon_embed_templates(templates.inc)

add_executable(tenon_cli
  command.cc
  commands/bench_command.cc
  commands/compare_command.cc
  commands/compile_command.cc
  commands/conform_command.cc
  commands/devices_command.cc
  commands/inspect_command.cc
  commands/new_plugin_command.cc
  commands/ops_command.cc
  commands/run_command.cc
  commands/serve_command.cc
  compiled_file.cc
  completion.cc
  console.cc
  decoder.cc
  inputs.cc
  json.cc
  main.cc
  missing_kernels.cc
  model.cc
  npy.cc
  quantized_groups.cc
  signals.cc
  text.cc
  zip.cc)
target_link_libraries(tenon_cli PRIVATE tenon_tool_support)
target_include_directories(tenon_cli PRIVATE "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(tenon_cli PRIVATE
  tenon_board tenon_conformance Tenon::tenon CLI11::CLI11 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_link_libraries(tenon_cli PRIVATE utf8proc::utf8proc zip::zip)
# Optimising CLI11 takes far longer than parsing a command line ever will.
set_source_files_properties(command.cc PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon)
add_executable(Tenon::cli ALIAS tenon_cli)
if(TENON_BUILD_TESTS)
  add_subdirectory(tests)
endif()
