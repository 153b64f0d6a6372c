tenon_python_test(cpu_accuracy accuracy_test.py LABELS unsanitized)
tenon_python_test(cpu_graphs graphs_test.py LABELS unsanitized)
