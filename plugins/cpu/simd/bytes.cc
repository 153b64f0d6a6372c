#include "plugins/cpu/simd/bytes.h"

#include "plugins/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/bytes.cc"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

HWY_FLATTEN void Requantize(const Sums& shared_sums, const Requantization& shared, uint8_t* y,
                            size_t y_stride) {
  // Copies, since a store of bytes could otherwise have changed them.
  const Sums sums = shared_sums;
  const Requantization requantization = shared;
  const ByteWriter writer(requantization.format);
  // Down the rows, so that the columns' numbers stay in registers.
  const auto of_column = [&](size_t column) HWY_ATTR {
    return [&sums, column, offset = hn::LoadU(kI32, requantization.offsets + column),
            factor = LoadLanes(requantization.factors + column),
            shifts = requantization.shifts + column](size_t row) HWY_ATTR {
      const Ints exact = hn::Add(hn::LoadU(kI32, sums.data + row * sums.stride + column), offset);
      return hn::MulAdd(hn::ConvertTo(kF32, exact), factor, LoadLanes(shifts));
    };
  };
  size_t i = 0;
  for (; i + 4 * kLanes <= sums.columns; i += 4 * kLanes) {
    const auto a = of_column(i);
    const auto b = of_column(i + kLanes);
    const auto c = of_column(i + 2 * kLanes);
    const auto d = of_column(i + 3 * kLanes);
    for (size_t row = 0; row < sums.rows; ++row)
      writer.StoreFour(a(row), b(row), c(row), d(row), y + row * y_stride + i);
  }
  if (i + 2 * kLanes <= sums.columns) {
    const auto a = of_column(i);
    const auto b = of_column(i + kLanes);
    for (size_t row = 0; row < sums.rows; row += 2) {
      const size_t next = HWY_MIN(row + 1, sums.rows - 1);
      writer.StorePairs(a(row), b(row), y + row * y_stride + i, a(next), b(next),
                        y + next * y_stride + i);
    }
    i += 2 * kLanes;
  }
  ForVectors(sums.columns - i, [&](size_t rest, auto lanes) HWY_ATTR {
    const auto steps = of_column(i + rest);
    for (size_t row = 0; row < sums.rows; ++row)
      writer.Store(steps(row), y + row * y_stride + i + rest, lanes);
  });
}

HWY_FLATTEN void ToFloats(const Sums& sums, const Requantization& requantization, float* y,
                          size_t y_stride) {
  for (size_t row = 0; row < sums.rows; ++row) {
    ForVectors(sums.columns, [&](size_t i, auto lanes) HWY_ATTR {
      StoreLanes(StepsOf(hn::LoadU(kI32, sums.data + row * sums.stride + i), requantization, i),
                 y + row * y_stride + i, lanes);
    });
  }
}

template <bool kProduct, Repeated kRepeated>
HWY_FLATTEN void Combine(const uint8_t* a, const uint8_t* b, uint8_t* y, size_t count,
                         const ByteArithmetic& arithmetic) {
  const ByteReader read_a(arithmetic.a);
  const ByteReader read_b(arithmetic.b);
  const Floats a_factor = Splat(arithmetic.a_factor);
  const Floats b_factor = Splat(arithmetic.b_factor);
  const ByteFormat& format = kRepeated == Repeated::kFirst ? arithmetic.a : arithmetic.b;
  const int32_t byte = *(kRepeated == Repeated::kFirst ? a : b) ^ format.flip();
  const Floats one = Splat(static_cast<float>(byte - format.flip() - format.zero_point));
  ByteWriter(arithmetic.y).StoreAll(count, y, [&](size_t i, auto lanes) HWY_ATTR {
    const Floats first = kRepeated == Repeated::kFirst ? one : read_a(a + i, lanes);
    const Floats second = kRepeated == Repeated::kSecond ? one : read_b(b + i, lanes);
    return kProduct ? hn::Mul(hn::Mul(first, second), a_factor)
                    : hn::MulAdd(first, a_factor, hn::Mul(second, b_factor));
  });
}

HWY_FLATTEN void Flip(const uint8_t* x, size_t count, uint8_t flip, void* y) {
  auto* to = static_cast<uint8_t*>(y);
  size_t i = 0;
  for (; i + hn::MaxLanes(kU8) <= count; i += hn::MaxLanes(kU8))
    hn::StoreU(hn::Xor(hn::LoadU(kU8, x + i), hn::Set(kU8, flip)), kU8, to + i);
  for (; i < count; ++i) to[i] = x[i] ^ flip;
}

