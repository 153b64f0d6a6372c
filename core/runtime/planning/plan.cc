#include "core/runtime/planning/plan.h"

#include <algorithm>

#include "core/ops/infer.h"
#include "core/system/stop.h"

namespace tenon::core {
namespace {

constexpr size_t kPlansKept = 16;

class Planner {
 public:
  Planner(const PlanRequest& request, Target& target, const Plan* previous, Plan& plan)
      : request_(request),
        stage_(request.stage),
        graph_(request.schedule.graph()),
        target_(target),
        plan_(plan),
        previous_(previous) {}

  Status Run() {
    plan_.graph = &graph_;
    plan_.types.resize(stage_.indices.size());
    plan_.planned.resize(stage_.indices.size());
    TN_RETURN_IF_ERROR(ReadKeys());
    for (const Stage::Inference& inference : stage_.inferences) {
      if (inference.evaluated) TN_RETURN_IF_ERROR(CheckStop());
      const Status status = Infer(inference);
      if (!status.ok()) return Within(status, Describe(graph_, *inference.node));
    }
    for (const Stage::Inference& check : stage_.checks) {
      const Status status = Infer(check);
      if (!status.ok()) return Within(status, Describe(graph_, *check.node));
    }
    TN_RETURN_IF_ERROR(PrepareKernels());
    return PlanMemory(stage_, target_, request_.is_largest, request_.largest, plan_);
  }

 private:
  Status ReadKeys() {
    for (size_t i = 0; i < stage_.keys.size(); ++i) {
      const StageValue value = stage_.keys[i].value;
      const RuntimeValue& given = *request_.keys[i];
      plan_.types[value.index] = given.is_tensor() ? given.type() : graph_.type(value.id);
      if (stage_.keys[i].with_data) {
        TN_ASSIGN_OR_RETURN(plan_.planned[value.index],
                            Tensor::Copy(given.dtype, given.dims, given.data()));
      }
    }
    return Ok();
  }

  Status Infer(const Stage::Inference& inference) {
    const Node& node = *inference.node;
    operands_.clear();
    for (const StageValue input : inference.inputs) {
      operands_.push_back(input.id == kNone ? Operand()
                                            : Operand{&plan_.type(input), plan_.data(input)});
    }
    types_.assign(inference.outputs.size(), TypeSpec());
    TN_RETURN_IF_ERROR(InferNode(node, operands_, types_));
    if (inference.evaluated) TN_RETURN_IF_ERROR(Evaluate(inference));
    for (size_t i = 0; i < types_.size(); ++i) {
      if (inference.outputs[i].index == kNone) continue;
      if (!stage_.dynamic && !types_[i].has_shape()) {
        return Internal("inference gave ", types_[i].ToString(), " for output ", i,
                        " although every input's shape is known");
      }
      plan_.types[inference.outputs[i].index] = std::move(types_[i]);
    }
    return Ok();
  }

  // Plans are not charged for what they hold, which is small unless a model sets out to abuse that.
  Status CheckResultsFitTheBudget() const {
    const uint64_t budget = target_.spaces[kHostSpace].account->budget;
    for (const TypeSpec& type : types_) {
      if (type.has_shape() && ByteSize(type.dtype(), type.count()) > budget)
        return OutOfMemory("host: ", type.ToString(), " is past the memory budget of ", budget);
    }
    return Ok();
  }

  Status Evaluate(const Stage::Inference& inference) {
    const Node& node = *inference.node;
    const auto unchanged = [&](StageValue input) {
      return input.index == kNone ||
             plan_.planned[input.index].SameAs(previous_->planned[input.index]);
    };
    std::vector<Tensor> results;
    if (node.op->Is(kShapeOnly)) {
      results.push_back(EvaluateShapeQuery(node, *operands_[0].type));
    } else if (previous_ != nullptr && std::ranges::all_of(inference.inputs, unchanged)) {
      for (const StageValue output : inference.outputs) {
        if (output.index != kNone) plan_.planned[output.index] = previous_->planned[output.index];
      }
    } else {
      TN_RETURN_IF_ERROR(CheckResultsFitTheBudget());
      absl::InlinedVector<const Tensor*, 8> inputs;
      for (const Operand& operand : operands_) inputs.push_back(operand.data);
      TN_ASSIGN_OR_RETURN(results, target_.evaluate(node, inputs, types_));
    }
    for (size_t i = 0; i < results.size(); ++i) {
      if (inference.outputs[i].index != kNone)
        plan_.planned[inference.outputs[i].index] = std::move(results[i]);
    }
    return Ok();
  }

