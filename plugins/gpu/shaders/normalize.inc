// Softmax and the normalisations: `lanes` threads reduce a line twice, then write it.
// Slots: the input, the scale, the shift.

PARAMETERS(NormalizeParameters)

#define EACH_ELEMENT \
  for (int j = lane, i = base + lane * p.inner; j < end; j += p.lanes, i += p.lanes * p.inner)

// Log(1 + v), which keeps its precision for a small v. The quotient undoes the rounding of the sum.
FN T LogOfOnePlus(T v) {
  PRECISE T sum = ONE + v, added = sum - ONE;
  return added == ZERO ? v : Log(sum) * Divide(v, added);
}

KERNEL_WITH_SHARED(T, partials, GROUP_SIZE) {
  int lane = LOCAL_ID & (p.lanes - 1);
  int line = GROUP_ID * Quotient(GROUP_SIZE, p.lanes) + Quotient(LOCAL_ID, p.lanes);
  int end = line < p.count ? p.extent : 0;
  int base = line < p.count ? Quotient(line, p.inner) * p.extent * p.inner : 0;
  base += Remainder(line, p.inner);
  bool is_softmax = MODE(0) <= kLineLogSoftmax;

  T centre = is_softmax ? TO(T, AsFloat(0xff800000u)) : ZERO;
  if (MODE(0) != kLineRootMeanSquare) {
    EACH_ELEMENT centre = is_softmax ? Max(0, centre, LOAD(0, i)) : centre + LOAD(0, i);
  }
  COMBINE(centre, !is_softmax, p.lanes)
  if (!is_softmax) centre = Divide(centre, TO(T, p.extent));

  // LogSoftmax counts the largest elements apart, since their terms of 1 would swallow small ones.
  bool is_log = MODE(0) == kLineLogSoftmax;
  T total = ZERO, largest = ZERO;
  EACH_ELEMENT {
    T x = LOAD(0, i) - centre;
    if (is_log && x == ZERO) {
      largest += ONE;
    } else {
      total += is_softmax ? Exp(x) : x * x;
    }
  }
  COMBINE(total, true, p.lanes)
  COMBINE(largest, true, is_log ? p.lanes : 1)
  T spread = is_softmax ? total : Sqrt(Divide(total, TO(T, p.extent)) + TO(T, p.epsilon));
  T factor = Divide(ONE, spread);

  if (MODE(0) >= kLineMean) {
    if (line < p.count && lane == 0) STORE(line, MODE(0) == kLineMean ? centre : factor);
    return;
  }
  if (is_log) {
    PRECISE T others = total + (largest - ONE);
    factor = LogOfOnePlus(others);
  }
  EACH_ELEMENT {
    T x = LOAD(0, i) - centre;
    x = is_log ? x - factor : (is_softmax ? Exp(x) : x) * factor;
    if (TYPE(1) != 0) x *= LOAD(1, Remainder(Quotient(i, p.repeat), p.scales));
    if (TYPE(2) != 0) x += LOAD(2, Remainder(Quotient(i, p.repeat), p.shifts));
    STORE(i, x);
  }
}
