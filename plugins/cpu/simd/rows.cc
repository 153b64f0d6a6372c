#include "plugins/cpu/simd/rows.h"

#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "plugins/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/rows.cc"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

HWY_INLINE Floats ScaleNegative(Floats x, Floats slope) {
  return hn::IfThenElse(hn::Lt(x, Splat(0.0F)), hn::Mul(x, slope), x);
}

HWY_INLINE Floats HardSigmoid(Floats x, float alpha, float beta) {
  return Clamp(hn::MulAdd(x, Splat(alpha), Splat(beta)), 0, 1);
}

template <Unary kKind>
HWY_INLINE Floats Apply(Floats x, float alpha, float beta) {
  if constexpr (kKind == Unary::kClamp) return Clamp(x, alpha, beta);
  if constexpr (kKind == Unary::kLeakyRelu) return ScaleNegative(x, Splat(alpha));
  if constexpr (kKind == Unary::kHardSigmoid) return HardSigmoid(x, alpha, beta);
  if constexpr (kKind == Unary::kHardSwish) return hn::Mul(x, HardSigmoid(x, 1.0F / 6, 0.5F));
  if constexpr (kKind == Unary::kSigmoid) return Sigmoid(x);
  if constexpr (kKind == Unary::kSilu) return hn::Mul(x, Sigmoid(x));
  if constexpr (kKind == Unary::kTanh) return Tanh(x);
  if constexpr (kKind == Unary::kErf) return Erf(x);
  if constexpr (kKind == Unary::kGelu) return Gelu(x);
  if constexpr (kKind == Unary::kGeluTanh) return GeluTanh(x);
  if constexpr (kKind == Unary::kExp) return Exp(x);
#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128
  // Highway's portable root reaches the C library, or an estimate where it has none.
  if constexpr (kKind == Unary::kSqrt) {
    float lanes[kLanes];
    StoreLanes(x, lanes);
    for (float& lane : lanes) lane = __builtin_sqrtf(lane);
    return LoadLanes(lanes);
  }
#else
  if constexpr (kKind == Unary::kSqrt) return hn::Sqrt(x);
#endif
  if constexpr (kKind == Unary::kReciprocal) return Divide(Splat(1.0F), x);
  if constexpr (kKind == Unary::kNeg) return hn::Neg(x);
  if constexpr (kKind == Unary::kAbs) return hn::AndNot(hn::SignBit(kF32), x);
  if constexpr (kKind == Unary::kSquare) return hn::Mul(x, x);
  if constexpr (kKind == Unary::kCube) return hn::Mul(hn::Mul(x, x), x);
  if constexpr (kKind == Unary::kLog) return Log(x);
  if constexpr (kKind == Unary::kSin) return Sinusoid<false>(x);
  if constexpr (kKind == Unary::kCos) return Sinusoid<true>(x);
  if constexpr (kKind == Unary::kAtan) return Atan(x);
  if constexpr (kKind == Unary::kAsin) return NanBeyondOne(x, hn::Asin(kF32, x));
  if constexpr (kKind == Unary::kAcos) return NanBeyondOne(x, hn::Acos(kF32, x));
  if constexpr (kKind == Unary::kFloor) return hn::CopySign(hn::Floor(x), x);
  if constexpr (kKind == Unary::kCeil) return hn::CopySign(hn::Ceil(x), x);
  if constexpr (kKind == Unary::kRound) return hn::CopySign(hn::Round(x), x);
  if constexpr (kKind == Unary::kElu) return hn::Mul(Elu(x, alpha), Splat(beta));
  if constexpr (kKind == Unary::kSoftplus) return Softplus(x);
  if constexpr (kKind == Unary::kSoftsign) return Divide(x, hn::Add(hn::Abs(x), Splat(1.0F)));
  if constexpr (kKind == Unary::kMish) return Mish(x);
  if constexpr (kKind == Unary::kThreshold) return hn::IfThenElseZero(hn::Gt(x, Splat(alpha)), x);
  return x;
}

template <Unary kKind>
HWY_FLATTEN void MapUnary(const float* x, float* y, size_t count, size_t rows, size_t stride,
                          const Activation& activation) {
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  for (size_t at = 0; rows > 0; --rows, at += stride) {
    ForVectors(count, [&](size_t i, auto lanes) HWY_ATTR {
      StoreLanes(Apply<kKind>(LoadLanes(x + at + i, lanes), alpha, beta), y + at + i, lanes);
    });
  }
}

