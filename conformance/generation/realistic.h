// Ops as real models use them: on the values that models have, and at the sizes of the layers of
// well-known architectures.
#ifndef TENON_CONFORMANCE_GENERATION_REALISTIC_H_
#define TENON_CONFORMANCE_GENERATION_REALISTIC_H_

#include <string>
#include <vector>

#include "conformance/generation/family.h"

namespace tenon::conformance {

// Both give recipes whose choices are made, each labelled with its part of a case's id.
std::vector<LabelledRecipe> ModelValuesFor(const std::string& op, DType dtype);
std::vector<LabelledRecipe> LayersFor(const std::string& op, DType dtype, bool full);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_GENERATION_REALISTIC_H_
