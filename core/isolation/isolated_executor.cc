#include "core/isolation/isolated_executor.h"

#include <cstring>

#include "core/runtime/memory/queue.h"

namespace tenon::core {
namespace {

StatusOr<HostValue> DeepCopy(HostValue value) {
  if (const Tensor& tensor = value.tensor) {
    TN_ASSIGN_OR_RETURN(value.tensor, Tensor::Copy(tensor.dtype(), tensor.dims(), tensor.data()));
  }
  for (HostValue& item : value.items) {
    TN_ASSIGN_OR_RETURN(item, DeepCopy(item));
  }
  return value;
}

}  // namespace

IsolatedExecutor::~IsolatedExecutor() {
  if (const std::shared_ptr<Worker> worker = host_.lock()) worker->Release(number_);
}

Status IsolatedExecutor::Perform(Call call) {
  std::vector<HostValue> inputs;
  for (const std::optional<RuntimeValue>& input : inputs_.values()) {
    TN_ASSIGN_OR_RETURN(const RuntimeValue on_host, CopyToHost(*input));
    inputs.push_back(on_host.ToHostValue());
  }
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, program_->Host());
  host_ = worker;
  const auto write_rest = std::move(call.write);
  call.write = [&](Writer& out) {
    out(program_->number(), number_, inputs_.replaced(), inputs);
    write_rest(out);
  };
  call.progress = program_->options().progress;
  return PerformOnDevices(*worker, call, program_->options());
}

StatusOr<TypeSpec> IsolatedExecutor::InferOutputType(uint32_t index) {
  TypeSpec type;
  TN_RETURN_IF_ERROR(
      Perform({Kind::kOutputType, "while inferring types", From(index), Into(type)}));
  return type;
}

Status IsolatedExecutor::Execute() {
  auto random_state = random_state_;
  const auto read = [&](Reader& in) -> Status {
    std::vector<HostValue> values;
    in(random_state, values);
    in.Require(values.size() == outputs_.size());
    for (size_t i = 0; in.ok() && i < values.size(); ++i) {
      const TypeSpec& type = program_->signature().outputs[i].type;
      in.Require(!type.is_tensor() || values[i].tensor.dtype() == type.dtype());
    }
    return in.ok() ? TakeResults(values) : Ok();
  };
  const Stop::Scope stoppable(stop_);
  TN_RETURN_IF_ERROR(stop_.Conclude(
      Perform({Kind::kRun, "during a run", From(timeout_ms_, random_state_), read})));
  random_state_ = random_state;
  return Ok();
}

// Results leave the shared memory, where the next run, or a plugin gone wild, would overwrite them.
Status IsolatedExecutor::TakeResults(const std::vector<HostValue>& values) {
  for (size_t i = 0; i < values.size(); ++i) {
    OutputState& output = outputs_[i];
    const Tensor& tensor = values[i].tensor;
    if (!tensor || tensor.dtype() == TN_STRING) {
      TN_ASSIGN_OR_RETURN(const HostValue copy, DeepCopy(values[i]));
      output.result = RuntimeValue::FromHost(copy);
      continue;
    }
    output.result = {TypeSpec::kTensor, tensor.dtype(), tensor.dims()};
    if (output.destination) {
      TN_RETURN_IF_ERROR(CheckDestination(i, output.result));
      output.result = *output.destination;
    } else {
      TN_ASSIGN_OR_RETURN(output.result.block, output.pool.Acquire({}, tensor.bytes()));
    }
    if (tensor.bytes() > 0) std::memcpy(output.result.data(), tensor.data(), tensor.bytes());
  }
  return Ok();
}

void IsolatedExecutor::Trim() {
  for (OutputState& output : outputs_) output.pool.Clear();
  if (const std::shared_ptr<Worker> worker = std::exchange(host_, {}).lock()) {
    worker->Release(number_);
    worker->CloseIdleChannels();
  }
}

}  // namespace tenon::core
