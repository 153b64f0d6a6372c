// The table that says how to generate test graphs for each standard op, in the notation of
// recipe.h. cases/op_cases.cc makes the cases. To cover a new op, add its name to a family in
// op_table.cc, or add a family.
#ifndef TENON_CONFORMANCE_GENERATION_OP_TABLE_H_
#define TENON_CONFORMANCE_GENERATION_OP_TABLE_H_

#include <string>
#include <string_view>
#include <vector>

#include "tenon/dtype.hpp"

namespace tenon::conformance {

struct OpRecipe {
  std::string text;
  bool big = false;  // Slow, and so only for an op's first dtype.
};

// Empty if there is no generator. The first recipe is the most ordinary use of the op.
std::vector<OpRecipe> RecipesFor(const std::string& op, DType dtype);

// A form of an op that is easy to get wrong, and whose case is named for it.
struct NamedRecipe {
  std::string_view op;
  std::string_view name;
  std::string_view text;
};

std::vector<NamedRecipe> NamedRecipesFor(const std::string& op);

// For an op that takes indices: a recipe in which they are far out of range. Otherwise empty.
std::string BadIndexRecipe(const std::string& op);
// For an op that can divide an integer by zero: a recipe that does. Otherwise empty.
std::string ZeroDivisorRecipe(const std::string& op);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_GENERATION_OP_TABLE_H_
