// Products with a row or two, or as few columns, for GPUs. One thread for each result would leave
// most of the device idle, so LANES of them share its sum. Threads that are neighbours read
// neighbouring elements: they have the same result if APART is 1, and otherwise the same depth.

#define LANES MODE(0)
#define APART MODE(1)

KERNEL_WITH_SHARED(T, partials, GROUP_SIZE) {
  int lane = LOCAL_ID / APART % LANES;
  int i = GROUP_ID * (GROUP_SIZE / LANES) + (APART == 1 ? LOCAL_ID / LANES : LOCAL_ID % APART);
  int place = min(i, p.count - 1);
  int column = Remainder(place, p.columns), line = Quotient(place, p.columns);
  int row = Remainder(line, p.rows);
  Origin origin = OriginOf(PASS Quotient(line, p.rows));
  int a = origin.a + row * p.a_row, b = origin.b + ColumnOfB(PASS column);
  T sum = ZERO;
  for (int k = lane; k < p.depth; k += LANES) {
    sum += LOAD_AS_OUTPUT(0, a + k * p.a_depth) * LOAD_AS_OUTPUT(1, b + k * p.b_depth);
  }
  if (APART == 1) {
    COMBINE(sum, true, LANES)
  } else {
    COMBINE_IN_MEMORY(sum, true, LANES, APART)
  }
  if (i < p.count && lane == 0) Finish(PASS origin, row, column, sum);
}
