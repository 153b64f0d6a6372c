// What the shaders and the code that lowers nodes to them agree on. C++, OpenCL C and GLSL all read
// this file, each with its own TN_GPU_RECORD and TN_GPU_CODE. So that they lay a record out alike,
// its arrays come first and have elements of a multiple of 16 bytes, and the rest are of 4.

TN_GPU_CODE(kInputSlots, 5)
// A shader that checks its data has few inputs, and finds the queue's flag in the last input slot.
// It then needs no more buffers than the others. See checks.h.
TN_GPU_CODE(kFlagSlot, 4)
TN_GPU_CODE(kModes, 10)
TN_GPU_CODE(kMaxAxes, 8)

// One axis of a walk, with a stride in elements for each operand.
TN_GPU_RECORD(Axis) {
  int size;
  int s0, s1, s2, s3, s4;
  // Where an axis is padded: how much comes before the input, and the input's size.
  int before, extent;
};

// One spatial axis of a convolution or pooling.
TN_GPU_RECORD(Span) {
  int extent, positions, taps, stride;
  int dilation, pad_begin, pad_end, unused;
};

// ---- map: a row of element-wise steps. Modes: rank, number of steps, then the steps. -----------
// A step is op | a << 8 | b << 16 | c << 24. An operand is an input slot or one of these.
TN_GPU_CODE(kMaxSteps, 8)
TN_GPU_CODE(kFirstResult, 5)
TN_GPU_CODE(kAlpha, 13)
TN_GPU_CODE(kBeta, 14)
TN_GPU_CODE(kPosition, 15)

TN_GPU_CODE(kOpCopy, 0)
TN_GPU_CODE(kOpAdd, 1)
TN_GPU_CODE(kOpSub, 2)
TN_GPU_CODE(kOpMul, 3)
TN_GPU_CODE(kOpDiv, 4)
TN_GPU_CODE(kOpPow, 5)
TN_GPU_CODE(kOpMod, 6)
TN_GPU_CODE(kOpFmod, 7)
TN_GPU_CODE(kOpMax, 8)
TN_GPU_CODE(kOpMin, 9)
TN_GPU_CODE(kOpEqual, 10)
TN_GPU_CODE(kOpLess, 11)
TN_GPU_CODE(kOpLessOrEqual, 12)
TN_GPU_CODE(kOpGreater, 13)
TN_GPU_CODE(kOpGreaterOrEqual, 14)
TN_GPU_CODE(kOpWhere, 15)
TN_GPU_CODE(kOpNeg, 16)
TN_GPU_CODE(kOpAbs, 17)
TN_GPU_CODE(kOpSign, 18)
TN_GPU_CODE(kOpRelu, 19)
TN_GPU_CODE(kOpPRelu, 20)
TN_GPU_CODE(kOpNot, 21)
TN_GPU_CODE(kOpAnd, 22)
TN_GPU_CODE(kOpOr, 23)
TN_GPU_CODE(kOpXor, 24)
TN_GPU_CODE(kOpInvert, 25)
TN_GPU_CODE(kOpShiftLeft, 26)
TN_GPU_CODE(kOpShiftRight, 27)
TN_GPU_CODE(kOpFloor, 28)
TN_GPU_CODE(kOpCeil, 29)
TN_GPU_CODE(kOpRound, 30)
TN_GPU_CODE(kOpReciprocal, 31)
TN_GPU_CODE(kOpSqrt, 32)
TN_GPU_CODE(kOpExp, 33)
TN_GPU_CODE(kOpLog, 34)
TN_GPU_CODE(kOpErf, 35)
TN_GPU_CODE(kOpTanh, 36)
TN_GPU_CODE(kOpSin, 37)
TN_GPU_CODE(kOpCos, 38)
TN_GPU_CODE(kOpSigmoid, 39)
TN_GPU_CODE(kOpHardSigmoid, 40)
TN_GPU_CODE(kOpGelu, 41)
TN_GPU_CODE(kOpGeluTanh, 42)
TN_GPU_CODE(kOpSilu, 43)
TN_GPU_CODE(kOpIsNan, 44)
TN_GPU_CODE(kOpSaturate, 45)

TN_GPU_RECORD(StepConstants) { float alpha, beta, unused0, unused1; };

TN_GPU_RECORD(MapParameters) {
  Axis axes[kMaxAxes];
  StepConstants constants[kMaxSteps];
  int count;
  int check;  // What divide stores in the flag for a division by zero.
};

