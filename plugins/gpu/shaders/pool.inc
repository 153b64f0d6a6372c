// Pooling over up to three spatial axes, one thread for each element of the output.

PARAMETERS(PoolParameters)

// How many taps from `first` on lie below `limit`.
FN int TapsBelow(Span span, int first, int limit) {
  return clamp(Quotient(max(limit - first, 0) + span.dilation - 1, span.dilation), 0, span.taps);
}

KERNEL {
  int i = THREAD_ID;
  if (i >= p.count) return;
  int first[3], begin[3], end[3];
  int plane = i, padded = 1, inside = 1;
  UNROLL for (int n = 2; n >= 0; --n) {
    Span span = p.spans[n];
    first[n] = Remainder(plane, span.positions) * span.stride - span.pad_begin;
    plane = Quotient(plane, span.positions);
    begin[n] = TapsBelow(span, first[n], 0);
    end[n] = TapsBelow(span, first[n], span.extent);
    inside *= end[n] - begin[n];
    padded *= TapsBelow(span, first[n], span.extent + span.pad_end);
  }
  int depth = p.spans[0].extent, height = p.spans[1].extent, width = p.spans[2].extent;
  int base = plane * depth * height * width;
  bool sums = MODE(0) >= kPoolAverage;
  T result = ZERO;
  int best = -1;
  for (int kz = begin[0]; kz < end[0]; ++kz) {
    for (int ky = begin[1]; ky < end[1]; ++ky) {
      for (int kx = begin[2]; kx < end[2]; ++kx) {
        int z = first[0] + kz * p.spans[0].dilation;
        int y = first[1] + ky * p.spans[1].dilation;
        int x = first[2] + kx * p.spans[2].dilation;
        int at = (z * height + y) * width + x;
        T value = LOAD(0, base + at);
        if (sums) {
          result += value;
        } else if (best < 0 || (!IsNan(result) && (IsNan(value) || value > result))) {
          result = value;
          best = MODE(0) == kPoolColumnMajorIndex ? (x * height + y) * depth + z : at;
        }
      }
    }
  }
#if FLOATING
  if (sums) result = Divide(result, TO(T, MODE(0) == kPoolAverage ? inside : padded));
#endif
  if (MODE(0) == kPoolIndex || MODE(0) == kPoolColumnMajorIndex) {
    STORE_INDEX(i, base + max(best, 0));
  } else {
    STORE(i, result);
  }
}