template <Binary kKind>
HWY_INLINE Floats Apply(Floats a, Floats b) {
  if constexpr (kKind == Binary::kAdd) return hn::Add(a, b);
  if constexpr (kKind == Binary::kSub) return hn::Sub(a, b);
  if constexpr (kKind == Binary::kMul) return hn::Mul(a, b);
  if constexpr (kKind == Binary::kMax) return Larger(a, b);
  if constexpr (kKind == Binary::kMin) return Smaller(a, b);
  if constexpr (kKind == Binary::kPRelu) return ScaleNegative(a, b);
  return Divide(a, b);
}

template <Binary kKind, Repeated kRepeated>
HWY_FLATTEN void MapBinary(const float* a, const float* b, float* y, size_t count) {
  if constexpr (kKind == Binary::kDiv && kRepeated == Repeated::kSecond) {
    // The inverse of a power of two is exact, and a product is faster.
    const float inverse = 1 / *b;
    if ((std::bit_cast<uint32_t>(*b) & 0x7FFFFFU) == 0 && std::isnormal(inverse))
      return MapBinary<Binary::kMul, kRepeated>(a, &inverse, y, count);
  }
  const Floats one = Splat(kRepeated == Repeated::kFirst ? *a : *b);
  ForVectors(count, [&](size_t i, auto lanes) HWY_ATTR {
    const Floats first = kRepeated == Repeated::kFirst ? one : LoadLanes(a + i, lanes);
    const Floats second = kRepeated == Repeated::kSecond ? one : LoadLanes(b + i, lanes);
    StoreLanes(Apply<kKind>(first, second), y + i, lanes);
  });
}

// The sum of `term(index, lanes)`. Summing in blocks keeps the rounding error of a long row small.
template <typename Term>
HWY_INLINE float SumTerms(size_t count, const Term& term) {
  constexpr size_t kBlock = 64 * kLanes;
  double total = 0;
  for (size_t first = 0; first < count; first += kBlock) {
    Floats sum = Splat(0.0F);
    ForVectors(HWY_MIN(kBlock, count - first), [&](size_t i, auto lanes) HWY_ATTR {
      sum = hn::Add(sum, KeepLanes(term(first + i, lanes), lanes, Splat(0.0F)));
    });
    total += static_cast<double>(SumLanes(sum));
  }
  return static_cast<float>(total);
}

HWY_FLATTEN double Sum(const float* x, size_t count) {
  constexpr hn::ScalableTag<double> kF64;
  constexpr hn::Rebind<float, hn::ScalableTag<double>> kNarrow;
  constexpr size_t kStep = hn::MaxLanes(kF64);
  auto even = hn::Zero(kF64);
  auto odd = even;
  size_t i = 0;
  for (; i + 2 * kStep <= count; i += 2 * kStep) {
    even = hn::Add(even, hn::PromoteTo(kF64, hn::LoadU(kNarrow, x + i)));
    odd = hn::Add(odd, hn::PromoteTo(kF64, hn::LoadU(kNarrow, x + i + kStep)));
  }
  double total = hn::GetLane(hn::SumOfLanes(kF64, hn::Add(even, odd)));
  for (; i < count; ++i) total += static_cast<double>(x[i]);
  return total;
}

HWY_FLATTEN float Squares(const float* x, float mean, size_t count) {
  return SumTerms(count, [&](size_t i, auto lanes) HWY_ATTR {
    const Floats deviation = hn::Sub(LoadLanes(x + i, lanes), Splat(mean));
    return hn::Mul(deviation, deviation);
  });
}

HWY_FLATTEN Range RangeOf(const float* x, size_t count) {
  Floats low = Splat(0.0F);
  Floats high = low;
  ForVectors(count, [&](size_t i, auto lanes) HWY_ATTR {
    const Floats value = LoadLanes(x + i, lanes);
    low = AtMost(low, value);
    high = AtLeast(high, value);
  });
  return {hn::GetLane(hn::MinOfLanes(kF32, low)), hn::GetLane(hn::MaxOfLanes(kF32, high))};
}

