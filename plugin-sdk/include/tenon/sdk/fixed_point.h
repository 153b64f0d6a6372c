/* Requantisation in integers alone: scaling a sum by a real ratio, with one rounding.
 *
 * Header-only, for C99 and C++. It has no floating point and needs only <stdint.h>, so a chip's
 * firmware can include it. tenon/sdk/quantization.h makes the multipliers, on the host. Every
 * function is defined for all values of its arguments. */
#ifndef TENON_SDK_FIXED_POINT_H_
#define TENON_SDK_FIXED_POINT_H_

#include <stdint.h>

/* The real number value / 2^shift. Never grows. */
typedef struct tn_multiplier {
  int32_t value;
  uint32_t shift;
} tn_multiplier;

/* The integer nearest to the exact product, kept within the range of int32_t. A tie goes to the
 * even one, as in QuantizeLinear. */
static inline int32_t tn_apply_multiplier(int64_t sum, tn_multiplier multiplier) {
  const int is_negative = (sum < 0) != (multiplier.value < 0);
  const int32_t saturated = is_negative ? INT32_MIN : INT32_MAX;
  const uint64_t a = sum < 0 ? 0 - (uint64_t)sum : (uint64_t)sum;
  const uint64_t b =
      (uint64_t)(multiplier.value < 0 ? -(int64_t)multiplier.value : multiplier.value);

  /* The product of the magnitudes is high * 2^32 + low, which may not fit 64 bits. */
  const uint64_t partial = (a & UINT32_MAX) * b;
  const uint64_t high = (a >> 32) * b + (partial >> 32);
  const uint64_t low = partial & UINT32_MAX;
  uint32_t shift = multiplier.shift;
  uint64_t product = high << 32 | low;
  if (shift >= 34) {
    /* All of `low` lies below the bit that decides the rounding, so it can only break a tie. */
    product = low != 0 ? high | 1 : high;
    shift -= 32;
  } else if (high > UINT32_MAX) {
    return saturated;
  }
  if (shift >= 64) return 0;

  uint64_t result = product >> shift;
  if (shift > 0) {
    const uint64_t rest = product - (result << shift);
    const uint64_t half = (uint64_t)1 << (shift - 1);
    if (rest > half || (rest == half && result % 2 == 1)) ++result;
  }
  if (result > INT32_MAX) return saturated;
  return is_negative ? -(int32_t)result : (int32_t)result;
}

/* A result of a quantised node: tn_apply_multiplier's, plus the zero point, and then kept within
 * `min` and `max`. Pass those of the output's tn_quantization, which hold any Relu or Clip. */
static inline int32_t tn_requantize(int64_t sum, tn_multiplier multiplier, int32_t zero_point,
                                    int32_t min, int32_t max) {
  const int64_t result = (int64_t)tn_apply_multiplier(sum, multiplier) + zero_point;
  return result < min ? min : result > max ? max : (int32_t)result;
}

#endif /* TENON_SDK_FIXED_POINT_H_ */
