#include "core/runtime/program.h"

#include <algorithm>
#include <unordered_set>

#include "core/graph/defaults.h"
#include "core/ops/infer.h"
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

void ArmForCompile(Stop& stop, const CompileOptions& options) {
  std::function<bool()> wants_out;
  if (const ProgressCallback& progress = options.progress; progress.call != nullptr)
    wants_out = [progress] {
      return progress.call(progress.user.get(), "compiling the graph", 0) != 0;
    };
  stop.Arm("compile", options.compile_timeout_ms, std::move(wants_out));
}

Program::~Program() {
  try {
    if (first_ != nullptr && !replaces_defaults_)
      target_->catalog->WarnOfUnusedOptions(target_->environment, target_->devices);
  } catch (const std::exception&) {
    return;  // Only a warning is lost.
  }
}

StatusOr<std::shared_ptr<Program>> Program::Compile(Graph graph, std::shared_ptr<Catalog> catalog,
                                                    const CompileOptions& options) {
  if (graph.outputs.empty()) return Invalid("the graph has no outputs");
  Stop stop;
  ArmForCompile(stop, options);
  auto program = std::make_shared<Program>();
  program->graph_ = std::move(graph);
  program->graph_.notes = nullptr;
  program->graph_.model = nullptr;
  TN_RETURN_IF_ERROR(ReplaceDefaults(program->graph_, options.replaced));
  TN_RETURN_IF_ERROR(program->ReadInterface(options));
  if (!program->defaults_.empty()) program->source_ = program->graph_;
  TN_ASSIGN_OR_RETURN(program->target_, Target::Open(std::move(catalog), options));
  // Not sooner: the runtime would remember a plugin whose loading was cut short as broken.
  const Stop::Scope stoppable(stop);
  TN_RETURN_IF_ERROR(stop.Conclude(program->OptimizeAndPlace()));
  for (const Space& space : program->target_->spaces)
    space.account->peak = space.account->bytes.load();
  return program;
}

StatusOr<std::shared_ptr<Program>> Program::Replacing(const std::vector<uint32_t>& chosen) {
  TN_ASSIGN_OR_RETURN(const auto lock, LockUnlessStopped(target_->compiling));
  for (const auto& [key, earlier] : replacing_) {
    if (key == chosen) return earlier;
  }
  auto program = std::make_shared<Program>();
  program->replaces_defaults_ = true;
  program->target_ = target_;
  program->graph_ = source_;
  MakeDefaultsInputs(program->graph_, chosen);
  TN_RETURN_IF_ERROR(InferTypes(program->graph_));
  TN_RETURN_IF_ERROR(program->ReadInterface({}));
  std::ranges::copy(inputs_, program->inputs_.begin());
  TN_RETURN_IF_ERROR(program->OptimizeAndPlace());
  replacing_.emplace_front(chosen, program);
  if (replacing_.size() > kReplacingKept) replacing_.pop_back();
  return program;
}

Status Program::OptimizeAndPlace() {
  const TraceScope scope(target_->environment.trace.get(), "plan", "place and create");
  graph_.defaults.clear();
  ForgetRepeatedNames(graph_);
  Folder folder(target_->fold);
  TN_RETURN_IF_ERROR(
      Optimize(graph_, target_->catalog->ops(), target_->optimize ? &folder : nullptr));
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const TypeSpec& folded = graph_.type(graph_.outputs[i].value);
    if (folded.has_shape()) outputs_[i].type = folded;
  }
  if (std::ranges::any_of(inputs_, [](const Port& input) { return input.largest.has_value(); }))
    TN_RETURN_IF_ERROR(InferLargest());
  TN_ASSIGN_OR_RETURN(first_, Build({}, /*plan_ahead=*/true));
  return Ok();
}

Status Program::ReadInterface(const CompileOptions& options) {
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
    inputs_.push_back({graph_.values[id].name, graph_.type(id)});
  for (const Output& output : graph_.outputs)
    outputs_.push_back({output.name, graph_.NamedType(output.value)});
  for (const Default& each : graph_.defaults)
    defaults_.push_back({each.input.name, each.input.type});
  for (const auto& [name, dims] : options.max_shapes) {
    TN_ASSIGN_OR_RETURN(const size_t index, FindTensorInput(graph_, name));
    Port& input = inputs_[index];
    if (!AllKnown(dims) ||
        !input.type.IsCompatibleWith(TypeSpec::Tensor(input.type.dtype(), dims))) {
      return Invalid("input ", Quoted(name), " is ", input.type.ToString(),
                     ", so its largest shape cannot be ", DimsToString(dims));
    }
    input.largest = dims;
  }
  return Ok();
}

