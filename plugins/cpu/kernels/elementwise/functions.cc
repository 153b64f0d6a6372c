#include "plugins/cpu/kernels/elementwise/functions.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace tenon::cpu {
namespace {

template <typename T, auto kFunction>
bool Map(const void* a, const void* /*b*/, const void* /*c*/, void* y, size_t count) {
  using Result = decltype(kFunction(T()));
  using Stored = std::conditional_t<std::is_same_v<Result, bool>, uint8_t, T>;
  const auto* x = static_cast<const T*>(a);
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i)
    static_cast<Stored*>(y)[i] = static_cast<Stored>(kFunction(x[i]));
  return true;
}

template <typename T, auto kFunction>
bool Zip(const void* a, const void* b, const void* /*c*/, void* y, size_t count) {
  using Result = decltype(kFunction(T(), T()));
  using Stored = std::conditional_t<std::is_same_v<Result, bool>, uint8_t, T>;
  const auto* left = static_cast<const T*>(a);
  const auto* right = static_cast<const T*>(b);
#pragma GCC unroll 4
  for (size_t i = 0; i < count; ++i)
    static_cast<Stored*>(y)[i] = static_cast<Stored>(kFunction(left[i], right[i]));
  return true;
}

template <typename T, auto kFunction>
bool Divide(const void* a, const void* b, const void* c, void* y, size_t count) {
  const auto* divisors = static_cast<const T*>(b);
  if constexpr (std::is_integral_v<T>) {
    T zeros = 0;
    for (size_t i = 0; i < count; ++i) zeros |= divisors[i] == 0 ? 1 : 0;
    if (zeros != 0) return false;
  }
  return Zip<T, kFunction>(a, b, c, y, count);
}

template <typename T>
bool Choose(const void* a, const void* b, const void* c, void* y, size_t count) {
  const auto* condition = static_cast<const uint8_t*>(a);
  for (size_t i = 0; i < count; ++i) {
    // With masks, since a branch on such data is seldom predicted.
    const auto mask = static_cast<T>(0 - Wrapping<T>{condition[i]});
    static_cast<T*>(y)[i] =
        (static_cast<const T*>(b)[i] & mask) | (static_cast<const T*>(c)[i] & ~mask);
  }
  return true;
}

template <typename T>
constexpr Wrapping<T> Wrap(T x) {
  return static_cast<Wrapping<T>>(x);
}
template <typename T>
constexpr bool IsNegative(T x) {
  return std::is_signed_v<T> && x < T{0};
}
// All ones for a negative integer, and otherwise 0. A branch on such data is seldom predicted.
template <typename T>
constexpr T SignBits(T x) {
  return std::is_signed_v<T> ? static_cast<T>(x >> (8 * sizeof x - 1)) : T{0};
}
// The one quotient that overflows is the lowest integer's by -1.
template <typename T>
constexpr bool IsMinusOne(T x) {
  return std::is_integral_v<T> && IsNegative(x) && x == static_cast<T>(-1);
}

template <typename T>
T Remainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(a, b);
  } else {
    return IsMinusOne(b) ? 0 : static_cast<T>(a % b);
  }
}

template <typename T>
bool RaiseIntegers(const void* a, const void* b, const void* /*c*/, void* y, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    const T base = static_cast<const T*>(a)[i];
    const T exponent = static_cast<const T*>(b)[i];
    if (IsNegative(exponent) && base == 0) return false;
    Wrapping<T> power = IsNegative(exponent) && base != 1 && !IsMinusOne(base) ? 0 : 1;
    Wrapping<T> square = Wrap(base);
    for (auto bits = IsNegative(exponent) ? Wrap(exponent) & 1 : Wrap(exponent); bits != 0;
         bits /= 2) {
      if (bits % 2 != 0) power *= square;
      square *= square;
    }
    static_cast<T*>(y)[i] = static_cast<T>(power);
  }
  return true;
}

