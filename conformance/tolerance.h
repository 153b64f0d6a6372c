// The error model, and the comparison of a device's outputs with the right ones.
//
// An element may be off by  factor * u * max(|expected|, scale),  where u is the unit roundoff of
// the working precision. docs/conformance.md gives the reasons.
#ifndef TENON_CONFORMANCE_TOLERANCE_H_
#define TENON_CONFORMANCE_TOLERANCE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon::conformance {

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

// An op without a row of its own, such as a vendor's or "", gets the accuracy of whole graphs.
Accuracy AccuracyOf(const std::string& op);
// For a whole model: 2e-4 of its largest output, or 2e-2 in half precision.
Accuracy ModelAccuracy();
// For expected outputs that ONNX's tests store, some of which have only four digits.
Accuracy StoredOutputAccuracy();

struct Comparison {
  Accuracy accuracy;
  bool half = false;  // The device computes f32 in half precision.
  bool bf16 = false;  // It may compute f32 in bf16.
  std::vector<Tensor> operands;
};

// Empty if the outputs agree. Otherwise it describes the worst element.
std::string Disagreement(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                         const Comparison& comparison);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_TOLERANCE_H_
