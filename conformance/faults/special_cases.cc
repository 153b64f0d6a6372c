// Three ops, each with the mistakes that its named cases look for. They are slow to test and no
// other fault needs them, so only the plugins of the kind "special" claim them.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/faults/fault.h"

namespace tenon::faults {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

void DynamicQuantize(const sdk::Call& call) {
  const std::span x(call.input(0).data<const float>(), call.input(0).count());
  float low = 0;
  float high = 0;
  for (const float value : x) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
  const float scale_of_zeros = FAULT(zeros_have_a_range_of_one) ? 1.0F / 255 : 1;
  const float scale = low == high ? scale_of_zeros : (high - low) / 255;
  const auto saturate = [](float value) { return std::clamp(value, 0.0F, 255.0F); };
  const float zero_point = saturate(std::nearbyint(-low / scale));
  std::transform(x.begin(), x.end(), call.output(0).data<uint8_t>(), [&](float value) {
    return static_cast<uint8_t>(saturate(std::nearbyint(value / scale) + zero_point));
  });
  if (call.output(1)) *call.output(1).data<float>() = scale;
  if (call.output(2)) *call.output(2).data<uint8_t>() = static_cast<uint8_t>(zero_point);
}

void MaxUnpool(const sdk::Call& call) {
  const sdk::Arg x = call.input(0);
  const sdk::Arg y = call.output();
  const int64_t width = y.dim(-1);
  const int64_t counted = FAULT(unpools_in_even_rows) ? width / 2 * 2 : width;
  std::fill_n(y.data<float>(), y.count(), 0.0F);
  for (int64_t i = 0; i < x.count(); ++i) {
    const int64_t index = call.input(1).data<const int64_t>()[i];
    y.data<float>()[index / counted * width + index % counted] = x.data<const float>()[i];
  }
}

void AcceptAttention(const sdk::Node& node) {
  const bool plain = node.input(0).rank() == 4 && !node.input(4) && !node.output(1) &&
                     !node.output(3) && (!node.input(3) || node.input(3).rank() == 2);
  if (!plain) sdk::Decline("it has only 4-D inputs, masks of 2-D, and no cache");
}

// What the mask adds to a score.
double Bias(const sdk::Arg& mask, int64_t query, int64_t key) {
  if (!mask) return 0;
  const int64_t at = query * mask.dim(1) + key;
  if (mask.dtype() != TN_BOOL) return mask.data<const float>()[at];
  return mask.data<const bool>()[at] ? 0 : -kInfinity;
}

void Attention(const sdk::Call& call) {
  const sdk::Arg q = call.input(0);
  const sdk::Arg k = call.input(1);
  const float* key_data = KeysToRead(call);
  const sdk::Arg v = call.input(2);
  const sdk::Arg lengths = call.input(6);
  const auto& attributes = call.attributes();
  const int64_t queries = q.dim(2);
  const int64_t keys = k.dim(2);
  const int64_t depth = q.dim(3);
  const int64_t width = v.dim(3);
  const double scale = attributes.Has("scale") ? attributes.Float("scale") : 1 / std::sqrt(depth);
  const double softcap = attributes.Float("softcap");
  const bool causal = attributes.Int("is_causal") != 0;
  const auto cap = [&](double x) { return softcap > 0 ? softcap * std::tanh(x / softcap) : x; };
  for (int64_t row = 0; row < q.dim(0) * q.dim(1) * queries; ++row) {
    const int64_t query = row % queries;
    const int64_t head = row / queries;
    const int64_t first_key = head / (q.dim(1) / k.dim(1)) * keys;
    const int64_t used = lengths ? lengths.data<const int64_t>()[head / q.dim(1)] : keys;
    const int64_t place = lengths && !FAULT(causal_from_first_key) ? query + used - queries : query;
    std::vector<double> scores;
    double top = std::numeric_limits<double>::lowest();
    for (int64_t key = 0; key < used; ++key) {
      const float* x = q.data<const float>() + row * depth;
      const double score =
          scale * std::inner_product(x, x + depth, key_data + (first_key + key) * depth, 0.0);
      const double bias = causal && key > place ? -kInfinity : Bias(call.input(3), query, key);
      scores.push_back(FAULT(caps_after_masking) ? cap(score + bias) : cap(score) + bias);
      top = std::max(top, scores.back());
    }
    std::vector<double> sums(width);
    double total = 0;
    for (int64_t key = 0; key < used; ++key) {
      const double weight = std::exp(scores[key] - top);
      total += weight;
      for (int64_t i = 0; i < width; ++i) {
        sums[i] += weight * v.data<const float>()[(first_key + key) * width + i];
      }
    }
    if (total == 0 && !FAULT(masked_row_is_nan)) total = 1;
    for (int64_t i = 0; i < width; ++i) {
      call.output().data<float>()[row * width + i] = static_cast<float>(sums[i] / total);
    }
  }
}

}  // namespace

void AddSpecialCases(sdk::Registry& registry) {
  constexpr DTypeSet kF32 = DTypes(TN_F32);
  registry.Claim("DynamicQuantizeLinear", kF32, DynamicQuantize);
  registry.Claim("MaxUnpool", kF32, MaxUnpool).version = 2;
  registry.Claim("Attention", kF32, Attention, AcceptAttention).version = 2;
}

}  // namespace tenon::faults
