// The product of a matrix that stays where it lies with a packed one.

#ifndef TENON_PLUGINS_CPU_COMPUTE_GEMM_H_
#define TENON_PLUGINS_CPU_COMPUTE_GEMM_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "plugins/cpu/compute/machine.h"
#include "plugins/cpu/compute/packing.h"

namespace tenon::cpu {

inline constexpr size_t kNoOffset = 0;

// Where the rows of the left-hand matrix start, in words. They form a grid, so that a convolution
// reads each output pixel's inputs straight from the image.
struct RowGrid {
  size_t count = 0;
  size_t step = 0;
  size_t per_line = SIZE_MAX;
  size_t line_step = 0;
  size_t lines_per_image = SIZE_MAX;
  size_t image_step = 0;
  size_t group_step = 0;
  // A row is equally long segments that start at these offsets.
  std::span<const size_t> segments{&kNoOffset, 1};
};

// y = activation(product + bias + addend), where a null term is left out.
struct Epilogue {
  const float* bias = nullptr;
  const float* addend = nullptr;  // Laid out like `y`, which it may be.
  Activation activation;
  // For integer operands; see Tile.
  int32_t zero_point = 0;
  float scale = 1;
  const float* column_scales = nullptr;
};

// The part of `activation` that a clamp does not do, and the clamp.
inline bool GoesBeyondClamp(const Activation& activation) {
  return activation.kind != Unary::kIdentity && activation.kind != Unary::kClamp;
}
inline Range ClampOf(const Activation& activation) {
  if (activation.kind == Unary::kClamp) return {activation.alpha, activation.beta};
  return {-kInfinity, kInfinity};
}

// The groups' columns lie side by side in a row of `y`.
void Gemm(const Machine& machine, const Workers& workers, const Word* a, const RowGrid& rows,
          const Panels& panels, const Word* packed, const Epilogue& epilogue, float* y,
          size_t y_stride);

// Runs `tile` down the rows from `begin` to `end`, which its `c` and `addend` count from 0, and
// meanwhile prefetches `prefetch_bytes` from its `prefetch`.
void MultiplyRows(const Machine& machine, Operand operand, const Word* a, const RowGrid& rows,
                  size_t begin, size_t end, Tile& tile, size_t prefetch_bytes,
                  const Activation& activation = {});

// Fills `rows` with the starts of the grid's rows, from row `first` on.
void FindRows(const Word* a, const RowGrid& grid, size_t first, std::span<const Word*> rows);
// As MultiplyRows for integers, of which it writes the bare sums from `tile.c` on, in whole
// vectors. There is at least one row.
void SumRows(const Machine& machine, Operand operand, std::span<const Word* const> rows, Tile& tile,
             size_t prefetch_bytes);

inline constexpr size_t kMostTilesInBand = 44;
// Into how many bands so many tiles of rows are cut. A band meets every panel before the next band
// starts.
size_t CountBands(const Machine& machine, const Panels& panels, size_t tiles);

// Where to prefetch while `rows` rows pass by these `bytes` of packed weights: at those that follow
// or, with a single tile, just ahead of the one pass.
inline uintptr_t NextToFetch(const Word* weights, size_t bytes, size_t rows) {
  constexpr size_t kStreamAhead = 4096;
  return reinterpret_cast<uintptr_t>(weights) + (rows > kTileRows ? bytes : kStreamAhead);
}

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_GEMM_H_
