// What the algorithms of this folder run on: the routines of one instruction set, and threads.

#ifndef TENON_PLUGINS_CPU_COMPUTE_MACHINE_H_
#define TENON_PLUGINS_CPU_COMPUTE_MACHINE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "plugins/cpu/simd/blocks.h"
#include "plugins/cpu/simd/bytes.h"
#include "plugins/cpu/simd/cache.h"
#include "plugins/cpu/simd/integer_winograd.h"
#include "plugins/cpu/simd/isa.h"
#include "plugins/cpu/simd/pixels.h"
#include "plugins/cpu/simd/rows.h"
#include "plugins/cpu/simd/tiles.h"

namespace tenon::cpu {

constexpr size_t DivideUp(size_t value, size_t divisor) { return (value + divisor - 1) / divisor; }
constexpr size_t RoundUp(size_t value, size_t multiple) {
  return DivideUp(value, multiple) * multiple;
}

// Where piece `index` starts when `total` is cut into `pieces` of nearly equal size.
constexpr size_t PieceStart(size_t total, size_t pieces, size_t index) {
  return index * (total / pieces) + std::min(index, total % pieces);
}

// The words from one position of a Winograd transform to the next: an odd number of cache lines, so
// that the positions fall in different sets of the cache.
constexpr size_t PositionStep(size_t words) {
  return (DivideUp(words, kMaxLanes) | 1U) * kMaxLanes;
}

template <typename T>
T* OffsetOrNull(T* array, size_t offset) {
  return array != nullptr ? array + offset : nullptr;
}

struct Machine {
  explicit Machine(const Isa& chosen);

  UnaryFunction unary(Unary kind) const { return rows.unary[static_cast<size_t>(kind)]; }
  BinaryFunction binary(Binary kind, Repeated repeated = Repeated::kNeither) const {
    return rows.binary[static_cast<size_t>(kind)][static_cast<size_t>(repeated)];
  }

  Isa isa;
  TileRoutines tiles;
  RowRoutines rows;
  PixelRoutines pixels;
  ByteRoutines bytes;
  CacheRoutines cache;
  std::array<BlockRoutines, 2> blocks;
  std::array<IntegerWinogradRoutines, 2> integer_winograd;
  size_t l2_bytes;  // Of one core.
};

// A parallel loop. The default one runs on the calling thread.
class Workers {
 public:
  using Task = void (*)(void* user, uint64_t index, uint32_t worker);
  using Loop = void (*)(void* pool, uint64_t count, Task task, void* user);

  Workers() = default;
  Workers(size_t count, Loop loop, void* pool) : count_(count), loop_(loop), pool_(pool) {}

  size_t count() const { return count_; }

  // Cuts [0, total) into ranges and calls `body(begin, end, part)` on each, where `part` is below
  // count() and differs between ranges. `cost` is roughly the elements that one item touches.
  template <typename Body>
  void Split(size_t total, size_t cost, const Body& body) const {
    Run(std::min({count_, total, total * cost / kCostOfPart}), total, body);
  }

  // The same, but `part` differs only between ranges that run at once. Long work is cut finer, so
  // that a thread on a slower or busier core leaves some of its share to the others.
  template <typename Body>
  void Share(size_t total, size_t cost, const Body& body) const {
    constexpr size_t kMostPerThread = 4;
    const size_t each = std::min(total, total * cost / (8 * kCostOfPart)) / count_;
    if (count_ == 1 || each <= 1) return Split(total, cost, body);
    Run(count_ * std::min(each, kMostPerThread), total, body);
  }

 private:
  // Less than this is done sooner than another thread could be told of it.
  static constexpr size_t kCostOfPart = 16384;

  template <typename Body>
  void Run(size_t parts, size_t total, const Body& body) const {
    if (parts <= 1) {
      body(size_t{0}, total, size_t{0});
      return;
    }
    auto run = [&](size_t part, size_t worker) {
      body(PieceStart(total, parts, part), PieceStart(total, parts, part + 1),
           parts <= count_ ? part : worker);
    };
    const Task task = [](void* user, uint64_t part, uint32_t worker) {
      (*static_cast<decltype(run)*>(user))(part, worker);
    };
    loop_(pool_, parts, task, &run);
  }

  size_t count_ = 1;
  Loop loop_ = nullptr;
  void* pool_ = nullptr;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_MACHINE_H_
