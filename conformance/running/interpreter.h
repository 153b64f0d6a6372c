// Runs a graph on `reference` one node at a time, so that the caller can look at each value and
// change it before the next node reads it. Quantised cases are calibrated and judged in this way.
#ifndef TENON_CONFORMANCE_RUNNING_INTERPRETER_H_
#define TENON_CONFORMANCE_RUNNING_INTERPRETER_H_

#include <map>
#include <vector>

#include "conformance/running/introspection.h"
#include "tenon/tenon.hpp"

namespace tenon::conformance {

// Compiles the graph for `reference`, with nothing folded.
Program CompileForReference(const Graph& graph);

class Interpreter {
 public:
  using Node = GraphInfo::Node;
  using Values = std::vector<Tensor>;  // By the numbers that `info()` has for them.

  explicit Interpreter(const Graph& graph);

  const GraphInfo& info() const { return info_; }
  // Null for an input or a constant.
  const Node* Producer(int32_t value) const;

  // The inputs and the constants. All other values are still unset.
  Values Start(const std::vector<Tensor>& inputs) const;
  // Sets the outputs of one of `info().nodes`.
  void Run(const Node& node, Values& values);

 private:
  Graph graph_;
  GraphInfo info_;
  std::map<int32_t, size_t> producers_;
  std::map<const Node*, Program> programs_;
};

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_RUNNING_INTERPRETER_H_
