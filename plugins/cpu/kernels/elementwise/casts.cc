// FindCast of functions.h.

#include <bit>
#include <cmath>
#include <limits>

#include "plugins/cpu/kernels/elementwise/functions.h"

namespace tenon::cpu {
namespace {

// As the reference does it: NaN is 0, and the rest saturates, to i32 for the narrower integers.
template <typename To, typename From>
To Truncate(From x) {
  using Wide = std::conditional_t<(sizeof(To) < 4), int32_t, To>;
  using Limits = std::numeric_limits<Wide>;
  constexpr auto kLow = static_cast<From>(Limits::min());
  constexpr From kPastHigh = 2 * static_cast<From>(Wide{1} << (Limits::digits - 1));
  if (x >= kLow && x < kPastHigh) [[likely]]
    return static_cast<To>(static_cast<Wide>(x));
  return static_cast<To>(std::isnan(x) ? 0 : x < 0 ? Limits::min() : Limits::max());
}

template <typename From, typename To, typename Convert>
bool ConvertAll(const void* a, void* y, size_t count, const Convert& convert) {
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i)
    static_cast<To*>(y)[i] = convert(static_cast<const From*>(a)[i]);
  return true;
}

template <typename From, typename To>
bool Cast(const void* a, const void* /*b*/, const void* /*c*/, void* y, size_t count) {
  return ConvertAll<From, To>(a, y, count, [](From x) {
    if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
      return Truncate<To>(x);
    } else {
      return static_cast<To>(x);
    }
  });
}

template <typename From>
bool ToBool(const void* a, const void* /*b*/, const void* /*c*/, void* y, size_t count) {
  return ConvertAll<From, uint8_t>(a, y, count, [](From x) { return x != 0; });
}

bool FromBf16(const void* a, const void* /*b*/, const void* /*c*/, void* y, size_t count) {
  return ConvertAll<uint16_t, float>(
      a, y, count, [](uint16_t x) { return std::bit_cast<float>(uint32_t{x} << 16U); });
}

bool ToBf16(const void* a, const void* /*b*/, const void* /*c*/, void* y, size_t count) {
  return ConvertAll<float, uint16_t>(a, y, count, [](float x) {
    const auto bits = std::bit_cast<uint32_t>(x);
    const uint32_t nearest = bits + 0x7FFFU + (bits >> 16U & 1U);
    return static_cast<uint16_t>((std::isnan(x) ? bits | 0x400000U : nearest) >> 16U);
  });
}

// For a processor with no instructions for these.
bool FromF16(const void* a, const void* /*b*/, const void* /*c*/, void* y, size_t count) {
  return ConvertAll<uint16_t, float>(
      a, y, count, [](uint16_t x) { return static_cast<float>(DecodeFloat(TN_F16, x)); });
}

bool ToF16(const void* a, const void* /*b*/, const void* /*c*/, void* y, size_t count) {
  return ConvertAll<float, uint16_t>(
      a, y, count, [](float x) { return static_cast<uint16_t>(EncodeFloat(TN_F16, x)); });
}

}  // namespace

ElementFunction FindCast(const Machine& machine, DType from, DType to) {
  const RowRoutines& rows = machine.rows;
  if (from == TN_F16 && to == TN_F32) return rows.from_f16 != nullptr ? rows.from_f16 : FromF16;
  if (from == TN_F32 && to == TN_F16) return rows.to_f16 != nullptr ? rows.to_f16 : ToF16;
  if (from == TN_BF16 && to == TN_F32) return FromBf16;
  if (from == TN_F32 && to == TN_BF16) return ToBf16;
  if (!Contains(kPlainNumbersAndBool, from) || !Contains(kPlainNumbersAndBool, to)) return nullptr;
  return WithType(from, [to]<typename From>(From) -> ElementFunction {
    if (to == TN_BOOL) return ToBool<From>;
    return WithType(to, []<typename To>(To) -> ElementFunction {
      // Between integers, only the bits of the result matter.
      if constexpr (std::is_integral_v<From> && std::is_integral_v<To>) {
        return Cast<From, std::make_unsigned_t<To>>;
      } else {
        return Cast<From, To>;
      }
    });
  });
}

}  // namespace tenon::cpu
