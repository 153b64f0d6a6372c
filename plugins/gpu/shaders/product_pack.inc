// Copies B, or a convolution's windows, into f32 panels [panel][depth][column] that are padded with
// zeros. A thread copies kPackDepth depths of one column. Modes: how B is read, the panels' width.

KERNEL {
  int i = THREAD_ID;
  if (i >= p.count) return;
  int runs = CeilDiv(p.depth, kPackDepth), panels = CeilDiv(p.columns, MODE(1));
  int begin = Remainder(i / MODE(1), runs) * kPackDepth, end = min(begin + kPackDepth, p.depth);
  int panel = Quotient(i / MODE(1), runs);
  int to = panel * p.depth * MODE(1) + i % MODE(1);
  int column = Remainder(p.first_panel + panel, panels) * MODE(1) + i % MODE(1);
  int from = OriginOf(PASS Quotient(p.first_panel + panel, panels)).b;
  if (column >= p.columns) {
    for (int k = begin; k < end; ++k) WRITE_FLOAT(to + k * MODE(1), 0.0f);
  } else if (MODE(0) != kReadWindows) {
    from += column * p.b_column;
    for (int k = begin; k < end; ++k) {
      WRITE_FLOAT(to + k * MODE(1), LOAD_AS_OUTPUT(1, from + k * p.b_depth));
    }
  } else {
    Span sy = p.spans[1], sx = p.spans[2];
    int y = WindowStart(sy, Quotient(column, sx.positions));
    int x = WindowStart(sx, Remainder(column, sx.positions));
    int kx = Remainder(begin, sx.taps), ky = Remainder(Quotient(begin, sx.taps), sy.taps);
    from += Quotient(begin, sx.taps * sy.taps) * p.b_depth;
    for (int k = begin; k < end; ++k) {
      WRITE_FLOAT(to + k * MODE(1), Pixel(PASS from, y + ky * sy.dilation, x + kx * sx.dilation));
      kx = kx + 1 < sx.taps ? kx + 1 : 0;
      if (kx == 0) ky = ky + 1 < sy.taps ? ky + 1 : 0;
      if (kx + ky == 0) from += p.b_depth;
    }
  }
}
