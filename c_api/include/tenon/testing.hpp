// Compares results within the tolerances of the conformance suite. Header-only.
//
//   EXPECT_EQ(tenon::testing::Difference(y, expected, {.op = "MatMul", .operands = {a, b}}), "");
#ifndef TENON_TESTING_HPP_
#define TENON_TESTING_HPP_

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "tenon/internal/tolerance.hpp"
#include "tenon/tenon.hpp"

namespace tenon::testing {

// What a device computes f32 in.
enum class Precision : uint8_t { kExact, kHalf, kBf16 };

struct Tolerance {
  // The op that made the result. Any other name, or none, gets the tolerance of a small graph.
  std::string op = {};
  // Its inputs, for ops whose terms may cancel and leave an error that is large beside the result.
  std::vector<Value> operands = {};
  Precision precision = Precision::kExact;
  // The result is that of a whole model, whatever `op` says.
  bool model = false;
};

// Empty if both have the same type and close elements. Otherwise it describes the worst element.
inline std::string Difference(const Value& actual, const Value& expected,
                              const Tolerance& tolerance = {}) {
  namespace rules = tenon::internal::tolerance;
  rules::Comparison comparison;
  comparison.accuracy = tolerance.model ? rules::ModelAccuracy() : rules::AccuracyOf(tolerance.op);
  comparison.half = tolerance.precision == Precision::kHalf;
  comparison.bf16 = tolerance.precision == Precision::kBf16;
  for (const Value& operand : tolerance.operands) {
    comparison.operands.push_back(operand.tensor().ToHost());
  }
  return rules::CompareValues(actual.tensor().ToHost(), expected.tensor().ToHost(), comparison);
}

class AssertionError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void AssertClose(const Value& actual, const Value& expected,
                        const Tolerance& tolerance = {}) {
  const std::string difference = Difference(actual, expected, tolerance);
  if (!difference.empty()) throw AssertionError(difference);
}

}  // namespace tenon::testing

#endif  // TENON_TESTING_HPP_
