foreach(name attention floats quantized library)
  tenon_python_test(onnxruntime_ops_${name} ${name}_test.py LABELS unsanitized)
endforeach()
tenon_command_test(conform_onnxruntime_ops
  COMMAND tenon_cli conform "${TENON_PLUGIN_DIR}/onnxruntime_ops.json" --no-reproducers)
