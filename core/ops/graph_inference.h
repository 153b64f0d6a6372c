// Infers the types of one graph's nodes in turn, and remembers what it learns of shape tensors.
#ifndef TENON_CORE_OPS_GRAPH_INFERENCE_H_
#define TENON_CORE_OPS_GRAPH_INFERENCE_H_

#include <unordered_map>
#include <vector>

#include "core/ops/infer.h"

namespace tenon::core {

class GraphInference {
 public:
  // With `next_symbol`, does what InferTypes does with `number_unknowns`.
  explicit GraphInference(Graph& graph, int64_t* next_symbol = nullptr)
      : graph_(graph), next_symbol_(next_symbol) {}

  Graph& graph() const { return graph_; }
  Status InferAll();
  // Sets the types of the outputs, and replaces the bodies. The error does not name the node.
  Status Infer(Node& node);
  // Valid until the graph gets another value.
  Operand OperandOf(ValueId id) const;

 private:
  struct Elements {
    Tensor data;  // If all are known.
    Dims partial;
  };

  void NumberUnknowns(TypeSpec& type);
  void Remember(ValueId id, const Numbers& numbers);
  Status InferBodies(Node& node, std::span<const Operand> operands);
  StatusOr<Graph> InferBody(const Node& node, size_t index, std::span<const Operand> operands,
                            std::span<const TypeSpec> types, bool cautious);
  StatusOr<Graph> SettleBody(const Node& node, size_t index, std::span<const Operand> operands,
                             std::vector<TypeSpec> types);

  Graph& graph_;
  int64_t* next_symbol_;
  // Bodies get no shapes from outside, so each is inferred once.
  bool cautious_ = false;
  int loops_around_ = 0;
  std::unordered_map<ValueId, Elements> elements_;
};

// The same kind and dtype, with any shape.
TypeSpec WithoutShape(const TypeSpec& type);

// AddNode, with what `inference` knows of the node's inputs.
StatusOr<ValueIds> AddNode(GraphInference& inference, Node node);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_GRAPH_INFERENCE_H_
