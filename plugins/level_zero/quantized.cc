#include "quantized.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "range/scaling.h"
#include "tenon/sdk/geometry.hpp"

namespace tenon::level_zero {
namespace {

constexpr std::string_view kPrefix = "tenon.Quantized";
constexpr const char* kOps[] = {
    "tenon.QuantizedAdd",      "tenon.QuantizedAveragePool", "tenon.QuantizedConcat",
    "tenon.QuantizedConv",     "tenon.QuantizedGemm",        "tenon.QuantizedGlobalAveragePool",
    "tenon.QuantizedIdentity", "tenon.QuantizedMatMul",      "tenon.QuantizedReduceMean",
};

bool IsProduct(const sdk::Node& node) {
  const std::string_view op = RealOp(node);
  return op == "Conv" || op == "Gemm" || op == "MatMul";
}

// What the real numbers of an input are multiplied by, for the result to come out in its steps. A
// product's first input stays in its own steps, and its weights make up for that.
double FactorOf(const sdk::Node& node, size_t input) {
  const sdk::Quantization x = node.input_quantization(0);
  const sdk::Quantization y = node.output_quantization();
  if (!y) return 1;
  if (!IsProduct(node) || !x || input == 2) return 1.0 / y.scale();
  return input == 0 ? 1.0 / x.scale() : double{x.scale()} / y.scale();
}

std::vector<float> ScalesOf(const sdk::Node& node, size_t input) {
  const sdk::Value scales = node.input_quantization(input).scales();
  const std::span<const float> given(scales.Read<float>(), scales.count());
  const double factor = FactorOf(node, input);
  std::vector<float> result(given.size());
  std::ranges::transform(given, result.begin(),
                         [&](float scale) { return static_cast<float>(scale * factor); });
  return result;
}

double LowestOf(DType dtype) { return dtype == TN_I8 ? -128 : 0; }

// Rounds to the 256 whole numbers from `lowest`.
Tensor FakeQuantize(Lowering& l, const Tensor& x, double lowest) {
  const Tensor low = l.Scalar(TN_F32, lowest);
  const Tensor high = l.Scalar(TN_F32, lowest + 255);
  return Elementwise(l, "FakeQuantize", {x}, 0, Attribute("levels", 256), {low, high, low, high});
}

// Blocks get an axis of their own, along which their scales are broadcast.
Tensor DequantizeWeights(Lowering& l, size_t input) {
  const sdk::Value value = l.node().input(input);
  const sdk::Quantization steps = l.node().input_quantization(input);
  const Shape dims(value.dims().begin(), value.dims().end());
  Shape split = dims;
  Shape of_scales(dims.size(), 1);
  if (steps.block_size() > 0) {
    const int64_t block = std::min(steps.block_size(), dims[steps.axis()]);
    split[steps.axis()] /= block;
    of_scales = split;
    split.insert(split.begin() + steps.axis() + 1, block);
    of_scales.insert(of_scales.begin() + steps.axis() + 1, 1);
  } else if (steps.axis() >= 0) {
    of_scales[steps.axis()] = dims[steps.axis()];
  }
  Tensor real = l.Convert(l.Constant(value.dtype(), split, value.Read()), TN_F32);
  if (const sdk::Value points = steps.zero_points()) {
    const std::vector<double> all = points.ReadDoubles();
    const bool are_equal = std::ranges::count(all, all[0]) == std::ssize(all);
    const Shape of_points = are_equal ? Shape(split.size(), 1) : of_scales;
    real = l.Combine("Subtract", real,
                     l.Convert(l.Constant(value.dtype(), of_points, points.Read()), TN_F32));
  }
  const Tensor scales = l.Constant(TN_F32, of_scales, ScalesOf(l.node(), input).data());
  return l.Combine("Multiply", real, scales).Reshaped(dims);
}

// A constant that is no large weight becomes real numbers at once. A bias's integers may be past
// half precision's range, and the compiler fails on integer matrices of only a few rows.
bool StaysInteger(const sdk::Node& node, size_t input) {
  if (!IsProduct(node) || input != 1) return false;
  const sdk::Value x = node.input(0);
  return RealOp(node) == "Conv" || x.dim(node.attributes().Int("transA") != 0 ? 0 : -1) >= 16;
}

Tensor DequantizeNow(Lowering& l, size_t input) {
  const sdk::Value value = l.node().input(input);
  const sdk::Quantization steps = l.node().input_quantization(input);
  const std::vector<float> scales = ScalesOf(l.node(), input);
  const sdk::AxisSplit split =
      steps.axis() < 0 ? sdk::AxisSplit{1, 1, 1} : sdk::SplitAt(value.dims(), steps.axis());
  const int64_t block = steps.block_size();
  const std::vector<double> points =
      steps.zero_points() ? steps.zero_points().ReadDoubles() : std::vector<double>(scales.size());
  std::vector<float> real;
  for (const double integer : value.ReadDoubles()) {
    const int64_t i = std::ssize(real);
    int64_t step = i / split.inner % split.length;
    if (block > 0) {
      const int64_t line = i / split.inner / split.length;
      step =
          (line * sdk::CeilDiv(split.length, block) + step / block) * split.inner + i % split.inner;
    }
    real.push_back(Saturate(static_cast<float>((integer - points[step]) * scales[step])));
  }
  return l.Constant(TN_F32, {value.dims().begin(), value.dims().end()}, real.data());
}

}  // namespace

std::span<const char* const> QuantizedOps() { return kOps; }

std::string_view RealOp(const sdk::Node& node) {
  return node.op().substr(node.is_quantized() ? kPrefix.size() : 0);
}

void AcceptQuantized(const sdk::Node& node) {
  // Beyond these a byte times its scale leaves half precision's range, or loses whole steps.
  constexpr float kLeastScale = 0x1p-17F;
  constexpr float kLargestScale = 32;
  const sdk::Dims window = node.attributes().Ints("kernel_shape");
  if (RealOp(node) == "AveragePool" && (window.size() > 2 || std::ranges::max(window) > 11))
    sdk::Decline("the NPU pools integers only in 2-D windows of up to 11");
  for (size_t i = 0; i < node.num_inputs(); ++i) {
    const sdk::Value value = node.input(i);
    const sdk::Quantization steps = node.input_quantization(i);
    if (!steps || value.dtype() == TN_I32) continue;
    float largest = 0;
    for (const float scale : ScalesOf(node, i)) largest = std::max(largest, std::fabs(scale));
    if (largest > kLargestScale || (largest < kLeastScale && IsProduct(node)))
      sdk::Decline("the ratio of its scales is outside half precision's range");
    if (!value.is_constant() && (DTypeBits(value.dtype()) < 8 || steps.axis() >= 0))
      sdk::Decline("its weights are not constant");
    const int64_t block = steps.block_size();
    if (block > 0 && (value.rank() != 2 ||
                      (value.dim(steps.axis()) > block && value.dim(steps.axis()) % block != 0)))
      sdk::Decline("its weights are not a matrix of whole blocks");
  }
}

Tensor Dequantize(Lowering& l, size_t input) {
  const sdk::Node& node = l.node();
  const sdk::Value value = node.input(input);
  const sdk::Quantization steps = node.input_quantization(input);
  if (value.count() == 0) return {TN_F32, {value.dims().begin(), value.dims().end()}};
  if (!steps) return Times(l, l.Get(value), FactorOf(node, input));
  if (IsBakedIn(value))
    return StaysInteger(node, input) ? DequantizeWeights(l, input) : DequantizeNow(l, input);
  const int32_t zero_point = steps.zero_point();
  std::optional<Tensor> centred = l.FindCentred(value, zero_point);
  if (!centred) {
    centred = l.Convert(l.Get(value), TN_F32);
    if (zero_point != 0) centred = l.Combine("Subtract", *centred, l.Scalar(TN_F32, zero_point));
  }
  const float scale = ScalesOf(node, input)[0];
  return IsProduct(node) && input == 0 && node.output_quantization() ? *centred
                                                                     : Times(l, *centred, scale);
}

Tensor Quantize(Lowering& l, const Tensor& steps) {
  const sdk::Quantization y = l.node().output_quantization();
  const DType dtype = l.node().output().dtype();
  const double lowest = LowestOf(dtype);
  const int32_t zero_point = y.zero_point();
  const Tensor clamped =
      l.Map("Clamp", steps,
            Attribute("min", y.min() - zero_point) + Attribute("max", y.max() - zero_point));
  const bool is_narrowed = y.min() > lowest || y.max() < lowest + 255;
  // The compiler drops whichever of the two forms nothing reads.
  l.KeepCentred(FakeQuantize(l, is_narrowed ? clamped : steps, lowest - zero_point), zero_point);
  const Tensor whole = l.Map("Round", clamped, Attribute("mode", "half_to_even"));
  return l.Convert(zero_point != 0 ? l.Combine("Add", whole, l.Scalar(TN_F32, zero_point)) : whole,
                   dtype);
}

}  // namespace tenon::level_zero
