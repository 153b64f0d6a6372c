#include "core/runtime/execution/local_executor.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "core/passes/optimize.h"

namespace tenon::core {
namespace {

constexpr size_t kVariantsKept = 4;

bool IsBorrowed(const RuntimeValue& value) {
  return value.block != nullptr && value.block->borrowed && value.device() == nullptr;
}

}  // namespace

LocalExecutor::LocalExecutor(std::shared_ptr<CompiledGraph> program)
    : Executor(program->signature(), program->target().run_timeout_ms),
      program_(std::move(program)),
      workspace_(program_->target(), stop_, random_state_) {
  if (!program_->state().entries.empty()) state_.emplace(*program_, workspace_);
}

Status LocalExecutor::Feed() {
  if (!state_) return Ok();
  TN_ASSIGN_OR_RETURN(feed_, state_->Feed(inputs_.values()));
  return Ok();
}

// Folds a copy of the graph, with the inputs that a plan would read as constants.
StatusOr<TypeSpec> LocalExecutor::InferOutputType(uint32_t index) {
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<CompiledGraph> program, ProgramForInputs());
  TN_RETURN_IF_ERROR(Feed());
  Graph graph = program->graph();
  graph.outputs = {graph.outputs[index]};
  const std::vector<ValueId> inputs = std::exchange(graph.inputs, {});
  const std::vector<Stage>& stages = program->first()->schedule->stages;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Value& value = graph.values[inputs[i]];
    const RuntimeValue& bound = Input(i);
    if (bound.is_tensor()) value.type = bound.type();
    const bool read = std::ranges::any_of(stages, [&](const Stage& stage) {
      const auto local = stage.indices.find(inputs[i]);
      return local != stage.indices.end() && stage.plan_time[local->second];
    });
    if (!read) {
      graph.inputs.push_back(inputs[i]);
      continue;
    }
    TN_ASSIGN_OR_RETURN(const RuntimeValue host, CopyToHost(bound));
    TN_ASSIGN_OR_RETURN(value.constant, Tensor::Copy(host.dtype, host.dims, host.data()));
  }
  Folder folder(workspace_.target.evaluate);
  TN_RETURN_IF_ERROR(Optimize(graph, workspace_.target.catalog->ops(), &folder));
  return graph.type(graph.outputs[0].value);
}

StatusOr<std::shared_ptr<CompiledGraph>> LocalExecutor::ProgramForInputs() const {
  if (inputs_.replaced().empty()) return program_;
  return program_->Replacing(inputs_.replaced());
}

Status LocalExecutor::ChooseVariant() {
  TN_ASSIGN_OR_RETURN(std::shared_ptr<CompiledGraph> program, ProgramForInputs());
  if (program != running_) {
    frames_.clear();
    running_ = std::move(program);
    needs_variant_ = true;
  }
  std::swap(input_key_, earlier_key_);
  input_key_.clear();
  for (size_t i = 0; i < CountInputs(); ++i)
    AppendToKey(input_key_, Input(i).dtype, Input(i).dims, nullptr);
  if (!needs_variant_ && input_key_ == earlier_key_) return Ok();
  needs_variant_ = true;
  TN_ASSIGN_OR_RETURN(const auto variant, running_->VariantFor(input_key_));
  Use(variant);
  needs_variant_ = false;
  return Ok();
}

void LocalExecutor::Use(const std::shared_ptr<const Variant>& variant) {
  const auto found = std::ranges::find(frames_, variant, &Placed::variant);
  if (found != frames_.end() && found == frames_.begin()) return;
  if (found != frames_.end()) {
    frames_.splice(frames_.begin(), frames_, found);
  } else {
    frames_.emplace_front(variant, workspace_);
    if (frames_.size() > kVariantsKept) frames_.pop_back();
  }
  workspace_.plans = &variant->plans;
  workspace_.fallbacks = variant->fallbacks;
}

Status LocalExecutor::Execute() {
  const Environment& environment = workspace_.target.environment;
  Count(environment.counters->runs);
  const TraceScope scope(environment.trace.get(), "run", "run");
  // A failure, or the heap running out, may stick to a queue and leaves bindings half made.
  absl::Cleanup recover = [&] {
    Trim();
    if (state_) state_->EndRun(/*committed=*/false);
  };
  const Stop::Scope stoppable(stop_);
  TN_RETURN_IF_ERROR(Feed());
  TN_RETURN_IF_ERROR(stop_.Conclude(RunAnyVariant()));
  if (state_) {
    TN_RETURN_IF_ERROR(state_->Commit());
    state_->EndRun(/*committed=*/true);
  }
  std::move(recover).Cancel();
  return Ok();
}

