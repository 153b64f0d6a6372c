#include "plugins/cpu/simd/bytes.h"

#include "plugins/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/bytes.cc"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<uint8_t> kU8;
constexpr hn::ScalableTag<int16_t> kI16;
constexpr size_t kShortLanes = hn::MaxLanes(kI16);
using Shorts = hn::Vec<hn::ScalableTag<int16_t>>;

// A byte for each lane of an Ints.
template <typename Byte>
HWY_INLINE Ints LoadBytes(const uint8_t* from, Whole /*count*/ = {}) {
  const hn::Rebind<Byte, hn::ScalableTag<int32_t>> bytes;
  return hn::PromoteTo(kI32, hn::LoadU(bytes, reinterpret_cast<const Byte*>(from)));
}
template <typename Byte>
HWY_INLINE Ints LoadBytes(const uint8_t* from, size_t count) {
  uint8_t lanes[kLanes] = {};
  __builtin_memcpy(lanes, from, count);
  return LoadBytes<Byte>(lanes);
}

// Reads bytes as steps.
class ByteReader {
 public:
  HWY_INLINE explicit ByteReader(const ByteFormat& format)
      : bits_(hn::Set(kI32, kBitsOfShift | format.flip())),
        zero_(Splat(kShift + static_cast<float>(format.zero_point + format.flip()))) {}

  template <typename Lanes>
  HWY_INLINE Floats operator()(const uint8_t* from, Lanes lanes) const {
    return hn::Sub(hn::BitCast(kF32, hn::Xor(LoadBytes<uint8_t>(from, lanes), bits_)), zero_);
  }

 private:
  // An integer in the low bits of this float is added to it.
  static constexpr float kShift = 0x1p23F;
  static constexpr int32_t kBitsOfShift = 0x4B000000;

  Ints bits_;
  Floats zero_;
};

// Rounds steps to bytes. It works in unsigned bytes, and flips them at the end.
class ByteWriter {
 public:
  HWY_INLINE explicit ByteWriter(const ByteFormat& format)
      : low_(Splat(static_cast<float>(format.min - format.zero_point))),
        high_(Splat(static_cast<float>(format.max - format.zero_point))),
        zero_point_(format.zero_point + format.flip()),
        min_(format.min + format.flip()),
        flip_(format.flip()) {}

  HWY_INLINE void Store(Floats steps, uint8_t* to, Whole /*count*/ = {}) const {
    const hn::Rebind<uint8_t, hn::ScalableTag<int32_t>> bytes;
    const Ints rounded = hn::NearestInt(AtMost(AtLeast(steps, low_), high_));
    const auto narrow = hn::DemoteTo(bytes, hn::Add(rounded, hn::Set(kI32, zero_point_)));
    hn::StoreU(hn::Xor(narrow, hn::Set(bytes, flip_)), bytes, to);
  }
  HWY_INLINE void Store(Floats steps, uint8_t* to, size_t count) const {
    uint8_t lanes[kLanes];
    Store(steps, lanes);
    __builtin_memcpy(to, lanes, count);
  }

