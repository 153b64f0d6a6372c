#include "core/runtime/interface/executor.h"

#include <algorithm>

namespace tenon::core {

Status Executor::CheckOutputIndex(uint32_t index) const {
  if (index < outputs_.size()) return Ok();
  return Invalid("there is no output ", index, ": the program has ", outputs_.size());
}

Status Executor::BindOutput(uint32_t index, const RuntimeValue* value) {
  TN_RETURN_IF_ERROR(CheckOutputIndex(index));
  if (value == nullptr) {
    outputs_[index].destination.reset();
    return Ok();
  }
  const Port& port = signature_.outputs[index];
  if (!value->is_tensor() || value->device() != nullptr || value->dtype == TN_STRING ||
      (value->block != nullptr && !value->block->writable)) {
    return Invalid(
        "output ", Quoted(port.name),
        " can be bound only to a tensor of numbers that the application created or wrapped");
  }
  // A default may have decided the output's shape. If it is replaced, the run checks that.
  const bool any_shape = !inputs_.replaced().empty() && port.type.is_tensor();
  if (any_shape ? value->dtype != port.type.dtype() : !HasType(*value, port.type)) {
    return Invalid("output ", Quoted(port.name), " is ", port.type.ToString(),
                   ", and cannot be bound to ", value->type().ToString());
  }
  outputs_[index].destination = std::optional(*value);
  return Ok();
}

Status Executor::KeepOnDevice(uint32_t index, bool keep) {
  TN_RETURN_IF_ERROR(CheckOutputIndex(index));
  outputs_[index].keep_on_device = keep;
  return Ok();
}

StatusOr<TypeSpec> Executor::OutputType(uint32_t index) {
  TN_RETURN_IF_ERROR(CheckOutputIndex(index));
  TN_RETURN_IF_ERROR(inputs_.CheckAllBound());
  return InferOutputType(index);
}

Status Executor::Run() {
  TN_RETURN_IF_ERROR(inputs_.CheckAllBound());
  has_results_ = false;
  for (OutputState& output : outputs_) output.result.Clear();
  TN_RETURN_IF_ERROR(Execute());
  has_results_ = true;
  return Ok();
}

StatusOr<const RuntimeValue*> Executor::Result(uint32_t index) const {
  TN_RETURN_IF_ERROR(CheckOutputIndex(index));
  if (!has_results_) return Invalid("there is no output until a run has succeeded");
  return &outputs_[index].result;
}

StatusOr<State*> Executor::FindState() {
  if (!signature_.states.empty()) return &state();
  return Invalid("the program has no state: compile it with the option state:INPUT");
}

StatusOr<uint32_t> Executor::IndexOfState(std::string_view name) {
  TN_RETURN_IF_ERROR(FindState().status());
  const std::vector<Port>& states = signature_.states;
  const auto found = std::ranges::find(states, name, &Port::name);
  if (found != states.end()) return found - states.begin();
  return NotFound("there is no state ", Quoted(name), "; each is known by its input, such as ",
                  Quoted(states[0].name));
}

StatusOr<RuntimeValue> Executor::GetState(std::string_view name) {
  TN_ASSIGN_OR_RETURN(const uint32_t index, IndexOfState(name));
  return state().Get(index);
}

Status Executor::SetState(std::string_view name, const RuntimeValue& value) {
  TN_ASSIGN_OR_RETURN(const uint32_t index, IndexOfState(name));
  const TypeSpec& type = signature_.states[index].type;
  if (HasType(value, type)) return state().Set(index, value);
  return Invalid("state ", Quoted(name), " must be ", type.ToString(), ", and is ",
                 value.type().ToString());
}

Status Executor::CheckDestination(size_t index, const RuntimeValue& made) const {
  const std::optional<RuntimeValue>& destination = outputs_[index].destination;
  if (!destination || made.dims == destination->dims) return Ok();
  return Invalid("output ", Quoted(signature_.outputs[index].name), " is ", made.type().ToString(),
                 ", and is bound to ", destination->type().ToString());
}

}  // namespace tenon::core
