tenon_core_layer(compiler SOURCES compiled_graph.cc state_layout.cc support.cc
  LAYERS interface planning)