  // All are tried, so that one new placement can take in every refusal.
  Status PrepareKernels() {
    plan_.prepared.resize(stage_.steps.size());
    Status refusal;
    for (size_t i = 0; i < stage_.steps.size(); ++i) {
      const Step& step = stage_.steps[i];
      const auto has_work = [&](int slot) {
        return slot != kNone && plan_.type(stage_.slots[slot].value).count() != 0;
      };
      if (step.kind != Step::kKernel || std::ranges::none_of(step.outputs, has_work)) continue;
      const Unit& unit = stage_.units[step.index];
      std::vector<uint32_t> handed_back;
      Status status = Prepare(step, plan_.prepared[i], handed_back);
      if (status.ok()) continue;
      const bool declined = CodeOf(status) == TN_UNSUPPORTED;
      if (declined)
        request_.schedule.RecordFallback(unit, MessageOf(status), request_.fallbacks, handed_back);
      refusal =
          target_.devices[unit.device]->Note(Within(status, request_.schedule.Describe(unit)));
      if (!declined) break;
    }
    return refusal;
  }

  Status Prepare(const Step& step, std::shared_ptr<const Prepared>& prepared,
                 std::vector<uint32_t>& handed_back) {
    const Unit& unit = stage_.units[step.index];
    const Space& space = target_.space_for(unit.device);
    const auto check_size = [&](uint64_t bytes) {
      return bytes <= space.max_buffer_bytes
                 ? Ok()
                 : Unsupported("it needs ", bytes, " bytes, past the largest buffer of ",
                               space.max_buffer_bytes);
    };
    for (const SlotIds* slots : {&step.inputs, &step.outputs}) {
      for (const int slot : *slots) {
        if (slot == kNone || space.device == nullptr || stage_.slots[slot].role == Slot::kUnread)
          continue;
        const TypeSpec& type = plan_.type(stage_.slots[slot].value);
        if (type.has_shape()) TN_RETURN_IF_ERROR(check_size(ByteSize(type.dtype(), type.count())));
      }
    }
    key_.clear();
    for (const StageValue input : unit.inputs) {
      if (input.index == kNone) continue;
      const TypeSpec& type = plan_.type(input);
      AppendToKey(key_, type.dtype(), type.dims(),
                  stage_.plan_time[input.index] ? plan_.data(input)->data() : nullptr);
    }
    std::optional<View> view;
    const KernelSite site{target_.devices[unit.device], target_.environment, space, target_.weights,
                          unit.fused ? &handed_back : nullptr};
    TN_ASSIGN_OR_RETURN(prepared, unit.kernel->Prepare(site, key_, step.outputs.size(), [&] {
      return request_.schedule.Show(unit, view.emplace([this](ValueId id) { return FactsOf(id); }));
    }));
    for (const tn_output_plan& output : prepared->outputs)
      TN_RETURN_IF_ERROR(check_size(output.bytes));
    return check_size(prepared->scratch_bytes);
  }

  ValueFacts FactsOf(ValueId id) const {
    if (graph_.values[id].constant) return request_.schedule.placement.FactsOf(id, false);
    const StageValue value{id, stage_.indices.at(id)};
    ValueFacts facts = request_.schedule.placement.FactsOf(id, stage_.plan_time[value.index]);
    facts.type = &plan_.type(value);
    facts.data = plan_.data(value);
    return facts;
  }

  const PlanRequest& request_;
  const Stage& stage_;
  const Graph& graph_;
  Target& target_;
  Plan& plan_;
  const Plan* previous_;
  // Kept for their memory.
  std::vector<Operand> operands_;
  std::vector<TypeSpec> types_;
  ShapeKey key_;
};

}  // namespace

void MakeKey(const Stage& stage, std::span<const RuntimeValue* const> keys, ShapeKey& key) {
  key.clear();
  for (size_t i = 0; i < keys.size(); ++i) {
    AppendToKey(key, keys[i]->dtype, keys[i]->dims,
                stage.keys[i].with_data ? keys[i]->data() : nullptr);
  }
}

StatusOr<std::shared_ptr<const Plan>> PlanCache::Find(const PlanRequest& request, Target& target) {
  auto plan = std::make_shared<Plan>();
  MakeKey(request.stage, request.keys, plan->key);
  if (request.largest != nullptr && request.largest->key == plan->key)
    return request.largest->shared_from_this();
  auto& plans = plans_[&request.stage];
  const auto found = std::ranges::find(plans, plan->key, &Plan::key);
  if (found != plans.end()) {
    plans.splice(plans.begin(), plans, found);
    return plans.front();
  }
  const TraceScope scope(target.environment.trace.get(), "plan", "plan");
  const Plan* previous = plans.empty() ? nullptr : plans.front().get();
  TN_RETURN_IF_ERROR(Planner(request, target, previous, *plan).Run());
  Count(target.environment.counters->plans);
  plans.push_front(plan);
  if (plans.size() > kPlansKept) plans.pop_back();
  return plan;
}

}  // namespace tenon::core
