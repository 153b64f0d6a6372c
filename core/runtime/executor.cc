#include "core/runtime/executor.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "core/passes/optimize.h"

namespace tenon::core {
namespace {

constexpr size_t kVariantsKept = 4;

bool IsBorrowed(const Datum& datum) {
  return datum.block != nullptr && datum.block->borrowed && datum.device() == nullptr;
}

}  // namespace

Executor::Executor(std::shared_ptr<Program> program)
    : program_(std::move(program)),
      workspace_(program_->target()),
      timeout_ms_(program_->target().run_timeout_ms),
      inputs_(program_->inputs(), program_->defaults()),
      outputs_(program_->outputs().size()) {}

Status Executor::BindOutput(uint32_t index, const Datum* datum) {
  TN_RETURN_IF_ERROR(inputs_.CheckOutput(program_->outputs(), index, datum));
  outputs_[index].destination = datum != nullptr ? std::optional(*datum) : std::nullopt;
  return Ok();
}

Status Executor::KeepOnDevice(uint32_t index, bool keep) {
  TN_RETURN_IF_ERROR(CheckOutputIndex(program_->outputs(), index));
  outputs_[index].keep_on_device = keep;
  return Ok();
}

// Folds a copy of the graph, with the inputs that a plan would read as constants.
StatusOr<TypeSpec> Executor::OutputType(uint32_t index) const {
  TN_RETURN_IF_ERROR(CheckOutputIndex(program_->outputs(), index));
  TN_RETURN_IF_ERROR(inputs_.CheckAllBound());
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<Program> program, ProgramForInputs());
  Graph graph = program->graph();
  graph.outputs = {graph.outputs[index]};
  const std::vector<ValueId> inputs = std::exchange(graph.inputs, {});
  const std::vector<Stage>& stages = program->first()->schedule->stages;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Value& value = graph.values[inputs[i]];
    const Datum& bound = *inputs_.values()[i];
    if (bound.is_tensor()) value.type = bound.type();
    const bool read = std::any_of(stages.begin(), stages.end(), [&](const Stage& stage) {
      const auto local = stage.indices.find(inputs[i]);
      return local != stage.indices.end() && stage.plan_time[local->second];
    });
    if (!read) {
      graph.inputs.push_back(inputs[i]);
      continue;
    }
    TN_ASSIGN_OR_RETURN(const Datum host, CopyToHost(bound));
    TN_ASSIGN_OR_RETURN(value.constant, Tensor::Copy(host.dtype, host.dims, host.data()));
  }
  Folder folder(workspace_.target.evaluate);
  TN_RETURN_IF_ERROR(Optimize(graph, workspace_.target.catalog->ops(), &folder));
  return graph.type(graph.outputs[0].value);
}

StatusOr<std::shared_ptr<Program>> Executor::ProgramForInputs() const {
  if (inputs_.replaced().empty()) return program_;
  return program_->Replacing(inputs_.replaced());
}

Status Executor::ChooseVariant() {
  TN_ASSIGN_OR_RETURN(std::shared_ptr<Program> program, ProgramForInputs());
  if (program != running_) {
    frames_.clear();
    running_ = std::move(program);
  }
  input_key_.clear();
  for (const std::optional<Datum>& input : inputs_.values())
    AppendToKey(input_key_, input->dtype, input->dims, nullptr);
  TN_ASSIGN_OR_RETURN(const auto variant, running_->VariantFor(input_key_));
  Use(variant);
  needs_variant_ = false;
  return Ok();
}

void Executor::Use(const std::shared_ptr<const Variant>& variant) {
  const auto found = std::find_if(frames_.begin(), frames_.end(),
                                  [&](const Placed& placed) { return placed.variant == variant; });
  if (found != frames_.end() && found == frames_.begin()) return;
  if (found != frames_.end()) {
    frames_.splice(frames_.begin(), frames_, found);
  } else {
    frames_.emplace_front(variant, workspace_);
    if (frames_.size() > kVariantsKept) frames_.pop_back();
  }
  workspace_.denials = variant->denials;
}

Status Executor::Run() {
  const Environment& environment = workspace_.target.environment;
  TN_RETURN_IF_ERROR(inputs_.CheckAllBound());
  Count(environment.counters->runs);
  const TraceScope scope(environment.trace.get(), "run", "run");
  has_results_ = false;
  for (OutputState& output : outputs_) output.result.Clear();
  // A failure, or the heap running out, may stick to a queue and leaves bindings half made.
  const absl::Cleanup recover = [&] {
    if (!has_results_) Reset();
  };
  const Stop::Scope stoppable(workspace_.stop);
  TN_RETURN_IF_ERROR(workspace_.stop.Conclude(RunAnyVariant()));
  has_results_ = true;
  return Ok();
}

