// Tells which nodes are shape arithmetic, which the host computes when it plans, and where a run
// must stop to plan further. Placement and scheduling follow what it says.
#ifndef TENON_CORE_PASSES_STAGING_H_
#define TENON_CORE_PASSES_STAGING_H_

#include <span>
#include <vector>

#include "core/ops/op_def.h"

namespace tenon::core {

// Shape arithmetic is what the host computes for each plan, and no device in a run: Shape and Size,
// small results of nothing but those and constants, and small results of a graph's small inputs
// that decide a shape.
class ShapeArithmetic {
 public:
  // The graph may gain values while this lives.
  explicit ShapeArithmetic(const Graph& graph);

  // Which of these nodes are shape arithmetic. They read only what the nodes of earlier calls, or
  // they themselves, produce. Those that `groups` gives a group are never.
  std::vector<bool> Find(std::span<const Node> nodes, std::span<const int> groups = {});
  // Whether shape arithmetic produces the value.
  bool Produces(ValueId id) const { return id < std::ssize(produced_) && produced_[id]; }

 private:
  // Ordered: a node's outputs come from the latest source among its inputs.
  enum Source : uint8_t { kConstant, kShapes, kSmallInputs, kDevice };

  Source SourceOf(ValueId id) const;

  const Graph& graph_;
  std::vector<Source> sources_;
  std::vector<bool> produced_;
};

// Whether the node must run by itself, because what follows cannot be planned until it has: control
// flow, a shape that depends on data, or a sequence or optional.
bool IsDynamic(const Graph& graph, const Node& node);

// For each node, when it runs: as early as it can. The nodes of an even level are planned together,
// once all lower levels have run, and dynamic nodes have odd levels. Nodes of one group share a
// level. Where a shape stops depending on data a new level starts, so that its plan can be kept.
StatusOr<std::vector<int>> AssignLevels(const Graph& graph, const std::vector<bool>& is_shape_node,
                                        std::span<const int> groups);

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_STAGING_H_
