tenon_core_layer(onnx
  SOURCES decode.cc downgrade.cc export.cc import.cc losses.cc survey.cc tensor_reader.cc upgrade.cc
          values.cc weights_file.cc
          repairs.cc
  LAYERS ops
  LIBRARIES tenon_onnx_wire)

tenon_test(onnx_test SOURCES onnx_test.cc weights_file_test.cc LIBRARIES core_onnx)
tenon_command_test(onnx_history_test
  COMMAND ${TENON_PYTHON} "${CMAKE_CURRENT_SOURCE_DIR}/write_history.py" --check LABELS unsanitized)
