#include "core/passes/decoding/last_step.h"

#include <algorithm>

#include "core/ops/build.h"
#include "core/passes/decoding/node_writer.h"
#include "core/passes/quantized/weights.h"

namespace tenon::core {
namespace {

class StepCutter {
 public:
  StepCutter(Graph& graph, int axis, const OpRegistry& registry)
      : graph_(graph), axis_(axis), writer_(graph, registry), producers_(FindProducers(graph)) {}

  // The nodes that gave all the steps stay, until nothing is seen to read them.
  StatusOr<ValueId> Cut(ValueId id, int depth = 0) {
    constexpr int kDeepest = 16;
    const Node node = ProducerOf(id);
    if (node.op == nullptr || axis_ + 1 == graph_.type(id).rank() || depth == kDeepest)
      return Slice(id);
    if (node.op->name == "MatMul" && IsMatrixOfWeights(node.inputs[1])) {
      TN_ASSIGN_OR_RETURN(const ValueId x, Slice(node.inputs[0]));
      return Again(node, 0, x);
    }
    if (node.op->name == "Reshape") return CutFlatProduct(node);
    const auto varies = [&](ValueId x) {
      return !graph_.values[x].constant || graph_.type(x).rank() > 1;
    };
    if (!IsAmong(node.op->name, "Add Cast Div Mul Sub Tanh") ||
        std::ranges::count_if(node.inputs, varies) != 1) {
      return Slice(id);
    }
    const size_t input = varies(node.inputs[0]) ? 0 : 1;
    TN_ASSIGN_OR_RETURN(const ValueId x, Cut(node.inputs[input], depth + 1));
    return Again(node, input, x);
  }

 private:
  // A copy, or a node with no op.
  Node ProducerOf(ValueId id) const {
    return id != kNone && producers_[id] != kNone ? graph_.nodes[producers_[id]] : Node();
  }

  bool IsMatrixOfWeights(ValueId id) const {
    const Node producer = ProducerOf(id);
    return graph_.type(id).rank() == 2 &&
           (producer.op == nullptr || DequantizesConstant(graph_, producer));
  }

  StatusOr<ValueId> Slice(ValueId id) {
    return writer_.Compute({.name = "last_step"}, Cat("y = Slice(x, [-1], [inf], [", axis_, "])"),
                           {{"x", id}});
  }

  StatusOr<ValueId> Again(Node node, size_t input, ValueId x) {
    node.inputs[input] = x;
    node.outputs.clear();
    TN_ASSIGN_OR_RETURN(const ValueIds outputs, AddNode(graph_, std::move(node)));
    return outputs[0];
  }

  // A Gemm between a Reshape that joins the leading axes and one that restores them.
  StatusOr<ValueId> CutFlatProduct(const Node& restore) {
    const Node product = ProducerOf(restore.inputs[0]);
    const Node join = ProducerOf(product.input(0));
    if (join.op == nullptr || join.op->name != "Reshape" || product.op->name != "Gemm" ||
        product.attributes.view().Int("transA") != 0 ||
        (product.input(2) != kNone && graph_.type(product.input(2)).rank() > 1)) {
      return Slice(restore.output());
    }
    Dims before = graph_.type(join.inputs[0]).dims();
    const Dims after = graph_.type(restore.output()).dims();
    const int64_t depth = graph_.type(join.output()).dims().back();
    if (before.empty() || !IsKnown(depth) || std::exchange(before.back(), after.back()) != depth ||
        before != after) {
      return Slice(restore.output());
    }
    TN_ASSIGN_OR_RETURN(const ValueId x, Slice(join.inputs[0]));
    TN_ASSIGN_OR_RETURN(
        const ValueId rows,
        writer_.Compute(join, Cat("y = Reshape(x, [-1, ", depth, "])"), {{"x", x}}));
    TN_ASSIGN_OR_RETURN(const ValueId flat, Again(product, 0, rows));
    return writer_.Compute(restore,
                           "y = Reshape<allowzero = 1>(flat, [Shape(x)[:-1], Shape(flat)[1]])",
                           {{"x", x}, {"flat", flat}});
  }

  Graph& graph_;
  const int axis_;
  NodeWriter writer_;
  const std::vector<NodeId> producers_;
};

}  // namespace

Status KeepLastStep(Graph& graph, size_t output, int axis, const OpRegistry& registry) {
  TN_ASSIGN_OR_RETURN(graph.outputs[output].value,
                      StepCutter(graph, axis, registry).Cut(graph.outputs[output].value));
  RemoveDeadNodes(graph);
  return Ok();
}

}  // namespace tenon::core
