// Any product in any dtype, one thread for each element of the output. Mode: how B is read.

FN T SumWindow(ARGS int a, int b, int column) {
  Span sz = p.spans[0], sy = p.spans[1], sx = p.spans[2];
  int x = WindowStart(sx, Remainder(column, sx.positions));
  int line = Quotient(column, sx.positions);
  int y = WindowStart(sy, Remainder(line, sy.positions));
  int z = WindowStart(sz, Quotient(line, sy.positions));
  T sum = ZERO;
  int kx = 0, ky = 0, kz = 0;
  for (int k = 0; k < p.depth; ++k) {
    int slice = z + kz * sz.dilation;
    T pixel = ZERO;
    if (Within(slice, sz.extent)) {
      pixel = Pixel(PASS b + slice * sy.extent * sx.extent, y + ky * sy.dilation,
                    x + kx * sx.dilation);
    }
    sum = Add(sum, Mul(LOAD_AS_OUTPUT(0, a + k), pixel));
    kx = kx + 1 < sx.taps ? kx + 1 : 0;
    if (kx == 0) ky = ky + 1 < sy.taps ? ky + 1 : 0;
    if (kx + ky == 0) kz = kz + 1 < sz.taps ? kz + 1 : 0;
    if (kx + ky + kz == 0) b += p.b_depth;
  }
  return sum;
}

KERNEL {
  int i = THREAD_ID;
  if (i >= p.count) return;
  int column = Remainder(i, p.columns), line = Quotient(i, p.columns);
  int row = Remainder(line, p.rows);
  Origin origin = OriginOf(PASS Quotient(line, p.rows));
  int a = origin.a + row * p.a_row;
  T sum = ZERO;
  if (MODE(0) == kReadWindows) {
    sum = SumWindow(PASS a, origin.b, column);
  } else {
    int b = origin.b + ColumnOfB(PASS column);
    for (int k = 0; k < p.depth; ++k) {
      T factor = LOAD_AS_OUTPUT(0, a + k * p.a_depth);
      sum = Add(sum, Mul(factor, LOAD_AS_OUTPUT(1, b + k * p.b_depth)));
    }
  }
  Finish(PASS origin, row, column, sum);
}
