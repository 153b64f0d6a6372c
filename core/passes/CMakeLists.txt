tenon_core_layer(passes SOURCES folding.cc optimize.cc staging.cc LAYERS ops)
