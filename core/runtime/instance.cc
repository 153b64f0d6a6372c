#include "core/runtime/instance.h"

#include <algorithm>

#include "core/runtime/validation.h"

namespace tenon::core {

Instance::Instance(const Schedule& schedule, const Stage& stage, std::shared_ptr<const Plan> plan,
                   Workspace& workspace)
    : schedule_(schedule),
      stage_(stage),
      plan_(std::move(plan)),
      workspace_(workspace),
      moved_(stage.slots.size()) {
  // Calls point into these, so neither may grow past what is reserved.
  size_t pointers = 0;
  for (const Step& step : stage.steps) pointers += step.inputs.size() + step.outputs.size();
  pointers_.reserve(pointers);
  arguments_.reserve(stage.slots.size() + stage.steps.size());
  launches_.reserve(stage.steps.size());

  const auto moves = [&](int slot) {
    return slot != kNone &&
           (stage.slots[slot].role == Slot::kImported || stage.slots[slot].role == Slot::kExported);
  };
  for (int slot = 0; slot < std::ssize(stage.slots); ++slot) {
    const Slot& about = stage.slots[slot];
    const TypeSpec& type = plan_->type(about.value);
    Argument& argument = arguments_.emplace_back(type.dtype(), type.dims(), type.kind());
    if (about.role == Slot::kStored) argument.datum = &about.stored->datum;
    if (about.role == Slot::kPlanned) {
      argument.datum =
          planned_
              .emplace_back(std::make_unique<Datum>(Datum::Borrowing(*plan_->data(about.value))))
              .get();
    }
    if (moves(slot)) anchors_.push_back({slot});
    if (moves(plan_->memory.slots[slot].root)) movable_.push_back(slot);
  }
  for (int step = 0; step < std::ssize(stage.steps); ++step) {
    if (stage.steps[step].kind != Step::kKernel) {
      rows_.push_back({&stage.steps[step]});
    } else if (!plan_->memory.skipped[step]) {
      AddLaunch(step);
    }
  }
  workspace_.instances.insert(this);
}

Instance::~Instance() {
  Unbind();
  workspace_.instances.erase(this);
}

void Instance::AddLaunch(int index) {
  const Step& step = stage_.steps[index];
  const Kernel& kernel = *stage_.units[step.index].kernel;
  auto call = NewTable<tn_call>();
  call.state = kernel.state();
  call.plan = plan_->prepared[index]->plan;
  call.inputs = pointers_.data() + pointers_.size();
  call.outputs = call.inputs + step.inputs.size();
  call.num_inputs = step.inputs.size();
  call.num_outputs = step.outputs.size();
  call.scratch = &arguments_.emplace_back();
  for (const SlotIds* slots : {&step.inputs, &step.outputs}) {
    for (const int slot : *slots) pointers_.push_back(slot != kNone ? &arguments_[slot] : nullptr);
  }
  if (rows_.empty() || rows_.back().step->kind != Step::kKernel ||
      rows_.back().step->device != step.device) {
    rows_.push_back({&step, launches_.size()});
  }
  launches_.push_back({kernel.table().launch, call, index, false});
  rows_.back().end = launches_.size();
  has_bindings_ |= kernel.table().bind != nullptr;
}

void Instance::Place(int slot, std::span<const Datum> datums) {
  const Extent& extent = plan_->memory.slots[slot];
  Argument& argument = arguments_[slot];
  const Memory* memory = nullptr;
  if (extent.chunk != kNone) {
    memory = workspace_.arena(stage_.slots[slot].space, extent.chunk);
  } else if (extent.root != kNone) {
    const Slot::Role role = stage_.slots[extent.root].role;
    const bool moves = role == Slot::kImported || role == Slot::kExported;
    argument.datum = moves ? &datums[extent.root] : arguments_[extent.root].datum;
    if (argument.datum != nullptr && argument.datum->block != nullptr)
      memory = argument.datum->block->memory.get();
  }
  argument.Place(memory, extent.offset, extent.bytes);
}

void Instance::PlaceAll(std::span<const Datum> datums) {
  for (int slot = 0; slot < std::ssize(stage_.slots); ++slot) Place(slot, datums);
  for (size_t i = 0; i < launches_.size(); ++i) {
    const Extent& scratch = plan_->memory.scratch[launches_[i].step];
    const int device = stage_.steps[launches_[i].step].device;
    const Memory* arena = scratch.chunk != kNone
                              ? workspace_.arena(workspace_.target.space_of[device], scratch.chunk)
                              : nullptr;
    arguments_[stage_.slots.size() + i].Place(arena, scratch.offset, scratch.bytes);
    launches_[i].call.queue = workspace_.lane(device).queue();
  }
}

Status Instance::Bind(std::span<const Datum> datums) {
  bool any_moved = !bound_;
  bool device_memory_moved = false;
  for (const Anchor& anchor : anchors_) {
    const Block* block = datums[anchor.slot].block.get();
    const bool moved = block != nullptr && (block->memory->handle != anchor.handle ||
                                            block->memory->data != anchor.data);
    moved_[anchor.slot] = moved;
    any_moved |= moved;
    device_memory_moved |= moved && stage_.slots[anchor.slot].space != kHostSpace;
    // The same address may now belong to another Memory.
    if (!moved && block != nullptr && arguments_[anchor.slot].memory != block->memory.get())
      any_moved = true;
  }
  if (!any_moved) return Ok();

  if (!bound_) {
    TN_RETURN_IF_ERROR(workspace_.ReserveArenas(plan_->memory.chunks));
    PlaceAll(datums);
  } else {
    if (device_memory_moved) TN_RETURN_IF_ERROR(workspace_.FinishAll());
    Release(/*all=*/false);
    for (const int slot : movable_) Place(slot, datums);
  }
  if (!bound_ || device_memory_moved) recurs_ = false;
  for (Anchor& anchor : anchors_) {
    if (const Block* block = datums[anchor.slot].block.get()) {
      anchor = {anchor.slot, block->memory->handle, block->memory->data,
                block->memory->device != nullptr ? block->memory : nullptr};
    }
  }
  bound_ = true;
  return BindKernels();
}

void Instance::Unbind() {
  Release(/*all=*/true);
  for (Anchor& anchor : anchors_) anchor = {anchor.slot};
  bound_ = false;
}

// Frees the bindings of the launches whose memory has moved, or of all, and the recordings of them.
void Instance::Release(bool all) {
  const auto moved = [&](int slot) {
    const int root = slot != kNone ? plan_->memory.slots[slot].root : kNone;
    return root != kNone && moved_[root];
  };
  for (Row& row : rows_) {
    if (!has_bindings_ && !row.recorded) continue;
    Lane& lane = workspace_.lane(row.step->device);
    for (Launch& launch : std::span(launches_).subspan(row.begin, row.end - row.begin)) {
      const Step& step = stage_.steps[launch.step];
      if (!all && std::none_of(step.inputs.begin(), step.inputs.end(), moved) &&
          std::none_of(step.outputs.begin(), step.outputs.end(), moved)) {
        continue;
      }
      if (std::exchange(row.recorded, false))
        lane.context().Free(lane.device().replay()->destroy, row.recording);
      if (std::exchange(launch.bound, false)) {
        lane.context().Free(UnitOf(launch).kernel->table().unbind,
                            std::exchange(launch.call.binding, nullptr));
      }
    }
  }
}

Status Instance::BindKernels() {
  for (size_t i = 0; has_bindings_ && i < launches_.size(); ++i) {
    Launch& launch = launches_[i];
    const Unit& unit = UnitOf(launch);
    if (launch.bound || unit.kernel->table().bind == nullptr) continue;
    Count(workspace_.target.environment.counters->binds);
    void* binding = nullptr;
    const Status status = workspace_.lane(unit.device)
                              .context()
                              .Call(unit.kernel->table().bind, &launch.call, &binding);
    if (!status.ok()) return Blame(launch, status);
    launch.call.binding = binding;
    launch.bound = true;
  }
  return Ok();
}

Status Instance::Run() {
  for (Row& row : rows_)
    TN_RETURN_IF_ERROR(row.step->kind == Step::kKernel ? RunLaunches(row) : Transfer(*row.step));
  recurs_ = true;
  return Ok();
}

Status Instance::RunLaunches(Row& row) {
  const Environment& environment = workspace_.target.environment;
  Lane& lane = workspace_.lane(row.step->device);
  const std::span launches = std::span(launches_).subspan(row.begin, row.end - row.begin);
  if (environment.validate || environment.trace != nullptr) [[unlikely]] {
    for (const Launch& launch : launches) TN_RETURN_IF_ERROR(EnqueueWatched(lane, launch));
    return Ok();
  }
  if (!lane.device().replay() || stage_.dynamic || (!recurs_ && !row.recorded))
    return Enqueue(lane, launches);
  if (!row.recorded) TN_RETURN_IF_ERROR(Record(lane, row));
  TN_RETURN_IF_ERROR(workspace_.stop.Check());
  lane.MarkBusy();
  return lane.device().Note(
      lane.context().Call(lane.device().replay()->replay, lane.queue(), row.recording));
}

Status Instance::Enqueue(Lane& lane, std::span<const Launch> launches) {
  DeviceContext& context = lane.context();
  const auto lock = context.Lock();
  lane.MarkBusy();
  context.Begin();
  const Launch* last = launches.data();
  tn_status* failure = nullptr;
  for (const Launch& launch : launches) {
    last = &launch;
    workspace_.services.SetCall(&launch.call);
    failure = launch.launch(&context, &launch.call);
    if (failure != nullptr || workspace_.stop.IsDue()) [[unlikely]]
      break;
  }
  workspace_.services.SetCall(nullptr);
  const Status status = context.End(failure);
  return status.ok() ? workspace_.stop.Check() : Blame(*last, status);
}

Status Instance::EnqueueWatched(Lane& lane, const Launch& launch) {
  const Environment& environment = workspace_.target.environment;
  const Unit& unit = UnitOf(launch);
  if (environment.validate) {
    const Status status =
        Validate({*unit.kernel, *plan_->prepared[launch.step], unit.facts, launch.call},
                 unit.device, workspace_);
    if (!status.ok()) return Blame(launch, status);
  }
  if (environment.trace == nullptr) return Enqueue(lane, {&launch, 1});
  TN_RETURN_IF_ERROR(
      lane.BeginTimed({.category = "node",
                       .name = unit.facts.name.empty() ? unit.facts.op : unit.facts.name,
                       .op = unit.facts.op}));
  TN_RETURN_IF_ERROR(Enqueue(lane, {&launch, 1}));
  return lane.EndTimed();
}

Status Instance::Record(Lane& lane, Row& row) {
  const tn_replay_api& api = *lane.device().replay();
  TN_RETURN_IF_ERROR(lane.device().Note(lane.context().Call(api.begin, lane.queue())));
  Status status = Enqueue(lane, std::span(launches_).subspan(row.begin, row.end - row.begin));
  const Status ended =
      lane.device().Note(lane.context().Call(api.end, lane.queue(), &row.recording));
  if (ended.ok() && !status.ok()) lane.context().Free(api.destroy, row.recording);
  status.Update(ended);
  row.recorded = status.ok();
  Count(workspace_.target.environment.counters->recordings);
  return status;
}

Status Instance::Transfer(const Step& step) {
  Lane& lane = workspace_.lane(step.device);
  const Argument& from = arguments_[step.inputs[0]];
  const uint64_t bytes = from.buffer.bytes;
  if (bytes == 0) return Ok();
  if (step.kind == Step::kAwait) return lane.Await(step.index);
  const Argument& to = arguments_[step.outputs[0]];
  const bool traced = workspace_.target.environment.trace != nullptr;
  const bool upload = step.kind == Step::kUpload;
  if (traced) {
    const std::string& name = schedule_.graph().values[stage_.slots[step.inputs[0]].value.id].name;
    TN_RETURN_IF_ERROR(lane.BeginTimed({"copy", Cat(upload ? "upload " : "download ", name)}));
  }
  workspace_.CountCopy(bytes);
  TN_RETURN_IF_ERROR(upload ? lane.Write(*to.memory, to.buffer.offset, bytes, from.data)
                            : lane.Read(to.data, *from.memory, from.buffer.offset, bytes));
  if (traced) TN_RETURN_IF_ERROR(lane.EndTimed());
  return upload ? Ok() : lane.Mark(step.index);
}

Status Instance::Blame(const Launch& launch, const Status& failure) const {
  const Unit& unit = UnitOf(launch);
  const Device& device = *workspace_.target.devices[unit.device];
  constexpr std::string_view kFinding = "validation: ";
  if (const std::string_view message = MessageOf(failure); message.starts_with(kFinding)) {
    return Internal(kFinding, device.id(), ": ", schedule_.Describe(unit), ": ",
                    message.substr(kFinding.size()));
  }
  return device.Note(Within(failure, schedule_.Describe(unit)));
}

}  // namespace tenon::core
