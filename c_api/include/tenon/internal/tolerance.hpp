// The error model behind tenon/testing.hpp and the conformance suite. Not part of the API.
//
// An element may be off by  factor * u * max(|expected|, scale),  where u is the unit roundoff of
// the working precision. docs/conformance.md gives the reasons.
#ifndef TENON_INTERNAL_TOLERANCE_HPP_
#define TENON_INTERNAL_TOLERANCE_HPP_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <tuple>
#include <vector>

#include "tenon/internal/element_text.hpp"
#include "tenon/tenon.hpp"

namespace tenon::internal::tolerance {

enum class Scale : uint8_t {
  kNone,     // Each element is right relative to itself.
  kOne,      // The function crosses or nears zero, where only an absolute error can be kept.
  kPeak,     // The output's largest element.
  kOperand,  // Also the largest operand, since terms may cancel.
  kTerms,    // The same, times the square root of how many inputs meet in one output.
};

enum AccuracyFlag : uint8_t {
  kSignedZero = 1,  // -0 is not 0.
  kSingle = 2,      // ONNX lets f64 be computed in f32.
  kSpreads = 4,     // A non-finite value may spoil its tile.
  kRounds = 8,      // Integer outputs come from floats, and may be off by one.
};

struct Accuracy {
  double factor = 0;
  double narrow_factor = 0;  // In place of `factor` where u is that of f16 or coarser.
  Scale scale = Scale::kNone;
  uint8_t flags = 0;
};

struct Comparison {
  Accuracy accuracy;
  bool half = false;  // The device computes f32 in half precision.
  bool bf16 = false;  // It may compute f32 in bf16.
  std::vector<Tensor> operands;
};

struct AccuracyRow {
  std::string_view ops;
  Accuracy accuracy;
};

inline constexpr std::array<AccuracyRow, 14> kAccuracies = {{
    {" Abs BitCast Cast CastLike CenterCropPad Compress Concat ConcatFromSequence ConstantOfShape "
     "DepthToSpace Expand Gather GatherElements GatherND MaxUnpool Neg OneHot Optional "
     "OptionalGetElement Pad ReverseSequence SequenceAt SequenceConstruct SequenceErase "
     "SequenceInsert Slice SpaceToDepth Split SplitToSequence TensorScatter Tile Transpose Trilu "
     "Where ",
     {0, 0, Scale::kNone, kSignedZero}},
    {" ArgMax ArgMin Ceil Clip Equal EyeLike Floor GlobalMaxPool Greater GreaterOrEqual Hardmax "
     "Less LessOrEqual Max MaxPool MaxRoiPool Min QuantizeLinear ReduceMax ReduceMin Relu Round "
     "Sign ThresholdedRelu TopK Unique tenon.RandomUniform ",
     {}},
    {" Add Sub DequantizeLinear LeakyRelu PRelu ", {4, 4}},
    {" Mul ", {4, 4, Scale::kNone, kSignedZero}},
    {" Div Reciprocal Sqrt ", {8, 4}},
    {" Cosh CumProd Exp Expm1 Log1p Pow ReduceProd ", {256, 16}},
    {" Acos Acosh Asin Asinh Atan Atanh Celu Cos Elu Erf Gelu HardSigmoid HardSwish Log Mish Mod "
     "Range Selu Shrink Sigmoid Sin Sinh Softplus Softsign Swish Tan Tanh ",
     {64, 8, Scale::kOne}},
    {" Softmax ", {256, 16, Scale::kPeak}},
    {" AveragePool GlobalAveragePool GlobalLpPool LogSoftmax LpNormalization LpPool Mean ReduceL2 "
     "ReduceLogSum ReduceLogSumExp ReduceMean RotaryEmbedding ScatterElements ScatterND Sum ",
     {64, 8, Scale::kOperand}},
    {" Col2Im CumSum Einsum Gemm MatMul ReduceL1 ReduceSum ReduceSumSquare ",
     {64, 8, Scale::kTerms}},
    {" Conv ConvTranspose ", {256, 12, Scale::kTerms, kSpreads}},
    {" BatchNormalization GroupNormalization InstanceNormalization LRN LayerNormalization "
     "MeanVarianceNormalization RMSNormalization ",
     {128, 12, Scale::kOperand, kSingle}},
    {" DynamicQuantizeLinear QLinearConv QLinearMatMul ", {8, 4, Scale::kNone, kRounds}},
    {" BlackmanWindow HammingWindow HannWindow MelWeightMatrix tenon.RandomNormal ",
     {512, 16, Scale::kOne, kSingle}},
}};

struct Format {
  double unit;     // The unit roundoff.
  double least;    // The least normal number: less may be flushed to zero.
  double largest;  // More may overflow.
};

inline Format FormatFor(DType dtype, const Comparison& comparison) {
  if (dtype == TN_F64) {
    return {(comparison.accuracy.flags & kSingle) != 0 ? 0x1p-24 : 0x1p-53, 0x1p-1022, 1.79e308};
  }
  const bool half = dtype == TN_F16 || (dtype == TN_F32 && comparison.half);
  Format format = half ? Format{0x1p-11, 0x1p-14, 65504} : Format{0x1p-24, 0x1p-126, 3.38e38};
  if (dtype == TN_BF16 || (dtype == TN_F32 && comparison.bf16)) format.unit = 0x1p-8;
  return format;
}

// LoadDouble, but quick for f32, in which the large tensors are.
inline double Element(DType dtype, const void* data, int64_t index) {
  if (dtype != TN_F32) return LoadDouble(dtype, data, index);
  float value = 0;
  std::memcpy(&value, static_cast<const char*>(data) + index * sizeof value, sizeof value);
  return value;
}

inline double Peak(const Tensor& tensor) {
  double peak = 0;
  if (tensor.kind() != TN_KIND_TENSOR || !IsFloat(tensor.dtype())) return peak;
  const DType dtype = tensor.dtype();
  const void* data = tensor.data();
  for (int64_t i = 0, count = tensor.count(); i < count; ++i) {
    const double value = std::fabs(Element(dtype, data, i));
    if (std::isfinite(value)) peak = std::max(peak, value);
  }
  return peak;
}

inline double ScaleOf(const Tensor& expected, const Comparison& comparison) {
  const Scale kind = comparison.accuracy.scale;
  if (kind == Scale::kNone || kind == Scale::kOne) return kind == Scale::kOne ? 1 : 0;
  double scale = Peak(expected);
  if (kind == Scale::kPeak) return scale;
  for (const Tensor& operand : comparison.operands) {
    const double terms =
        static_cast<double>(operand.count()) / static_cast<double>(expected.count());
    const double growth = kind == Scale::kTerms ? std::sqrt(std::max(terms, 1.0)) : 1;
    scale = std::max(scale, Peak(operand) * growth);
  }
  return scale;
}

inline Tensor::Dims Coordinates(const Tensor::Dims& dims, int64_t index) {
  Tensor::Dims coordinates(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; index /= dims[axis]) {
    coordinates[axis] = index % dims[axis];
  }
  return coordinates;
}

inline std::string PlaceText(const Tensor::Dims& dims, int64_t index) {
  std::string text;
  for (const int64_t at : Coordinates(dims, index)) {
    text += (text.empty() ? "" : ",") + std::to_string(at);
  }
  return "[" + text + "]";
}

// Whether the right output is not finite somewhere in the same image and channel, near `index`.
inline bool InSpoiltTile(const Tensor& expected, int64_t index) {
  constexpr int64_t kTile = 8;  // That of Winograd's F(6x6, 3x3).
  const Tensor::Dims dims = expected.dims();
  if (dims.size() < 3) return false;
  const int64_t plane = ElementCount(std::span(dims).subspan(2));
  const Tensor::Dims here = Coordinates(dims, index);
  for (int64_t i = index / plane * plane, end = i + plane; i < end; ++i) {
    if (std::isfinite(LoadDouble(expected.dtype(), expected.data(), i))) continue;
    const Tensor::Dims there = Coordinates(dims, i);
    if (std::equal(here.begin(), here.end(), there.begin(),
                   [](int64_t a, int64_t b) { return std::abs(a - b) < kTile; })) {
      return true;
    }
  }
  return false;
}

class TensorComparer {
 public:
  TensorComparer(const Tensor& actual, const Tensor& expected, const Comparison& comparison)
      : actual_(actual),
        expected_(expected),
        flags_(comparison.accuracy.flags),
        format_(FormatFor(expected.dtype(), comparison)) {
    if (!Contains(kFloats, expected.dtype())) return;
    const Accuracy& accuracy = comparison.accuracy;
    double factor = format_.unit < 0x1p-12 ? accuracy.factor : accuracy.narrow_factor;
    if (expected.dtype() == TN_F32 && format_.unit > 0x1p-24) factor = std::max(factor, 2.0);
    relative_ = factor * format_.unit;
    scale_ = ScaleOf(expected, comparison);
  }