// ---- move: copies bits. Modes: rank, what lies past the input's edges. --------------------------
TN_GPU_CODE(kEdgeNone, 0)
TN_GPU_CODE(kEdgeConstant, 1)
TN_GPU_CODE(kEdgeRepeat, 2)
TN_GPU_CODE(kEdgeReflect, 3)
TN_GPU_CODE(kEdgeWrap, 4)

TN_GPU_RECORD(MoveParameters) {
  Axis axes[kMaxAxes];  // s0 reads, s1 writes.
  int count, from, to;
  int fill_low, fill_high;  // What stands in for an input that is absent.
};

// ---- index: gathers and scatters. Modes: rank, one of these. ------------------------------------
TN_GPU_CODE(kIndexGather, 0)
TN_GPU_CODE(kIndexAssign, 1)
TN_GPU_CODE(kIndexAdd, 2)
TN_GPU_CODE(kIndexMul, 3)
TN_GPU_CODE(kIndexMax, 4)
TN_GPU_CODE(kIndexMin, 5)

TN_GPU_RECORD(IndexParameters) {
  Axis axes[kMaxAxes];     // s0 is in the data, s1 in the indices, s2 in the updates.
  Axis indexed[kMaxAxes];  // The axes of the data that a tuple of indices addresses.
  int count, depth;
  // The elements of the data that are bound. A gather leaves alone what comes from the others.
  int data_begin, data_end;
  // One thread applies all the updates that could meet, in order.
  int first_update, last_update, index_step, update_step;
  int check;  // What it stores in the flag for an index that is out of range.
  int unused0, unused1, unused2;
};

// ---- reduce. Modes: rank, kept axes, what is done to each element, the fold, what ends it. ------
TN_GPU_CODE(kEachKeep, 0)
TN_GPU_CODE(kEachAbs, 1)
TN_GPU_CODE(kEachSquare, 2)
TN_GPU_CODE(kFoldSum, 0)
TN_GPU_CODE(kFoldProduct, 1)
TN_GPU_CODE(kFoldMax, 2)
TN_GPU_CODE(kFoldMin, 3)
TN_GPU_CODE(kEndKeep, 0)
TN_GPU_CODE(kEndMean, 1)
TN_GPU_CODE(kEndSqrt, 2)
TN_GPU_CODE(kEndFirstIndex, 3)
TN_GPU_CODE(kEndLastIndex, 4)

TN_GPU_RECORD(ReduceParameters) {
  Axis axes[kMaxAxes];  // The kept ones, then the reduced ones.
  int count, extent;
  int lanes;         // Threads that share one result: a power of two.
  int parts, share;  // A long fold is cut into parts of `share` elements, each with a result.
  int divisor;
  int start_low, start_high;  // The result of no elements, as bits of the input's dtype.
};

// ---- normalize, scan: work on lines of [outer, extent, inner]. Mode: one of these. --------------
TN_GPU_CODE(kLineSoftmax, 0)
TN_GPU_CODE(kLineLogSoftmax, 1)
TN_GPU_CODE(kLineStandardize, 2)
TN_GPU_CODE(kLineRootMeanSquare, 3)
TN_GPU_CODE(kLineMean, 4)
TN_GPU_CODE(kLineInverseDeviation, 5)

TN_GPU_RECORD(NormalizeParameters) {
  int count, extent, inner, lanes;
  // Element i is scaled by entry i / repeat % scales, and likewise shifted.
  int repeat, scales, shifts;
  float epsilon;
};

TN_GPU_CODE(kScanSum, 0)
TN_GPU_CODE(kScanProduct, 1)
TN_GPU_CODE(kScanTopValues, 2)
TN_GPU_CODE(kScanTopIndices, 3)

TN_GPU_RECORD(ScanParameters) {
  int count, extent, inner;
  int lanes, share;  // Threads on one line, and the elements that each takes.
  int exclusive, reverse, top;
};

// ---- pool. Mode: one of these. ------------------------------------------------------------------
TN_GPU_CODE(kPoolMax, 0)
TN_GPU_CODE(kPoolIndex, 1)
TN_GPU_CODE(kPoolColumnMajorIndex, 2)
TN_GPU_CODE(kPoolAverage, 3)
TN_GPU_CODE(kPoolAverageWithPads, 4)

