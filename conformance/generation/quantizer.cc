#include "conformance/generation/quantizer.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "tenon/elements.hpp"

namespace tenon::conformance {
namespace {

// The finite numbers seen, and 0.
struct Range {
  double low = 0;
  double high = 0;

  void Add(double value) {
    if (!std::isfinite(value)) return;
    low = std::min(low, value);
    high = std::max(high, value);
  }
};

Range RangeOf(const Tensor& real) {
  Range range;
  for (const double value : ReadNumbers(real)) range.Add(value);
  return range;
}

double AsF32(double value) { return static_cast<float>(value); }

// The scale and zero point with which the range takes up 1 / `room` of the dtype's.
std::pair<double, double> Fit(Range range, DType dtype, bool symmetric, double room) {
  const auto [least, most] = IntegerRange(dtype);
  if (range.high - range.low < 1e-12) range = {-1, 1};
  if (symmetric) {
    const double middle = (least + most + 1) / 2;
    return {AsF32(std::max(range.high, -range.low) / (most - middle) * room), middle};
  }
  const double scale = (range.high - range.low) / (most - least);
  return {AsF32(scale * room), std::nearbyint(least - range.low / scale)};
}

double PowerOfTwoAbove(double scale) { return std::exp2(std::ceil(std::log2(scale))); }

bool IsSymmetric(Style style) { return style == Style::kSymmetric || style == Style::kPowersOfTwo; }

// The room with which a range takes up about so many steps.
double RoomForSteps(DType dtype, double steps) {
  return std::max(std::exp2(DTypeBits(dtype)) / steps, 1.0);
}

}  // namespace

Quantizer Quantizer::ForOperand(const Tensor& real, DType dtype, Style style, Random& random) {
  const double room = style == Style::kLargeFactor ? RoomForSteps(dtype, 4) : 1;
  Range range = RangeOf(real);
  // Data of both signs would otherwise always have its zero point in the middle.
  if (!IsSymmetric(style)) (random.OneIn(2) ? range.low : range.high) *= random.Real(1, 1.6);
  const auto [scale, zero] = Fit(range, dtype, IsSymmetric(style), room * random.Real(0.97, 1.03));
  Quantizer result(dtype, {style == Style::kPowersOfTwo ? PowerOfTwoAbove(scale) : scale, zero});
  if (style == Style::kLowZero) result.stated_[0].zero_point = IntegerRange(dtype).first;
  if (style == Style::kHighZero) result.stated_[0].zero_point = IntegerRange(dtype).second;
  return result;
}

Quantizer Quantizer::ForResult(const Tensor& real, DType dtype, Style style, Random& random) {
  const auto [least, most] = IntegerRange(dtype);
  Range range = RangeOf(real);
  if (style == Style::kUnitRange) {
    const double count = most - least + 1;
    return {dtype, range.low < 0 ? Steps{2 / count, least + count / 2} : Steps{1 / count, least}};
  }
  if (style == Style::kLowZero || style == Style::kHighZero) {
    (range.high > -range.low ? range.low : range.high) = 0;
  }
  const double room = style == Style::kSaturating    ? 1.0 / 3
                      : style == Style::kSmallFactor ? RoomForSteps(dtype, 24)
                                                     : 1;
  const auto [scale, zero] = Fit(range, dtype, IsSymmetric(style), room * random.Real(1.04, 1.3));
  return {dtype, {style == Style::kPowersOfTwo ? PowerOfTwoAbove(scale) : scale, zero}};
}

Quantizer Quantizer::ForWeights(const Tensor& real, DType dtype, Sharing sharing, Style style,
                                Random& random) {
  Quantizer result(dtype, {});
  result.sharing_ = sharing;
  if (sharing.block_size > 0) {
    result.scale_dims_ = real.dims();
    int64_t& blocks = result.scale_dims_[sharing.axis];
    blocks = (blocks + sharing.block_size - 1) / sharing.block_size;
  } else if (sharing.axis >= 0) {
    result.scale_dims_ = {real.dims()[sharing.axis]};
  }
  std::vector<Range> ranges(ElementCount(result.scale_dims_));
  const std::vector<double> numbers = ReadNumbers(real);
  const std::vector<size_t> places = result.Places(real.dims());
  for (size_t i = 0; i < numbers.size(); ++i) ranges[places[i]].Add(numbers[i]);
  result.fitted_.clear();
  result.stated_.clear();
  for (Range range : ranges) {
    const bool symmetric = style != Style::kWeightZeros;
    if (!symmetric) (random.OneIn(2) ? range.low : range.high) *= random.Real(1.2, 3);
    const double room = style == Style::kLargeFactor ? RoomForSteps(dtype, 3) : 1;
    auto [scale, zero] = Fit(range, dtype, symmetric, room);
    if (style == Style::kPowersOfTwo) scale = PowerOfTwoAbove(scale);
    result.fitted_.push_back({scale, zero});
    // Seeded weights have much the same range everywhere, which would hide a mixed-up scale.
    if (style == Style::kSpreadScales) {
      scale = std::ldexp(scale, -static_cast<int>(random.Int(0, random.OneIn(4) ? 30 : 6)));
      if (sharing.block_size > 0) scale *= static_cast<double>(random.Int(-1, 2));
    } else if (sharing.axis >= 0) {
      scale *= style == Style::kPowersOfTwo ? (random.OneIn(2) ? 0.5 : 1) : random.Real(0.4, 1);
    }
    result.stated_.push_back({AsF32(scale), zero});
  }
  return result;
}

Quantizer Quantizer::ForBias(const Quantizer& input, const Quantizer& weights) {
  Quantizer result = weights;
  result.dtype_ = TN_I32;
  result.sharing_.axis = std::min(weights.sharing_.axis, 0);
  for (Steps& steps : result.fitted_) steps = {steps.scale * input.fitted_[0].scale};
  for (Steps& steps : result.stated_) steps = {AsF32(steps.scale * input.stated_[0].scale)};
  return result;
}

std::vector<size_t> Quantizer::Places(const Tensor::Dims& dims) const {
  std::vector<size_t> places(ElementCount(dims));
  if (sharing_.axis < 0) return places;
  const int64_t inner = ElementCount(std::span(dims).subspan(sharing_.axis + 1));
  const int64_t length = dims[sharing_.axis];
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    const int64_t along = i / inner % length;
    if (sharing_.block_size == 0) {
      places[i] = along;
    } else {
      const int64_t line = i / inner / length * scale_dims_[sharing_.axis];
      places[i] = (line + along / sharing_.block_size) * inner + i % inner;
    }
  }
  return places;
}

