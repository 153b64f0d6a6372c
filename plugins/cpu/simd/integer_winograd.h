// The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3) in integers, where they are exact.
//
// Inputs and filters become 16-bit integers, two to a word. The usual fractions are multiplied out,
// so an output is first a multiple of its sum. Arithmetic wraps around, and only that multiple's
// power of two takes bits from the sum's range.

#ifndef TENON_PLUGINS_CPU_SIMD_INTEGER_WINOGRAD_H_
#define TENON_PLUGINS_CPU_SIMD_INTEGER_WINOGRAD_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "plugins/cpu/simd/bytes.h"

namespace tenon::cpu {

// Where an output tile goes.
struct ByteTile {
  uint8_t* y = nullptr;
  size_t rows = 0;  // That lie inside the image.
  size_t columns = 0;
  size_t row_step = 0;
  size_t column_step = 0;
  size_t channels = 0;
};

// In these, `words` is a whole number of vectors, and positions are a `step` of words apart.
struct IntegerWinogradRoutines {
  size_t positions() const { return (outputs + 2) * (outputs + 2); }

  size_t outputs = 0;       // Along each side of a tile.
  int64_t largest_sum = 0;  // In magnitude, of unsigned bytes times weights.
  void (*input)(const uint8_t* const* pixels, size_t words, uint8_t flip, Word* positions,
                size_t step) = nullptr;
  // The nine taps are `words` apart.
  void (*filter)(const Word* taps, size_t words, Word* positions, size_t step) = nullptr;
  void (*output)(const int32_t* positions, size_t step, const Requantization& requantization,
                 const ByteTile& tile) = nullptr;
};

// For the smaller tile, then the larger.
std::array<IntegerWinogradRoutines, 2> SelectIntegerWinogradRoutines(Target target);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_SIMD_INTEGER_WINOGRAD_H_
