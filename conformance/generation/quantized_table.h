// The float recipes from which quantised cases are made, in the notation of recipe.h. An op needs
// none here: it then has those of op_table.cc. quantized_graph.h says how they are quantised.
#ifndef TENON_CONFORMANCE_GENERATION_QUANTIZED_TABLE_H_
#define TENON_CONFORMANCE_GENERATION_QUANTIZED_TABLE_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "conformance/generation/family.h"

namespace tenon::conformance {

// Some have a label, which names their cases. The one labelled "usual", or else the first, is the
// op's most ordinary use, and is tried in every style. Empty if there is no generator.
std::vector<LabelledRecipe> QuantizedRecipesFor(const std::string& op);

// Several nodes, each of which is quantised, as plugins fuse them.
struct Chain {
  std::string_view name;
  std::string_view ops;  // That a device needs for it.
  std::string_view recipe;
};

std::span<const Chain> QuantizedChains();

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_GENERATION_QUANTIZED_TABLE_H_
