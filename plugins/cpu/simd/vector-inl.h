// The vector types of one target, and access to the ragged end of an array.
// Highway includes this file once per target, hence the toggling guard.

#if defined(TENON_PLUGINS_CPU_SIMD_VECTOR_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_PLUGINS_CPU_SIMD_VECTOR_INL_H_
#undef TENON_PLUGINS_CPU_SIMD_VECTOR_INL_H_
#else
#define TENON_PLUGINS_CPU_SIMD_VECTOR_INL_H_
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kF32;
inline constexpr hn::ScalableTag<int32_t> kI32;
inline constexpr size_t kLanes = hn::MaxLanes(kF32);
using Floats = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<int32_t>>;

HWY_INLINE Floats Splat(float value) { return hn::Set(kF32, value); }

// Use this and never hn::Div, whose portable code in recent versions gives 0 for a divisor of 0.
HWY_INLINE Floats Divide(Floats a, Floats b) {
#if HWY_TARGET == HWY_EMU128
  for (size_t i = 0; i < kLanes; ++i) a.raw[i] /= b.raw[i];
  return a;
#else
  return hn::Div(a, b);
#endif
}

// A whole vector, as a lane count that costs nothing at run time.
struct Whole {};

HWY_INLINE Floats LoadLanes(const float* from, Whole /*count*/ = {}) {
  return hn::LoadU(kF32, from);
}
HWY_INLINE void StoreLanes(Floats value, float* to, Whole /*count*/ = {}) {
  hn::StoreU(value, kF32, to);
}

#if HWY_TARGET == HWY_AVX2
// Up to three elements. AVX2's masked moves are slow on AMD's processors, which may also fault on
// the lanes that are left out.
HWY_INLINE __m128 LoadFew(const float* from, size_t count) {
  if (count < 2) return count == 0 ? _mm_setzero_ps() : _mm_load_ss(from);
  const __m128 two = _mm_castsi128_ps(_mm_loadu_si64(from));
  return count == 2 ? two : _mm_movelh_ps(two, _mm_load_ss(from + 2));
}
HWY_INLINE void StoreFew(__m128 value, float* to, size_t count) {
  if (count == 1) _mm_store_ss(to, value);
  if (count >= 2) _mm_storeu_si64(to, _mm_castps_si128(value));
  if (count == 3) _mm_store_ss(to + 2, _mm_movehl_ps(value, value));
}
#endif

// Reads only `count` <= kLanes elements. The other lanes are zero.
HWY_INLINE Floats LoadLanes(const float* from, size_t count) {
#if HWY_TARGET == HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(kF32, count), kF32, from);
#elif HWY_TARGET == HWY_AVX2
  if (count >= kLanes) return LoadLanes(from);
  if (count < 4) return Floats{_mm256_zextps128_ps256(LoadFew(from, count))};
  return Floats{_mm256_set_m128(LoadFew(from + 4, count - 4), _mm_loadu_ps(from))};
#else
  if (count >= kLanes) return LoadLanes(from);
  float lanes[kLanes] = {};
  __builtin_memcpy(lanes, from, count * sizeof(float));
  return LoadLanes(lanes);
#endif
}

// Writes only `count` <= kLanes elements.
HWY_INLINE void StoreLanes(Floats value, float* to, size_t count) {
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(value, hn::FirstN(kF32, count), kF32, to);
#elif HWY_TARGET == HWY_AVX2
  if (count >= kLanes) return StoreLanes(value, to);
  const __m128 low = _mm256_castps256_ps128(value.raw);
  if (count < 4) return StoreFew(low, to, count);
  _mm_storeu_ps(to, low);
  StoreFew(_mm256_extractf128_ps(value.raw, 1), to + 4, count - 4);
#else
  if (count >= kLanes) return StoreLanes(value, to);
  float lanes[kLanes];
  StoreLanes(value, lanes);
  __builtin_memcpy(to, lanes, count * sizeof(float));
#endif
}

// `value` in the first `count` lanes and `rest` in the others.
HWY_INLINE Floats KeepLanes(Floats value, Whole /*count*/, Floats /*rest*/) { return value; }
HWY_INLINE Floats KeepLanes(Floats value, size_t count, Floats rest) {
  return hn::IfThenElse(hn::FirstN(kF32, count), value, rest);
}

// Calls `visit(index, lanes)` for each vector of an array, where `lanes` is `Whole` or a count.
template <typename Visit>
HWY_INLINE void ForVectors(size_t count, const Visit& visit) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) visit(i, Whole{});
  if (i < count) visit(i, count - i);
}

// Applies `kTransform` along both axes of the square that `load(row, column)` gives.
template <size_t kIn, size_t kOut, auto kTransform, typename Load, typename Store>
HWY_INLINE void TransformSquare(const Load& load, const Store& store) {
  using Vector = decltype(load(0, 0));
  Vector half[kIn][kOut];
  Vector line[kIn];
#pragma GCC unroll 6
  for (size_t column = 0; column < kIn; ++column) {
#pragma GCC unroll 6
    for (size_t row = 0; row < kIn; ++row) line[row] = load(row, column);
    kTransform(line, half[column]);
  }
#pragma GCC unroll 6
  for (size_t row = 0; row < kOut; ++row) {
#pragma GCC unroll 6
    for (size_t column = 0; column < kIn; ++column) line[column] = half[column][row];
    Vector out[kOut];
    kTransform(line, out);
#pragma GCC unroll 6
    for (size_t column = 0; column < kOut; ++column) store(row, column, out[column]);
  }
}

// These keep a NaN in `value`. Highway's Min and Max do so only on x86, and in one operand order.
HWY_INLINE Floats AtLeast(Floats value, Floats low) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::Max(low, value);
#else
  return hn::IfThenElse(hn::Lt(value, low), low, value);
#endif
}
HWY_INLINE Floats AtMost(Floats value, Floats high) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  return hn::Min(high, value);
#else
  return hn::IfThenElse(hn::Gt(value, high), high, value);
#endif
}
HWY_INLINE Floats Clamp(Floats value, float low, float high) {
  return AtMost(AtLeast(value, Splat(low)), Splat(high));
}

// These keep a NaN in either operand.
HWY_INLINE Floats Larger(Floats a, Floats b) {
  return hn::IfThenElse(hn::Eq(b, b), AtLeast(a, b), b);
}
HWY_INLINE Floats Smaller(Floats a, Floats b) {
  return hn::IfThenElse(hn::Eq(b, b), AtMost(a, b), b);
}

HWY_INLINE float SumLanes(Floats value) { return hn::GetLane(hn::SumOfLanes(kF32, value)); }

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENON_PLUGINS_CPU_SIMD_VECTOR_INL_H_
