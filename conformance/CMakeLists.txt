# The conformance suite. running/suite.h says how its folders fit together.
find_package(nlohmann_json REQUIRED)

add_library(tenon_conformance STATIC
  cases/bad_data.cc
  cases/bare_host.cc
  cases/bare_kernel.cc
  cases/binary_cases.cc
  cases/compiled_file_cases.cc
  cases/decoder_cases.cc
  cases/device_cases.cc
  cases/device_fixture.cc
  cases/graph_cases.cc
  cases/handshake_cases.cc
  cases/interleave.cc
  cases/leak_sources.cc
  cases/long_life_cases.cc
  cases/model_cases.cc
  cases/model_node_cases.cc
  cases/op_cases.cc
  cases/program_cases.cc
  cases/quantized_cases.cc
  cases/stress.cc
  cases/stretch_cases.cc
  generation/combinations.cc
  generation/data.cc
  generation/large.cc
  generation/op_table.cc
  generation/quantized_graph.cc
  generation/quantized_table.cc
  generation/quantizer.cc
  generation/realistic.cc
  generation/recipe.cc
  judging/compare.cc
  judging/judge.cc
  judging/rounding.cc
  judging/stepped.cc
  judging/tolerance.cc
  judging/waivers.cc
  reports/report.cc
  reports/report_html.cc
  reports/report_json.cc
  running/interpreter.cc
  running/introspection.cc
  running/node_groups.cc
  running/session.cc
  running/suite.cc
  running/supervisor.cc
  running/trial.cc
  running/worker.cc)
target_include_directories(tenon_conformance PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(tenon_conformance
  PUBLIC Tenon::headers tenon_tool_support
  PRIVATE nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})
# Only the loops over elements and JSON take longer to run than to optimise.
target_compile_options(tenon_conformance PRIVATE -O0)
set_source_files_properties(
  generation/combinations.cc generation/data.cc generation/recipe.cc judging/tolerance.cc
  generation/quantizer.cc judging/rounding.cc judging/stepped.cc running/introspection.cc
  PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

include(cmake/TenonConformance.cmake)
install(FILES cmake/TenonConformance.cmake DESTINATION lib/cmake/Tenon)
install(DIRECTORY include/ DESTINATION include)

if(NOT TENON_BUILD_TESTS)
  return()
endif()
add_subdirectory(faults)

# This gives clang-tidy and editors the flags. mutation/mutate.py builds the real plugin.
add_library(tenon_mutation_subject OBJECT EXCLUDE_FROM_ALL
  mutation/subject/movement.c mutation/subject/rows.c mutation/subject/windows.c)
target_include_directories(tenon_mutation_subject PRIVATE
                           "${PROJECT_SOURCE_DIR}/plugin-sdk/templates/c/shared")
target_link_libraries(tenon_mutation_subject PRIVATE Tenon::plugin_sdk)
tenon_python_test(conform_mutants mutation/mutants_test.py LABELS unsanitized)

tenon_test(conformance_test
           SOURCES generation/recipe_test.cc judging/rounding_test.cc judging/tolerance_test.cc
           LIBRARIES tenon_conformance Tenon::tenon)

add_executable(conform_adapter adapter_test.cc)
set_target_properties(conform_adapter PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test-bin")
target_compile_options(conform_adapter PRIVATE -O0)
target_include_directories(conform_adapter PRIVATE include)
target_link_libraries(conform_adapter PRIVATE GTest::gtest)
tenon_python_test(conform_command suite_test.py LABELS unsanitized)
tenon_python_test(conform_quantized_models quantized_models_test.py LABELS unsanitized)
tenon_add_conformance_test(conform_sharded PLUGIN tenon_fault_host SHARDS 2 ARGS --filter op/Relu
                           PROPERTIES LABELS unsanitized)

# conform_bundled(DEVICE [NEEDS_DRIVER] [LAUNCHER ...] [ARGS ...] [LABELS ...] [ENVIRONMENT A=B])
# The quick tier and, as slow tests, the full one and the quick one with isolation.
# Outside CI a missing driver skips them.
function(conform_bundled device)
  cmake_parse_arguments(PARSE_ARGV 1 arg "NEEDS_DRIVER" "" "LAUNCHER;ARGS;LABELS;ENVIRONMENT")
  if(NOT TARGET tenon_plugin_${device})
    return()
  endif()
  set(quick TIER quick ARGS)
  set(full TIER full ARGS)
  set(isolated TIER quick ARGS --isolate)
  foreach(kind quick full isolated)
    set(name conform_${device}_${kind})
    tenon_add_conformance_test(${name} DEVICE ${device} LAUNCHER ${arg_LAUNCHER}
      ${${kind}} ${arg_ARGS} --timeout 300 ${TENON_CONFORM_FILTERS}
      PROPERTIES TIMEOUT 3600 SKIP_RETURN_CODE 77)
    set_property(TEST ${name} PROPERTY LABELS ${arg_LABELS})
    set_property(TEST ${name} PROPERTY ENVIRONMENT
                 "TENON_BUILD_DIR=${PROJECT_BINARY_DIR}" TENON_PLUGIN_PATH= ${arg_ENVIRONMENT})
    if(arg_NEEDS_DRIVER AND NOT "$ENV{CI}" STREQUAL "true")
      set_property(TEST ${name} PROPERTY SKIP_REGULAR_EXPRESSION "there is no such device")
    endif()
  endforeach()
  set_property(TEST conform_${device}_full conform_${device}_isolated APPEND PROPERTY LABELS slow)
  # It takes a software driver over an hour. A case that hangs is caught by its own timeout.
  set_property(TEST conform_${device}_full PROPERTY TIMEOUT 14400)
endfunction()

conform_bundled(reference ARGS --require primitives LABELS unsanitized)
conform_bundled(cpu ARGS --require primitives)
# Software drivers spend minutes compiling for even the quick tier.
conform_bundled(opencl NEEDS_DRIVER ARGS --require primitives LABELS unsanitized slow)
conform_bundled(vulkan NEEDS_DRIVER ARGS --require primitives LABELS unsanitized slow)
