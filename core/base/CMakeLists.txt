tenon_core_layer(base
  SOURCES container.cc digest.cc file.cc file_snapshot.cc fork.cc host_memory.cc json_writer.cc
          log.cc mutex.cc status.cc stop.cc text.cc thread_pool.cc trace.cc
  # Not Abseil's hash tables: one whose growth runs out of memory cannot even be destroyed.
  LIBRARIES tenon_headers tenon_support absl::cleanup absl::inlined_vector absl::status
            absl::statusor Threads::Threads)
target_link_libraries(core_base PRIVATE utf8proc::utf8proc xxhash::xxhash)
if(TENON_SANITIZE)
  set_source_files_properties(host_memory.cc PROPERTIES COMPILE_DEFINITIONS TENON_SANITIZED)
endif()
tenon_test(digest_test SOURCES digest_test.cc LIBRARIES core_base)
tenon_test(thread_pool_test SOURCES thread_pool_test.cc LIBRARIES core_base LABELS threads)
