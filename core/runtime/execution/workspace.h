// What all the stages of one executor share: a queue for each device and an arena for each memory
// space. Copies between spaces go through it.
#ifndef TENON_CORE_RUNTIME_EXECUTION_WORKSPACE_H_
#define TENON_CORE_RUNTIME_EXECUTION_WORKSPACE_H_

#include <atomic>
#include <deque>
#include <memory>
#include <unordered_set>
#include <vector>

#include "core/runtime/interface/executor.h"
#include "core/runtime/kernels/launch_services.h"
#include "core/runtime/planning/plan.h"

namespace tenon::core {

class BoundPlan;

// Only one stage runs at a time, and nothing that outlasts a stage is in an arena, so one arena for
// each space serves them all, bodies too.
class Workspace {
 public:
  Workspace(Target& program_target, Stop& executor_stop, RandomState& executor_random_state);

  Queue& queue(int device) { return queues_[device]; }
  Status OpenQueues();
  // Waits for all work, whatever came of it.
  void Drain() noexcept;
  // After a failure. No bound plan may be left.
  void CloseQueues();
  Status FinishAll();
  // Before host memory that a device was given is changed or freed.
  Status AwaitUploads();

  // Grows the arenas to these sizes, by space, and unbinds every bound plan if it had to.
  Status ReserveArenas(const std::vector<std::vector<uint64_t>>& chunks);
  const Memory* arena(int space, int chunk) const { return arenas_[space][chunk].get(); }
  void FreeArenas();

  // A block for `value`, whose type is set. It waits for the devices if the pool must change.
  Status Allocate(int space, BlockPool& pool, RuntimeValue& value);
  // Enqueues a copy of a tensor to memory in any space.
  Status Copy(const RuntimeValue& from, const RuntimeValue& to);
  // `to` becomes the value in that space: the same memory if it can be, or else a copy in a block
  // of the pool. A copy to the host is complete on return.
  Status Bring(const RuntimeValue& from, int space, BlockPool& pool, RuntimeValue& to);
  // Zeros `bytes` at `offset` in a tensor in any space, and again every `stride` to its end.
  Status WriteZeros(const RuntimeValue& value, uint64_t offset, uint64_t bytes, uint64_t stride);
  void CountCopy(uint64_t bytes) const;

  Target& target;
  LaunchServices services;
  Stop& stop;
  RandomState& random_state;
  // Of the placement in use. Plans may add to `fallbacks` during a run.
  PlanCache* plans = nullptr;
  Fallbacks fallbacks;
  std::unordered_set<BoundPlan*> bound_plans;
  // A state that is not written in place takes two blocks by turns. Each turn has its own bound
  // plans, so that their bindings and recordings stay valid.
  bool is_odd_run = false;

 private:
  Queue* QueueOf(const Device* device);

  std::deque<Queue> queues_;  // By device.
  std::vector<std::vector<std::shared_ptr<Memory>>> arenas_;
  BlockPool between_devices_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_EXECUTION_WORKSPACE_H_
