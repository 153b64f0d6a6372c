tenon_core_layer(isolation
  SOURCES codec.cc isolated_executor.cc isolated_program.cc server.cc service.cc supervisor.cc
          worker.cc
  LAYERS ipc local)

# libtenon looks for it at tenon/tenon-worker, from its own folder.
add_executable(tenon_worker main.c)
set_target_properties(tenon_worker PROPERTIES OUTPUT_NAME tenon-worker
                      RUNTIME_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/tenon")
target_link_libraries(tenon_worker PRIVATE ${CMAKE_DL_LIBS})
if(TENON_SANITIZE)
  # A sanitizer must find its own C++ part, and the C++ library, before libtenon is opened.
  set_target_properties(tenon_worker PROPERTIES LINKER_LANGUAGE CXX ENABLE_EXPORTS ON)
  target_link_options(tenon_worker PRIVATE -Wl,--no-as-needed)
  target_sources(tenon_worker PRIVATE sanitizer_defaults.c)
  target_link_libraries(tenon_worker PRIVATE tenon_headers)
endif()
install(TARGETS tenon_worker RUNTIME DESTINATION lib/tenon)

tenon_test(codec_test SOURCES codec_test.cc LIBRARIES core_isolation)