template <bool kLargest>
HWY_FLATTEN float Extreme(const float* x, size_t count) {
  const auto join = [](Floats a, Floats b)
                        HWY_ATTR { return kLargest ? hn::Max(a, b) : hn::Min(a, b); };
  const Floats first = Splat(*x);
  Floats even = first;
  Floats odd = first;
  auto all_numbers = hn::Eq(first, first);
  size_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    const Floats a = LoadLanes(x + i);
    const Floats b = LoadLanes(x + i + kLanes);
    even = join(even, a);
    odd = join(odd, b);
    all_numbers = hn::And(all_numbers, hn::And(hn::Eq(a, a), hn::Eq(b, b)));
  }
  for (; i < count; i += kLanes) {
    const size_t lanes = HWY_MIN(kLanes, count - i);
    const Floats a = KeepLanes(LoadLanes(x + i, lanes), lanes, first);
    even = join(even, a);
    all_numbers = hn::And(all_numbers, hn::Eq(a, a));
  }
  if (!hn::AllTrue(kF32, all_numbers)) return std::numeric_limits<float>::quiet_NaN();
  even = join(even, odd);
  return hn::GetLane(kLargest ? hn::MaxOfLanes(kF32, even) : hn::MinOfLanes(kF32, even));
}

HWY_FLATTEN size_t Find(const float* x, size_t count, float value) {
  for (size_t i = 0; i < count; i += kLanes) {
    const Floats some = LoadLanes(x + i, HWY_MIN(kLanes, count - i));
    const intptr_t lane = hn::FindFirstTrue(
        kF32, std::isnan(value) ? hn::Not(hn::Eq(some, some)) : hn::Eq(some, Splat(value)));
    if (lane >= 0) return i + static_cast<size_t>(lane);
  }
  return count;
}

template <bool kSums>
HWY_FLATTEN void Running(const float* x, ptrdiff_t step, size_t rows, double* totals, float* y,
                         size_t count) {
  constexpr hn::ScalableTag<double> kF64;
  constexpr hn::Rebind<float, hn::ScalableTag<double>> kNarrow;
  constexpr size_t kStep = hn::MaxLanes(kF64);
  const ptrdiff_t end = static_cast<ptrdiff_t>(rows) * step;
  size_t i = 0;
  // Highway's portable conversion to f32 saturates.
  for (; kStep > 1 && HWY_TARGET != HWY_EMU128 && i + 2 * kStep <= count; i += 2 * kStep) {
    auto left = hn::LoadU(kF64, totals + i);
    auto right = hn::LoadU(kF64, totals + i + kStep);
    for (ptrdiff_t at = 0; at != end; at += step) {
      const auto a = hn::PromoteTo(kF64, hn::LoadU(kNarrow, x + at + i));
      const auto b = hn::PromoteTo(kF64, hn::LoadU(kNarrow, x + at + i + kStep));
      left = kSums ? hn::Add(left, a) : hn::Mul(left, a);
      right = kSums ? hn::Add(right, b) : hn::Mul(right, b);
      hn::StoreU(hn::DemoteTo(kNarrow, left), kNarrow, y + at + i);
      hn::StoreU(hn::DemoteTo(kNarrow, right), kNarrow, y + at + i + kStep);
    }
    hn::StoreU(left, kF64, totals + i);
    hn::StoreU(right, kF64, totals + i + kStep);
  }
  for (; i < count; ++i) {
    for (ptrdiff_t at = 0; at != end; at += step) {
      totals[i] = kSums ? totals[i] + double{(x + at)[i]} : totals[i] * double{(x + at)[i]};
      (y + at)[i] = static_cast<float>(totals[i]);
    }
  }
}

HWY_FLATTEN void AddScaled(const float* x, float factor, float* y, size_t count) {
  ForVectors(count, [&](size_t i, auto lanes) HWY_ATTR {
    StoreLanes(hn::MulAdd(LoadLanes(x + i, lanes), Splat(factor), LoadLanes(y + i, lanes)), y + i,
               lanes);
  });
}

HWY_FLATTEN void Standardize(const float* x, float mean, float factor, float bias, float* y,
                             size_t count) {
  ForVectors(count, [&](size_t i, auto lanes) HWY_ATTR {
    const Floats deviation = hn::Sub(LoadLanes(x + i, lanes), Splat(mean));
    StoreLanes(hn::MulAdd(deviation, Splat(factor), Splat(bias)), y + i, lanes);
  });
}

