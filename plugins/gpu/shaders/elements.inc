// Elements of every dtype, as values of the type T in which a shader computes.
//
// The shaders are written in what OpenCL C and GLSL share. A plugin's dialect supplies the rest:
//   T, UT                           the arithmetic type, and its unsigned form
//   Bits, Words4, Float4, Vector    two words, four words, and vectors
//   FLOATING, WIDE                  whether T is a floating-point type, and whether it has 64 bits
//   ROUNDS_DIVISION                 whether f32's `/` and Sqrt are correctly rounded
//   NATIVE_HALF                     whether WidenHalf and NarrowToHalf convert f16's bits exactly
//   INTEGER_DOT, MATRICES           whether there is DotBytes(a, b), and product_matrices.comp
//   SUBGROUPS                       whether there is CombineGroup(value, sums), a faster COMBINE
//   Divide(a, b)                    a / b in a floating-point T, within a few ulp of that type
//   PRECISE                         keeps the arithmetic that gives a variable as it is written
//   PARAMETERS(Record), p           the dispatch's record of interface.inc
//   TYPE(slot), TYPE_OUT, MODE(i)   dtypes (0 for a slot left empty) and modes: often constants
//   STEP(s)                         mode 2 + s, where s need not be a literal
//   KERNEL, KERNEL_WITH_SHARED      begin the entry point
//   FN, ARGS, PASS                  begin a function, and give it `p` and the buffers
//   READ..., WRITE...               reach the buffers
//   DECLARE_FLAG                    follows PARAMETERS in a shader that checks its data
//   RAISE_FLAG(number)              atomically stores the number in the queue's flag, if that is 0
//   TO, UNROLL, BARRIER, GROUP_ID, LOCAL_ID, GROUP_SIZE, and the functions of <math.h> in CamelCase

#define TN_F32 1
#define TN_U8 2
#define TN_I8 3
#define TN_U16 4
#define TN_I16 5
#define TN_I32 6
#define TN_I64 7
#define TN_BOOL 9
#define TN_F16 10
#define TN_F64 11
#define TN_U32 12
#define TN_U64 13
#define TN_BF16 16
#define TN_F8E4M3FN 17
#define TN_F8E4M3FNUZ 18
#define TN_F8E5M2 19
#define TN_F8E5M2FNUZ 20

#define THREAD_ID (GROUP_ID * GROUP_SIZE + LOCAL_ID)
#define ZERO TO(T, 0)
#define ONE TO(T, 1)
#define LOAD(slot, i) Decode(TYPE(slot), READ(slot, SizeOf(TYPE(slot)), i))
#define STORE(i, value) WRITE(SizeOf(TYPE_OUT), i, Encode(TYPE_OUT, value))

FN int CeilDiv(int a, int b) { return (a + b - 1) / b; }

FN bool IsByteFloat(int dtype) { return dtype >= TN_F8E4M3FN; }
FN bool IsSmallFloat(int dtype) { return dtype == TN_F16 || dtype >= TN_BF16; }

FN int SizeOf(int dtype) {
  if (dtype == TN_F32 || dtype == TN_I32 || dtype == TN_U32) return 4;
  if (dtype == TN_I64 || dtype == TN_U64 || dtype == TN_F64) return 8;
  return dtype == TN_U8 || dtype == TN_I8 || dtype == TN_BOOL || IsByteFloat(dtype) ? 1 : 2;
}

// ---- Floats narrower than f32, by their bits, so that no device needs arithmetic in them. -------

FN bool LacksNegativeZero(int dtype) { return dtype == TN_F8E4M3FNUZ || dtype == TN_F8E5M2FNUZ; }
FN int MantissaBits(int dtype) { return dtype == TN_F16 ? 10 : dtype >= TN_F8E5M2 ? 2 : 3; }
FN int ExponentBias(int dtype) {
  return (MantissaBits(dtype) == 3 ? 7 : 15) + (LacksNegativeZero(dtype) ? 1 : 0);
}
FN uint LargestCode(int dtype) {
  if (dtype == TN_F16) return 0x7bffu;
  return LacksNegativeZero(dtype) ? 0x7fu : dtype == TN_F8E5M2 ? 0x7bu : 0x7eu;
}
FN uint SignBit(int dtype) { return dtype == TN_F16 ? 0x8000u : 0x80u; }

