// Routines over quantised tensors, whose elements are bytes. Arrays of `uint8_t` hold signed bytes
// too, as their format says.

#ifndef TENON_PLUGINS_CPU_SIMD_BYTES_H_
#define TENON_PLUGINS_CPU_SIMD_BYTES_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "plugins/cpu/simd/rows.h"
#include "plugins/cpu/simd/tiles.h"

namespace tenon::cpu {

// A byte stands for `byte - zero_point` steps. A result is rounded to the nearest step, ties to
// even, and kept from `min` to `max`.
struct ByteFormat {
  // Flipping a signed byte's top bit gives the unsigned one that is 128 larger.
  uint8_t flip() const { return is_signed ? 0x80 : 0; }
  bool operator==(const ByteFormat&) const = default;

  bool is_signed = false;
  int32_t zero_point = 0;
  int32_t min = 0;
  int32_t max = 0;
};

// Turns the sums of each channel into steps of the result: (sum + offset) * factor + shift.
// The arrays may be read up to four vectors past their end.
struct Requantization {
  Requantization From(size_t channel) const {
    return {offsets + channel, factors + channel, shifts + channel, format};
  }

  const int32_t* offsets = nullptr;
  const float* factors = nullptr;
  const float* shifts = nullptr;
  ByteFormat format;
};

// A matrix of sums. Each row may be read up to a whole number of vectors.
struct Sums {
  const int32_t* data = nullptr;
  size_t rows = 0;
  size_t columns = 0;
  size_t stride = 0;
};

// y = a * a_factor + b * b_factor, or for a product a * b * a_factor, all in steps.
struct ByteArithmetic {
  ByteFormat a;
  ByteFormat b;
  ByteFormat y;
  float a_factor = 0;
  float b_factor = 0;
};

// As Patch of pixels.h, for bytes.
struct BytePatch {
  const uint8_t* x = nullptr;
  size_t rows = 0;
  size_t columns = 0;
  size_t row_step = 0;
  size_t column_step = 0;
  size_t channels = 0;
  size_t count = 1;
  size_t step = 0;
  ByteFormat format;
};

// A line of a depthwise convolution's output, for at most four vectors of channels. It reads one,
// two or four whole vectors of each pixel and weight.
struct DepthwiseLine {
  const float* const* taps = nullptr;  // What each of `count` taps reads for the first pixel.
  size_t count = 0;
  size_t step = 0;         // From there to the next pixel.
  bool in_threes = false;  // The taps come in threes that are also `step` apart.
  size_t pixels = 0;
  size_t channels = 0;
  const float* weights = nullptr;
  size_t weights_step = 0;  // Between taps.
  Requantization requantization;
  size_t y_step = 0;
};

struct ByteRoutines {
  // Rows of `y` are `y_stride` elements apart.
  void (*requantize)(const Sums& sums, const Requantization& requantization, uint8_t* y,
                     size_t y_stride) = nullptr;
  // The same without the rounding.
  void (*to_floats)(const Sums& sums, const Requantization& requantization, float* y,
                    size_t y_stride) = nullptr;

  // `y` may be an operand that is not repeated.
  using Arithmetic = void (*)(const uint8_t* a, const uint8_t* b, uint8_t* y, size_t count,
                              const ByteArithmetic& arithmetic);
  std::array<Arithmetic, static_cast<size_t>(Repeated::kCount)> add{};
  std::array<Arithmetic, static_cast<size_t>(Repeated::kCount)> multiply{};

  // y = x ^ flip, as unsigned bytes or as 16-bit integers.
  void (*flip)(const uint8_t* x, size_t count, uint8_t flip, void* y) = nullptr;
  void (*widen)(const uint8_t* x, size_t count, uint8_t flip, void* y) = nullptr;

  // The largest byte, or the format's least for an empty patch.
  void (*max)(const BytePatch& patch, uint8_t* y) = nullptr;
  // The sum of the steps, times `factor`.
  void (*average)(const BytePatch& patch, float factor, const ByteFormat& format,
                  uint8_t* y) = nullptr;

  // Converts `channels` bytes of each of some pixels to steps, in whole vectors.
  void (*to_steps)(const uint8_t* x, size_t x_step, size_t pixels, size_t channels,
                   const ByteFormat& format, float* y, size_t y_step) = nullptr;
  void (*depthwise)(const DepthwiseLine& line, uint8_t* y) = nullptr;
};

ByteRoutines SelectByteRoutines(Target target);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_SIMD_BYTES_H_
