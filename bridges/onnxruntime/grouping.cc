#include "bridges/onnxruntime/grouping.h"

#include <algorithm>
#include <cstdint>
#include <map>

namespace tenon::bridge {

// The graph runs in rounds: in each, first nodes that are not taken, and then one group.
std::vector<NodeSet> GroupNodes(const std::vector<OfferedGraph::Node>& nodes,
                                const std::vector<bool>& taken) {
  const auto gap = [&](size_t from, size_t to) { return taken[from] && !taken[to] ? 1 : 0; };
  std::vector<int64_t> rounds(nodes.size());
  std::vector<bool> constant(nodes.size());
  for (size_t node = 0; node < nodes.size(); ++node) {
    constant[node] = taken[node] && nodes[node].reads_only_constants;
    for (const size_t producer : nodes[node].producers) {
      rounds[node] = std::max(rounds[node], rounds[producer] + gap(producer, node));
      constant[node] = constant[node] && constant[producer];
    }
  }

  // What follows from constants, such as a dequantised weight, goes as late as it can. It then
  // shares a group with its reader, where Tenon folds it. So does any DequantizeLinear, which with
  // its reader and the QuantizeLinear after that makes one quantised node.
  std::vector<int64_t> latest(nodes.size(), INT64_MAX);
  for (size_t node = nodes.size(); node-- > 0;) {
    const bool goes_late = constant[node] || (taken[node] && nodes[node].op == "DequantizeLinear");
    if (goes_late && latest[node] != INT64_MAX) rounds[node] = latest[node];
    for (const size_t producer : nodes[node].producers) {
      latest[producer] = std::min(latest[producer], rounds[node] - gap(producer, node));
    }
  }

  std::map<int64_t, NodeSet> by_round;
  for (size_t node = 0; node < nodes.size(); ++node) {
    if (taken[node]) by_round[rounds[node]].push_back(node);
  }
  std::vector<NodeSet> groups;
  for (auto& [round, group] : by_round) groups.push_back(std::move(group));
  return groups;
}

}  // namespace tenon::bridge
