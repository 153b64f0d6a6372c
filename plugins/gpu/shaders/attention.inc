// Attention on a cache, a work-group for each query of each head. It takes the keys that the query
// can see in tiles of one for each thread, and keeps the softmax's largest score and sum as it goes,
// so no score reaches device memory. Slots: queries, keys, values, the mask, the keys in use.

PARAMETERS(AttentionParameters)

// For the values, threads are ACROSS by GROUP_SIZE / ACROSS keys, and each has SUMS results.
#define SUMS MODE(0)
#define ACROSS MODE(1)
#define READS MODE(2)
#define HIDDEN AsFloat(0xff800000u)
#define START(strides, batch_index, head_index) \
  ((batch_index) * strides.batch + (head_index) * strides.head)

FN T Score(ARGS int query, int key, int mask) {
  T score = ZERO;
  if (READS == kReadAlongDepth) {
    Float4 sums = MakeFloat4(0.0f, 0.0f, 0.0f, 0.0f);
    for (int d = 0; d < p.width; d += 4) {
      sums += LOAD_FOUR(TYPE(0), 0, query + d) * LOAD_FOUR(TYPE(1), 1, key + d);
    }
    score = sums.x + sums.y + (sums.z + sums.w);
  } else {
    for (int d = 0; d < p.width; ++d) score += LOAD(0, query + d) * LOAD(1, key + d);
  }
  score *= p.scale;
  if (p.softcap > ZERO) score = p.softcap * Tanh(Divide(score, p.softcap));
  if (TYPE(3) == TN_BOOL) return LOAD(3, mask) != ZERO ? score : HIDDEN;
  return TYPE(3) != 0 ? score + LOAD(3, mask) : score;
}

// Any more than 2^30 are past every window.
FN int KeysInUse(ARGS int batch) {
  Bits bits = READ(4, 8, batch);
  return TO(int, bits.y) < 0 ? 0 : bits.y != 0u ? 1 << 30 : TO(int, min(bits.x, 1u << 30));
}

// The second half of `partials` holds a tile's weights.
KERNEL_WITH_SHARED(T, partials, 2 * GROUP_SIZE) {
  int query = Remainder(GROUP_ID, p.queries), line = Quotient(GROUP_ID, p.queries);
  int head = Remainder(line, p.heads), batch = Quotient(line, p.heads);
  int q = START(p.q, batch, head) + query * p.q.step;
  int k = START(p.k, batch, Quotient(head, p.heads_per_key));
  int v = START(p.v, batch, Quotient(head, p.heads_per_key));
  int mask = START(p.mask, batch, head) + query * p.mask.step;
  // The queries are the last of the keys in use.
  int in_use = KeysInUse(PASS batch), place = in_use - p.queries + query;
  int begin = p.left < 0 ? 0 : max(place - p.left, 0);
  int end = min(p.right < 0 ? in_use : min(in_use, place + p.right + 1), p.maskable);

  int across = LOCAL_ID % ACROSS, down = GROUP_SIZE == ACROSS ? 0 : LOCAL_ID / ACROSS;
  T largest = HIDDEN, total = ZERO;
  T sums[SUMS];
  UNROLL for (int s = 0; s < SUMS; ++s) sums[s] = ZERO;
  for (int tile = begin; tile < end; tile += GROUP_SIZE) {
    int key = tile + LOCAL_ID;
    T score = key < end ? Score(PASS q, k + key * p.k.step, mask + key) : HIDDEN;
    T now = Max(0, largest, score);
    COMBINE(now, false, GROUP_SIZE)
    T shift = now == HIDDEN ? ZERO : now;
    T weight = Exp(score - shift), shrink = Exp(largest - shift);
    largest = now;
    total = total * shrink + weight;
    partials[GROUP_SIZE + LOCAL_ID] = weight;
    BARRIER();
    UNROLL for (int s = 0; s < SUMS; ++s) sums[s] *= shrink;
    for (int j = down; j < min(end - tile, GROUP_SIZE); j += GROUP_SIZE / ACROSS) {
      UNROLL for (int s = 0; s < SUMS; ++s) {
        int d = min(s * ACROSS + across, p.value_width - 1);
        sums[s] += partials[GROUP_SIZE + j] * LOAD(2, v + (tile + j) * p.v.step + d);
      }
    }
    BARRIER();
  }
  COMBINE(total, true, GROUP_SIZE)
  UNROLL for (int s = 0; s < SUMS; ++s) {
    T sum = sums[s];
    COMBINE_IN_MEMORY(sum, true, GROUP_SIZE / ACROSS, ACROSS)
    int d = s * ACROSS + across;
    if (down == 0 && d < p.value_width) {
      STORE(START(p.y, batch, head) + query * p.y.step + d, total == ZERO ? ZERO : Divide(sum, total));
    }
  }
}