TN_GPU_RECORD(PoolParameters) {
  Span spans[3];
  int count;
};

// ---- Products: Y = activation(alpha A B + beta bias + residual), for MatMul and convolution. ----
// Slots: A, B, bias, residual. A convolution's A is its weights and its B a view of its input.
// The last mode is kOpCopy, or the kOpGelu, kOpGeluTanh or kOpSilu that ends the activation.
// How a block of a matrix is read:
TN_GPU_CODE(kReadScalars, 0)
TN_GPU_CODE(kReadAlongDepth, 1)
TN_GPU_CODE(kReadAcrossDepth, 2)
TN_GPU_CODE(kReadWindows, 3)

TN_GPU_CODE(kBatchAxes, 6)
TN_GPU_CODE(kTileDepth, 16)
TN_GPU_CODE(kPackDepth, 16)
TN_GPU_CODE(kDepthwiseRows, 4)

TN_GPU_RECORD(ProductParameters) {
  Axis batch[kBatchAxes];
  Span spans[3];
  int batch_rank, count;
  int rows, depth, columns;     // Of A B, for the B that is bound.
  int first_column, y_columns;  // Where that lies in Y.
  int a_row, a_depth;
  // Column j of B starts at j / panel * b_panel + j % panel * b_column.
  int b_depth, b_column, panel, b_panel;
  // The first panel that is computed, counting through the batch, and whether B starts with it.
  int first_panel, repacked;
  int has_bias, bias_row, bias_column;
  int has_residual, residual_row, residual_column;
  float alpha, beta;
  float slope, low, high;  // Negative results are multiplied by the slope; then all are clamped.
  int cells;               // Of a B that is quantised.
  float zero_point;        // Of all its cells, unless each has its own.
};

// ---- Quantised weights. -------------------------------------------------------------------------
// A cell is kCellDepth weights of one column, which share a scale, as unsigned numbers of 4 or 8
// bits. Cells lie as [panel][depth][column], in panels of kCellColumns. After all the cells come
// their scales, and then perhaps their zero points, as f32. A word of 4-bit weights holds its first
// four in the low halves of its bytes, and the next four in the high halves.
TN_GPU_CODE(kCellDepth, 32)
TN_GPU_CODE(kCellColumns, 8)
// As much of a row of A, rounded: its signed bytes, their scale and their sum as f32, and padding.
TN_GPU_CODE(kRoundedWords, 12)

// ---- embed: gathers columns of quantised weights. Modes: bits, whether there are zero points. ---
TN_GPU_RECORD(EmbedParameters) {
  int count, depth, entries;
  int first_column, columns, cells;  // Of the piece that is bound.
  float zero_point;
  int check;
};

// ---- attention. Modes: results of a thread, threads along a value, how keys are read. -----------
TN_GPU_RECORD(HeadStrides) { int batch, head, step, unused; };

TN_GPU_RECORD(AttentionParameters) {
  HeadStrides q, k, v, mask, y;
  int heads, heads_per_key, queries, width, value_width;
  int maskable;        // Keys from here on are past the cache or the mask, and so hidden.
  int left, right;     // How far from its own place a query sees, or -1.
  float scale, softcap;
};

// ---- rotate: RotaryEmbedding. Mode: whether the two of a pair are neighbours. -------------------
TN_GPU_RECORD(RotateParameters) {
  int count, width, pairs;
  // Row r of the input is of token r / rows_per_batch * steps + r / rows_per_step % steps.
  int rows_per_batch, rows_per_step, steps;
  int positions, angles;  // The rows and columns of the tables.
  int check;
};

// ---- append: writes new steps into a cache of [batch, outer, capacity, inner]. ------------------
TN_GPU_RECORD(AppendParameters) { int count, outer, capacity, steps, inner, check; };

// ---- recur: one time step of a recurrent layer. Modes: one of these, threads on a unit. ---------
TN_GPU_CODE(kUnitRnn, 0)
TN_GPU_CODE(kUnitLstm, 1)
TN_GPU_CODE(kUnitGru, 2)
// A GRU that applies its reset gate before the product takes two dispatches for a step.
TN_GPU_CODE(kUnitGruReset, 3)
TN_GPU_CODE(kUnitGruUpdate, 4)

TN_GPU_RECORD(RecurParameters) {
  int directions, batch, hidden, gates;
  int steps, step, reverse;
};
