#include "plugins/cpu/simd/integer_winograd.h"

#include "plugins/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/integer_winograd.cc"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// Unsigned, since the sums wrap around.
constexpr hn::ScalableTag<uint32_t> kU32;
using Words = hn::Vec<hn::ScalableTag<uint32_t>>;

template <int kFactor>
HWY_INLINE Shorts Times(Shorts x) {
  return hn::Mul(x, hn::Set(kI16, kFactor));
}

// Each of these transforms one axis. The points are 0, 1, -1 and infinity.
struct Small {
  static constexpr size_t kOutputs = 2;
  // An output is its sum times 2^kShift, times an odd number whose inverse is kInverse.
  static constexpr int kShift = 2;
  static constexpr uint32_t kInverse = 1;

  static HWY_INLINE void Input(const Shorts (&d)[4], Shorts (&out)[4]) {
    out[0] = hn::Sub(d[0], d[2]);
    out[1] = hn::Add(d[1], d[2]);
    out[2] = hn::Sub(d[2], d[1]);
    out[3] = hn::Sub(d[1], d[3]);
  }
  static HWY_INLINE void Filter(const Shorts (&g)[3], Shorts (&out)[4]) {
    const Shorts even = hn::Add(g[0], g[2]);
    out[0] = hn::Add(g[0], g[0]);
    out[1] = hn::Add(even, g[1]);
    out[2] = hn::Sub(even, g[1]);
    out[3] = hn::Add(g[2], g[2]);
  }
  static HWY_INLINE void Output(const Words (&m)[4], Words (&out)[2]) {
    out[0] = hn::Add(hn::Add(m[0], m[1]), m[2]);
    out[1] = hn::Sub(hn::Sub(m[1], m[2]), m[3]);
  }
};

// With 2 and -2 as well. Along each axis an input grows by at most 10 times and a weight by 7, so
// both stay within 16 bits, and an output is 24 times too large.
struct Large {
  static constexpr size_t kOutputs = 4;
  static constexpr int kShift = 6;
  static constexpr uint32_t kInverse = 0x38E38E39;
  static_assert(9 * kInverse == 1 && 9 << kShift == 24 * 24);

  static HWY_INLINE void Input(const Shorts (&d)[6], Shorts (&out)[6]) {
    const Shorts even_1 = hn::Sub(d[4], Times<4>(d[2]));
    const Shorts odd_1 = hn::Sub(d[3], Times<4>(d[1]));
    const Shorts even_2 = hn::Sub(d[4], d[2]);
    const Shorts odd_2 = hn::Sub(d[3], d[1]);
    out[0] = hn::Add(Times<4>(hn::Sub(d[0], d[2])), even_2);
    out[1] = hn::Add(even_1, odd_1);
    out[2] = hn::Sub(even_1, odd_1);
    out[3] = hn::Add(even_2, hn::Add(odd_2, odd_2));
    out[4] = hn::Sub(even_2, hn::Add(odd_2, odd_2));
    out[5] = hn::Sub(hn::Sub(d[5], d[3]), Times<4>(odd_2));
  }
  static HWY_INLINE void Filter(const Shorts (&g)[3], Shorts (&out)[6]) {
    const Shorts even_1 = hn::Add(g[0], g[2]);
    const Shorts even_2 = hn::Add(g[0], Times<4>(g[2]));
    const Shorts odd_2 = hn::Add(g[1], g[1]);
    out[0] = Times<6>(g[0]);
    out[1] = hn::Add(even_1, g[1]);
    out[2] = hn::Sub(even_1, g[1]);
    out[3] = hn::Add(even_2, odd_2);
    out[4] = hn::Sub(even_2, odd_2);
    out[5] = Times<6>(g[2]);
  }
  static HWY_INLINE void Output(const Words (&m)[6], Words (&out)[4]) {
    const Words even_1 = hn::ShiftLeft<2>(hn::Add(m[1], m[2]));
    const Words odd_1 = hn::ShiftLeft<2>(hn::Sub(m[1], m[2]));
    const Words even_2 = hn::Add(m[3], m[4]);
    const Words odd_2 = hn::ShiftLeft<1>(hn::Sub(m[3], m[4]));
    out[0] = hn::Sub(hn::Add(m[0], even_2), even_1);
    out[1] = hn::Sub(odd_2, odd_1);
    out[2] = hn::Sub(hn::ShiftLeft<2>(even_2), even_1);
    out[3] = hn::Sub(hn::ShiftLeft<2>(hn::Add(odd_2, m[5])), odd_1);
  }
};

