// Keeps constant folding away from quantised weights, which a device may want as integers, and
// folds them later where none does.
#ifndef TENON_CORE_PASSES_QUANTIZED_WEIGHTS_H_
#define TENON_CORE_PASSES_QUANTIZED_WEIGHTS_H_

#include <map>
#include <unordered_map>
#include <vector>

#include "core/passes/folding.h"

namespace tenon::core {

// Whether the node is a DequantizeLinear from constant integers to f32.
bool DequantizesConstant(const Graph& graph, const Node& node);

class QuantizedWeights {
 public:
  QuantizedWeights(Graph& graph, Folder& folder) : graph_(graph), folder_(folder) {}

  // The optimiser calls these two for each node, in order.
  //
  // Gives the node folded constants in place of the weights that no quantised node could take from
  // it. A node that only transposes or reshapes weights becomes a DequantizeLinear of integers
  // that were. Tells whether the node changed.
  bool Prepare(Node& node);
  // Whether the node dequantises weights, and so is not to be folded.
  bool Keep(const Node& node);

  // Placement calls these, once it has formed quantised nodes.
  //
  // Folds the weights that are in no group.
  void FoldUngrouped();
  // Removes the weights' DequantizeLinear from a copy of a group's members, and gives their readers
  // new constants. The group itself stays valid, for another device.
  void FoldAmong(std::vector<Node>& members);

 private:
  // A new constant with the node's result, or the result itself if it cannot be folded.
  ValueId Folded(const Node& dequantize);
  bool MoveIntegers(Node& node, const Node& dequantize);

  Graph& graph_;
  Folder& folder_;
  std::unordered_map<ValueId, Node> kept_;  // By their result.
  // By inputs and attributes, so that the copies in several groups share one tensor.
  std::map<std::vector<int64_t>, Tensor> folded_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_QUANTIZED_WEIGHTS_H_
