// Routines over the pixels of images whose channels are consecutive in memory.

#ifndef TENON_PLUGINS_CPU_SIMD_PIXELS_H_
#define TENON_PLUGINS_CPU_SIMD_PIXELS_H_

#include <array>
#include <cstddef>
#include <span>

#include "plugins/cpu/simd/isa.h"
#include "plugins/cpu/simd/rows.h"

namespace tenon::cpu {

// A grid of input pixels that become one output pixel, channel by channel.
struct Patch {
  const float* x = nullptr;
  size_t rows = 0;
  size_t columns = 0;
  size_t row_step = 0;
  size_t column_step = 0;
  size_t channels = 0;
  float* y = nullptr;
  // This many grids, `step` apart, give consecutive output pixels.
  size_t count = 1;
  size_t step = 0;

  // For `sum`: what the sum is divided by.
  float divisor = 1;
  // For `weigh`: y = clamp(weighted sum + bias + addend), where a null term is left out. The
  // weights of a row's pixels are `channels` apart.
  const float* weights = nullptr;
  size_t weights_row_step = 0;
  const float* bias = nullptr;
  const float* addend = nullptr;
  float low = 0;
  float high = 0;
};

// One term of a weighted sum of runs of elements.
struct Tap {
  size_t offset;
  float weight;
};

// Winograd's F(4x4, 3x3) turns a 6x6 input tile and a 3x3 filter into 36 positions each, multiplies
// them position by position, and turns the products into a 4x4 output tile.
inline constexpr size_t kWinogradInput = 6;
inline constexpr size_t kWinogradOutput = 4;
inline constexpr size_t kWinogradPositions = kWinogradInput * kWinogradInput;

// y = clamp(tile + bias + addend), where a null term is left out.
struct WinogradOutput {
  float* y = nullptr;
  const float* addend = nullptr;  // Laid out like `y`, which it may be.
  size_t rows = 0;                // Of the tile that lie inside the image.
  size_t columns = 0;
  size_t row_step = 0;
  size_t column_step = 0;
  const float* bias = nullptr;
  float low = 0;
  float high = 0;
};

struct PixelRoutines {
  void (*max)(const Patch& patch) = nullptr;
  void (*sum)(const Patch& patch) = nullptr;
  void (*weigh)(const Patch& patch) = nullptr;
  // y[i] = the sum over the taps of weight * x[offset + i], for i < count.
  void (*mix)(const float* x, std::span<const Tap> taps, size_t count, float* y) = nullptr;

  // These two take `count` channels of pixels that are `step` apart. This one sums each channel's
  // elements or, given `means`, the squares of their distances from that.
  void (*moments)(const float* x, size_t pixels, size_t step, size_t count, const float* means,
                  double* sums) = nullptr;
  // y = (x - mean) * factor + bias, where `biases` may be null.
  void (*standardize)(const float* x, size_t pixels, size_t step, size_t count, const float* means,
                      const float* factors, const float* biases, float* y) = nullptr;

  // In these, `count` is a whole number of vectors, and positions and taps are a `step` apart.
  void (*winograd_input)(const std::array<const float*, kWinogradPositions>& pixels, size_t count,
                         float* positions, size_t step) = nullptr;
  void (*winograd_filter)(const float* taps, size_t tap_step, size_t count, float* positions,
                          size_t step) = nullptr;
  void (*winograd_output)(const float* positions, size_t step, size_t count,
                          const WinogradOutput& output) = nullptr;
  // The largest magnitude among nine taps, which are `count` apart. False unless all are numbers
  // below `limit`.
  bool (*largest_tap)(const float* taps, size_t count, float limit, float* largest) = nullptr;
  // For each pixel: the largest of its `count` magnitudes times `least`, and the same with `most`.
  // The latter is NaN if any of them is.
  void (*strengths)(const float* x, size_t pixels, size_t count, const float* least,
                    const float* most, Range* strengths) = nullptr;
};

PixelRoutines SelectPixelRoutines(Target target);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_SIMD_PIXELS_H_