// A run that meets a kernel that declines starts again on a new placement. It has had no effect but
// to write past the length of the state, where it will now write the same.
Status LocalExecutor::RunAnyVariant() {
  if (inputs_.TakeChange() || needs_variant_ || state_) TN_RETURN_IF_ERROR(ChooseVariant());
  for (const RandomState at_start = random_state_;; random_state_ = at_start) {
    Status status = RunFrame();
    status.Update(workspace_.FinishAll());
    frames_.front().frame.Clear();
    if (status.ok() || CodeOf(status) != TN_UNSUPPORTED ||
        workspace_.fallbacks == frames_.front().variant->fallbacks)
      return status;
    workspace_.target.environment.log.Write(TN_LOG_INFO,
                                            Cat("placing again, since ", MessageOf(status)));
    TN_ASSIGN_OR_RETURN(const auto variant, running_->Refine(workspace_.fallbacks, input_key_));
    Use(variant);
  }
}

bool LocalExecutor::OverlapsAnInput(const RuntimeValue& destination) const {
  const auto start = reinterpret_cast<uintptr_t>(destination.data());
  return std::ranges::any_of(inputs_.values(), [&](const std::optional<RuntimeValue>& input) {
    const auto other = reinterpret_cast<uintptr_t>(input->data());
    return !input->is_tensor() ||
           (start < other + input->bytes() && other < start + destination.bytes());
  });
}

Status LocalExecutor::RunFrame() {
  TN_RETURN_IF_ERROR(workspace_.OpenQueues());
  Frame& frame = frames_.front().frame;
  frame.destinations.resize(running_->graph().outputs.size());
  bool overlaps = false;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const std::optional<RuntimeValue>& destination = outputs_[i].destination;
    const bool in_place = destination && OverlapsAnInput(*destination);
    overlaps |= in_place;
    frame.destinations[i].Clear();
    if (destination && !in_place) frame.destinations[i] = *destination;
  }
  for (size_t i = 0; i < CountInputs(); ++i) {
    const RuntimeValue& input = Input(i);
    if (input.dtype == TN_BOOL) {
      TN_ASSIGN_OR_RETURN(const RuntimeValue strict, WithStrictBools(input));
      frame.SetInput(i, strict);
    } else {
      frame.SetInput(i, input);
    }
  }
  TN_RETURN_IF_ERROR(frame.Run());
  if (overlaps) TN_RETURN_IF_ERROR(workspace_.FinishAll());
  // A result may be an input's own memory, so those are set aside before any destination is
  // written.
  for (size_t i = 0; i < running_->state().entries.size(); ++i) {
    state_->result(i) = frame.output(outputs_.size() + i);
    TN_RETURN_IF_ERROR(Detach(state_->result(i), state_->pool(i)));
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    OutputState& output = outputs_[i];
    output.result = frame.output(i);
    if (!output.destination || (overlaps && output.result.block != output.destination->block)) {
      const std::optional<Dims>& largest = running_->signature().outputs[i].largest;
      if (largest && output.pool.empty() && IsBorrowed(output.result)) {
        TN_RETURN_IF_ERROR(
            output.pool.Reserve(workspace_.target.spaces[kHostSpace],
                                ByteSize(output.result.dtype, ElementCount(*largest))));
      }
      TN_RETURN_IF_ERROR(Detach(output.result, output.pool));
    }
  }
  for (size_t i = 0; i < outputs_.size(); ++i)
    TN_RETURN_IF_ERROR(Deliver(i, RuntimeValue(outputs_[i].result)));
  return Ok();
}

// A result must not change when the caller writes to an input, nor let the caller change a
// constant.
Status LocalExecutor::Detach(RuntimeValue& value, BlockPool& pool) {
  if (!value.is_tensor()) {
    std::vector<RuntimeValue> items(value.items->begin(), value.items->end());
    for (RuntimeValue& item : items) TN_RETURN_IF_ERROR(Detach(item, pool));
    value = RuntimeValue::Container(value.kind, value.dtype, std::move(items));
  } else if (IsBorrowed(value)) {
    const RuntimeValue borrowed = value;
    TN_RETURN_IF_ERROR(workspace_.Allocate(kHostSpace, pool, value));
    return workspace_.Copy(borrowed, value);
  }
  return Ok();
}

Status LocalExecutor::Deliver(size_t index, const RuntimeValue& made) {
  OutputState& output = outputs_[index];
  if (output.destination) {
    TN_RETURN_IF_ERROR(CheckDestination(index, made));
    output.result = *output.destination;
    return made.block == output.result.block ? Ok() : workspace_.Copy(made, output.result);
  }
  if (made.device() == nullptr || output.keep_on_device) return Ok();
  if (output.pool.empty() && frames_.front().variant->is_bounded) {
    TN_RETURN_IF_ERROR(
        output.pool.Reserve(workspace_.target.spaces[kHostSpace], made.block->memory->bytes));
  }
  // Unlike Workspace::Allocate, this need not wait: queued work can use a block of this pool only
  // as an input, and then the binding keeps it.
  output.result.Clear();
  TN_ASSIGN_OR_RETURN(output.result.block,
                      output.pool.Acquire(workspace_.target.spaces[kHostSpace], made.bytes()));
  return workspace_.Copy(made, output.result);
}

void LocalExecutor::Trim() {
  workspace_.Drain();
  frames_.clear();
  workspace_.CloseQueues();
  workspace_.FreeArenas();
  for (OutputState& output : outputs_) output.pool.Clear();
  needs_variant_ = true;
}

}  // namespace tenon::core
