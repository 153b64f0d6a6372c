find_package(nlohmann_json REQUIRED)
add_library(tenon_runtime_harness OBJECT harness.cc)
target_compile_options(tenon_runtime_harness PRIVATE -O0)
target_include_directories(tenon_runtime_harness PUBLIC "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(tenon_runtime_harness PUBLIC tenon GTest::gtest PRIVATE nlohmann_json::nlohmann_json)

set(header "${PROJECT_SOURCE_DIR}/c_api/include/tenon/tenon.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
file(READ "${header}" declarations)
string(REGEX MATCHALL "\nTN_API [^(]*\\(" functions "${declarations}")
list(TRANSFORM functions REPLACE "^.*[ *\n](tn_[a-z0-9_]+)\\($" "TN_FUNCTION(\\1)\n")
string(JOIN "" functions ${functions})
file(CONFIGURE OUTPUT functions.inc CONTENT "${functions}")

set(plugins cpu primitives opaque whole acme)
list(TRANSFORM plugins PREPEND tenon_plugin_)
tenon_test(runtime_test
  SOURCES control_flow_test.cc executor_test.cc failures_test.cc placement_test.cc process_test.cc
          query_test.cc shapes_test.cc
  LIBRARIES tenon_runtime_harness DEPENDS ${plugins} LABELS threads
  ENVIRONMENT "TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/threads.supp")
# mallinfo2 counts freed blocks in glibc's per-thread cache as still in use.
set(exact_heap GLIBC_TUNABLES=glibc.malloc.tcache_count=0)
tenon_test(heap_test SOURCES arguments_test.cc heap_test.cc LIBRARIES tenon_runtime_harness
           DEPENDS ${plugins} ENVIRONMENT ${exact_heap})
if(TENON_SANITIZE)
  set_source_files_properties(heap_test.cc PROPERTIES COMPILE_DEFINITIONS TENON_SANITIZED)
endif()

set(soak heap_test --gtest_filter=Soak.*)
tenon_command_test(soak COMMAND ${soak} LABELS slow ENVIRONMENT ${exact_heap} TENON_SOAK_RUNS=100000)
foreach(device opencl vulkan)
  if(NOT TARGET tenon_plugin_${device})
    continue()
  endif()
  tenon_command_test(process_${device} COMMAND runtime_test --gtest_filter=AnyDevice*
                     ENVIRONMENT TENON_TEST_DEVICE=${device})
  tenon_command_test(soak_${device} COMMAND ${soak} LABELS slow
                     ENVIRONMENT ${exact_heap} TENON_SOAK_RUNS=100000 TENON_TEST_DEVICE=${device})
  if(NOT "$ENV{CI}" STREQUAL "true")
    set_tests_properties(process_${device} soak_${device} PROPERTIES
                         SKIP_REGULAR_EXPRESSION "there is no device")
  endif()
endforeach()
