# The C++ API for ops that run at once, traced functions, and what is built on them.
tenon_add_plugin(cuber SOURCES cuber.cc OUTPUT_DIRECTORY ${TENON_TEST_PLUGIN_DIR})
tenon_test(tracing_test SOURCES tracing_test.cc LIBRARIES tenon
           DEPENDS tenon_plugin_cpu tenon_plugin_cuber tenon_plugin_opaque
           ENVIRONMENT "TENON_TEST_PLUGIN_DIR=${TENON_TEST_PLUGIN_DIR}")
