#include "conformance/judging/tolerance.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace tenon::conformance {

namespace rules = internal::tolerance;

namespace {

// Many outputs are exact, and this is far quicker than a look at each element.
bool SameTensor(const Tensor& a, const Tensor& b) {
  return a.kind() == TN_KIND_TENSOR && b.kind() == TN_KIND_TENSOR && a.dtype() == b.dtype() &&
         a.dims() == b.dims() && a.bytes() > 0 && std::memcmp(a.data(), b.data(), a.bytes()) == 0;
}

}  // namespace

Accuracy ForLongSums(Accuracy accuracy, const std::vector<Tensor>& operands) {
  constexpr double kShortSum = 1024;
  if (accuracy.scale < rules::Scale::kPeak) return accuracy;
  double longest = kShortSum;
  for (const Tensor& operand : operands) {
    longest = std::max(longest, static_cast<double>(operand.count()));
  }
  accuracy.factor *= std::sqrt(longest / kShortSum);
  return accuracy;
}

Accuracy StoredOutputAccuracy() { return {1e-3 * 0x1p24, 32, rules::Scale::kPeak, rules::kSingle}; }

std::string Disagreement(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                         const Comparison& comparison) {
  if (actual.size() != expected.size()) {
    return "there are " + std::to_string(actual.size()) + " outputs instead of " +
           std::to_string(expected.size());
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    if (SameTensor(actual[i], expected[i])) continue;
    const std::string problem = rules::CompareValues(actual[i], expected[i], comparison);
    if (!problem.empty()) return "output " + std::to_string(i) + ": " + problem;
  }
  return "";
}

}  // namespace tenon::conformance
