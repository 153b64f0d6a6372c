// Conversions between f32 and bytes that have one scale for the whole tensor.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

void QuantizeDynamically(const sdk::Call& call) {
  const RowRoutines& routines = MachineOf(call).rows;
  const Workers workers = WorkersOf(call);
  const auto* x = call.input(0).data<const float>();
  const size_t count = Size(call.input(0).count());
  auto* ranges = call.scratch().data<Range>();
  std::fill_n(ranges, workers.count(), Range{});
  workers.Split(count, 1, [&](size_t begin, size_t end, size_t part) {
    ranges[part] = routines.range(x + begin, end - begin);
  });
  Range all;
  for (const Range& range : std::span(ranges, workers.count())) {
    all = {std::min(all.low, range.low), std::max(all.high, range.high)};
  }

  constexpr float kSteps = 255;
  const float scale = (all.high == all.low ? 1 : all.high - all.low) / kSteps;
  const float zero_point = std::nearbyint(std::fmin(std::fmax(-all.low / scale, 0.0F), kSteps));
  if (call.output(1)) *call.output(1).data<float>() = scale;
  if (call.output(2)) *call.output(2).data<uint8_t>() = static_cast<uint8_t>(zero_point);
  auto* y = call.output().data<uint8_t>();
  if (y == nullptr) return;
  workers.Split(count, 1, [&](size_t begin, size_t end, size_t) {
    routines.quantize(x + begin, scale, zero_point, y + begin, end - begin);
  });
}

class DynamicQuantizeKernel {
 public:
  struct Plan {};

  static Plan Prepare(sdk::Preparing& preparing) {
    preparing.SetScratch(preparing.threads() * sizeof(Range));
    return {};
  }
  static void Launch(const sdk::Call& call, const Plan& /*plan*/) { QuantizeDynamically(call); }
};

template <typename Byte>
void DequantizeAs(const sdk::Call& call) {
  const auto* x = call.input(0).data<const Byte>();
  const float scale = *call.input(1).data<const float>();
  const int32_t zero_point = call.input(2) ? *call.input(2).data<const Byte>() : 0;
  auto* y = call.output().data<float>();
  WorkersOf(call).Split(Size(call.output().count()), 1, [&](size_t begin, size_t end, size_t) {
    std::transform(x + begin, x + end, y + begin,
                   [=](Byte byte) { return static_cast<float>(byte - zero_point) * scale; });
  });
}

void AcceptDequantize(const sdk::Node& node) {
  if (node.input(1).count() != 1 || node.input(1).dtype() != TN_F32 ||
      node.output().dtype() != TN_F32) {
    sdk::Decline("it has more than one scale, or does not give f32");
  }
}

}  // namespace

void AddQuantizationKernels(sdk::Registry& registry) {
  registry.Claim<DynamicQuantizeKernel>("DynamicQuantizeLinear", kF32Only);
  registry.Claim("DequantizeLinear", DTypes(TN_U8), DequantizeAs<uint8_t>, AcceptDequantize);
  registry.Claim("DequantizeLinear", DTypes(TN_I8), DequantizeAs<int8_t>, AcceptDequantize);
}

}  // namespace tenon::cpu
