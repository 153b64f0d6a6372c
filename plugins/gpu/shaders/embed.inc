// Gathers columns of quantised weights as rows of f32, a thread for each element. Slots: the cells,
// the indices, and the queue's flag.

PARAMETERS(EmbedParameters)
DECLARE_FLAG

KERNEL {
  int i = THREAD_ID;
  if (i >= p.count) return;
  int k = Remainder(i, p.depth);
  int entry = PlaceOnAxis(TYPE(1), READ(1, SizeOf(TYPE(1)), Quotient(i, p.depth)), p.entries);
  if (entry < 0) {
    RAISE_FLAG(p.check);
    WRITE_FLOAT(i, 0.0f);
  }
  if (!Within(entry - p.first_column, p.columns)) return;
  int bits = MODE(0), within = Remainder(k, kCellDepth);
  int cell = CellOf(entry - p.first_column, Quotient(k, kCellDepth), p.depth);
  uint word = READ(0, 4, cell * bits + (within * bits >> 5)).x >> 8 * (within & 3);
  uint weight = bits == 8 ? word & 255u : word >> (within & 4) & 15u;
  T zero_point = MODE(1) != 0 ? AsFloat(READ(0, 4, p.cells * (bits + 1) + cell).x) : p.zero_point;
  WRITE_FLOAT(i, (TO(T, weight) - zero_point) * AsFloat(READ(0, 4, p.cells * bits + cell).x));
}
