// A trial is one generated test: a recipe with its choices made and its sizes drawn. Most op and
// graph cases make one and run it. It is plain data, so that a worker can send it to its
// supervisor, which shrinks it and saves it as a reproducer if it fails.
#ifndef TENON_CONFORMANCE_RUNNING_TRIAL_H_
#define TENON_CONFORMANCE_RUNNING_TRIAL_H_

#include <functional>
#include <string>
#include <vector>

#include "conformance/generation/quantized_graph.h"
#include "conformance/generation/recipe.h"
#include "conformance/running/session.h"
#include "conformance/running/worker.h"

namespace tenon::conformance {

struct Trial {
  GraphSpec spec;
  std::vector<Sizes> shapes;  // One for each run. They differ only under `free_dims`.
  std::string op;             // Whose accuracy applies. Empty for that of graphs.
  // The device has the op only by Tenon's decomposition, so that is what the oracle runs.
  bool decomposed = false;
  bool unguarded = false;  // It also runs without validation.
  bool brief = false;      // It has just one draw of data.
  bool long_sums = false;  // It gets the accuracy of ForLongSums.
  // Unless negative: this intermediate value is also an output or, with `tap_op`, has that op as
  // another reader.
  int64_t tap = -1;
  std::string tap_op;
  Scheme scheme = {};  // How the recipe's graph is quantised, if it is.
};

// Makes the recipe's choices and draws its sizes: with `free_dims`, several sets of them.
Trial MakeTrial(const std::string& recipe, DType dtype, const Device& device, uint64_t seed,
                int turn, Constants constants, bool free_dims);

Message Encode(const Trial& trial);
Trial Decode(const Message& message);
// Its graph text, and the sizes that it runs with.
std::string Describe(const Trial& trial);

Graph BuildGraph(const Runtime& runtime, const Trial& trial, const Instance& instance);

// A trial's graph, quantised if it has a scheme, and the data for it.
class TrialGraph {
 public:
  TrialGraph(Session& session, const Trial& trial);

  const Instance& instance() const { return built_.instance; }
  const Graph& graph() const { return graph_; }
  std::vector<Tensor> Inputs(const Sizes& sizes, uint64_t draw) const {
    return built_.convert(InputsOf(spec_, sizes, draw));
  }

 private:
  GraphSpec spec_;
  QuantizedGraph built_;
  Graph graph_;
};

// How many values there are to tap.
int64_t CountIntermediates(Session& session, const Trial& trial);

// Throws if the device is wrong. The route is kNone if there was nothing to compute.
Placement RunTrial(Session& session, const Trial& trial);
// Saves it with the oracle's outputs, and never runs the device.
void SaveTrial(Session& session, const Trial& trial, const std::string& folder);

// Fewer and smaller shapes with which `fails` still holds, within `attempts` calls of it.
Trial Shrink(Trial trial, int attempts, const std::function<bool(const Trial&)>& fails);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_RUNNING_TRIAL_H_
