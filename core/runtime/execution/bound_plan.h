// A plan, bound to one executor's memory. This is the inner loop: flat arrays of ready-made calls
// that a run walks with no allocation, lock or look-up.
#ifndef TENON_CORE_RUNTIME_EXECUTION_BOUND_PLAN_H_
#define TENON_CORE_RUNTIME_EXECUTION_BOUND_PLAN_H_

#include <list>
#include <memory>
#include <span>
#include <vector>

#include "core/runtime/execution/workspace.h"
#include "core/runtime/planning/plan.h"

namespace tenon::core {

// Unbind and the destructor require that no queue has any of its work left.
class BoundPlan {
 public:
  BoundPlan(const Schedule& schedule, const Stage& stage, std::shared_ptr<const Plan> plan,
            Workspace& workspace);
  BoundPlan(const BoundPlan&) = delete;
  BoundPlan& operator=(const BoundPlan&) = delete;
  ~BoundPlan();

  const Plan& plan() const { return *plan_; }
  bool is_for_odd_runs() const { return is_for_odd_runs_; }
  Argument& argument(int slot) { return arguments_[slot]; }

  // `values` has, by slot, the memory of the imported and exported ones. Kernels are bound again
  // only if theirs has moved.
  Status Bind(std::span<const RuntimeValue> values);
  void Unbind();
  Status Run();

 private:
  struct Launch {
    tn_status* (*launch)(tn_context*, const tn_call*);
    tn_call call;
    int step;
    bool bound;
  };
  // A copy, a wait, or consecutive launches on one device, which a GPU can record and replay.
  struct Segment {
    const Step* step;
    size_t begin = 0;
    size_t end = 0;
    bool recorded = false;
    void* recording = nullptr;
  };
  // Where a slot that is neither temporary nor constant lay when it was last bound.
  struct Anchor {
    int slot;
    void* handle = nullptr;
    void* data = nullptr;
    std::shared_ptr<Memory> held = {};  // Of a device: bindings must not outlive it.
  };

  void AddLaunch(int step);
  const Unit& UnitOf(const Launch& launch) const {
    return stage_.units[stage_.steps[launch.step].index];
  }
  std::span<Launch> LaunchesOf(const Segment& segment) {
    return std::span(launches_).subspan(segment.begin, segment.end - segment.begin);
  }
  void Place(int slot, std::span<const RuntimeValue> values);
  void PlaceAll(std::span<const RuntimeValue> values);
  void Release(bool all);
  Status BindKernels();
  Status RunLaunches(Segment& segment);
  Status Enqueue(Queue& queue, std::span<const Launch> launches);
  Status EnqueueWatched(Queue& queue, const Launch& launch);
  Status Record(Queue& queue, Segment& segment);
  Status Transfer(const Step& step);
  Status Blame(const Launch& launch, const Status& failure) const;

  const Schedule& schedule_;
  const Stage& stage_;
  const std::shared_ptr<const Plan> plan_;
  Workspace& workspace_;
  const bool is_for_odd_runs_ = workspace_.is_odd_run;

  std::vector<Argument> arguments_;  // By slot; then the scratch of each launch.
  std::vector<const tn_arg*> pointers_;
  std::vector<Launch> launches_;
  std::vector<Segment> segments_;
  std::vector<Anchor> anchors_;
  std::vector<int> movable_;  // The slots that lie in an anchor's memory.
  std::vector<bool> moved_;   // By slot.
  std::list<RuntimeValue> planned_;
  bool has_bindings_ = false;
  bool bound_ = false;
  bool recurs_ = false;  // It has run on the device memory that it has now.
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_EXECUTION_BOUND_PLAN_H_
