// What a case is given inside a worker process: a runtime with the plugin loaded, the device under
// test, and the oracle, which is the `reference` device that computes the expected outputs. It also
// has the ways in which a case ends without passing.
#ifndef TENON_CONFORMANCE_RUNNING_SESSION_H_
#define TENON_CONFORMANCE_RUNNING_SESSION_H_

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "conformance/judging/stepped.h"
#include "conformance/judging/tolerance.h"
#include "conformance/reports/report.h"
#include "conformance/running/introspection.h"
#include "conformance/running/settings.h"
#include "tenon/tenon.hpp"

namespace tenon::conformance {

// Thrown to end a case with any outcome but "passed".
class CaseEnded : public std::runtime_error {
 public:
  CaseEnded(Outcome outcome, const std::string& message, Route route = Route::kNone)
      : std::runtime_error(message), outcome_(outcome), route_(route) {}
  Outcome outcome() const { return outcome_; }
  Route route() const { return route_; }

 private:
  Outcome outcome_;
  Route route_;
};

// TN_UNSUPPORTED for a graph with an op or dtype that the device never claimed.
class UnclaimedError : public Error {
 public:
  explicit UnclaimedError(const Error& error) : Error(error) {}
};

[[noreturn]] inline void Fail(const std::string& message) {
  throw CaseEnded(Outcome::kFailed, message);
}
[[noreturn]] inline void Skip(const std::string& why) { throw CaseEnded(Outcome::kSkipped, why); }
inline void Require(bool holds, const std::string& otherwise) {
  if (!holds) Fail(otherwise);
}

// Does work that involves no device under test. If that fails, the case is unverified.
template <typename Work>
auto OrUnverified(const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw CaseEnded(Outcome::kUnverified, std::string("there is no right answer: ") + error.what());
  }
}

// How a case ends whose outputs agreed with the oracle's. Borrowed kernels are the oracle's own, so
// where the device ran no other, that proves nothing.
inline Route Agreed(const Placement& placement) {
  if (!placement.only_borrowed) return placement.route;
  throw CaseEnded(Outcome::kUnverified, "borrowed kernels were compared with themselves",
                  std::max(placement.route, Route::kBorrowed));
}

// The inputs of one run, and the right outputs.
struct Sample {
  std::vector<Tensor> inputs;
  std::vector<Tensor> expected;
  std::shared_ptr<SteppedJudge> in_steps = {};  // Set for a quantised graph.

  // Empty if the outputs are right.
  std::string Problem(const std::vector<Tensor>& outputs, const Comparison& comparison) const {
    return in_steps ? in_steps->Problem(outputs, expected, comparison)
                    : Disagreement(outputs, expected, comparison);
  }
  // The same for a program's. One that may round inputs to bytes is held to the precision of bf16.
  std::string Problem(const Program& program, const std::vector<Tensor>& outputs,
                      Comparison comparison) const {
    const std::string problem = Problem(outputs, comparison);
    comparison.half = comparison.bf16 = true;
    return !problem.empty() && PlacementOf(program).may_round ? Problem(outputs, comparison)
                                                              : problem;
  }
};

// Whether the two hold the same bits. Any two NaNs in them must be the same NaN.
bool SameBits(const std::vector<Tensor>& a, const std::vector<Tensor>& b);

// Writes a folder in the form of ONNX's tests, which --onnx-tests runs under the error model.
void SaveReproducer(const std::string& folder, const Graph& graph,
                    const std::vector<Sample>& samples, bool long_sums = false);
bool IsReproducer(const std::string& folder);

// Sets each "KEY=VALUE".
void ApplyOptions(const std::vector<std::string>& settings, Options& options);

class Session {
 public:
  // `cache` is a folder that only this run of the suite uses.
  Session(const Settings& settings, const Device& device, std::string cache);

  const Settings& settings() const { return settings_; }
  const Device& device() const { return device_; }
  // Loads the plugin when it is first called.
  const Runtime& runtime();
  // A runtime that shares nothing with the session's but the compile cache.
  Runtime NewRuntime(bool has_cache = true) const;

  // For the device alone, with nothing folded. With several threads, the tasks of a parallel loop
  // run one by one, in a shuffled order and as varying workers. A `quantized` graph is folded,
  // since that decides in which form a plugin gets the weights.
  Options DeviceOptions(bool validate, uint32_t threads, bool quantized = false) const;
  Program Compile(const Graph& graph, const Options& options);
  Program CompileOracle(const Graph& graph);
  Comparison ComparisonFor(Accuracy accuracy, std::vector<Tensor> operands) const;
  std::shared_ptr<SteppedJudge> InSteps(const Graph& graph, const std::vector<Tensor>& inputs);

  // Runs the samples in turn on one executor, `rounds` times over, and checks every output. Rounds
  // must agree bit for bit. Returns false if no run had anything to compute.
  bool Verify(const Program& program, const std::vector<Sample>& samples, Accuracy accuracy,
              const std::vector<Tensor>& constants, int rounds) const;
  // Verify without validation, whose waits and private buffers hide some faults.
  void VerifyUnguarded(const Graph& graph, std::vector<Sample> samples, Accuracy accuracy,
                       const std::vector<Tensor>& constants, uint32_t threads, int rounds = 3);

  // Tells the supervisor what is about to run, in case this process does not survive it.
  std::function<void(const std::vector<std::string>& trial)> announce;

 private:
  const Settings& settings_;
  const Device& device_;
  std::string cache_;
  std::optional<Runtime> runtime_;
  // These keep the devices open between cases.
  std::optional<Program> first_program_;
  std::optional<Program> first_oracle_;
};

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_RUNNING_SESSION_H_
