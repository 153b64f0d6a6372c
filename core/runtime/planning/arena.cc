#include "core/runtime/planning/arena.h"

namespace tenon::core {

void Arena::AddGap(Position position, uint64_t bytes) {
  gaps_.emplace(position, bytes);
  by_size_.emplace(bytes, position);
}

void Arena::RemoveGap(Gaps::iterator gap) {
  by_size_.erase({gap->second, gap->first});
  gaps_.erase(gap);
}

Arena::Position Arena::Take(uint64_t bytes) {
  if (const auto fit = by_size_.lower_bound({bytes, {}}); fit != by_size_.end()) {
    const auto [size, position] = *fit;
    RemoveGap(gaps_.find(position));
    if (size > bytes) AddGap({position.chunk, position.offset + bytes}, size - bytes);
    return position;
  }
  for (int chunk = 0; chunk < std::ssize(chunks_); ++chunk) {
    // A buffer grows from the gap at its end, if it has one.
    auto last = gaps_.lower_bound({chunk + 1, 0});
    const bool open_ended = last != gaps_.begin() && (--last)->first.chunk == chunk &&
                            last->first.offset + last->second == chunks_[chunk];
    const uint64_t start = open_ended ? last->first.offset : chunks_[chunk];
    if (bytes > max_chunk_bytes_ - start) continue;
    if (open_ended) RemoveGap(last);
    chunks_[chunk] = start + bytes;
    return {chunk, start};
  }
  chunks_.push_back(bytes);
  return {static_cast<int>(chunks_.size() - 1), 0};
}

void Arena::Give(Position position, uint64_t bytes) {
  if (const auto after = gaps_.find({position.chunk, position.offset + bytes});
      after != gaps_.end()) {
    bytes += after->second;
    RemoveGap(after);
  }
  auto before = gaps_.lower_bound(position);
  if (before != gaps_.begin() && (--before)->first.chunk == position.chunk &&
      before->first.offset + before->second == position.offset) {
    position = before->first;
    bytes += before->second;
    RemoveGap(before);
  }
  AddGap(position, bytes);
}

}  // namespace tenon::core
