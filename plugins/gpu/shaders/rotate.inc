// RotaryEmbedding, a thread for each element. Slots: the input, the cosines, the sines, the
// positions, and the queue's flag.

PARAMETERS(RotateParameters)
DECLARE_FLAG

KERNEL {
  int i = THREAD_ID;
  if (i >= p.count) return;
  int row = Quotient(i, p.width), d = Remainder(i, p.width);
  int position = Quotient(row, p.rows_per_batch) * p.steps +
                 Remainder(Quotient(row, p.rows_per_step), p.steps);
  if (TYPE(3) != 0) position = PlaceOnAxis(TYPE(3), READ(3, 8, position), p.positions);
  if (position < 0) RAISE_FLAG(p.check);
  T x = LOAD(0, i);
  if (position >= 0 && d < 2 * p.pairs) {
    bool is_second = MODE(0) != 0 ? (d & 1) != 0 : d >= p.pairs;
    int apart = MODE(0) != 0 ? 1 : p.pairs;
    int angle = position * p.angles + (MODE(0) != 0 ? d >> 1 : is_second ? d - p.pairs : d);
    T turned = LOAD(2, angle) * LOAD(0, is_second ? i - apart : i + apart);
    x = LOAD(1, angle) * x + (is_second ? turned : -turned);
  }
  STORE(i, x);
}
