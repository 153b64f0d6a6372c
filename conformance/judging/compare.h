// The search behind `tenon compare`, which finds the first step of a real model that goes wrong on
// its device. It is not part of a run of the suite, but has the suite's tolerances and saves the
// same reproducers.
#ifndef TENON_CONFORMANCE_JUDGING_COMPARE_H_
#define TENON_CONFORMANCE_JUDGING_COMPARE_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "conformance/running/introspection.h"
#include "tenon/tenon.hpp"

namespace tenon::conformance {

struct CompareJob {
  Runtime runtime;
  Program program;
  std::vector<Tensor> inputs;
  // New options with the application's settings, but no shapes.
  std::function<Options()> options;
  bool fast = false;       // Those allow lower precision.
  std::string reproducer;  // The folder to save it in.
  std::function<void(const std::string& what, double fraction)> progress;
};

struct Divergence {
  Step step;
  size_t place = 0;  // Among the steps.
  // The step is right alone, so the reproducer has all that leads up to it.
  bool needs_context = false;
  // Where the step has several nodes: the first that is wrong, and its place among them.
  std::optional<GraphInfo::Node> node;
  size_t node_place = 0;
  std::string problem;
  std::vector<std::string> input_names;  // Of the reproducer.
};

struct CompareResult {
  size_t steps = 0;
  std::optional<Divergence> divergence;
};

// Runs each step alone, fused as it is in the program, on the inputs that `reference` computed for
// it, so that errors do not build up. In a step that is wrong, it looks for the node. If all agree
// but the program's outputs do not, it searches for the shortest part of the model that is wrong.
CompareResult Compare(const CompareJob& job);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_JUDGING_COMPARE_H_
