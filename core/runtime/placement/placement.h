// Placement, the first step of a compile after optimising: decides which device runs each node.
//
// Each device in turn is offered the nodes that are still waiting: first the whole op, and then the
// parts of its decomposition. Its rewrite (rewrite.h) may then fuse what it took. The result is a
// Placement, from which core/runtime/scheduling goes on. It holds for every shape.
#ifndef TENON_CORE_RUNTIME_PLACEMENT_PLACEMENT_H_
#define TENON_CORE_RUNTIME_PLACEMENT_PLACEMENT_H_

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/plugin/view.h"
#include "core/runtime/kernels/target.h"

namespace tenon::core {

// A device's kernel turned a node down after it was placed there, in `create` or for some shapes.
// The next placement sends the node on.
struct Fallback {
  bool only_fused = false;  // The device may still run the node by itself.
  std::string node;
  std::string reason;

  bool operator==(const Fallback&) const = default;
};

// A group of a quantised model is offered to a device in these forms in turn, from the last. A
// kernel that turns one down is still offered the others.
enum class Form : uint8_t {
  kPlain,           // The nodes themselves, with constants folded. The only form of other nodes.
  kIntegerWeights,  // The same with the weights' DequantizeLinear, for a rewrite that fuses it.
  kQuantized,       // One quantised node.
};

struct FallbackKey {
  int device = kNone;
  int32_t origin = kNone;
  Form form = Form::kPlain;

  auto operator<=>(const FallbackKey&) const = default;
};
using Fallbacks = std::map<FallbackKey, Fallback>;

// The device that one node is assigned to, and how it came there. Aliases, shape arithmetic and
// control flow are the host's own work, and have no device unless they are fused.
struct Assignment {
  int device = kNone;
  const Claim* claim = nullptr;
  int group = kNone;
  bool offered = false;   // Its device's rewrite has seen it.
  bool expanded = false;  // It came from a rewrite's `expand`.
  const OpDef* decomposed_from = nullptr;
  // The node that this is a part of, if only a plan can finish checking it. Its parts may accept
  // what it would not: a Slice does not mind that the `k` of a TopK is too large.
  std::shared_ptr<const Node> unchecked = nullptr;
  std::vector<std::pair<int, std::string>> declined;  // Device and reason.
  // The quantised node that this is a member of, or a part of one, if the device did not take that.
  std::shared_ptr<const Node> quantized = nullptr;
  bool integer_weights = false;  // Its group is in the form kIntegerWeights.

  // Takes a node that is in no group from its device, and notes why. That leaves it to the next
  // device, but would not keep the same one from taking it if it were offered again.
  void Unassign(std::string reason);
  // A node that a rewrite fused runs on the group's kernel, whatever its claim.
  bool HasBorrowedKernel() const;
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
  std::vector<Assignment> assignments;  // By node.
  std::vector<Group> groups;
  // By value, where the largest shapes were stated. It may be shorter than the graph's values.
  std::vector<TypeSpec> largest;

  std::vector<int> GroupsOfNodes() const;
  Form FormOf(NodeId id) const;
  // The graph as applications see it, with standard ops alone: each quantised node is its members.
  Graph StandardGraph() const;
  // For each node, and for the end, its first node in that graph.
  std::vector<NodeId> StandardPlaces() const;
  // The `unchecked` node of this one's assignment, if this part gives one of its outputs, or null.
  const Node* CheckedWith(NodeId part) const;
  // What a plugin is told of a value before any plan.
  ValueFacts FactsOf(ValueId id, bool plan_time) const;
};

// A graph's placement, with those of its nodes' bodies.
struct PlacementTree {
  Placement placement;
  std::map<NodeId, std::vector<PlacementTree>> bodies;
};

// A node that fits no device.
struct UnplacedNode {
  std::vector<int32_t> origins;  // Several for a quantised node.
  std::string description;
  std::vector<std::pair<int, std::string>> declined;  // Device and reason.
};
using UnplacedNodes = std::vector<UnplacedNode>;

// The Node::origin of each of a model's nodes that a placed node does the work of.
std::vector<int32_t> OriginsOf(const Node& node, const Assignment& assignment);

// Adds to `unplaced` rather than failing, so that one error can list the nodes of every body.
StatusOr<PlacementTree> PlaceGraph(Graph graph, std::vector<TypeSpec> largest, const Target& target,
                                   const Fallbacks& fallbacks, UnplacedNodes& unplaced);
Status UnplacedError(const Target& target, const UnplacedNodes& unplaced);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_PLACEMENT_PLACEMENT_H_
