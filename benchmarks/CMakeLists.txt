tenon_python_test(benchmarks_test run_test.py LABELS unsanitized)
