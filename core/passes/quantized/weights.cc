#include "core/passes/quantized/weights.h"

#include <algorithm>

#include "core/ops/quantized_ops.h"
#include "core/passes/quantized/edges.h"

namespace tenon::core {

bool DequantizesConstant(const Graph& graph, const Node& node) {
  return IsDequantize(node) && node.output() != kNone &&
         graph.type(node.output()).dtype() == TN_F32 &&
         Contains(kInts | kTinyInts, graph.type(node.inputs[0]).dtype()) &&
         std::ranges::all_of(node.inputs,
                             [&](ValueId id) { return id == kNone || graph.values[id].constant; });
}

bool QuantizedWeights::Keep(const Node& node) {
  if (!DequantizesConstant(graph_, node)) return false;
  kept_[node.output()] = node;
  return true;
}

bool QuantizedWeights::Prepare(Node& node) {
  const auto is_kept = [&](ValueId id) { return kept_.contains(id); };
  if (std::ranges::none_of(node.inputs, is_kept) || node.op->Is(kShapeOnly)) return false;
  const bool all_constant = std::ranges::all_of(node.inputs, [&](ValueId id) {
    return id == kNone || is_kept(id) || graph_.values[id].constant;
  });
  if (all_constant && is_kept(node.inputs[0]) && MoveIntegers(node, kept_.at(node.inputs[0])))
    return true;
  const bool may_be_quantized = !all_constant && QuantizedOpOf(*node.op) != nullptr;
  const ValueIds before = node.inputs;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (is_kept(node.inputs[i]) && !(may_be_quantized && IsOperand(*node.op, i)))
      node.inputs[i] = Folded(kept_.at(node.inputs[i]));
  }
  return node.inputs != before;
}

bool QuantizedWeights::MoveIntegers(Node& node, const Node& dequantize) {
  const AttributeView attributes = dequantize.attributes.view();
  // The scales and zero points of blocks have the weights' axes, even if there is just one block.
  const TypeSpec scales = graph_.type(dequantize.inputs[1]);
  const bool blocked =
      attributes.Int("block_size") > 0 && scales.rank() == graph_.type(dequantize.inputs[0]).rank();
  const bool one_scale = !blocked && scales.count() == 1;
  if (node.op->name != "Transpose" && !(node.op->Is(kAlias) && one_scale)) return false;
  Node moved = dequantize;
  for (size_t i = 0; i < (blocked ? moved.inputs.size() : 1); ++i) {
    Node part = node;
    part.inputs[0] = moved.inputs[i];
    part.outputs = {graph_.AddValue(graph_.values[moved.inputs[i]].name)};
    if (!folder_.Fold(graph_, part)) return false;
    moved.inputs[i] = part.output();
  }
  if (!one_scale) {
    const int rank = graph_.type(dequantize.inputs[0]).rank();
    const int64_t axis = (attributes.Int("axis") + rank) % rank;
    const auto order = node.attributes.view().Ints("perm");
    const auto place =
        std::ranges::find_if(order, [&](int64_t i) { return (i + rank) % rank == axis; });
    moved.attributes.SetInt("axis", order.empty() ? rank - 1 - axis : place - order.begin());
  }
  moved.outputs = node.outputs;
  moved.origin = node.origin;
  node = std::move(moved);
  return true;
}

ValueId QuantizedWeights::Folded(const Node& dequantize) {
  const AttributeView attributes = dequantize.attributes.view();
  std::vector<int64_t> key = {attributes.Int("axis"), attributes.Int("block_size")};
  key.insert(key.end(), dequantize.inputs.begin(), dequantize.inputs.end());
  Tensor& tensor = folded_[key];
  const std::string name = graph_.values[dequantize.output()].name;
  if (tensor) return graph_.AddConstant(tensor, name);
  Node node = dequantize;
  node.outputs = {graph_.AddValue(name)};
  if (!folder_.Fold(graph_, node)) return dequantize.output();
  tensor = graph_.values[node.output()].constant;
  return node.output();
}

void QuantizedWeights::FoldUngrouped() {
  std::erase_if(graph_.nodes, [&](const Node& node) {
    return DequantizesConstant(graph_, node) && folder_.Fold(graph_, node);
  });
}

void QuantizedWeights::FoldAmong(std::vector<Node>& members) {
  std::unordered_map<ValueId, ValueId> constants;
  for (Node& member : std::exchange(members, {})) {
    if (DequantizesConstant(graph_, member)) {
      const ValueId constant = constants[member.output()] = Folded(member);
      if (constant != member.output()) continue;
    }
    for (ValueId& id : member.inputs) {
      if (constants.contains(id)) id = constants[id];
    }
    members.push_back(std::move(member));
  }
}

}  // namespace tenon::core
