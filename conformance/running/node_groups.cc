#include "conformance/running/node_groups.h"

#include <algorithm>
#include <map>
#include <set>

#include "conformance/judging/stepped.h"

namespace tenon::conformance {
namespace {

constexpr int32_t kNoNode = -1;

class Grouper {
 public:
  explicit Grouper(const GraphInfo& info) : info_(info), constant_(info.constant) {
    // A quantised model comes unfolded, so that its weights are still integers.
    const bool is_unfolded = IsQuantized(info);
    for (int32_t id = 0; id < std::ssize(info.nodes); ++id) {
      const GraphInfo::Node& node = info.nodes[id];
      const bool folds = is_unfolded && std::ranges::all_of(node.inputs, [&](int32_t value) {
                           return value == TN_NO_VALUE || constant_[value];
                         });
      if (folds) absorbed_.insert(id);
      for (const int32_t value : node.inputs) readers_[value].insert(id);
      for (const int32_t value : node.outputs) {
        if (value == TN_NO_VALUE) continue;
        producers_[value] = id;
        if (folds) constant_[value] = true;
      }
    }
    for (const int32_t value : info.outputs) readers_[value].insert(kNoNode);
  }

  std::vector<NodeGroup> Run() {
    std::vector<NodeGroup> groups;
    for (int32_t id = 0; id < std::ssize(info_.nodes); ++id) {
      if (!absorbed_.contains(id)) groups.push_back(Around(id));
    }
    // A node that prepares inputs stays a group of its own if anything else needs its result.
    std::set<int32_t> needed(info_.outputs.begin(), info_.outputs.end());
    for (const NodeGroup& group : groups) needed.insert(group.inputs.begin(), group.inputs.end());
    std::erase_if(groups, [&](const NodeGroup& group) {
      return shared_.contains(group.principal) && !needed.contains(group.outputs[0]);
    });
    return groups;
  }

 private:
  bool Is(int32_t node, const char* op) const {
    return node != kNoNode && info_.nodes[node].op == op;
  }

  int32_t SoleReader(int32_t value) const {
    const auto found = readers_.find(value);
    return found != readers_.end() && found->second.size() == 1 ? *found->second.begin() : kNoNode;
  }

  // Takes the sole reader of `value` if it has this op, and moves `value` on to its result.
  bool Follow(int32_t& value, const char* op, std::vector<int32_t>& nodes) const {
    const int32_t reader = SoleReader(value);
    if (!Is(reader, op) || absorbed_.contains(reader)) return false;
    nodes.push_back(reader);
    value = info_.nodes[reader].outputs[0];
    return true;
  }

  // Takes the clamps and the QuantizeLinear after `value`, if it has the latter.
  bool TakeRounding(int32_t& value, std::vector<int32_t>& nodes) const {
    int32_t last = value;
    std::vector<int32_t> taken;
    while (Follow(last, "Relu", taken) || Follow(last, "Clip", taken)) {
    }
    if (!Follow(last, "QuantizeLinear", taken)) return false;
    value = last;
    nodes.insert(nodes.end(), taken.begin(), taken.end());
    return true;
  }

  // Takes what scales the sums of ConvInteger or MatMulInteger, if that follows.
  bool TakeScaling(int32_t& value, std::vector<int32_t>& nodes) const {
    int32_t last = value;
    std::vector<int32_t> taken;
    Follow(last, "Add", taken);
    if (!Follow(last, "Cast", taken) || !Follow(last, "Mul", taken)) return false;
    value = last;
    nodes.insert(nodes.end(), taken.begin(), taken.end());
    return true;
  }

  // The nodes of this op that compute the node's inputs.
  std::vector<int32_t> Producers(int32_t node, const char* op) const {
    std::vector<int32_t> found;
    for (const int32_t value : info_.nodes[node].inputs) {
      const auto producer = producers_.find(value);
      if (producer != producers_.end() && !constant_[value] && Is(producer->second, op))
        found.push_back(producer->second);
    }
    return found;
  }

  NodeGroup Around(int32_t id) {
    const GraphInfo::Node& node = info_.nodes[id];
    NodeGroup group{id, {id}, {}, node.outputs};
    std::erase(group.outputs, TN_NO_VALUE);
    std::vector<int32_t> before = Producers(id, "DequantizeLinear");
    bool is_whole = IsProduct(node.op) || node.op == "QuantizeLinear";
    if (node.op.ends_with("Integer") && TakeScaling(group.outputs[0], group.nodes)) {
      before = Producers(group.nodes.back(), "Mul");
      is_whole = true;
      TakeRounding(group.outputs[0], group.nodes);
    } else if (!before.empty() && node.op != "QuantizeLinear") {
      for (int32_t& output : group.outputs) is_whole |= TakeRounding(output, group.nodes);
    }
    absorbed_.insert(group.nodes.begin(), group.nodes.end());
    if (is_whole) {
      shared_.insert(before.begin(), before.end());
      group.nodes.insert(group.nodes.begin(), before.begin(), before.end());
    }
    std::set<int32_t> inputs;
    for (const int32_t member : group.nodes) {
      for (const int32_t value : info_.nodes[member].inputs) {
        if (value != TN_NO_VALUE && !constant_[value]) inputs.insert(value);
      }
    }
    for (const int32_t member : group.nodes) {
      for (const int32_t value : info_.nodes[member].outputs) inputs.erase(value);
    }
    group.inputs.assign(inputs.begin(), inputs.end());
    return group;
  }

  const GraphInfo& info_;
  std::vector<bool> constant_;
  std::map<int32_t, int32_t> producers_;
  std::map<int32_t, std::set<int32_t>> readers_;  // kNoNode stands for the graph's outputs.
  std::set<int32_t> absorbed_;
  std::set<int32_t> shared_;
};

}  // namespace

std::vector<NodeGroup> GroupNodes(const GraphInfo& graph_info) { return Grouper(graph_info).Run(); }

}  // namespace tenon::conformance
