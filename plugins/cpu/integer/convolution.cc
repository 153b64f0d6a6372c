#include "plugins/cpu/integer/convolution.h"

#include <algorithm>
#include <array>
#include <span>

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

void IntegerConvolution::RunBand(const Band& band, const Word* packed,
                                 const Requantization& requantization, void* y,
                                 Word* buffer) const {
  const RowGrid grid = input_.rows();
  const size_t y_stride = panels_.groups * panels_.columns;
  std::array<const Word*, kMostTilesInBand * kTileRows> starts;
  const std::span rows = std::span(starts).first(band.rows);
  Tile tile{.offsets = grid.segments.data(),
            .segments = grid.segments.size(),
            .depth = panels_.depth() / grid.segments.size(),
            .c_stride = kBlockColumns};
  Sums sums{
      .data = reinterpret_cast<const int32_t*>(buffer), .rows = band.rows, .stride = kBlockColumns};
  for (size_t i = band.first_panel; i < band.end_panel; ++i) {
    const Panels::Panel panel = panels_[i];
    if (i == band.first_panel || panel.column == 0)
      FindRows(band.a + panel.group * grid.group_step, grid, band.first_row, rows);
    const size_t bytes = panels_.depth() * panel.width * sizeof(Word);
    tile.b = packed + panel.offset;
    tile.c = buffer + sums.columns;
    tile.columns = panel.width;
    tile.prefetch = NextToFetch(tile.b, bytes, band.rows);
    SumRows(machine_, panels_.operand, rows, tile, bytes);
    sums.columns += panel.columns;

    const size_t end = panel.column + panel.columns;
    if (sums.columns < kBlockColumns && end < panels_.columns && i + 1 < band.end_panel) continue;
    const size_t column = panel.group * panels_.columns + end - sums.columns;
    const size_t offset = band.first_row * y_stride + column;
    if (gives_floats_) {
      machine_.bytes.to_floats(sums, requantization.From(column), static_cast<float*>(y) + offset,
                               y_stride);
    } else {
      machine_.bytes.requantize(sums, requantization.From(column),
                                static_cast<uint8_t*>(y) + offset, y_stride);
    }
    sums.columns = 0;
  }
}

void IntegerConvolution::Run(const Workers& workers, const uint8_t* x, const Word* packed,
                             const Requantization& requantization, void* y, Word* scratch) const {
  const Word* a = input_.Read(workers, x, zero_point_, scratch);
  const size_t rows = input_.rows().count;
  const size_t tiles = DivideUp(rows, kTileRows);
  const auto start_of = [&](size_t band) {
    return PieceStart(rows, tiles, PieceStart(tiles, bands_, band));
  };
  const size_t panels = panels_.groups * panels_.per_group();
  const size_t cost = tiles / bands_ * panels_.panel_columns * (panels_.depth() / 4 + kTileRows);
  // The threads share out the list of all panels of all bands.
  workers.Share(bands_ * panels, cost, [&](size_t begin, size_t end, size_t part) {
    for (size_t band = begin / panels; band * panels < end; ++band) {
      const size_t first = band * panels;
      RunBand({.a = a,
               .first_row = start_of(band),
               .rows = start_of(band + 1) - start_of(band),
               .first_panel = std::max(begin, first) - first,
               .end_panel = std::min(end - first, panels)},
              packed, requantization, y, scratch + input_words_ + part * own_words_);
    }
  });
}

}  // namespace tenon::cpu
