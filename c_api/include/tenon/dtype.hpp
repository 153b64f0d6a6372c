// Element types for C++: sets, sizes and names. Header-only, for plugins and applications alike.
#ifndef TENON_DTYPE_HPP_
#define TENON_DTYPE_HPP_

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <type_traits>

#include "tenon/base.h"

namespace tenon {

using DType = int32_t;  // TN_F32, ...
using DTypeSet = uint64_t;

template <typename... T>
constexpr DTypeSet DTypes(T... dtypes) {
  return (TN_DTYPE_BIT(dtypes) | ...);
}

inline constexpr DType kLastDType = TN_F6E3M2;
inline constexpr DTypeSet kFloats = DTypes(TN_F16, TN_BF16, TN_F32, TN_F64);
inline constexpr DTypeSet kTinyFloats = DTypes(TN_F8E4M3FN, TN_F8E4M3FNUZ, TN_F8E5M2, TN_F8E5M2FNUZ,
                                               TN_F8E8M0, TN_F4E2M1, TN_F6E2M3, TN_F6E3M2);
inline constexpr DTypeSet kSignedInts = DTypes(TN_I8, TN_I16, TN_I32, TN_I64);
inline constexpr DTypeSet kUnsignedInts = DTypes(TN_U8, TN_U16, TN_U32, TN_U64);
inline constexpr DTypeSet kInts = kSignedInts | kUnsignedInts;
inline constexpr DTypeSet kTinyInts = DTypes(TN_U4, TN_I4, TN_U2, TN_I2);
inline constexpr DTypeSet kNumbers = kFloats | kInts;
inline constexpr DTypeSet kAllDTypes = TN_DTYPE_BIT(kLastDType + 1) - 2;

constexpr bool IsDType(DType dtype) { return dtype >= 1 && dtype <= kLastDType; }
constexpr bool Contains(DTypeSet set, DType dtype) {
  return IsDType(dtype) && (set & TN_DTYPE_BIT(dtype)) != 0;
}

namespace internal {
struct DTypeRow {
  std::string_view name;
  int bits;
};
inline constexpr std::array<DTypeRow, kLastDType + 1> kDTypeRows = {{
    {"unknown", 0},    {"f32", 32},   {"u8", 8},
    {"i8", 8},         {"u16", 16},   {"i16", 16},
    {"i32", 32},       {"i64", 64},   {"string", 8 * sizeof(tn_string)},
    {"bool", 8},       {"f16", 16},   {"f64", 64},
    {"u32", 32},       {"u64", 64},   {"c64", 64},
    {"c128", 128},     {"bf16", 16},  {"f8e4m3fn", 8},
    {"f8e4m3fnuz", 8}, {"f8e5m2", 8}, {"f8e5m2fnuz", 8},
    {"u4", 4},         {"i4", 4},     {"f4e2m1", 4},
    {"f8e8m0", 8},     {"u2", 2},     {"i2", 2},
    {"f6e2m3", 6},     {"f6e3m2", 6},
}};
constexpr const DTypeRow& RowOf(DType dtype) {
  return kDTypeRows[IsDType(dtype) ? static_cast<size_t>(dtype) : 0];
}
}  // namespace internal

constexpr std::string_view DTypeName(DType dtype) { return internal::RowOf(dtype).name; }
constexpr int DTypeBits(DType dtype) { return internal::RowOf(dtype).bits; }

// 0 if no dtype has that name.
constexpr DType DTypeFromName(std::string_view name) {
  for (DType dtype = 1; dtype <= kLastDType; ++dtype) {
    if (DTypeName(dtype) == name) return dtype;
  }
  return 0;
}

// The product of dimensions that are all known.
constexpr int64_t ElementCount(std::span<const int64_t> dims) {
  uint64_t count = 1;  // Unsigned, since the other dimensions of an empty tensor may be huge.
  for (const int64_t dim : dims) count *= static_cast<uint64_t>(dim);
  return static_cast<int64_t>(count);
}

constexpr uint64_t ByteSize(DType dtype, int64_t elements) {
  return (static_cast<uint64_t>(elements) * static_cast<uint64_t>(DTypeBits(dtype)) + 7) / 8;
}

// The dtype whose elements are the C++ type T.
template <typename T>
constexpr DType DTypeOf() {
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return TN_BOOL;
  } else if constexpr (std::is_same_v<std::remove_cv_t<T>, tn_string>) {
    return TN_STRING;
  } else if constexpr (std::is_floating_point_v<T>) {
    static_assert(sizeof(T) == 4 || sizeof(T) == 8);
    return sizeof(T) == 4 ? TN_F32 : TN_F64;
  } else {
    static_assert(std::is_integral_v<T>);
    constexpr std::array<DType, 9> kSigned = {0, TN_I8, TN_I16, 0, TN_I32, 0, 0, 0, TN_I64};
    constexpr std::array<DType, 9> kUnsigned = {0, TN_U8, TN_U16, 0, TN_U32, 0, 0, 0, TN_U64};
    return std::is_signed_v<T> ? kSigned[sizeof(T)] : kUnsigned[sizeof(T)];
  }
}

}  // namespace tenon

#endif  // TENON_DTYPE_HPP_