HWY_FLATTEN void Widen(const uint8_t* x, size_t count, uint8_t flip, void* y) {
  size_t i = 0;
  for (; i + kShortLanes <= count; i += kShortLanes) StoreShorts(LoadFlipped(x + i, flip), y, i);
  for (; i < count; ++i) {
    const auto element = static_cast<int16_t>(x[i] ^ flip);
    __builtin_memcpy(static_cast<int16_t*>(y) + i, &element, sizeof element);
  }
}

// Calls `visit(offset)` for each pixel of a patch.
template <typename Visit>
HWY_INLINE void ForTaps(const BytePatch& patch, const Visit& visit) {
  for (size_t row = 0; row < patch.rows; ++row) {
    for (size_t column = 0; column < patch.columns; ++column)
      visit(row * patch.row_step + column * patch.column_step);
  }
}

// With at least a vector of channels. The last vector overlaps the one before it.
template <typename Tag>
HWY_INLINE void MaxOfVectors(Tag bytes, const BytePatch& patch, uint8_t* y) {
  const size_t lanes = hn::MaxLanes(bytes);
  const auto flip = hn::Set(bytes, patch.format.flip());
  for (size_t pixel = 0; pixel < patch.count; ++pixel) {
    for (size_t next = 0; next < patch.channels; next += lanes) {
      const size_t channel = HWY_MIN(next, patch.channels - lanes);
      auto largest = hn::Zero(bytes);
      ForTaps(patch, [&](size_t offset) HWY_ATTR {
        const uint8_t* x = patch.x + pixel * patch.step + offset + channel;
        largest = hn::Max(largest, hn::Xor(hn::LoadU(bytes, x), flip));
      });
      hn::StoreU(hn::Xor(largest, flip), bytes, y + pixel * patch.channels + channel);
    }
  }
}

HWY_FLATTEN void Max(const BytePatch& shared, uint8_t* y) {
  const BytePatch patch = shared;
  if (patch.channels >= hn::MaxLanes(kU8)) return MaxOfVectors(kU8, patch, y);
  if (patch.channels >= 8) return MaxOfVectors(hn::CappedTag<uint8_t, 8>(), patch, y);
  MaxOfVectors(hn::CappedTag<uint8_t, 1>(), patch, y);
}

HWY_FLATTEN void Average(const BytePatch& shared, float factor, const ByteFormat& format,
                         uint8_t* y) {
  const BytePatch patch = shared;
  const ByteWriter writer(format);
  const Ints flip = hn::Set(kI32, patch.format.flip());
  const auto taps = static_cast<int32_t>(patch.rows * patch.columns);
  const Ints start = hn::Set(kI32, -taps * (patch.format.zero_point + patch.format.flip()));
  for (size_t pixel = 0; pixel < patch.count; ++pixel) {
    ForVectors(patch.channels, [&](size_t channel, auto lanes) HWY_ATTR {
      Ints sum = start;
      ForTaps(patch, [&](size_t offset) HWY_ATTR {
        const uint8_t* x = patch.x + pixel * patch.step + offset + channel;
        sum = hn::Add(sum, hn::Xor(LoadBytes(x, lanes), flip));
      });
      writer.Store(hn::Mul(hn::ConvertTo(kF32, sum), Splat(factor)),
                   y + pixel * patch.channels + channel, lanes);
    });
  }
}

HWY_FLATTEN void ToSteps(const uint8_t* x, size_t x_step, size_t pixels, size_t channels,
                         const ByteFormat& format, float* y, size_t y_step) {
  const ByteReader read(format);
  if (channels == 4 * kLanes) {
    for (; pixels > 0; --pixels, x += x_step, y += y_step) {
#pragma GCC unroll 4
      for (size_t i = 0; i < 4 * kLanes; i += kLanes) StoreLanes(read(x + i, Whole{}), y + i);
    }
    return;
  }
  ForVectors(channels, [&](size_t i, auto lanes) HWY_ATTR {
    for (size_t pixel = 0; pixel < pixels; ++pixel)
      StoreLanes(read(x + pixel * x_step + i, lanes), y + pixel * y_step + i);
  });
}

