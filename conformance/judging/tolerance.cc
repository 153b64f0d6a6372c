#include "conformance/judging/tolerance.h"

namespace tenon::conformance {

namespace rules = internal::tolerance;

Accuracy StoredOutputAccuracy() { return {1e-3 * 0x1p24, 32, rules::Scale::kPeak, rules::kSingle}; }

std::string Disagreement(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                         const Comparison& comparison) {
  if (actual.size() != expected.size()) {
    return "there are " + std::to_string(actual.size()) + " outputs instead of " +
           std::to_string(expected.size());
  }
  for (size_t i = 0; i < expected.size(); ++i) {
    const std::string problem = rules::CompareValues(actual[i], expected[i], comparison);
    if (!problem.empty()) return "output " + std::to_string(i) + ": " + problem;
  }
  return "";
}

}  // namespace tenon::conformance
