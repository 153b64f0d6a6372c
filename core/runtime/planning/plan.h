// Planning, the step after scheduling: works one stage out for one set of input shapes.
//
// It infers every shape, computes the shape arithmetic, prepares the kernels and assigns memory
// (memory_plan.h). It is done when a run first meets those shapes, or by the compile if they are
// fixed.
#ifndef TENON_CORE_RUNTIME_PLANNING_PLAN_H_
#define TENON_CORE_RUNTIME_PLANNING_PLAN_H_

#include <atomic>
#include <list>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/runtime/planning/memory_plan.h"
#include "core/runtime/scheduling/schedule.h"

namespace tenon::core {

// Immutable, and shared between executors.
struct Plan : std::enable_shared_from_this<Plan> {
  const TypeSpec& type(StageValue value) const {
    return value.index != kNone ? types[value.index] : graph->type(value.id);
  }
  // Null unless it is known.
  const Tensor* data(StageValue value) const {
    const Tensor& tensor =
        value.index != kNone ? planned[value.index] : graph->values[value.id].constant;
    return tensor ? &tensor : nullptr;
  }

  const Graph* graph = nullptr;
  ShapeKey key;
  std::vector<TypeSpec> types;  // By StageValue::index, as is `planned`.
  std::vector<Tensor> planned;
  std::vector<std::shared_ptr<const Prepared>> prepared;  // By step. Null where no kernel has work.
  MemoryPlan memory;
};

struct PlanRequest {
  const Schedule& schedule;
  const Stage& stage;
  // One for each of the stage's keys. Those that it needs the data of are in the host's space.
  std::span<const RuntimeValue* const> keys;
  // Receives the kernels that decline. The plan then fails, and a new placement may do.
  Fallbacks& fallbacks;
  // The stage's plan for the largest shapes, whose memory this one should fit in. May be null.
  const Plan* largest = nullptr;
  bool is_largest = false;
};

void MakeKey(const Stage& stage, std::span<const RuntimeValue* const> keys, ShapeKey& key);

// The recent plans of each stage of one schedule, bodies included. Guarded by Target::compiling.
class PlanCache {
 public:
  // A recent plan, or a new one.
  StatusOr<std::shared_ptr<const Plan>> Find(const PlanRequest& request, Target& target);
  void Clear() { plans_.clear(); }

 private:
  // The latest first.
  std::unordered_map<const Stage*, std::list<std::shared_ptr<const Plan>>> plans_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_PLANNING_PLAN_H_
