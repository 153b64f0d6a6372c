#include "plugins/cpu/compute/gemm.h"

#include <algorithm>

namespace tenon::cpu {
namespace {

// Steps through a RowGrid without dividing.
class RowCursor {
 public:
  RowCursor(const RowGrid& grid, size_t row) : grid_(grid), column_(row) {
    if (row < grid.per_line) return;
    column_ = row % grid.per_line;
    line_ = row / grid.per_line % grid.lines_per_image;
    image_ = row / grid.per_line / grid.lines_per_image;
  }

  size_t Next() {
    const size_t offset =
        image_ * grid_.image_step + line_ * grid_.line_step + column_ * grid_.step;
    if (++column_ == grid_.per_line) {
      column_ = 0;
      if (++line_ == grid_.lines_per_image) {
        line_ = 0;
        ++image_;
      }
    }
    return offset;
  }

 private:
  const RowGrid& grid_;
  size_t column_;
  size_t line_ = 0;
  size_t image_ = 0;
};

class Product {
 public:
  Product(const Machine& machine, const Word* a, const RowGrid& rows, const Panels& panels,
          const Word* packed, const Epilogue& epilogue, float* y, size_t y_stride)
      : machine_(machine),
        a_(a),
        rows_(rows),
        panels_(panels),
        packed_(packed),
        epilogue_(epilogue),
        y_(y),
        y_stride_(y_stride),
        integer_(IsInteger(panels.operand)),
        segment_depth_(panels.depth() / rows.segments.size() - panels.unused_depth) {
    // A slice of a panel stays in the L2 cache while the rows pass by and the next slice arrives.
    // Integer sums cannot be carried from slice to slice in `y`, but their panels are small.
    // Few rows pass only once, and are sliced only because a long running sum rounds badly.
    constexpr size_t kLongestSum = 4096;
    size_t limit = integer_ ? SIZE_MAX / 2 : kLongestSum;
    if (!integer_ && rows.count > kTileRows) {
      limit = std::min(limit, machine.l2_bytes / 8 / sizeof(Word) / panels.panel_columns);
    }
    const size_t depth = std::max<size_t>(segment_depth_, 1);
    slice_segments_ = std::clamp<size_t>(limit / depth, 1, rows.segments.size());
    slice_depth_ = DivideUp(depth, DivideUp(depth, limit));
  }

  void Multiply(const Panels::Panel& panel, size_t begin, size_t end) const {
    const size_t column = panel.group * panels_.columns + panel.column;
    Tile tile{.b = packed_ + panel.offset,
              .c_stride = y_stride_,
              .columns = panel.columns,
              .bias = OffsetOrNull(epilogue_.bias, column),
              .addend = OffsetOrNull(epilogue_.addend, column),
              .addend_stride = y_stride_,
              .zero_point = epilogue_.zero_point,
              .scale = epilogue_.scale,
              .column_scales = OffsetOrNull(epilogue_.column_scales, column)};
    tile.c = y_ + column;
    if (integer_) {
      tile.column_sums = reinterpret_cast<const int32_t*>(packed_ + panels_.words()) + column;
    }
    const size_t segments = rows_.segments.size();
    for (size_t segment = 0; segment < segments; segment += slice_segments_) {
      tile.offsets = &rows_.segments[segment];
      tile.segments = std::min(slice_segments_, segments - segment);
      for (size_t k = 0; k == 0 || k < segment_depth_; k += slice_depth_) {
        tile.depth = std::min(slice_depth_, segment_depth_ - k);
        const bool last = segment + tile.segments == segments && k + tile.depth == segment_depth_;
        const size_t words = tile.segments * tile.depth * panel.width;
        tile.prefetch = NextToFetch(tile.b, words * sizeof(Word), end - begin);
        MultiplyRows(machine_, panels_.operand, a_ + panel.group * rows_.group_step + k, rows_,
                     begin, end, tile, words * sizeof(Word),
                     last ? epilogue_.activation : Activation{});
        tile.b += words;
        tile.bias = nullptr;
        tile.addend = tile.c;
      }
    }
  }

