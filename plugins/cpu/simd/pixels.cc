#include "plugins/cpu/simd/pixels.h"

#include <algorithm>
#include <limits>

#include "plugins/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/pixels.cc"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

enum class Fold : uint8_t { kMax, kSum, kWeigh };

constexpr size_t kChains = 4;

// A running sum in f32 rounds away more of each term as it grows, so one of more terms than this is
// made of blocks that are added up in f64.
constexpr size_t kBlockTerms = 256;

// Adds the lanes of `sum` to `totals`, and clears it.
HWY_INLINE void EndBlock(Floats& sum, double (&totals)[kLanes]) {
  float lanes[kLanes];
  StoreLanes(sum, lanes);
  for (size_t i = 0; i < kLanes; ++i) totals[i] += static_cast<double>(lanes[i]);
  sum = Splat(0.0F);
}

HWY_INLINE Floats Narrow(const double (&totals)[kLanes]) {
  float lanes[kLanes];
  for (size_t i = 0; i < kLanes; ++i) lanes[i] = static_cast<float>(totals[i]);
  return LoadLanes(lanes);
}

// Folds `kVectors` vectors at once, so that their chains of operations overlap: the same channels
// of several pixels, which share their weights, or else several channels of one pixel.
template <Fold kFold, bool kInBlocks, size_t kVectors, bool kAcrossPixels, typename Lanes>
HWY_INLINE void FoldVectors(const Patch& patch, size_t pixel, size_t channel, Lanes lanes) {
  constexpr size_t kChannelStep = kAcrossPixels ? 0 : kLanes;
  const size_t x_step = kAcrossPixels ? patch.step : kLanes;
  const size_t y_step = kAcrossPixels ? patch.channels : kLanes;
  Floats folded[kVectors];
#pragma GCC unroll 4
  for (size_t v = 0; v < kVectors; ++v) {
    folded[v] = Splat(kFold == Fold::kMax ? -std::numeric_limits<float>::infinity() : 0.0F);
  }
  [[maybe_unused]] double totals[kVectors][kLanes] = {};
  [[maybe_unused]] size_t terms = 0;
  for (size_t row = 0; row < patch.rows; ++row) {
    for (size_t column = 0; column < patch.columns; ++column) {
      const float* x = patch.x + pixel * patch.step + row * patch.row_step +
                       column * patch.column_step + channel;
      const size_t weight = row * patch.weights_row_step + column * patch.channels + channel;
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v) {
        const Floats value = LoadLanes(x + v * x_step, lanes);
        if constexpr (kFold == Fold::kMax) folded[v] = Larger(folded[v], value);
        if constexpr (kFold == Fold::kSum) folded[v] = hn::Add(folded[v], value);
        if constexpr (kFold == Fold::kWeigh) {
          const Floats factor = LoadLanes(patch.weights + weight + v * kChannelStep, lanes);
          folded[v] = hn::MulAdd(value, factor, folded[v]);
        }
      }
      if constexpr (kInBlocks) {
        if (++terms % kBlockTerms != 0) continue;
#pragma GCC unroll 4
        for (size_t v = 0; v < kVectors; ++v) EndBlock(folded[v], totals[v]);
      }
    }
  }
#pragma GCC unroll 4
  for (size_t v = 0; v < kVectors; ++v) {
    const size_t at = pixel * patch.channels + channel + v * y_step;
    Floats value = folded[v];
    if constexpr (kInBlocks) value = hn::Add(value, Narrow(totals[v]));
    if constexpr (kFold == Fold::kSum) value = Divide(value, Splat(patch.divisor));
    if constexpr (kFold == Fold::kWeigh) {
      if (patch.bias != nullptr) {
        value = hn::Add(value, LoadLanes(patch.bias + channel + v * kChannelStep, lanes));
      }
      if (patch.addend != nullptr) value = hn::Add(value, LoadLanes(patch.addend + at, lanes));
      value = Clamp(value, patch.low, patch.high);
    }
    StoreLanes(value, patch.y + at, lanes);
  }
}

