#include "core/runtime/placement/rewrite.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <unordered_set>

#include "core/passes/staging.h"

namespace tenon::core {
namespace {

// Which nodes need which others' data, with each group taken as one node.
class DataFlow {
 public:
  DataFlow(const Graph& graph, std::vector<int> groups)
      : graph_(graph),
        readers_(graph.values.size()),
        leaves_(graph.values.size()),
        groups_(graph.nodes.size(), kNone),
        reach_(graph.nodes.size()) {
    for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
      for (const ValueId input : graph.nodes[id].inputs) {
        if (input != kNone && !graph.nodes[id].op->Is(kShapeOnly)) readers_[input].push_back(id);
      }
    }
    for (const Output& output : graph.outputs) leaves_[output.value] = true;
    std::iota(reach_.begin(), reach_.end(), 0);
    std::map<int, std::vector<NodeId>> members;
    for (NodeId id = 0; id < std::ssize(groups); ++id) {
      if (groups[id] != kNone) members[groups[id]].push_back(id);
    }
    for (auto& [group, nodes] : members) AddGroup(std::move(nodes));
  }

  // Whether anything needs the value's data but the nodes for which `inside` holds.
  template <typename Inside>
  bool IsNeededOutside(ValueId id, const Inside& inside) const {
    return leaves_[id] || !std::ranges::all_of(readers_[id], inside);
  }

  // `nodes` is sorted, here and below.
  void AddGroup(std::vector<NodeId> nodes) {
    for (NodeId id = nodes.front(); id < nodes.back(); ++id)
      reach_[id] = std::max(reach_[id], nodes.back());
    for (const NodeId id : nodes) groups_[id] = static_cast<int>(members_.size());
    members_.push_back(std::move(nodes));
  }

  // Whether a path leaves these nodes and comes back. It looks no further than the first place
  // after them that no group straddles, so that small groups cost little in a large graph.
  bool WouldMakeCycle(const std::vector<NodeId>& nodes) const {
    NodeId limit = nodes.back();
    while (reach_[limit] > limit) limit = reach_[limit];
    const auto inside = [&](NodeId id) { return std::ranges::binary_search(nodes, id); };
    std::unordered_set<NodeId> seen;
    for (std::vector<NodeId> stack = nodes; !stack.empty();) {
      const NodeId from = stack.back();
      stack.pop_back();
      for (const ValueId output : graph_.nodes[from].outputs) {
        if (output == kNone) continue;
        for (const NodeId to : readers_[output]) {
          if (inside(to) && !inside(from)) return true;
          if (inside(to) || to > limit || seen.contains(to)) continue;
          for (const NodeId id :
               groups_[to] == kNone ? std::span(&to, 1) : std::span(members_[groups_[to]])) {
            seen.insert(id);
            stack.push_back(id);
          }
        }
      }
    }
    return false;
  }

 private:
  const Graph& graph_;
  std::vector<absl::InlinedVector<NodeId, 2>> readers_;
  std::vector<bool> leaves_;
  std::vector<int> groups_;
  std::vector<std::vector<NodeId>> members_;
  std::vector<NodeId> reach_;  // The last node of any group that straddles this place.
};

// One device's edits, over all the parts that it is offered.
class Session final : public Services {
 public:
  Session(Placement& placement, const Target& target, int device)
      : placement_(placement),
        graph_(placement.graph),
        target_(target),
        device_(device),
        arithmetic_(graph_),
        flow_(graph_, placement.GroupsOfNodes()),
        edited_(graph_.nodes.size()) {}

  Status Offer(std::vector<bool> offered) {
    const std::vector<int> groups = placement_.GroupsOfNodes();
    const std::vector<bool> is_shape_node = arithmetic_.Find(graph_.nodes, groups);
    TN_ASSIGN_OR_RETURN(const std::vector<int> levels, AssignLevels(graph_, is_shape_node, groups));
    for (size_t id = 0; id < offered.size(); ++id)
      offered[id] = offered[id] && !is_shape_node[id] && levels[id] % 2 == 0;
    AddAliases(offered, is_shape_node, levels);
    const std::vector<int> crossings = CountCrossings(offered);
    std::map<int, std::vector<NodeId>> parts;
    for (NodeId id = 0; id < std::ssize(offered); ++id) {
      if (offered[id]) parts[levels[id]].push_back(id);
    }
    for (auto& [level, nodes] : parts) {
      std::ranges::stable_sort(nodes, {}, [&](NodeId id) { return crossings[id]; });
      TN_RETURN_IF_ERROR(OfferPart(std::move(nodes)));
    }
    return Ok();
  }

