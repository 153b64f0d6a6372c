// Formulas that exporters write out as several nodes, and in which a value between the nodes can
// leave half precision's range while the result fits. The squares of a layer normalisation are
// the usual case. Such a formula is lowered as a whole.
#ifndef TENON_PLUGINS_LEVEL_ZERO_RANGE_FORMULAS_H_
#define TENON_PLUGINS_LEVEL_ZERO_RANGE_FORMULAS_H_

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "lowering.h"

namespace tenon::level_zero {

struct Formula {
  std::vector<sdk::Node> nodes;    // All of them, in an order in which they can run.
  std::vector<sdk::Value> inputs;  // What `lower` reads in place of the last node's inputs.
  std::string_view layers;         // As in a Rule.
  std::function<Tensor(Lowering&)> lower;
};

// The formula that ends in this node, if there is one. Shapes may be unknown.
std::optional<Formula> FindFormula(const sdk::Node& last);

// The nodes in an order in which they can run, and in which those of each formula are next to each
// other. Groups are runs of this order, so no formula is split between two.
std::vector<sdk::Node> KeepFormulasTogether(const std::vector<sdk::Node>& nodes);

}  // namespace tenon::level_zero

#endif  // TENON_PLUGINS_LEVEL_ZERO_RANGE_FORMULAS_H_
