#include "core/runtime/scheduling/stage_builder.h"

#include <list>
#include <queue>
#include <tuple>

namespace tenon::core {
namespace {

class StageBuilder {
 public:
  StageBuilder(const StageSource& source, std::span<const NodeId> nodes, Stage& stage)
      : source_(source),
        placement_(source.schedule.placement),
        graph_(placement_.graph),
        target_(source.target),
        nodes_(nodes),
        stage_(stage),
        number_(source.stage_of[nodes[0]]) {}

  Status Build() {
    ListInferences();
    ListChecks();
    TN_ASSIGN_OR_RETURN(std::vector<Unit> units, CreateUnits());
    for (const size_t index : Order(units)) TN_RETURN_IF_ERROR(AddUnit(std::move(units[index])));
    for (const NodeId node : nodes_) {
      for (const ValueId id : graph_.nodes[node].outputs) {
        if (id != kNone && source_.needed_later[id]) TN_RETURN_IF_ERROR(AddExport(id));
      }
    }
    stage_.steps.assign(std::make_move_iterator(steps_.begin()),
                        std::make_move_iterator(steps_.end()));
    return Ok();
  }

 private:
  // kNone for a value from outside the stage.
  NodeId ProducerOf(ValueId id) const {
    const NodeId node = source_.producers[id];
    return node != kNone && source_.stage_of[node] == number_ && !graph_.values[id].constant
               ? node
               : kNone;
  }

  bool IsHostAlias(NodeId node) const {
    return node != kNone && graph_.nodes[node].op->Is(kAlias) && !source_.is_shape_node[node] &&
           placement_.assignments[node].group == kNone;
  }

  // The value whose bytes this one has.
  ValueId RootOf(ValueId id) {
    const auto found = roots_.find(id);
    return found != roots_.end() ? found->second : id;
  }

  StageValue StageValueOf(ValueId id) {
    if (id == kNone || graph_.values[id].constant) return {id, kNone};
    const auto [entry, is_new] = stage_.indices.try_emplace(id, stage_.indices.size());
    if (is_new) {
      const NodeId producer = source_.producers[id];
      stage_.plan_time.push_back(producer != kNone && source_.is_shape_node[producer]);
      if (ProducerOf(id) == kNone) stage_.keys.push_back({{id, entry->second}});
    }
    return {id, entry->second};
  }

  void ListInferences() {
    stage_.inferences.reserve(nodes_.size());
    for (const NodeId id : nodes_) {
      const Node& node = graph_.nodes[id];
      Stage::Inference inference{&node, source_.is_shape_node[id]};
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        const StageValue input = inference.inputs.emplace_back(StageValueOf(node.inputs[i]));
        const bool read =
            node.op->IsPlanTime(i) || (inference.evaluated && !node.op->Is(kShapeOnly));
        if (read && input.index != kNone) stage_.plan_time[input.index] = true;
      }
      for (const ValueId output : node.outputs) inference.outputs.push_back(StageValueOf(output));
      stage_.inferences.push_back(std::move(inference));
      if (IsHostAlias(id) && node.output() != kNone) {
        const ValueId root = RootOf(node.inputs[0]);
        roots_[node.output()] = root;
      }
    }
    for (Stage::Key& key : stage_.keys) key.with_data = stage_.plan_time[key.value.index];
  }

  // A check makes do with the graph's type for an input that the stage does not have.
  void ListChecks() {
    for (const NodeId part : nodes_) {
      const Node* whole = placement_.CheckedWith(part);
      if (whole == nullptr || (!stage_.checks.empty() && stage_.checks.back().node == whole))
        continue;
      Stage::Inference& check = stage_.checks.emplace_back(Stage::Inference{whole});
      check.outputs.resize(whole->outputs.size());
      for (size_t i = 0; i < whole->inputs.size(); ++i) {
        const ValueId id = whole->inputs[i];
        const bool read = whole->op->IsPlanTime(i) && IsReadyBefore(id);
        check.inputs.push_back(read || stage_.indices.contains(id) ? StageValueOf(id)
                                                                   : StageValue{id, kNone});
        if (read)
          std::ranges::find(stage_.keys, id, [](const Stage::Key& key) {
            return key.value.id;
          })->with_data = true;
      }
    }
  }

