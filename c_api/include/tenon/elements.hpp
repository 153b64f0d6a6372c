// Reads and writes single elements of any numeric dtype. Exact and slow: for constants, tests and
// reports, not for inner loops. Header-only, for plugins and applications alike.
#ifndef TENON_ELEMENTS_HPP_
#define TENON_ELEMENTS_HPP_

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>

#include "tenon/dtype.hpp"

namespace tenon {

// Element `index` as it is stored, zero-extended. For dtypes of at most 64 bits.
inline uint64_t LoadBits(DType dtype, const void* data, int64_t index) {
  const int bits = DTypeBits(dtype);
  const auto* at = static_cast<const unsigned char*>(data) + index * bits / 8;
  if (bits < 8) {
    const int64_t shift = index * bits % 8;
    const unsigned next = shift + bits > 8 ? at[1] : 0U;  // An element of 6 bits may reach into it.
    return ((*at | next << 8) >> shift) & ((1U << bits) - 1);
  }
  uint64_t result = 0;
  std::memcpy(&result, at, static_cast<size_t>(std::min(bits / 8, 8)));
  return result;
}

// Stores the low bits of `value`. A sub-byte element leaves the rest of its bytes as they were.
inline void StoreBits(DType dtype, void* data, int64_t index, uint64_t value) {
  const int bits = DTypeBits(dtype);
  auto* at = static_cast<unsigned char*>(data) + index * bits / 8;
  if (bits < 8) {
    const int64_t shift = index * bits % 8;
    const unsigned mask = ((1U << bits) - 1) << shift;
    const uint64_t field = (value << shift) & mask;
    *at = static_cast<unsigned char>((*at & ~mask) | field);
    if (mask > 0xff) at[1] = static_cast<unsigned char>((at[1] & ~(mask >> 8)) | field >> 8);
  } else {
    std::memcpy(at, &value, static_cast<size_t>(std::min(bits / 8, 8)));
  }
}

namespace internal {

// A signed floating-point format narrower than f32. Codes are without the sign bit.
struct SmallFloat {
  int mantissa_bits;
  int bias;
  uint32_t largest;   // The largest finite code.
  uint32_t infinity;  // 0 if there is none.
  uint32_t nan;       // 0 if there is none. Where it equals the sign bit, there is no -0.
};

constexpr SmallFloat FormatOf(DType dtype) {
  switch (dtype) {
    case TN_F16: return {10, 15, 0x7bff, 0x7c00, 0x7e00};
    case TN_BF16: return {7, 127, 0x7f7f, 0x7f80, 0x7fc0};
    case TN_F8E4M3FN: return {3, 7, 0x7e, 0, 0x7f};
    case TN_F8E4M3FNUZ: return {3, 8, 0x7f, 0, 0x80};
    case TN_F8E5M2: return {2, 15, 0x7b, 0x7c, 0x7e};
    case TN_F8E5M2FNUZ: return {2, 16, 0x7f, 0, 0x80};
    case TN_F6E2M3: return {3, 1, 0x1f, 0, 0};
    case TN_F6E3M2: return {2, 3, 0x1f, 0, 0};
    default: return {1, 1, 7, 0, 0};  // TN_F4E2M1
  }
}

}  // namespace internal

// The value of a code of any dtype in kFloats or kTinyFloats.
inline double DecodeFloat(DType dtype, uint64_t bits) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  if (dtype == TN_F32 || dtype == TN_F64) {
    float narrow = 0;
    double wide = 0;
    std::memcpy(&narrow, &bits, sizeof narrow);
    std::memcpy(&wide, &bits, sizeof wide);
    return dtype == TN_F32 ? narrow : wide;
  }
  if (dtype == TN_F8E8M0)
    return bits == 0xff ? kNan : std::ldexp(1.0, static_cast<int>(bits) - 127);
  const internal::SmallFloat format = internal::FormatOf(dtype);
  const uint64_t sign_bit = uint64_t{1} << (DTypeBits(dtype) - 1);
  const uint64_t code = bits & (sign_bit - 1);
  const double sign = (bits & sign_bit) != 0 ? -1 : 1;
  if (format.nan == sign_bit && bits == sign_bit) return kNan;
  if (code > format.largest) {
    return code == format.infinity ? sign * std::numeric_limits<double>::infinity() : kNan;
  }
  const int exponent = static_cast<int>(code >> format.mantissa_bits);
  const uint64_t one = uint64_t{1} << format.mantissa_bits;
  const uint64_t mantissa = (code & (one - 1)) | (exponent > 0 ? one : 0);
  return sign * std::ldexp(static_cast<double>(mantissa),
                           std::max(exponent, 1) - format.bias - format.mantissa_bits);
}