template <Fold kFold, bool kInBlocks>
HWY_FLATTEN void FoldPatch(const Patch& shared) {
  const Patch patch = shared;
  size_t pixel = 0;
  for (; pixel + kChains <= patch.count; pixel += kChains) {
    ForVectors(patch.channels, [&](size_t channel, auto lanes) HWY_ATTR {
      FoldVectors<kFold, kInBlocks, kChains, true>(patch, pixel, channel, lanes);
    });
  }
  for (; pixel < patch.count; ++pixel) {
    size_t channel = 0;
    for (; channel + kChains * kLanes <= patch.channels; channel += kChains * kLanes) {
      FoldVectors<kFold, kInBlocks, kChains, false>(patch, pixel, channel, Whole{});
    }
    for (; channel < patch.channels; channel += kLanes) {
      FoldVectors<kFold, kInBlocks, 1, false>(patch, pixel, channel,
                                              HWY_MIN(kLanes, patch.channels - channel));
    }
  }
}

template <Fold kFold>
void SumPatch(const Patch& patch) {
  if (patch.rows * patch.columns > kBlockTerms) {
    FoldPatch<kFold, true>(patch);
  } else {
    FoldPatch<kFold, false>(patch);
  }
}

template <size_t kVectors, typename Lanes>
HWY_INLINE void MixVectors(const float* x, std::span<const Tap> taps, float* y, Lanes lanes) {
  Floats sums[kVectors];
#pragma GCC unroll 4
  for (size_t v = 0; v < kVectors; ++v) sums[v] = Splat(0.0F);
  for (const Tap& tap : taps) {
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v)
      sums[v] =
          hn::MulAdd(LoadLanes(x + tap.offset + v * kLanes, lanes), Splat(tap.weight), sums[v]);
  }
#pragma GCC unroll 4
  for (size_t v = 0; v < kVectors; ++v) StoreLanes(sums[v], y + v * kLanes, lanes);
}

HWY_FLATTEN void Mix(const float* x, std::span<const Tap> taps, size_t count, float* y) {
  size_t i = 0;
  for (; i + kChains * kLanes <= count; i += kChains * kLanes)
    MixVectors<kChains>(x + i, taps, y + i, Whole{});
  for (; i < count; i += kLanes) MixVectors<1>(x + i, taps, y + i, HWY_MIN(kLanes, count - i));
}

// A block of pixels is summed in f32 as distances from its first, which are exact where a channel
// is nearly constant.
HWY_FLATTEN void Moments(const float* x, size_t pixels, size_t step, size_t count,
                         const float* means, double* sums) {
  constexpr size_t kBlockPixels = 32;
  std::fill_n(sums, count, 0.0);
  for (;; x += kBlockPixels * step) {
    const size_t block = HWY_MIN(kBlockPixels, pixels);
    for (size_t channel = 0; channel < count; channel += kLanes) {
      const size_t lanes = HWY_MIN(kLanes, count - channel);
      const Floats centre = LoadLanes((means != nullptr ? means : x) + channel, lanes);
      // Of a 64th of each distance, so that neither it nor the sum overflows.
      const Floats share = Splat(1.0F / 64);
      const Floats small_centre = hn::Mul(centre, share);
      Floats sum = Splat(0.0F);
      for (size_t pixel = 0; pixel < block; ++pixel) {
        const Floats value = LoadLanes(x + pixel * step + channel, lanes);
        const Floats distance = hn::Sub(value, centre);
        sum = means != nullptr ? hn::MulAdd(distance, distance, sum)
                               : hn::Add(sum, hn::MulSub(value, share, small_centre));
      }
      float parts[kLanes];
      StoreLanes(sum, parts);
      for (size_t i = 0; i < lanes; ++i) {
        sums[channel + i] += means != nullptr ? double{parts[i]}
                                              : 64 * double{parts[i]} + static_cast<double>(block) *
                                                                            double{x[channel + i]};
      }
    }
    pixels -= block;
    if (pixels == 0) break;
  }
}

