#include "core/runtime/compiler/query.h"

#include "core/passes/optimize.h"
#include "core/runtime/compiler/compiled_graph.h"

namespace tenon::core {
namespace {

void NoteDevices(const PlacementTree& tree, const Target& target, const OriginOwners& owners,
                 std::vector<NodeSupport>& support) {
  const Placement& placement = tree.placement;
  for (size_t i = 0; i < placement.assignments.size(); ++i) {
    const Assignment& assignment = placement.assignments[i];
    if (assignment.device == kNone) continue;
    for (const int32_t origin : OriginsOf(placement.graph.nodes[i], assignment)) {
      NodeSupport& noted = support[owners.Of(origin)];
      if (noted.device.empty()) noted.device = target.devices[assignment.device]->id();
      noted.borrowed |= assignment.HasBorrowedKernel();
    }
  }
  for (const auto& [node, bodies] : tree.bodies) {
    for (const PlacementTree& body : bodies) NoteDevices(body, target, owners, support);
  }
}

}  // namespace

StatusOr<std::vector<NodeSupport>> QuerySupport(Graph graph, std::shared_ptr<Catalog> catalog,
                                                const CompileOptions& options) {
  const OriginOwners owners(graph);
  std::vector<NodeSupport> support(graph.nodes.size());
  bool any_unplaced = false;
  // A compile places the graph again whenever a kernel declines, and the last placement counts.
  const auto watch = [&](const Target& target, const PlacementTree& tree,
                         const UnplacedNodes& unplaced) {
    support.assign(support.size(), {});
    NoteDevices(tree, target, owners, support);
    for (const UnplacedNode& node : unplaced) {
      std::vector<std::string> reasons;
      for (const auto& [device, reason] : node.declined)
        reasons.push_back(Cat(target.devices[device]->id(), ": ", reason));
      for (const int32_t origin : node.origins)
        support[owners.Of(origin)] = {"", Join(reasons, "; ")};
    }
    any_unplaced = !unplaced.empty();
  };
  // The answer is about the graph's own nodes, which these options would replace.
  CompileOptions plain = options;
  plain.states = {};
  plain.state_axes = plain.last_steps = {};
  plain.state_capacity = 0;
  Status status =
      CompiledGraph::Compile(std::move(graph), std::move(catalog), plain, watch).status();
  if (status.ok() || (any_unplaced && CodeOf(status) == TN_UNSUPPORTED)) return support;
  return status;
}

}  // namespace tenon::core
