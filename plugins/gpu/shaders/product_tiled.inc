// Products for GPUs. A work-group brings tiles of A and B into local memory, in blocks of 4 x 4,
// and each thread keeps up to 8 x 8 results in registers. A convolution's windows are gathered on
// the way in, so it needs no scratch memory.

#define READS_A MODE(0)
#define READS_B MODE(1)
#define THREADS_ACROSS MODE(2)
#define THREADS_DOWN MODE(3)
// Each thread's results, in fours, and then the tile's.
#define QUADS_ACROSS MODE(4)
#define QUADS_DOWN MODE(5)
#define TILE_ACROSS (THREADS_ACROSS * QUADS_ACROSS)
#define TILE_DOWN (THREADS_DOWN * QUADS_DOWN)
#define TILE_PITCH (TILE_DOWN + TILE_ACROSS)

#define FOUR(slot, i) LOAD_FOUR(TYPE_OUT, slot, i)

// Four rows of A, or columns of B, at each of four depths, and where the first four go in a tile.
TN_GPU_RECORD(Block) {
  Float4 at[4];
  int place;
};

// Defines a reader of lines `first` to `first` + 3 of `lines`, of which the first starts at `base`.
// Depths past the end read as zero, and lines past the end as anything.
#define DEFINE_READER(name, slot)                                                                 \
  FN Block name(ARGS int how, int base, int first, int lines, int line_stride, int k,             \
                int depth_stride) {                                                               \
    Block block;                                                                                  \
    UNROLL for (int d = 0; d < 4; ++d) block.at[d] = MakeFloat4(0.0f, 0.0f, 0.0f, 0.0f);          \
    if (first >= lines || k >= p.depth) return block;                                             \
    int offsets[4];                                                                               \
    int last = lines - 1 - first;                                                                 \
    UNROLL for (int j = 0; j < 4; ++j) offsets[j] = base + min(j, last) * line_stride;            \
    if (how == kReadAlongDepth) {                                                                 \
      Float4 x = FOUR(slot, offsets[0] + k), y = FOUR(slot, offsets[1] + k);                      \
      Float4 z = FOUR(slot, offsets[2] + k), w = FOUR(slot, offsets[3] + k);                      \
      block.at[0] = MakeFloat4(x.x, y.x, z.x, w.x);                                               \
      block.at[1] = MakeFloat4(x.y, y.y, z.y, w.y);                                               \
      block.at[2] = MakeFloat4(x.z, y.z, z.z, w.z);                                               \
      block.at[3] = MakeFloat4(x.w, y.w, z.w, w.w);                                               \
      return block;                                                                               \
    }                                                                                             \
    UNROLL for (int d = 0; d < 4; ++d) {                                                          \
      int at = (k + d) * depth_stride;                                                            \
      if (k + d < p.depth && how == kReadAcrossDepth) block.at[d] = FOUR(slot, base + at);        \
      if (k + d < p.depth && how == kReadScalars) {                                               \
        block.at[d] = MakeFloat4(                                                                 \
            LOAD_AS_OUTPUT(slot, offsets[0] + at), LOAD_AS_OUTPUT(slot, offsets[1] + at),         \
            LOAD_AS_OUTPUT(slot, offsets[2] + at), LOAD_AS_OUTPUT(slot, offsets[3] + at));        \
      }                                                                                           \
    }                                                                                             \
    return block;                                                                                 \
  }

DEFINE_READER(ReadA, 0)
DEFINE_READER(ReadB, 1)

FN Block ReadWindows(ARGS int image, int first, int k) {
  Span sy = p.spans[1], sx = p.spans[2];
  int y[4], x[4];
  UNROLL for (int j = 0; j < 4; ++j) {
    int column = min(first + j, p.columns - 1);
    y[j] = WindowStart(sy, Quotient(column, sx.positions));
    x[j] = WindowStart(sx, Remainder(column, sx.positions));
  }
  Block block;
  UNROLL for (int d = 0; d < 4; ++d) {
    block.at[d] = MakeFloat4(0.0f, 0.0f, 0.0f, 0.0f);
    if (k + d < p.depth) {
      int line = Quotient(k + d, sx.taps);
      int channel = image + Quotient(line, sy.taps) * p.b_depth;
      int dy = Remainder(line, sy.taps) * sy.dilation;
      int dx = Remainder(k + d, sx.taps) * sx.dilation;
      block.at[d] = MakeFloat4(
          Pixel(PASS channel, y[0] + dy, x[0] + dx), Pixel(PASS channel, y[1] + dy, x[1] + dx),
          Pixel(PASS channel, y[2] + dy, x[2] + dx), Pixel(PASS channel, y[3] + dy, x[3] + dx));
    }
  }
  return block;
}

