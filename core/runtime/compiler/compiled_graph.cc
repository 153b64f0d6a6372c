#include "core/runtime/compiler/compiled_graph.h"

#include <algorithm>
#include <unordered_set>

#include "core/graph/defaults.h"
#include "core/ops/infer.h"
#include "core/passes/decoding/last_step.h"
#include "core/passes/optimize.h"

namespace tenon::core {
namespace {

constexpr size_t kRefinementsKept = 16;
constexpr size_t kReplacingKept = 4;

// For the option "replace:INPUT".
Status ReplaceDefaults(Graph& graph, const std::set<std::string>& names) {
  if (names.empty()) return Ok();
  std::set<std::string> unknown = names;
  std::vector<uint32_t> chosen;
  for (uint32_t i = 0; i < graph.defaults.size(); ++i) {
    if (unknown.erase(graph.defaults[i].input.name) > 0) chosen.push_back(i);
  }
  if (!unknown.empty())
    return NotFound("there is no input ", Quoted(*unknown.begin()), " with a default to replace");
  MakeDefaultsInputs(graph, chosen);
  return InferTypes(graph);
}

StatusOr<size_t> FindTensorInput(const Graph& graph, const std::string& name) {
  std::vector<std::string> names;
  for (const ValueId id : graph.inputs) {
    if (graph.values[id].name != name) {
      names.push_back(Quoted(graph.values[id].name));
    } else if (graph.type(id).is_tensor()) {
      return names.size();
    } else {
      return Invalid("input ", Quoted(name), " is ", graph.type(id).ToString(),
                     ", which has no shape");
    }
  }
  if (std::ranges::any_of(graph.defaults, [&](auto& it) { return it.input.name == name; })) {
    return Invalid("a shape is given for ", Quoted(name), ", whose default is used; also set the ",
                   "option replace:", name, " to true");
  }
  return NotFound("a shape is given for ", Quoted(name), ", which is no input; the inputs are ",
                  Join(names, ", "));
}

// Models give one name to dimensions that need not be equal, so nothing may rely on the names.
void ForgetRepeatedNames(Graph& graph) {
  std::unordered_set<int64_t> seen;
  for (const ValueId id : graph.inputs) {
    TypeSpec& type = graph.values[id].type;
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (IsSymbol(type.dims()[axis]) && !seen.insert(type.dims()[axis]).second)
        type.SetDim(axis, kUnknown);
    }
  }
}

}  // namespace

CompiledGraph::~CompiledGraph() {
  try {
    if (first_ != nullptr && !replaces_defaults_)
      target_->catalog->WarnOfUnusedOptions(target_->environment, target_->devices);
  } catch (const std::exception&) {
    return;  // Only a warning is lost.
  }
}

StatusOr<std::shared_ptr<CompiledGraph>> CompiledGraph::Compile(Graph graph,
                                                                std::shared_ptr<Catalog> catalog,
                                                                const CompileOptions& options,
                                                                const PlacementWatcher& watcher) {
  if (graph.outputs.empty()) return Invalid("the graph has no outputs");
  Stop stop;
  ArmForCompile(stop, options);
  auto program = std::make_shared<CompiledGraph>();
  program->graph_ = std::move(graph);
  program->graph_.notes = nullptr;
  program->graph_.model = nullptr;
  TN_RETURN_IF_ERROR(ReplaceDefaults(program->graph_, options.replaced));
  TN_RETURN_IF_ERROR(program->ReadSignature(options));
  TN_ASSIGN_OR_RETURN(program->state_,
                      StateLayout::Declare(options, program->graph_, program->signature_));
  TN_RETURN_IF_ERROR(program->ReadLastSteps(options));
  if (!program->signature_.defaults.empty()) program->source_ = program->graph_;
  TN_ASSIGN_OR_RETURN(program->target_, Target::Open(std::move(catalog), options));
  // Not sooner: the runtime would remember a plugin whose loading was cut short as broken.
  const Stop::Scope stoppable(stop);
  TN_RETURN_IF_ERROR(stop.Conclude(program->OptimizeAndPlace(watcher)));
  for (const Space& space : program->target_->spaces)
    space.account->peak = space.account->bytes.load();
  return program;
}

StatusOr<std::shared_ptr<CompiledGraph>> CompiledGraph::Replacing(
    const std::vector<uint32_t>& chosen) {
  TN_ASSIGN_OR_RETURN(const auto lock, LockUnlessStopped(target_->compiling));
  for (const auto& [key, earlier] : replacing_) {
    if (key == chosen) return earlier;
  }
  auto program = std::make_shared<CompiledGraph>();
  program->replaces_defaults_ = true;
  program->target_ = target_;
  program->graph_ = source_;
  program->last_steps_ = last_steps_;
  MakeDefaultsInputs(program->graph_, chosen);
  TN_RETURN_IF_ERROR(InferTypes(program->graph_));
  TN_RETURN_IF_ERROR(program->ReadSignature({}));
  std::ranges::copy(signature_.inputs, program->signature_.inputs.begin());
  TN_RETURN_IF_ERROR(program->OptimizeAndPlace());
  replacing_.emplace_front(chosen, program);
  if (replacing_.size() > kReplacingKept) replacing_.pop_back();
  return program;
}

