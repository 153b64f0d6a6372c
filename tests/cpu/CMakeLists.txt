tenon_python_test(cpu_accuracy accuracy_test.py LABELS unsanitized)