HWY_FLATTEN void Standardize(const float* x, size_t pixels, size_t step, size_t count,
                             const float* means, const float* factors, const float* biases,
                             float* y) {
  for (size_t at = 0; pixels > 0; --pixels, at += step) {
    ForVectors(count, [&](size_t i, auto lanes) HWY_ATTR {
      const Floats distance = hn::Sub(LoadLanes(x + at + i, lanes), LoadLanes(means + i, lanes));
      StoreLanes(hn::MulAdd(distance, LoadLanes(factors + i, lanes),
                            biases != nullptr ? LoadLanes(biases + i, lanes) : Splat(0.0F)),
                 y + at + i, lanes);
    });
  }
}

// The transforms interpolate at 0, +-kA, +-kB and infinity. These points round several times less
// than the customary 1 and 2.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;
constexpr float kA2 = kA * kA;
constexpr float kB2 = kB * kB;

HWY_INLINE Floats AddScaled(float factor, Floats x, Floats y) {
  return hn::MulAdd(Splat(factor), x, y);
}

HWY_INLINE void TransformInput(const Floats (&d)[6], Floats (&out)[6]) {
  const Floats even_a = AddScaled(-kB2, d[2], d[4]);
  const Floats odd_a = AddScaled(-kB2, d[1], d[3]);
  const Floats even_b = AddScaled(-kA2, d[2], d[4]);
  const Floats odd_b = AddScaled(-kA2, d[1], d[3]);
  out[0] = AddScaled(-kA2, AddScaled(-kB2, d[0], d[2]), even_a);
  out[1] = AddScaled(kA, odd_a, even_a);
  out[2] = AddScaled(-kA, odd_a, even_a);
  out[3] = AddScaled(kB, odd_b, even_b);
  out[4] = AddScaled(-kB, odd_b, even_b);
  out[5] = AddScaled(-kA2, odd_a, AddScaled(-kB2, d[3], d[5]));
}

// The filter's polynomial at each point. The usual divisors are left to the output transform,
// which runs far less often where the filters are many.
HWY_INLINE void TransformFilter(const Floats (&g)[3], Floats (&out)[6]) {
  const Floats even_a = AddScaled(kA2, g[2], g[0]);
  const Floats even_b = AddScaled(kB2, g[2], g[0]);
  out[0] = g[0];
  out[1] = AddScaled(kA, g[1], even_a);
  out[2] = AddScaled(-kA, g[1], even_a);
  out[3] = AddScaled(kB, g[1], even_b);
  out[4] = AddScaled(-kB, g[1], even_b);
  out[5] = g[2];
}

HWY_INLINE void TransformOutput(const Floats (&m)[6], Floats (&out)[4]) {
  constexpr float kAtZero = 1 / (kA2 * kB2);
  constexpr float kAtA = 1 / (2 * kA2 * (kA2 - kB2));
  constexpr float kAtB = 1 / (2 * kB2 * (kB2 - kA2));
  const Floats even_a = hn::Mul(Splat(kAtA), hn::Add(m[1], m[2]));
  const Floats odd_a = hn::Mul(Splat(kAtA * kA), hn::Sub(m[1], m[2]));
  const Floats even_b = hn::Mul(Splat(kAtB), hn::Add(m[3], m[4]));
  const Floats odd_b = hn::Mul(Splat(kAtB * kB), hn::Sub(m[3], m[4]));
  out[0] = AddScaled(kAtZero, m[0], hn::Add(even_a, even_b));
  out[1] = hn::Add(odd_a, odd_b);
  out[2] = AddScaled(kA2, even_a, hn::Mul(Splat(kB2), even_b));
  out[3] = AddScaled(kA2, odd_a, AddScaled(kB2, odd_b, m[5]));
}

HWY_FLATTEN void WinogradInput(const std::array<const float*, kWinogradPositions>& pixels,
                               size_t count, float* positions, size_t step) {
  for (size_t i = 0; i < count; i += kLanes) {
    TransformSquare<6, 6, TransformInput>(
        [&](size_t row, size_t column) HWY_ATTR { return LoadLanes(pixels[row * 6 + column] + i); },
        [&](size_t row, size_t column, Floats value)
            HWY_ATTR { StoreLanes(value, positions + (row * 6 + column) * step + i); });
  }
}

