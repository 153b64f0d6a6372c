// Convolutions with one input channel for each group. A thread computes kDepthwiseRows outputs
// below each other, and reads each pixel and weight that they need once.

#define TAPS_DOWN MODE(0)
#define TAPS_ACROSS MODE(1)
#define STRIDE_DOWN MODE(2)

KERNEL {
  int i = THREAD_ID;
  if (i >= p.count) return;
  Span sy = p.spans[1], sx = p.spans[2];
  int bands = CeilDiv(sy.positions, kDepthwiseRows);
  int ox = Remainder(i, sx.positions), band = Quotient(i, sx.positions);
  int oy = Remainder(band, bands) * kDepthwiseRows, plane = Quotient(band, bands);
  int row = Remainder(plane, p.rows);
  Origin origin = OriginOf(PASS Quotient(plane, p.rows));

  T sums[kDepthwiseRows];
  UNROLL for (int r = 0; r < kDepthwiseRows; ++r) sums[r] = ZERO;
  for (int kx = 0; kx < TAPS_ACROSS; ++kx) {
    T weights[TAPS_DOWN];
    UNROLL for (int ky = 0; ky < TAPS_DOWN; ++ky) {
      weights[ky] = LOAD_AS_OUTPUT(0, origin.a + row * p.a_row + ky * TAPS_ACROSS + kx);
    }
    int x = WindowStart(sx, ox) + kx * sx.dilation;
    UNROLL for (int y = 0; y < (kDepthwiseRows - 1) * STRIDE_DOWN + TAPS_DOWN; ++y) {
      T pixel = Pixel(PASS origin.b, WindowStart(sy, oy) + y, x);
      UNROLL for (int r = 0; r < kDepthwiseRows; ++r) {
        int ky = y - r * STRIDE_DOWN;
        if (Within(ky, TAPS_DOWN)) sums[r] += weights[clamp(ky, 0, TAPS_DOWN - 1)] * pixel;
      }
    }
  }
  UNROLL for (int r = 0; r < kDepthwiseRows; ++r) {
    if (oy + r < sy.positions) Finish(PASS origin, row, (oy + r) * sx.positions + ox, sums[r]);
  }
}
