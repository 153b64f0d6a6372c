// What the shaders of MatMul and convolution share. All operands have the output's dtype, except a
// B that was packed, which is f32.

PARAMETERS(ProductParameters)

#define LOAD_AS_OUTPUT(slot, i) Decode(TYPE_OUT, READ(slot, SizeOf(TYPE_OUT), i))

#define ENDING MODE(9)
// Of a value or a vector of them.
#define END_ACTIVATION(x)                           \
  if (ENDING == kOpGelu) x = GELU(x);               \
  if (ENDING == kOpGeluTanh) x = GELU_TANH(x); \
  if (ENDING == kOpSilu) x = SILU(x);

// Where one product of the batch starts in each operand.
TN_GPU_RECORD(Origin) { int a, b, bias, residual, y; };

FN Origin OriginOf(ARGS int item) {
  Origin origin;
  origin.a = origin.b = origin.bias = origin.residual = 0;
  origin.y = item * p.rows * p.y_columns + p.first_column;
  for (int n = p.batch_rank - 1; n >= 0; --n) {
    int at = Remainder(item, p.batch[n].size);
    item = Quotient(item, p.batch[n].size);
    origin.a += at * p.batch[n].s0;
    origin.b += at * p.batch[n].s1;
    origin.bias += at * p.batch[n].s2;
    origin.residual += at * p.batch[n].s3;
  }
  origin.bias += p.first_column * p.bias_column;
  origin.residual += p.first_column * p.residual_column;
  return origin;
}

FN int ColumnOfB(ARGS int column) {
  return Quotient(column, p.panel) * p.b_panel + Remainder(column, p.panel) * p.b_column;
}

// The first row or column of the input that a window covers.
FN int WindowStart(Span span, int position) { return position * span.stride - span.pad_begin; }

// Pixel (y, x) of the channel that starts at `channel`, or zero in the padding.
FN T Pixel(ARGS int channel, int y, int x) {
  if (!Within(y, p.spans[1].extent) || !Within(x, p.spans[2].extent)) return ZERO;
  return LOAD_AS_OUTPUT(1, channel + y * p.spans[2].extent + x);
}

FN void Finish(ARGS Origin origin, int row, int column, T sum) {
#if FLOATING
  sum *= TO(T, p.alpha);
  if (p.has_bias != 0) {
    int at = origin.bias + row * p.bias_row + column * p.bias_column;
    sum += TO(T, p.beta) * LOAD_AS_OUTPUT(2, at);
  }
  if (p.has_residual != 0) {
    sum += LOAD_AS_OUTPUT(3, origin.residual + row * p.residual_row + column * p.residual_column);
  }
  sum = sum < ZERO ? sum * TO(T, p.slope) : sum;
  sum = sum < TO(T, p.low) ? TO(T, p.low) : sum;
  sum = sum > TO(T, p.high) ? TO(T, p.high) : sum;
#endif
#if FLOATING && !WIDE
  END_ACTIVATION(sum)
#endif
  STORE(origin.y + row * p.y_columns + column, sum);
}
