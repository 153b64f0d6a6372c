tenon_core_layer(base
  SOURCES digest.cc file.cc host_memory.cc json_writer.cc log.cc status.cc text.cc
          thread_pool.cc trace.cc
  LIBRARIES tenon_headers absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::inlined_vector
            absl::status absl::statusor Threads::Threads)
tenon_test(thread_pool_test SOURCES thread_pool_test.cc LIBRARIES core_base LABELS threads)