Status CompiledGraph::OptimizeGraph() {
  Folder folder(target_->fold);
  const auto is_claimed = [&](const OpDef& op) {
    return std::ranges::any_of(target_->devices, [&](const auto& device) {
      return device->backend().claims.contains(op.name);
    });
  };
  return Optimize(graph_, target_->catalog->ops(), target_->optimize ? &folder : nullptr,
                  is_claimed);
}

Status CompiledGraph::OptimizeAndPlace(const PlacementWatcher& watcher) {
  const TraceScope scope(target_->environment.trace.get(), "plan", "place and create");
  graph_.defaults.clear();
  ForgetRepeatedNames(graph_);
  TN_RETURN_IF_ERROR(OptimizeGraph());
  for (const auto& [output, axis] : last_steps_) {
    TN_RETURN_IF_ERROR(KeepLastStep(graph_, output, axis, target_->catalog->ops()));
    signature_.outputs[output].type.SetDim(axis, kUnknown);
  }
  const bool has_state = !state_.entries.empty();
  if (has_state) TN_RETURN_IF_ERROR(state_.ChooseForm(graph_, target_->catalog->ops()));
  if (state_.fixed || !last_steps_.empty()) TN_RETURN_IF_ERROR(OptimizeGraph());
  for (size_t i = 0; i < signature_.outputs.size(); ++i) {
    const TypeSpec& folded = graph_.type(graph_.outputs[i].value);
    if (folded.has_shape()) signature_.outputs[i].type = folded;
  }
  const auto is_bounded = [](const Port& input) { return input.largest.has_value(); };
  if (!has_state && std::ranges::any_of(signature_.inputs, is_bounded))
    TN_RETURN_IF_ERROR(InferLargest());
  TN_ASSIGN_OR_RETURN(first_, Build({}, /*plan_ahead=*/true, watcher));
  return Ok();
}

Status CompiledGraph::ReadSignature(const CompileOptions& options) {
  for (const auto& [name, dims] : options.shapes) {
    TN_ASSIGN_OR_RETURN(const size_t index, FindTensorInput(graph_, name));
    TypeSpec& type = graph_.values[graph_.inputs[index]].type;
    // The importer read older ops, such as Softmax, by the rank that the model declares.
    if (type.rank() >= 0 && type.rank() != std::ssize(dims)) {
      return Invalid("input ", Quoted(name), " is ", type.ToString(), ", and the shape ",
                     DimsToString(dims), " would change its rank");
    }
    type = TypeSpec::Tensor(type.dtype(), dims);
  }
  if (!options.shapes.empty()) TN_RETURN_IF_ERROR(InferTypes(graph_));
  for (const ValueId id : graph_.inputs)
    signature_.inputs.push_back({graph_.values[id].name, graph_.type(id)});
  for (const Output& output : graph_.outputs)
    signature_.outputs.push_back({output.name, graph_.NamedType(output.value)});
  for (const Default& each : graph_.defaults)
    signature_.defaults.push_back({each.input.name, each.input.type});
  for (const auto& [name, dims] : options.max_shapes) {
    TN_ASSIGN_OR_RETURN(const size_t index, FindTensorInput(graph_, name));
    Port& input = signature_.inputs[index];
    if (!AllKnown(dims) ||
        !input.type.IsCompatibleWith(TypeSpec::Tensor(input.type.dtype(), dims))) {
      return Invalid("input ", Quoted(name), " is ", input.type.ToString(),
                     ", so its largest shape cannot be ", DimsToString(dims));
    }
    input.largest = dims;
  }
  return Ok();
}

Status CompiledGraph::ReadLastSteps(const CompileOptions& options) {
  const std::vector<Port>& outputs = signature_.outputs;
  for (const auto& [name, given] : options.last_steps) {
    const auto output = std::ranges::find(outputs, name, &Port::name);
    if (output == outputs.end()) return NotFound("the option last_step:", name, " names no output");
    const StatusOr<int> axis = ResolveAxis(given, std::max(output->type.rank(), 0));
    if (!axis.ok()) {
      return Invalid("output ", Quoted(name), " is ", output->type.ToString(),
                     ", which has no axis ", given, " for last_step");
    }
    last_steps_.emplace_back(output - outputs.begin(), *axis);
  }
  return Ok();
}

