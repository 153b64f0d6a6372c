// The form that the tables of recipes share. op_table.cc has each op's ordinary cases. The other
// tables in this folder each stretch the ops in one way: large sizes, attributes in combination,
// the values that models have, and real layers.
#ifndef TENON_CONFORMANCE_GENERATION_FAMILY_H_
#define TENON_CONFORMANCE_GENERATION_FAMILY_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/dtype.hpp"

namespace tenon::conformance {

// Ops that share recipes. No recipe depends on what ONNX leaves open: NaN in orderings, overflow,
// or a repeated index without a reduction. Nor does any divide an integer by zero.
struct Family {
  // Their names. UNARY, BINARY and REDUCTION stand for all that op_table.cc treats as such.
  std::string_view ops;
  DTypeSet dtypes;
  // One a line. A line that starts with "..." continues the last.
  std::string_view recipes;
  // In a recipe, ~X and ~Y stand for these fills, which keep operands where the op is defined, and
  // OP for the op with these attributes. NAME is the op without them. The other tables get them
  // from op_table.cc.
  std::string_view x = {};
  std::string_view y = {};
  std::string_view attributes = {};
};

inline constexpr DTypeSet kAll = kAllDTypes;
inline constexpr DTypeSet kWideFloats = DTypes(TN_F32, TN_F64);
inline constexpr DTypeSet kBytes = DTypes(TN_I8, TN_U8);

// A line of a table, which may start with "LABEL: ".
struct LabelledRecipe {
  std::string label;
  std::string text;
};

std::vector<LabelledRecipe> RecipesIn(std::span<const Family> table, const std::string& op,
                                      DType dtype);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_GENERATION_FAMILY_H_
