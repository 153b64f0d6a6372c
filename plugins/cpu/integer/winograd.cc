#include "plugins/cpu/integer/winograd.h"

#include <algorithm>
#include <array>

namespace tenon::cpu {
namespace {

constexpr size_t kPositions = kIntegerWinogradPositions;
constexpr size_t kMostInBlock = 16 * kTileRows;

size_t TilesAlong(const Axis& axis) { return DivideUp(axis.output, 2); }
size_t CountTiles(const Window& window) {
  return window.batch * TilesAlong(window.height) * TilesAlong(window.width);
}

}  // namespace

bool IntegerWinograd::SuitsWeights(const Machine& machine, const Panels& panels) {
  // With more, four times a sum of products of 255 and 255 could overflow.
  constexpr size_t kMostChannels = (size_t{1} << 29U) / (9 * 255 * 255);
  constexpr size_t kFewestColumns = 16;
  return !machine.isa.int8_dot && panels.groups == 1 && panels.channels % (2 * panels.lanes) == 0 &&
         panels.channels <= kMostChannels && panels.columns >= kFewestColumns;
}

bool IntegerWinograd::Pays(const Window& window) {
  constexpr size_t kFilter = 48;  // What transforming one costs, measured in multiply-adds.
  return kPositions * CountTiles(window) + kFilter < 8 * window.output_pixels();
}

IntegerWinograd::IntegerWinograd(const Machine& machine, const Window& window, const Panels& panels,
                                 const ByteFormat& input, size_t threads)
    : machine_(machine),
      window_(window),
      panels_(panels),
      flip_(input.flip()),
      padding_(panels.channels, static_cast<uint8_t>(input.zero_point)),
      threads_(threads),
      tiles_(CountTiles(window)) {
  const size_t words = panels.channel_words();
  // A block's inputs stay in the cache while the panels pass by.
  const size_t fitting = machine.l2_bytes / 2 / (kPositions * words * sizeof(Word));
  blocks_ = DivideUp(tiles_, std::clamp(fitting, 9 * kTileRows, kMostInBlock));
  const size_t block = DivideUp(tiles_, blocks_);
  input_step_ = PositionStep(block * words);
  filter_step_ = PositionStep(words * panels.panel_columns);
  product_step_ = PositionStep(block * panels.panel_columns);
  own_words_ = kPositions * (input_step_ + filter_step_ + product_step_);
}

template <typename Visit>
void IntegerWinograd::ForTiles(size_t first, size_t count, const Visit& visit) const {
  const size_t across = TilesAlong(window_.width);
  const size_t down = TilesAlong(window_.height);
  for (size_t i = 0; i < count;) {
    const size_t line = (first + i) / across;
    const size_t image = line / down;
    for (size_t x = (first + i) % across; x < across && i < count; ++x, ++i)
      visit(i, image, 2 * (line - image * down), 2 * x);
  }
}

void IntegerWinograd::TransformInputs(const uint8_t* x, size_t first, size_t count,
                                      Word* inputs) const {
  const Axis& height = window_.height;
  const Axis& width = window_.width;
  const size_t words = panels_.channel_words();
  ForTiles(first, count, [&](size_t tile, size_t image, size_t top, size_t left) {
    std::array<const uint8_t*, kPositions> pixels{};
    for (size_t i = 0; i < kPositions; ++i) {
      // In the leading padding these wrap around, and so are out of range.
      const size_t row = top + i / 4 - height.pad_before;
      const size_t column = left + i % 4 - width.pad_before;
      pixels[i] = row < height.input && column < width.input
                      ? x + ((image * height.input + row) * width.input + column) * panels_.channels
                      : padding_.data();
    }
    machine_.bytes.winograd_input(pixels, words, flip_, inputs + tile * words, input_step_);
  });
}

void IntegerWinograd::TransformOutputs(const Word* products, size_t first, size_t count,
                                       const Panels::Panel& panel,
                                       const Requantization& requantization, uint8_t* y) const {
  const size_t height = window_.height.output;
  const size_t width = window_.width.output;
  const size_t channels = panels_.columns;
  const Requantization of_panel = requantization.From(panel.column);
  ForTiles(first, count, [&](size_t tile, size_t image, size_t top, size_t left) {
    uint8_t* const corner = y + ((image * height + top) * width + left) * channels + panel.column;
    const bool right = left + 1 < width;
    const bool below = top + 1 < height;
    machine_.bytes.winograd_output(
        reinterpret_cast<const int32_t*>(products + tile * panel.width), product_step_,
        panel.columns, of_panel,
        {corner, right ? corner + channels : nullptr, below ? corner + width * channels : nullptr,
         right && below ? corner + (width + 1) * channels : nullptr});
  });
}

void IntegerWinograd::Run(const Workers& workers, const uint8_t* x, const Word* packed,
                          const Requantization& requantization, uint8_t* y, Word* scratch) const {
  const size_t words = panels_.channel_words();
  const size_t panels = panels_.per_group();
  const size_t cost = tiles_ / blocks_ * words * panels_.panel_columns;
  workers.Split(blocks_ * panels, cost, [&](size_t begin, size_t end, size_t part) {
    Word* const inputs = scratch + part * own_words_;
    Word* const filters = inputs + kPositions * input_step_;
    Word* const products = filters + kPositions * filter_step_;
    std::array<const Word*, kMostInBlock> rows{};
    for (size_t at = begin; at < end; ++at) {
      const size_t first = PieceStart(tiles_, blocks_, at / panels);
      const size_t count = PieceStart(tiles_, blocks_, at / panels + 1) - first;
      if (at == begin || at % panels == 0) TransformInputs(x, first, count, inputs);
      const Panels::Panel panel = panels_[at % panels];
      const Word* taps = packed + panel.offset;
      machine_.bytes.winograd_filter(taps, words * panel.width, filters, filter_step_);
      const size_t bytes = panels_.depth() * panel.width * sizeof(Word);
      Tile tile{
          .offsets = &kNoOffset, .depth = words, .c_stride = panel.width, .columns = panel.width};
      for (size_t position = 0; position < kPositions; ++position) {
        tile.b = filters + position * filter_step_;
        tile.c = products + position * product_step_;
        // Each position fetches a share of the next panel.
        tile.prefetch = reinterpret_cast<uintptr_t>(taps) + bytes + position * bytes / kPositions;
        for (size_t i = 0; i < count; ++i) rows[i] = inputs + position * input_step_ + i * words;
        SumRows(machine_, Operand::kI16, std::span(rows).first(count), tile, bytes / kPositions);
      }
      TransformOutputs(products, first, count, panel, requantization, y);
    }
  });
}

}  // namespace tenon::cpu
