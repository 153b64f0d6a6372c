// Copies between strided views, with padding. Slots: the input, and the value to pad with.

PARAMETERS(MoveParameters)

FN int Wrap(int at, int period) {
  return at < 0 ? period - 1 - Remainder(-1 - at, period) : Remainder(at, period);
}

FN int FoldInside(int edge, int at, int extent) {
  if (edge == kEdgeRepeat) return clamp(at, 0, extent - 1);
  if (edge == kEdgeWrap) return Wrap(at, extent);
  if (edge != kEdgeReflect) return at;
  int period = max(2 * extent - 2, 1);
  return min(Wrap(at, period), period - Wrap(at, period));
}

KERNEL {
  int i = THREAD_ID;
  if (i >= p.count) return;
  int from = p.from, to = p.to;
  bool inside = TYPE(0) != 0;
  WALK(p.axes, 0, MODE(0), i, {
    to += at * axis.s1;
    if (MODE(1) != kEdgeNone) {
      at = FoldInside(MODE(1), at - axis.before, axis.extent);
      inside = inside && Within(at, axis.extent);
    }
    if (inside) from += at * axis.s0;
  })
  int size = SizeOf(TYPE_OUT);
  Bits bits = MakeBits(TO(uint, p.fill_low), TO(uint, p.fill_high));
  if (inside) {
    bits = READ(0, size, from);
  } else if (TYPE(1) != 0) {
    bits = READ(1, size, 0);
  }
  WRITE(size, to, bits);
}
