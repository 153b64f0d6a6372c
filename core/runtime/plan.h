// A stage, worked out for one set of shapes.
#ifndef TENON_CORE_RUNTIME_PLAN_H_
#define TENON_CORE_RUNTIME_PLAN_H_

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "core/runtime/memory_plan.h"
#include "core/runtime/schedule.h"

namespace tenon::core {

// Immutable, and shared between executors.
struct Plan : std::enable_shared_from_this<Plan> {
  const TypeSpec& type(Local value) const {
    return value.index != kNone ? types[value.index] : graph->type(value.id);
  }
  // Null unless it is known.
  const Tensor* data(Local value) const {
    const Tensor& tensor =
        value.index != kNone ? planned[value.index] : graph->values[value.id].constant;
    return tensor ? &tensor : nullptr;
  }

  const Graph* graph = nullptr;
  ShapeKey key;
  std::vector<TypeSpec> types;  // By local index, as is `planned`.
  std::vector<Tensor> planned;
  std::vector<std::shared_ptr<const Prepared>> prepared;  // By step. Null where no kernel has work.
  MemoryPlan memory;
};

struct PlanRequest {
  const Schedule& schedule;
  const Stage& stage;
  // One for each of the stage's keys. Those that it needs the data of are in the host's space.
  std::span<const Datum* const> keys;
  // Receives the kernels that decline. The plan then fails, and a new placement may do.
  Denials& denials;
  // The stage's plan for the largest shapes, whose memory this one should fit in. May be null.
  const Plan* largest = nullptr;
  bool is_largest = false;
};

void MakeKey(const Stage& stage, std::span<const Datum* const> keys, ShapeKey& key);

// A recent plan, or a new one. The caller holds Target::compiling.
StatusOr<std::shared_ptr<const Plan>> FindPlan(const PlanRequest& request, Target& target);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_PLAN_H_
