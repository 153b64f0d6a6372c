// The quantisation of one tensor in a generated graph, and the ways in which cases choose it.
#ifndef TENON_CONFORMANCE_GENERATION_QUANTIZER_H_
#define TENON_CONFORMANCE_GENERATION_QUANTIZER_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/generation/data.h"

namespace tenon::conformance {

// How scales and zero points are chosen. Several are also all that some chips accept.
enum class Style : uint8_t {
  kPlain,          // Activations fill their range, and weights are symmetric.
  kSymmetric,      // Zero points are in the middle of the range, which is 0 if it is signed.
  kPowersOfTwo,    // Symmetric, with such scales, so that there are exact ties.
  kSameScale,      // All operands and the result have one quantisation.
  kUnitRange,      // The result has the fixed scale that chips give Sigmoid, Softmax and Tanh.
  kLowZero,        // The operands' zero points are the lowest integer, and the result's at an end.
  kHighZero,       // They are the highest.
  kSaturating,     // The result's range is a third of what it needs.
  kRelu,           // A Relu follows.
  kClip,           // A Clip follows.
  kLargeFactor,    // Operands use a few steps, so the multiplier is above 1.
  kSmallFactor,    // The result uses a few steps.
  kWeightZeros,    // Weights have zero points.
  kSpreadScales,   // The weights' scales differ by up to 2^30.
  kFloatResult,    // The result is not quantised.
  kFloatConstant,  // Constant operands are not.
  kWeightsOnly,    // Only the weights are.
};

inline constexpr auto kStyleNames = std::to_array<std::string_view>(
    {"plain", "symmetric", "powers-of-two", "same-scale", "unit-range", "low-zero-point",
     "high-zero-point", "saturation", "relu", "clip", "large-multiplier", "small-multiplier",
     "weight-zero-points", "spread-scales", "float-result", "float-constant", "weights-only"});

// Which elements share a scale.
struct Sharing {
  int axis = -1;           // Negative: all.
  int64_t block_size = 0;  // 0: those at one place along `axis`.
};

class Quantizer {
 public:
  // Each of these fits the quantisation to the numbers in `real`.
  static Quantizer ForOperand(const Tensor& real, DType dtype, Style style, Random& random);
  static Quantizer ForResult(const Tensor& real, DType dtype, Style style, Random& random);
  static Quantizer ForWeights(const Tensor& real, DType dtype, Sharing sharing, Style style,
                              Random& random);
  // For a vector that is added to the sums of these operands' products.
  static Quantizer ForBias(const Quantizer& input, const Quantizer& weights);

  DType dtype() const { return dtype_; }
  const Sharing& sharing() const { return sharing_; }

  Tensor Quantize(const Tensor& real) const;
  // Some styles state another scale or zero point than the integers were made with, so this need
  // not give back what was quantised.
  Tensor Dequantize(const Tensor& integers) const;
  // Floats that QuantizeLinear turns into Quantize's integers, and that are far from ties.
  Tensor AwayFromTies(const Tensor& real) const;

  // The inputs and attributes of QuantizeLinear and DequantizeLinear.
  Tensor Scales() const;
  Tensor ZeroPoints() const;
  std::string Attributes() const;

 private:
  struct Steps {
    double scale = 1;
    double zero_point = 0;
  };

  Quantizer(DType dtype, Steps steps) : dtype_(dtype), fitted_{steps}, stated_{steps} {}

  // For each element of a tensor of this shape, the place of its scale.
  std::vector<size_t> Places(const Tensor::Dims& dims) const;

  DType dtype_;
  Sharing sharing_;
  Tensor::Dims scale_dims_;
  std::vector<Steps> fitted_;
  std::vector<Steps> stated_;
};

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_GENERATION_QUANTIZER_H_