  // Whether a run holds the value when this stage begins.
  bool IsReadyBefore(ValueId id) const {
    if (id == kNone || graph_.values[id].constant || source_.schedule.crossing[id] == kNone)
      return false;
    const NodeId producer = source_.producers[id];
    return producer == kNone || source_.stage_of[producer] < number_;
  }

  Status Create(Unit& unit, const tn_kernel& table) {
    for (const ValueId id : unit.facts.inputs) unit.inputs.push_back(StageValueOf(id));
    View view([&](ValueId id) {
      const int index = StageValueOf(id).index;
      return placement_.FactsOf(id, index != kNone && stage_.plan_time[index]);
    });
    const KernelSite site{target_.devices[unit.device], target_.environment,
                          target_.space_for(unit.device), target_.weights};
    auto kernel = Kernel::Create(site, table, source_.schedule.Show(unit, view));
    if (kernel.ok()) {
      unit.kernel = *std::move(kernel);
      return Ok();
    }
    if (CodeOf(kernel.status()) == TN_UNSUPPORTED)
      source_.schedule.RecordFallback(unit, MessageOf(kernel.status()), source_.fallbacks);
    return site.device->Note(Within(kernel.status(), source_.schedule.Describe(unit)));
  }

  StatusOr<std::vector<Unit>> CreateUnits() {
    std::vector<Unit> units;
    std::unordered_map<int, size_t> of_group;
    for (const NodeId id : nodes_) {
      const Node& node = graph_.nodes[id];
      const Assignment& assignment = placement_.assignments[id];
      if (assignment.group != kNone) {
        const auto [entry, is_new] = of_group.try_emplace(assignment.group, units.size());
        if (is_new)
          units.push_back({assignment.device, {}, true, placement_.groups[assignment.group].facts});
        units[entry->second].nodes.push_back(id);
      } else if (!source_.is_shape_node[id] && !node.op->Is(kAlias)) {
        units.push_back({assignment.device,
                         {id},
                         false,
                         {node.op->name, node.name, node.inputs, node.outputs}});
      }
    }
    // All are tried, so that one new placement can take in every refusal.
    Status refusal;
    for (Unit& unit : units) {
      const Assignment& assignment = placement_.assignments[unit.nodes[0]];
      const Status status = Create(unit, unit.fused ? *placement_.groups[assignment.group].kernel
                                                    : *assignment.claim->kernel);
      if (CodeOf(status) != TN_UNSUPPORTED) TN_RETURN_IF_ERROR(status);
      refusal.Update(status);
    }
    TN_RETURN_IF_ERROR(refusal);
    return units;
  }

  // Work for devices with queues goes first, then the host's, and last what must wait for a
  // device, so that independent parts overlap. Otherwise the graph's order is kept.
  std::vector<size_t> Order(const std::vector<Unit>& units) {
    std::unordered_map<ValueId, size_t> makers;
    for (size_t i = 0; i < units.size(); ++i) {
      for (const ValueId id : units[i].facts.outputs) makers[id] = i;
    }
    makers.erase(kNone);
    std::vector<absl::InlinedVector<size_t, 2>> followers(units.size());
    std::vector<int> missing(units.size());
    std::vector<bool> waits(units.size());
    for (size_t i = 0; i < units.size(); ++i) {
      for (const ValueId id : units[i].facts.inputs) {
        const auto maker = makers.find(RootOf(id));
        if (maker == makers.end()) continue;
        followers[maker->second].push_back(i);
        ++missing[i];
        const int from = target_.space_of[units[maker->second].device];
        if (from != kHostSpace && from != target_.space_of[units[i].device]) waits[i] = true;
      }
    }
    using Rank = std::tuple<bool, bool, NodeId, size_t>;
    std::priority_queue<Rank, std::vector<Rank>, std::greater<>> ready;
    const auto release = [&](size_t i) {
      if (missing[i] == 0)
        ready.emplace(waits[i], target_.space_of[units[i].device] == kHostSpace,
                      units[i].nodes.back(), i);
    };
    for (size_t i = 0; i < units.size(); ++i) release(i);
    std::vector<size_t> order;
    while (!ready.empty()) {
      order.push_back(std::get<size_t>(ready.top()));
      ready.pop();
      for (const size_t follower : followers[order.back()]) {
        --missing[follower];
        release(follower);
      }
    }
    return order;
  }

