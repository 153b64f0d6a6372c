// Conversions between f32 and integers, with one scale for the tensor or for each channel.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "plugins/cpu/kernels/layout.h"
#include "plugins/cpu/kernels/quantized/quantized.h"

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
  const float scale = all.high == all.low ? 1 : (all.high - all.low) / kSteps;
  const float zero_point = std::nearbyint(std::fmin(std::fmax(-all.low / scale, 0.0F), kSteps));
  if (call.output(1)) *call.output(1).data<float>() = scale;
  if (call.output(2)) *call.output(2).data<uint8_t>() = static_cast<uint8_t>(zero_point);
  auto* y = call.output().data<uint8_t>();
  if (y == nullptr) return;
  workers.Split(count, 1, [&](size_t begin, size_t end, size_t) {
    routines.quantize(x + begin, scale, static_cast<int32_t>(zero_point), false, y + begin,
                      end - begin);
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

// Calls `convert(first, count, scale, zero_point)` for runs of elements that share those two.
template <typename Convert>
void ForScales(const sdk::Call& call, const Convert& convert) {
  const sdk::Arg x = call.input(0);
  const sdk::Arg points = call.input(2);
  const size_t scales = Size(call.input(1).count());
  const size_t run =
      Size(scales == 1 ? x.count() : sdk::SplitAt(x.dims(), call.attributes().Int("axis")).inner);
  WorkersOf(call).Split(Size(x.count()), 1, [&](size_t at, size_t end, size_t) {
    while (at < end) {
      const size_t channel = at / run % scales;
      const size_t count = std::min(run - at % run, end - at);
      convert(at, count, call.input(1).data<const float>()[channel],
              points ? static_cast<int32_t>(LoadInt(points.dtype(), points.data(), Signed(channel)))
                     : 0);
      at += count;
    }
  });
}

void Quantize(const sdk::Call& call) {
  ForScales(call, [&](size_t first, size_t count, float scale, int32_t zero_point) {
    MachineOf(call).rows.quantize(call.input(0).data<const float>() + first, scale, zero_point,
                                  call.output().dtype() == TN_I8,
                                  call.output().data<uint8_t>() + first, count);
  });
}

template <typename Integer>
void ToFloats(const sdk::Call& call) {
  ForScales(call, [&](size_t first, size_t count, float scale, int32_t zero_point) {
    const Integer* x = call.input(0).data<const Integer>() + first;
    std::transform(x, x + count, call.output().data<float>() + first,
                   [=](Integer value) { return static_cast<float>(value - zero_point) * scale; });
  });
}

// A conversion of an image that is channels-last.
class ConvertKernel {
 public:
  static sdk::KernelFunction Prepare(sdk::Preparing& preparing) {
    StateOutputBytes(preparing);
    const DType from = preparing.input(0).dtype();
    return from == TN_F32 ? Quantize : from == TN_U8 ? ToFloats<uint8_t> : ToFloats<int8_t>;
  }
  static void Launch(const sdk::Call& call, sdk::KernelFunction convert) { convert(call); }
};

constexpr sdk::AcceptFunction kAcceptConversion = AcceptUnless<ObjectToConversion>;

}  // namespace

const char* ObjectToConversion(const sdk::Node& node) {
  const sdk::Value scale = node.input(1);
  if (scale.dtype() != TN_F32) return "its scale is not f32";
  if (scale.count() != 1) {
    const sdk::Value x = node.input(0);
    const size_t axis = sdk::NormalizeAxis(node.attributes().Int("axis"), x.rank());
    if (node.attributes().Int("block_size") != 0 || axis >= x.dims().size() ||
        axis + 1 == x.dims().size())
      return "neighbouring elements have different scales";
  }
  const bool quantizes = node.op() == "QuantizeLinear";
  const int64_t precision = node.attributes().Int("precision");
  const bool tuned = Contains(quantizes ? kBytes : kF32Only, node.output().dtype()) &&
                     (precision == 0 || precision == TN_F32);
  return tuned ? nullptr : "its result's dtype is not tuned for";
}

void AddQuantizationKernels(sdk::Registry& registry) {
  registry.Claim<DynamicQuantizeKernel>("DynamicQuantizeLinear", kF32Only);
  registry.Claim("QuantizeLinear", kF32Only, Quantize, kAcceptConversion);
  registry.Claim("DequantizeLinear", DTypes(TN_U8), ToFloats<uint8_t>, kAcceptConversion);
  registry.Claim("DequantizeLinear", DTypes(TN_I8), ToFloats<int8_t>, kAcceptConversion);
  registry.PrivateOp<ConvertKernel>(kConvertOp);
}

}  // namespace tenon::cpu
