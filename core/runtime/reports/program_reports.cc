#include "core/runtime/reports/program_reports.h"

#include <algorithm>
#include <set>

#include "core/base/json_writer.h"
#include "core/system/host_memory.h"

namespace tenon::core {
namespace {

class ScheduleWriter {
 public:
  ScheduleWriter(const Schedule& schedule, const Target& target, JsonWriter& json)
      : schedule_(schedule),
        graph_(schedule.graph()),
        target_(target),
        json_(json),
        spaces_(graph_.values.size(), kHostSpace),
        places_(schedule.placement.StandardPlaces()) {}

  // As fields of an open object. The first `delivered` outputs go to the host: not a body's, nor
  // a state.
  void Write(size_t delivered) {
    json_.Key("steps").BeginArray();
    for (const Stage& stage : schedule_.stages) WriteSteps(stage);
    json_.End().Key("copies").BeginArray();
    for (const Stage& stage : schedule_.stages) WriteCopies(stage);
    for (const Output& output : std::span(graph_.outputs).first(delivered))
      WriteCopy(output.value, spaces_[output.value], kHostSpace);
    int64_t shape_nodes = 0;
    for (const Stage& stage : schedule_.stages) {
      shape_nodes += std::ranges::count_if(stage.inferences, &Stage::Inference::evaluated);
    }
    json_.End().Field("shape_nodes", shape_nodes);
  }

 private:
  void WriteSteps(const Stage& stage) {
    if (stage.host_node != kNone) return WriteHostStep(stage, stage.host_node);
    // An alias has no step of its own. It is shown before its first reader.
    std::unordered_map<ValueId, NodeId> aliases;
    for (const Stage::Inference& inference : stage.inferences) {
      const auto id = static_cast<NodeId>(inference.node - graph_.nodes.data());
      if (inference.node->op->Is(kAlias) && !inference.evaluated &&
          schedule_.placement.assignments[id].group == kNone) {
        aliases[inference.node->output()] = id;
      }
    }
    const auto write_aliases_of = [&](ValueId id) {
      std::vector<NodeId> chain;
      for (auto found = aliases.extract(id); !found.empty();
           found = aliases.extract(graph_.nodes[chain.back()].inputs[0])) {
        chain.push_back(found.mapped());
      }
      std::for_each(chain.rbegin(), chain.rend(), [&](NodeId node) { WriteHostStep(stage, node); });
    };
    for (const Step& step : stage.steps) {
      if (step.kind != Step::kKernel) continue;
      const Unit& unit = stage.units[step.index];
      for (const ValueId id : unit.facts.inputs) write_aliases_of(id);
      WriteStep(stage, unit.nodes.empty() ? "layout" : "kernel", unit);
    }
    for (const Stage::Export& result : stage.exports) write_aliases_of(result.value.id);
  }

  void WriteHostStep(const Stage& stage, NodeId id) {
    const Node& node = graph_.nodes[id];
    WriteStep(stage, node.op->Is(kAlias) ? "alias" : "control",
              {kNone, {id}, false, {node.op->name, node.name, node.inputs, node.outputs}});
  }

  void WriteStep(const Stage& stage, std::string_view kind, const Unit& unit) {
    const Assignment none;
    const Assignment* assignment = &none;
    std::vector<NodeId> nodes;
    std::vector<std::string_view> ops;
    std::vector<std::string_view> quantized;
    for (const NodeId id : unit.nodes) {
      const Node& node = graph_.nodes[id];
      if (HasQuantizedOp(node)) quantized.push_back(node.op->name);
      NodeId place = places_[id];
      for (const Node& member :
           HasQuantizedOp(node) ? std::span(node.quantized->members) : std::span(&node, 1)) {
        nodes.push_back(place++);
        ops.push_back(member.op->name);
      }
      if (assignment->claim == nullptr) assignment = &schedule_.placement.assignments[id];
    }
    std::vector<std::string> types;
    for (const ValueId id : unit.facts.outputs)
      types.push_back(id != kNone ? graph_.NamedType(id).ToString() : "");
    const bool on_device = unit.device != kNone;
    json_.BeginObject().Field("kind", kind).Key("device");
    on_device ? json_.Item(target_.devices[unit.device]->id()) : json_.Item(nullptr);
    json_.Field("op", unit.facts.op)
        .Field("name", unit.facts.name)
        .Field("stage", &stage - schedule_.stages.data());
    json_.Key("nodes").List(nodes).Key("ops").List(ops).Key("inputs").List(unit.facts.inputs);
    json_.Key("outputs").List(unit.facts.outputs).Key("output_types").List(types);
    json_.Field("borrowed", assignment->HasBorrowedKernel());
    json_.Field("expensive_prepare",
                on_device && (unit.kernel->table().flags & TN_KERNEL_EXPENSIVE_PREPARE) != 0);
    json_.Key("decomposed_from");
    assignment->decomposed_from != nullptr ? json_.Item(assignment->decomposed_from->name)
                                           : json_.Item(nullptr);
    json_.Field("may_round_input", std::ranges::any_of(unit.nodes, [&](NodeId id) {
                  return HasQuantizedOp(graph_.nodes[id]) && graph_.nodes[id].may_round_input;
                }));
    json_.Key("quantized").List(quantized).Key("dequantized_from");
    assignment->quantized ? json_.Item(assignment->quantized->op->name) : json_.Item(nullptr);
    json_.Field("expanded", assignment->expanded).Key("declined").BeginArray();
    std::set<std::pair<int, std::string>> declined;
    for (const NodeId id : unit.nodes) {
      const auto& reasons = schedule_.placement.assignments[id].declined;
      if (on_device) declined.insert(reasons.begin(), reasons.end());
    }
    for (const auto& [device, reason] : declined) {
      json_.BeginObject().Field("device", target_.devices[device]->id());
      json_.Field("reason", reason).End();
    }
    json_.End().Key("bodies").BeginArray();
    for (const auto& body : stage.bodies) {
      ScheduleWriter(*body, target_, json_.BeginObject()).Write(0);
      json_.End();
    }
    json_.End().End();
  }

