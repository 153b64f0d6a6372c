// The range of half precision, in which the NPU holds every floating-point tensor.
#ifndef TENON_PLUGINS_LEVEL_ZERO_RANGE_HALF_H_
#define TENON_PLUGINS_LEVEL_ZERO_RANGE_HALF_H_

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "tenon/elements.hpp"

namespace tenon::level_zero {

inline constexpr float kLargestHalf = 65504;
inline constexpr float kLeastNormalHalf = 0x1p-14F;
inline constexpr float kLeastHalf = 0x1p-24F;

// Whether a finite number would round to infinity.
inline bool OverflowsHalf(double value) {
  return std::fabs(value) >= 65520 && std::isfinite(value);
}

// Whether a number is so small that rounding it to a half would change it by more than 0.2%.
inline bool UnderflowsHalf(double value) {
  return std::fabs(value) < kLeastNormalHalf &&
         std::fabs(std::remainder(value, kLeastHalf)) > std::fabs(value) * 0x1p-9;
}

inline float Saturate(float value) {
  return std::isfinite(value) ? std::clamp(value, -kLargestHalf, kLargestHalf) : value;
}

// An epsilon is there to keep a divisor from being 0, so it must not round to 0 itself.
inline float KeepNonzero(float value) {
  return value != 0 && std::fabs(value) < kLeastHalf ? std::copysign(kLeastHalf, value) : value;
}

// As EncodeFloat, of a saturated value, but fast enough for all of a model's weights.
inline uint16_t ToHalf(float value) {
  if (!std::isfinite(value)) return static_cast<uint16_t>(EncodeFloat(TN_F16, value));
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16 & 0x8000;
  const float size = std::min(std::fabs(value), kLargestHalf);
  // The floats just above 0.5 are as far apart as subnormal halves, so the addition rounds.
  if (size < kLeastNormalHalf) return sign | (std::bit_cast<uint32_t>(size + 0.5F) & 0x7ff);
  const uint32_t bits = std::bit_cast<uint32_t>(size) - ((127 - 15) << 23);
  return sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13;
}

}  // namespace tenon::level_zero

#endif  // TENON_PLUGINS_LEVEL_ZERO_RANGE_HALF_H_
