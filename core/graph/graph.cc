#include "core/graph/graph.h"

#include <algorithm>
#include <unordered_set>

#include "core/graph/defaults.h"

namespace tenon::core {
namespace {

// Marks the values that `graph`'s outputs need, going no further back than `given`, and drops the
// nodes that produce none of them.
std::vector<bool> KeepNeededNodes(Graph& graph, const std::vector<bool>& given) {
  std::vector<bool> needed(graph.values.size());
  for (const Output& output : graph.outputs) needed[output.value] = true;
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto wanted = [&](ValueId id) { return id != kNone && needed[id] && !given[id]; };
    if (std::ranges::none_of(node->outputs, wanted)) continue;
    for (const ValueId id : node->inputs) {
      if (id != kNone) needed[id] = true;
    }
    kept.push_back(std::move(*node));
  }
  std::ranges::reverse(kept);
  graph.nodes = std::move(kept);
  for (size_t id = 0; id < needed.size(); ++id) {
    if (!needed[id] || given[id]) graph.values[id].constant = {};
  }
  return needed;
}

}  // namespace

ValueId Graph::AddValue(std::string value_name, TypeSpec value_type) {
  values.push_back({std::move(value_name), std::move(value_type), {}});
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Graph::AddInput(std::string input_name, TypeSpec input_type) {
  return inputs.emplace_back(AddValue(std::move(input_name), std::move(input_type)));
}

ValueId Graph::AddConstant(Tensor tensor, std::string constant_name) {
  const ValueId id = AddValue(std::move(constant_name), tensor.type());
  values[id].constant = std::move(tensor);
  return id;
}

TypeSpec Graph::NamedType(ValueId id) const {
  TypeSpec named = type(id);
  if (named.has_shape()) return named;
  for (const ValueId input : inputs) named.BorrowNames(type(input));
  return named;
}

std::vector<NodeId> FindProducers(const Graph& graph) {
  std::vector<NodeId> producers(graph.values.size(), kNone);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    for (const ValueId output : graph.nodes[id].outputs) {
      if (output != kNone) producers[output] = id;
    }
  }
  return producers;
}

void CloseBodies(const Graph& graph, std::vector<OpenBody> bodies, Node& node) {
  std::map<ValueId, ValueId> all;
  for (const OpenBody& body : bodies) all.insert(body.captured.begin(), body.captured.end());
  for (const auto& [id, unused] : all) {
    const Value& outer = graph.values[id];
    if (outer.constant) continue;
    node.inputs.push_back(id);
    ++node.num_captures;
    for (auto& [body, captured] : bodies)
      body.inputs.push_back(captured.contains(id) ? captured[id]
                                                  : body.AddValue(outer.name, outer.type));
  }
  for (OpenBody& body : bodies)
    node.bodies.push_back(std::make_shared<Graph>(std::move(body.graph)));
}

void RemoveDeadNodes(Graph& graph) {
  KeepNeededNodes(graph, std::vector<bool>(graph.values.size()));
}

void RemoveUnreadNodes(Graph& graph, const std::vector<bool>& chosen) {
  std::vector<bool> read(graph.values.size());
  for (const Output& output : graph.outputs) read[output.value] = true;
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    Node& node = graph.nodes[i];
    const auto is_read = [&](ValueId id) { return id != kNone && read[id]; };
    if (chosen[i] && std::ranges::none_of(node.outputs, is_read)) {
      node.op = nullptr;
      continue;
    }
    for (const ValueId id : node.inputs) {
      if (id != kNone) read[id] = true;
    }
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.op == nullptr; });
}

Graph Extract(const Graph& graph, std::span<const ValueId> inputs,
              std::span<const ValueId> outputs) {
  Graph part = graph;
  part.inputs.clear();
  part.outputs.clear();
  part.notes = nullptr;
  part.model = nullptr;
  std::vector<bool> given(graph.values.size());
  for (const ValueId id : inputs) {
    if (!given[id]) part.inputs.push_back(id);
    given[id] = true;
    part.values[id].is_default = false;
  }
  for (const ValueId id : outputs) part.outputs.push_back({"", id});
  const std::vector<bool> needed = KeepNeededNodes(part, given);
  for (const ValueId id : graph.inputs) {
    if (needed[id] && !given[id]) part.inputs.push_back(id);
  }
  if (part.random_state != kNone && !needed[part.random_state]) part.random_state = kNone;
  // A node that is kept for one output must not also produce a value that is now an input.
  for (Node& node : part.nodes) {
    for (ValueId& id : node.outputs) {
      if (id != kNone && given[id]) id = part.AddValue("", graph.type(id));
    }
  }

  RemoveUnusedDefaults(part);
  std::unordered_set<std::string> taken;
  for (const Default& kept : part.defaults) taken.insert(kept.input.name);
  const auto distinct = [&](ValueId id) {
    std::string name = part.values[id].name.empty() ? Cat("value_", id) : part.values[id].name;
    while (!taken.insert(name).second) name += '_';
    return name;
  };
  for (const ValueId id : part.inputs) part.values[id].name = distinct(id);
  for (Output& output : part.outputs) output.name = distinct(output.value);
  return part;
}

}  // namespace tenon::core
