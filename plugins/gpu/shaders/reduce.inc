// Reductions. Each of `lanes` threads folds its share in order, and the shares meet in a fixed
// tree, so the result is the same in every run.

PARAMETERS(ReduceParameters)

// An index of -1 stands for no elements.
TN_GPU_RECORD(Partial) {
  T value;
  int index;
};

// Whether `a` is strictly the better extreme. A NaN is the best.
FN bool Beats(int dtype, int fold, T a, T b) {
  return !IsNan(b) && (IsNan(a) || (fold == kFoldMax ? Less(dtype, b, a) : Less(dtype, a, b)));
}

FN Partial Merge(ARGS Partial a, Partial b) {
  if (b.index < 0) return a;
  if (a.index < 0) return b;
  if (MODE(3) == kFoldSum || MODE(3) == kFoldProduct) {
    a.value = MODE(3) == kFoldSum ? Add(a.value, b.value) : Mul(a.value, b.value);
    return a;
  }
  bool wins_tie = MODE(4) == kEndLastIndex ? b.index > a.index : b.index < a.index;
  if (Beats(TYPE(0), MODE(3), b.value, a.value)) return b;
  if (wins_tie && !Beats(TYPE(0), MODE(3), a.value, b.value)) return b;
  return a;
}

KERNEL_WITH_SHARED(Partial, partials, GROUP_SIZE) {
  int lane = LOCAL_ID & (p.lanes - 1);
  int i = GROUP_ID * Quotient(GROUP_SIZE, p.lanes) + Quotient(LOCAL_ID, p.lanes);
  Partial mine;
  mine.value = Decode(TYPE(0), MakeBits(TO(uint, p.start_low), TO(uint, p.start_high)));
  mine.index = -1;
  if (i < p.count) {
    int base = 0;
    WALK(p.axes, 0, MODE(1), Quotient(i, p.parts), { base += at * axis.s0; })
    int begin = Remainder(i, p.parts) * p.share;
    int end = min(begin + p.share, p.extent);
    for (int j = begin + lane; j < end; j += p.lanes) {
      int from = base;
      WALK(p.axes, MODE(1), MODE(0), j, { from += at * axis.s0; })
      Partial next;
      next.value = LOAD(0, from);
      next.index = j;
      if (MODE(2) == kEachAbs) next.value = Magnitude(TYPE(0), next.value);
      if (MODE(2) == kEachSquare) next.value = Mul(next.value, next.value);
      mine = Merge(PASS mine, next);
    }
  }
  int lanes = p.lanes;
#if SUBGROUPS
  // A thread that had no elements adds the sum of none.
  if (MODE(3) == kFoldSum && lanes == GROUP_SIZE) {
    mine.value = CombineGroup(mine.value, true);
    lanes = 1;
  }
#endif
  for (int distance = lanes >> 1; distance > 0; distance >>= 1) {
    if (lane < 2 * distance) partials[LOCAL_ID] = mine;
    BARRIER();
    if (lane < distance) mine = Merge(PASS mine, partials[LOCAL_ID + distance]);
    BARRIER();
  }
  if (i >= p.count || lane != 0) return;
  if (MODE(4) == kEndMean) mine.value = Div(TYPE(0), mine.value, TO(T, p.divisor));
#if FLOATING
  if (MODE(4) == kEndSqrt) mine.value = Root(mine.value);
#endif
  if (MODE(4) >= kEndFirstIndex) {
    STORE_INDEX(i, max(mine.index, 0));
  } else {
    STORE(i, mine.value);
  }
}