HWY_FLATTEN void Normalize(const float* x, float shift, float factor, const float* scale,
                           const float* bias, float* y, size_t count) {
  ForVectors(count, [&](size_t i, auto lanes) HWY_ATTR {
    Floats value = hn::Mul(hn::Sub(LoadLanes(x + i, lanes), Splat(shift)), Splat(factor));
    if (scale != nullptr) value = hn::Mul(value, LoadLanes(scale + i, lanes));
    if (bias != nullptr) value = hn::Add(value, LoadLanes(bias + i, lanes));
    StoreLanes(value, y + i, lanes);
  });
}

// Replaces each element with exp(element - top), and gives their sum.
template <Floats (*kExp)(Floats)>
HWY_FLATTEN float Exponentiate(float* y, float top, size_t count) {
  return SumTerms(count, [&](size_t i, auto lanes) HWY_ATTR {
    const Floats power = kExp(hn::Sub(LoadLanes(y + i, lanes), Splat(top)));
    StoreLanes(power, y + i, lanes);
    return power;
  });
}

template <Floats (*kExp)(Floats)>
HWY_FLATTEN void Softmax(const float* x, float scale, const float* mask, float* y, size_t count) {
  const Floats lowest = Splat(-std::numeric_limits<float>::infinity());
  Floats largest = lowest;
  Floats smallest = hn::Neg(lowest);
  ForVectors(count, [&](size_t i, auto lanes) HWY_ATTR {
    Floats value = hn::Mul(LoadLanes(x + i, lanes), Splat(scale));
    if (mask != nullptr) value = hn::Add(value, LoadLanes(mask + i, lanes));
    StoreLanes(value, y + i, lanes);
    largest = AtLeast(largest, KeepLanes(value, lanes, lowest));
    smallest = AtMost(smallest, KeepLanes(value, lanes, smallest));
  });
  largest = hn::MaxOfLanes(kF32, largest);
  const bool in_range = hn::AllTrue(kF32, hn::Gt(hn::Sub(smallest, largest), Splat(-87.0F)));
  const float sum =
      (in_range ? Exponentiate<ExpInRange> : Exponentiate<kExp>)(y, hn::GetLane(largest), count);
  Normalize(y, 0, 1 / sum, nullptr, nullptr, y, count);
}

// The terms of 1 are counted apart, or they would round the others' digits away.
HWY_FLATTEN void LogSoftmax(const float* x, float* y, size_t count) {
  const float top = Extreme<true>(x, count);
  size_t tops = 0;
  const float others = SumTerms(count, [&](size_t i, auto lanes) HWY_ATTR {
    const Floats below =
        KeepLanes(hn::Sub(LoadLanes(x + i, lanes), Splat(top)), lanes, Splat(-1.0F));
    const auto is_top = hn::Eq(below, Splat(0.0F));
    tops += hn::CountTrue(kF32, is_top);
    return hn::IfThenZeroElse(is_top, ExpOfNegative(below));
  });
  Standardize(x, top, 1, -std::log1p(others + (static_cast<float>(tops) - 1)), y, count);
}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
constexpr hn::Rebind<hwy::float16_t, hn::ScalableTag<float>> kF16;

HWY_FLATTEN bool FromF16(const void* from, const void* /*b*/, const void* /*c*/, void* to,
                         size_t count) {
  const auto* x = static_cast<const hwy::float16_t*>(from);
  auto* y = static_cast<float*>(to);
  for (; count >= kLanes; count -= kLanes, x += kLanes, y += kLanes)
    StoreLanes(hn::PromoteTo(kF32, hn::LoadU(kF16, x)), y);
  hwy::float16_t rest[kLanes] = {};
  __builtin_memcpy(rest, x, count * sizeof *x);
  StoreLanes(hn::PromoteTo(kF32, hn::LoadU(kF16, rest)), y, count);
  return true;
}

HWY_FLATTEN bool ToF16(const void* from, const void* /*b*/, const void* /*c*/, void* to,
                       size_t count) {
  const auto* x = static_cast<const float*>(from);
  auto* y = static_cast<hwy::float16_t*>(to);
  for (; count >= kLanes; count -= kLanes, x += kLanes, y += kLanes)
    hn::StoreU(hn::DemoteTo(kF16, LoadLanes(x)), kF16, y);
  hwy::float16_t rest[kLanes];
  hn::StoreU(hn::DemoteTo(kF16, LoadLanes(x, count)), kF16, rest);
  __builtin_memcpy(y, rest, count * sizeof *y);
  return true;
}
#endif