  std::string Run() const {
    int64_t wrong = 0;
    int64_t worst = 0;
    double worst_excess = 0;
    const bool single = expected_.dtype() == TN_F32;
    const void* got = actual_.data();
    const void* right = expected_.data();
    for (int64_t i = 0, count = expected_.count(); i < count; ++i) {
      if (single) {
        const double value = Element(TN_F32, right, i);
        if (std::fabs(Element(TN_F32, got, i) - value) < Allowed(value) && value != 0) continue;
      }
      const double excess = Excess(i);
      wrong += excess > 1 ? 1 : 0;
      if (excess > worst_excess) std::tie(worst, worst_excess) = std::pair(i, excess);
    }
    if (wrong == 0) return "";
    std::string text = std::to_string(wrong) + " of " + std::to_string(expected_.count()) +
                       " elements of " + expected_.type() + " are wrong; the worst, at " +
                       PlaceText(expected_.dims(), worst) + ", is " + ShowElement(actual_, worst) +
                       " instead of " + ShowElement(expected_, worst);
    if (relative_ > 0 && std::isfinite(worst_excess)) {
      const double allowed = Allowed(LoadDouble(expected_.dtype(), expected_.data(), worst));
      text += " (allowed error " + NumberText(static_cast<float>(allowed)) + ")";
    }
    return text;
  }