FN float Widen(int dtype, uint bits) {
  if (dtype == TN_BF16) return AsFloat(bits << 16);
  if (NATIVE_HALF && dtype == TN_F16) return WidenHalf(bits);
  int shift = MantissaBits(dtype);
  uint code = bits & (SignBit(dtype) - 1u);
  uint result = (code << (23 - shift)) + (TO(uint, 127 - ExponentBias(dtype)) << 23);
  if (code >> shift == 0u) {
    result = AsUint(TO(float, code) * AsFloat(TO(uint, 128 - ExponentBias(dtype) - shift) << 23));
  }
  if (code > LargestCode(dtype)) {
    result = code == LargestCode(dtype) + 1u && dtype != TN_F8E4M3FN ? 0x7f800000u : 0x7fc00000u;
  }
  if (LacksNegativeZero(dtype) && bits == 0x80u) result = 0x7fc00000u;
  return AsFloat(result | (bits == code ? 0u : 0x80000000u));
}

FN uint ShiftToNearestEven(uint bits, int shift) {
  return (bits + (1u << (shift - 1)) - 1u + (bits >> shift & 1u)) >> shift;
}

// To nearest, ties to even. What is too large becomes infinity, or NaN where there is none.
FN uint Narrow(int dtype, float value) {
  if (NATIVE_HALF && dtype == TN_F16) return NarrowToHalf(value);
  uint magnitude = AsUint(value) & 0x7fffffffu;
  bool is_nan = magnitude > 0x7f800000u;
  if (dtype == TN_BF16) return is_nan ? 0x7fc0u : ShiftToNearestEven(AsUint(value), 16);
  int exponent = TO(int, magnitude >> 23) - 127 + ExponentBias(dtype);
  uint scaled = (magnitude & 0x7fffffu) + (TO(uint, max(exponent, 1)) << 23);
  uint code = ShiftToNearestEven(scaled, min(23 - MantissaBits(dtype) + max(1 - exponent, 0), 31));
  code = is_nan ? SignBit(dtype) - 1u : min(code, LargestCode(dtype) + 1u);
  if (LacksNegativeZero(dtype) && (is_nan || code == 0u)) return is_nan ? 0x80u : 0u;
  return code | (AsUint(value) == magnitude ? 0u : SignBit(dtype));
}

// Four elements of 16 bits.
FN Float4 WidenFour(int dtype, Bits bits) {
  return MakeFloat4(Widen(dtype, bits.x & 0xffffu), Widen(dtype, bits.x >> 16),
                    Widen(dtype, bits.y & 0xffffu), Widen(dtype, bits.y >> 16));
}

// From an element `i` that is a multiple of four, in f32, f16 or bf16.
#define LOAD_FOUR(dtype, slot, i) \
  (dtype == TN_F32 ? READ_FLOAT4(slot, i) : WidenFour(dtype, READ(slot, 8, (i) >> 2)))

// ---- Conversions. The lowering picks a T that is wide enough for them. --------------------------

// A float as an integer of `type`, whose range is from `least` to just below `end`. It saturates,
// and a NaN gives 0.
#define SATURATE(type, value, is_nan, least, end)                         \
  ((is_nan)           ? TO(type, 0)                                       \
   : (value) >= (end) ? ~TO(type, least)                                  \
                      : TO(type, (value) > (least) ? (value) : (least)))
#define TWO_TO_THE(n) AsFloat(TO(uint, 127 + (n)) << 23)

FN T Decode(int dtype, Bits bits) {
#if FLOATING || WIDE
  if (dtype == TN_F32 || IsSmallFloat(dtype)) {
    float value = dtype == TN_F32 ? AsFloat(bits.x) : Widen(dtype, bits.x);
#if FLOATING
    return TO(T, value);
#else
    return SATURATE(T, value, AsUint(value) << 1 > 0xff000000u, -TWO_TO_THE(63), TWO_TO_THE(63));
#endif
  }
#endif
#if FLOATING && WIDE
  if (dtype == TN_F64) return AsDouble(bits);
#endif
  if (dtype == TN_I8) return TO(T, TO(int, bits.x << 24) >> 24);
  if (dtype == TN_I16) return TO(T, TO(int, bits.x << 16) >> 16);
  if (dtype == TN_I32) return TO(T, TO(int, bits.x));
#if WIDE
  if (dtype == TN_I64) return TO(T, TO(Long, AsUlong(bits)));
  if (dtype == TN_U64) return TO(T, AsUlong(bits));
#endif
  return TO(T, bits.x);
}