// Each gives the function for the C++ type of its argument.
template <auto kFunction>
constexpr auto kMap = []<typename T>(T) -> ElementFunction { return Map<T, kFunction>; };
template <auto kFunction>
constexpr auto kZip = []<typename T>(T) -> ElementFunction { return Zip<T, kFunction>; };
template <auto kFunction>
constexpr auto kDivide = []<typename T>(T) -> ElementFunction { return Divide<T, kFunction>; };

template <auto kSelect>
ElementFunction OnNumbers(DType dtype, AttributeView /*attributes*/) {
  return WithType(dtype, kSelect);
}
template <auto kSelect>
ElementFunction OnFloats(DType dtype, AttributeView /*attributes*/) {
  return dtype == TN_F32 ? kSelect(float()) : kSelect(double());
}
template <auto kSelect>
ElementFunction OnDoubles(DType /*dtype*/, AttributeView /*attributes*/) {
  return kSelect(double());
}
// For an op that treats signed and unsigned alike.
template <auto kSelect>
ElementFunction OnBits(DType dtype, AttributeView /*attributes*/) {
  switch (DTypeBits(dtype)) {
    case 8: return kSelect(uint8_t());
    case 16: return kSelect(uint16_t());
    case 32: return kSelect(uint32_t());
    default: return kSelect(uint64_t());
  }
}
template <auto kSelect>
ElementFunction OnFloatsOrBits(DType dtype, AttributeView attributes) {
  return (Contains(kFloats, dtype) ? OnFloats<kSelect> : OnBits<kSelect>)(dtype, attributes);
}

constexpr auto kAdd = [](auto a, auto b) { return Wrap(a) + Wrap(b); };
constexpr auto kSubtract = [](auto a, auto b) { return Wrap(a) - Wrap(b); };
constexpr auto kMultiply = [](auto a, auto b) { return Wrap(a) * Wrap(b); };
constexpr auto kQuotient = []<typename T>(T a, T b) {
  if constexpr (std::is_same_v<T, int32_t>) {
    // f64 holds the quotient well enough to truncate it, and unlike integers divides in vectors.
    const double quotient = static_cast<double>(a) / b;
    return Wrap(static_cast<T>(quotient < 0x1p31 ? quotient : -0x1p31));
  } else {
    return IsMinusOne(b) ? -Wrap(a) : Wrap(a / b);
  }
};
constexpr auto kRemainder = [](auto a, auto b) { return Remainder(a, b); };
constexpr auto kModulo = []<typename T>(T a, T b) {
  const T rest = Remainder(a, b);
  return rest != 0 && IsNegative(rest) != IsNegative(b) ? static_cast<T>(rest + b) : rest;
};
constexpr auto kLarger = [](auto a, auto b) { return Larger(a, b); };
constexpr auto kSmaller = [](auto a, auto b) { return Smaller(a, b); };
constexpr auto kScaleNegative = [](auto x, auto by) {
  return IsNegative(x) ? Wrap(x) * Wrap(by) : Wrap(x);
};
constexpr auto kEqual = [](auto a, auto b) { return a == b; };
constexpr auto kLess = [](auto a, auto b) { return a < b; };
constexpr auto kAtMost = [](auto a, auto b) { return a <= b; };
constexpr auto kGreater = [](auto a, auto b) { return a > b; };
constexpr auto kAtLeast = [](auto a, auto b) { return a >= b; };
constexpr auto kAnd = [](auto a, auto b) { return a & b; };
constexpr auto kOr = [](auto a, auto b) { return a | b; };
constexpr auto kXor = [](auto a, auto b) { return a ^ b; };
constexpr auto kShiftLeft = [](auto a, auto by) { return by < 8 * sizeof a ? Wrap(a) << by : 0; };
constexpr auto kShiftRight = [](auto a, auto by) { return by < 8 * sizeof a ? Wrap(a) >> by : 0; };
constexpr auto kPower = [](auto a, auto b) { return std::pow(a, b); };

