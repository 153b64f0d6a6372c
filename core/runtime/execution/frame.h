// One executor's state for one schedule, of the whole graph or of a body: the values that pass
// between its stages, and a runner for each stage.
#ifndef TENON_CORE_RUNTIME_EXECUTION_FRAME_H_
#define TENON_CORE_RUNTIME_EXECUTION_FRAME_H_

#include <memory>
#include <vector>

#include "core/runtime/execution/workspace.h"
#include "core/runtime/planning/plan.h"

namespace tenon::core {

// Runs one stage, from and to the values of a frame.
class StageRunner {
 public:
  virtual ~StageRunner() = default;
  virtual Status Run() = 0;
};

// Destroy it only when the workspace's queues are idle.
class Frame {
 public:
  // `largest` is the first stage's plan for the largest shapes, or null.
  Frame(const Schedule& schedule, Workspace& workspace, const Plan* largest = nullptr);

  const Schedule& schedule() const { return schedule_; }
  Workspace& workspace() const { return workspace_; }

  // Call Workspace::AwaitUploads before replacing what the last run read.
  void SetInput(size_t index, const RuntimeValue& value) {
    Set(schedule_.graph().inputs[index], value);
  }
  // Outputs may still be in the making, on their device's queue.
  Status Run();
  const RuntimeValue& output(size_t index) { return value(schedule_.graph().outputs[index].value); }
  // Lets go of inputs and results, so that their memory can be used again.
  void Clear();

  // Of a value that passes between stages.
  RuntimeValue& value(ValueId id) { return values_[schedule_.crossing[id]]; }
  // The same, wrapped in an optional or taken out of one if the value's type asks for that.
  void Set(ValueId id, const RuntimeValue& given);

  // By output: the caller's memory, which a kernel may write straight into. May be empty.
  std::vector<RuntimeValue> destinations;

 private:
  Status SetRandomState();

  const Schedule& schedule_;
  Workspace& workspace_;
  std::vector<RuntimeValue> values_;
  std::vector<ValueId> constants_;
  std::vector<int> results_;  // Places in `values_`.
  std::vector<std::unique_ptr<StageRunner>> stages_;
  BlockPool random_pool_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_EXECUTION_FRAME_H_
