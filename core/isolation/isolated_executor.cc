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
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, program_->Host());
  if (worker != host_.lock()) {
    if (holds_state_)
      return MakeError(TN_DEVICE_LOST, {"the state was lost with the worker process: reset it"});
    host_ = worker;
    runs_ = 0;
  }
  uint64_t length = 0;
  const auto write_rest = std::move(call.write);
  call.write = [&](Writer& out) {
    out(program_->number(), number_, runs_);
    write_rest(out);
  };
  const auto read_rest = std::move(call.read);
  call.read = [&](Reader& in) {
    in(length);
    return read_rest(in);
  };
  call.progress = program_->options().progress;
  TN_RETURN_IF_ERROR(PerformOnDevices(*worker, call, program_->options()));
  state_length_ = length;
  return Ok();
}

Status IsolatedExecutor::PerformWithInputs(Call call) {
  std::vector<HostValue> inputs;
  for (const std::optional<RuntimeValue>& input : inputs_.values()) {
    TN_ASSIGN_OR_RETURN(const RuntimeValue on_host, CopyToHost(*input));
    inputs.push_back(on_host.ToHostValue());
  }
  const auto write_rest = std::move(call.write);
  call.write = [&](Writer& out) {
    out(inputs_.replaced(), inputs);
    write_rest(out);
  };
  return Perform(std::move(call));
}

Status IsolatedExecutor::Reset() {
  const bool held = std::exchange(holds_state_, false);
  Status status = Perform({Kind::kResetState, "while resetting the state", From(), Into()});
  holds_state_ = held && !status.ok();
  return status;
}

Status IsolatedExecutor::Truncate(uint64_t length) {
  return Perform({Kind::kTruncateState, "while truncating the state", From(length), Into()});
}

StatusOr<RuntimeValue> IsolatedExecutor::Get(uint32_t index) {
  HostValue value;
  const auto read = [&](Reader& in) -> Status {
    if (!in(value)) return Ok();
    TN_ASSIGN_OR_RETURN(value, DeepCopy(value));
    return Ok();
  };
  TN_RETURN_IF_ERROR(Perform({Kind::kGetState, "while reading the state", From(index), read}));
  return RuntimeValue::FromHost(value);
}

Status IsolatedExecutor::Set(uint32_t index, const RuntimeValue& value) {
  TN_ASSIGN_OR_RETURN(const RuntimeValue on_host, CopyToHost(value));
  const HostValue sent = on_host.ToHostValue();
  TN_RETURN_IF_ERROR(
      Perform({Kind::kSetState, "while setting the state", From(index, sent), Into()}));
  holds_state_ = true;
  return Ok();
}

StatusOr<TypeSpec> IsolatedExecutor::InferOutputType(uint32_t index) {
  TypeSpec type;
  TN_RETURN_IF_ERROR(
      PerformWithInputs({Kind::kOutputType, "while inferring types", From(index), Into(type)}));
  return type;
}

Status IsolatedExecutor::Execute() {
  auto random_state = random_state_;
  const auto read = [&](Reader& in) -> Status {
    std::vector<HostValue> values;
    uint64_t nanoseconds = 0;
    in(random_state, values, nanoseconds);
    program_->NoteRun(nanoseconds);
    in.Require(values.size() == outputs_.size());
    for (size_t i = 0; in.ok() && i < values.size(); ++i) {
      const TypeSpec& type = program_->signature().outputs[i].type;
      in.Require(!type.is_tensor() || values[i].tensor.dtype() == type.dtype());
    }
    return in.ok() ? TakeResults(values) : Ok();
  };
  const Stop::Scope stoppable(stop_);
  const uint64_t length_before = state_length_;
  Status status = stop_.Conclude(
      PerformWithInputs({Kind::kRun, "during a run", From(timeout_ms_, random_state_), read}));
  if (!status.ok()) {
    state_length_ = length_before;  // The worker takes the run back when it sees `runs_`.
    return status;
  }
  random_state_ = random_state;
  ++runs_;
  holds_state_ = !program_->signature().states.empty();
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
  if (holds_state_) {
    const std::shared_ptr<Worker> worker = host_.lock();
    if (worker != nullptr && worker->IsUsable())
      Perform({Kind::kTrim, "while trimming", From(), Into()}).IgnoreError();
  } else if (const std::shared_ptr<Worker> worker = std::exchange(host_, {}).lock()) {
    worker->Release(number_);
    worker->CloseIdleChannels();
  }
}

}  // namespace tenon::core