Status CompiledGraph::InferLargest() {
  Graph graph = graph_;
  for (size_t i = 0; i < signature_.inputs.size(); ++i) {
    if (signature_.inputs[i].largest)
      graph.values[graph.inputs[i]].type =
          TypeSpec::Tensor(signature_.inputs[i].type.dtype(), *signature_.inputs[i].largest);
  }
  if (const Status status = InferTypes(graph); !status.ok())
    return Within(status, "at the largest shapes");
  for (size_t i = 0; i < signature_.outputs.size(); ++i) {
    const TypeSpec& type = graph.type(graph.outputs[i].value);
    if (type.has_shape()) signature_.outputs[i].largest = type.dims();
  }
  for (size_t id = 0; id < graph_.values.size(); ++id)
    largest_.push_back(std::move(graph.values[id].type));
  return Ok();
}

Status CompiledGraph::PlanAhead(Variant& variant) const {
  const Schedule& schedule = *variant.schedule;
  if (schedule.stages.empty() || schedule.stages[0].host_node != kNone) return Ok();
  const Stage& stage = schedule.stages[0];
  std::vector<RuntimeValue> values(stage.keys.size());
  std::vector<const RuntimeValue*> keys;
  for (const Stage::Key& key : stage.keys) {
    const TypeSpec& declared = schedule.graph().type(key.value.id);
    const TypeSpec& type = declared.has_shape() || key.value.id >= std::ssize(largest_)
                               ? declared
                               : largest_[key.value.id];
    if (key.with_data || !type.has_shape()) return Ok();
    variant.is_bounded |= !declared.has_shape();
    keys.push_back(&(values[keys.size()] = {TypeSpec::kTensor, type.dtype(), type.dims()}));
  }
  TN_ASSIGN_OR_RETURN(
      variant.first_plan,
      variant.plans.Find({schedule, stage, keys, variant.fallbacks, nullptr, variant.is_bounded},
                         *target_));
  return Ok();
}

StatusOr<std::shared_ptr<const Variant>> CompiledGraph::Build(Fallbacks fallbacks, bool plan_ahead,
                                                              const PlacementWatcher& watcher) {
  for (;;) {
    auto variant = std::make_shared<Variant>();
    variant->fallbacks = fallbacks;
    Status status = [&]() -> Status {
      UnplacedNodes unplaced;
      TN_ASSIGN_OR_RETURN(PlacementTree placed,
                          PlaceGraph(graph_, largest_, *target_, fallbacks, unplaced));
      if (watcher) watcher(*target_, placed, unplaced);
      if (!unplaced.empty()) return UnplacedError(*target_, unplaced);
      TN_ASSIGN_OR_RETURN(variant->schedule,
                          Schedule::Build(std::move(placed), *target_, variant->fallbacks));
      return plan_ahead ? PlanAhead(*variant) : Ok();
    }();
    if (status.ok()) return variant;
    if (CodeOf(status) != TN_UNSUPPORTED || variant->fallbacks == fallbacks) return status;
    fallbacks = variant->fallbacks;
  }
}

StatusOr<std::shared_ptr<const Variant>> CompiledGraph::VariantFor(const ShapeKey& inputs) const {
  TN_ASSIGN_OR_RETURN(const auto lock, LockUnlessStopped(target_->compiling));
  const auto found = std::ranges::find(refined_, inputs, &decltype(refined_)::value_type::first);
  return found != refined_.end() ? found->second : first_;
}

StatusOr<std::shared_ptr<const Variant>> CompiledGraph::Refine(Fallbacks fallbacks,
                                                               const ShapeKey& inputs) {
  TN_ASSIGN_OR_RETURN(const auto lock, LockUnlessStopped(target_->compiling));
  const auto same_nodes = [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.only_fused == b.second.only_fused;
  };
  std::shared_ptr<const Variant> variant;
  for (const auto& [key, earlier] : refined_) {
    if (std::ranges::equal(fallbacks, earlier->fallbacks, same_nodes)) variant = earlier;
  }
  if (variant == nullptr) {
    TN_ASSIGN_OR_RETURN(variant, Build(std::move(fallbacks), /*plan_ahead=*/false));
  }
  refined_.emplace_front(inputs, variant);
  if (refined_.size() > kRefinementsKept) refined_.pop_back();
  return variant;
}

Fallbacks CompiledGraph::AllFallbacks() const {
  const std::lock_guard lock(target_->compiling);
  Fallbacks all;
  for (const auto& [key, variant] : refined_)
    all.insert(variant->fallbacks.begin(), variant->fallbacks.end());
  all.insert(first_->fallbacks.begin(), first_->fallbacks.end());
  return all;
}

}  // namespace tenon::core
