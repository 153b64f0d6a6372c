// Constant folding, one of the passes of optimize.h: computes nodes whose inputs are all constant.
#ifndef TENON_CORE_PASSES_FOLDING_H_
#define TENON_CORE_PASSES_FOLDING_H_

#include <functional>
#include <span>
#include <vector>

#include "core/ops/op_def.h"

namespace tenon::core {

// Runs a node on tensors in host memory. An input that is left out is null. `types` are those that
// inference gave for its outputs with these inputs.
using Evaluator = std::function<StatusOr<std::vector<Tensor>>(
    const Node& node, std::span<const Tensor* const> inputs, std::span<const TypeSpec> types)>;

// The result of Shape or Size, for an input whose shape is known.
Tensor EvaluateShapeQuery(const Node& node, const TypeSpec& input);

// Infers the node's types from the graph's present types and constants.
StatusOr<std::vector<TypeSpec>> InferInGraph(const Graph& graph, const Node& node);

class Folder {
 public:
  explicit Folder(Evaluator evaluate) : evaluate_(std::move(evaluate)) {}

  // Makes the node's outputs constants, if it can and they are not far larger than its inputs. A
  // node that fails is left to fail when, and if, it runs.
  bool Fold(Graph& graph, const Node& node);

 private:
  bool MayGrowBy(const Graph& graph, const Node& node, std::span<const TypeSpec> types);

  Evaluator evaluate_;
  // How much a small file may make the program grow, over all the nodes that are folded.
  uint64_t allowance_ = uint64_t{1} << 30;
};

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_FOLDING_H_
