// Running sums and products, and the top k of each line.

PARAMETERS(ScanParameters)

FN int LineStart(ARGS int line, int length) {
  return Quotient(line, p.inner) * length * p.inner + Remainder(line, p.inner);
}

// A NaN counts as the largest.
FN bool Ahead(ARGS T a, T b) {
  T low = p.reverse != 0 ? a : b;
  T high = p.reverse != 0 ? b : a;
  return !IsNan(low) && (IsNan(high) || Less(TYPE(0), low, high));
}

// One thread for each element counts those ahead of it, and gives up at `top`.
FN void Rank(ARGS int i) {
  int line = Quotient(i, p.extent), mine = Remainder(i, p.extent);
  int base = LineStart(PASS line, p.extent);
  T value = LOAD(0, base + mine * p.inner);
  int place = 0;
  for (int j = 0; j < p.extent && place < p.top; ++j) {
    T other = LOAD(0, base + j * p.inner);
    if (j < mine ? !Ahead(PASS value, other) : Ahead(PASS other, value)) ++place;
  }
  if (place >= p.top) return;
  int to = LineStart(PASS line, p.top) + place * p.inner;
  if (MODE(0) == kScanTopIndices) {
    STORE_INDEX(to, mine);
  } else {
    STORE(to, value);
  }
}

FN T Fold(ARGS T a, T b) { return MODE(0) == kScanSum ? Add(a, b) : Mul(a, b); }

KERNEL_WITH_SHARED(T, totals, GROUP_SIZE) {
  bool ranks = MODE(0) >= kScanTopValues;
  if (ranks && THREAD_ID < p.count) Rank(PASS THREAD_ID);

  // Each lane folds its share, then goes over it again from the totals of the lanes before.
  int lane = LOCAL_ID & (p.lanes - 1);
  int line = GROUP_ID * Quotient(GROUP_SIZE, p.lanes) + Quotient(LOCAL_ID, p.lanes);
  int begin = lane * p.share;
  int end = ranks || line >= p.count ? 0 : min(begin + p.share, p.extent);
  int stride = p.reverse != 0 ? -p.inner : p.inner;
  int base = LineStart(PASS end > 0 ? line : 0, p.extent);
  if (p.reverse != 0) base += (p.extent - 1) * p.inner;
  T start = MODE(0) == kScanSum ? ZERO : ONE;
  T total = start;
  if (lane + 1 < p.lanes) {
    for (int j = begin; j < end; ++j) total = Fold(PASS total, LOAD(0, base + j * stride));
  }
  totals[LOCAL_ID] = total;
  BARRIER();
  total = start;
  for (int j = LOCAL_ID - lane; j < LOCAL_ID; ++j) total = Fold(PASS total, totals[j]);
  for (int j = begin; j < end; ++j) {
    T next = Fold(PASS total, LOAD(0, base + j * stride));
    STORE(base + j * stride, p.exclusive != 0 ? total : next);
    total = next;
  }
}