  int AddSlot(Slot::Role role, ValueId id, int space, uint64_t layout = 0) {
    stage_.slots.push_back({role, StageValueOf(id), space, layout});
    const int slot = static_cast<int>(stage_.slots.size() - 1);
    if (role != Slot::kUnread) slots_of_[id].push_back(slot);
    return slot;
  }

  void AddKernelStep(Unit unit, SlotIds inputs, std::list<Step>::iterator before) {
    Step step{Step::kKernel, unit.device, static_cast<int>(stage_.units.size()), std::move(inputs)};
    for (size_t i = 0; i < unit.facts.outputs.size(); ++i) {
      const ValueId id = unit.facts.outputs[i];
      step.outputs.push_back(id == kNone
                                 ? kNone
                                 : AddSlot(Slot::kTemporary, id, target_.space_of[unit.device],
                                           unit.facts.output_layout(i)));
    }
    const auto added = steps_.insert(before, std::move(step));
    for (const int slot : added->outputs) writers_[slot] = added;
    stage_.units.push_back(std::move(unit));
  }

  Status AddUnit(Unit unit) {
    const int space = target_.space_of[unit.device];
    SlotIds inputs;
    for (size_t i = 0; i < unit.facts.inputs.size(); ++i) {
      const ValueId id = unit.facts.inputs[i];
      if (id == kNone || !unit.kernel->reads(i)) {
        inputs.push_back(id == kNone ? kNone : AddSlot(Slot::kUnread, id, space));
      } else {
        TN_ASSIGN_OR_RETURN(inputs.emplace_back(),
                            SlotIn(id, unit.device, unit.facts.input_layout(i)));
      }
    }
    AddKernelStep(std::move(unit), std::move(inputs), steps_.end());
    return Ok();
  }

  // The device's converter reads `from`, and writes a new slot.
  StatusOr<int> Convert(int from, int device, uint64_t layout, std::list<Step>::iterator before) {
    const ValueId id = stage_.slots[from].value.id;
    Unit unit{device,
              {},
              false,
              {"convert_layout",
               graph_.values[id].name,
               {id},
               {id},
               {},
               {stage_.slots[from].layout},
               {layout}}};
    TN_RETURN_IF_ERROR(Create(unit, *target_.devices[device]->backend().convert_layout));
    AddKernelStep(std::move(unit), {from}, before);
    return slots_of_[id].back();
  }

  // Tags are each device's own, even where devices share the host's space.
  StatusOr<int> SlotIn(ValueId id, int device, uint64_t layout) {
    if (layout == 0) return DenseSlot(id, target_.space_of[device]);
    int from = kNone;
    for (const int slot : slots_of_[id]) {
      if (stage_.slots[slot].layout == 0 || writers_[slot]->device != device) continue;
      if (stage_.slots[slot].layout == layout) return slot;
      from = slot;
    }
    if (from == kNone) {
      TN_ASSIGN_OR_RETURN(from, DenseSlot(id, target_.space_of[device]));
    }
    return Convert(from, device, layout, steps_.end());
  }

