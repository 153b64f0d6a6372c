// A plan, bound to one executor's memory: the flat arrays that a run walks.
#ifndef TENON_CORE_RUNTIME_INSTANCE_H_
#define TENON_CORE_RUNTIME_INSTANCE_H_

#include <memory>
#include <span>
#include <vector>

#include "core/runtime/plan.h"
#include "core/runtime/workspace.h"

namespace tenon::core {

// Unbind and the destructor require that no queue has work of the instance's left.
class Instance {
 public:
  Instance(const Schedule& schedule, const Stage& stage, std::shared_ptr<const Plan> plan,
           Workspace& workspace);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  const Plan& plan() const { return *plan_; }
  Argument& argument(int slot) { return arguments_[slot]; }

  // `datums` has, by slot, the memory of the imported and exported ones. Kernels are bound again
  // only if theirs has moved.
  Status Bind(std::span<const Datum> datums);
  void Unbind();
  Status Run();

 private:
  struct Launch {
    tn_status* (*launch)(tn_context*, const tn_call*);
    tn_call call;
    int step;
    bool bound;
  };
  // A copy, a wait, or launches in a row on one device.
  struct Row {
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
  void Place(int slot, std::span<const Datum> datums);
  void PlaceAll(std::span<const Datum> datums);
  void Release(bool all);
  Status BindKernels();
  Status RunLaunches(Row& row);
  Status Enqueue(Lane& lane, std::span<const Launch> launches);
  Status EnqueueWatched(Lane& lane, const Launch& launch);
  Status Record(Lane& lane, Row& row);
  Status Transfer(const Step& step);
  Status Blame(const Launch& launch, const Status& failure) const;

  const Schedule& schedule_;
  const Stage& stage_;
  const std::shared_ptr<const Plan> plan_;
  Workspace& workspace_;

  std::vector<Argument> arguments_;  // By slot; then the scratch of each launch.
  std::vector<const tn_arg*> pointers_;
  std::vector<Launch> launches_;
  std::vector<Row> rows_;
  std::vector<Anchor> anchors_;
  std::vector<int> movable_;  // The slots that lie in an anchor's memory.
  std::vector<bool> moved_;   // By slot.
  std::vector<std::unique_ptr<Datum>> planned_;
  bool has_bindings_ = false;
  bool bound_ = false;
  bool recurs_ = false;  // It has run on the device memory that it has now.
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_INSTANCE_H_
