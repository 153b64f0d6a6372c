#include "core/runtime/execution/frame.h"

#include <cstring>

#include "core/runtime/execution/control_flow.h"
#include "core/runtime/execution/planned_runner.h"

namespace tenon::core {

Frame::Frame(const Schedule& schedule, Workspace& workspace, const Plan* largest)
    : schedule_(schedule), workspace_(workspace), values_(schedule.num_crossing) {
  const Graph& graph = schedule.graph();
  std::vector<bool> given(graph.values.size());
  for (const ValueId id : graph.inputs) given[id] = true;
  for (ValueId id = 0; id < std::ssize(graph.values); ++id) {
    if (schedule.crossing[id] == kNone || given[id]) continue;
    if (graph.values[id].constant) {
      constants_.push_back(id);
    } else {
      results_.push_back(schedule.crossing[id]);
    }
  }
  for (const Stage& stage : schedule.stages) {
    if (stage.host_node != kNone) {
      stages_.push_back(MakeControlFlow(stage, *this));
    } else {
      stages_.push_back(
          std::make_unique<PlannedRunner>(stage, *this, stages_.empty() ? largest : nullptr));
    }
  }
}

void Frame::Set(ValueId id, const RuntimeValue& given) {
  const TypeSpec& type = schedule_.graph().type(id);
  const bool is_optional = given.kind == TypeSpec::kOptional;
  if (type.kind() == TypeSpec::kOptional && !is_optional) {
    value(id) = RuntimeValue::Container(TypeSpec::kOptional, given.dtype, {given});
  } else if (type.kind() != TypeSpec::kOptional && is_optional && !given.items->empty()) {
    value(id) = RuntimeValue((*given.items)[0]);
  } else {
    value(id) = given;
  }
}

Status Frame::SetRandomState() {
  RuntimeValue& state = value(schedule_.graph().random_state);
  state.dtype = TN_I64;
  state.dims = {2};
  TN_RETURN_IF_ERROR(workspace_.Allocate(kHostSpace, random_pool_, state));
  std::memcpy(state.data(), workspace_.random_state.data(), sizeof workspace_.random_state);
  ++workspace_.random_state[1];
  return Ok();
}

Status Frame::Run() {
  for (; !constants_.empty(); constants_.pop_back()) {
    TN_ASSIGN_OR_RETURN(const Tensor aligned,
                        schedule_.graph().values[constants_.back()].constant.Aligned());
    value(constants_.back()) = RuntimeValue::Borrowing(aligned);
  }
  for (const int place : results_) values_[place].Clear();
  if (schedule_.graph().random_state != kNone) TN_RETURN_IF_ERROR(SetRandomState());
  for (const std::unique_ptr<StageRunner>& stage : stages_) {
    TN_RETURN_IF_ERROR(workspace_.AwaitUploads());
    TN_RETURN_IF_ERROR(stage->Run());
  }
  return Ok();
}

void Frame::Clear() {
  for (const ValueId id : schedule_.graph().inputs) value(id).Clear();
  for (const int place : results_) values_[place].Clear();
}

}  // namespace tenon::core
