// Runs a stage of kernels for a Frame. It finds the plan for the shapes at hand, gives the stage's
// inputs and outputs their memory, and then runs the BoundPlan.
#ifndef TENON_CORE_RUNTIME_EXECUTION_PLANNED_RUNNER_H_
#define TENON_CORE_RUNTIME_EXECUTION_PLANNED_RUNNER_H_

#include <list>
#include <vector>

#include "core/runtime/execution/bound_plan.h"
#include "core/runtime/execution/frame.h"

namespace tenon::core {

class PlannedRunner final : public StageRunner {
 public:
  PlannedRunner(const Stage& stage, Frame& frame, const Plan* largest);

  Status Run() override;

 private:
  Status ReserveLargest();
  Status ReadKeys();
  Status FindBoundPlan();
  Status GiveMemory(BoundPlan& bound_plan);
  bool UseDestination(const Slot& slot, RuntimeValue& value) const;
  void ExpectLateOutputs(BoundPlan& bound_plan);
  void Export(BoundPlan& bound_plan);

  const Stage& stage_;
  Frame& frame_;
  Workspace& workspace_;
  const Plan* largest_;
  bool reserved_ = false;

  // By key.
  std::vector<const RuntimeValue*> keys_;
  std::vector<RuntimeValue> fetched_;
  std::vector<BlockPool> fetch_pools_;
  ShapeKey key_;

  std::vector<int> boundary_;         // The imported and exported slots.
  std::vector<BlockPool> pools_;      // One for each of those.
  std::vector<RuntimeValue> values_;  // By slot, up to the last of those.
  std::list<BoundPlan> bound_plans_;  // The latest first.
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_EXECUTION_PLANNED_RUNNER_H_
