#include "core/runtime/memory/queue.h"

#include <cstring>

namespace tenon::core {

Status Queue::Open() {
  if (context_.is_left_behind()) return device_->Note(context_.LeftBehindError());
  if (device_->is_lost()) {
    return MakeError(TN_DEVICE_LOST,
                     {device_->id(), " was lost; compile the graph again to reopen it"});
  }
  if (open_ || !device_->backend().queues) return Ok();
  TN_RETURN_IF_ERROR(Call(device_->backend().queues->create_queue, &handle_));
  open_ = true;
  return Ok();
}

void Queue::Close() {
  MarkBusy();
  Drain();
  failure_ = Ok();
  if (!std::exchange(open_, false)) return;
  const tn_queue_api& api = *device_->backend().queues;
  for (void* event : std::exchange(events_, {})) context_.Free(api.destroy_event, event);
  context_.Free(api.destroy_queue, std::exchange(handle_, nullptr));
}

Status Queue::Write(const Memory& to, uint64_t offset, uint64_t bytes, const void* from) {
  if (bytes == 0) return Ok();
  if (to.handle == nullptr) {
    TN_RETURN_IF_ERROR(Finish());
    std::memcpy(static_cast<char*>(to.data) + offset, from, bytes);
    return Ok();
  }
  uploading_ = open_;
  const tn_buffer buffer{to.handle, offset, bytes};
  return Enqueue(device_->backend().memory->write, &buffer, from);
}

Status Queue::Read(void* to, const Memory& from, uint64_t offset, uint64_t bytes) {
  if (bytes == 0) return Ok();
  if (from.handle == nullptr) {
    TN_RETURN_IF_ERROR(Finish());
    std::memcpy(to, static_cast<const char*>(from.data) + offset, bytes);
    return Ok();
  }
  const tn_buffer buffer{from.handle, offset, bytes};
  return Enqueue(device_->backend().memory->read, to, &buffer);
}

Status Queue::Finish() {
  if (!std::exchange(busy_, false)) return failure_;
  uploading_ = false;
  Count(environment_.counters->waits);
  failure_.Update(Call(device_->backend().queues->finish, handle_));
  // The last event is still open if what it times failed, or is what waits here.
  if (failure_.ok() && !timed_.empty() && timed_.back().end != 0) failure_ = CollectTimes();
  return failure_;
}

void Queue::Drain() noexcept {
  timed_.clear();
  try {
    Finish().IgnoreError();
  } catch (const std::bad_alloc&) {
    // The wait is over; there was only no memory to say how it failed.
  }
}

Status Queue::Mark(size_t number) {
  if (!open_ || device_->backend().queues->create_event == nullptr) return Ok();
  const tn_queue_api& api = *device_->backend().queues;
  while (events_.size() <= number) {
    void* event = nullptr;
    events_.reserve(number + 1);
    TN_RETURN_IF_ERROR(Call(api.create_event, &event));
    events_.push_back(event);
  }
  return Enqueue(api.record_event, events_[number]);
}

Status Queue::Await(size_t number) {
  if (number >= events_.size()) return Finish();
  Count(environment_.counters->waits);
  return Call(device_->backend().queues->wait_event, nullptr, events_[number]);
}

Status Queue::BeginTimed(Trace::Event event) {
  event.device = device_->id();
  event.on_device = open_;
  const bool stamped = open_ && device_->timestamps();
  if (!stamped) TN_RETURN_IF_ERROR(Finish());
  event.start = Trace::Now();
  timed_.push_back(std::move(event));
  return stamped ? Enqueue(device_->timestamps()->stamp) : Ok();
}

Status Queue::EndTimed() {
  if (open_ && device_->timestamps()) {
    TN_RETURN_IF_ERROR(Enqueue(device_->timestamps()->stamp));
    timed_.back().end = Trace::Now();
    return Ok();
  }
  Trace::Event event = std::move(timed_.back());
  timed_.clear();
  TN_RETURN_IF_ERROR(Finish());
  event.end = Trace::Now();
  environment_.trace->Add(std::move(event));
  return Ok();
}

// The device's clock has its own origin, so the last event is taken to have ended now.
Status Queue::CollectTimes() {
  std::vector<Trace::Event> events = std::exchange(timed_, {});
  std::vector<uint64_t> times(2 * events.size());
  TN_RETURN_IF_ERROR(Call(device_->timestamps()->collect, handle_, times.data(), times.size()));
  const uint64_t shift = Trace::Now() - times.back();
  for (size_t i = 0; i < events.size(); ++i) {
    events[i].start = static_cast<int64_t>(times[2 * i] + shift);
    events[i].end = static_cast<int64_t>(times[2 * i + 1] + shift);
    environment_.trace->Add(std::move(events[i]));
  }
  return Ok();
}

StatusOr<RuntimeValue> CopyToHost(const RuntimeValue& value) {
  if (value.device() == nullptr) return value;
  const Memory& from = *value.block->memory;
  TN_ASSIGN_OR_RETURN(auto memory, Memory::Allocate({}, value.bytes()));
  Queue queue(from.device, from.device->environment());
  TN_RETURN_IF_ERROR(queue.Open());
  TN_RETURN_IF_ERROR(queue.Read(memory->data, from, 0, value.bytes()));
  TN_RETURN_IF_ERROR(queue.Finish());
  RuntimeValue copy = value;
  copy.block = std::make_shared<Block>(Block{std::move(memory)});
  return copy;
}

}  // namespace tenon::core