HWY_INLINE size_t CountOf(Whole /*lanes*/) { return kLanes; }
HWY_INLINE size_t CountOf(size_t lanes) { return lanes; }

HWY_FLATTEN void Quantize(const float* x, float scale, int32_t zero_point, bool is_signed,
                          uint8_t* y, size_t count) {
  const hn::Rebind<uint8_t, hn::ScalableTag<float>> bytes;
  // A signed byte is the unsigned one that is 128 larger, with its top bit flipped.
  const uint8_t flip = is_signed ? 0x80 : 0;
  ForVectors(count, [&](size_t i, auto lanes) HWY_ATTR {
    const Floats steps = Divide(LoadLanes(x + i, lanes), Splat(scale));
    const Floats number = hn::IfThenElseZero(hn::Eq(steps, steps), Clamp(steps, -256, 256));
    const Ints value = hn::Add(hn::NearestInt(number), hn::Set(kI32, zero_point + flip));
    uint8_t narrow[kLanes];
    hn::StoreU(hn::Xor(hn::DemoteTo(bytes, value), hn::Set(bytes, flip)), bytes, narrow);
    __builtin_memcpy(y + i, narrow, CountOf(lanes));
  });
}

#if HWY_TARGET == HWY_AVX3
HWY_INLINE __m256i RoundToBf16(Floats value) {
  __m256i narrow;
  asm("vcvtneps2bf16 %1, %0" : "=v"(narrow) : "v"(value.raw));
  return narrow;
}

HWY_FLATTEN void ToBf16(const float* x, void* y, size_t count) {
  ForVectors(count, [&](size_t i, auto lanes) HWY_ATTR {
    _mm256_mask_storeu_epi16(static_cast<uint16_t*>(y) + i, hn::FirstN(kF32, CountOf(lanes)).raw,
                             RoundToBf16(LoadLanes(x + i, lanes)));
  });
}

HWY_FLATTEN void ToBf16Pairs(const float* even, const float* odd, float* y, size_t count) {
  ForVectors(count, [&](size_t i, auto lanes) HWY_ATTR {
    const Ints low{_mm512_cvtepu16_epi32(RoundToBf16(LoadLanes(even + i, lanes)))};
    const Ints high{_mm512_cvtepu16_epi32(RoundToBf16(LoadLanes(odd + i, lanes)))};
    StoreLanes(hn::BitCast(kF32, hn::Or(low, hn::ShiftLeft<16>(high))), y + i, lanes);
  });
}
#endif

// Each round separates even from odd elements, which rotates the bits of an element's index by one.
HWY_INLINE void TransposeSquare([[maybe_unused]] Floats (&square)[kLanes]) {
#if HWY_TARGET != HWY_SCALAR
#pragma GCC unroll 4
  for (size_t round = 1; round < kLanes; round *= 2) {
    Floats next[kLanes];
#pragma GCC unroll 8
    for (size_t i = 0; i < kLanes / 2; ++i) {
      next[i] = hn::ConcatEven(kF32, square[2 * i + 1], square[2 * i]);
      next[i + kLanes / 2] = hn::ConcatOdd(kF32, square[2 * i + 1], square[2 * i]);
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i) square[i] = next[i];
  }
#endif
}

HWY_FLATTEN void Transpose(const float* x, size_t x_stride, size_t rows, size_t columns, float* y,
                           size_t y_stride) {
  for (size_t row = 0; row < rows; row += kLanes) {
    const size_t height = HWY_MIN(kLanes, rows - row);
    for (size_t column = 0; column < columns; column += kLanes) {
      const size_t width = HWY_MIN(kLanes, columns - column);
      Floats square[kLanes];
#pragma GCC unroll 16
      for (size_t i = 0; i < kLanes; ++i) {
        square[i] = i < height ? LoadLanes(x + (row + i) * x_stride + column, width) : Splat(0.0F);
      }
      TransposeSquare(square);
#pragma GCC unroll 16
      for (size_t i = 0; i < kLanes; ++i) {
        if (i < width) StoreLanes(square[i], y + (column + i) * y_stride + row, height);
      }
    }
  }
}

