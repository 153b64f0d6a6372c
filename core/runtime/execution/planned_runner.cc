#include "core/runtime/execution/planned_runner.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"

namespace tenon::core {
namespace {

constexpr size_t kBoundPlansKept = 16;

}  // namespace

PlannedRunner::PlannedRunner(const Stage& stage, Frame& frame, const Plan* largest)
    : stage_(stage),
      frame_(frame),
      workspace_(frame.workspace()),
      largest_(largest),
      keys_(stage.keys.size()),
      fetched_(stage.keys.size()),
      fetch_pools_(stage.keys.size()) {
  for (int slot = 0; slot < std::ssize(stage.slots); ++slot) {
    if (stage.slots[slot].is_boundary()) boundary_.push_back(slot);
  }
  pools_.resize(boundary_.size());
  values_.resize(boundary_.empty() ? 0 : boundary_.back() + 1);
}

Status PlannedRunner::Run() {
  const absl::Cleanup let_go = [&] {
    for (const int slot : boundary_) values_[slot].Clear();
    workspace_.services.Reset();
  };
  if (largest_ != nullptr && !reserved_) TN_RETURN_IF_ERROR(ReserveLargest());
  TN_RETURN_IF_ERROR(ReadKeys());
  TN_RETURN_IF_ERROR(FindBoundPlan());
  BoundPlan& bound_plan = bound_plans_.front();
  TN_RETURN_IF_ERROR(GiveMemory(bound_plan));
  if (stage_.dynamic) {
    // The kernel changes its arguments, so nothing that was bound to them stays right.
    TN_RETURN_IF_ERROR(workspace_.FinishAll());
    bound_plan.Unbind();
  }
  TN_RETURN_IF_ERROR(bound_plan.Bind(values_));
  if (stage_.dynamic) ExpectLateOutputs(bound_plan);
  TN_RETURN_IF_ERROR(bound_plan.Run());
  if (stage_.dynamic) {
    const Status status = workspace_.services.CheckLateOutputs();
    const Unit& unit = stage_.units.back();
    if (!status.ok())
      return workspace_.target.devices[unit.device]->Note(
          Within(status, frame_.schedule().Describe(unit)));
  }
  Export(bound_plan);
  return Ok();
}

Status PlannedRunner::ReserveLargest() {
  TN_RETURN_IF_ERROR(workspace_.ReserveArenas(largest_->memory.chunks));
  for (size_t i = 0; i < boundary_.size(); ++i) {
    const Slot& slot = stage_.slots[boundary_[i]];
    if (slot.role == Slot::kImported && slot.space == kHostSpace) continue;
    TN_RETURN_IF_ERROR(pools_[i].Reserve(workspace_.target.spaces[slot.space],
                                         largest_->memory.slots[boundary_[i]].bytes));
  }
  reserved_ = true;
  return Ok();
}

Status PlannedRunner::ReadKeys() {
  for (size_t i = 0; i < keys_.size(); ++i) {
    keys_[i] = &frame_.value(stage_.keys[i].value.id);
    if (!stage_.keys[i].with_data || keys_[i]->device() == nullptr) continue;
    TN_RETURN_IF_ERROR(workspace_.Bring(*keys_[i], kHostSpace, fetch_pools_[i], fetched_[i]));
    keys_[i] = &fetched_[i];
  }
  MakeKey(stage_, keys_, key_);
  return Ok();
}

Status PlannedRunner::FindBoundPlan() {
  const auto found = std::ranges::find_if(bound_plans_, [&](const BoundPlan& bound_plan) {
    return bound_plan.is_for_odd_runs() == workspace_.is_odd_run && bound_plan.plan().key == key_;
  });
  if (found != bound_plans_.end()) {
    bound_plans_.splice(bound_plans_.begin(), bound_plans_, found);
    return Ok();
  }
  if (bound_plans_.size() == kBoundPlansKept) {
    TN_RETURN_IF_ERROR(workspace_.FinishAll());
    bound_plans_.pop_back();
  }
  const auto find = [&](bool afresh) -> StatusOr<std::shared_ptr<const Plan>> {
    TN_ASSIGN_OR_RETURN(const auto lock, LockUnlessStopped(workspace_.target.compiling));
    if (afresh) workspace_.plans->Clear();
    return workspace_.plans->Find(
        {frame_.schedule(), stage_, keys_, workspace_.fallbacks, largest_}, workspace_.target);
  };
  StatusOr<std::shared_ptr<const Plan>> plan = find(/*afresh=*/false);
  // The plans of other shapes hold memory too, such as a compiled graph's copy of the weights.
  if (CodeOf(plan.status()) == TN_OUT_OF_MEMORY && !bound_plans_.empty()) {
    TN_RETURN_IF_ERROR(workspace_.FinishAll());
    bound_plans_.clear();
    plan = find(/*afresh=*/true);
  }
  TN_RETURN_IF_ERROR(plan.status());
  bound_plans_.emplace_front(frame_.schedule(), stage_, *std::move(plan), workspace_);
  return Ok();
}

bool PlannedRunner::UseDestination(const Slot& slot, RuntimeValue& value) const {
  if (slot.output == kNone || slot.space != kHostSpace || frame_.destinations.empty()) return false;
  const RuntimeValue& destination = frame_.destinations[slot.output];
  if (destination.block == nullptr || destination.dtype != value.dtype ||
      destination.bytes() != value.bytes() ||
      !workspace_.target.spaces[kHostSpace].IsAligned(
          reinterpret_cast<uintptr_t>(destination.data()), value.dtype)) {
    return false;
  }
  value.block = destination.block;
  return true;
}

Status PlannedRunner::GiveMemory(BoundPlan& bound_plan) {
  const std::vector<Extent>& extents = bound_plan.plan().memory.slots;
  // Imports go last: making room for a result may wait for the devices, and so for the uploads.
  for (size_t i = 0; i < boundary_.size(); ++i) {
    const Slot& slot = stage_.slots[boundary_[i]];
    const TypeSpec& type = bound_plan.plan().type(slot.value);
    if (slot.role != Slot::kExported || !type.has_shape()) continue;
    RuntimeValue& value = values_[boundary_[i]];
    value.dtype = type.dtype();
    value.dims = type.dims();
    if (extents[boundary_[i]].replaces == kNone && !UseDestination(slot, value))
      TN_RETURN_IF_ERROR(workspace_.Allocate(slot.space, pools_[i], value));
  }
  for (size_t i = 0; i < boundary_.size(); ++i) {
    const Slot& slot = stage_.slots[boundary_[i]];
    if (slot.role != Slot::kImported) continue;
    TN_RETURN_IF_ERROR(workspace_.Bring(frame_.value(slot.value.id), slot.space, pools_[i],
                                        values_[boundary_[i]]));
  }
  for (const int slot : boundary_) {
    if (extents[slot].replaces != kNone)
      values_[slot].block = values_[extents[slot].replaces].block;
  }
  return Ok();
}

void PlannedRunner::ExpectLateOutputs(BoundPlan& bound_plan) {
  const SlotIds& outputs = stage_.steps.back().outputs;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const int slot = outputs[index];
    if (slot == kNone) continue;
    const TypeSpec& type = bound_plan.plan().type(stage_.slots[slot].value);
    if (type.has_shape()) continue;
    const size_t i = std::ranges::lower_bound(boundary_, slot) - boundary_.begin();
    values_[slot].kind = type.kind();
    workspace_.services.ExpectLate(index, type,
                                   {&bound_plan.argument(slot), &values_[slot], &pools_[i],
                                    &workspace_.target.spaces[stage_.slots[slot].space]});
  }
}

void PlannedRunner::Export(BoundPlan& bound_plan) {
  for (const int slot : boundary_) {
    if (stage_.slots[slot].role == Slot::kExported) values_[slot].OwnStrings();
  }
  for (const Stage::Export& result : stage_.exports) {
    RuntimeValue& value = frame_.value(result.value.id);
    value = result.slot != kNone ? *bound_plan.argument(result.slot).holder
                                 : frame_.value(result.same_as);
    if (const TypeSpec& type = bound_plan.plan().type(result.value); type.has_shape())
      value.dims = type.dims();
  }
}

}  // namespace tenon::core
