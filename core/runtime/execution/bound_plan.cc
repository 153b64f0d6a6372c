#include "core/runtime/execution/bound_plan.h"

#include <algorithm>

#include "core/runtime/execution/validation.h"

namespace tenon::core {

BoundPlan::BoundPlan(const Schedule& schedule, const Stage& stage, std::shared_ptr<const Plan> plan,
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

  const auto moves = [&](int slot) { return slot != kNone && stage.slots[slot].is_boundary(); };
  for (int slot = 0; slot < std::ssize(stage.slots); ++slot) {
    const Slot& about = stage.slots[slot];
    const TypeSpec& type = plan_->type(about.value);
    Argument& argument = arguments_.emplace_back(type.dtype(), type.dims(), type.kind());
    if (about.role == Slot::kStored) argument.holder = &about.stored->value;
    if (about.role == Slot::kPlanned)
      argument.holder = &planned_.emplace_back(RuntimeValue::Borrowing(*plan_->data(about.value)));
    if (moves(slot)) anchors_.push_back({slot});
    if (moves(plan_->memory.slots[slot].root)) movable_.push_back(slot);
  }
  for (int step = 0; step < std::ssize(stage.steps); ++step) {
    if (stage.steps[step].kind != Step::kKernel) {
      segments_.push_back({&stage.steps[step]});
    } else if (!plan_->memory.skipped[step]) {
      AddLaunch(step);
    }
  }
  workspace_.bound_plans.insert(this);
}

BoundPlan::~BoundPlan() {
  Unbind();
  workspace_.bound_plans.erase(this);
}

void BoundPlan::AddLaunch(int index) {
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
  if (segments_.empty() || segments_.back().step->kind != Step::kKernel ||
      segments_.back().step->device != step.device) {
    segments_.push_back({&step, launches_.size()});
  }
  launches_.push_back({kernel.table().launch, call, index, false});
  segments_.back().end = launches_.size();
  has_bindings_ |= kernel.table().bind != nullptr;
}

void BoundPlan::Place(int slot, std::span<const RuntimeValue> values) {
  const Extent& extent = plan_->memory.slots[slot];
  Argument& argument = arguments_[slot];
  const Memory* memory = nullptr;
  if (extent.chunk != kNone) {
    memory = workspace_.arena(stage_.slots[slot].space, extent.chunk);
  } else if (extent.root != kNone) {
    const bool moves = stage_.slots[extent.root].is_boundary();
    argument.holder = moves ? &values[extent.root] : arguments_[extent.root].holder;
    if (argument.holder != nullptr && argument.holder->block != nullptr)
      memory = argument.holder->block->memory.get();
  }
  argument.Place(memory, extent.offset, extent.bytes);
}

void BoundPlan::PlaceAll(std::span<const RuntimeValue> values) {
  for (int slot = 0; slot < std::ssize(stage_.slots); ++slot) Place(slot, values);
  for (size_t i = 0; i < launches_.size(); ++i) {
    const Extent& scratch = plan_->memory.scratch[launches_[i].step];
    const int device = stage_.steps[launches_[i].step].device;
    const Memory* arena = scratch.chunk != kNone
                              ? workspace_.arena(workspace_.target.space_of[device], scratch.chunk)
                              : nullptr;
    arguments_[stage_.slots.size() + i].Place(arena, scratch.offset, scratch.bytes);
    launches_[i].call.queue = workspace_.queue(device).handle();
  }
}

Status BoundPlan::Bind(std::span<const RuntimeValue> values) {
  bool any_moved = !bound_;
  bool device_memory_moved = false;
  for (const Anchor& anchor : anchors_) {
    const Block* block = values[anchor.slot].block.get();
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
    PlaceAll(values);
  } else {
    if (device_memory_moved) TN_RETURN_IF_ERROR(workspace_.FinishAll());
    Release(/*all=*/false);
    for (const int slot : movable_) Place(slot, values);
  }
  if (!bound_ || device_memory_moved) recurs_ = false;
  for (Anchor& anchor : anchors_) {
    if (const Block* block = values[anchor.slot].block.get()) {
      anchor = {anchor.slot, block->memory->handle, block->memory->data,
                block->memory->device != nullptr ? block->memory : nullptr};
    }
  }
  bound_ = true;
  return BindKernels();
}

void BoundPlan::Unbind() {
  Release(/*all=*/true);
  for (Anchor& anchor : anchors_) anchor = {anchor.slot};
  bound_ = false;
}

// Frees the bindings of the launches whose memory has moved, or of all, and the recordings of them.
void BoundPlan::Release(bool all) {
  const auto moved = [&](int slot) {
    const int root = slot != kNone ? plan_->memory.slots[slot].root : kNone;
    return root != kNone && moved_[root];
  };
  for (Segment& segment : segments_) {
    if (!has_bindings_ && !segment.recorded) continue;
    Queue& queue = workspace_.queue(segment.step->device);
    for (Launch& launch : LaunchesOf(segment)) {
      const Step& step = stage_.steps[launch.step];
      if (!all && std::ranges::none_of(step.inputs, moved) &&
          std::ranges::none_of(step.outputs, moved)) {
        continue;
      }
      if (std::exchange(segment.recorded, false))
        queue.context().Free(queue.device().replay()->destroy, segment.recording);
      if (std::exchange(launch.bound, false)) {
        queue.context().Free(UnitOf(launch).kernel->table().unbind,
                             std::exchange(launch.call.binding, nullptr));
      }
    }
  }
}

Status BoundPlan::BindKernels() {
  for (size_t i = 0; has_bindings_ && i < launches_.size(); ++i) {
    Launch& launch = launches_[i];
    const Unit& unit = UnitOf(launch);
    if (launch.bound || unit.kernel->table().bind == nullptr) continue;
    Count(workspace_.target.environment.counters->binds);
    void* binding = nullptr;
    const Status status = workspace_.queue(unit.device)
                              .context()
                              .Call(unit.kernel->table().bind, &launch.call, &binding);
    if (!status.ok()) return Blame(launch, status);
    launch.call.binding = binding;
    launch.bound = true;
  }
  return Ok();
}

Status BoundPlan::Run() {
  for (Segment& segment : segments_)
    TN_RETURN_IF_ERROR(segment.step->kind == Step::kKernel ? RunLaunches(segment)
                                                           : Transfer(*segment.step));
  recurs_ = true;
  return Ok();
}

Status BoundPlan::RunLaunches(Segment& segment) {
  const Environment& environment = workspace_.target.environment;
  Queue& queue = workspace_.queue(segment.step->device);
  const std::span launches = LaunchesOf(segment);
  workspace_.services.SetSpace(workspace_.target.space_for(segment.step->device));
  if (environment.validate || environment.trace != nullptr) [[unlikely]] {
    for (const Launch& launch : launches) TN_RETURN_IF_ERROR(EnqueueWatched(queue, launch));
    return Ok();
  }
  if (!queue.device().replay() || stage_.dynamic || (!recurs_ && !segment.recorded))
    return Enqueue(queue, launches);
  if (!segment.recorded) TN_RETURN_IF_ERROR(Record(queue, segment));
  TN_RETURN_IF_ERROR(workspace_.stop.Check());
  return queue.Enqueue(queue.device().replay()->replay, segment.recording);
}

Status BoundPlan::Enqueue(Queue& queue, std::span<const Launch> launches) {
  DeviceContext& context = queue.context();
  const auto lock = context.Lock();
  queue.MarkBusy();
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

Status BoundPlan::EnqueueWatched(Queue& queue, const Launch& launch) {
  const Environment& environment = workspace_.target.environment;
  const Unit& unit = UnitOf(launch);
  if (environment.validate) {
    const Status status =
        Validate({*unit.kernel, *plan_->prepared[launch.step], unit.facts, launch.call},
                 unit.device, workspace_);
    if (!status.ok()) return Blame(launch, status);
  }
  const auto describe = [&] {
    const NodeFacts& facts = unit.facts;
    const bool borrowed = std::ranges::any_of(unit.nodes, [&](NodeId id) {
      return schedule_.placement.assignments[id].HasBorrowedKernel();
    });
    return Trace::Event{.category = "node",
                        .name = facts.name.empty() ? facts.op : facts.name,
                        .op = facts.op,
                        .borrowed = borrowed};
  };
  return queue.Timed(describe, [&] { return Enqueue(queue, {&launch, 1}); });
}

Status BoundPlan::Record(Queue& queue, Segment& segment) {
  const tn_replay_api& api = *queue.device().replay();
  TN_RETURN_IF_ERROR(queue.Call(api.begin, queue.handle()));
  Status status = Enqueue(queue, LaunchesOf(segment));
  const Status ended = queue.Call(api.end, queue.handle(), &segment.recording);
  if (ended.ok() && !status.ok()) queue.context().Free(api.destroy, segment.recording);
  status.Update(ended);
  segment.recorded = status.ok();
  Count(workspace_.target.environment.counters->recordings);
  return status;
}

Status BoundPlan::Transfer(const Step& step) {
  Queue& queue = workspace_.queue(step.device);
  const Argument& from = arguments_[step.inputs[0]];
  const uint64_t bytes = from.buffer.bytes;
  if (bytes == 0) return Ok();
  if (step.kind == Step::kAwait) return queue.Await(step.index);
  const Argument& to = arguments_[step.outputs[0]];
  const bool upload = step.kind == Step::kUpload;
  const auto describe = [&] {
    const std::string& name = schedule_.graph().values[stage_.slots[step.inputs[0]].value.id].name;
    return Trace::Event{"copy", Cat(upload ? "upload " : "download ", name)};
  };
  workspace_.CountCopy(bytes);
  TN_RETURN_IF_ERROR(queue.Timed(describe, [&] {
    return upload ? queue.Write(*to.memory, to.buffer.offset, bytes, from.data)
                  : queue.Read(to.data, *from.memory, from.buffer.offset, bytes);
  }));
  return upload ? Ok() : queue.Mark(step.index);
}

Status BoundPlan::Blame(const Launch& launch, const Status& failure) const {
  const Unit& unit = UnitOf(launch);
  const Device& device = *workspace_.target.devices[unit.device];
  if (const auto finding = CauseDetail(failure, Cause::kValidation))
    return ValidationFinding(Cat(device.id(), ": ", schedule_.Describe(unit), ": ", *finding));
  return device.Note(Within(failure, schedule_.Describe(unit)));
}

}  // namespace tenon::core