#if HWY_TARGET != HWY_SCALAR
// Each round interleaves the two halves of the square. The last squares overlap those before them.
template <typename T>
HWY_FLATTEN void TransposeSmall(const void* from, size_t x_stride, size_t rows, size_t columns,
                                void* to, size_t y_stride) {
  constexpr hn::Full128<T> kRow;
  constexpr size_t kSide = 16 / sizeof(T);
  for (size_t next_row = 0; next_row < rows; next_row += kSide) {
    const size_t row = HWY_MIN(next_row, rows - kSide);
    for (size_t next_column = 0; next_column < columns; next_column += kSide) {
      const size_t column = HWY_MIN(next_column, columns - kSide);
      hn::Vec<decltype(kRow)> square[kSide];
#pragma GCC unroll 16
      for (size_t i = 0; i < kSide; ++i)
        square[i] = hn::LoadU(kRow, static_cast<const T*>(from) + (row + i) * x_stride + column);
#pragma GCC unroll 4
      for (size_t round = 1; round < kSide; round *= 2) {
        hn::Vec<decltype(kRow)> next[kSide];
#pragma GCC unroll 8
        for (size_t i = 0; i < kSide / 2; ++i) {
          next[2 * i] = hn::InterleaveLower(kRow, square[i], square[i + kSide / 2]);
          next[2 * i + 1] = hn::InterleaveUpper(kRow, square[i], square[i + kSide / 2]);
        }
#pragma GCC unroll 16
        for (size_t i = 0; i < kSide; ++i) square[i] = next[i];
      }
#pragma GCC unroll 16
      for (size_t i = 0; i < kSide; ++i)
        hn::StoreU(square[i], kRow, static_cast<T*>(to) + (column + i) * y_stride + row);
    }
  }
}
#endif

HWY_FLATTEN void Interleave(const float* x, size_t x_stride, size_t rows, size_t columns,
                            float* y) {
  for (size_t next = 0; next < columns; next += kLanes) {
    // The last vector overlaps the one before it.
    const size_t column = HWY_MIN(next, columns - kLanes);
    const auto row = [&](size_t i) HWY_ATTR { return LoadLanes(x + i * x_stride + column); };
    float* to = y + column * rows;
    if (rows == 2) hn::StoreInterleaved2(row(0), row(1), kF32, to);
    if (rows == 3) hn::StoreInterleaved3(row(0), row(1), row(2), kF32, to);
    if (rows == 4) hn::StoreInterleaved4(row(0), row(1), row(2), row(3), kF32, to);
  }
}

template <size_t... kUnary, size_t... kBinary>
RowRoutines Tabulate(std::index_sequence<kUnary...> /*unary*/,
                     std::index_sequence<kBinary...> /*binary*/) {
  return {
    .unary = {&MapUnary<static_cast<Unary>(kUnary)>...},
    .binary = {{{&MapBinary<static_cast<Binary>(kBinary), Repeated::kNeither>,
                 &MapBinary<static_cast<Binary>(kBinary), Repeated::kFirst>,
                 &MapBinary<static_cast<Binary>(kBinary), Repeated::kSecond>}...}},
    .sum = &Sum, .squares = &Squares, .range = &RangeOf, .largest = &Extreme<true>,
    .smallest = &Extreme<false>, .find = &Find, .running_sums = &Running<true>,
    .running_products = &Running<false>, .add_scaled = &AddScaled, .standardize = &Standardize,
    .normalize = &Normalize, .softmax = &Softmax<ExpDownToZero>,
    .attention_softmax = &Softmax<ExpOfNegative>, .log_softmax = &LogSoftmax,
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
    .from_f16 = &FromF16, .to_f16 = &ToF16,
#endif
    .quantize = &Quantize,
#if HWY_TARGET == HWY_AVX3
    .to_bf16 = &ToBf16, .to_bf16_pairs = &ToBf16Pairs,
#endif
    .transpose = &Transpose,
#if HWY_TARGET != HWY_SCALAR
    .transpose_small = {&TransposeSmall<uint8_t>, &TransposeSmall<uint16_t>},
#endif
    .interleave = &Interleave,
  };
}

RowRoutines Routines() {
  return Tabulate(std::make_index_sequence<static_cast<size_t>(Unary::kCount)>(),
                  std::make_index_sequence<static_cast<size_t>(Binary::kCount)>());
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

RowRoutines SelectRowRoutines(Target target) { return TENON_CALL_FOR_TARGET(target, Routines); }

}  // namespace tenon::cpu
#endif
