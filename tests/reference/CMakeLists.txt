tenon_python_test(reference_differential differential_test.py LABELS unsanitized)
tenon_python_test(reference_meaning meaning_test.py LABELS unsanitized)
tenon_test(reference_extremes SOURCES extremes_test.cc LIBRARIES tenon
           DEPENDS tenon_plugin_reference LABELS threads)
