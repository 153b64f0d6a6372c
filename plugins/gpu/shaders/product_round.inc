// Rounds A to signed bytes for product_cells, a thread for each kCellDepth elements of a row.

KERNEL {
  int i = THREAD_ID;
  if (i >= p.count) return;
  int parts = CeilDiv(p.depth, kCellDepth);
  int row = Quotient(i, parts) * p.a_row, first = Remainder(i, parts) * kCellDepth;
  T x[kCellDepth];
  T largest = ZERO;
  UNROLL for (int k = 0; k < kCellDepth; ++k) {
    x[k] = first + k < p.depth ? LOAD_AS_OUTPUT(0, row + first + k) : ZERO;
    largest = Max(0, largest, Abs(x[k]));
  }
  // What is not finite becomes 0 with that scale, and so makes NaN of the product.
  bool scales = largest > 1e-36f && largest <= AsFloat(0x7f7fffffu);
  T factor = Div(0, 127.0f, largest);
  int sum = 0;
  UNROLL for (int q = 0; q < kCellDepth / 4; ++q) {
    uint word = 0u;
    UNROLL for (int j = 0; j < 4; ++j) {
      int rounded = scales ? TO(int, Rint(x[4 * q + j] * factor)) : 0;
      word |= (TO(uint, rounded) & 255u) << 8 * j;
      sum += rounded;
    }
    WRITE(4, i * kRoundedWords + q, MakeBits(word, 0u));
  }
  WRITE_FLOAT(i * kRoundedWords + kCellDepth / 4, largest * (1.0f / 127.0f));
  WRITE_FLOAT(i * kRoundedWords + kCellDepth / 4 + 1, TO(T, sum));
}
