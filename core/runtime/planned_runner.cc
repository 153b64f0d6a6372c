#include "core/runtime/planned_runner.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"

namespace tenon::core {
namespace {

constexpr size_t kInstancesKept = 16;

void SetType(Datum& datum, const TypeSpec& type) {
  datum.kind = type.kind();
  datum.dtype = type.dtype();
  datum.dims = type.dims();
}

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
    const Slot::Role role = stage.slots[slot].role;
    if (role == Slot::kImported || role == Slot::kExported) boundary_.push_back(slot);
  }
  pools_.resize(boundary_.size());
  datums_.resize(boundary_.empty() ? 0 : boundary_.back() + 1);
}

Status PlannedRunner::Run() {
  const absl::Cleanup let_go = [&] {
    for (const int slot : boundary_) datums_[slot].Clear();
    workspace_.services.Reset();
  };
  if (largest_ != nullptr && !reserved_) TN_RETURN_IF_ERROR(ReserveLargest());
  TN_RETURN_IF_ERROR(ReadKeys());
  TN_RETURN_IF_ERROR(FindInstance());
  Instance& instance = instances_.front();
  TN_RETURN_IF_ERROR(GiveMemory(instance));
  if (stage_.dynamic) {
    // The kernel changes its arguments, so nothing that was bound to them stays right.
    TN_RETURN_IF_ERROR(workspace_.FinishAll());
    instance.Unbind();
  }
  TN_RETURN_IF_ERROR(instance.Bind(datums_));
  if (stage_.dynamic) ExpectLateOutputs(instance);
  TN_RETURN_IF_ERROR(instance.Run());
  if (stage_.dynamic) {
    const Status status = workspace_.services.CheckLateOutputs();
    const Unit& unit = stage_.units.back();
    if (!status.ok())
      return workspace_.target.devices[unit.device]->Note(
          Within(status, frame_.schedule().Describe(unit)));
  }
  Export(instance);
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

Status PlannedRunner::FindInstance() {
  const auto found =
      std::find_if(instances_.begin(), instances_.end(),
                   [&](const Instance& instance) { return instance.plan().key == key_; });
  if (found != instances_.end()) {
    instances_.splice(instances_.begin(), instances_, found);
    return Ok();
  }
  if (instances_.size() == kInstancesKept) {
    TN_RETURN_IF_ERROR(workspace_.FinishAll());
    instances_.pop_back();
  }
  TN_ASSIGN_OR_RETURN(auto lock, LockUnlessStopped(workspace_.target.compiling));
  TN_ASSIGN_OR_RETURN(auto plan,
                      FindPlan({frame_.schedule(), stage_, keys_, workspace_.denials, largest_},
                               workspace_.target));
  lock.unlock();
  instances_.emplace_front(frame_.schedule(), stage_, std::move(plan), workspace_);
  return Ok();
}

bool PlannedRunner::UseDestination(const Slot& slot, Datum& datum) const {
  if (slot.output == kNone || slot.space != kHostSpace || frame_.destinations.empty()) return false;
  const Datum& destination = frame_.destinations[slot.output];
  if (destination.block == nullptr || destination.dtype != datum.dtype ||
      destination.bytes() != datum.bytes() ||
      !workspace_.target.spaces[kHostSpace].IsAligned(
          reinterpret_cast<uintptr_t>(destination.data()), datum.dtype)) {
    return false;
  }
  datum.block = destination.block;
  return true;
}

Status PlannedRunner::GiveMemory(Instance& instance) {
  // Imports go last: making room for a result may wait for the devices, and so for the uploads.
  for (size_t i = 0; i < boundary_.size(); ++i) {
    const Slot& slot = stage_.slots[boundary_[i]];
    const TypeSpec& type = instance.plan().type(slot.value);
    if (slot.role != Slot::kExported || !type.has_shape()) continue;
    Datum& datum = datums_[boundary_[i]];
    SetType(datum, type);
    if (!UseDestination(slot, datum))
      TN_RETURN_IF_ERROR(workspace_.Allocate(slot.space, pools_[i], datum));
  }
  for (size_t i = 0; i < boundary_.size(); ++i) {
    const Slot& slot = stage_.slots[boundary_[i]];
    if (slot.role != Slot::kImported) continue;
    TN_RETURN_IF_ERROR(workspace_.Bring(frame_.value(slot.value.id), slot.space, pools_[i],
                                        datums_[boundary_[i]]));
  }
  return Ok();
}

void PlannedRunner::ExpectLateOutputs(Instance& instance) {
  const SlotIds& outputs = stage_.steps.back().outputs;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const int slot = outputs[index];
    if (slot == kNone) continue;
    const TypeSpec& type = instance.plan().type(stage_.slots[slot].value);
    if (type.has_shape()) continue;
    const size_t i = std::lower_bound(boundary_.begin(), boundary_.end(), slot) - boundary_.begin();
    datums_[slot].kind = type.kind();
    workspace_.services.ExpectLate(index, type,
                                   {&instance.argument(slot), &datums_[slot], &pools_[i],
                                    &workspace_.target.spaces[stage_.slots[slot].space]});
  }
}

void PlannedRunner::Export(Instance& instance) {
  for (const int slot : boundary_) {
    if (stage_.slots[slot].role == Slot::kExported) datums_[slot].OwnStrings();
  }
  for (const Stage::Export& result : stage_.exports) {
    Datum& datum = frame_.value(result.value.id);
    datum =
        result.slot != kNone ? *instance.argument(result.slot).datum : frame_.value(result.same_as);
    if (const TypeSpec& type = instance.plan().type(result.value); type.has_shape())
      datum.dims = type.dims();
  }
}

}  // namespace tenon::core
