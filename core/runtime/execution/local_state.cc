#include "core/runtime/execution/local_state.h"

#include <algorithm>
#include <cstring>

#include "core/ops/infer.h"
#include "core/runtime/execution/state_shapes.h"

namespace tenon::core {
namespace {

// A tensor as lines, each of which has all the steps along one axis.
struct Lines {
  Lines(const RuntimeValue& value, int axis)
      : count(ElementCount(DimSpan(value.dims).first(axis))),
        step_bytes(ByteSize(value.dtype, ElementCount(DimSpan(value.dims).subspan(axis + 1)))),
        bytes(step_bytes * value.dims[axis]) {}

  uint64_t count;
  uint64_t step_bytes;
  uint64_t bytes;
};

// Between tensors in host memory that differ only along `axis`. With kNone they are alike.
void CopyCommonSteps(const RuntimeValue& from, const RuntimeValue& to, int axis) {
  if (from.bytes() == 0 || to.bytes() == 0) return;
  if (axis == kNone) return void(std::memcpy(to.data(), from.data(), to.bytes()));
  const Lines source(from, axis);
  const Lines target(to, axis);
  for (uint64_t line = 0; line < source.count; ++line) {
    std::memcpy(static_cast<char*>(to.data()) + line * target.bytes,
                static_cast<const char*>(from.data()) + line * source.bytes,
                std::min(source.bytes, target.bytes));
  }
}

}  // namespace

LocalState::LocalState(const CompiledGraph& program, Workspace& workspace)
    : program_(program),
      layout_(program.state()),
      workspace_(workspace),
      entries_(layout_.entries.size()) {}

uint64_t LocalState::length() const {
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (AxisOf(i) != kNone) return entries_[i].now.length;
  }
  return 0;
}

Dims LocalState::DimsOf(size_t index) const {
  const Version& now = entries_[index].now;
  Dims dims = now.has_shape ? now.value.dims : layout_.entries[index].input.type.dims();
  for (int64_t& dim : dims) dim = std::max(dim, kUnknown);
  if (AxisOf(index) != kNone) dims[AxisOf(index)] = now.length;
  return dims;
}

std::vector<Dims> LocalState::AllDims() const {
  std::vector<Dims> all;
  for (size_t i = 0; i < entries_.size(); ++i) all.push_back(DimsOf(i));
  return all;
}

Status LocalState::CheckLengthsAgree() const {
  const auto first = static_cast<int64_t>(length());
  for (size_t i = 0; i < entries_.size(); ++i) {
    TN_REQUIRE(AxisOf(i) == kNone || entries_[i].now.length == first, "state ",
               Quoted(layout_.entries[i].input.name), " has ", entries_[i].now.length,
               " steps and the first has ", first, ": all that grow must be equally long");
  }
  return Ok();
}

Status LocalState::CheckCapacity(int64_t length) const {
  TN_REQUIRE(length <= layout_.capacity, "the state would have ", length,
             " steps, past its capacity of ", layout_.capacity,
             ": truncate or reset it, or compile with a larger state_capacity");
  return Ok();
}

StatusOr<RuntimeValue> LocalState::NewZeros(size_t index, Dims dims) const {
  RuntimeValue zeros{TypeSpec::kTensor, layout_.entries[index].input.type.dtype(), std::move(dims)};
  TN_RETURN_IF_ERROR(CheckLimits(zeros.dims));
  TN_ASSIGN_OR_RETURN(zeros.block,
                      BlockPool().Acquire(workspace_.target.spaces[kHostSpace], zeros.bytes()));
  if (zeros.block != nullptr) std::memset(zeros.data(), 0, zeros.bytes());
  return zeros;
}

Status LocalState::Reset() {
  for (size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = entries_[i];
    entry.now = {IsBuffer(i) ? entry.now.value : RuntimeValue()};
    entry.other = {};
  }
  return Ok();
}

