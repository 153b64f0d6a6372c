tenon_add_plugin(frail SOURCES frail.cc OUTPUT_DIRECTORY "${TENON_TEST_PLUGIN_DIR}/isolation")
target_compile_options(tenon_plugin_frail PRIVATE -O0)

set(plugins cpu opaque whole acme frail crashes)
list(TRANSFORM plugins PREPEND tenon_plugin_)
# TSan would otherwise have each worker sleep for a second as it exits, and mallinfo2 would count
# the freed blocks that glibc caches.
tenon_test(isolation_test SOURCES faults_test.cc isolated.cc sameness_test.cc
           LIBRARIES tenon_runtime_harness DEPENDS ${plugins} LABELS threads
           ENVIRONMENT TSAN_OPTIONS=atexit_sleep_ms=0:halt_on_error=1
                       GLIBC_TUNABLES=glibc.malloc.tcache_count=0)
target_include_directories(isolation_test PRIVATE "${PROJECT_SOURCE_DIR}")
