#include "compiler.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

namespace plugin {
namespace {

constexpr int64_t kAlignment = 64;

// Reshape and its like are offered with the nodes around them. They change no byte.
Routine PrepareAlias(const sdk::Node& node) {
  return [bytes = node.output().bytes()](const Operands& operands) {
    std::memcpy(operands.output<void>(), operands.input<void>(0), bytes);
  };
}

bool HasWork(const sdk::Node& node) {
  const std::vector<sdk::Value> outputs = node.outputs();
  return std::any_of(outputs.begin(), outputs.end(),
                     [](const sdk::Value& value) { return value && value.count() > 0; });
}

}  // namespace

Executable::Executable(const sdk::Context& context, const sdk::Subgraph& graph) {
  const std::vector<Place> places = LoadOrLayOut(context, graph);
  for (const sdk::Value& value : graph.values()) {
    const Place& place = places[value.index()];
    if (place.space == Place::kScratch)
      scratch_bytes_ = std::max(scratch_bytes_, place.at + value.bytes());
  }
  const auto place_of = [&](const sdk::Value& value) {
    return value ? places[value.index()] : Place();
  };
  for (const sdk::Node& node : graph.nodes()) {
    if (!HasWork(node)) continue;
    Instruction instruction{node.is_alias() ? PrepareAlias(node) : PrepareRoutine(node)};
    for (const sdk::Value& value : node.inputs()) instruction.inputs.push_back(place_of(value));
    for (const sdk::Value& value : node.outputs()) instruction.outputs.push_back(place_of(value));
    instructions_.push_back(std::move(instruction));
  }
}

// The layout is this compiler's binary. What goes into the compile cache also goes into compiled
// files, so it holds no addresses, and its key holds all that it depends on.
std::vector<Executable::Place> Executable::LoadOrLayOut(const sdk::Context& context,
                                                        const sdk::Subgraph& graph) {
  std::string key;
  for (const sdk::Value& value : graph.values()) key += std::to_string(value.bytes()) + " ";
  for (const sdk::Value& value : graph.inputs()) key += "in" + std::to_string(value.index());
  for (const sdk::Value& value : graph.outputs()) key += "out" + std::to_string(value.index());
  std::vector<Place> places(graph.values().size());
  const size_t bytes = places.size() * sizeof(Place);
  if (const auto entry = context.CacheGet(key); entry && entry->size() == bytes) {
    std::memcpy(places.data(), entry->data(), bytes);
    return places;
  }
  const sdk::TraceSpan span(context, "compile a subgraph");
  context.Progress("compiling", 0);  // This lets the application cancel.
  places = LayOut(graph);
  context.CachePut(key, {reinterpret_cast<const char*>(places.data()), bytes});
  return places;
}

// By each value's index. Weights are inputs like any other, and no two values share memory.
std::vector<Executable::Place> Executable::LayOut(const sdk::Subgraph& graph) {
  std::vector<Place> places(graph.values().size());
  const std::vector<sdk::Value> inputs = graph.inputs();
  const std::vector<sdk::Value> outputs = graph.outputs();
  for (size_t i = 0; i < inputs.size(); ++i) places[inputs[i].index()] = {Place::kInput, i};
  for (size_t i = 0; i < outputs.size(); ++i) places[outputs[i].index()] = {Place::kOutput, i};
  uint64_t end = 0;
  for (const sdk::Value& value : graph.values()) {
    Place& place = places[value.index()];
    if (place.space != Place::kNowhere || value.bytes() == 0) continue;
    place = {Place::kScratch, end};
    end += sdk::RoundUp(static_cast<int64_t>(value.bytes()), kAlignment);
  }
  return places;
}

void* Executable::Place::Address(const sdk::Call& call) const {
  switch (space) {
    case kInput: return call.input(at).data();
    case kOutput: return call.output(at).data();
    case kScratch: return call.scratch().data<char>() + at;
    default: return nullptr;
  }
}

std::vector<Operands> Executable::Link(const sdk::Call& call) const {
  std::vector<Operands> linked;
  for (const Instruction& instruction : instructions_) {
    Operands& operands = linked.emplace_back();
    for (const Place& place : instruction.inputs) operands.inputs.push_back(place.Address(call));
    for (const Place& place : instruction.outputs) operands.outputs.push_back(place.Address(call));
  }
  return linked;
}

void Executable::Run(const std::vector<Operands>& linked) const {
  for (size_t i = 0; i < instructions_.size(); ++i) instructions_[i].routine(linked[i]);
}

}  // namespace plugin
