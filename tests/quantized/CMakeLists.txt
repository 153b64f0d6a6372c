tenon_python_test(quantized_forms forms_test.py LABELS unsanitized
  ENVIRONMENT "TENON_TEST_PLUGIN_DIR=${TENON_TEST_PLUGIN_DIR}")
tenon_python_test(quantized_cpu cpu_test.py LABELS unsanitized)
tenon_python_test(quantized_weight_only weight_only_test.py LABELS unsanitized)
