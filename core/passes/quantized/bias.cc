#include "core/passes/quantized/bias.h"

#include <cmath>
#include <limits>

#include "tenon/elements.hpp"

namespace tenon::core {

std::optional<IntegerBias> ToIntegerBias(const Edges& edges, const ProductWithBias& product) {
  const Tensor& bias = edges.constant(product.bias);
  const Quantization& stored = product.stored;
  const bool per_channel = bias.count() == 1 || (bias.count() == product.channels &&
                                                 bias.dims().back() == product.channels);
  if (!per_channel || product.weights.block_size > 0 ||
      (stored && (!edges.IsStatic(stored) || stored.block_size > 0))) {
    return {};
  }
  // Element `channel` of a constant that may have one for all.
  const auto at = [&](ValueId id, int64_t channel) {
    return id != kNone ? edges.constant(id).DoubleAt(channel % edges.constant(id).count()) : 0.0;
  };
  const Dims scale_dims = product.weights.axis == kNone ? Dims() : Dims{product.channels};
  IntegerBias result{Tensor::Create(TN_I32, Dims{product.channels}).value(),
                     Tensor::Create(TN_F32, scale_dims).value()};
  for (int64_t channel = 0; channel < product.channels; ++channel) {
    const double scale = at(product.x.scale, 0) * at(product.weights.scale, channel);
    double sums = at(product.bias, channel) - at(stored.zero_point, channel);
    const double ratio = product.is_in_sums ? 1 : (stored ? at(stored.scale, channel) : 1) / scale;
    // A file's own product of the two scales was rounded to f32.
    if (!(stored || product.is_in_sums) || std::abs(ratio - 1) > 2e-7) {
      const double exact = sums * ratio;
      sums = std::nearbyint(exact);
      if (std::abs(sums - exact) * scale > at(product.y.scale, 0) / 8) return {};
    }
    using Limits = std::numeric_limits<int32_t>;
    if (!(sums >= Limits::min() && sums <= Limits::max())) return {};
    StoreDouble(TN_I32, result.integers.mutable_data(), channel, sums);
    StoreDouble(TN_F32, result.scales.mutable_data(), channel % result.scales.count(), scale);
  }
  return result;
}

}  // namespace tenon::core
