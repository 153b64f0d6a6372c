// The inner loops of products with weights of 4 or 8 bits that have a scale for each block.
//
// Weights are read in panels, which have a column in each lane of a vector. Along the summed axis a
// block is a whole number of groups of 32 weights, followed by a vector of scales. A lane's word
// holds four weights of 8 bits, or eight of 4: the first four in its bytes' low halves. All weights
// are unsigned.

#ifndef TENON_PLUGINS_CPU_SIMD_BLOCKS_H_
#define TENON_PLUGINS_CPU_SIMD_BLOCKS_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "plugins/cpu/simd/isa.h"

namespace tenon::cpu {

inline constexpr size_t kGroupSize = 32;
inline constexpr size_t kBlockTileRows = 4;
// One core reads memory about half as fast again if it follows this many streams at once.
inline constexpr size_t kStreams = 4;

struct BlockPanel {
  const int32_t* words = nullptr;
  size_t blocks = 0;
  size_t groups_per_block = 0;
  const uint8_t* zero_points = nullptr;  // One for each lane.
  size_t zero_point_step = 0;            // From block to block.
};

// A group of inputs, rounded to bytes from -127 to 127.
struct RoundedGroup {
  std::array<int32_t, kGroupSize / 4> words;
  float scale;
  float sum;  // Of the bytes.
};

// Where the sums of a panel go, with the bias added unless that is null.
struct BlockSums {
  float* y = nullptr;
  size_t stride = 0;
  size_t columns = 0;
  const float* bias = nullptr;
};

struct BlockRoutines {
  // Each group of the panel gives 32 rows of floats, `stride` apart.
  void (*expand)(const BlockPanel& panel, float* y, size_t stride) = nullptr;
  // One row, which has 32 floats for each group.
  void (*multiply_row)(const float* x, const BlockPanel& panel, const BlockSums& sums) = nullptr;

  // These are null where the processor has no products of bytes.
  void (*round)(const float* x, RoundedGroup* y, size_t groups) = nullptr;
  // By rows - 1. The rows follow one another in `x`.
  std::array<void (*)(const RoundedGroup* x, const BlockPanel& panel, const BlockSums& sums),
             kBlockTileRows>
      multiply_rounded{};
  // One row, by kStreams panels, each with its own sums.
  void (*multiply_streams)(const RoundedGroup* x, const BlockPanel* panels,
                           const BlockSums* sums) = nullptr;
};

// For 4 bits, and for 8.
std::array<BlockRoutines, 2> SelectBlockRoutines(const Isa& isa);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_SIMD_BLOCKS_H_
