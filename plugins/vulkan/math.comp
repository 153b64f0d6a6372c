// Elementary functions in f32 and f64. GLSL's own are single precision only, may be far from exact,
// and are undefined at the edges of their domains.

#if FLOATING
#if WIDE
#define BY_WIDTH(narrow, wide) wide
#else
#define BY_WIDTH(narrow, wide) narrow
#endif
// A series of `terms` terms, by Horner's rule.
#define FROM_LAST(n, terms) UNROLL for (int n = (terms) - 1; n >= 0; --n)

#define kInfinity T(uintBitsToFloat(0x7f800000u))
#define kNan T(uintBitsToFloat(0x7fc00000u))

// Even a driver that preserves NaNs, infinities and negative zeros in arithmetic (spirv.h) need not
// in GLSL's functions, such as abs, min and floor. So these look at bits.
#if WIDE
bool IsNegative(T x) { return int(DoubleBits(x).y) < 0; }
bool IsFinite(T x) { return (DoubleBits(x).y & 0x7ff00000u) != 0x7ff00000u; }
bool IsNan(T x) { return (pack64(DoubleBits(x)) << 1) > 0xffe0000000000000ul; }
T Abs(T x) { return AsDouble(DoubleBits(x) & Bits(~0u, 0x7fffffffu)); }
#else
bool IsNegative(T x) { return floatBitsToInt(x) < 0; }
bool IsFinite(T x) { return (AsUint(x) & 0x7f800000u) != 0x7f800000u; }
bool IsNan(T x) { return (AsUint(x) << 1) > 0xff000000u; }
T Abs(T x) { return AsFloat(AsUint(x) & 0x7fffffffu); }
#endif
T WithSignOf(T magnitude, T x) { return IsNegative(x) ? -magnitude : magnitude; }
T AtMost(T x, T bound) { return x < bound ? x : bound; }

T Floor(T x) { return IsFinite(x) ? WithSignOf(Abs(floor(x)), x) : x; }
T Ceil(T x) { return -Floor(-x); }

#if WIDE
// Lavapipe's roundEven is wrong for doubles, at ties and where they are large.
T Rint(T x) {
  precise T below = floor(Abs(x)), rest = Abs(x) - below;
  bool odd = floor(below * T(0.5)) != below * T(0.5);
  T nearest = rest > T(0.5) || (rest == T(0.5) && odd) ? below + T(1) : below;
  return IsFinite(x) ? WithSignOf(nearest, x) : x;
}
#else
T Rint(T x) { return IsFinite(x) ? WithSignOf(roundEven(Abs(x)), x) : x; }
#endif

// 2^n, for an n that is a normal number's exponent.
T PowerOfTwo(int n) {
  return BY_WIDTH(AsFloat(uint(n + 127) << 23), AsDouble(Bits(0u, uint(n + 1023) << 20)));
}
int ExponentOf(T magnitude) {
  return BY_WIDTH(int(AsUint(magnitude) >> 23) - 127, int(DoubleBits(magnitude).y >> 20) - 1023);
}
// x 2^n, in two steps so that n may span the whole range.
T Scale(T x, int n) {
  precise T result = x * PowerOfTwo(n >> 1) * PowerOfTwo(n - (n >> 1));
  return result;
}

#if WIDE
// Vulkan promises only f32's precision for quotients and roots of doubles. So each is corrected
// twice by its remainder, on operands that are scaled to near 1, where nothing underflows.
bool IsNormal(T x) { return IsFinite(x) && ExponentOf(Abs(x)) > -1023; }

// x - a b, where that nearly cancels. The products of the factors' halves are exact, or nearly so.
T LessProduct(T x, T a, T b) {
  const Bits kHead = Bits(0xf8000000u, ~0u);
  T a_head = AsDouble(DoubleBits(a) & kHead), b_head = AsDouble(DoubleBits(b) & kHead);
  precise T a_tail = a - a_head, b_tail = b - b_head;
  precise T rest = x - a_head * b_head - a_head * b_tail - a_tail * b_head - a_tail * b_tail;
  return rest;
}

T Divide(T a, T b) {
  if (!IsNormal(a) || !IsNormal(b)) return a / b;
  int a_exponent = ExponentOf(Abs(a)), b_exponent = ExponentOf(Abs(b));
  T x = Scale(a, -a_exponent), y = Scale(b, -b_exponent);
  precise T q = x / y;
  UNROLL for (int i = 0; i < 2; ++i) q += LessProduct(x, q, y) / y;
  return Scale(q, a_exponent - b_exponent);
}

T RootOfPositive(T a) {
  if (!IsNormal(a)) return sqrt(a);
  int half_exponent = ExponentOf(a) >> 1;
  T x = Scale(a, -2 * half_exponent);
  precise T root = sqrt(x);
  UNROLL for (int i = 0; i < 2; ++i) root += LessProduct(x, root, root) / (root + root);
  return root * PowerOfTwo(half_exponent);
}

