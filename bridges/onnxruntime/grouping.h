// Gathers nodes into groups, each of which ONNX Runtime can replace with one node.
#ifndef TENON_BRIDGES_ONNXRUNTIME_GROUPING_H_
#define TENON_BRIDGES_ONNXRUNTIME_GROUPING_H_

#include <vector>

#include "bridges/onnxruntime/offered_graph.h"

namespace tenon::bridge {

// The fewest groups that hold each node that is `taken`, and make no cycle with the others.
std::vector<NodeSet> GroupNodes(const std::vector<OfferedGraph::Node>& nodes,
                                const std::vector<bool>& taken);

}  // namespace tenon::bridge

#endif  // TENON_BRIDGES_ONNXRUNTIME_GROUPING_H_
