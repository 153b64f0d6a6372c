#include "core/passes/folding.h"

#include <algorithm>

#include "core/ops/infer.h"
#include "core/ops/standard/geometry.h"
#include "core/system/stop.h"

namespace tenon::core {

Tensor EvaluateShapeQuery(const Node& node, const TypeSpec& input) {
  if (node.op->name == "Size") return Tensor::IntScalar(TN_I64, input.count());
  const Operand operand{&input};
  return Tensor::FromInts(ShapeSlice(InferContext(node, {&operand, 1}, {})));
}

StatusOr<std::vector<TypeSpec>> InferInGraph(const Graph& graph, const Node& node) {
  std::vector<Operand> operands(node.inputs.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (node.inputs[i] == kNone) continue;
    const Value& value = graph.values[node.inputs[i]];
    operands[i] = {&value.type, value.constant ? &value.constant : nullptr};
  }
  std::vector<TypeSpec> types(node.outputs.size());
  TN_RETURN_IF_ERROR(InferNode(node, operands, types));
  return types;
}

bool Folder::MayGrowBy(const Graph& graph, const Node& node, std::span<const TypeSpec> types) {
  constexpr int64_t kMostForOneNode = 64 << 20;
  int64_t growth = 0;
  for (const TypeSpec& type : types)
    growth += ByteSize(type.dtype(), std::max<int64_t>(type.count(), 0));
  int64_t read = 0;
  for (const ValueId id : node.inputs) read += id != kNone ? graph.values[id].constant.bytes() : 0;
  // Widening weights from 8 bits to 32 is worth doing once, whatever their size.
  growth = std::max<int64_t>(growth - 4 * read, 0);
  if (growth > kMostForOneNode || growth > allowance_) return false;
  allowance_ -= growth;
  return true;
}

bool Folder::Fold(Graph& graph, const Node& node) {
  if (node.op->Is(kControlFlow | kStateful)) return false;
  std::vector<Tensor> results;
  if (node.op->Is(kShapeOnly)) {
    if (!graph.type(node.inputs[0]).has_shape()) return false;
    results.push_back(EvaluateShapeQuery(node, graph.type(node.inputs[0])));
  } else {
    std::vector<const Tensor*> inputs;
    for (const ValueId id : node.inputs) {
      if (id != kNone && !graph.values[id].constant) return false;
      inputs.push_back(id != kNone ? &graph.values[id].constant : nullptr);
    }
    if (!CheckStop().ok()) return false;
    const StatusOr<std::vector<TypeSpec>> types = InferInGraph(graph, node);
    if (!types.ok() || !std::ranges::all_of(*types, &TypeSpec::is_tensor) ||
        !MayGrowBy(graph, node, *types)) {
      return false;
    }
    StatusOr<std::vector<Tensor>> evaluated = evaluate_(node, inputs, *types);
    if (!evaluated.ok()) return false;
    results = *std::move(evaluated);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] == kNone) continue;
    Value& value = graph.values[node.outputs[i]];
    value.type = results[i].type();
    value.constant = std::move(results[i]);
  }
  return true;
}

}  // namespace tenon::core