 private:
  static constexpr double kUnbounded = std::numeric_limits<double>::infinity();

  double Allowed(double right) const {
    const double flushed = relative_ > 0 || std::fabs(right) < format_.least ? format_.least : 0;
    return std::max(relative_ * std::max(std::fabs(right), scale_), flushed);
  }

  // The error as a multiple of what is allowed.
  double Excess(int64_t i) const {
    const DType dtype = expected_.dtype();
    if (dtype == TN_STRING) return ShowElement(actual_, i) == ShowElement(expected_, i) ? 0 : 2;
    if (LoadBits(dtype, actual_.data(), i) == LoadBits(dtype, expected_.data(), i)) return 0;
    const double got = LoadDouble(dtype, actual_.data(), i);
    const double right = LoadDouble(dtype, expected_.data(), i);
    const double error = std::fabs(got - right);
    if (!IsFloat(dtype)) return (flags_ & kRounds) != 0 && dtype != TN_BOOL ? error : 2 + error;
    if (std::isnan(got) && std::isnan(right)) return 0;
    if (got == right) return (flags_ & kSignedZero) != 0 ? 2 : 0;
    if (std::isfinite(error)) return error / Allowed(right);
    const auto overflows = [&](double value) {
      return relative_ > 0 && std::fabs(value) * (1 + relative_) >= format_.largest;
    };
    if (overflows(got) && overflows(right) && (got > 0) == (right > 0)) return 0;
    if ((flags_ & kSpreads) != 0 && !std::isfinite(got) && InSpoiltTile(expected_, i)) return 0;
    return kUnbounded;
  }

  const Tensor& actual_;
  const Tensor& expected_;
  uint8_t flags_;
  Format format_;
  double relative_ = 0;
  double scale_ = 0;
};

// Complex numbers as pairs of real ones.
inline Tensor AsReal(const Tensor& tensor) {
  if (tensor.dtype() != TN_C64 && tensor.dtype() != TN_C128) return tensor;
  Tensor::Dims dims = tensor.dims();
  dims.push_back(2);
  return {tensor.dtype() == TN_C64 ? TN_F32 : TN_F64, dims, tensor.data()};
}

// Of values in host memory. Empty if they agree.
inline std::string CompareValues(const Tensor& actual, const Tensor& expected,
                                 const Comparison& comparison) {
  if (actual.kind() != expected.kind()) return "it is another kind of value";
  if (expected.kind() == TN_KIND_TENSOR) {
    if (actual.dtype() != expected.dtype() || actual.dims() != expected.dims()) {
      return "it is " + actual.type() + " instead of " + expected.type();
    }
    if (expected.count() == 0) return "";
    return TensorComparer(AsReal(actual), AsReal(expected), comparison).Run();
  }
  if (actual.count() != expected.count()) {
    return "it has " + std::to_string(actual.count()) + " items instead of " +
           std::to_string(expected.count());
  }
  for (int64_t i = 0; i < expected.count(); ++i) {
    const std::string problem = CompareValues(actual.Item(i), expected.Item(i), comparison);
    if (!problem.empty()) return "item " + std::to_string(i) + ": " + problem;
  }
  return "";
}

// An op without a row of its own, such as a vendor's or "", gets the accuracy of whole graphs.
inline Accuracy AccuracyOf(const std::string& op) {
  for (const AccuracyRow& row : kAccuracies) {
    if (row.ops.find(" " + op + " ") != std::string_view::npos) return row.accuracy;
  }
  return {512, 32, Scale::kOperand, kSingle};
}

// For a whole model: 2e-4 of its largest output, or 2e-2 in half precision.
inline Accuracy ModelAccuracy() { return {2e-4 * 0x1p24, 2e-2 * 0x1p11, Scale::kPeak, kSingle}; }

}  // namespace tenon::internal::tolerance

#endif  // TENON_INTERNAL_TOLERANCE_HPP_
