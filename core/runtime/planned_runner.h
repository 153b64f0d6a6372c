// Runs a stage of kernels: finds the plan for the shapes at hand, and gives it memory.
#ifndef TENON_CORE_RUNTIME_PLANNED_RUNNER_H_
#define TENON_CORE_RUNTIME_PLANNED_RUNNER_H_

#include <list>
#include <vector>

#include "core/runtime/frame.h"
#include "core/runtime/instance.h"

namespace tenon::core {

class PlannedRunner final : public StageRunner {
 public:
  PlannedRunner(const Stage& stage, Frame& frame, const Plan* largest);

  Status Run() override;

 private:
  Status ReserveLargest();
  Status ReadKeys();
  Status FindInstance();
  Status GiveMemory(Instance& instance);
  bool UseDestination(const Slot& slot, Datum& datum) const;
  void ExpectLateOutputs(Instance& instance);
  void Export(Instance& instance);

  const Stage& stage_;
  Frame& frame_;
  Workspace& workspace_;
  const Plan* largest_;
  bool reserved_ = false;

  // By key.
  std::vector<const Datum*> keys_;
  std::vector<Datum> fetched_;
  std::vector<BlockPool> fetch_pools_;
  ShapeKey key_;

  std::vector<int> boundary_;      // The imported and exported slots.
  std::vector<BlockPool> pools_;   // One for each of those.
  std::vector<Datum> datums_;      // By slot, up to the last of those.
  std::list<Instance> instances_;  // The latest first.
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_PLANNED_RUNNER_H_