  HWY_INLINE void StoreFour(Floats a, Floats b, Floats c, Floats d, uint8_t* to) const {
#if HWY_TARGET == HWY_AVX2
    // They share the narrowing, whose saturation also stands in for the lower clamp.
    const auto shorts = [&](Floats first, Floats second) HWY_ATTR {
      return _mm256_adds_epi16(_mm256_packs_epi32(_mm256_cvtps_epi32(AtMost(first, high_).raw),
                                                  _mm256_cvtps_epi32(AtMost(second, high_).raw)),
                               _mm256_set1_epi16(static_cast<int16_t>(zero_point_)));
    };
    const hn::Vec256<uint8_t> bytes{
        _mm256_permutevar8x32_epi32(_mm256_packus_epi16(shorts(a, b), shorts(c, d)),
                                    _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
    hn::StoreU(hn::Xor(hn::Max(bytes, hn::Set(kU8, min_)), hn::Set(kU8, flip_)), kU8, to);
#else
    Store(a, to);
    Store(b, to + kLanes);
    Store(c, to + 2 * kLanes);
    Store(d, to + 3 * kLanes);
#endif
  }

  // Writes `count` bytes, whose steps `steps(index, lanes)` gives a vector at a time.
  template <typename Steps>
  HWY_INLINE void StoreAll(size_t count, uint8_t* to, const Steps& steps) const {
    size_t i = 0;
    for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
      StoreFour(steps(i, Whole{}), steps(i + kLanes, Whole{}), steps(i + 2 * kLanes, Whole{}),
                steps(i + 3 * kLanes, Whole{}), to + i);
    }
    for (; i + kLanes <= count; i += kLanes) Store(steps(i, Whole{}), to + i);
    if (i < count) Store(steps(i, count - i), to + i, count - i);
  }

 private:
  Floats low_;
  Floats high_;
  int32_t zero_point_;
  [[maybe_unused]] uint8_t min_;
  uint8_t flip_;
};

HWY_INLINE Floats StepsOf(Ints sums, const Requantization& requantization, size_t channel) {
  const Ints exact = hn::Add(sums, hn::LoadU(kI32, requantization.offsets + channel));
  return hn::MulAdd(hn::ConvertTo(kF32, exact), LoadLanes(requantization.factors + channel),
                    LoadLanes(requantization.shifts + channel));
}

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

HWY_INLINE Shorts LoadFlipped(const uint8_t* from, uint8_t flip) {
  const hn::Rebind<uint8_t, hn::ScalableTag<int16_t>> bytes;
  return hn::Xor(hn::PromoteTo(kI16, hn::LoadU(bytes, from)), hn::Set(kI16, flip));
}

HWY_INLINE Shorts LoadShorts(const void* words, size_t index) {
  return hn::LoadU(kI16, static_cast<const int16_t*>(words) + index);
}
HWY_INLINE void StoreShorts(Shorts value, void* words, size_t index) {
  hn::StoreU(value, kI16, static_cast<int16_t*>(words) + index);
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
        sum = hn::Add(sum, hn::Xor(LoadBytes<uint8_t>(x, lanes), flip));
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

// The pixels share each load of a weight.
template <size_t kVectors, size_t kPixels>
HWY_INLINE void WeighPixels(const DepthwiseLine& line, const ByteWriter& writer, size_t first,
                            uint8_t* y) {
  Floats sums[kPixels * kVectors];
#pragma GCC unroll 12
  for (size_t i = 0; i < kPixels * kVectors; ++i) sums[i] = Splat(0.0F);
  const float* weights = line.weights;
  for (size_t tap = 0; tap < line.count; ++tap, weights += line.weights_step) {
    const float* x = line.taps[tap] + first * line.step;
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      const Floats weight = LoadLanes(weights + v * kLanes);
#pragma GCC unroll 4
      for (size_t pixel = 0; pixel < kPixels; ++pixel) {
        Floats& sum = sums[pixel * kVectors + v];
        sum = hn::MulAdd(LoadLanes(x + pixel * line.step + v * kLanes), weight, sum);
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

template <size_t kVectors>
HWY_FLATTEN void WeighLine(const DepthwiseLine& shared, uint8_t* y) {
  const DepthwiseLine line = shared;
  const ByteWriter writer(line.requantization.format);
  constexpr size_t kPixels = kVectors == 4 ? 3 : 4;
  size_t pixel = 0;
  for (; pixel + kPixels <= line.pixels; pixel += kPixels)
    WeighPixels<kVectors, kPixels>(line, writer, pixel, y);
  for (; pixel + 2 <= line.pixels; pixel += 2) WeighPixels<kVectors, 2>(line, writer, pixel, y);
  if (pixel < line.pixels) WeighPixels<kVectors, 1>(line, writer, pixel, y);
}

void Depthwise(const DepthwiseLine& line, uint8_t* y) {
  if (line.channels > 2 * kLanes) return WeighLine<4>(line, y);
  line.channels > kLanes ? WeighLine<2>(line, y) : WeighLine<1>(line, y);
}

// Applies `transform` along both axes of the square that `load(index)` gives.
template <size_t kIn, size_t kOut, typename Load, typename Transform, typename Store>
HWY_INLINE void TransformSquare(const Load& load, const Transform& transform, const Store& store) {
  using Vector = decltype(load(0));
  Vector half[kIn][kOut];
  Vector line[kIn];
#pragma GCC unroll 4
  for (size_t column = 0; column < kIn; ++column) {
#pragma GCC unroll 4
    for (size_t row = 0; row < kIn; ++row) line[row] = load(row * kIn + column);
    transform(line, half[column]);
  }
#pragma GCC unroll 4
  for (size_t row = 0; row < kOut; ++row) {
#pragma GCC unroll 4
    for (size_t column = 0; column < kIn; ++column) line[column] = half[column][row];
    Vector out[kOut];
    transform(line, out);
#pragma GCC unroll 4
    for (size_t column = 0; column < kOut; ++column) store(row * kOut + column, out[column]);
  }
}

HWY_FLATTEN void WinogradInput(const std::array<const uint8_t*, kIntegerWinogradPositions>& pixels,
                               size_t words, uint8_t flip, Word* positions, size_t step) {
  for (size_t i = 0; i < 2 * words; i += kShortLanes) {
    TransformSquare<4, 4>([&](size_t at) HWY_ATTR { return LoadFlipped(pixels[at] + i, flip); },
                          [](const Shorts(&d)[4], Shorts(&out)[4]) HWY_ATTR {
                            out[0] = hn::Sub(d[0], d[2]);
                            out[1] = hn::Add(d[1], d[2]);
                            out[2] = hn::Sub(d[2], d[1]);
                            out[3] = hn::Sub(d[1], d[3]);
                          },
                          [&](size_t at, Shorts value)
                              HWY_ATTR { StoreShorts(value, positions + at * step, i); });
  }
}

// Twice the usual transform, which has halves. So the outputs are four times too large.
HWY_FLATTEN void WinogradFilter(const Word* taps, size_t words, Word* positions, size_t step) {
  for (size_t i = 0; i < 2 * words; i += kShortLanes) {
    TransformSquare<3, 4>([&](size_t at) HWY_ATTR { return LoadShorts(taps + at * words, i); },
                          [](const Shorts(&g)[3], Shorts(&out)[4]) HWY_ATTR {
                            const Shorts even = hn::Add(g[0], g[2]);
                            out[0] = hn::Add(g[0], g[0]);
                            out[1] = hn::Add(even, g[1]);
                            out[2] = hn::Sub(even, g[1]);
                            out[3] = hn::Add(g[2], g[2]);
                          },
                          [&](size_t at, Shorts value)
                              HWY_ATTR { StoreShorts(value, positions + at * step, i); });
  }
}

HWY_FLATTEN void WinogradOutput(const int32_t* positions, size_t step, size_t columns,
                                const Requantization& shared,
                                const std::array<uint8_t*, 4>& pixels) {
  const Requantization requantization = shared;
  const ByteWriter writer(requantization.format);
  ForVectors(columns, [&](size_t i, auto lanes) HWY_ATTR {
    TransformSquare<4, 2>(
        [&](size_t at) HWY_ATTR { return hn::LoadU(kI32, positions + at * step + i); },
        [](const Ints(&m)[4], Ints(&out)[2]) HWY_ATTR {
          out[0] = hn::Add(hn::Add(m[0], m[1]), m[2]);
          out[1] = hn::Sub(hn::Sub(m[1], m[2]), m[3]);
        },
        [&](size_t at, Ints value) HWY_ATTR {
          if (pixels[at] == nullptr) return;
          writer.Store(StepsOf(hn::ShiftRight<2>(value), requantization, i), pixels[at] + i, lanes);
        });
  });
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
          .depthwise = &Depthwise,
          .winograd_input = &WinogradInput,
          .winograd_filter = &WinogradFilter,
          .winograd_output = &WinogradOutput};
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

ByteRoutines SelectByteRoutines(Target target) { return TENON_CALL_FOR_TARGET(target, Routines); }

}  // namespace tenon::cpu
#endif
