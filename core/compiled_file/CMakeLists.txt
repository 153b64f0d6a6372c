tenon_core_layer(compiled_file SOURCES container.cc compiled_file.cc LAYERS interface onnx)
