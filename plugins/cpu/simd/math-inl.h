// Transcendental functions that are right for every float, unlike Highway's, which have ranges.
// The polynomials are minimax fits, highest power first.
// Highway includes this file once per target, hence the toggling guard.

#if defined(TENON_PLUGINS_CPU_SIMD_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_PLUGINS_CPU_SIMD_MATH_INL_H_
#undef TENON_PLUGINS_CPU_SIMD_MATH_INL_H_
#else
#define TENON_PLUGINS_CPU_SIMD_MATH_INL_H_
#endif

#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "plugins/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {

template <typename... Rest>
HWY_INLINE Floats Polynomial(Floats x, float first, Rest... rest) {
  Floats sum = Splat(first);
  ((sum = hn::MulAdd(sum, x, Splat(rest))), ...);
  return sum;
}

// exp(x) = 2^exponent * (1 + fraction).
struct SplitExp {
  Ints exponent;
  Floats fraction;
};

HWY_INLINE SplitExp SplitExponential(Floats x) {
  // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits.
  const Floats shift = Splat(12582912.0F);
  const Floats shifted = hn::MulAdd(x, Splat(std::numbers::log2e_v<float>), shift);
  const Floats n = hn::Sub(shifted, shift);
  // ln 2 in two parts, the first short enough for its product with n to be exact.
  const Floats r = hn::MulAdd(n, Splat(2.12194440e-4F), hn::MulAdd(n, Splat(-0.693359375F), x));
  const Floats tail =
      Polynomial(r, 0.00139465195F, 0.00836659037F, 0.0416662805F, 0.166665435F, 0.5F);
  return {hn::Sub(hn::BitCast(kI32, shifted), hn::BitCast(kI32, shift)),
          hn::MulAdd(hn::Mul(r, r), tail, r)};
}

// For -126 <= exponent <= 127.
HWY_INLINE Floats PowerOfTwo(Ints exponent) {
  return hn::BitCast(kF32, hn::ShiftLeft<23>(hn::Add(exponent, hn::Set(kI32, 127))));
}

// For -87 <= x <= 88, or NaN.
HWY_INLINE Floats ExpInRange(Floats x) {
  const SplitExp split = SplitExponential(x);
  const Floats scale = PowerOfTwo(split.exponent);
  return hn::MulAdd(split.fraction, scale, scale);
}

// For x <= 0, or NaN. Gives zero in place of subnormal numbers, which slow some processors down.
HWY_INLINE Floats ExpOfNegative(Floats x) {
  return hn::IfThenZeroElse(hn::Lt(x, Splat(-87.0F)), ExpInRange(x));
}

HWY_INLINE Floats Exp(Floats x) {
  const SplitExp split = SplitExponential(Clamp(x, -105.0F, 89.0F));
  // Scaling twice reaches both the subnormal numbers and infinity.
  const Ints half = hn::ShiftRight<1>(split.exponent);
  const Floats scale = PowerOfTwo(half);
  return hn::Mul(hn::MulAdd(split.fraction, scale, scale),
                 PowerOfTwo(hn::Sub(split.exponent, half)));
}

// For x <= 0, or NaN. Keeps subnormal results, but spares masked elements the slow way to zero.
HWY_INLINE Floats ExpDownToZero(Floats x) {
  const auto vanishes = hn::Lt(x, Splat(-104.0F));
  return hn::IfThenZeroElse(vanishes, Exp(hn::IfThenZeroElse(vanishes, x)));
}

HWY_INLINE Floats Sigmoid(Floats x) {
  const Floats small = ExpOfNegative(hn::Neg(hn::Abs(x)));
  const Floats one = Splat(1.0F);
  return Divide(hn::IfThenElse(hn::Lt(x, Splat(0.0F)), small, one), hn::Add(one, small));
}

// exp(x) - 1, for -87 <= x <= 88 or NaN.
HWY_INLINE Floats Expm1InRange(Floats x) {
  const SplitExp split = SplitExponential(x);
  const Floats scale = PowerOfTwo(split.exponent);
  return hn::MulAdd(split.fraction, scale, hn::Sub(scale, Splat(1.0F)));
}

HWY_INLINE Floats Elu(Floats x, float alpha) {
  const Floats curve = hn::Mul(Expm1InRange(Clamp(x, -87.0F, 0.0F)), Splat(alpha));
  return hn::IfThenElse(hn::Lt(x, Splat(0.0F)), curve, x);
}

