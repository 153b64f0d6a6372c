tenon_core_layer(graph SOURCES graph.cc LAYERS types)
