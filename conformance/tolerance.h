// The comparison of a device's outputs with the right ones, by the error model that applications
// have too, in tenon/testing.hpp.
#ifndef TENON_CONFORMANCE_TOLERANCE_H_
#define TENON_CONFORMANCE_TOLERANCE_H_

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

// Empty if the outputs agree. Otherwise it describes the worst element.
std::string Disagreement(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                         const Comparison& comparison);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_TOLERANCE_H_
