// Memory assignment, the last part of planning: gives each temporary of a stage an offset in an
// arena, so that values which are never needed at the same time share bytes. It allocates nothing.
#ifndef TENON_CORE_RUNTIME_PLANNING_MEMORY_PLAN_H_
#define TENON_CORE_RUNTIME_PLANNING_MEMORY_PLAN_H_

#include <cstdint>
#include <vector>

#include "core/runtime/scheduling/schedule.h"

namespace tenon::core {

struct Plan;

struct Extent {
  int root = kNone;   // The slot that has the memory, where that is not an arena.
  int chunk = kNone;  // The buffer of the space's arena.
  uint64_t offset = 0;
  uint64_t bytes = 0;
  int replaces = kNone;  // Of an exported slot: the imported one whose memory it takes.
};

struct MemoryPlan {
  std::vector<Extent> slots;
  std::vector<Extent> scratch;                // By step.
  std::vector<bool> skipped;                  // By step: its outputs are views, or empty.
  std::vector<std::vector<uint64_t>> chunks;  // By space: the sizes of the arena's buffers.
};

// Sets `plan.memory`. The plan for the largest shapes takes up no kernel's offer to share memory,
// since smaller shapes may not get the same offers; any smaller plan can then use its offsets.
Status PlanMemory(const Stage& stage, const Target& target, bool is_largest, const Plan* largest,
                  Plan& plan);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_PLANNING_MEMORY_PLAN_H_
