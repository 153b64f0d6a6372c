#include "conformance/cases/bad_data.h"

#include <string>
#include <vector>

namespace tenon::conformance {
namespace {

bool RunIsRefused(Executor& executor, const std::vector<Tensor>& inputs, const std::string& what) {
  try {
    executor.Run(inputs);
  } catch (const Error& error) {
    if (error.code() == TN_INVALID) return true;
    if (error.code() == TN_UNSUPPORTED) throw;
    Fail(what + " gave, in place of TN_INVALID: " + error.what());
  }
  return false;
}

// `what` names the mistake in the instance's data.
bool DeviceRefuses(Session& session, const Trial& trial, const Instance& instance,
                   const std::string& what) {
  const Graph graph = BuildGraph(session.runtime(), trial, instance);
  Executor validated(session.Compile(graph, session.DeviceOptions(true, 1)));
  if (!RunIsRefused(validated, instance.inputs, what)) return false;

  // Validation waits after each launch, and replays nothing. Without it, the host records the
  // second run and replays the later ones.
  std::vector<Tensor> sound = instance.inputs;
  Random random(0);
  sound[1] = MakeTensor(sound[1].dtype(), sound[1].dims(), {"range", 1, 1}, {}, random);
  Executor executor(session.Compile(graph, session.DeviceOptions(false, 1)));
  const std::vector<Tensor> before = executor.Run(sound);
  executor.Run(sound);
  Require(RunIsRefused(executor, instance.inputs, what),
          what + " was refused in a first run, but not in a later one\ngraph: " + instance.summary);
  Require(!RunIsRefused(executor, sound, "the run after a failed one") &&
              SameBits(executor.Run(sound), before),
          "the failure for " + what + " outlasted its run\ngraph: " + instance.summary);
  return true;
}

}  // namespace

void CheckBadIndex(Session& session, const Trial& trial) {
  const Instance instance = Instantiate(trial.spec, trial.shapes[0], 0);
  const bool refused = DeviceRefuses(session, trial, instance, "an index that is out of range");
  Require(refused || !session.device().host_memory,
          "the index " + ElementText(instance.inputs[1], 1) +
              " is out of range, and was not refused with TN_INVALID\ngraph: " + instance.summary);
}

void CheckZeroDivisor(Session& session, const Trial& trial) {
  const Instance instance = Instantiate(trial.spec, trial.shapes[0], 0);
  if (DeviceRefuses(session, trial, instance, "integer division by zero")) return;
  const Device& device = session.device();
  Require(!device.host_memory || device.abi_version == "1.0",
          "integer division by zero was not refused with TN_INVALID\ngraph: " + instance.summary);
  Skip("integer division by zero gives a value on this device, and should give TN_INVALID");
}

}  // namespace tenon::conformance
