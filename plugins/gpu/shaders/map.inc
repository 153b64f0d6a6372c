// Element-wise ops, one thread for each element of the output. It is the first part of map_basic
// and map_elementary. Division of integers, which can fail, is in divide.inc.

PARAMETERS(MapParameters)

#if FLOATING
FN T Elementary(int op, T a, T b);

FN T Apply(int dtype, int op, T a, T b, T c) {
  switch (op) {
    case kOpCopy: return a;
    case kOpFloor: return Floor(a);
    case kOpCeil: return Ceil(a);
    case kOpRound: return Rint(a);
    case kOpDiv: return Div(dtype, a, b);
    case kOpReciprocal: return Div(dtype, ONE, a);
    case kOpSqrt: return Root(a);
    case kOpHardSigmoid: return Max(dtype, Min(dtype, b * a + c, ONE), ZERO);
    case kOpSaturate: return Max(dtype, Min(dtype, a, b), -b);
    default: return Elementary(op, a, b);
  }
}
#else
FN T Apply(int dtype, int op, T a, T b, T c) {
  bool shifts_out = TO(UT, b) >= TO(UT, 8 * SizeOf(dtype));
  switch (op) {
    case kOpNot: return a ^ ONE;
    case kOpAnd: return a & b;
    case kOpOr: return a | b;
    case kOpXor: return a ^ b;
    case kOpInvert: return ~a;
    case kOpShiftLeft: return shifts_out ? ZERO : TO(T, TO(UT, a) << TO(UT, b));
    case kOpShiftRight: return shifts_out ? ZERO : TO(T, TO(UT, a) >> TO(UT, b));
    default: return a;
  }
}
#endif

FN T Truth(bool condition) { return condition ? ONE : ZERO; }

FN T Evaluate(int dtype, int op, T a, T b, T c) {
  switch (op) {
    case kOpAdd: return Add(a, b);
    case kOpSub: return Add(a, Neg(b));
    case kOpMul: return Mul(a, b);
    case kOpMax: return Max(dtype, a, b);
    case kOpMin: return Min(dtype, a, b);
    case kOpEqual: return Truth(a == b);
    case kOpLess: return Truth(Less(dtype, a, b));
    case kOpLessOrEqual: return Truth(Less(dtype, a, b) || a == b);
    case kOpGreater: return Truth(Less(dtype, b, a));
    case kOpGreaterOrEqual: return Truth(Less(dtype, b, a) || a == b);
    case kOpWhere: return a != ZERO ? b : c;
    case kOpNeg: return Neg(a);
    case kOpAbs: return Magnitude(dtype, a);
    case kOpSign: return IsNan(a) || a == ZERO ? a : Less(dtype, a, ZERO) ? Neg(ONE) : ONE;
    case kOpRelu: return Max(dtype, a, ZERO);
    case kOpPRelu: return Less(dtype, a, ZERO) ? Mul(a, b) : a;
    case kOpIsNan: return Truth(IsNan(a));
    default: return Apply(dtype, op, a, b, c);
  }
}

KERNEL {
  int i = THREAD_ID;
  if (i >= p.count) return;
  int i0 = 0, i1 = 0, i2 = 0, i3 = 0, i4 = 0;
  WALK(p.axes, 0, MODE(0), i, {
    i0 += at * axis.s0;
    i1 += at * axis.s1;
    i2 += at * axis.s2;
    i3 += at * axis.s3;
    i4 += at * axis.s4;
  })
  T values[kPosition + 1];
  values[0] = LOAD(0, i0);
  if (TYPE(1) != 0) values[1] = LOAD(1, i1);
  if (TYPE(2) != 0) values[2] = LOAD(2, i2);
  if (TYPE(3) != 0) values[3] = LOAD(3, i3);
  if (TYPE(4) != 0) values[4] = LOAD(4, i4);
  values[kPosition] = TO(T, i);
  T result = values[0];
  UNROLL_IF_FIXED for (int s = 0; s < MODE(1); ++s) {
    int code = STEP(s);
    values[kAlpha] = TO(T, p.constants[s].alpha);
    values[kBeta] = TO(T, p.constants[s].beta);
    result = Evaluate(TYPE(0), code & 255, values[code >> 8 & 15], values[code >> 16 & 15],
                      values[code >> 24 & 15]);
    values[kFirstResult + s] = result;
  }
  STORE(i, result);
}