  void WriteCopies(const Stage& stage) {
    for (const Slot& slot : stage.slots) {
      if (slot.role == Slot::kImported)
        WriteCopy(slot.value.id, spaces_[slot.value.id], slot.space);
    }
    for (const Step& step : stage.steps) {
      if (step.kind != Step::kUpload && step.kind != Step::kDownload) continue;
      const Slot& from = stage.slots[step.inputs[0]];
      WriteCopy(from.value.id, from.space, stage.slots[step.outputs[0]].space);
    }
    for (const Stage::Export& result : stage.exports) {
      spaces_[result.value.id] =
          result.slot != kNone ? stage.slots[result.slot].space : spaces_[result.same_as];
    }
  }

  void WriteCopy(ValueId id, int from, int to) {
    if (from == to) return;
    json_.BeginObject()
        .Field("value", id)
        .Field("name", graph_.values[id].name)
        .Field("type", graph_.NamedType(id).ToString());
    json_.Field("from", target_.spaces[from].account->name)
        .Field("to", target_.spaces[to].account->name)
        .End();
  }

  const Schedule& schedule_;
  const Graph& graph_;
  const Target& target_;
  JsonWriter& json_;
  std::vector<int> spaces_;  // By value that passes between stages: where it is.
  std::vector<NodeId> places_;
};

// What one executor needs in each space. Empty if that cannot be known before a run.
std::vector<uint64_t> RunBytes(const CompiledGraph& program) {
  const Variant& variant = *program.first();
  const Target& target = program.target();
  const Schedule& schedule = *variant.schedule;
  if (schedule.stages.size() > 1 || (schedule.stages.size() == 1 &&
                                     (variant.first_plan == nullptr || schedule.stages[0].dynamic)))
    return {};
  std::vector<uint64_t> bytes(target.spaces.size());
  const auto add = [&](int space, uint64_t size) {
    bytes[space] += RoundUp(size, target.spaces[space].granule());
  };
  std::unordered_map<ValueId, const Slot*> made;
  if (const Plan* plan = variant.first_plan.get()) {
    const Stage& stage = schedule.stages[0];
    for (int space = 0; space < std::ssize(bytes); ++space) {
      for (const uint64_t chunk : plan->memory.chunks[space]) add(space, chunk);
    }
    for (size_t i = 0; i < stage.slots.size(); ++i) {
      const Slot& slot = stage.slots[i];
      const bool copied = slot.role == Slot::kImported &&
                          (slot.space != kHostSpace || target.spaces[kHostSpace].alignment > 0);
      if (copied || slot.role == Slot::kExported) add(slot.space, plan->memory.slots[i].bytes);
    }
    for (const Stage::Export& result : stage.exports)
      made[result.value.id] = result.slot != kNone ? &stage.slots[result.slot] : nullptr;
  }
  for (size_t i = 0; i < program.signature().outputs.size(); ++i) {
    const Output& output = schedule.graph().outputs[i];
    const auto slot = made.find(output.value);
    const bool planned = slot != made.end();
    if (planned && slot->second != nullptr && slot->second->role == Slot::kExported &&
        slot->second->space == kHostSpace)
      continue;
    const TypeSpec& type =
        planned ? variant.first_plan->types[schedule.stages[0].indices.at(output.value)]
                : schedule.graph().type(output.value);
    const std::optional<Dims> dims =
        type.has_shape() ? type.dims() : program.signature().outputs[i].largest;
    if (!dims) return {};
    // The host reserves as much for a download as the device has for the value.
    const int home =
        variant.is_bounded && planned && slot->second != nullptr ? slot->second->space : kHostSpace;
    add(kHostSpace,
        RoundUp(ByteSize(type.dtype(), ElementCount(*dims)), target.spaces[home].granule()));
  }
  if (schedule.graph().random_state != kNone) add(kHostSpace, 1);
  return bytes;
}

void WritePorts(std::string_view key, const std::vector<Port>& ports, JsonWriter& json) {
  json.Key(key).BeginArray();
  for (const Port& port : ports)
    json.BeginObject().Field("name", port.name).Field("type", port.type.ToString()).End();
  json.End();
}

void WriteState(const StateLayout& state, JsonWriter& json) {
  json.Key("states").BeginArray();
  for (const StateLayout::Entry& entry : state.entries) {
    json.BeginObject().Field("name", entry.input.name).Field("type", entry.input.type.ToString());
    json.Field("output", entry.output).Key("axis");
    entry.axis != kNone ? json.Item(entry.axis).End() : json.Item(nullptr).End();
  }
  json.End().Field("state_capacity", state.capacity).Key("state_not_fixed");
  state.why_not_fixed.empty() ? json.Item(nullptr) : json.Item(state.why_not_fixed);
}

}  // namespace

std::string ReportPlacement(const CompiledGraph& program) {
  Target& target = program.target();
  JsonWriter json;
  json.BeginObject().Key("devices").BeginArray();
  for (const auto& device : target.devices) json.Item(device->id());
  json.End();
  WritePorts("inputs", program.signature().inputs, json);
  WritePorts("outputs", program.signature().outputs, json);
  ScheduleWriter(*program.first()->schedule, target, json)
      .Write(program.signature().outputs.size());
  WriteState(program.state(), json);
  json.Key("mismatches").BeginArray();
  for (const auto& device : target.devices) {
    const Precompiled* precompiled = device->precompiled().get();
    if (precompiled == nullptr || precompiled->mismatch().empty()) continue;
    json.BeginObject().Field("device", device->id()).Field("reason", precompiled->mismatch()).End();
  }
  json.End().Key("fallbacks").BeginArray();
  for (const auto& [where, fallback] : program.AllFallbacks()) {
    json.BeginObject()
        .Field("device", target.devices[where.device]->id())
        .Field("node", fallback.node);
    json.Field("reason", fallback.reason).Field("only_fused", fallback.only_fused).End();
  }
  json.End().Key("memory").BeginArray();
  const std::vector<uint64_t> run_bytes = RunBytes(program);
  const std::lock_guard lock(target.compiling);
  for (size_t space = 0; space < target.spaces.size(); ++space) {
    json.BeginObject().Field("device", target.spaces[space].account->name);
    json.Field("weight_bytes", target.weights.BytesIn(target.spaces[space])).Key("run_bytes");
    run_bytes.empty() ? json.Item(nullptr).End() : json.Item(run_bytes[space]).End();
  }
  return json.End().End().Take();
}

std::string ReportStatistics(const CompiledGraph& program) {
  const Counters& counters = *program.target().environment.counters;
  const std::pair<const char*, const std::atomic<uint64_t>&> fields[] = {
      {"runs", counters.runs},
      {"plans", counters.plans},
      {"prepares", counters.prepares},
      {"binds", counters.binds},
      {"recordings", counters.recordings},
      {"copies", counters.copies},
      {"copied_bytes", counters.copied_bytes},
      {"waits", counters.waits},
      {"allocations", counters.allocations},
      {"cache_hits", counters.cache_hits},
      {"cache_misses", counters.cache_misses},
      {"packed_weights", counters.packed_weights}};
  JsonWriter json;
  json.BeginObject();
  for (const auto& [name, counter] : fields) json.Field(name, counter.load());
  json.Key("memory").BeginArray();
  for (const Space& space : program.target().spaces) {
    json.BeginObject()
        .Field("device", space.account->name)
        .Field("bytes", space.account->bytes.load());
    json.Field("peak_bytes", space.account->peak.load()).End();
  }
  return json.End().End().Take();
}

StatusOr<std::string> TakeTimeline(const CompiledGraph& program) {
  Trace* trace = program.target().environment.trace.get();
  if (trace == nullptr) return Invalid("the program was compiled without the option trace=true");
  return trace->TakeJson();
}

}  // namespace tenon::core
