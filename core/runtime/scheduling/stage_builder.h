// The part of scheduling that turns the nodes of one stage into steps: their kernels, and the
// copies and layout conversions that are needed between them.
#ifndef TENON_CORE_RUNTIME_SCHEDULING_STAGE_BUILDER_H_
#define TENON_CORE_RUNTIME_SCHEDULING_STAGE_BUILDER_H_

#include <span>
#include <vector>

#include "core/runtime/scheduling/schedule.h"

namespace tenon::core {

// What the stages of one schedule are built from.
struct StageSource {
  const Schedule& schedule;
  Target& target;
  Fallbacks& fallbacks;
  std::vector<NodeId> producers = {};
  std::vector<bool> is_shape_node = {};
  std::vector<int> stage_of = {};       // By node.
  std::vector<int> output_of = {};      // By value: a graph output that it is, or kNone.
  std::vector<bool> needed_later = {};  // By value: after the stage that produces it.
};

// `nodes` is sorted.
Status BuildStage(const StageSource& source, std::span<const NodeId> nodes, Stage& stage);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_SCHEDULING_STAGE_BUILDER_H_
