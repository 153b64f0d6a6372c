#include "core/runtime/compiler/state_layout.h"

#include <algorithm>

#include "core/ops/infer.h"

namespace tenon::core {
namespace {

// What the pattern's `*` stands for in `name`, if that fits. Without one it is empty.
std::optional<std::string> Fit(std::string_view pattern, std::string_view name) {
  if (pattern == name) return "";
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos || name.size() + 1 < pattern.size() ||
      !name.starts_with(pattern.substr(0, star)) || !name.ends_with(pattern.substr(star + 1))) {
    return std::nullopt;
  }
  return std::string(name.substr(star, name.size() + 1 - pattern.size()));
}

Status CheckEntry(StateLayout::Entry& entry, const TypeSpec& output, std::optional<int64_t> axis) {
  const TypeSpec& type = entry.input.type;
  TN_REQUIRE(type.has_rank() && type.dtype() != TN_STRING && DTypeBits(type.dtype()) % 8 == 0,
             "it is ", type.ToString(), ", and must be a tensor of known rank whose elements are ",
             "whole bytes");
  TN_REQUIRE(type.IsCompatibleWith(output), "it is ", type.ToString(), ", and output ",
             Quoted(entry.output), " is ", output.ToString());
  if (!axis) return Ok();
  TN_ASSIGN_OR_RETURN(entry.axis, ResolveAxis(*axis, type.rank()));
  TN_REQUIRE(!IsKnown(type.dims()[entry.axis]), "it is ", type.ToString(),
             ", which cannot grow along axis ", *axis);
  return Ok();
}

// Moves the items at these places to the end, in this order.
template <typename T>
void MoveLast(std::vector<T>& items, const std::vector<size_t>& places) {
  std::vector<T> moved;
  for (size_t i = 0; i < items.size(); ++i) {
    if (std::ranges::count(places, i) == 0) moved.push_back(items[i]);
  }
  for (const size_t place : places) moved.push_back(items[place]);
  items = std::move(moved);
}

template <typename Options>
Status CheckEachFits(const Options& options, std::string_view key, const std::vector<Port>& ports,
                     std::string_view what) {
  for (const auto& option : options) {
    if (std::ranges::none_of(
            ports, [&](const Port& port) { return Fit(option.first, port.name).has_value(); })) {
      return NotFound("the option ", key, ":", option.first, " names no ", what);
    }
  }
  return Ok();
}

}  // namespace

StatusOr<StateLayout> StateLayout::Declare(const CompileOptions& options, Graph& graph,
                                           Signature& signature) {
  StateLayout layout{.capacity = options.state_capacity};
  TN_RETURN_IF_ERROR(CheckEachFits(options.states, "state", signature.inputs,
                                   "input, or only one with a default, which needs replace:INPUT"));
  std::vector<size_t> inputs;
  std::vector<size_t> outputs;
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    Entry entry{signature.inputs[i]};
    const std::string& name = entry.input.name;
    for (const auto& [pattern, output] : options.states) {
      const std::optional<std::string> part = Fit(pattern, name);
      if (!part) continue;
      entry.output = output;
      if (pattern != name && output.find('*') != std::string::npos)
        entry.output.replace(output.find('*'), 1, *part);
    }
    if (entry.output.empty()) continue;
    const auto output = std::ranges::find(signature.outputs, entry.output, &Port::name);
    if (output == signature.outputs.end())
      return NotFound("state ", Quoted(name), ": there is no output ", Quoted(entry.output));
    const size_t place = output - signature.outputs.begin();
    TN_REQUIRE(std::ranges::count(outputs, place) == 0, "output ", Quoted(entry.output),
               " feeds two states");
    std::optional<int64_t> axis;
    for (const auto& [pattern, given] : options.state_axes) {
      if (Fit(pattern, name)) axis = given;
    }
    if (const Status status = CheckEntry(entry, output->type, axis); !status.ok())
      return Within(status, "state ", Quoted(name));
    TN_REQUIRE(!axis || layout.capacity > 0, "state ", Quoted(name),
               " grows, so the option state_capacity must say how far");
    inputs.push_back(i);
    outputs.push_back(place);
    signature.states.push_back(entry.input);
    layout.entries.push_back(std::move(entry));
  }
  TN_RETURN_IF_ERROR(CheckEachFits(options.state_axes, "state_axis", signature.states, "state"));
  TN_REQUIRE(layout.capacity == 0 || !options.state_axes.empty(),
             "state_capacity is given, but no state grows: also set state_axis:INPUT");
  if (layout.entries.empty()) return layout;
  MoveLast(graph.inputs, inputs);
  MoveLast(signature.inputs, inputs);
  signature.inputs.resize(graph.inputs.size() - inputs.size());
  MoveLast(graph.outputs, outputs);
  MoveLast(signature.outputs, outputs);
  signature.outputs.resize(graph.outputs.size() - outputs.size());
  // Replacing one would take another program, to which the state would have to move.
  signature.defaults.clear();
  return layout;
}

Status StateLayout::ChooseForm(Graph& graph, const OpRegistry& registry) {
  growing = graph;
  std::vector<GrowingState> states;
  for (size_t i = 0, back = entries.size(); i < entries.size(); ++i, --back) {
    if (entries[i].axis != kNone)
      states.push_back({graph.inputs.size() - back, graph.outputs.size() - back, entries[i].axis});
  }
  if (states.empty()) return Ok();
  StatusOr<FixedCache> found = FixCache(graph, states, capacity, registry);
  if (found.ok() && found->padded_input >= graph.inputs.size() - entries.size())
    found = Unsupported("a state that has no axis grows");
  if (CodeOf(found.status()) == TN_UNSUPPORTED) {
    why_not_fixed = MessageOf(found.status());
    return Ok();
  }
  TN_ASSIGN_OR_RETURN(fixed, std::move(found));
  graph = std::exchange(fixed->graph, {});
  return Ok();
}

}  // namespace tenon::core
