tenon_core_layer(passes
  SOURCES folding.cc optimize.cc quantized_bias.cc quantized_carry.cc quantized_edges.cc
          quantized_groups.cc quantized_weights.cc scales.cc staging.cc widening.cc
  LAYERS ops)
