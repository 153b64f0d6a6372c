// A probe is the first of a few small graphs that the device has kernels for. The cases that test
// the ABI's rules through programs and executors run one, since any work will do for them. For
// an integer chip it is quantised.
#ifndef TENON_CONFORMANCE_CASES_PROBE_H_
#define TENON_CONFORMANCE_CASES_PROBE_H_

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "conformance/cases/cases.h"
#include "conformance/running/trial.h"

namespace tenon::conformance {

// Each gives one output of its first input's type.
inline constexpr auto kProbes = std::to_array<std::pair<const char*, const char*>>({
    {"Add", "Add(T[a,n], T[a,n]!)"},
    {"Mul", "Mul(T[a,n], T[a,n]~-1:1!)"},
    {"MatMul", "MatMul(T[a,n], T[n,n]~-0.2:0.2!)"},
    {"Conv", "Conv(T[1,a,n,n], T[a,a,1,1]~-0.5:0.5!)"},
    {"Relu", "Relu(T[a,n])"},
    {"Tanh", "Tanh(T[a,n])"},
    {"Neg", "Neg(T[a,n])"},
    {"Softmax", "Softmax(T[a,n])"},
});

// The case "contract/NAME", which calls `function` with the recipe of the device's probe.
inline Case ProbeCase(const Device& device, const std::string& name,
                      void (*function)(Session&, const std::string& recipe)) {
  const auto* probe =
      std::ranges::find_if(kProbes, [&](const auto& row) { return device.Claims(row.first); });
  if (probe == kProbes.end()) {
    probe = std::ranges::find_if(
        kProbes, [&](const auto& row) { return bool{PlainestScheme(device, row.first)}; });
  }
  return {"contract/" + name, [=](Session& session) {
            if (probe == kProbes.end())
              Skip("the device has none of the ops that this case is made of");
            return function(session, probe->second), Route::kNone;
          }};
}

inline Trial ProbeTrial(const Device& device, const std::string& recipe, uint64_t seed,
                        bool free_dims) {
  Trial trial = MakeTrial(recipe, TN_F32, device, seed, 0,
                          free_dims ? Constants::kNone : Constants::kMarked, free_dims);
  const std::string op = recipe.substr(0, recipe.find_first_of("(<"));
  if (!device.Claims(op)) trial.scheme = PlainestScheme(device, op);
  return trial;
}

class Probe {
 public:
  Probe(Session& session, const std::string& recipe, bool free_dims = false, uint64_t variant = 0)
      : session_(session),
        trial_(ProbeTrial(session.device(), recipe, session.settings().seed + variant, free_dims)),
        built_(session, trial_),
        oracle_(session.CompileOracle(built_.graph())) {}

  Trial& trial() { return trial_; }
  Graph GraphIn(const Runtime& runtime) const {
    return BuildGraph(runtime, trial_, built_.instance());
  }
  Options options() const { return session_.DeviceOptions(false, 1, bool{trial_.scheme}); }
  Program Compile(const Options& with) const { return session_.Compile(built_.graph(), with); }
  std::vector<Tensor> Inputs(uint64_t draw, size_t shape = 0) const {
    return built_.Inputs(trial_.shapes[shape], draw);
  }
  std::vector<Tensor> Expected(const std::vector<Tensor>& inputs) const {
    return OrUnverified([&] { return Executor(oracle_).Run(inputs); });
  }
  void Expect(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
              const std::string& when) const {
    Sample sample{inputs, Expected(inputs)};
    // Each thread that judges needs a graph of its own.
    if (trial_.scheme) sample.in_steps = session_.InSteps(built_.graph().Copy(), inputs);
    const std::string problem =
        sample.Problem(outputs, session_.ComparisonFor(AccuracyOf(""), inputs));
    Require(problem.empty(), when + ": " + problem);
  }
  void RunAndExpect(Executor& executor, uint64_t draw, const std::string& when) const {
    Expect(executor.Run(Inputs(draw)), Inputs(draw), when);
  }

 private:
  Session& session_;
  Trial trial_;
  TrialGraph built_;
  Program oracle_;
};

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_CASES_PROBE_H_
