#include "core/runtime/execution/workspace.h"

#include <cstring>

#include "core/runtime/execution/bound_plan.h"

namespace tenon::core {

Workspace::Workspace(Target& program_target, Stop& executor_stop,
                     RandomState& executor_random_state)
    : target(program_target),
      stop(executor_stop),
      random_state(executor_random_state),
      arenas_(target.spaces.size()) {
  for (const auto& device : target.devices)
    queues_.emplace_back(device, target.environment).context().SetServices(&services);
}

Status Workspace::OpenQueues() {
  for (Queue& queue : queues_) TN_RETURN_IF_ERROR(queue.Open());
  return Ok();
}

void Workspace::Drain() noexcept {
  for (Queue& queue : queues_) queue.Drain();
}

void Workspace::CloseQueues() {
  for (Queue& queue : queues_) queue.Close();
}

Status Workspace::FinishAll() {
  Status status;
  for (Queue& queue : queues_) status.Update(queue.Finish());
  return status;
}

Status Workspace::AwaitUploads() {
  for (Queue& queue : queues_) {
    if (queue.is_uploading()) TN_RETURN_IF_ERROR(queue.Finish());
  }
  return Ok();
}

Status Workspace::ReserveArenas(const std::vector<std::vector<uint64_t>>& chunks) {
  for (size_t space = 0; space < chunks.size(); ++space) {
    arenas_[space].resize(std::max(arenas_[space].size(), chunks[space].size()));
    for (size_t chunk = 0; chunk < chunks[space].size(); ++chunk) {
      std::shared_ptr<Memory>& memory = arenas_[space][chunk];
      const uint64_t had = memory != nullptr ? memory->bytes : 0;
      if (had >= chunks[space][chunk]) continue;
      if (had > 0) {
        TN_RETURN_IF_ERROR(FinishAll());
        for (BoundPlan* bound_plan : bound_plans) bound_plan->Unbind();
        memory = nullptr;
      }
      TN_ASSIGN_OR_RETURN(memory, AllocateToGrow(target.spaces[space], chunks[space][chunk], had));
    }
  }
  return Ok();
}

void Workspace::FreeArenas() {
  for (auto& arena : arenas_) arena.clear();
  between_devices_.Clear();
}

Status Workspace::Allocate(int space, BlockPool& pool, RuntimeValue& value) {
  value.Clear();
  if (!pool.Has(value.bytes()) && !pool.empty()) TN_RETURN_IF_ERROR(FinishAll());
  TN_ASSIGN_OR_RETURN(value.block, pool.Acquire(target.spaces[space], value.bytes()));
  return Ok();
}

Queue* Workspace::QueueOf(const Device* device) {
  for (Queue& queue : queues_) {
    if (&queue.device() == device) return &queue;
  }
  return nullptr;
}

void Workspace::CountCopy(uint64_t bytes) const {
  Count(target.environment.counters->copies);
  Count(target.environment.counters->copied_bytes, bytes);
}

Status Workspace::Copy(const RuntimeValue& from, const RuntimeValue& to) {
  const uint64_t bytes = from.bytes();
  if (bytes == 0) return Ok();
  if (from.device() == nullptr && to.device() == nullptr) {
    std::memmove(to.data(), from.data(), bytes);
    to.OwnStrings();
    return Ok();
  }
  Queue* source = QueueOf(from.device());
  if (from.device() != nullptr && (source == nullptr || to.device() != nullptr)) {
    // Between two devices, or from a device of another program: through the host.
    RuntimeValue staged;
    if (source != nullptr) {
      TN_RETURN_IF_ERROR(Bring(from, kHostSpace, between_devices_, staged));
    } else {
      CountCopy(bytes);
      TN_ASSIGN_OR_RETURN(staged, CopyToHost(from));
    }
    TN_RETURN_IF_ERROR(Copy(staged, to));
    return AwaitUploads();
  }
  CountCopy(bytes);
  const bool download = source != nullptr;
  Queue& queue = download ? *source : *QueueOf(to.device());
  const auto describe = [&] { return Trace::Event{"copy", download ? "download" : "upload"}; };
  return queue.Timed(describe, [&] {
    return download ? queue.Read(to.data(), *from.block->memory, 0, bytes)
                    : queue.Write(*to.block->memory, 0, bytes, from.data());
  });
}

Status Workspace::WriteZeros(const RuntimeValue& value, uint64_t offset, uint64_t bytes,
                             uint64_t stride) {
  Queue* const queue = QueueOf(value.device());
  const uint64_t end = value.bytes();
  if (queue == nullptr) {
    for (; offset < end; offset += stride)
      std::memset(static_cast<char*>(value.data()) + offset, 0, bytes);
    return Ok();
  }
  const std::vector<char> zeros(bytes);
  Status status = queue->Open();
  for (; status.ok() && offset < end; offset += stride)
    status = queue->Write(*value.block->memory, offset, bytes, zeros.data());
  status.Update(queue->Finish());
  return status;
}

Status Workspace::Bring(const RuntimeValue& from, int space, BlockPool& pool, RuntimeValue& to) {
  const Space& there = target.spaces[space];
  to = from;
  if (from.bytes() == 0 ||
      (from.device() == there.device.get() &&
       (there.device != nullptr ||
        there.IsAligned(reinterpret_cast<uintptr_t>(from.data()), from.dtype)))) {
    return Ok();
  }
  TN_RETURN_IF_ERROR(Allocate(space, pool, to));
  TN_RETURN_IF_ERROR(Copy(from, to));
  Queue* source = QueueOf(from.device());
  return source != nullptr ? source->Finish() : Ok();
}

}  // namespace tenon::core
