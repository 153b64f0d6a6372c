// The element-wise ops that can divide an integer by zero: Div, Mod and Pow. It takes the
// parameters and modes of map, with one step. Slots: the two operands, and the queue's flag.

PARAMETERS(MapParameters)
DECLARE_FLAG

// By the stored sign bit. Pow's exponent may be narrower than T, and lavapipe misjudges the sign of
// one that has been widened to 64 bits.
FN bool IsBelowZero(int dtype, Bits bits) {
  if (dtype == TN_I64) return TO(int, bits.y) < 0;
  bool is_signed = dtype == TN_I8 || dtype == TN_I16 || dtype == TN_I32;
  return is_signed && TO(int, bits.x << (32 - 8 * SizeOf(dtype))) < 0;
}

FN T Pow(T base, T exponent, bool inverts) {
  // Only 1 and -1 have whole negative powers. The rest are truncated to 0.
  T result = inverts && base != ONE && base != Neg(ONE) ? ZERO : ONE;
  for (UT rest = TO(UT, exponent); rest != TO(UT, 0); rest >>= 1) {
    if ((rest & TO(UT, 1)) != TO(UT, 0)) result = Mul(result, base);
    base = Mul(base, base);
  }
  return result;
}

FN T Mod(int dtype, T a, T b, bool has_sign_of_divisor) {
  T rest = Add(a, Neg(Mul(Div(dtype, a, b), b)));
  bool signs_differ = rest != ZERO && Less(dtype, rest, ZERO) != Less(dtype, b, ZERO);
  return has_sign_of_divisor && signs_differ ? Add(rest, b) : rest;
}

KERNEL {
  int i = THREAD_ID;
  if (i >= p.count) return;
  int i0 = 0, i1 = 0;
  WALK(p.axes, 0, MODE(0), i, {
    i0 += at * axis.s0;
    i1 += at * axis.s1;
  })
  // A value that is both operands is bound once.
  int b_type = TYPE(1) != 0 ? TYPE(1) : TYPE(0);
  Bits b_bits = TYPE(1) != 0 ? READ(1, SizeOf(b_type), i1) : READ(0, SizeOf(b_type), i0);
  T a = LOAD(0, i0), b = Decode(b_type, b_bits);
  int op = STEP(0) & 255;
  T result;
  if (op == kOpPow) {
    bool inverts = IsBelowZero(b_type, b_bits);
    if (inverts && a == ZERO) RAISE_FLAG(p.check);
    result = Pow(a, b, inverts);
  } else {
    if (b == ZERO) RAISE_FLAG(p.check);
    result = op == kOpDiv ? Div(TYPE(0), a, b) : Mod(TYPE(0), a, b, op == kOpMod);
  }
  STORE(i, result);
}
