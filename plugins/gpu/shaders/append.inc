// TensorScatter, a thread for each element of the new steps. Slots: those steps, where each batch's
// begin, and the queue's flag.

PARAMETERS(AppendParameters)
DECLARE_FLAG

KERNEL {
  int i = THREAD_ID;
  if (i >= p.count) return;
  int line = Quotient(i, p.steps * p.inner);
  Bits start = MakeBits(0u, 0u);
  if (TYPE(1) != 0) start = READ(1, 8, Quotient(line, p.outer));
  if (start.y != 0u || start.x > TO(uint, p.capacity - p.steps)) {
    RAISE_FLAG(p.check);
    return;
  }
  int size = SizeOf(TYPE_OUT);
  WRITE(size, i + (line * (p.capacity - p.steps) + TO(int, start.x)) * p.inner, READ(0, size, i));
}