Status Program::InferLargest() {
  Graph graph = graph_;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].largest)
      graph.values[graph.inputs[i]].type =
          TypeSpec::Tensor(inputs_[i].type.dtype(), *inputs_[i].largest);
  }
  if (const Status status = InferTypes(graph); !status.ok())
    return Within(status, "at the largest shapes");
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const TypeSpec& type = graph.type(graph.outputs[i].value);
    if (type.has_shape()) outputs_[i].largest = type.dims();
  }
  for (size_t id = 0; id < graph_.values.size(); ++id)
    largest_.push_back(std::move(graph.values[id].type));
  return Ok();
}

Status Program::PlanAhead(Variant& variant) const {
  const Schedule& schedule = *variant.schedule;
  if (schedule.stages.empty() || schedule.stages[0].host_node != kNone) return Ok();
  const Stage& stage = schedule.stages[0];
  std::vector<Datum> datums(stage.keys.size());
  std::vector<const Datum*> keys;
  for (const Stage::Key& key : stage.keys) {
    const TypeSpec& declared = schedule.graph().type(key.value.id);
    const TypeSpec& type = declared.has_shape() || key.value.id >= std::ssize(largest_)
                               ? declared
                               : largest_[key.value.id];
    if (key.with_data || !type.has_shape()) return Ok();
    variant.is_bounded |= !declared.has_shape();
    keys.push_back(&(datums[keys.size()] = {TypeSpec::kTensor, type.dtype(), type.dims()}));
  }
  TN_ASSIGN_OR_RETURN(
      variant.foreseen,
      FindPlan({schedule, stage, keys, variant.denials, nullptr, variant.is_bounded}, *target_));
  return Ok();
}

StatusOr<std::shared_ptr<const Variant>> Program::Build(Denials denials, bool plan_ahead) {
  for (;;) {
    auto variant = std::make_shared<Variant>();
    variant->denials = denials;
    const Status status = [&]() -> Status {
      TN_ASSIGN_OR_RETURN(variant->schedule,
                          Schedule::Build(graph_, largest_, *target_, variant->denials));
      return plan_ahead ? PlanAhead(*variant) : Ok();
    }();
    if (status.ok()) return variant;
    if (CodeOf(status) != TN_UNSUPPORTED || variant->denials == denials) return status;
    denials = variant->denials;
  }
}

StatusOr<std::shared_ptr<const Variant>> Program::VariantFor(const ShapeKey& inputs) const {
  TN_ASSIGN_OR_RETURN(const auto lock, LockUnlessStopped(target_->compiling));
  const auto found = std::find_if(refined_.begin(), refined_.end(),
                                  [&](const auto& entry) { return entry.first == inputs; });
  return found != refined_.end() ? found->second : first_;
}

StatusOr<std::shared_ptr<const Variant>> Program::Refine(Denials denials, const ShapeKey& inputs) {
  TN_ASSIGN_OR_RETURN(const auto lock, LockUnlessStopped(target_->compiling));
  const auto same_nodes = [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.only_fused == b.second.only_fused;
  };
  std::shared_ptr<const Variant> variant;
  for (const auto& [key, earlier] : refined_) {
    if (std::equal(denials.begin(), denials.end(), earlier->denials.begin(), earlier->denials.end(),
                   same_nodes))
      variant = earlier;
  }
  if (variant == nullptr) {
    TN_ASSIGN_OR_RETURN(variant, Build(std::move(denials), /*plan_ahead=*/false));
  }
  refined_.emplace_front(inputs, variant);
  if (refined_.size() > kRefinementsKept) refined_.pop_back();
  return variant;
}

Denials Program::AllDenials() const {
  const std::lock_guard lock(target_->compiling);
  Denials all;
  for (const auto& [key, variant] : refined_)
    all.insert(variant->denials.begin(), variant->denials.end());
  all.insert(first_->denials.begin(), first_->denials.end());
  return all;
}

}  // namespace tenon::core