// The pixels share each load of a weight. With `kTaps` of 3, they share the inputs too.
template <size_t kVectors, size_t kPixels, size_t kTaps>
HWY_INLINE void WeighPixels(const DepthwiseLine& line, const ByteWriter& writer, size_t first,
                            uint8_t* y) {
  Floats sums[kPixels * kVectors];
#pragma GCC unroll 12
  for (size_t i = 0; i < kPixels * kVectors; ++i) sums[i] = Splat(0.0F);
  const float* weights = line.weights;
  for (size_t tap = 0; tap < line.count; tap += kTaps, weights += kTaps * line.weights_step) {
    const float* x = line.taps[tap] + first * line.step;
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      Floats weight[kTaps];
#pragma GCC unroll 3
      for (size_t t = 0; t < kTaps; ++t)
        weight[t] = LoadLanes(weights + t * line.weights_step + v * kLanes);
#pragma GCC unroll 6
      for (size_t i = 0; i < kPixels + kTaps - 1; ++i) {
        const Floats value = LoadLanes(x + i * line.step + v * kLanes);
#pragma GCC unroll 3
        for (size_t t = 0; t < kTaps; ++t) {
          if (i < t || i - t >= kPixels) continue;
          Floats& sum = sums[(i - t) * kVectors + v];
          sum = hn::MulAdd(value, weight[t], sum);
        }
      }
    }
  }
#pragma GCC unroll 4
  for (size_t pixel = 0; pixel < kPixels; ++pixel) {
    Floats steps[kVectors];
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      steps[v] = hn::MulAdd(sums[pixel * kVectors + v],
                            LoadLanes(line.requantization.factors + v * kLanes),
                            LoadLanes(line.requantization.shifts + v * kLanes));
    }
    uint8_t* to = y + (first + pixel) * line.y_step;
    uint8_t ragged[kVectors * kLanes];
    uint8_t* whole = line.channels == kVectors * kLanes ? to : ragged;
    if constexpr (kVectors == 4) {
      writer.StoreFour(steps[0], steps[1], steps[2], steps[3], whole);
    } else {
      for (size_t v = 0; v < kVectors; ++v) writer.Store(steps[v], whole + v * kLanes);
    }
    if (whole != to) {
      for (size_t i = 0; i < line.channels; ++i) to[i] = ragged[i];
    }
  }
}

template <size_t kVectors, size_t kTaps = 1>
HWY_FLATTEN void WeighLine(const DepthwiseLine& shared, uint8_t* y) {
  const DepthwiseLine line = shared;
  const ByteWriter writer(line.requantization.format);
  constexpr size_t kPixels = kVectors == 4 ? 3 : 4;
  size_t pixel = 0;
  for (; pixel + kPixels <= line.pixels; pixel += kPixels)
    WeighPixels<kVectors, kPixels, kTaps>(line, writer, pixel, y);
  for (; pixel + 2 <= line.pixels; pixel += 2)
    WeighPixels<kVectors, 2, kTaps>(line, writer, pixel, y);
  if (pixel < line.pixels) WeighPixels<kVectors, 1, kTaps>(line, writer, pixel, y);
}

void Depthwise(const DepthwiseLine& line, uint8_t* y) {
  if (line.channels > 2 * kLanes)
    return line.in_threes ? WeighLine<4, 3>(line, y) : WeighLine<4>(line, y);
  line.channels > kLanes ? WeighLine<2>(line, y) : WeighLine<1>(line, y);
}

ByteRoutines Routines() {
  return {.requantize = &Requantize,
          .to_floats = &ToFloats,
          .add = {&Combine<false, Repeated::kNeither>, &Combine<false, Repeated::kFirst>,
                  &Combine<false, Repeated::kSecond>},
          .multiply = {&Combine<true, Repeated::kNeither>, &Combine<true, Repeated::kFirst>,
                       &Combine<true, Repeated::kSecond>},
          .flip = &Flip,
          .widen = &Widen,
          .max = &Max,
          .average = &Average,
          .to_steps = &ToSteps,
          .depthwise = &Depthwise};
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

ByteRoutines SelectByteRoutines(Target target) { return TENON_CALL_FOR_TARGET(target, Routines); }

}  // namespace tenon::cpu
#endif
