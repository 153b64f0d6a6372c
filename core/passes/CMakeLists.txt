tenon_core_layer(passes
  SOURCES folding.cc optimize.cc quantized_bias.cc quantized_carry.cc quantized_edges.cc
          quantized_groups.cc quantized_weights.cc scales.cc staging.cc widening.cc
          decoding/cache_reads.cc decoding/fixed_cache.cc decoding/growing_sizes.cc
          decoding/last_step.cc decoding/node_writer.cc decoding/padded_values.cc
  LAYERS ops)
