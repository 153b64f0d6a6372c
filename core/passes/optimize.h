// The first step of a compile, and the way into core/passes. It simplifies a graph in ways that
// suit every device, and placement goes on from the result.
#ifndef TENON_CORE_PASSES_OPTIMIZE_H_
#define TENON_CORE_PASSES_OPTIMIZE_H_

#include <functional>
#include <vector>

#include "core/ops/registry.h"
#include "core/passes/folding.h"

namespace tenon::core {

// Whether one of the devices that are to run the graph claims the op.
using IsClaimed = std::function<bool(const OpDef&)>;

// Gives each node, in bodies too, its own `origin`, decomposes the stateful ops and those of op
// libraries that are not claimed, and infers the types. With a `folder` it also folds constants,
// inlines each If whose condition is constant, merges equal nodes, and removes identities and dead
// nodes. Quantised weights stay integers, for placement to fold if no device wants them so.
Status Optimize(Graph& graph, const OpRegistry& registry, Folder* folder,
                const IsClaimed& is_claimed = nullptr);

// Tells for each Node::origin that Optimize will give out the node of `graph` that it comes from,
// or that holds the body in which that lies.
class OriginOwners {
 public:
  explicit OriginOwners(const Graph& graph);
  NodeId Of(int32_t origin) const { return owners_[origin % owners_.size()]; }

 private:
  std::vector<NodeId> owners_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_OPTIMIZE_H_
