// Reads bytes into vectors, and rounds vectors to bytes.
// Highway includes this file once per target, hence the toggling guard.

#if defined(TENON_PLUGINS_CPU_SIMD_BYTES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_PLUGINS_CPU_SIMD_BYTES_INL_H_
#undef TENON_PLUGINS_CPU_SIMD_BYTES_INL_H_
#else
#define TENON_PLUGINS_CPU_SIMD_BYTES_INL_H_
#endif

#include "plugins/cpu/simd/bytes.h"
#include "plugins/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

inline constexpr hn::ScalableTag<uint8_t> kU8;
inline constexpr hn::ScalableTag<int16_t> kI16;
inline constexpr size_t kShortLanes = hn::MaxLanes(kI16);
using Shorts = hn::Vec<hn::ScalableTag<int16_t>>;

// A byte for each lane of an Ints.
HWY_INLINE Ints LoadBytes(const uint8_t* from, Whole /*count*/ = {}) {
  return hn::PromoteTo(kI32, hn::LoadU(hn::Rebind<uint8_t, hn::ScalableTag<int32_t>>(), from));
}
HWY_INLINE Ints LoadBytes(const uint8_t* from, size_t count) {
  uint8_t lanes[kLanes] = {};
  __builtin_memcpy(lanes, from, count);
  return LoadBytes(lanes);
}

// Reads bytes as steps.
class ByteReader {
 public:
  HWY_INLINE explicit ByteReader(const ByteFormat& format)
      : bits_(hn::Set(kI32, kBitsOfShift | format.flip())),
        zero_(Splat(kShift + static_cast<float>(format.zero_point + format.flip()))) {}

  template <typename Lanes>
  HWY_INLINE Floats operator()(const uint8_t* from, Lanes lanes) const {
    return hn::Sub(hn::BitCast(kF32, hn::Xor(LoadBytes(from, lanes), bits_)), zero_);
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

  // Two vectors to one place and two to another, which costs less than each by itself.
  HWY_INLINE void StorePairs(Floats a, Floats b, uint8_t* first, Floats c, Floats d,
                             uint8_t* second) const {
#if HWY_TARGET == HWY_AVX2
    _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(second), reinterpret_cast<__m128i*>(first),
                         Narrow(a, b, c, d).raw);
#else
    Store(a, first);
    Store(b, first + kLanes);
    Store(c, second);
    Store(d, second + kLanes);
#endif
  }
  HWY_INLINE void StoreFour(Floats a, Floats b, Floats c, Floats d, uint8_t* to) const {
#if HWY_TARGET == HWY_AVX2
    hn::StoreU(Narrow(a, b, c, d), kU8, to);
#else
    StorePairs(a, b, to, c, d, to + 2 * kLanes);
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
#if HWY_TARGET == HWY_AVX2
  // The saturation of each narrowing stands in for a clamp from below.
  HWY_INLINE __m256i ToShorts(Floats a, Floats b) const {
    return _mm256_adds_epi16(_mm256_packs_epi32(_mm256_cvtps_epi32(AtMost(a, high_).raw),
                                                _mm256_cvtps_epi32(AtMost(b, high_).raw)),
                             _mm256_set1_epi16(static_cast<int16_t>(zero_point_)));
  }
  HWY_INLINE hn::Vec256<uint8_t> Narrow(Floats a, Floats b, Floats c, Floats d) const {
    const hn::Vec256<uint8_t> bytes{
        _mm256_permutevar8x32_epi32(_mm256_packus_epi16(ToShorts(a, b), ToShorts(c, d)),
                                    _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))};
    return hn::Xor(hn::Max(bytes, hn::Set(kU8, min_)), hn::Set(kU8, flip_));
  }
#endif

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

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENON_PLUGINS_CPU_SIMD_BYTES_INL_H_
