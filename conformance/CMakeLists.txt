find_package(nlohmann_json REQUIRED)

add_library(tenon_conformance STATIC
  bare_host.cc
  binary_cases.cc
  compare.cc
  data.cc
  device_cases.cc
  graph_cases.cc
  handshake_cases.cc
  inventory.cc
  judge.cc
  model_cases.cc
  op_cases.cc
  op_table.cc
  program_cases.cc
  recipe.cc
  report.cc
  report_html.cc
  report_json.cc
  session.cc
  station.cc
  stress.cc
  suite.cc
  text.cc
  tolerance.cc
  trial.cc
  worker.cc)
target_include_directories(tenon_conformance PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_conformance
  PUBLIC Tenon::headers
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
# Only the loops over elements and JSON take longer to run than to optimise.
get_target_property(unoptimised tenon_conformance SOURCES)
list(REMOVE_ITEM unoptimised data.cc inventory.cc recipe.cc tolerance.cc)
set_source_files_properties(${unoptimised} PROPERTIES COMPILE_OPTIONS -O0)

include(cmake/TenonConformance.cmake)
install(FILES cmake/TenonConformance.cmake DESTINATION lib/cmake/Tenon)
install(DIRECTORY include/ DESTINATION include)

if(TENON_BUILD_TESTS AND TARGET tenon)
  add_subdirectory(faults)
endif()
