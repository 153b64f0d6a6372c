/* Setting up a quantised node on the host: reading its scales and zero points, and turning ratios
 * of scales into the multipliers that tenon/sdk/fixed_point.h applies.
 *
 * Header-only, for C99 and C++. It needs no library. */
#ifndef TENON_SDK_QUANTIZATION_H_
#define TENON_SDK_QUANTIZATION_H_

#include <stddef.h>
#include <stdint.h>

#include "tenon/plugin.h"
#include "tenon/sdk/fixed_point.h"

/* A multiplier that differs from `ratio` by at most 2^-31 of it. The value's magnitude is from 2^30
 * to 2^31 - 1, and the shift at most 95. Outside those limits nothing that matters is lost: a ratio
 * below 2^-65 rounds every sum to 0, and one of 2^31 or more, or infinite, counts as 2^31 - 1.
 * NaN counts as 0. */
static inline tn_multiplier tn_make_multiplier(double ratio) {
  tn_multiplier result = {0, 0};
  double magnitude = ratio < 0 ? -ratio : ratio;
  if (!(magnitude > 0)) return result;
  for (; magnitude < 1073741824.0 && result.shift < 95; ++result.shift) magnitude *= 2;
  int32_t value = magnitude < INT32_MAX ? (int32_t)magnitude : INT32_MAX;
  if (value < INT32_MAX && magnitude - value >= 0.5) ++value;
  result.value = ratio < 0 ? -value : value;
  return result;
}

/* These two read the scale and the zero point of channel or block `index`, which does not matter
 * where the tensor has just one. A null `quantization` has the scale 1 and the zero point 0. */
static inline float tn_read_scale(tn_context* context, const tn_quantization* quantization,
                                  int64_t index) {
  if (!quantization) return 1;
  const float* scales = (const float*)context->host->read_value(context, quantization->scale);
  return scales[quantization->axis < 0 ? 0 : index];
}

static inline int32_t tn_read_zero_point(tn_context* context, const tn_quantization* quantization,
                                         int64_t index) {
  if (!quantization || !quantization->zero_point) return 0;
  const void* data = context->host->read_value(context, quantization->zero_point);
  const int64_t i = quantization->axis < 0 ? 0 : index;
  const int32_t dtype = quantization->zero_point->dtype;
  if (dtype == TN_U8) return ((const uint8_t*)data)[i];
  if (dtype == TN_I8) return ((const int8_t*)data)[i];
  if (dtype == TN_U16) return ((const uint16_t*)data)[i];
  if (dtype == TN_I16) return ((const int16_t*)data)[i];
  if (dtype == TN_I32) return ((const int32_t*)data)[i];

  /* The rest are packed, with the first element in the lowest bits. */
  const int bits = dtype == TN_U4 || dtype == TN_I4 ? 4 : 2;
  const int32_t field = ((const uint8_t*)data)[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1);
  const int is_negative = (dtype == TN_I4 || dtype == TN_I2) && field >= 1 << (bits - 1);
  return is_negative ? field - (1 << bits) : field;
}

#endif /* TENON_SDK_QUANTIZATION_H_ */
