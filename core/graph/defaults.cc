#include "core/graph/defaults.h"

#include <map>
#include <set>
#include <utility>

namespace tenon::core {
namespace {

// Both are by the name of the input.
using Inputs = std::map<std::string, Value>;
using Found = std::map<std::string, ValueId>;

// A loaded model may be used as a body, and then its defaults are not those of the graph around it.
bool SharesDefaults(const Graph& body) { return body.defaults.empty(); }

ValueId FindOrAdd(Graph& graph, Found& found, const Value& input) {
  const auto [entry, is_new] = found.try_emplace(input.name, graph.values.size());
  if (is_new) graph.values.push_back(input);
  return entry->second;
}

Found ReplaceConstants(Graph& graph, const Inputs& inputs);

void CaptureInBodies(Graph& graph, Found& found, Node& node, const Inputs& inputs) {
  std::vector<OpenBody> bodies;
  for (const auto& shared : std::exchange(node.bodies, {})) {
    auto& [body, captured] = bodies.emplace_back(OpenBody{*shared});
    if (!SharesDefaults(body)) continue;
    for (const auto& [name, inner] : ReplaceConstants(body, inputs))
      captured[FindOrAdd(graph, found, inputs.at(name))] = inner;
  }
  CloseBodies(graph, std::move(bodies), node);
}

// Gives the values that now stand for the inputs, which the caller must add to `graph.inputs`.
Found ReplaceConstants(Graph& graph, const Inputs& inputs) {
  Found found;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    Value& value = graph.values[id];
    if (!value.is_default || !inputs.contains(value.name)) continue;
    value = inputs.at(value.name);
    found[value.name] = id;
  }
  for (Node& node : graph.nodes) CaptureInBodies(graph, found, node, inputs);
  return found;
}

void CollectDefaults(const Graph& graph, std::set<std::string_view>& names) {
  for (const Value& value : graph.values) {
    if (value.is_default && value.constant) names.insert(value.name);
  }
  for (const Node& node : graph.nodes) {
    for (const auto& body : node.bodies) {
      if (SharesDefaults(*body)) CollectDefaults(*body, names);
    }
  }
}

}  // namespace

void MakeDefaultsInputs(Graph& graph, std::span<const uint32_t> chosen) {
  Inputs inputs;
  for (const uint32_t index : chosen) {
    const Value& input = graph.defaults[index].input;
    inputs[input.name] = input;
  }
  Found found = ReplaceConstants(graph, inputs);
  for (const uint32_t index : chosen)
    graph.inputs.push_back(FindOrAdd(graph, found, graph.defaults[index].input));
  std::erase_if(graph.defaults, [&](const Default& it) { return inputs.contains(it.input.name); });
}

void RemoveUnusedDefaults(Graph& graph) {
  if (graph.defaults.empty()) return;
  std::set<std::string_view> used;
  CollectDefaults(graph, used);
  std::erase_if(graph.defaults, [&](const Default& it) { return !used.contains(it.input.name); });
}

}  // namespace tenon::core