// For the terms of series. These are divided when the module is compiled, and not by the driver.
#define FOUR_FROM(n) 1.0lf / (n), 1.0lf / (n + 1), 1.0lf / (n + 2), 1.0lf / (n + 3)
const T kInverses[] = {FOUR_FROM(1),  FOUR_FROM(5),  FOUR_FROM(9),
                       FOUR_FROM(13), FOUR_FROM(17), FOUR_FROM(21)};
T InverseOf(int n) { return kInverses[n - 1]; }
#else
T Divide(T a, T b) { return a / b; }
T RootOfPositive(T a) { return sqrt(a); }
T InverseOf(int n) { return T(1) / T(n); }
#endif

T Sqrt(T x) { return x == T(0) ? x : IsNegative(x) ? kNan : IsFinite(x) ? RootOfPositive(x) : x; }

// ln 2, split so that whole multiples of the first part are exact.
const T kLn2High = BY_WIDTH(0.693359375, 0.693147180369123816490lf);
const T kLn2Low = BY_WIDTH(-2.12194440e-4, 1.90821492927058770002e-10lf);

// e^x - 1, for |x| up to ln 2 / 2.
T ExpSeries(T x) {
  T sum = T(1);
  FROM_LAST(n, BY_WIDTH(6, 12)) sum = T(1) + sum * x * InverseOf(n + 2);
  return sum * x;
}

T Exp(T x) {
  T bounded = -AtMost(-AtMost(x, T(BY_WIDTH(90, 720))), T(BY_WIDTH(110, 760)));
  T n = roundEven(bounded * T(1.442695));
  precise T rest = bounded - n * kLn2High - n * kLn2Low;
  return IsNan(x) ? x : Scale(T(1) + ExpSeries(rest), int(n));
}

T Log(T x) {
  int shift = x < T(1e-30) ? 64 : 0;  // Makes a subnormal number normal.
  T normal = x * PowerOfTwo(shift);
  int n = ExponentOf(normal * T(0.70710678)) + 1;
  T mantissa = Scale(normal, -n);
  T s = Divide(mantissa - T(1), mantissa + T(1));
  T sum = T(0);
  FROM_LAST(k, BY_WIDTH(5, 11)) sum = sum * s * s + T(2) * InverseOf(2 * k + 1);
  precise T result = T(n - shift) * kLn2High + (T(n - shift) * kLn2Low + s * sum);
  return x == T(0) ? -kInfinity : IsNegative(x) ? kNan : IsFinite(x) ? result : x;
}

T Tanh(T x) {
  T twice = AtMost(T(2) * Abs(x), T(40));
  T grown = twice < T(0.34) ? ExpSeries(twice) : Exp(twice) - T(1);
  return IsNan(x) ? x : WithSignOf(Divide(grown, grown + T(2)), x);
}

T Erf(T x) {
  T a = AtMost(Abs(x), T(6));
  T sum = T(0);
#if WIDE
  // A series whose terms are all positive, and for larger a the continued fraction of 1 - erf.
  T fraction = T(1);
  ROLLED for (int n = 70; n > 0; --n) {
    sum = T(1) + Divide(sum * T(2) * a * a, T(2 * n + 1));
    fraction = max(a, T(2)) + Divide(T(0.5) * T(n), fraction);
  }
  T bell = 0.56418958354775628695lf * Exp(-a * a);
  T result = a < T(2) ? T(2) * a * sum * bell : T(1) - Divide(bell, fraction);
#else
  FROM_LAST(n, 10) sum = 1.0 / float(2 * n + 1) - sum * a * a * (1.0 / float(n + 1));
  // Abramowitz and Stegun, formula 7.1.26.
  T t = 1.0 / (1.0 + 0.3275911 * a);
  T tail = ((1.061405429 * t - 1.453152027) * t + 1.421413741) * t - 0.284496736;
  tail = tail * t + 0.254829592;
  T result = a < 1.0 ? 1.128379167 * a * sum : 1.0 - t * tail * Exp(-a * a);
#endif
  return IsNan(x) ? x : WithSignOf(result, x);
}

// The binary digits of 2 / pi, after three words of zeros.
const uint kTwoOverPi[] = {
    0x00000000u, 0x00000000u, 0x00000000u, 0xa2f9836eu, 0x4e441529u, 0xfc2757d1u, 0xf534ddc0u,
    0xdb629599u, 0x3c439041u, 0xfe5163abu, 0xdebbc561u, 0xb7246e3au, 0x424dd2e0u, 0x06492eeau,
    0x09d1921cu, 0xfe1deb1cu, 0xb129a73eu, 0xe88235f5u, 0x2ebb4484u, 0xe99c7026u, 0xb45f7e41u,
    0x3991d639u, 0x835339f4u, 0x9c845f8bu, 0xbdf9283bu, 0x1ff897ffu, 0xde05980fu, 0xef2f118bu,
    0x5a0a6d1fu, 0x6d367ecfu, 0x27cb09b7u, 0x4f463f66u, 0x9e5fea2du, 0x7527bac7u, 0xebe5f17bu,
    0x3d0739f7u, 0x8a5292eau, 0x6bfb5fb1u, 0x1f8d5d08u, 0x56033046u};

