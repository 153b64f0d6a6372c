// The innermost loop of every matrix product and convolution: one tile of C += A * B in registers.

#ifndef TENON_PLUGINS_CPU_SIMD_TILES_H_
#define TENON_PLUGINS_CPU_SIMD_TILES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

#include "plugins/cpu/simd/isa.h"

namespace tenon::cpu {

// A and B are arrays of 32-bit words, each holding elements that follow one another along the
// summed dimension. Addressing is then the same for every type.
using Word = float;

enum class Operand : uint8_t {
  kF32,
  kBf16,  // Needs Isa::bf16_dot.
  kI16,
  kI8,  // Signed in B. A is unsigned on x86, and signed on Arm. Needs Isa::int8_dot.
  // The same on x86 without it. Each two products are first added in 16 bits, which saturates
  // unless B's elements are small enough.
  kI8Pairs,
  kCount,
};

constexpr bool IsInteger(Operand operand) {
  return operand != Operand::kF32 && operand != Operand::kBf16;
}

constexpr size_t ElementsPerWord(Operand operand) {
  if (operand == Operand::kF32) return 1;
  return operand == Operand::kBf16 || operand == Operand::kI16 ? 2 : 4;
}

inline constexpr size_t kTileRows = 6;
inline constexpr size_t kMaxTileVectors = 4;
inline constexpr size_t kMaxLanes = 16;
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

// c = clamp(sum + bias + addend), where a null term is left out.
struct Tile {
  // Row i of A is `segments` runs of `depth` words, which start at a[i] + offsets[s].
  std::array<const Word*, kTileRows> a{};
  const size_t* offsets = nullptr;
  size_t segments = 1;
  size_t depth = 0;
  // segments * depth rows, each of `columns` words padded to a whole number of vectors.
  const Word* b = nullptr;

  float* c = nullptr;
  size_t c_stride = 0;
  size_t columns = 0;
  const float* bias = nullptr;
  const float* addend = nullptr;  // May be `c`.
  size_t addend_stride = 0;
  float low = -kInfinity;
  float high = kInfinity;

  // Integer operands only: sum = (A * B - zero_point * column_sums) * scale * column_scales.
  // Without `column_scales`, `c` receives the 32-bit integers in the parentheses and nothing else.
  int32_t zero_point = 0;
  const int32_t* column_sums = nullptr;
  float scale = 1;
  const float* column_scales = nullptr;

  // Memory to pull towards the cache meanwhile: `prefetch_step` bytes, at most 128, per row of B.
  // It is an integer because it may run past any array.
  uintptr_t prefetch = 0;
  size_t prefetch_step = 0;
};

using TileFunction = void (*)(const Tile&);
// For integers: writes just A * B, in whole vectors, for several tiles one below the other. Their
// rows of A start at `rows`, not at `a`. Moves `c` and `prefetch` on.
using SumFunction = void (*)(Tile& tile, const Word* const* rows, size_t tiles);

struct TileRoutines {
  // By operand, rows - 1 and vectors - 1.
  template <typename Function>
  using Table = std::array<std::array<std::array<Function, kMaxTileVectors>, kTileRows>,
                           static_cast<size_t>(Operand::kCount)>;

  size_t lanes = 0;
  size_t panel_columns = 0;  // The most columns in a tile.
  Table<TileFunction> multiply{};
  Table<SumFunction> sum{};
};

TileRoutines SelectTileRoutines(Target target);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_SIMD_TILES_H_