// Runs have no effects, so one that meets a kernel that declines starts again on a new placement.
Status Executor::RunAnyVariant() {
  if (inputs_.TakeChange() || needs_variant_) TN_RETURN_IF_ERROR(ChooseVariant());
  for (const auto random_state = workspace_.random_state;; workspace_.random_state = random_state) {
    Status status = RunFrame();
    status.Update(workspace_.FinishAll());
    frames_.front().frame.Clear();
    if (status.ok() || CodeOf(status) != TN_UNSUPPORTED ||
        workspace_.denials == frames_.front().variant->denials)
      return status;
    workspace_.target.environment.log.Write(TN_LOG_INFO,
                                            Cat("placing again, since ", MessageOf(status)));
    TN_ASSIGN_OR_RETURN(const auto variant, running_->Refine(workspace_.denials, input_key_));
    Use(variant);
  }
}

bool Executor::OverlapsAnInput(const Datum& destination) const {
  const auto start = reinterpret_cast<uintptr_t>(destination.data());
  return std::ranges::any_of(inputs_.values(), [&](const std::optional<Datum>& input) {
    const auto other = reinterpret_cast<uintptr_t>(input->data());
    return !input->is_tensor() ||
           (start < other + input->bytes() && other < start + destination.bytes());
  });
}

Status Executor::RunFrame() {
  TN_RETURN_IF_ERROR(workspace_.OpenLanes());
  Frame& frame = frames_.front().frame;
  frame.destinations.resize(outputs_.size());
  bool overlaps = false;
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const std::optional<Datum>& destination = outputs_[i].destination;
    const bool in_place = destination && OverlapsAnInput(*destination);
    overlaps |= in_place;
    frame.destinations[i].Clear();
    if (destination && !in_place) frame.destinations[i] = *destination;
  }
  for (size_t i = 0; i < inputs_.values().size(); ++i) {
    const Datum& input = *inputs_.values()[i];
    if (input.dtype == TN_BOOL) {
      TN_ASSIGN_OR_RETURN(const Datum strict, WithStrictBools(input));
      frame.SetInput(i, strict);
    } else {
      frame.SetInput(i, input);
    }
  }
  TN_RETURN_IF_ERROR(frame.Run());
  if (overlaps) TN_RETURN_IF_ERROR(workspace_.FinishAll());
  // A result may be an input's own memory, so those are set aside before any destination is
  // written.
  for (size_t i = 0; i < outputs_.size(); ++i) {
    OutputState& output = outputs_[i];
    output.result = frame.output(i);
    if (!output.destination || (overlaps && output.result.block != output.destination->block)) {
      const std::optional<Dims>& largest = running_->outputs()[i].largest;
      if (largest && output.pool.empty() && IsBorrowed(output.result)) {
        TN_RETURN_IF_ERROR(
            output.pool.Reserve(workspace_.target.spaces[kHostSpace],
                                ByteSize(output.result.dtype, ElementCount(*largest))));
      }
      TN_RETURN_IF_ERROR(Detach(output.result, output.pool));
    }
  }
  for (size_t i = 0; i < outputs_.size(); ++i)
    TN_RETURN_IF_ERROR(Deliver(i, Datum(outputs_[i].result)));
  return Ok();
}

// A result must not change when the caller writes to an input, nor let the caller change a
// constant.
Status Executor::Detach(Datum& datum, BlockPool& pool) {
  if (!datum.is_tensor()) {
    datum.items = std::make_shared<std::vector<Datum>>(*datum.items);
    for (Datum& item : *datum.items) TN_RETURN_IF_ERROR(Detach(item, pool));
  } else if (IsBorrowed(datum)) {
    const Datum borrowed = datum;
    TN_RETURN_IF_ERROR(workspace_.Allocate(kHostSpace, pool, datum));
    return workspace_.Copy(borrowed, datum);
  }
  return Ok();
}

Status Executor::Deliver(size_t index, const Datum& made) {
  OutputState& output = outputs_[index];
  if (output.destination) {
    TN_RETURN_IF_ERROR(CheckDestination(program_->outputs()[index], made, *output.destination));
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

StatusOr<const Datum*> Executor::Result(uint32_t index) const {
  TN_RETURN_IF_ERROR(CheckResult(program_->outputs(), index, has_results_));
  return &outputs_[index].result;
}

void Executor::Reset() {
  workspace_.Drain();
  frames_.clear();
  workspace_.CloseLanes();
  workspace_.FreeArenas();
  for (OutputState& output : outputs_) output.pool.Clear();
  needs_variant_ = true;
}

}  // namespace tenon::core