Tensor Quantizer::Quantize(const Tensor& real) const {
  auto [least, most] = IntegerRange(dtype_);
  // A bias leaves room in the sums for the products.
  if (dtype_ == TN_I32) std::tie(least, most) = std::pair(least / 4, most / 4);
  const std::vector<size_t> places = Places(real.dims());
  std::vector<double> numbers = ReadNumbers(real);
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Steps& steps = fitted_[places[i]];
    const double value = std::isnan(numbers[i]) ? 0 : numbers[i] / steps.scale;
    numbers[i] = std::nearbyint(std::clamp(value + steps.zero_point, least, most));
  }
  return FromNumbers(dtype_, real.dims(), numbers);
}

Tensor Quantizer::Dequantize(const Tensor& integers) const {
  const std::vector<size_t> places = Places(integers.dims());
  std::vector<double> numbers = ReadNumbers(integers);
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = (numbers[i] - stated_[places[i]].zero_point) * stated_[places[i]].scale;
  }
  return FromNumbers(TN_F32, integers.dims(), numbers);
}

Tensor Quantizer::AwayFromTies(const Tensor& real) const {
  std::vector<double> numbers = ReadNumbers(Dequantize(Quantize(real)));
  Random random(numbers.size());
  for (double& number : numbers) number += random.Real(-0.35, 0.35) * stated_[0].scale;
  return FromNumbers(TN_F32, real.dims(), numbers);
}

Tensor Quantizer::Scales() const {
  std::vector<double> numbers;
  for (const Steps& steps : stated_) numbers.push_back(steps.scale);
  return FromNumbers(TN_F32, scale_dims_, numbers);
}

Tensor Quantizer::ZeroPoints() const {
  std::vector<double> numbers;
  for (const Steps& steps : stated_) numbers.push_back(steps.zero_point);
  return FromNumbers(dtype_, scale_dims_, numbers);
}

std::string Quantizer::Attributes() const {
  if (sharing_.axis < 0) return "";
  return "<axis=" + std::to_string(sharing_.axis) +
         (sharing_.block_size > 0 ? ", block_size=" + std::to_string(sharing_.block_size) : "") +
         ">";
}

}  // namespace tenon::conformance
