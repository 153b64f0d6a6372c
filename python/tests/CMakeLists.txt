# One interpreter for the many short ones.
tenon_python_test(python_package programs_test.py ARGS
  ${CMAKE_CURRENT_SOURCE_DIR}/arrays_test.py ${CMAKE_CURRENT_SOURCE_DIR}/ops_test.py
  ${CMAKE_CURRENT_SOURCE_DIR}/function_test.py ${CMAKE_CURRENT_SOURCE_DIR}/random_test.py
  ${CMAKE_CURRENT_SOURCE_DIR}/testing_test.py ${CMAKE_CURRENT_SOURCE_DIR}/docs_test.py
  ${CMAKE_CURRENT_SOURCE_DIR}/dlpack_test.py)
foreach(topic api process stubs)
  tenon_python_test(python_${topic} ${topic}_test.py)
endforeach()
tenon_python_test(python_backend backend_test.py ARGS -k "not RealModel")
tenon_python_test(python_backend_large backend_test.py ARGS -k RealModel LABELS slow)
tenon_python_test(python_samples samples_test.py ARGS -k "not minilm and not smollm2")
tenon_python_test(python_samples_models samples_test.py ARGS -k "minilm or smollm2" LABELS slow)
tenon_python_test(python_torch torch_test.py LABELS slow)
foreach(topic compile models ops)
  tenon_python_test(python_torch_${topic} torch_${topic}_test.py ARGS -s -p no:logging
                    LABELS slow TIMEOUT 7200)
endforeach()
tenon_python_test(python_wheel wheel_test.py LABELS slow TIMEOUT 7200
  ENVIRONMENT "CC=${CMAKE_C_COMPILER}" "CXX=${CMAKE_CXX_COMPILER}")