HWY_INLINE Floats Log(Floats x) {
  constexpr float kEnd = std::numeric_limits<float>::infinity();
  const auto in_range = hn::And(hn::Gt(x, Splat(0.0F)), hn::Lt(x, Splat(kEnd)));
  if (hn::AllTrue(kF32, in_range)) return hn::Log(kF32, x);
  Floats other =
      hn::IfThenElse(hn::Lt(x, Splat(0.0F)), Splat(std::numeric_limits<float>::quiet_NaN()), x);
  other = hn::IfThenElse(hn::Eq(x, Splat(0.0F)), Splat(-kEnd), other);
  return hn::IfThenElse(in_range, hn::Log(kF32, hn::IfThenElse(in_range, x, Splat(1.0F))), other);
}

// log(1 + e) is 2 atanh(e / (2 + e)), whose series is short for e <= 1.
HWY_INLINE Floats Softplus(Floats x) {
  const Floats e = ExpDownToZero(hn::Neg(hn::Abs(x)));
  const Floats t = Divide(e, hn::Add(e, Splat(2.0F)));
  const Floats series =
      Polynomial(hn::Mul(t, t), 2.0F / 13, 2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2.0F);
  return hn::MulAdd(t, series, AtLeast(x, Splat(0.0F)));
}

// tanh(log(1 + e)) is n / (n + 2), where n = e * (e + 2).
HWY_INLINE Floats Mish(Floats x) {
  const Floats e = Exp(AtMost(x, Splat(20.0F)));
  const Floats n = hn::Mul(e, hn::Add(e, Splat(2.0F)));
  return hn::Mul(x, Divide(n, hn::Add(n, Splat(2.0F))));
}

HWY_INLINE Floats Atan(Floats x) { return hn::Atan(kF32, Clamp(x, -1e30F, 1e30F)); }

HWY_INLINE Floats NanBeyondOne(Floats x, Floats y) {
  return hn::IfThenElse(hn::Le(hn::Abs(x), Splat(1.0F)), y,
                        Splat(std::numeric_limits<float>::quiet_NaN()));
}

// The sine or the cosine. The C library has the few arguments that are beyond Highway's range.
template <bool kCosine>
HWY_INLINE Floats Sinusoid(Floats x) {
  if (hn::AllTrue(kF32, hn::Le(hn::Abs(x), Splat(39000.0F))))
    return kCosine ? hn::Cos(kF32, x) : hn::IfThenElse(hn::Eq(x, Splat(0.0F)), x, hn::Sin(kF32, x));
  float lanes[kLanes];
  StoreLanes(x, lanes);
  for (float& lane : lanes) lane = kCosine ? std::cos(lane) : std::sin(lane);
  return LoadLanes(lanes);
}

HWY_INLINE Floats Tanh(Floats x) {
  const Floats magnitude = AtMost(hn::Abs(x), Splat(10.0F));
  const Floats expm1 = Expm1InRange(hn::Add(magnitude, magnitude));
  return hn::CopySign(Divide(expm1, hn::Add(expm1, Splat(2.0F))), x);
}

// The probability that a standard normal variable exceeds t >= 0. Zero once below 1e-9.
HWY_INLINE Floats NormalTail(Floats t) {
  const Floats logarithm = Polynomial(t, 9.89911015e-08F, -2.44560829e-06F, 2.38496395e-05F,
                                      -9.62205158e-05F, -0.000197938207F, 0.00505343685F,
                                      -0.0365096256F, -0.31825462F, -0.7978912F, -0.693147063F);
  return hn::IfThenZeroElse(hn::Gt(t, Splat(6.0F)), ExpInRange(logarithm));
}

HWY_INLINE Floats Erf(Floats x) {
  const Floats near =
      hn::Mul(x, Polynomial(hn::Mul(x, x), 7.88912294e-05F, -0.000802084222F, 0.00518953567F,
                            -0.0268544443F, 0.112836003F, -0.37612626F, 1.12837911F));
  const Floats tail = NormalTail(hn::Mul(hn::Abs(x), Splat(std::numbers::sqrt2_v<float>)));
  const Floats far = hn::CopySign(hn::MulAdd(tail, Splat(-2.0F), Splat(1.0F)), x);
  return hn::IfThenElse(hn::Gt(hn::Abs(x), Splat(1.0F)), far, near);
}

HWY_INLINE Floats Gelu(Floats x) {
  const Floats tail = NormalTail(hn::Abs(x));
  return hn::Mul(x, hn::IfThenElse(hn::Lt(x, Splat(0.0F)), tail, hn::Sub(Splat(1.0F), tail)));
}

// (1 + tanh(u)) / 2 is sigmoid(2u).
HWY_INLINE Floats GeluTanh(Floats x) {
  constexpr float kScale = 2 * std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return hn::Mul(x, Sigmoid(hn::Mul(x, Polynomial(hn::Mul(x, x), 0.044715F * kScale, kScale))));
}

}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // TENON_PLUGINS_CPU_SIMD_MATH_INL_H_
