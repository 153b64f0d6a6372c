// Arithmetic and comparisons on values, as the ops of the same meaning. Header-only.
//
// Either operand may be a number, which takes the dtype of the other. Integers divide as in C++.
#ifndef TENON_OPERATORS_HPP_
#define TENON_OPERATORS_HPP_

#include <concepts>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

#include "tenon/call.hpp"
#include "tenon/elements.hpp"
#include "tenon/type_spec.hpp"

namespace tenon {

// A tensor of rank 0. A number is rounded to a floating-point dtype, and must fit any other.
template <typename T>
  requires std::is_arithmetic_v<T>
Tensor Scalar(T number, DType dtype = DTypeOf<T>()) {
  Tensor scalar(dtype, {});
  if (Contains(kFloats | kTinyFloats, dtype)) {
    StoreDouble(dtype, scalar.data(), 0, static_cast<double>(number));
    return scalar;
  }
  if constexpr (std::is_integral_v<T>) {
    if (Contains(kInts | kTinyInts | DTypes(TN_BOOL), dtype)) {
      StoreBits(dtype, scalar.data(), 0, static_cast<uint64_t>(number));
      const int64_t stored = LoadInt(dtype, scalar.data(), 0);
      if (dtype == TN_U64 ? std::cmp_greater_equal(+number, 0)
                          : std::cmp_equal(+number, stored) && (dtype != TN_BOOL || stored < 2)) {
        return scalar;
      }
    }
  }
  throw Error(TN_INVALID,
              std::to_string(number) + " is not a value of " + std::string(DTypeName(dtype)));
}

namespace internal {

template <typename T>
concept Operand = std::same_as<T, Value> || std::same_as<T, Tensor>;

template <typename A, typename B>
concept Operands = (Operand<A> && (Operand<B> || std::is_arithmetic_v<B>)) ||
                   (std::is_arithmetic_v<A> && Operand<B>);

template <typename A, typename B>
Value Binary(const char* op, const A& a, const B& b) {
  if constexpr (std::is_arithmetic_v<A>) {
    return Call(op, {Scalar(a, TypeSpec(b.type()).dtype()), b})[0];
  } else if constexpr (std::is_arithmetic_v<B>) {
    return Call(op, {a, Scalar(b, TypeSpec(a.type()).dtype())})[0];
  } else {
    return Call(op, {a, b})[0];
  }
}

}  // namespace internal

#define TENON_BINARY_OPERATOR(symbol, op)         \
  template <typename A, typename B>               \
    requires internal::Operands<A, B>             \
  Value operator symbol(const A& a, const B& b) { \
    return internal::Binary(op, a, b);            \
  }

TENON_BINARY_OPERATOR(+, "Add")
TENON_BINARY_OPERATOR(-, "Sub")
TENON_BINARY_OPERATOR(*, "Mul")
TENON_BINARY_OPERATOR(/, "Div")
TENON_BINARY_OPERATOR(<, "Less")
TENON_BINARY_OPERATOR(<=, "LessOrEqual")
TENON_BINARY_OPERATOR(>, "Greater")
TENON_BINARY_OPERATOR(>=, "GreaterOrEqual")

#undef TENON_BINARY_OPERATOR

inline Value operator-(const Value& x) { return Call("Neg", {x})[0]; }

}  // namespace tenon

#endif  // TENON_OPERATORS_HPP_
