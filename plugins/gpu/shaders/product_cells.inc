// Products of f32 with quantised weights, which are never expanded in memory: see kCellDepth. A
// thread takes ROWS rows of one column, and every LANES-th cell of it.

#define BITS MODE(0)
#define HAS_ZERO_POINTS MODE(1)
#define ROWS MODE(2)
#define LANES MODE(3)
#define READS_A MODE(4)
// How many columns are side by side in a work-group. Only a tiny group has less than a panel.
#define ACROSS (GROUP_SIZE < kCellColumns ? GROUP_SIZE : kCellColumns)

// A cell's weights, a byte for each.
TN_GPU_RECORD(Cell) { uint quads[kCellDepth / 4]; };

FN Cell ReadCell(ARGS int at) {
  Cell cell;
  UNROLL for (int i = 0; i < BITS / 4; ++i) {
    Words4 four = READ_WORDS4(1, at * BITS + 4 * i);
    UNROLL for (int j = 0; j < 4; ++j) {
      uint word = j == 0 ? four.x : j == 1 ? four.y : j == 2 ? four.z : four.w;
      if (BITS == 4) {
        cell.quads[2 * j] = word & 0x0f0f0f0fu;
        cell.quads[2 * j + 1] = word >> 4 & 0x0f0f0f0fu;
      } else {
        cell.quads[4 * i + j] = word;
      }
    }
  }
  return cell;
}

#if INTEGER_DOT
// A was rounded by product_round, and the weights are made signed.
FN T MultiplyCell(ARGS Cell cell, T zero_point, int row, int part) {
  int at = (row * CeilDiv(p.depth, kCellDepth) + part) * kRoundedWords;
  uint flip = BITS == 8 ? 0x80808080u : 0u;
  int sum = 0;
  UNROLL for (int q = 0; q < kCellDepth / 4; q += 4) {
    Words4 x = READ_WORDS4(0, at + q);
    sum += DotBytes(x.x, cell.quads[q] ^ flip) + DotBytes(x.y, cell.quads[q + 1] ^ flip) +
           DotBytes(x.z, cell.quads[q + 2] ^ flip) + DotBytes(x.w, cell.quads[q + 3] ^ flip);
  }
  Float4 scale_and_sum = READ_FLOAT4(0, at + kCellDepth / 4);
  T shift = zero_point - (BITS == 8 ? 128.0f : 0.0f);
  return (TO(T, sum) - shift * scale_and_sum.y) * scale_and_sum.x;
}
#else
#define FACTOR(k) ((k) < p.depth ? LOAD_AS_OUTPUT(0, row * p.a_row + (k)) : ZERO)

FN T MultiplyCell(ARGS Cell cell, T zero_point, int row, int part) {
  Float4 sums = MakeFloat4(0.0f, 0.0f, 0.0f, 0.0f);
  UNROLL for (int q = 0; q < kCellDepth / 4; ++q) {
    uint bytes = cell.quads[q];
    Float4 weights = MakeFloat4(TO(T, bytes & 255u), TO(T, bytes >> 8 & 255u),
                                TO(T, bytes >> 16 & 255u), TO(T, bytes >> 24));
    int k = part * kCellDepth + 4 * q;
    Float4 factors = READS_A == kReadAlongDepth
                         ? READ_FLOAT4(0, row * p.a_row + k)
                         : MakeFloat4(FACTOR(k), FACTOR(k + 1), FACTOR(k + 2), FACTOR(k + 3));
    sums += (weights - zero_point) * factors;
  }
  return sums.x + sums.y + (sums.z + sums.w);
}
#endif

KERNEL_WITH_SHARED(T, partials, GROUP_SIZE) {
  int blocks = CeilDiv(p.rows, ROWS);
  int top = Remainder(GROUP_ID, blocks) * ROWS;
  int lane = LANES == 1 ? 0 : LOCAL_ID / ACROSS % LANES;
  int column = Quotient(GROUP_ID, blocks) * (GROUP_SIZE / LANES) +
               LOCAL_ID / (ACROSS * LANES) * ACROSS + LOCAL_ID % ACROSS;
  int first = CellOf(min(column, p.columns - 1), 0, p.depth);

  T sums[ROWS];
  UNROLL for (int r = 0; r < ROWS; ++r) sums[r] = ZERO;
  ROLLED for (int part = lane; part * kCellDepth < p.depth; part += LANES) {
    int at = first + part * kCellColumns;
    Cell cell = ReadCell(PASS at);
    T scale = LOAD_AS_OUTPUT(1, p.cells * BITS + at);
    T zero_point = HAS_ZERO_POINTS != 0 ? LOAD_AS_OUTPUT(1, p.cells * (BITS + 1) + at) : p.zero_point;
    UNROLL for (int r = 0; r < ROWS; ++r) {
      sums[r] += scale * MultiplyCell(PASS cell, zero_point, min(top + r, p.rows - 1), part);
    }
  }
  Origin origin = OriginOf(PASS 0);
  UNROLL for (int r = 0; r < ROWS; ++r) {
    T sum = sums[r];
    if (LANES > 1) COMBINE_IN_MEMORY(sum, true, LANES, ACROSS)
    if (lane == 0 && column < p.columns && top + r < p.rows) Finish(PASS origin, top + r, column, sum);
  }
}
