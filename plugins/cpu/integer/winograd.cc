#include "plugins/cpu/integer/winograd.h"

#include <algorithm>
#include <array>

namespace tenon::cpu {
namespace {

constexpr size_t kMostPositions = 36;
constexpr size_t kMostInBlock = 16 * kTileRows;

size_t CountTiles(const Window& window, size_t side) {
  return window.batch * DivideUp(window.height.output, side) * DivideUp(window.width.output, side);
}

}  // namespace

bool IntegerWinograd::SuitsWeights(const Machine& machine, const Panels& panels) {
  constexpr size_t kFewestColumns = 16;
  return !machine.isa.int8_dot && panels.groups == 1 && panels.channels % (2 * panels.lanes) == 0 &&
         panels.columns >= kFewestColumns;
}

const IntegerWinogradRoutines* IntegerWinograd::Choose(const Machine& machine, const Window& window,
                                                       const Panels& panels, int64_t largest_sum) {
  // Costs are in multiply-adds for each pair of channels. For each position, transforming a filter
  // costs about as much as this many tiles, and more once the filters no longer fit the cache.
  const IntegerWinogradRoutines* best = nullptr;
  size_t least = 8 * window.output_pixels();
  for (const IntegerWinogradRoutines& routines : machine.integer_winograd) {
    const size_t bytes =
        routines.positions() * panels.channel_words() * panels.panel_columns * sizeof(Word);
    const size_t filter = bytes <= machine.l2_bytes ? 3 : 6;
    const size_t cost = routines.positions() * (CountTiles(window, routines.outputs) + filter);
    if (largest_sum > routines.largest_sum || cost >= least) continue;
    best = &routines;
    least = cost;
  }
  return best;
}

IntegerWinograd::IntegerWinograd(const Machine& machine, const IntegerWinogradRoutines& routines,
                                 const Window& window, const Panels& panels,
                                 const ByteFormat& input, size_t threads)
    : machine_(machine),
      routines_(routines),
      window_(window),
      panels_(panels),
      flip_(input.flip()),
      padding_(panels.channels, static_cast<uint8_t>(input.zero_point)),
      threads_(threads),
      tiles_(CountTiles(window, routines.outputs)) {
  const size_t words = panels.channel_words();
  // A block's inputs stay in the cache while the panels pass by.
  const size_t fitting = machine.l2_bytes / 2 / (routines.positions() * words * sizeof(Word));
  blocks_ = DivideUp(tiles_, std::clamp(fitting, 9 * kTileRows, kMostInBlock));
  const size_t block = DivideUp(tiles_, blocks_);
  input_step_ = PositionStep(block * words);
  filter_step_ = PositionStep(words * panels.panel_columns);
  product_step_ = PositionStep(block * panels.panel_columns);
  own_words_ = routines.positions() * (input_step_ + filter_step_ + product_step_);
}

template <typename Visit>
void IntegerWinograd::ForTiles(size_t first, size_t count, const Visit& visit) const {
  const size_t side = routines_.outputs;
  const size_t across = DivideUp(window_.width.output, side);
  const size_t down = DivideUp(window_.height.output, side);
  for (size_t i = 0; i < count;) {
    const size_t line = (first + i) / across;
    const size_t image = line / down;
    for (size_t x = (first + i) % across; x < across && i < count; ++x, ++i)
      visit(i, image, side * (line - image * down), side * x);
  }
}

void IntegerWinograd::TransformInputs(const uint8_t* x, size_t first, size_t count,
                                      Word* inputs) const {
  const Axis& height = window_.height;
  const Axis& width = window_.width;
  const size_t words = panels_.channel_words();
  const size_t side = routines_.outputs + 2;
  ForTiles(first, count, [&](size_t tile, size_t image, size_t top, size_t left) {
    std::array<const uint8_t*, kMostPositions> pixels;
    for (size_t i = 0; i < side; ++i) {
      for (size_t j = 0; j < side; ++j) {
        // In the leading padding these wrap around, and so are out of range.
        const size_t row = top + i - height.pad_before;
        const size_t column = left + j - width.pad_before;
        pixels[i * side + j] =
            row < height.input && column < width.input
                ? x + ((image * height.input + row) * width.input + column) * panels_.channels
                : padding_.data();
      }
    }
    routines_.input(pixels.data(), words, flip_, inputs + tile * words, input_step_);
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
    routines_.output(reinterpret_cast<const int32_t*>(products + tile * panel.width), product_step_,
                     of_panel,
                     {.y = y + ((image * height + top) * width + left) * channels + panel.column,
                      .rows = std::min(routines_.outputs, height - top),
                      .columns = std::min(routines_.outputs, width - left),
                      .row_step = width * channels,
                      .column_step = channels,
                      .channels = panel.columns});
  });
}

void IntegerWinograd::Run(const Workers& workers, const uint8_t* x, const Word* packed,
                          const Requantization& requantization, uint8_t* y, Word* scratch) const {
  const size_t words = panels_.channel_words();
  const size_t panels = panels_.per_group();
  const size_t positions = routines_.positions();
  const size_t cost = tiles_ / blocks_ * words * panels_.panel_columns;
  workers.Split(blocks_ * panels, cost, [&](size_t begin, size_t end, size_t part) {
    Word* const inputs = scratch + part * own_words_;
    Word* const filters = inputs + positions * input_step_;
    Word* const products = filters + positions * filter_step_;
    std::array<const Word*, kMostInBlock> rows{};
    for (size_t at = begin; at < end; ++at) {
      const size_t first = PieceStart(tiles_, blocks_, at / panels);
      const size_t count = PieceStart(tiles_, blocks_, at / panels + 1) - first;
      if (at == begin || at % panels == 0) TransformInputs(x, first, count, inputs);
      const Panels::Panel panel = panels_[at % panels];
      const Word* taps = packed + panel.offset;
      routines_.filter(taps, words * panel.width, filters, filter_step_);
      const size_t bytes = panels_.depth() * panel.width * sizeof(Word);
      Tile tile{
          .offsets = &kNoOffset, .depth = words, .c_stride = panel.width, .columns = panel.width};
      for (size_t position = 0; position < positions; ++position) {
        tile.b = filters + position * filter_step_;
        tile.c = products + position * product_step_;
        // Each position fetches a share of the next panel.
        tile.prefetch = reinterpret_cast<uintptr_t>(taps) + bytes + position * bytes / positions;
        for (size_t i = 0; i < count; ++i) rows[i] = inputs + position * input_step_ + i * words;
        SumRows(machine_, Operand::kI16, std::span(rows).first(count), tile, bytes / positions);
      }
      TransformOutputs(products, first, count, panel, requantization, y);
    }
  });
}

}  // namespace tenon::cpu