#if FLOATING && WIDE
// Rounds to odd, so that rounding once more gives what one rounding would have.
FN float ToOddFloat(T value) {
  float nearest = TO(float, value);
  if (TO(T, nearest) == value || IsNan(value)) return nearest;
  return AsFloat((AsUint(nearest) - (Abs(TO(T, nearest)) > Abs(value) ? 1u : 0u)) | 1u);
}
#else
#define ToOddFloat(value) TO(float, value)
#endif

FN Bits Encode(int dtype, T value) {
#if FLOATING
  if (dtype == TN_BOOL) return MakeBits(value != ZERO || IsNan(value) ? 1u : 0u, 0u);
#else
  if (dtype == TN_BOOL) return MakeBits(value != ZERO ? 1u : 0u, 0u);
#endif
#if FLOATING || WIDE
  if (dtype == TN_F32) return MakeBits(AsUint(TO(float, value)), 0u);
  if (IsSmallFloat(dtype)) return MakeBits(Narrow(dtype, ToOddFloat(value)), 0u);
#endif
#if FLOATING && WIDE
  if (dtype == TN_F64) return DoubleBits(value);
  if (dtype == TN_U64) return UlongBits(SATURATE(Ulong, value, IsNan(value), ZERO, TWO_TO_THE(64)));
  if (dtype == TN_I64) {
    T end = TWO_TO_THE(63);
    return UlongBits(TO(Ulong, SATURATE(Long, value, IsNan(value), -end, end)));
  }
#endif
#if FLOATING
  T end = TWO_TO_THE(31);
  if (dtype == TN_U32) return MakeBits(SATURATE(uint, value, IsNan(value), ZERO, end + end), 0u);
  return MakeBits(TO(uint, SATURATE(int, value, IsNan(value), -end, end)), 0u);
#elif WIDE
  return UlongBits(TO(Ulong, value));
#else
  return MakeBits(TO(uint, value), 0u);
#endif
}

#define STORE_INDEX(i, index) WRITE(8, i, MakeBits(TO(uint, index), 0u))

// ---- Arithmetic that several shaders need. `dtype` says whether T holds unsigned numbers. -------

#if FLOATING
FN bool Less(int dtype, T a, T b) { return a < b; }
FN T Add(T a, T b) { return a + b; }
FN T Mul(T a, T b) { return a * b; }
FN T Neg(T a) { return -a; }
FN T Magnitude(int dtype, T a) { return Abs(a); }
#if WIDE || ROUNDS_DIVISION
FN T Div(int dtype, T a, T b) { return Divide(a, b); }
FN T Root(T a) { return Sqrt(a); }
#else
// The first 12 digits. Products of those, or of the other 12, are exact.
FN T Head(T a) { return AsFloat(AsUint(a) & 0xfffff000u); }
// A driver's quotient may be 2.5 ulp off, which makes Floor(41 / 41) 0, and anything for a divisor
// above 2^126. So it is corrected by its exact remainder, unless that would underflow.
FN T Div(int dtype, T a, T b) {
  T scale = Abs(b) > 1e37f ? 0.25f : 1.0f;
  PRECISE T x = a * scale, y = b * scale, q = x / y;
  PRECISE T q_tail = q - Head(q), y_tail = y - Head(y);
  PRECISE T rest = x - Head(q) * Head(y) - Head(q) * y_tail - q_tail * Head(y) - q_tail * y_tail;
  // A little less than all of it, so that a quotient that is right stays as it is.
  PRECISE T better = q + rest / y * 0.999999f;
  bool is_finite = (AsUint(better) & 0x7f800000u) != 0x7f800000u;
  return is_finite && Abs(x) > 1e-28f && Abs(y) > 1e-28f && Abs(q) > 1e-28f ? better : q;
}
// Likewise for a root, which could make Floor(Sqrt(49)) 6.
FN T Root(T a) {
  PRECISE T root = Sqrt(a), tail = root - Head(root);
  PRECISE T rest = a - Head(root) * Head(root) - 2.0f * Head(root) * tail - tail * tail;
  PRECISE T better = root + rest / root * 0.4999995f;
  bool is_finite = (AsUint(better) & 0x7f800000u) != 0x7f800000u;
  return is_finite && a > 1e-28f ? better : root;
}
#endif
#else
FN bool IsUnsigned(int dtype) { return dtype == TN_U32 || dtype == TN_U64; }
FN bool IsNan(T a) { return false; }
FN bool Less(int dtype, T a, T b) { return IsUnsigned(dtype) ? TO(UT, a) < TO(UT, b) : a < b; }
FN T Add(T a, T b) { return TO(T, TO(UT, a) + TO(UT, b)); }
FN T Mul(T a, T b) { return TO(T, TO(UT, a) * TO(UT, b)); }
FN T Neg(T a) { return TO(T, TO(UT, 0) - TO(UT, a)); }
FN T Magnitude(int dtype, T a) { return Less(dtype, a, ZERO) ? Neg(a) : a; }
// Towards zero. No divisor traps: a zero, which the caller must report, gives zero.
FN T Div(int dtype, T a, T b) {
  UT divisor = TO(UT, b == ZERO ? ONE : Magnitude(dtype, b));
  T quotient = b == ZERO ? ZERO : TO(T, TO(UT, Magnitude(dtype, a)) / divisor);
  return Less(dtype, a, ZERO) != Less(dtype, b, ZERO) ? Neg(quotient) : quotient;
}
#endif

