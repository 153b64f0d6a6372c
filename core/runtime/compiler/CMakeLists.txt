tenon_core_layer(compiler SOURCES compiled_graph.cc query.cc state_layout.cc
  LAYERS interface planning)
