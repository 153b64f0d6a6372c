// The end of product_tiled for cooperative matrices, which only GLSL has. Tiles of 64 x 64 come into
// local memory as f16, and each of four subgroups keeps a quarter of the results, in f32.

// The shape of the device's matrices.
#define ROWS MODE(6)
#define COLUMNS MODE(7)
#define DEPTH MODE(8)
#define SIDE 64
#define DOWN (SIDE / 2 / ROWS)
#define ACROSS (SIDE / 2 / COLUMNS)
#define Matrix(type, rows, columns, use) coopmat<type, gl_ScopeSubgroup, rows, columns, use>
#define Sums Matrix(float, ROWS, COLUMNS, gl_MatrixUseAccumulator)

// Eight f16 to an element, since a matrix must start at a multiple of 16 bytes.
shared uvec4 tile[kTileDepth * TILE_PITCH / 2];
shared vec4 results[SIDE * SIDE / 4];

void main() {
  Corner corner = CornerOfTile(GROUP_ID);
  int top = int(gl_SubgroupID / 2u) * SIDE / 2, left = int(gl_SubgroupID % 2u) * SIDE / 2;
  Sums sums[DOWN * ACROSS];
  UNROLL for (int i = 0; i < DOWN * ACROSS; ++i) sums[i] = Sums(0.0);
  for (int k0 = 0; k0 < p.depth; k0 += kTileDepth) {
    for (int i = LOCAL_ID; i < TILE_PITCH * kTileDepth / 4; i += GROUP_SIZE) {
      Block block = ReadBlock(corner, i, k0);
      UNROLL for (int d = 0; d < 4; ++d) {
        int at = block.place + d * TILE_PITCH;
        tile[at >> 1][2 * (at & 1)] = packFloat2x16(f16vec2(block.at[d].xy));
        tile[at >> 1][2 * (at & 1) + 1] = packFloat2x16(f16vec2(block.at[d].zw));
      }
    }
    barrier();
    UNROLL for (int k = 0; k < kTileDepth; k += DEPTH) {
      UNROLL for (int down = 0; down < DOWN; ++down) {
        Matrix(float16_t, ROWS, DEPTH, gl_MatrixUseA) a;
        coopMatLoad(a, tile, k * TILE_PITCH / 2 + (top + down * ROWS) / 8, TILE_PITCH / 2,
                    gl_CooperativeMatrixLayoutColumnMajor);
        UNROLL for (int across = 0; across < ACROSS; ++across) {
          Matrix(float16_t, DEPTH, COLUMNS, gl_MatrixUseB) b;
          coopMatLoad(b, tile, k * TILE_PITCH / 2 + (SIDE + left + across * COLUMNS) / 8,
                      TILE_PITCH / 2, gl_CooperativeMatrixLayoutRowMajor);
          sums[down * ACROSS + across] = coopMatMulAdd(a, b, sums[down * ACROSS + across]);
        }
      }
    }
    barrier();
  }
  UNROLL for (int i = 0; i < DOWN * ACROSS; ++i) {
    int first = (top + i / ACROSS * ROWS) * SIDE + left + i % ACROSS * COLUMNS;
    coopMatStore(sums[i], results, first / 4, SIDE / 4, gl_CooperativeMatrixLayoutRowMajor);
  }
  barrier();
  for (int i = LOCAL_ID; i < SIDE * SIDE; i += GROUP_SIZE) {
    int row = corner.top + i / SIDE, column = corner.left + i % SIDE;
    if (row < p.rows && column < p.columns) Finish(corner.origin, row, column, results[i >> 2][i & 3]);
  }
}