  Expansions Commit() {
    if (!expansions_.empty()) return std::move(expansions_);
    for (auto& [group, nodes] : fused_) {
      for (const NodeId id : nodes) {
        placement_.assignments[id].device = device_;
        placement_.assignments[id].group = static_cast<int>(placement_.groups.size());
      }
      placement_.groups.push_back(std::move(group));
    }
    for (auto& [id, reason] : handed_back_) placement_.assignments[id].Unassign(std::move(reason));
    return {};
  }

  Status CanFuse(std::span<const tn_node* const> nodes) override {
    return ReadGroup(nodes).status();
  }

  Status Fuse(const tn_fusion& fusion) override {
    const Backend& backend = target_.devices[device_]->backend();
    const auto op = backend.private_ops.find(TextOrEmpty(fusion.op));
    if (op == backend.private_ops.end())
      return Internal("`fuse` names ", Quoted(TextOrEmpty(fusion.op)),
                      ", which is no private op of the plugin");
    TN_ASSIGN_OR_RETURN(std::vector<NodeId> nodes, ReadGroup({fusion.nodes, fusion.num_nodes}));
    const Node& first = graph_.nodes[nodes.front()];
    Group group{device_, &op->second, {op->first, first.name}};
    if (first.name.empty() && first.output() != kNone)
      group.facts.name = graph_.values[first.output()].name;
    TN_RETURN_IF_ERROR(ReadEdges(fusion, nodes, group.facts));
    for (const tn_attribute* raw : std::span(fusion.attributes, fusion.num_attributes)) {
      const tn_attribute attribute = CopyTable(raw);
      TN_RETURN_IF_ERROR(CheckAttribute(attribute));
      group.facts.attributes.Set(attribute);
    }
    const auto tagged = [](const std::vector<uint64_t>& tags) {
      return std::ranges::count(tags, 0) < std::ssize(tags);
    };
    if (!backend.convert_layout &&
        (tagged(group.facts.input_layouts) || tagged(group.facts.output_layouts))) {
      return Internal("a fusion names a layout, and the plugin has no `convert_layout`");
    }
    for (const NodeId id : nodes) edited_[id] = true;
    flow_.AddGroup(nodes);
    fused_.emplace_back(std::move(group), std::move(nodes));
    return Ok();
  }

  Status Expand(const tn_node* node, std::string_view text) override {
    TN_ASSIGN_OR_RETURN(const NodeId id, ReadNode(node));
    if (placement_.assignments[id].expanded)
      return Unsupported("the node came from an expansion itself");
    edited_[id] = true;
    expansions_.emplace(id, text);
    return Ok();
  }

  Status HandBack(const tn_node* node, std::string_view reason) override {
    TN_ASSIGN_OR_RETURN(const NodeId id, ReadNode(node));
    edited_[id] = true;
    handed_back_.emplace_back(id, reason);
    return Ok();
  }

 private:
  // Adds the aliases that lead to or from offered nodes.
  void AddAliases(std::vector<bool>& offered, const std::vector<bool>& is_shape_node,
                  const std::vector<int>& levels) const {
    const std::vector<NodeId> producers = FindProducers(graph_);
    const auto join = [&](NodeId alias, NodeId neighbour) {
      if (alias == kNone || neighbour == kNone || !offered[neighbour] ||
          levels[alias] != levels[neighbour])
        return;
      if (graph_.nodes[alias].op->Is(kAlias) && !is_shape_node[alias] &&
          placement_.assignments[alias].group == kNone)
        offered[alias] = true;
    };
    const auto producer = [&](ValueId id) { return id != kNone ? producers[id] : kNone; };
    for (NodeId id = 0; id < std::ssize(offered); ++id)
      join(id, producer(graph_.nodes[id].input(0)));
    for (NodeId id = static_cast<NodeId>(offered.size()); id-- > 0;) {
      for (const ValueId input : graph_.nodes[id].inputs) join(producer(input), id);
    }
  }

