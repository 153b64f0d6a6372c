find_package(nlohmann_json REQUIRED)
add_library(tenon_runtime_harness OBJECT harness.cc)
target_compile_options(tenon_runtime_harness PRIVATE -O0)
target_link_libraries(tenon_runtime_harness PUBLIC tenon GTest::gtest PRIVATE nlohmann_json::nlohmann_json)

set(plugins cpu primitives opaque whole acme)
list(TRANSFORM plugins PREPEND tenon_plugin_)
tenon_test(runtime_test SOURCES control_flow_test.cc executor_test.cc placement_test.cc shapes_test.cc
           LIBRARIES tenon_runtime_harness DEPENDS ${plugins} LABELS threads)
if(NOT TENON_SANITIZE)
  # mallinfo2 counts freed blocks in glibc's per-thread cache as still in use.
  tenon_test(heap_test SOURCES heap_test.cc LIBRARIES tenon_runtime_harness DEPENDS ${plugins}
             ENVIRONMENT GLIBC_TUNABLES=glibc.malloc.tcache_count=0)
endif()