  StatusOr<int> DenseSlot(ValueId id, int space) {
    for (const int slot : slots_of_[id]) {
      if (stage_.slots[slot].space == space && stage_.slots[slot].layout == 0) return slot;
    }
    if (const Tensor& constant = graph_.values[id].constant) {
      TN_ASSIGN_OR_RETURN(auto stored, target_.weights.Constant(target_.spaces[space], constant));
      const int slot = AddSlot(Slot::kStored, id, space);
      stage_.slots[slot].stored = std::move(stored);
      return slot;
    }
    const NodeId producer = ProducerOf(id);
    if (producer == kNone) return AddSlot(Slot::kImported, id, space);
    if (IsHostAlias(producer)) {
      TN_ASSIGN_OR_RETURN(const int base, DenseSlot(RootOf(id), space));
      const int slot = AddSlot(Slot::kRenamed, id, space);
      stage_.slots[slot].base = base;
      return slot;
    }
    const bool planned = source_.is_shape_node[producer];
    const int home = planned ? kHostSpace : stage_.slots[slots_of_[id][0]].space;
    if (space == home) {
      if (planned) return AddSlot(Slot::kPlanned, id, space);
      const int made = slots_of_[id][0];
      // Straight after its producer, so that a download need not wait for later work.
      return Convert(made, writers_[made]->device, 0,
                     space == kHostSpace ? steps_.end() : std::next(writers_[made]));
    }
    if (space == kHostSpace) return Download(id, home);
    TN_ASSIGN_OR_RETURN(const int from, DenseSlot(id, kHostSpace));
    const int slot = AddSlot(Slot::kTemporary, id, space);
    // What the plan knows goes first, where it splits no recording.
    steps_.insert(planned ? steps_.begin() : steps_.end(),
                  {Step::kUpload, target_.device_of(space), kNone, {from}, {slot}});
    return slot;
  }

  StatusOr<int> Download(ValueId id, int space) {
    TN_ASSIGN_OR_RETURN(const int from, DenseSlot(id, space));
    const int slot = AddSlot(Slot::kTemporary, id, kHostSpace);
    const int device = target_.device_of(space);
    const int number = downloads_[device]++;
    steps_.insert(std::next(writers_[from]), {Step::kDownload, device, number, {from}, {slot}});
    steps_.push_back({Step::kAwait, device, number, {slot}});
    return slot;
  }

  // By Graph::in_place, if no later stage reads its data.
  ValueId FindReplaceableInput(ValueId result) const {
    for (const auto& [input, output] : graph_.in_place) {
      if (graph_.outputs[output].value != result) continue;
      const ValueId past = graph_.inputs[input];
      for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
        const Node& node = graph_.nodes[id];
        if (source_.stage_of[id] != number_ && !node.op->Is(kShapeOnly) &&
            std::ranges::count(node.inputs, past) > 0) {
          return kNone;
        }
      }
      return past;
    }
    return kNone;
  }

  Status AddExport(ValueId id) {
    const ValueId root = RootOf(id);
    const NodeId producer = ProducerOf(root);
    if (producer == kNone && !graph_.values[root].constant) {
      stage_.exports.push_back({StageValueOf(id), kNone, root});
      return Ok();
    }
    const bool computed = producer != kNone && !source_.is_shape_node[producer];
    TN_ASSIGN_OR_RETURN(
        const int slot,
        DenseSlot(root, computed ? stage_.slots[slots_of_[root][0]].space : kHostSpace));
    if (computed) stage_.slots[slot].role = Slot::kExported;
    if (source_.output_of[id] != kNone) stage_.slots[slot].output = source_.output_of[id];
    if (computed) stage_.slots[slot].may_replace = FindReplaceableInput(id);
    stage_.exports.push_back({StageValueOf(id), slot});
    return Ok();
  }

  const StageSource& source_;
  const Placement& placement_;
  const Graph& graph_;
  Target& target_;
  std::span<const NodeId> nodes_;
  Stage& stage_;
  const int number_;

  std::unordered_map<ValueId, ValueId> roots_;
  std::unordered_map<ValueId, SlotIds> slots_of_;  // The first is where its producer wrote it.
  std::list<Step> steps_;
  std::unordered_map<int, std::list<Step>::iterator> writers_;  // Of kernels' outputs, by slot.
  std::unordered_map<int, int> downloads_;                      // By device.
};

}  // namespace

Status BuildStage(const StageSource& source, std::span<const NodeId> nodes, Stage& stage) {
  return StageBuilder(source, nodes, stage).Build();
}

}  // namespace tenon::core