  // For each node, how often the longest path to it leaves the offered nodes.
  std::vector<int> CountCrossings(const std::vector<bool>& offered) const {
    const std::vector<NodeId> producers = FindProducers(graph_);
    std::vector<int> crossings(offered.size());
    for (NodeId id = 0; id < std::ssize(offered); ++id) {
      for (const ValueId input : graph_.nodes[id].inputs) {
        if (input == kNone || producers[input] == kNone || graph_.nodes[id].op->Is(kShapeOnly))
          continue;
        const NodeId from = producers[input];
        crossings[id] =
            std::max(crossings[id], crossings[from] + (offered[from] && !offered[id] ? 1 : 0));
      }
    }
    return crossings;
  }

  Status OfferPart(std::vector<NodeId> part) {
    part_ = std::move(part);
    const std::unordered_set<NodeId> inside(part_.begin(), part_.end());
    std::unordered_set<ValueId> plan_time;
    std::unordered_set<ValueId> outputs;
    std::vector<const Node*> nodes;
    for (const NodeId id : part_) {
      const Node& node = *nodes.emplace_back(&graph_.nodes[id]);
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (node.op->IsPlanTime(i)) plan_time.insert(node.inputs[i]);
      }
      for (const ValueId output : node.outputs) {
        if (output != kNone &&
            flow_.IsNeededOutside(output, [&](NodeId reader) { return inside.contains(reader); }))
          outputs.insert(output);
      }
    }
    view_.emplace([&](ValueId id) {
      ValueFacts facts = placement_.FactsOf(id, plan_time.contains(id) || arithmetic_.Produces(id));
      if (outputs.contains(id)) facts.flags |= TN_VALUE_OUTPUT;
      return facts;
    });
    shown_ = view_->Subgraph(nodes);
    const Device& device = *target_.devices[device_];
    const Status status = DeviceContext(device, target_.environment, this)
                              .Call(device.backend().table.rewrite, shown_);
    return status.ok() ? status : device.Note(Within(status, "`rewrite` failed"));
  }

  StatusOr<NodeId> ReadNode(const tn_node* node) const {
    if (node == nullptr || node->index >= part_.size() || shown_->nodes[node->index] != node) {
      return Internal("an edit names a node that was not offered");
    }
    const NodeId id = part_[node->index];
    if (edited_[id])
      return Internal(Describe(graph_, graph_.nodes[id]), " has had an edit already");
    return id;
  }

  StatusOr<std::vector<NodeId>> ReadGroup(std::span<const tn_node* const> shown) const {
    if (shown.empty()) return Internal("a group has no nodes");
    std::vector<NodeId> nodes;
    for (const tn_node* node : shown) {
      TN_ASSIGN_OR_RETURN(nodes.emplace_back(), ReadNode(node));
    }
    std::ranges::sort(nodes);
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
    if (flow_.WouldMakeCycle(nodes)) return Unsupported("the group would make a cycle");
    return nodes;
  }

  // Reads one of a fusion's lists of values, all of which `fits` must accept.
  template <typename Fits>
  Status ReadValues(std::span<const tn_value* const> listed, const uint64_t* tags, const Fits& fits,
                    ValueIds& ids, std::vector<uint64_t>& layouts) const {
    std::unordered_map<ValueId, uint64_t> seen;
    for (size_t i = 0; i < listed.size(); ++i) {
      const ValueId id = ids.emplace_back(view_->IdOf(listed[i]));
      const uint64_t layout = layouts.emplace_back(tags != nullptr ? tags[i] : 0);
      if (listed[i] == nullptr) continue;
      if (id == kNone || !fits(id))
        return Internal("a fusion lists ", Quoted(listed[i]->name),
                        ", which is not on that edge of its group");
      if (seen.try_emplace(id, layout).first->second != layout)
        return Unsupported("a fusion gives one value two layouts");
    }
    return Ok();
  }

