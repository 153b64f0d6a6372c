// Replaces one node of a graph with simpler ones. The decompositions of standard ops
// (interpreter.h), those of plugins' ops and plugins' rewrites all add their nodes through this.
#ifndef TENON_CORE_OPS_DECOMPOSITIONS_EXPANSION_H_
#define TENON_CORE_OPS_DECOMPOSITIONS_EXPANSION_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/ops/build.h"
#include "core/ops/infer.h"

namespace tenon::core {

class TextBuilder;
struct Function;

// Runs graph text in the place of one node. The text finds the inputs under the names in the op's
// definition, and leaves the outputs under theirs. What no output needs is dropped. After a failure
// every call does nothing, and Finish reports it.
class Expansion {
 public:
  // Until Finish has succeeded, the destructor puts the graph back as it was.
  Expansion(Graph& graph, const Node& node, const OpRegistry& registry,
            DevicePrecision precision = {});
  Expansion(const Expansion&) = delete;
  Expansion& operator=(const Expansion&) = delete;
  ~Expansion();

  // The node, with its types as they were at the start.
  const InferContext& context() const { return context_; }
  DevicePrecision precision() const { return precision_; }
  bool Wants(size_t output) const { return context_.node().output(output) != kNone; }

  // Statements of graph text.
  void Run(std::string_view text);
  // A whole definition, whose header names the inputs and outputs.
  Status RunFunction(const Function& function, std::string_view text);
  // The nodes of a graph that has as many inputs and outputs as the node.
  Status RunGraph(const Graph& graph);

  void SetConstant(std::string_view name, Tensor tensor);
  void SetInput(std::string_view name, size_t input);
  void SetRandomState(std::string_view name);
  // For an output that has no name of its own.
  void SetOutput(size_t output, std::string_view name);
  // The elements of a shape tensor, if they are all known by now.
  std::optional<Dims> Ints(std::string_view name);

  // Turns narrower floats into f32, and casts each output to the dtype that it must have.
  void Widen();
  Status Finish();

 private:
  template <typename Parameters>
  void BindParameters(const Parameters& inputs, const Parameters& outputs);
  StatusOr<ValueId> Result(size_t output);

  Graph& graph_;
  const OpRegistry& registry_;
  DevicePrecision precision_;
  Node node_;
  std::vector<Value> values_;  // Copies of the inputs.
  std::vector<Operand> operands_;
  std::vector<TypeSpec> output_types_;
  InferContext context_;
  size_t first_node_;
  size_t first_value_;
  ValueId random_state_;
  std::unique_ptr<TextBuilder> builder_;
  std::vector<std::string> output_names_;
  ValueIds results_;
  bool widened_ = false;
  bool finished_ = false;
  Status status_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_DECOMPOSITIONS_EXPANSION_H_
