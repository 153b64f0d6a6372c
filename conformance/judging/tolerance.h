// Decides whether a device's outputs are close enough to the expected ones. Every case that
// computes something ends here. The error model is the one that applications have in
// tenon/testing.hpp.
#ifndef TENON_CONFORMANCE_JUDGING_TOLERANCE_H_
#define TENON_CONFORMANCE_JUDGING_TOLERANCE_H_

#include <string>
#include <vector>

#include "tenon/internal/tolerance.hpp"

namespace tenon::conformance {

using internal::tolerance::Accuracy;
using internal::tolerance::AccuracyOf;
using internal::tolerance::Comparison;
using internal::tolerance::ModelAccuracy;

// For expected outputs that ONNX's tests store, some of which have only four digits.
Accuracy StoredOutputAccuracy();

// The factors are for sums of up to about 1,024 terms. A plain loop's error grows with the square
// root of a sum's length, which is at most the size of the largest operand. 16-bit floats get no
// more room, since their long sums must be kept in f32.
Accuracy ForLongSums(Accuracy accuracy, const std::vector<Tensor>& operands);

// Empty if the outputs agree. Otherwise it describes the worst element.
std::string Disagreement(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                         const Comparison& comparison);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_JUDGING_TOLERANCE_H_