HWY_FLATTEN void WinogradFilter(const float* taps, size_t tap_step, size_t count, float* positions,
                                size_t step) {
  for (size_t i = 0; i < count; i += kLanes) {
    TransformSquare<3, 6, TransformFilter>(
        [&](size_t row, size_t column)
            HWY_ATTR { return LoadLanes(taps + (row * 3 + column) * tap_step + i); },
        [&](size_t row, size_t column, Floats value)
            HWY_ATTR { StoreLanes(value, positions + (row * 6 + column) * step + i); });
  }
}

HWY_FLATTEN void WinogradOutputTile(const float* positions, size_t step, size_t count,
                                    const WinogradOutput& shared) {
  const WinogradOutput out = shared;
  for (size_t i = 0; i < count; i += kLanes) {
    const Floats bias = out.bias != nullptr ? LoadLanes(out.bias + i) : Splat(0.0F);
    TransformSquare<6, 4, TransformOutput>(
        [&](size_t row, size_t column)
            HWY_ATTR { return LoadLanes(positions + (row * 6 + column) * step + i); },
        [&](size_t row, size_t column, Floats value) HWY_ATTR {
          if (row >= out.rows || column >= out.columns) return;
          const size_t at = row * out.row_step + column * out.column_step + i;
          value = hn::Add(value, bias);
          if (out.addend != nullptr) value = hn::Add(value, LoadLanes(out.addend + at));
          StoreLanes(Clamp(value, out.low, out.high), out.y + at);
        });
  }
}

HWY_INLINE Floats Magnitude(Floats value) { return hn::AndNot(hn::SignBit(kF32), value); }

// As integers, magnitudes keep their order and NaN is above them all.
HWY_INLINE Ints LargerBits(Ints largest, Floats magnitude) {
  return hn::Max(largest, hn::BitCast(kI32, magnitude));
}

HWY_FLATTEN bool LargestTap(const float* taps, size_t count, float limit, float* largest) {
  Ints overall = hn::Zero(kI32);
  for (size_t i = 0; i < count; i += kLanes) {
    Ints bits = hn::Zero(kI32);
    for (size_t tap = 0; tap < 9; ++tap) {
      bits = LargerBits(bits, Magnitude(LoadLanes(taps + tap * count + i)));
    }
    StoreLanes(hn::BitCast(kF32, bits), largest + i);
    overall = hn::Max(overall, bits);
  }
  return hn::AllTrue(kI32, hn::Lt(overall, hn::BitCast(kI32, Splat(limit))));
}

HWY_FLATTEN void Strengths(const float* x, size_t pixels, size_t count, const float* least,
                           const float* most, Range* strengths) {
  const auto largest_lane = [](Ints bits) HWY_ATTR {
    return hn::GetLane(hn::BitCast(kF32, hn::MaxOfLanes(kI32, bits)));
  };
  for (size_t pixel = 0; pixel < pixels; ++pixel, x += count) {
    Ints low = hn::Zero(kI32);
    Ints high = low;
    for (size_t i = 0; i < count; i += kLanes) {
      const Floats magnitude = Magnitude(LoadLanes(x + i));
      low = LargerBits(low, hn::Mul(magnitude, LoadLanes(least + i)));
      high = LargerBits(high, hn::Mul(magnitude, LoadLanes(most + i)));
    }
    strengths[pixel] = {largest_lane(low), largest_lane(high)};
  }
}

PixelRoutines Routines() {
  return {.max = &FoldPatch<Fold::kMax, false>,
          .sum = &SumPatch<Fold::kSum>,
          .weigh = &SumPatch<Fold::kWeigh>,
          .mix = &Mix,
          .moments = &Moments,
          .standardize = &Standardize,
          .winograd_input = &WinogradInput,
          .winograd_filter = &WinogradFilter,
          .winograd_output = &WinogradOutputTile,
          .largest_tap = &LargestTap,
          .strengths = &Strengths};
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

PixelRoutines SelectPixelRoutines(Target target) { return TENON_CALL_FOR_TARGET(target, Routines); }

}  // namespace tenon::cpu
#endif
