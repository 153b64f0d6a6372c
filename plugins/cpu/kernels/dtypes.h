// Runs a template for the C++ type of a dtype, and reads the indices that data holds.

#ifndef TENON_PLUGINS_CPU_KERNELS_DTYPES_H_
#define TENON_PLUGINS_CPU_KERNELS_DTYPES_H_

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <type_traits>

#include "plugins/cpu/kernels/kernels.h"

namespace tenon::cpu {

// Those with a C++ type. The host widens f16 and bf16 to f32 for the ops that compute.
inline constexpr DTypeSet kPlainNumbers = kInts | DTypes(TN_F32, TN_F64);
inline constexpr DTypeSet kPlainNumbersAndBool = kPlainNumbers | DTypes(TN_BOOL);
// Those whose elements are copied as bytes.
inline constexpr DTypeSet kWholeBytes = [] {
  DTypeSet dtypes = 0;
  for (DType dtype = 1; dtype <= kLastDType; ++dtype) {
    if (dtype != TN_STRING && DTypeBits(dtype) % 8 == 0) dtypes |= DTypes(dtype);
  }
  return dtypes;
}();

// Calls `visit(T())` for one of kPlainNumbersAndBool. A bool is a byte.
template <typename Visit>
decltype(auto) WithType(DType dtype, const Visit& visit) {
  switch (dtype) {
    case TN_F32: return visit(float());
    case TN_F64: return visit(double());
    case TN_I8: return visit(int8_t());
    case TN_I16: return visit(int16_t());
    case TN_I32: return visit(int32_t());
    case TN_I64: return visit(int64_t());
    case TN_U16: return visit(uint16_t());
    case TN_U32: return visit(uint32_t());
    case TN_U64: return visit(uint64_t());
    default: return visit(uint8_t());
  }
}

// An element that is only copied. It may alias any type.
template <size_t kBytes>
using Opaque = std::array<std::byte, kBytes>;

// As std::fill_n, in a way that the compiler vectorises.
template <size_t kBytes>
void Fill(Opaque<kBytes>* to, size_t count, Opaque<kBytes> value) {
  constexpr size_t kAtOnce = 32 / kBytes;
  std::array<Opaque<kBytes>, kAtOnce> many;
  many.fill(value);
  for (; count >= kAtOnce; count -= kAtOnce, to += kAtOnce) std::memcpy(to, &many, sizeof many);
  for (; count > 0; --count) *to++ = value;
}

// Calls `visit(Opaque())` for one of kWholeBytes.
template <typename Visit>
decltype(auto) WithSize(DType dtype, const Visit& visit) {
  switch (DTypeBits(dtype)) {
    case 8: return visit(Opaque<1>());
    case 16: return visit(Opaque<2>());
    case 32: return visit(Opaque<4>());
    case 64: return visit(Opaque<8>());
    default: return visit(Opaque<16>());
  }
}

// The type in which T's arithmetic wraps around, as ONNX's does, and is never undefined.
template <typename T>
using Wrapping = std::conditional_t<std::is_floating_point_v<T>, T,
                                    std::conditional_t<sizeof(T) <= 4, uint32_t, uint64_t>>;

// The larger and the smaller, or a NaN if either is one.
template <typename T>
T Larger(T a, T b) {
  return a > b || a != a ? a : b;  // NOLINT(misc-redundant-expression): true of NaN.
}
template <typename T>
T Smaller(T a, T b) {
  return a < b || a != a ? a : b;  // NOLINT(misc-redundant-expression)
}

[[noreturn]] inline void RefuseIndex(int64_t index, int64_t length) {
  sdk::Invalid("index " + std::to_string(index) + " is out of range for an axis of length " +
               std::to_string(length));
}

// A tensor of i32 or i64 indices, which count from the end if they are negative.
class Indices {
 public:
  explicit Indices(const sdk::Arg& arg) : data_(arg.data()), is_long_(arg.dtype() == TN_I64) {}

  int64_t operator[](size_t i) const {
    return is_long_ ? static_cast<const int64_t*>(data_)[i] : static_cast<const int32_t*>(data_)[i];
  }
  size_t Place(size_t i, int64_t length) const {
    const int64_t index = (*this)[i];
    return Size(index < 0 ? index + length : index);
  }
  // Refuses the run unless each of `count` indices, `step` apart, fits an axis of this length.
  void Check(size_t count, int64_t length, size_t first = 0, size_t step = 1) const {
    for (size_t i = first; count > 0; --count, i += step) {
      if ((*this)[i] < -length || (*this)[i] >= length) RefuseIndex((*this)[i], length);
    }
  }

 private:
  const void* data_;
  bool is_long_;
};

// Refuses the run unless a sequence's length is within an axis.
inline size_t CheckedLength(int64_t length, int64_t most) {
  if (length < 0 || length > most) {
    sdk::Invalid("length " + std::to_string(length) + " is out of range for an axis of length " +
                 std::to_string(most));
  }
  return Size(length);
}

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_KERNELS_DTYPES_H_
