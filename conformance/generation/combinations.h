// Attributes in combination. A recipe's choices are made so that every pair, or triple, of
// alternatives meets in some case, whatever the seed. Broadcasting is tried in all its patterns.
#ifndef TENON_CONFORMANCE_GENERATION_COMBINATIONS_H_
#define TENON_CONFORMANCE_GENERATION_COMBINATIONS_H_

#include <string>
#include <vector>

#include "conformance/generation/family.h"

namespace tenon::conformance {

// A few ways to make the recipe's choices, among which any `strength` of its choices take all
// combinations of their alternatives. This is known as a covering array.
std::vector<std::string> Cover(const std::string& recipe, size_t strength);

// Recipes whose choices are made, each labelled with its part of a case's id.
std::vector<LabelledRecipe> CombinationsFor(const std::string& op, DType dtype, bool full);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_GENERATION_COMBINATIONS_H_
