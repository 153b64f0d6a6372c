// One large thing at a time: recipes in which one axis, window, index or number of operands passes
// the limits that hardware and kernels have, while all else stays tiny.
#ifndef TENON_CONFORMANCE_GENERATION_LARGE_H_
#define TENON_CONFORMANCE_GENERATION_LARGE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "conformance/generation/family.h"
#include "conformance/generation/recipe.h"

namespace tenon::conformance {

// Past a 12-bit counter, and still cheap.
inline constexpr int64_t kModerateSize = 4517;
inline constexpr int64_t kPast16Bits = 70'001;

// One thing of a recipe, and the sizes that it takes in turn.
struct Sweep {
  std::string what;    // Such as "depth".
  std::string recipe;  // In which that thing is the variable g.
  std::vector<int64_t> sizes;
};

// A sweep for each @word of the recipe. Its label may give the sizes' range: "4096-70001".
std::vector<Sweep> SweepsOf(const LabelledRecipe& recipe, bool full);
std::vector<Sweep> SweepsFor(const std::string& op, DType dtype, bool full);

// Sets g, and brings the other variables down to at most 3.
void Stretch(Sizes& sizes, int64_t size);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_GENERATION_LARGE_H_
