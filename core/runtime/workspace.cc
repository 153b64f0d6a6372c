#include "core/runtime/workspace.h"

#include <cstring>

#include "core/runtime/instance.h"

namespace tenon::core {

Workspace::Workspace(Target& program_target)
    : target(program_target), arenas_(target.spaces.size()) {
  for (const auto& device : target.devices)
    lanes_.emplace_back(device, target.environment).context().SetServices(&services);
}

Status Workspace::OpenLanes() {
  for (Lane& lane : lanes_) TN_RETURN_IF_ERROR(lane.Open());
  return Ok();
}

void Workspace::Drain() noexcept {
  for (Lane& lane : lanes_) lane.Drain();
}

void Workspace::CloseLanes() {
  for (Lane& lane : lanes_) lane.Close();
}

Status Workspace::FinishAll() {
  Status status;
  for (Lane& lane : lanes_) status.Update(lane.Finish());
  return status;
}

Status Workspace::AwaitUploads() {
  for (Lane& lane : lanes_) {
    if (lane.is_uploading()) TN_RETURN_IF_ERROR(lane.Finish());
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
        for (Instance* instance : instances) instance->Unbind();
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

Status Workspace::Allocate(int space, BlockPool& pool, Datum& datum) {
  datum.Clear();
  if (!pool.Has(datum.bytes()) && !pool.empty()) TN_RETURN_IF_ERROR(FinishAll());
  TN_ASSIGN_OR_RETURN(datum.block, pool.Acquire(target.spaces[space], datum.bytes()));
  return Ok();
}

Lane* Workspace::LaneOf(const Device* device) {
  for (Lane& lane : lanes_) {
    if (&lane.device() == device) return &lane;
  }
  return nullptr;
}

void Workspace::CountCopy(uint64_t bytes) const {
  Count(target.environment.counters->copies);
  Count(target.environment.counters->copied_bytes, bytes);
}

template <typename Enqueue>
Status Workspace::TracedCopy(Lane& lane, const char* name, const Enqueue& enqueue) {
  if (target.environment.trace == nullptr) return enqueue();
  TN_RETURN_IF_ERROR(lane.BeginTimed({"copy", name}));
  TN_RETURN_IF_ERROR(enqueue());
  return lane.EndTimed();
}

Status Workspace::Copy(const Datum& from, const Datum& to) {
  const uint64_t bytes = from.bytes();
  if (bytes == 0) return Ok();
  if (from.device() == nullptr && to.device() == nullptr) {
    std::memmove(to.data(), from.data(), bytes);
    to.OwnStrings();
    return Ok();
  }
  Lane* source = LaneOf(from.device());
  if (from.device() != nullptr && (source == nullptr || to.device() != nullptr)) {
    // Between two devices, or from a device of another program: through the host.
    Datum staged;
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
  if (source != nullptr) {
    return TracedCopy(*source, "download",
                      [&] { return source->Read(to.data(), *from.block->memory, 0, bytes); });
  }
  Lane& lane = *LaneOf(to.device());
  return TracedCopy(lane, "upload",
                    [&] { return lane.Write(*to.block->memory, 0, bytes, from.data()); });
}

Status Workspace::Bring(const Datum& from, int space, BlockPool& pool, Datum& to) {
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
  Lane* source = LaneOf(from.device());
  return source != nullptr ? source->Finish() : Ok();
}

}  // namespace tenon::core