template <typename Method>
HWY_FLATTEN void Input(const uint8_t* const* pixels, size_t words, uint8_t flip, Word* positions,
                       size_t step) {
  constexpr size_t kSide = Method::kOutputs + 2;
  for (size_t i = 0; i < 2 * words; i += kShortLanes) {
    TransformSquare<kSide, kSide, Method::Input>(
        [&](size_t row, size_t column)
            HWY_ATTR { return LoadFlipped(pixels[row * kSide + column] + i, flip); },
        [&](size_t row, size_t column, Shorts value)
            HWY_ATTR { StoreShorts(value, positions + (row * kSide + column) * step, i); });
  }
}

template <typename Method>
HWY_FLATTEN void Filter(const Word* taps, size_t words, Word* positions, size_t step) {
  constexpr size_t kSide = Method::kOutputs + 2;
  for (size_t i = 0; i < 2 * words; i += kShortLanes) {
    TransformSquare<3, kSide, Method::Filter>(
        [&](size_t row, size_t column)
            HWY_ATTR { return LoadShorts(taps + (row * 3 + column) * words, i); },
        [&](size_t row, size_t column, Shorts value)
            HWY_ATTR { StoreShorts(value, positions + (row * kSide + column) * step, i); });
  }
}

template <typename Method>
HWY_FLATTEN void Output(const int32_t* positions, size_t step, const Requantization& shared,
                        const ByteTile& shared_tile) {
  constexpr size_t kOutputs = Method::kOutputs;
  const Requantization requantization = shared;
  const ByteTile tile = shared_tile;
  const ByteWriter writer(requantization.format);
  Floats steps[kOutputs * kOutputs][kMaxTileVectors];
  for (size_t i = 0; i < tile.channels; i += kLanes) {
    TransformSquare<kOutputs + 2, kOutputs, Method::Output>(
        [&](size_t row, size_t column) HWY_ATTR {
          const int32_t* from = positions + (row * (kOutputs + 2) + column) * step + i;
          return hn::BitCast(kU32, hn::LoadU(kI32, from));
        },
        [&](size_t row, size_t column, Words value) HWY_ATTR {
          if constexpr (Method::kInverse != 1)
            value = hn::Mul(value, hn::Set(kU32, Method::kInverse));
          const Ints sum = hn::ShiftRight<Method::kShift>(hn::BitCast(kI32, value));
          steps[row * kOutputs + column][i / kLanes] = StepsOf(sum, requantization, i);
        });
  }
  for (size_t row = 0; row < tile.rows; ++row) {
    const auto* from = &steps[row * kOutputs];
    uint8_t* y = tile.y + row * tile.row_step;
    size_t column = 0;
    for (; tile.channels == 2 * kLanes && column + 2 <= tile.columns; column += 2) {
      writer.StorePairs(from[column][0], from[column][1], y + column * tile.column_step,
                        from[column + 1][0], from[column + 1][1],
                        y + (column + 1) * tile.column_step);
    }
    for (; column < tile.columns; ++column) {
      writer.StoreAll(tile.channels, y + column * tile.column_step,
                      [&](size_t i, auto /*lanes*/) HWY_ATTR { return from[column][i / kLanes]; });
    }
  }
}

template <typename Method>
IntegerWinogradRoutines RoutinesOf() {
  return {Method::kOutputs, INT32_MAX >> Method::kShift, &Input<Method>, &Filter<Method>,
          &Output<Method>};
}

std::array<IntegerWinogradRoutines, 2> Routines() {
  return {RoutinesOf<Small>(), RoutinesOf<Large>()};
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

std::array<IntegerWinogradRoutines, 2> SelectIntegerWinogradRoutines(Target target) {
  return TENON_CALL_FOR_TARGET(target, Routines);
}

}  // namespace tenon::cpu
#endif
