// Judges one run of a quantised graph in steps of its quantisation.
//
// An output that a node rounded, or the DequantizeLinear of one, is held to the unrounded result as
// rounding.h says. Where other roundings come before it, a sound device may have taken some of them
// the other way, and such flips grow from layer to layer. How far they can move this graph's
// outputs on these inputs is measured: the graph runs again on `reference` with results near ties
// rounded at random, and a device may be twice as far off as the furthest element of those runs.
#ifndef TENON_CONFORMANCE_JUDGING_STEPPED_H_
#define TENON_CONFORMANCE_JUDGING_STEPPED_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "conformance/generation/data.h"
#include "conformance/judging/rounding.h"
#include "conformance/judging/tolerance.h"
#include "conformance/running/interpreter.h"

namespace tenon::conformance {

// Whether the op rounds its result to a quantisation's steps.
bool Rounds(const std::string& op);
// Whether the graph has such an op, or reads such integers.
bool IsQuantized(const GraphInfo& graph_info);

class SteppedJudge {
 public:
  // Does no work yet. `precision` says in what the device computes floats.
  SteppedJudge(Runtime runtime, Graph graph, std::vector<Tensor> inputs, Comparison precision);

  // The right outputs, which spares a large model a second run on `reference`.
  std::vector<Tensor> Expected();
  // Empty if the outputs are right. Floats that no rounding leads to are held to `comparison`.
  std::string Problem(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                      const Comparison& comparison);

 private:
  using Node = Interpreter::Node;

  struct Run {
    Interpreter::Values values;
    std::map<const Node*, Unrounded> unrounded;  // Of the nodes whose results are outputs.
  };

  // What the runs with random rounding did to one output.
  struct Spread {
    double furthest = 0;
    double evidence = 0;  // How many elements, in effect, that is the largest of.
  };

  void RunExactly();
  void RunAtRandom();
  // Empty unless the node rounds to one scale. Sets its other outputs.
  std::optional<Unrounded> BeforeRounding(const Node& node, Interpreter::Values& values);
  Tensor RealProduct(const Node& node, const Interpreter::Values& values) const;
  void SetAllowances(const Node& node, const Interpreter::Values& values, const Tensor& real,
                     double scale, Unrounded& result) const;
  // The node that rounded this output, perhaps before a DequantizeLinear, or null.
  const Node* RounderOf(int32_t output) const;
  std::string OutputProblem(size_t index, const Tensor& actual, const Tensor& expected,
                            const Comparison& comparison) const;

  Runtime runtime_;
  Graph graph_;
  std::vector<Tensor> inputs_;
  Comparison precision_;
  std::optional<Interpreter> interpreter_;
  Run exact_;
  int roundings_ = 0;
  std::vector<Spread> spreads_;
  int random_runs_ = 0;
  Random random_{0};
};

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_JUDGING_STEPPED_H_
