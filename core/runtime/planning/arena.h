// The offset allocator under memory assignment. It lays ranges out in as few bytes as it can find.
#ifndef TENON_CORE_RUNTIME_PLANNING_ARENA_H_
#define TENON_CORE_RUNTIME_PLANNING_ARENA_H_

#include <compare>
#include <cstdint>
#include <map>
#include <set>
#include <utility>
#include <vector>

namespace tenon::core {

// Hands out ranges of one or more buffers, best fit first. It only does the arithmetic.
class Arena {
 public:
  struct Position {
    int chunk = 0;
    uint64_t offset = 0;

    auto operator<=>(const Position&) const = default;
  };

  explicit Arena(uint64_t max_chunk_bytes) : max_chunk_bytes_(max_chunk_bytes) {}

  // `bytes` is not 0, and at most `max_chunk_bytes`. Offsets are sums of sizes.
  Position Take(uint64_t bytes);
  void Give(Position position, uint64_t bytes);

  // How large each buffer must be.
  const std::vector<uint64_t>& chunks() const { return chunks_; }

 private:
  using Gaps = std::map<Position, uint64_t>;

  void AddGap(Position position, uint64_t bytes);
  void RemoveGap(Gaps::iterator gap);

  uint64_t max_chunk_bytes_;
  std::vector<uint64_t> chunks_;
  Gaps gaps_;
  std::set<std::pair<uint64_t, Position>> by_size_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_PLANNING_ARENA_H_
