#include "core/passes/widening.h"

#include <algorithm>
#include <string_view>

namespace tenon::core {
namespace {

bool IsHalf(const Graph& graph, ValueId id) {
  return id != kNone && Contains(DTypes(TN_F16, TN_BF16), graph.type(id).dtype());
}

bool IsOneOf(const Node& node, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, node.op->name) != ops.end();
}

}  // namespace

bool CanWiden(const Graph& graph, const Node& node) {
  const auto is_tensor = [&](ValueId id) { return id == kNone || graph.type(id).is_tensor(); };
  // These look at the dtype of an input, or must round as it does.
  const bool depends_on_dtype =
      IsOneOf(node, {"BitCast", "Cast", "CastLike", "QuantizeLinear", "Range"});
  return !depends_on_dtype && !node.quantized && node.bodies.empty() &&
         std::ranges::any_of(node.inputs, [&](ValueId id) { return IsHalf(graph, id); }) &&
         std::ranges::all_of(node.inputs, is_tensor) &&
         std::ranges::all_of(node.outputs, is_tensor);
}

bool Widener::IsResult(ValueId half) const {
  const auto found = wide_.find(half);
  return found != wide_.end() && found->second.is_result;
}

bool Widener::OnlyMovesResults(const Node& node) const {
  if (std::ranges::none_of(node.inputs, [&](ValueId id) { return IsResult(id); })) return false;
  if (node.op->name == "Cast") return graph_.type(node.output()).dtype() == TN_F32;
  const auto is_at_hand = [&](ValueId id) {
    return !IsHalf(graph_, id) || IsResult(id) || graph_.values[id].constant;
  };
  return (node.op->Is(kAlias | kShapeOnly) ||
          IsOneOf(node, {"Concat", "Expand", "Gather", "Pad", "Slice", "Split", "Tile", "Transpose",
                         "Where"})) &&
         CanWiden(graph_, node) && std::ranges::all_of(node.inputs, is_at_hand);
}

ValueId Widener::AddWideValue(ValueId half, bool is_result) {
  const ValueId id = graph_.AddValue(graph_.values[half].name, graph_.type(half).WithDType(TN_F32));
  pending_[half] = {id, is_result};
  return id;
}

Node Widener::MakeCast(const Node& whole, ValueId from, ValueId to) const {
  Node cast{.op = ops_.Find("Cast"), .name = whole.name, .inputs = {from}, .outputs = {to}};
  cast.attributes = cast.op->defaults;
  cast.attributes.SetInt("to", graph_.type(to).dtype());
  cast.origin = whole.origin;
  return cast;
}

StatusOr<std::vector<Node>> Widener::Widen(const Node& node) {
  pending_.clear();
  std::vector<Node> nodes;
  Node wide = node;
  if (node.op->name == "Cast") {
    wide.op = ops_.Find("Identity");
    wide.attributes = {};
  }
  wide.shown_as = nullptr;
  for (ValueId& input : wide.inputs) {
    if (!IsHalf(graph_, input)) continue;
    if (!wide_.contains(input) && !pending_.contains(input)) {
      Node cast = MakeCast(node, input, AddWideValue(input, false));
      if (folder_ == nullptr || !folder_->Fold(graph_, cast)) nodes.push_back(std::move(cast));
    }
    input = (wide_.contains(input) ? wide_ : pending_).at(input).id;
  }
  TN_ASSIGN_OR_RETURN(const std::vector<TypeSpec> types, InferInGraph(graph_, wide));
  const size_t place = nodes.size();
  nodes.push_back(std::move(wide));
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    // An attribute may fix an output's dtype.
    if (!IsHalf(graph_, node.outputs[i]) || types[i].dtype() != TN_F32) continue;
    nodes[place].outputs[i] = AddWideValue(node.outputs[i], true);
    nodes.push_back(MakeCast(node, nodes[place].outputs[i], node.outputs[i]));
  }
  return nodes;
}

bool Widener::IsCastBack(const Node& node) const {
  return node.op->name == "Cast" && IsResult(node.output());
}

}  // namespace tenon::core