 private:
  const Machine& machine_;
  const Word* a_;
  const RowGrid& rows_;
  const Panels& panels_;
  const Word* packed_;
  const Epilogue& epilogue_;
  float* y_;
  size_t y_stride_;
  bool integer_;
  size_t segment_depth_;
  size_t slice_segments_ = 0;
  size_t slice_depth_ = 0;
};

}  // namespace

void MultiplyRows(const Machine& machine, Operand operand, const Word* a, const RowGrid& rows,
                  size_t begin, size_t end, Tile& tile, size_t prefetch_bytes,
                  const Activation& activation) {
  if (begin == end) return;
  const size_t tiles = DivideUp(end - begin, kTileRows);
  const size_t least = (end - begin) / tiles;
  const size_t taller = (end - begin) % tiles;
  const size_t vectors = DivideUp(tile.columns, machine.tiles.lanes);
  const size_t steps = tile.segments * tile.depth;
  const auto& multiply = machine.tiles.multiply[static_cast<size_t>(operand)];
  const Range clamp = ClampOf(activation);
  tile.low = clamp.low;
  tile.high = clamp.high;
  tile.prefetch_step = steps == 0 ? 0 : DivideUp(prefetch_bytes, tiles * steps);

  float* const c = tile.c;
  const float* const addend = tile.addend;
  RowCursor cursor(rows, begin);
  for (size_t i = 0, row = begin; i < tiles; ++i) {
    const size_t height = least + (i < taller ? 1 : 0);
    for (size_t r = 0; r < height; ++r) tile.a[r] = a + cursor.Next();
    tile.c = c + row * tile.c_stride;
    tile.addend = OffsetOrNull(addend, row * tile.addend_stride);
    multiply[height - 1][vectors - 1](tile);
    if (GoesBeyondClamp(activation)) {
      machine.unary(activation.kind)(tile.c, tile.c, tile.columns, height, tile.c_stride,
                                     activation);
    }
    tile.prefetch += steps * tile.prefetch_step;
    row += height;
  }
  tile.c = c;
  tile.addend = addend;
}

void FindRows(const Word* a, const RowGrid& grid, size_t first, std::span<const Word*> rows) {
  RowCursor cursor(grid, first);
  for (const Word*& row : rows) row = a + cursor.Next();
}

void SumRows(const Machine& machine, Operand operand, std::span<const Word* const> rows, Tile& tile,
             size_t prefetch_bytes) {
  const size_t tiles = DivideUp(rows.size(), kTileRows);
  const size_t least = rows.size() / tiles;
  const size_t taller = rows.size() % tiles;
  const size_t vectors = tile.columns / machine.tiles.lanes;
  const auto& sum = machine.tiles.sum[static_cast<size_t>(operand)];
  tile.prefetch_step = DivideUp(prefetch_bytes, tiles * tile.segments * tile.depth);
  if (taller > 0) sum[least][vectors - 1](tile, rows.data(), taller);
  sum[least - 1][vectors - 1](tile, rows.data() + taller * (least + 1), tiles - taller);
}

// Weights that stay in the cache allow short bands, which touch the input and output nearly in
// order; others need long ones, so that they are fetched seldom, but the band itself should stay in
// the cache.
size_t CountBands(const Machine& machine, const Panels& panels, size_t tiles) {
  const bool cached = panels.words() * sizeof(Word) <= machine.l2_bytes / 2;
  const size_t tile_bytes = kTileRows * std::max<size_t>(panels.depth(), 1) * sizeof(Word);
  const size_t most = std::clamp<size_t>(machine.l2_bytes / 2 / tile_bytes, 8, kMostTilesInBand);
  return DivideUp(tiles, cached ? 8 : most);
}

void Gemm(const Machine& machine, const Workers& workers, const Word* a, const RowGrid& rows,
          const Panels& panels, const Word* packed, const Epilogue& epilogue, float* y,
          size_t y_stride) {
  const size_t count = panels.groups * panels.per_group();
  const size_t tiles = DivideUp(rows.count, kTileRows);
  if (count == 0 || tiles == 0) return;
  const Product product(machine, a, rows, panels, packed, epilogue, y, y_stride);

  const size_t bands = CountBands(machine, panels, tiles);

  // The threads share out the list of all tiles, in the order of band, panel and row.
  const size_t cost = panels.depth() * panels.panel_columns / 4 + kTileRows * panels.panel_columns;
  workers.Share(tiles * count, cost, [&](size_t begin, size_t end, size_t) {
    for (size_t band = 0; band < bands; ++band) {
      const size_t first = PieceStart(tiles, bands, band);
      const size_t height = PieceStart(tiles, bands, band + 1) - first;
      const size_t start = first * count;
      const size_t stop = std::min(end, start + height * count);
      for (size_t at = std::max(begin, start); at < stop;) {
        const size_t tile = first + (at - start) % height;
        const size_t run = std::min(first + height - tile, stop - at);
        product.Multiply(panels[(at - start) / height], PieceStart(rows.count, tiles, tile),
                         PieceStart(rows.count, tiles, tile + run));
        at += run;
      }
    }
  });
}

}  // namespace tenon::cpu