// A NaN wins both.
FN T Max(int dtype, T a, T b) { return !IsNan(a) && (IsNan(b) || Less(dtype, a, b)) ? b : a; }
FN T Min(int dtype, T a, T b) { return !IsNan(a) && (IsNan(b) || Less(dtype, b, a)) ? b : a; }

// Runs `body` for each axis from `last` - 1 down to `first`, with `axis` and the coordinate `at`
// that position `position` has on it.
#define WALK(list, first, last, position, body)                      \
  {                                                                  \
    int rest = position;                                             \
    UNROLL_IF_FIXED for (int n = (last) - 1; n >= (first); --n) {    \
      Axis axis = list[n];                                           \
      int outer = n == (first) ? 0 : Quotient(rest, axis.size);      \
      int at = rest - outer * axis.size;                             \
      rest = outer;                                                  \
      body                                                           \
    }                                                                \
  }

// Of numbers that are not negative, for which unsigned division is the cheaper.
FN int Quotient(int a, int b) { return TO(int, TO(uint, a) / TO(uint, b)); }
FN int Remainder(int a, int b) { return a - Quotient(a, b) * b; }
FN bool Within(int i, int size) { return TO(uint, i) < TO(uint, size); }

// An index of i32 or i64 that may count from the end, as a place on an axis, or -1 if it has none.
FN int PlaceOnAxis(int dtype, Bits bits, int size) {
  int index = TO(int, bits.x);
  bool fits = dtype == TN_I32 || TO(int, bits.y) == index >> 31;
  if (index < 0) index += size;
  return fits && Within(index, size) ? index : -1;
}

// Where the quantised weights of a column, from depth kCellDepth * `part` on, lie among the cells.
FN int CellOf(int column, int part, int depth) {
  int panel = Quotient(column, kCellColumns);
  return (panel * CeilDiv(depth, kCellDepth) + part) * kCellColumns + column - panel * kCellColumns;
}

// Of f32, or of vectors of it.
#define GELU(x) (0.5f * (x) * (1.0f + Erf(0.70710678f * (x))))
// (1 + tanh(u)) / 2 is sigmoid(2u). A driver's tanh need not reach -1, and x would magnify the gap.
#define GELU_TANH(x) ((x) * SIGMOID(1.59576912f * ((x) + 0.044715f * (x) * (x) * (x))))
#define SIGMOID(x) Divide(ONE, ONE + Exp(-(x)))
#define SILU(x) ((x) * SIGMOID(x))

// Leaves in each of `lanes` threads, which lie `apart`, the sum or else the largest of their values.
// The whole work-group must come here, and share an array `partials` with a T for each thread.
#define COMBINE_IN_MEMORY(value, sums, lanes, apart)                \
  for (int distance = (lanes) >> 1; distance > 0; distance >>= 1) { \
    partials[LOCAL_ID] = value;                                     \
    BARRIER();                                                      \
    T other = partials[LOCAL_ID ^ distance * (apart)];              \
    value = (sums) ? value + other : Max(0, value, other);          \
    BARRIER();                                                      \
  }
// The same for neighbours, though the largest need not be a NaN that is among them.
#if SUBGROUPS
#define COMBINE(value, sums, lanes)          \
  if ((lanes) == GROUP_SIZE) {               \
    value = CombineGroup(value, sums);       \
  } else {                                   \
    COMBINE_IN_MEMORY(value, sums, lanes, 1) \
  }
#else
#define COMBINE(value, sums, lanes) COMBINE_IN_MEMORY(value, sums, lanes, 1)
#endif