constexpr auto kNegate = [](auto x) { return -Wrap(x); };
constexpr auto kMagnitude = []<typename T>(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::abs(x);
  } else {
    const Wrapping<T> ones = Wrap(SignBits(x));
    return (Wrap(x) ^ ones) - ones;
  }
};
constexpr auto kSign = []<typename T>(T x) {
  if constexpr (std::is_floating_point_v<T>) {
    return x > 0 ? T{1} : x < 0 ? T{-1} : x;
  } else {
    return static_cast<T>(SignBits(x) | (x != 0 ? 1 : 0));
  }
};
constexpr auto kRelu = []<typename T>(T x) { return IsNegative(x) ? T{0} : x; };
constexpr auto kNot = [](auto x) { return x == 0; };
constexpr auto kInvert = [](auto x) { return ~x; };
constexpr auto kIsNan = [](auto x) { return std::isnan(x); };
template <bool kAbove, bool kBelow>
constexpr auto kIsInfinite = []<typename T>(T x) {
  constexpr T kEnd = std::numeric_limits<T>::infinity();
  return kAbove && kBelow ? std::abs(x) == kEnd : (kAbove && x == kEnd) || (kBelow && x == -kEnd);
};
template <double (*kFunction)(double)>
constexpr auto kOfLibrary = kMap<kFunction>;

// Random numbers and packed codes are taken apart by dividing them all by one power of two.
template <typename T>
bool DivideUnsigned(const void* a, const void* b, const void* c, void* y, size_t count) {
  const auto* divisors = static_cast<const T*>(b);
  T differences = 0;
  for (size_t i = 0; i < count; ++i) differences |= divisors[i] ^ *divisors;
  if (differences != 0 || !std::has_single_bit(*divisors))
    return Divide<T, kQuotient>(a, b, c, y, count);
  const int shift = std::countr_zero(*divisors);
  for (size_t i = 0; i < count; ++i) static_cast<T*>(y)[i] = static_cast<const T*>(a)[i] >> shift;
  return true;
}
constexpr auto kDivision = []<typename T>(T) -> ElementFunction {
  if constexpr (std::is_unsigned_v<T>) {
    return DivideUnsigned<T>;
  } else {
    return Divide<T, kQuotient>;
  }
};

ElementFunction FindMod(DType dtype, AttributeView attributes) {
  return attributes.Int("fmod") != 0 ? WithType(dtype, kDivide<kRemainder>)
                                     : WithType(dtype, kDivide<kModulo>);
}
ElementFunction FindPow(DType dtype, AttributeView attributes) {
  if (Contains(kFloats, dtype)) return OnFloats<kZip<kPower>>(dtype, attributes);
  return dtype == TN_I32 ? RaiseIntegers<int32_t> : RaiseIntegers<int64_t>;
}
ElementFunction FindShift(DType dtype, AttributeView attributes) {
  return (attributes.String("direction") == "LEFT" ? OnBits<kZip<kShiftLeft>>
                                                   : OnBits<kZip<kShiftRight>>)(dtype, attributes);
}
ElementFunction FindIsInf(DType dtype, AttributeView attributes) {
  static constexpr std::array kFinders = {
      OnFloats<kMap<kIsInfinite<false, false>>>, OnFloats<kMap<kIsInfinite<false, true>>>,
      OnFloats<kMap<kIsInfinite<true, false>>>, OnFloats<kMap<kIsInfinite<true, true>>>};
  return kFinders[(attributes.Int("detect_positive") != 0 ? 2 : 0) +
                  (attributes.Int("detect_negative") != 0 ? 1 : 0)](dtype, attributes);
}
constexpr auto kChoose = []<typename T>(T) -> ElementFunction { return Choose<T>; };

struct Row {
  FunctionOp claim;
  ElementFunction (*find)(DType, AttributeView);
};

constexpr DTypeSet kBool = DTypes(TN_BOOL);
constexpr DTypeSet kF64 = DTypes(TN_F64);
constexpr DTypeSet kPlainFloats = DTypes(TN_F32, TN_F64);

