tenon_core_layer(compiler SOURCES compiled_graph.cc support.cc LAYERS interface planning)