  Status ReadEdges(const tn_fusion& fusion, const std::vector<NodeId>& nodes,
                   NodeFacts& facts) const {
    std::unordered_set<ValueId> made;
    std::unordered_set<ValueId> read;
    for (const NodeId id : nodes) {
      made.insert(graph_.nodes[id].outputs.begin(), graph_.nodes[id].outputs.end());
      read.insert(graph_.nodes[id].inputs.begin(), graph_.nodes[id].inputs.end());
    }
    const auto is_input = [&](ValueId id) {
      return !made.contains(id) && (read.contains(id) || graph_.values[id].constant);
    };
    TN_RETURN_IF_ERROR(ReadValues({fusion.inputs, fusion.num_inputs}, fusion.input_layouts,
                                  is_input, facts.inputs, facts.input_layouts));
    std::unordered_set<ValueId> listed(facts.inputs.begin(), facts.inputs.end());
    const auto is_output = [&](ValueId id) {
      return made.contains(id) && listed.insert(id).second;
    };
    TN_RETURN_IF_ERROR(ReadValues({fusion.outputs, fusion.num_outputs}, fusion.output_layouts,
                                  is_output, facts.outputs, facts.output_layouts));
    const auto inside = [&](NodeId id) { return std::ranges::binary_search(nodes, id); };
    for (const NodeId node : nodes) {
      for (const ValueId id : graph_.nodes[node].inputs) {
        if (id != kNone && !made.contains(id) && listed.insert(id).second)
          facts.inputs.push_back(id);
      }
      for (const ValueId id : graph_.nodes[node].outputs) {
        if (id != kNone && flow_.IsNeededOutside(id, inside) && listed.insert(id).second)
          facts.outputs.push_back(id);
      }
    }
    facts.input_layouts.resize(facts.inputs.size());
    facts.output_layouts.resize(facts.outputs.size());
    return Ok();
  }

  Placement& placement_;
  const Graph& graph_;
  const Target& target_;
  const int device_;
  ShapeArithmetic arithmetic_;
  DataFlow flow_;

  std::vector<NodeId> part_;
  std::optional<View> view_;
  const tn_subgraph* shown_ = nullptr;

  std::vector<bool> edited_;
  std::vector<std::pair<Group, std::vector<NodeId>>> fused_;
  std::vector<std::pair<NodeId, std::string>> handed_back_;
  Expansions expansions_;
};

}  // namespace

StatusOr<Expansions> RewriteNodes(Placement& placement, const Target& target, int device,
                                  const Fallbacks& fallbacks) {
  const std::vector<Node>& nodes = placement.graph.nodes;
  const auto is_new = [&](const Assignment& assignment) {
    return assignment.device == device && !assignment.offered;
  };
  std::vector<bool> offered(nodes.size());
  const auto key_of = [&](NodeId id) {
    return FallbackKey{device, nodes[id].origin, placement.FormOf(id)};
  };
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    const Assignment& assignment = placement.assignments[id];
    offered[id] = is_new(assignment) && (target.fuse || !assignment.claim->kernel) &&
                  !fallbacks.contains(key_of(id));
  }
  if (target.devices[device]->backend().table.rewrite != nullptr &&
      std::ranges::count(offered, true) > 0) {
    Session session(placement, target, device);
    TN_RETURN_IF_ERROR(session.Offer(offered));
    if (Expansions expansions = session.Commit(); !expansions.empty()) return expansions;
  }
  for (NodeId id = 0; id < std::ssize(nodes); ++id) {
    Assignment& assignment = placement.assignments[id];
    if (!is_new(assignment)) continue;
    assignment.offered = true;
    if (assignment.group != kNone || assignment.claim->kernel) continue;
    const auto fallback = fallbacks.find(key_of(id));
    assignment.Unassign(fallback != fallbacks.end() ? fallback->second.reason
                        : IsDynamic(placement.graph, nodes[id])
                            ? "its output shape depends on data"
                            : "the plugin's rewrite left it out");
  }
  return Expansions();
}

}  // namespace tenon::core
