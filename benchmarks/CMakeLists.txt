tenon_python_test(benchmarks_test run_test.py LABELS unsanitized)
tenon_python_test(benchmarks_sweep sweep_test.py LABELS unsanitized
  ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python")
