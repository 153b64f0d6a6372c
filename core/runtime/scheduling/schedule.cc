#include "core/runtime/scheduling/schedule.h"

#include <algorithm>
#include <numeric>

#include "core/passes/staging.h"
#include "core/runtime/scheduling/stage_builder.h"

namespace tenon::core {
namespace {

// The nodes of each stage, in order.
StatusOr<std::vector<std::vector<NodeId>>> CutIntoStages(const Placement& placement,
                                                         StageSource& source,
                                                         std::vector<bool>& dynamic) {
  const std::vector<int> groups = placement.GroupsOfNodes();
  source.is_shape_node = ShapeArithmetic(placement.graph).Find(placement.graph.nodes, groups);
  TN_ASSIGN_OR_RETURN(const std::vector<int> levels,
                      AssignLevels(placement.graph, source.is_shape_node, groups));
  std::vector<NodeId> order(levels.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](NodeId id) { return levels[id]; });
  std::vector<std::vector<NodeId>> stages;
  source.stage_of.resize(levels.size());
  for (const NodeId id : order) {
    if (stages.empty() || levels[id] % 2 == 1 || levels[id] != levels[stages.back()[0]]) {
      stages.emplace_back();
      dynamic.push_back(levels[id] % 2 == 1);
    }
    stages.back().push_back(id);
    source.stage_of[id] = static_cast<int>(stages.size() - 1);
  }
  return stages;
}

void FindCrossings(Schedule& schedule, StageSource& source) {
  const Graph& graph = schedule.graph();
  source.producers = FindProducers(graph);
  source.needed_later.resize(graph.values.size());
  source.output_of.assign(graph.values.size(), kNone);
  schedule.crossing.assign(graph.values.size(), kNone);
  const auto cross = [&](ValueId id) {
    if (id == kNone || schedule.crossing[id] != kNone) return;
    schedule.crossing[id] = schedule.num_crossing++;
    source.needed_later[id] = !graph.values[id].constant;
  };
  for (const ValueId id : graph.inputs) cross(id);
  cross(graph.random_state);
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    cross(graph.outputs[i].value);
    source.output_of[graph.outputs[i].value] = static_cast<int>(i);
  }
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph.nodes[id];
    const bool dynamic = !source.is_shape_node[id] && IsDynamic(graph, node);
    for (const ValueId input : node.inputs) {
      const NodeId producer = input != kNone ? source.producers[input] : kNone;
      const bool from_before =
          producer != kNone && source.stage_of[producer] != source.stage_of[id];
      if (node.op->Is(kControlFlow) || (from_before && !graph.values[input].constant)) cross(input);
    }
    for (const ValueId output : node.outputs) {
      if (dynamic) cross(output);
    }
    // The check of a decomposed node reads its plan-time inputs, unless they are lost in a fusion.
    const Node* whole = schedule.placement.CheckedWith(id);
    for (size_t i = 0; whole != nullptr && i < whole->inputs.size(); ++i) {
      const ValueId input = whole->inputs[i];
      const NodeId producer = input != kNone ? source.producers[input] : kNone;
      if (whole->op->IsPlanTime(i) && producer != kNone && !graph.values[input].constant &&
          source.stage_of[producer] < source.stage_of[id] &&
          schedule.placement.assignments[producer].group == kNone) {
        cross(input);
      }
    }
  }
}

}  // namespace

StatusOr<std::unique_ptr<Schedule>> Schedule::Build(PlacementTree placed, Target& target,
                                                    Fallbacks& fallbacks) {
  auto schedule = std::make_unique<Schedule>();
  schedule->placement = std::move(placed.placement);
  StageSource source{*schedule, target, fallbacks};
  std::vector<bool> dynamic;
  TN_ASSIGN_OR_RETURN(const auto cuts, CutIntoStages(schedule->placement, source, dynamic));
  FindCrossings(*schedule, source);
  schedule->stages = std::vector<Stage>(cuts.size());
  for (size_t i = 0; i < cuts.size(); ++i) {
    Stage& stage = schedule->stages[i];
    stage.dynamic = dynamic[i];
    if (!stage.dynamic || !schedule->graph().nodes[cuts[i][0]].op->Is(kControlFlow | kAlias)) {
      TN_RETURN_IF_ERROR(BuildStage(source, cuts[i], stage));
      continue;
    }
    stage.host_node = cuts[i][0];
    for (PlacementTree& body : placed.bodies[stage.host_node]) {
      TN_ASSIGN_OR_RETURN(stage.bodies.emplace_back(), Build(std::move(body), target, fallbacks));
    }
  }
  return schedule;
}

const tn_node* Schedule::Show(const Unit& unit, View& view) const {
  if (!unit.fused && !unit.nodes.empty()) return view.Single(graph().nodes[unit.nodes[0]]);
  absl::InlinedVector<const Node*, 16> body;
  for (const NodeId id : unit.nodes) body.push_back(&graph().nodes[id]);
  return view.Fused(unit.facts, body);
}

std::string Schedule::Describe(const Unit& unit) const {
  if (!unit.fused && !unit.nodes.empty())
    return core::Describe(graph(), graph().nodes[unit.nodes[0]]);
  return Cat(unit.facts.op, " ", Quoted(unit.facts.name));
}

void Schedule::RecordFallback(const Unit& unit, std::string_view reason, Fallbacks& fallbacks,
                              std::span<const uint32_t> places) const {
  std::vector<NodeId> nodes;
  for (const uint32_t place : places) {
    if (place < unit.nodes.size()) nodes.push_back(unit.nodes[place]);
  }
  // An alias is offered with its neighbours whatever is recorded of it.
  std::erase_if(nodes, [&](NodeId id) { return graph().nodes[id].op->Is(kAlias); });
  if (nodes.empty()) nodes = unit.nodes;
  // Integer weights may be all that the kernel minds, so the rest is first tried without them.
  const auto has_integer_weights = [&](NodeId id) {
    return placement.FormOf(id) == Form::kIntegerWeights;
  };
  const bool blame_weights = std::ranges::any_of(nodes, has_integer_weights);
  for (const NodeId id : nodes) {
    if (blame_weights && !has_integer_weights(id)) continue;
    const Node& node = graph().nodes[id];
    const FallbackKey key{unit.device, node.origin, placement.FormOf(id)};
    const auto earlier = fallbacks.find(key);
    if (earlier != fallbacks.end() && (unit.fused || !earlier->second.only_fused)) continue;
    fallbacks[key] = {unit.fused, core::Describe(graph(), node), std::string(reason)};
  }
}

}  // namespace tenon::core
