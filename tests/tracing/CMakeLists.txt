# The C++ API for ops that run at once, traced functions, and what is built on them.
tenon_add_plugin(cuber SOURCES cuber.cc OUTPUT_DIRECTORY ${TENON_TEST_PLUGIN_DIR})
tenon_test(tracing_test SOURCES tracing_test.cc LIBRARIES tenon
           DEPENDS tenon_plugin_cpu tenon_plugin_cuber tenon_plugin_opaque
           ENVIRONMENT "TENON_TEST_PLUGIN_DIR=${TENON_TEST_PLUGIN_DIR}")

# A library with hidden symbols, one with a version script, and one with another class layout.
foreach(kind hidden scripted debug)
  add_library(tracing_${kind} MODULE library.cc)
  target_link_libraries(tracing_${kind} PRIVATE tenon)
  target_compile_options(tracing_${kind} PRIVATE -O0)
  set_target_properties(tracing_${kind} PROPERTIES
                        LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
endforeach()
set_target_properties(tracing_scripted PROPERTIES CXX_VISIBILITY_PRESET default)
foreach(kind scripted debug)
  target_link_options(tracing_${kind} PRIVATE
                      "-Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/library.map")
endforeach()
target_compile_definitions(tracing_debug PRIVATE _GLIBCXX_DEBUG)
tenon_test(tracing_libraries_test SOURCES libraries_test.cc LIBRARIES tenon ${CMAKE_DL_LIBS}
           DEPENDS tenon_plugin_cpu tracing_hidden tracing_scripted tracing_debug
           ENVIRONMENT "TENON_TEST_LIBRARY_DIR=${CMAKE_CURRENT_BINARY_DIR}")
