tenon_core_layer(passes
  SOURCES folding.cc optimize.cc quantized/bias.cc quantized/carry.cc quantized/edges.cc
          quantized/groups.cc quantized/weights.cc scales.cc staging.cc widening.cc
          decoding/cache_reads.cc decoding/fixed_cache.cc decoding/growing_sizes.cc
          decoding/last_step.cc decoding/node_writer.cc decoding/padded_values.cc
  LAYERS ops)