Status LocalState::Truncate(uint64_t length) {
  TN_RETURN_IF_ERROR(CheckLengthsAgree());
  TN_REQUIRE(length <= this->length(), "the state has ", this->length(),
             " steps, and cannot be cut back to ", length);
  if (length == this->length()) return Ok();
  std::vector<Version> shorter;
  for (uint32_t i = 0; i < entries_.size(); ++i) {
    TN_REQUIRE(AxisOf(i) != kNone, "state ", Quoted(layout_.entries[i].input.name),
               " keeps no steps, so there is no going back: reset the state, or set it");
    Version& version = shorter.emplace_back(entries_[i].now);
    version.length = static_cast<int64_t>(length);
    if (IsBuffer(i)) continue;
    TN_ASSIGN_OR_RETURN(const RuntimeValue whole, CopyToHost(version.value));
    version.value.dims[AxisOf(i)] = version.length;
    TN_ASSIGN_OR_RETURN(version.value, NewZeros(i, version.value.dims));
    CopyCommonSteps(whole, version.value, AxisOf(i));
  }
  for (size_t i = 0; i < entries_.size(); ++i) entries_[i].now = std::move(shorter[i]);
  return Ok();
}

StatusOr<RuntimeValue> LocalState::Get(uint32_t index) {
  const Port& port = layout_.entries[index].input;
  const Dims dims = DimsOf(index);
  TN_REQUIRE(AllKnown(dims), "state ", Quoted(port.name), " is ", port.type.ToString(),
             ", and has no shape until it is set or a run succeeds");
  TN_ASSIGN_OR_RETURN(const Tensor tensor, Tensor::Create(port.type.dtype(), dims));
  RuntimeValue copy = RuntimeValue::Borrowing(tensor);
  if (entries_[index].now.has_shape) {
    TN_ASSIGN_OR_RETURN(const RuntimeValue whole, CopyToHost(entries_[index].now.value));
    CopyCommonSteps(whole, copy, AxisOf(index));
  }
  return copy;
}

Status LocalState::Set(uint32_t index, const RuntimeValue& value) {
  const int axis = AxisOf(index);
  const int64_t length = axis != kNone ? value.dims[axis] : 0;
  TN_RETURN_IF_ERROR(CheckCapacity(length));
  TN_ASSIGN_OR_RETURN(RuntimeValue given, CopyToHost(value));
  if (given.dtype == TN_BOOL) {
    TN_ASSIGN_OR_RETURN(given, WithStrictBools(given));
  }
  Dims dims = value.dims;
  if (IsBuffer(index)) dims[axis] = layout_.capacity;
  TN_ASSIGN_OR_RETURN(RuntimeValue own, NewZeros(index, std::move(dims)));
  CopyCommonSteps(given, own, axis);
  entries_[index] = {.now = {std::move(own), true, length}, .written = length};
  return Ok();
}

// The shapes hold only once a run has succeeded with them.
Status LocalState::GiveShapes(std::span<const RuntimeValue> inputs) {
  if (std::ranges::all_of(entries_, [](const Entry& entry) { return entry.now.has_shape; }))
    return Ok();
  std::vector<Dims> all = AllDims();
  TN_RETURN_IF_ERROR(CompleteStateShapes(program_, inputs, all));
  for (size_t i = 0; i < entries_.size(); ++i) {
    Entry& entry = entries_[i];
    if (IsBuffer(i)) all[i][AxisOf(i)] = layout_.capacity;
    if (entry.now.has_shape || (IsBuffer(i) && entry.now.value.dims == all[i])) continue;
    entry = {};
    TN_ASSIGN_OR_RETURN(entry.now.value, NewZeros(i, all[i]));
  }
  return Ok();
}

// A device that masks the scores of all steps would otherwise meet a NaN that was left there.
Status LocalState::ClearPastLength(size_t index) {
  Entry& entry = entries_[index];
  if (entry.written <= entry.now.length) return Ok();
  const Lines lines(entry.now.value, AxisOf(index));
  TN_RETURN_IF_ERROR(workspace_.WriteZeros(entry.now.value, entry.now.length * lines.step_bytes,
                                           (entry.written - entry.now.length) * lines.step_bytes,
                                           lines.bytes));
  entry.written = entry.now.length;
  return Ok();
}

