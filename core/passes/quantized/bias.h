// Integer hardware adds a bias to its sums of products, so it needs the bias in the sums' scale:
// the input's times the weights'. Most files store it so, but some as floats or in another scale.
#ifndef TENON_CORE_PASSES_QUANTIZED_BIAS_H_
#define TENON_CORE_PASSES_QUANTIZED_BIAS_H_

#include <optional>

#include "core/passes/quantized/edges.h"

namespace tenon::core {

struct ProductWithBias {
  ValueId bias = kNone;     // A constant.
  Quantization stored;      // The bias's. Empty if it is floats, or `is_in_sums`.
  bool is_in_sums = false;  // It is i32 in the sums' scale already.
  Quantization x;
  Quantization weights;
  Quantization y;  // Empty for a result in floats.
  int64_t channels = 0;
};

struct IntegerBias {
  Tensor integers;  // i32[channels]
  Tensor scales;    // One, or one for each channel, as the weights have.
};

// Nothing if the bias is not one for each channel, does not fit i32, or would be rounded by more
// than an eighth of the result's step.
std::optional<IntegerBias> ToIntegerBias(const Edges& edges, const ProductWithBias& product);

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_QUANTIZED_BIAS_H_
