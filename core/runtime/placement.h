// Decides which device runs each node.
#ifndef TENON_CORE_RUNTIME_PLACEMENT_H_
#define TENON_CORE_RUNTIME_PLACEMENT_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "core/plugin/view.h"
#include "core/runtime/target.h"

namespace tenon::core {

// A kernel that turned a node down after placement, in `create` or for some shapes.
struct Denial {
  bool only_fused = false;  // The device may still run the node by itself.
  std::string node;
  std::string reason;

  bool operator==(const Denial&) const = default;
};
// By device and Node::origin.
using Denials = std::map<std::pair<int, int32_t>, Denial>;

// Where one node goes. The host's own nodes have no device, unless they are fused.
struct Seat {
  int device = kNone;
  const Claim* claim = nullptr;
  int group = kNone;
  bool offered = false;   // Its device's rewrite has seen it.
  bool expanded = false;  // It came from a rewrite's `expand`.
  const OpDef* decomposed_from = nullptr;
  std::vector<std::pair<int, std::string>> declined;  // Device and reason.

  // Leaves the node to the next device.
  void Vacate(std::string reason);
};

// Nodes that a rewrite fused.
struct Group {
  int device = kNone;
  const tn_kernel* kernel = nullptr;
  NodeFacts facts;
};

struct Placement {
  // Bodies are left as they are.
  Graph graph;
  std::vector<Seat> seats;  // By node.
  std::vector<Group> groups;
  // By value, where the largest shapes were stated. It may be shorter than the graph's values.
  std::vector<TypeSpec> largest;

  std::vector<int> GroupsOfNodes() const;
  // What a plugin is told of a value before any plan.
  ValueFacts FactsOf(ValueId id, bool plan_time) const;
};

// The nodes that fit no device, each as lines of the error.
using Misfits = std::vector<std::string>;

// Adds to `misfits` rather than failing, so that one error can list those of every body.
StatusOr<Placement> Place(Graph graph, std::vector<TypeSpec> largest, const Target& target,
                          const Denials& denials, Misfits& misfits);

Status MisfitError(const Target& target, const Misfits& misfits);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_PLACEMENT_H_
