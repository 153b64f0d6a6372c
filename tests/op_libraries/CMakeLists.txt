tenon_add_plugin(shelf SOURCES shelf.cc DOMAINS org.example OUTPUT_DIRECTORY ${TENON_TEST_PLUGIN_DIR})
tenon_add_plugin(doubler SOURCES doubler.cc OUTPUT_DIRECTORY ${TENON_TEST_PLUGIN_DIR})
tenon_python_test(op_libraries op_libraries_test.py LABELS unsanitized
  ENVIRONMENT "TENON_TEST_PLUGIN_DIR=${TENON_TEST_PLUGIN_DIR}")