// Where the work-group's results begin.
TN_GPU_RECORD(Corner) {
  Origin origin;
  int top, left;
};

FN Corner CornerOfTile(ARGS int group) {
  int tiles_down = CeilDiv(p.rows, 4 * TILE_DOWN);
  int tiles_across = CeilDiv(p.columns, 4 * TILE_ACROSS);
  int strip = Quotient(group, tiles_down);
  Corner corner;
  corner.top = Remainder(group, tiles_down) * 4 * TILE_DOWN;
  corner.left = Remainder(strip, tiles_across) * 4 * TILE_ACROSS;
  corner.origin = OriginOf(PASS Quotient(strip, tiles_across));
  return corner;
}

// Block `i` of the tile that starts at depth `k0`. A's blocks come first, so that neighbouring
// threads take the same branch.
FN Block ReadBlock(ARGS Corner corner, int i, int k0) {
  int in_b = i - TILE_DOWN * kTileDepth / 4;
  int place = in_b < 0 ? i % TILE_DOWN : in_b % TILE_ACROSS;
  int k = 4 * (in_b < 0 ? i / TILE_DOWN : in_b / TILE_ACROSS);
  Block block;
  if (in_b < 0) {
    int row = corner.top + 4 * place;
    int base = corner.origin.a + row * p.a_row;
    block = ReadA(PASS READS_A, base, row, p.rows, p.a_row, k0 + k, p.a_depth);
  } else if (READS_B == kReadWindows) {
    block = ReadWindows(PASS corner.origin.b, corner.left + 4 * place, k0 + k);
  } else {
    int column = corner.left + 4 * place;
    int base = corner.origin.b + ColumnOfB(PASS column);
    block = ReadB(PASS READS_B, base, column, p.columns, p.b_column, k0 + k, p.b_depth);
  }
  block.place = k * TILE_PITCH + (in_b < 0 ? place : TILE_DOWN + place);
  return block;
}

#if !MATRICES
KERNEL_WITH_SHARED(Float4, tile, kTileDepth * TILE_PITCH) {
  Corner corner = CornerOfTile(PASS GROUP_ID);
  int tx = LOCAL_ID % THREADS_ACROSS, ty = LOCAL_ID / THREADS_ACROSS;

  Float4 sums[4 * QUADS_DOWN * QUADS_ACROSS];
  UNROLL for (int i = 0; i < 4 * QUADS_DOWN * QUADS_ACROSS; ++i) {
    sums[i] = MakeFloat4(0.0f, 0.0f, 0.0f, 0.0f);
  }
  for (int k0 = 0; k0 < p.depth; k0 += kTileDepth) {
    for (int i = LOCAL_ID; i < TILE_PITCH * kTileDepth / 4; i += GROUP_SIZE) {
      Block block = ReadBlock(PASS corner, i, k0);
      UNROLL for (int d = 0; d < 4; ++d) tile[block.place + d * TILE_PITCH] = block.at[d];
    }
    BARRIER();
    for (int k = 0; k < kTileDepth; ++k) {
      UNROLL for (int down = 0; down < QUADS_DOWN; ++down) {
        Float4 a = tile[k * TILE_PITCH + down * THREADS_DOWN + ty];
        UNROLL for (int across = 0; across < QUADS_ACROSS; ++across) {
          Float4 b = tile[k * TILE_PITCH + TILE_DOWN + across * THREADS_ACROSS + tx];
          int at = 4 * (down * QUADS_ACROSS + across);
          sums[at] += a.x * b;
          sums[at + 1] += a.y * b;
          sums[at + 2] += a.z * b;
          sums[at + 3] += a.w * b;
        }
      }
    }
    BARRIER();
  }
  UNROLL for (int i = 0; i < 4 * QUADS_DOWN * QUADS_ACROSS; ++i) {
    int row = corner.top + 4 * (i / 4 / QUADS_ACROSS * THREADS_DOWN + ty) + i % 4;
    int column = corner.left + 4 * (i / 4 % QUADS_ACROSS * THREADS_ACROSS + tx);
    Float4 rest = sums[i];
    for (int j = column; row < p.rows && j < min(column + 4, p.columns); ++j) {
      Finish(PASS corner.origin, row, j, rest.x);
      rest = rest.yzwx;
    }
  }
}
#endif