Status LocalState::FeedFixedForm(size_t num_inputs) {
  const auto before = static_cast<int64_t>(length());
  const std::optional<size_t> mask = layout_.fixed->padded_input;
  key_.clear();
  for (size_t i = 0; i < feed_.size(); ++i) {
    Dims dims = feed_[i].dims;
    if (i == mask) dims.back() -= before;
    AppendToKey(key_, feed_[i].dtype, dims, nullptr);
  }
  if (key_ != steps_key_) {
    steps_key_.clear();
    TN_ASSIGN_OR_RETURN(
        steps_, CountNewSteps(program_, std::span(feed_).first(num_inputs), AllDims(), before));
    steps_key_ = key_;
  }
  TN_RETURN_IF_ERROR(CheckCapacity(before + steps_));
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (!IsBuffer(i)) continue;
    TN_RETURN_IF_ERROR(ClearPastLength(i));
    entries_[i].written = before + steps_;
  }
  if (mask) {
    TN_ASSIGN_OR_RETURN(const RuntimeValue given, CopyToHost(feed_[*mask]));
    RuntimeValue& padded = feed_[*mask];
    padded.dims.back() = layout_.capacity;
    TN_RETURN_IF_ERROR(workspace_.Allocate(kHostSpace, mask_pool_, padded));
    if (padded.block != nullptr) std::memset(padded.data(), 0, padded.bytes());
    CopyCommonSteps(given, padded, static_cast<int>(padded.dims.size() - 1));
  }
  RuntimeValue& number = feed_.emplace_back(RuntimeValue{TypeSpec::kTensor, TN_I64});
  TN_RETURN_IF_ERROR(workspace_.Allocate(kHostSpace, length_pool_, number));
  std::memcpy(number.data(), &before, sizeof before);
  feed_.push_back({TypeSpec::kTensor, TN_U8, {steps_, 0}});
  return Ok();
}

StatusOr<std::span<const RuntimeValue>> LocalState::Feed(
    const std::vector<std::optional<RuntimeValue>>& inputs) {
  EndRun(false);
  TN_RETURN_IF_ERROR(CheckLengthsAgree());
  for (const std::optional<RuntimeValue>& input : inputs) feed_.push_back(*input);
  TN_RETURN_IF_ERROR(GiveShapes(feed_));
  for (const Entry& entry : entries_) feed_.push_back(entry.now.value);
  if (layout_.fixed) TN_RETURN_IF_ERROR(FeedFixedForm(inputs.size()));
  return feed_;
}

Status LocalState::Commit() {
  bool has_moved = false;
  for (size_t i = 0; i < entries_.size(); ++i) {
    const StateLayout::Entry& about = layout_.entries[i];
    Entry& entry = entries_[i];
    Version& next = entry.other;
    TN_REQUIRE(HasType(next.value, about.input.type), "output ", Quoted(about.output), " is ",
               next.value.type().ToString(), ", and cannot become state ", Quoted(about.input.name),
               ", which is ", about.input.type.ToString());
    next.has_shape = true;
    if (about.axis != kNone)
      next.length = IsBuffer(i) ? entry.now.length + steps_ : next.value.dims[about.axis];
    TN_RETURN_IF_ERROR(CheckCapacity(next.length));
    has_moved |= next.value.block != entry.now.value.block;
  }
  for (Entry& entry : entries_) std::swap(entry.now, entry.other);
  if (has_moved) workspace_.is_odd_run = !workspace_.is_odd_run;
  return Ok();
}

void LocalState::Undo() {
  for (Entry& entry : entries_) entry.now = std::exchange(entry.other, {});
}

void LocalState::EndRun(bool committed) {
  feed_.clear();
  for (Entry& entry : entries_) {
    if (!committed) entry.other = {};
  }
}

}  // namespace tenon::core
