// Adds nodes to a graph.
#ifndef TENON_CORE_OPS_BUILD_H_
#define TENON_CORE_OPS_BUILD_H_

#include <string_view>

#include "core/ops/registry.h"

namespace tenon::core {

// Checks counts, dtypes and attributes against the definition, fills in defaults, infers the output
// types (and, for control flow, the bodies'), and appends the node. `node.outputs` are new values
// of the graph; if there are none, as few as the op allows are added, with consecutive numbers. The
// op Constant makes its output a constant and adds no node. Errors name the node, and leave
// `graph.nodes` as it was.
StatusOr<ValueIds> AddNode(Graph& graph, Node node);

// Whether `older`, an earlier version of the node's op, can say the same: the node fits its
// signature, leaves each attribute that came later out or at its default, and is touched by no
// later erratum. The error says why not, without naming the node.
Status CheckExpressible(const Graph& graph, Node node, const OpDef& older);
// Removes the outputs that `older` does not have and that the node leaves out.
void DropUnknownOutputs(Node& node, const OpDef& older);

// What a decomposition may know of the device that is to run its parts.
struct DevicePrecision {
  bool is_half = false;               // It computes f32 in half precision.
  bool exact_device_follows = false;  // A later device in the list does not.
};

// Appends to `graph.nodes` simpler nodes that compute the outputs of `node`, under the same value
// numbers. `node` reads and writes values of `graph`, and is not among its nodes. The new nodes
// have its `origin` and names made from its own, and may have decompositions in turn, but never in
// a circle: one that has the op of `node` is of a simpler form. They have no data-dependent shape
// unless `node` has. Dimensions may be unknown. If it cannot be done, say for an unknown rank, this
// is Unsupported with the reason and `graph.nodes` is as it was.
Status Decompose(Graph& graph, const Node& node, const OpRegistry& registry,
                 DevicePrecision precision = {});

// The same, with graph text as the decomposition.
Status Expand(Graph& graph, const Node& node, std::string_view text, const OpRegistry& registry);

// A whole graph from graph text. Errors give the line and column.
StatusOr<Graph> ParseGraph(std::string_view text, const OpRegistry& registry);

// The report of tn_graph_describe.
std::string DescribeGraph(const Graph& graph, bool with_nodes);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_BUILD_H_
