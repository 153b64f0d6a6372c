tenon_core_layer(system
  SOURCES container.cc file.cc file_cache.cc file_snapshot.cc fork.cc host_memory.cc mutex.cc
          stop.cc thread_pool.cc trace.cc
  LAYERS base)
if(TENON_SANITIZE)
  set_source_files_properties(host_memory.cc PROPERTIES COMPILE_DEFINITIONS TENON_SANITIZED)
endif()
tenon_test(file_cache_test SOURCES file_cache_test.cc LIBRARIES core_system)
tenon_test(thread_pool_test SOURCES thread_pool_test.cc LIBRARIES core_system LABELS threads)