// In f64 there are only the primitive functions, into which the host decomposes the others.
constexpr Row kRows[] = {
    {{"Add", kPlainNumbers}, OnFloatsOrBits<kZip<kAdd>>},
    {{"Sum", kPlainFloats}, OnFloats<kZip<kAdd>>},
    {{"Sub", kPlainNumbers}, OnFloatsOrBits<kZip<kSubtract>>},
    {{"Mul", kPlainNumbers}, OnFloatsOrBits<kZip<kMultiply>>},
    {{"Div", kPlainNumbers}, OnNumbers<kDivision>},
    {{"Mod", kPlainNumbers}, FindMod},
    {{"Pow", kPlainFloats | DTypes(TN_I32, TN_I64)}, FindPow},
    {{"Max", kPlainNumbers}, OnNumbers<kZip<kLarger>>},
    {{"Min", kPlainNumbers}, OnNumbers<kZip<kSmaller>>},
    {{"PRelu", kPlainNumbers}, OnNumbers<kZip<kScaleNegative>>},
    {{"Equal", kPlainNumbersAndBool}, OnFloatsOrBits<kZip<kEqual>>},
    {{"Less", kPlainNumbers}, OnNumbers<kZip<kLess>>},
    {{"LessOrEqual", kPlainNumbers}, OnNumbers<kZip<kAtMost>>},
    {{"Greater", kPlainNumbers}, OnNumbers<kZip<kGreater>>},
    {{"GreaterOrEqual", kPlainNumbers}, OnNumbers<kZip<kAtLeast>>},
    {{"And", kBool}, OnBits<kZip<kAnd>>},
    {{"Or", kBool}, OnBits<kZip<kOr>>},
    {{"Xor", kBool}, OnBits<kZip<kXor>>},
    {{"BitwiseAnd", kInts}, OnBits<kZip<kAnd>>},
    {{"BitwiseOr", kInts}, OnBits<kZip<kOr>>},
    {{"BitwiseXor", kInts}, OnBits<kZip<kXor>>},
    {{"BitShift", kUnsignedInts}, FindShift},
    {{"Where", kNumbers | kBool}, OnBits<kChoose>},
    {{"Neg", kF64 | kSignedInts}, OnFloatsOrBits<kMap<kNegate>>},
    {{"Abs", kF64 | kInts}, OnNumbers<kMap<kMagnitude>>},
    {{"Sign", kPlainNumbers}, OnNumbers<kMap<kSign>>},
    {{"Relu", kF64 | kSignedInts}, OnNumbers<kMap<kRelu>>},
    {{"Not", kBool}, OnBits<kMap<kNot>>},
    {{"BitwiseNot", kInts}, OnBits<kMap<kInvert>>},
    {{"IsNaN", kPlainFloats}, OnFloats<kMap<kIsNan>>},
    {{"IsInf", kPlainFloats}, FindIsInf},
    {{"Cos", kF64}, OnDoubles<kOfLibrary<std::cos>>},
    {{"Erf", kF64}, OnDoubles<kOfLibrary<std::erf>>},
    {{"Exp", kF64}, OnDoubles<kOfLibrary<std::exp>>},
    {{"Floor", kF64}, OnDoubles<kOfLibrary<std::floor>>},
    {{"Log", kF64}, OnDoubles<kOfLibrary<std::log>>},
    {{"Sin", kF64}, OnDoubles<kOfLibrary<std::sin>>},
    {{"Sqrt", kF64}, OnDoubles<kOfLibrary<std::sqrt>>},
    {{"Tanh", kF64}, OnDoubles<kOfLibrary<std::tanh>>},
};

}  // namespace

std::vector<FunctionOp> FunctionOps() {
  std::vector<FunctionOp> ops;
  for (const Row& row : kRows) ops.push_back(row.claim);
  return ops;
}

ElementFunction FindFunction(std::string_view op, DType dtype, AttributeView attributes) {
  for (const Row& row : kRows) {
    if (row.claim.op == op && Contains(row.claim.dtypes, dtype)) return row.find(dtype, attributes);
  }
  return nullptr;
}

}  // namespace tenon::cpu
