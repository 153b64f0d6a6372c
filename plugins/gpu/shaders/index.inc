// Gathers and scatters. Slots: the data or the updates, the indices, and the queue's flag. An index
// that is out of range raises the flag, and reaches no memory.

PARAMETERS(IndexParameters)
DECLARE_FLAG

// The offset in the data that the tuple of indices at `first` adds, or -1.
FN int Locate(ARGS int first) {
  int offset = 0;
  bool valid = true;
  for (int j = 0; j < p.depth; ++j) {
    int index = PlaceOnAxis(TYPE(1), READ(1, SizeOf(TYPE(1)), first + j), p.indexed[j].size);
    valid = valid && index >= 0;
    if (valid) offset += index * p.indexed[j].s0;
  }
  if (!valid) RAISE_FLAG(p.check);
  return valid ? offset : -1;
}

FN T Combine(int dtype, int how, T old, T update) {
  if (how == kIndexAdd) return Add(old, update);
  if (how == kIndexMul) return Mul(old, update);
  return how == kIndexMax ? Max(dtype, old, update) : Min(dtype, old, update);
}

KERNEL {
  int i = THREAD_ID;
  if (i >= p.count) return;
  int in_data = 0, in_indices = 0, in_updates = 0;
  WALK(p.axes, 0, MODE(0), i, {
    in_data += at * axis.s0;
    in_indices += at * axis.s1;
    in_updates += at * axis.s2;
  })
  int size = SizeOf(TYPE_OUT);
  if (MODE(1) == kIndexGather) {
    int offset = Locate(PASS in_indices);
    if (offset < 0) {
      WRITE(size, i, MakeBits(0u, 0u));
    } else if (in_data + offset >= p.data_begin && in_data + offset < p.data_end) {
      WRITE(size, i, READ(0, size, in_data + offset - p.data_begin));
    }
    return;
  }
  for (int u = p.first_update; u < p.last_update; ++u) {
    int offset = Locate(PASS in_indices + u * p.index_step);
    if (offset < 0) continue;
    Bits bits = READ(0, size, in_updates + u * p.update_step);
    if (MODE(1) != kIndexAssign) {
      T old = Decode(TYPE_OUT, READ_OUTPUT(size, in_data + offset));
      bits = Encode(TYPE_OUT, Combine(TYPE_OUT, MODE(1), old, Decode(TYPE_OUT, bits)));
    }
    WRITE(size, in_data + offset, bits);
  }
}
