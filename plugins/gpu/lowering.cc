#include "plugins/gpu/lowering.h"

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace tenon::gpu {

int ToInt(int64_t value) {
  if (value > kMaxElements || value < -kMaxElements) {
    sdk::Decline("a size or step of " + std::to_string(value) + " does not fit 32-bit indices");
  }
  return static_cast<int>(value);
}

void RequireArithmetic(const Limits& limits, Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::kF64 && !limits.has_f64) sdk::Decline("this device has no f64");
  if (arithmetic == Arithmetic::kI64 && !limits.has_i64) sdk::Decline("this device has no i64");
}

void RequireBindable(const Limits& limits, const Value& value) {
  if (!value.has_shape()) return;
  if (value.bytes() > limits.max_buffer_bytes) {
    sdk::Decline('"' + std::string(value.name()) + "\" has " + std::to_string(value.bytes()) +
                 " bytes, and this device binds at most " +
                 std::to_string(limits.max_buffer_bytes));
  }
  ToInt(value.count());
}

int FillAxes(const Walk& walk, std::span<Axis> axes) {
  if (walk.dims.size() > axes.size()) {
    sdk::Decline("its shapes need " + std::to_string(walk.dims.size()) +
                 " axes after merging, and the shader has " + std::to_string(axes.size()));
  }
  constexpr std::array kStrides = {&Axis::s0, &Axis::s1, &Axis::s2, &Axis::s3, &Axis::s4};
  for (size_t i = 0; i < walk.dims.size(); ++i) {
    axes[i].size = ToInt(walk.dims[i]);
    for (size_t k = 0; k < walk.strides.size(); ++k)
      axes[i].*kStrides[k] = ToInt(walk.strides[k][i]);
  }
  return static_cast<int>(walk.dims.size());
}

bool IsBroadcast(const Value& value, const Value& whole) {
  for (int axis = -1; axis >= -whole.rank(); --axis) {
    if (whole.dim(axis) != 1 && (-axis > value.rank() || value.dim(axis) == 1)) return true;
  }
  return false;
}

void AcceptWindow(const Limits& /*limits*/, const Node& node) {
  if (node.input(0).rank() > 5) sdk::Decline("it has more than 3 spatial axes");
}

void FillSpans(const std::vector<sdk::WindowAxis>& window, std::span<Span, 3> spans) {
  if (window.size() > spans.size()) sdk::Decline("it has more than 3 spatial axes");
  std::fill(spans.begin(), spans.end(), Span{1, 1, 1, 1, 1, 0, 0, 0});
  Span* span = spans.data() + (spans.size() - window.size());
  for (const sdk::WindowAxis& axis : window) {
    ToInt(axis.output * ToInt(axis.stride) + axis.kernel * ToInt(axis.dilation) + axis.pad_end);
    *span++ = {ToInt(axis.input),    ToInt(axis.output),    ToInt(axis.kernel),  ToInt(axis.stride),
               ToInt(axis.dilation), ToInt(axis.pad_begin), ToInt(axis.pad_end), 0};
  }
}

Operand Lowering::Of(const Value& value) const {
  if (!value) return {};
  RequireBindable(limits_, value);
  const Node& node = preparing_.node();
  for (size_t i = 0; i < node.num_inputs(); ++i) {
    if (node.input(i) == value) return {Operand::Source::kInput, value.dtype(), i};
  }
  for (size_t i = 0; i < node.num_outputs(); ++i) {
    if (node.output(i) == value) return {Operand::Source::kOutput, value.dtype(), i};
  }
  throw Error(TN_INTERNAL, '"' + std::string(value.name()) + "\" lies inside a fused node");
}

Operand Lowering::Scratch(DType dtype, int64_t count) {
  const uint64_t bytes = ByteSize(dtype, ToInt(count));
  scratch_bytes_ = std::max(scratch_bytes_, kept_bytes_ + bytes);
  preparing_.SetScratch(scratch_bytes_);
  return {Operand::Source::kScratch, dtype, 0, {nullptr, kept_bytes_, bytes}};
}

Operand Lowering::KeptScratch(DType dtype, int64_t count) {
  const Operand operand = Scratch(dtype, count);
  kept_bytes_ += sdk::RoundUp(static_cast<int64_t>(operand.range.bytes), limits_.alignment);
  return operand;
}

int Lowering::Lanes(int64_t lines, int64_t length, bool contiguous) const {
  // Where lines lie side by side, threads that take one each read neighbouring elements.
  const bool alone = limits_.is_cpu || (!contiguous && lines >= 256 * limits_.compute_units);
  const auto wanted = static_cast<uint64_t>(std::max<int64_t>(length / (alone ? 256 : 4), 1));
  return static_cast<int>(std::min<uint64_t>(std::bit_floor(wanted), limits_.group_size()));
}

std::shared_ptr<const CheckTable::Entry> Lowering::NewCheck(const std::string& problem) {
  const Node& node = preparing_.node();
  const std::string name(node.name().empty() ? node.output().name() : node.name());
  const std::string culprit = std::string(node.op()) + (name.empty() ? "" : " \"" + name + '"');
  return std::make_shared<CheckTable::Entry>(checks_, culprit + ": " + problem);
}

void Lowering::AddBytes(const Launch& launch, std::span<const char> parameters) {
  constexpr int64_t kWorthCompiling = 1 << 15;
  if (ToInt(launch.threads) == 0) return;
  RequireArithmetic(limits_, launch.arithmetic);
  if (launch.iterations > limits_.max_iterations) {
    sdk::Decline("a thread would loop " + std::to_string(launch.iterations) +
                 " times, and this driver stops at " + std::to_string(limits_.max_iterations));
  }
  Dispatch dispatch;
  Variant& variant = dispatch.variant;
  variant = {launch.shader, launch.arithmetic,
             launch.group_size != 0 ? launch.group_size : limits_.group_size()};
  std::copy(launch.inputs.begin(), launch.inputs.end(), dispatch.operands.begin());
  dispatch.operands[kOutputSlot] = launch.output;
  for (int slot = 0; slot < kSlots; ++slot) variant.selectors[slot] = dispatch.operands[slot].dtype;
  std::copy(launch.modes.begin(), launch.modes.end(), variant.selectors.begin() + kSlots);
  dispatch.parameters.assign(parameters.begin(), parameters.end());
  dispatch.check = launch.check;
  dispatch.is_copy = launch.is_copy;
  if (launch.modes_size_arrays) {
    dispatch.specialization = Specialization::kRequired;
  } else if (launch.threads * launch.iterations >= kWorthCompiling) {
    dispatch.specialization = Specialization::kWorthwhile;
  }
  AddInParts(std::move(dispatch), launch);
}

// No part is more than one submission may be, unless fewer groups would only leave the device idle.
void Lowering::AddInParts(Dispatch dispatch, const Launch& launch) {
  constexpr int64_t kRoundsOutsideLoops = 8;
  const int64_t group_size = dispatch.variant.group_size;
  const int64_t groups = sdk::CeilDiv(launch.threads, group_size);
  const int64_t work_of_group =
      group_size * (launch.iterations * launch.rounds_per_iteration + kRoundsOutsideLoops);
  const int64_t to_fill = sdk::CeilDiv(limits_.compute_units * 256, group_size);
  const int64_t most = std::max(limits_.max_submission_work / work_of_group, to_fill);
  for (; dispatch.first_group < groups; dispatch.first_group += most) {
    dispatch.groups = std::min(most, groups - dispatch.first_group);
    dispatch.work = std::max(dispatch.groups, to_fill) * work_of_group;
    dispatches_.push_back(dispatch);
  }
}

}  // namespace tenon::gpu
