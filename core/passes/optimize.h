// The first step of a compile, and the way into core/passes. It simplifies a graph in ways that
// suit every device, and placement goes on from the result.
#ifndef TENON_CORE_PASSES_OPTIMIZE_H_
#define TENON_CORE_PASSES_OPTIMIZE_H_

#include "core/ops/registry.h"
#include "core/passes/folding.h"

namespace tenon::core {

// Gives each node, in bodies too, its own `origin`, decomposes the stateful ops and infers the
// types. With a `folder` it also folds constants, inlines each If whose condition is constant,
// merges equal nodes, and removes identities and dead nodes. Quantised weights stay integers, for
// placement to fold if no device wants them so.
Status Optimize(Graph& graph, const OpRegistry& registry, Folder* folder);

// For each Node::origin that Optimize will give out, the node of `graph` that has it, or that holds
// the body in which it lies.
std::vector<NodeId> OwnersOfOrigins(const Graph& graph);

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_OPTIMIZE_H_