// sin(a + quarters pi / 2) for a >= 0. The whole quarter turns in `a` are taken off in integer
// arithmetic, with just those digits of 2 / pi that matter at its exponent.
T Sine(T a, int quarters) {
  const int kWords = BY_WIDTH(3, 6);
  Bits mantissa = BY_WIDTH(Bits(AsUint(a) & 0x7fffffu | 0x800000u, 0u),
                           DoubleBits(a) & Bits(~0u, 0xfffffu) | Bits(0u, 0x100000u));
  int first = max(ExponentOf(a), -1) - BY_WIDTH(23, 52) + 94;
  uint product[kWords + 1];
  UNROLL for (int i = 0; i <= kWords; ++i) product[i] = 0u;
  UNROLL for (int part = 0; part < BY_WIDTH(1, 2); ++part) {
    uint carry = 0u;
    UNROLL for (int i = part; i < kWords; ++i) {
      int word = (first >> 5) + kWords - 1 - (i - part), shift = first & 31;
      uint digits = kTwoOverPi[word] << shift | kTwoOverPi[word + 1] >> 1 >> (31 - shift);
      uint high, low, first_carry, second_carry;
      umulExtended(mantissa[part], digits, high, low);
      product[i] = uaddCarry(uaddCarry(product[i], low, first_carry), carry, second_carry);
      carry = high + first_carry + second_carry;
    }
  }
  // The top two bits count quarter turns, and the rest is a fraction of one, here within +-1/2.
  uint top = product[kWords - 1] + 0x20000000u;
  uint flip = (top & 0x20000000u) == 0u ? ~0u : 0u;
  T fraction = T(0);
  UNROLL for (int i = 0; i < kWords; ++i) {
    uint digits = (product[i] ^ flip) & (i == kWords - 1 ? 0x1fffffffu : ~0u);
    fraction = fraction * PowerOfTwo(-32) + T(digits);
  }
  T r = fraction * PowerOfTwo(-30) * T(BY_WIDTH(1.57079633, 1.5707963267948966192lf));
  r = a < T(0.5) ? a : flip != 0u ? -r : r;
  if (a >= T(0.5)) quarters += int(top >> 30);

  bool cosine = (quarters & 1) != 0;
  T sum = T(1);
  FROM_LAST(n, BY_WIDTH(5, 9)) {
    T odd = InverseOf(2 * n + 2) * InverseOf(2 * n + 3);
    T even = InverseOf(2 * n + 1) * InverseOf(2 * n + 2);
    sum = T(1) - sum * r * r * (cosine ? even : odd);
  }
  if (!cosine) sum *= r;
  return !IsFinite(a) ? kNan : (quarters & 2) != 0 ? -sum : sum;
}
T Sin(T x) { return WithSignOf(Sine(Abs(x), 0), x); }
T Cos(T x) { return Sine(Abs(x), 1); }

T Pow(T x, T y) {
  bool whole = Floor(y) == y;
  T result = Exp(y * Log(Abs(x)));
  // Small whole powers by squaring, which is exact wherever the result can be.
  if (whole && Abs(y) < T(64)) {
    T square = Abs(x), product = T(1);
    UNROLL for (int bit = 0; bit < 6; ++bit) {
      if ((int(Abs(y)) >> bit & 1) != 0) product *= square;
      square *= square;
    }
    if (IsFinite(product) && product > T(1e-30)) result = y < T(0) ? Divide(T(1), product) : product;
  }
  if (y == T(0) || x == T(1) || (x == T(-1) && whole)) result = T(1);
  if (IsNegative(x) && whole && Floor(y * T(0.5)) != y * T(0.5)) result = -result;
  return x < T(0) && IsFinite(x) && !whole ? kNan : result;
}

// Takes off `unit` 2^n, for each n from `first` down to 0, where it fits.
T TakeOff(T from, T unit, int first) {
  precise T rest = from;
  ROLLED for (int n = first; n >= 0; --n) {
    T multiple = Scale(unit, n);
    if (multiple <= rest) rest -= multiple;
  }
  return rest;
}

// Exact, by long division. A subnormal divisor's bits do not give its exponent, so a multiple of it
// goes first.
T Fmod(T x, T y) {
  if (!IsFinite(x) || IsNan(y) || y == T(0)) return kNan;
  int shift = Abs(y) < T(1e-30) ? 64 : 0;
  precise T unit = Abs(y) * PowerOfTwo(shift);
  T rest = TakeOff(Abs(x), unit, ExponentOf(Abs(x)) - ExponentOf(unit) + 1);
  return WithSignOf(TakeOff(rest, Abs(y), shift - 1), x);
}
#endif
