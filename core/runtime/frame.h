// One executor's state for one schedule: a whole graph, or a body.
#ifndef TENON_CORE_RUNTIME_FRAME_H_
#define TENON_CORE_RUNTIME_FRAME_H_

#include <memory>
#include <vector>

#include "core/runtime/plan.h"
#include "core/runtime/workspace.h"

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
  void SetInput(size_t index, const Datum& datum) { Set(schedule_.graph().inputs[index], datum); }
  // Outputs may still be in the making, on their device's queue.
  Status Run();
  const Datum& output(size_t index) { return value(schedule_.graph().outputs[index].value); }
  // Lets go of inputs and results, so that their memory can be used again.
  void Clear();

  // Of a value that passes between stages.
  Datum& value(ValueId id) { return values_[schedule_.crossing[id]]; }
  // The same, wrapped in an optional or taken out of one if the value's type asks for that.
  void Set(ValueId id, const Datum& datum);

  // By output: the caller's memory, which a kernel may write straight into. May be empty.
  std::vector<Datum> destinations;

 private:
  Status SetRandomState();

  const Schedule& schedule_;
  Workspace& workspace_;
  std::vector<Datum> values_;
  std::vector<ValueId> constants_;
  std::vector<int> results_;  // Places in `values_`.
  std::vector<std::unique_ptr<StageRunner>> stages_;
  BlockPool random_pool_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_FRAME_H_
