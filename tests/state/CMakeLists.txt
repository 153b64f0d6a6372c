foreach(topic decoding executor)
  tenon_python_test(state_${topic} ${topic}_test.py LABELS unsanitized
    ENVIRONMENT "TENON_TEST_PLUGIN_DIR=${TENON_TEST_PLUGIN_DIR}")
endforeach()
