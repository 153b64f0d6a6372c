// map with all its ops, in a floating-point type.

FN T Elementary(int op, T a, T b) {
  switch (op) {
    case kOpPow: return Pow(a, b);
    case kOpFmod: return Fmod(a, b);
    case kOpExp: return Exp(a);
    case kOpLog: return Log(a);
    case kOpErf: return Erf(a);
    case kOpTanh: return Tanh(a);
    case kOpSin: return Sin(a);
    case kOpCos: return Cos(a);
#if !WIDE
    case kOpGelu: return GELU(a);
    case kOpGeluTanh: return GELU_TANH(a);
#endif
    default: return SIGMOID(a);
  }
}
