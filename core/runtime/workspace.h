// What all the stages of one executor share: its queues and arenas.
#ifndef TENON_CORE_RUNTIME_WORKSPACE_H_
#define TENON_CORE_RUNTIME_WORKSPACE_H_

#include <array>
#include <atomic>
#include <deque>
#include <memory>
#include <unordered_set>
#include <vector>

#include "core/base/stop.h"
#include "core/runtime/launch_services.h"
#include "core/runtime/placement.h"

namespace tenon::core {

class Instance;

// Only one stage runs at a time, and nothing that outlasts a stage is in an arena, so one arena for
// each space serves them all, bodies too.
class Workspace {
 public:
  explicit Workspace(Target& program_target);

  Lane& lane(int device) { return lanes_[device]; }
  Status OpenLanes();
  // Waits for all work, whatever came of it.
  void Drain() noexcept;
  // After a failure. No instance may be left.
  void CloseLanes();
  Status FinishAll();
  // Before host memory that a device was given is changed or freed.
  Status AwaitUploads();

  // Grows the arenas to these sizes, by space, and unbinds every instance if it had to.
  Status ReserveArenas(const std::vector<std::vector<uint64_t>>& chunks);
  const Memory* arena(int space, int chunk) const { return arenas_[space][chunk].get(); }
  void FreeArenas();

  // A block for `datum`, whose type is set. It waits for the devices if the pool must change.
  Status Allocate(int space, BlockPool& pool, Datum& datum);
  // Enqueues a copy of a tensor to memory in any space.
  Status Copy(const Datum& from, const Datum& to);
  // `to` becomes the value in that space: the same memory if it can be, or else a copy in a block
  // of the pool. A copy to the host is complete on return.
  Status Bring(const Datum& from, int space, BlockPool& pool, Datum& to);
  void CountCopy(uint64_t bytes) const;

  Target& target;
  LaunchServices services;
  Stop stop;
  // What the placement in use denies, and what plans have added to it in this run.
  Denials denials;
  std::array<uint64_t, 2> random_state = {};  // The seed and a counter.
  std::unordered_set<Instance*> instances;

 private:
  Lane* LaneOf(const Device* device);
  template <typename Enqueue>
  Status TracedCopy(Lane& lane, const char* name, const Enqueue& enqueue);

  std::deque<Lane> lanes_;  // By device.
  std::vector<std::vector<std::shared_ptr<Memory>>> arenas_;
  BlockPool between_devices_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_WORKSPACE_H_
