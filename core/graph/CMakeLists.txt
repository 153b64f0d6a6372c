tenon_core_layer(graph SOURCES defaults.cc graph.cc LAYERS types)
