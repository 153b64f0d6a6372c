// Splits a model into the smallest parts that can be tested alone. Most are one node. A quantised
// op comes with the DequantizeLinear and QuantizeLinear around it, since an integer chip takes no
// less.
#ifndef TENON_CONFORMANCE_RUNNING_NODE_GROUPS_H_
#define TENON_CONFORMANCE_RUNNING_NODE_GROUPS_H_

#include <cstdint>
#include <vector>

#include "conformance/running/introspection.h"

namespace tenon::conformance {

struct NodeGroup {
  int32_t principal = 0;        // The node that it is named after.
  std::vector<int32_t> nodes;   // All, but those that only compute constants.
  std::vector<int32_t> inputs;  // The values that it reads and that are not constant.
  std::vector<int32_t> outputs;
};

// In the order of their principal nodes. A DequantizeLinear may be in several.
std::vector<NodeGroup> GroupNodes(const GraphInfo& graph_info);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_RUNNING_NODE_GROUPS_H_