// The nearest code, ties to even. Past the largest finite value it gives that value if `saturate`,
// and otherwise infinity, or NaN where the format has no infinity.
inline uint64_t EncodeFloat(DType dtype, double value, bool saturate = false) {
  uint64_t bits = 0;
  if (dtype == TN_F64) {
    std::memcpy(&bits, &value, sizeof value);
    return bits;
  }
  if (dtype == TN_F32) {
    const auto narrow = static_cast<float>(value);
    std::memcpy(&bits, &narrow, sizeof narrow);
    return bits;
  }
  if (dtype == TN_F8E8M0) {
    if (std::isnan(value)) return 0xff;
    const double code = std::floor(std::log2(std::fabs(value) / 1.5)) + 128;
    return static_cast<uint64_t>(std::clamp(code, 0.0, saturate ? 254.0 : 255.0));
  }
  const internal::SmallFloat format = internal::FormatOf(dtype);
  const uint64_t sign_bit = uint64_t{1} << (DTypeBits(dtype) - 1);
  const uint64_t sign = std::signbit(value) ? sign_bit : 0;
  if (std::isnan(value)) return format.nan == 0 ? sign_bit : sign | format.nan;
  bits = format.largest + 1;
  if (std::isfinite(value)) {
    const int least = 1 - format.bias;
    const int exponent = value == 0 ? least : std::max(std::ilogb(value), least);
    const double steps =
        std::nearbyint(std::ldexp(std::fabs(value), format.mantissa_bits - exponent));
    bits = (static_cast<uint64_t>(exponent - least) << format.mantissa_bits) +
           static_cast<uint64_t>(steps);
  }
  if (bits > format.largest) {
    if (saturate || format.nan == 0) return sign | format.largest;
    return sign | (format.infinity != 0 ? format.infinity : format.nan);
  }
  return bits == 0 && format.nan == sign_bit ? 0 : sign | bits;
}

// An element of an integer or bool dtype. A u64 past the range of int64_t wraps.
inline int64_t LoadInt(DType dtype, const void* data, int64_t index) {
  const uint64_t bits = LoadBits(dtype, data, index);
  if (!Contains(kSignedInts | DTypes(TN_I4, TN_I2), dtype)) return static_cast<int64_t>(bits);
  const int unused = 64 - DTypeBits(dtype);
  return static_cast<int64_t>(bits << unused) >> unused;
}

// An element of any dtype but strings and complex numbers.
inline double LoadDouble(DType dtype, const void* data, int64_t index) {
  if (Contains(kFloats | kTinyFloats, dtype))
    return DecodeFloat(dtype, LoadBits(dtype, data, index));
  if (dtype == TN_U64) return static_cast<double>(LoadBits(dtype, data, index));
  return static_cast<double>(LoadInt(dtype, data, index));
}

// Rounds to a floating-point dtype. For an integer one it truncates, then keeps the low bits; what
// lies outside 64 bits is clamped first, and NaN is 0.
inline void StoreDouble(DType dtype, void* data, int64_t index, double value) {
  uint64_t bits = 0;
  if (Contains(kFloats | kTinyFloats, dtype)) {
    bits = EncodeFloat(dtype, value);
  } else if (dtype == TN_BOOL) {
    bits = value != 0 ? 1 : 0;
  } else if (value >= 0x1p63 && dtype != TN_U64) {
    bits = std::numeric_limits<int64_t>::max();
  } else if (value >= 0) {
    bits = value < 0x1p64 ? static_cast<uint64_t>(value) : std::numeric_limits<uint64_t>::max();
  } else if (value < 0) {
    bits = static_cast<uint64_t>(static_cast<int64_t>(std::max(value, -0x1p63)));
  }
  StoreBits(dtype, data, index, bits);
}

}  // namespace tenon

#endif  // TENON_ELEMENTS_HPP_
