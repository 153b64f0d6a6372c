// Type inference: on partly known shapes when a graph is built, and on whole ones for each plan.
#ifndef TENON_CORE_OPS_INFER_H_
#define TENON_CORE_OPS_INFER_H_

#include <span>

#include "core/ops/op_def.h"

namespace tenon::core {

// What is known of one input.
struct Operand {
  const TypeSpec* type = nullptr;  // Null if the input is left out.
  const Tensor* data = nullptr;    // Null unless the data is known.
  // Null, or the elements of an integer tensor of rank 0 or 1 whose data is known only in part.
  // Each is a dimension, so a negative one is unknown: but kMinusOne stands for the number -1, and
  // kAnyNumber for an element that may be negative.
  const Dims* partial = nullptr;
};
inline constexpr int64_t kMinusOne = INT64_MIN;
inline constexpr int64_t kAnyNumber = INT64_MIN + 1;

class InferContext {
 public:
  InferContext(const Node& node, std::span<const Operand> inputs, std::span<TypeSpec> outputs)
      : node_(node), inputs_(inputs), outputs_(outputs) {}

  const Node& node() const { return node_; }
  std::span<const Operand> operands() const { return inputs_; }
  std::span<TypeSpec> outputs() const { return outputs_; }

 private:
  const Node& node_;
  std::span<const Operand> inputs_;
  std::span<TypeSpec> outputs_;
};

// Sets `outputs`, one for each of the node's, for a node that AddNode has checked. Refuses, without
// naming the node, every shape and attribute that a kernel could not run on safely, and shapes past
// the limits. With all shapes and plan-time inputs known, every tensor output has a shape unless
// the op is kDataDependent or kControlFlow. For the latter it only reads the bodies' types. Fast:
// a plan calls it for every node.
Status InferNode(const Node& node, std::span<const Operand> inputs, std::span<TypeSpec> outputs);

// Infers every type again from those of the inputs and constants, in bodies too, following the
// elements of shape tensors where it can. A body's inputs get types that hold in every iteration.
// Errors name the node. With `number_unknowns`, each unknown dimension of an input or of a node's
// output gets a symbol of its own, so that later dimensions can be seen to be equal, and the values
// of shape tensors that turn out to be wholly known become constants.
Status InferTypes(Graph& graph, bool number_unknowns = false);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_INFER_H_
