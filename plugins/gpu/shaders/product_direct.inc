// Products for drivers that run on a CPU, where local memory is no faster than any other and
// barriers are dear. A work-group multiplies a few rows of A, which all its threads read alike, by
// one packed panel of B, and keeps the results in vector registers.

#define ROWS MODE(0)
#define VECTORS MODE(1)
#define READS_A MODE(2)
#define THREAD_COLUMNS (VECTORS * VECTOR_WIDTH)
#define PANEL (GROUP_SIZE * THREAD_COLUMNS)

#if VECTOR_STORES
// Whole vectors of an f32 output, whose addends are constant or dense along a row.
#define ADDEND(slot, at, stride) \
  (stride == 0 ? MakeVector(LOAD_AS_OUTPUT(slot, at)) : READ_VECTOR(slot, at + column))

FN void FinishVector(ARGS Origin origin, int row, int column, Vector sum) {
  sum *= p.alpha;
  if (p.has_bias != 0) sum += p.beta * ADDEND(2, origin.bias + row * p.bias_row, p.bias_column);
  if (p.has_residual != 0) {
    sum += ADDEND(3, origin.residual + row * p.residual_row, p.residual_column);
  }
  sum = sum < 0.0f ? sum * p.slope : sum;
  sum = sum < p.low ? MakeVector(p.low) : sum;
  sum = sum > p.high ? MakeVector(p.high) : sum;
  END_ACTIVATION(sum)
  WRITE_VECTOR(origin.y + row * p.y_columns + column, sum);
}
#endif

KERNEL {
  int blocks = CeilDiv(p.rows, ROWS), panels = CeilDiv(p.columns, PANEL);
  int top = Remainder(GROUP_ID, blocks) * ROWS;
  int packed_panel = Quotient(GROUP_ID, blocks);
  int panel = Remainder(p.first_panel + packed_panel, panels);
  Origin origin = OriginOf(PASS Quotient(p.first_panel + packed_panel, panels));
  int b = (p.repacked != 0 ? packed_panel : panel) * p.depth * PANEL + LOCAL_ID * THREAD_COLUMNS;

  int a[ROWS];
  Vector sums[ROWS * VECTORS];
  UNROLL for (int r = 0; r < ROWS; ++r) a[r] = origin.a + min(top + r, p.rows - 1) * p.a_row;
  UNROLL for (int i = 0; i < ROWS * VECTORS; ++i) sums[i] = MakeVector(0.0f);
  for (int k = 0; READS_A == kReadAlongDepth && k < p.depth; k += 4) {
    Vector across[4 * VECTORS];
    UNROLL for (int i = 0; i < 4 * VECTORS; ++i) {
      int at = b + (k + i / VECTORS) * PANEL + i % VECTORS * VECTOR_WIDTH;
      across[i] = READ_ALIGNED_VECTOR(1, at);
    }
    UNROLL for (int r = 0; r < ROWS; ++r) {
      Float4 factors = LOAD_FOUR(TYPE_OUT, 0, a[r] + k);
      UNROLL for (int v = 0; v < VECTORS; ++v) {
        sums[r * VECTORS + v] += factors.x * across[v] + factors.y * across[VECTORS + v] +
                                 factors.z * across[2 * VECTORS + v] +
                                 factors.w * across[3 * VECTORS + v];
      }
    }
  }
  for (int k = 0; READS_A != kReadAlongDepth && k < p.depth; ++k) {
    Vector across[VECTORS];
    UNROLL for (int v = 0; v < VECTORS; ++v) {
      across[v] = READ_ALIGNED_VECTOR(1, b + k * PANEL + v * VECTOR_WIDTH);
    }
    UNROLL for (int r = 0; r < ROWS; ++r) {
      float factor = LOAD_AS_OUTPUT(0, a[r] + k * p.a_depth);
      UNROLL for (int v = 0; v < VECTORS; ++v) sums[r * VECTORS + v] += factor * across[v];
    }
  }

  int left = panel * PANEL + LOCAL_ID * THREAD_COLUMNS;
  Vector results[ROWS * VECTORS];
  UNROLL for (int i = 0; i < ROWS * VECTORS; ++i) results[i] = sums[i];
  ROLLED for (int i = 0; i < min(ROWS, p.rows - top) * VECTORS; ++i) {
    int row = top + i / VECTORS, column = left + i % VECTORS * VECTOR_WIDTH;
#if VECTOR_STORES
    if (TYPE_OUT == TN_F32 && column + VECTOR_WIDTH <= p.columns) {
      FinishVector(PASS origin, row, column, results[i]);
      continue;
    }
#endif
    ROLLED for (int j = 0; j < VECTOR_WIDTH && column + j < p.columns; ++j) {
      Finish(PASS origin, row, column + j, LANE(results[i], j));
    }
  }
}
