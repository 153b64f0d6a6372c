#include "plugins/cpu/integer/convolution.h"

#include <algorithm>

namespace tenon::cpu {
namespace {

// How many columns are requantised together: a cache line of bytes, and whole panels.
constexpr size_t kBlockColumns = kMaxTileVectors * kMaxLanes;

}  // namespace

IntegerConvolution::IntegerConvolution(const Machine& machine, const Window& window,
                                       const Panels& panels, const ByteFormat& input,
                                       bool gives_floats, size_t threads)
    : machine_(machine),
      panels_(panels),
      input_(machine, window, panels, input.is_signed ? InputType::kI8 : InputType::kU8),
      zero_point_(input.zero_point),
      gives_floats_(gives_floats),
      threads_(threads),
      input_words_(RoundUp(input_.scratch_words(), kMaxLanes)) {
  const size_t tiles = DivideUp(window.output_pixels(), kTileRows);
  bands_ = CountBands(machine, panels, tiles);
  own_words_ = DivideUp(tiles, bands_) * kTileRows * kBlockColumns;
}

void IntegerConvolution::Multiply(const Word* a, const Word* packed, const Panels::Panel& panel,
                                  size_t first_row, size_t rows, Word* sums) const {
  const RowGrid grid = input_.rows();
  Tile tile{.offsets = grid.segments.data(),
            .segments = grid.segments.size(),
            .depth = panels_.depth() / grid.segments.size(),
            .b = packed + panel.offset,
            .c = sums,
            .c_stride = kBlockColumns,
            .columns = panel.width};
  const size_t bytes = panels_.depth() * panel.width * sizeof(Word);
  tile.prefetch = NextToFetch(tile.b, bytes, rows);
  SumRows(machine_, panels_.operand, a + panel.group * grid.group_step, grid, first_row, rows, tile,
          bytes);
}

void IntegerConvolution::Run(const Workers& workers, const uint8_t* x, const Word* packed,
                             const Requantization& requantization, void* y, Word* scratch) const {
  const Word* a = input_.Read(workers, x, zero_point_, scratch);
  const size_t all_rows = input_.rows().count;
  const size_t tiles = DivideUp(all_rows, kTileRows);
  const size_t count = panels_.groups * panels_.per_group();
  const size_t y_stride = panels_.groups * panels_.columns;
  const size_t cost = tiles / bands_ * panels_.panel_columns * (panels_.depth() / 4 + kTileRows);
  workers.Split(bands_ * count, cost, [&](size_t at, size_t end, size_t part) {
    Word* const buffer = scratch + input_words_ + part * own_words_;
    while (at < end) {
      const auto start_of = [&](size_t band) {
        return PieceStart(all_rows, tiles, PieceStart(tiles, bands_, band));
      };
      const size_t first_row = start_of(at / count);
      Sums sums{.data = reinterpret_cast<const int32_t*>(buffer),
                .rows = start_of(at / count + 1) - first_row,
                .stride = kBlockColumns};
      Panels::Panel panel = panels_[at % count];
      const size_t column = panel.group * panels_.columns + panel.column;
      for (;; panel = panels_[at % count]) {
        Multiply(a, packed, panel, first_row, sums.rows, buffer + sums.columns);
        sums.columns += panel.columns;
        if (++at == end || at % panels_.per_group() == 0 || sums.columns == kBlockColumns) break;
      }
      const size_t offset = first_row * y_stride + column;
      if (gives_floats_) {
        machine_.bytes.to_floats(sums, requantization.From(column), static_cast<float*>(y) + offset,
                                 y_stride);
      } else {
        machine_.bytes.requantize(sums, requantization.From(column),
                                  static_cast<uint8_t*>(y) + offset, y_stride);
      }
    }
  });
}

}  // namespace tenon::cpu
