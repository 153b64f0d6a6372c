#include "plugins/cpu/compute/winograd.h"

#include <algorithm>
#include <bit>

namespace tenon::cpu {
namespace {

// The most unsafe tiles that are multiplied together.
constexpr size_t kDirectBlock = 6;
constexpr size_t kTileOutputs = kWinogradOutput * kWinogradOutput;

size_t TilesAlong(const Axis& axis) { return DivideUp(axis.output, kWinogradOutput); }
size_t CountTiles(const Window& window) {
  return window.batch * TilesAlong(window.height) * TilesAlong(window.width);
}

}  // namespace

bool Winograd::Pays(const Window& window, const Panels& panels) {
  const auto fits = [](const Axis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!fits(window.height) || !fits(window.width)) return false;
  // What each transform costs, measured in multiply-adds.
  constexpr size_t kFilter = 150;
  constexpr size_t kInput = 250;
  constexpr size_t kOutput = 250;
  const size_t tiles = CountTiles(window);
  const size_t pairs = panels.channels * panels.columns;
  return (kWinogradPositions * tiles + kFilter) * pairs +
             tiles * (kInput * panels.channels + kOutput * panels.columns) <
         panels.taps * window.output_pixels() * pairs;
}

Winograd::Winograd(const Machine& machine, const Window& window, const Panels& panels,
                   const WinogradGuard& guard, size_t threads)
    : machine_(machine),
      window_(window),
      panels_(panels),
      guard_(guard),
      tiles_(CountTiles(window)),
      zeros_(panels.channels) {
  const size_t filter_bytes = kWinogradPositions * panels.channels * panels.columns * sizeof(float);
  by_tiles_ = tiles_ > 6 * kTileRows && filter_bytes <= 4 * machine.l2_bytes;
  const size_t most = (by_tiles_ ? 3 : 8) * kTileRows;
  block_ = DivideUp(tiles_, DivideUp(tiles_, most));
  filter_channels_ = std::bit_floor(std::min<size_t>(
      64, machine.l2_bytes * 2 / 3 / (kWinogradPositions * panels.panel_columns * sizeof(float))));
  input_step_ = PositionStep(block_ * panels.channels);
  filter_step_ = PositionStep(by_tiles_ ? panels.channels * panels.columns
                                        : filter_channels_ * panels.panel_columns);
  product_step_ = PositionStep(block_ * panels.panel_columns);
  shared_words_ = kWinogradPositions * (by_tiles_ ? filter_step_ : input_step_);
  own_words_ = kWinogradPositions * (product_step_ + (by_tiles_ ? input_step_ : filter_step_));
  flag_words_ = RoundUp(DivideUp(tiles_, sizeof(Word)), kMaxLanes);
  const size_t direct_words =
      std::min(kDirectBlock, tiles_ / 2) *
      (kWinogradPositions * panels.channels + kTileOutputs * panels.columns);
  work_words_ = std::max({shared_words_ + threads * own_words_, direct_words,
                          window.input_pixels() * sizeof(Range) / sizeof(Word)});
}

bool Winograd::Run(const Workers& workers, const float* x, const Word* packed,
                   const Epilogue& epilogue, float* y, float* scratch) const {
  auto* const unsafe = reinterpret_cast<uint8_t*>(scratch);
  scratch += flag_words_;
  size_t left = FindUnsafe(workers, x, unsafe, scratch);
  if (left > tiles_ / 2) return false;
  if (by_tiles_) {
    RunByTiles(workers, x, packed, epilogue, unsafe, y, scratch);
  } else {
    RunByPanels(workers, x, packed, epilogue, unsafe, y, scratch);
  }
  std::array<size_t, kDirectBlock> block{};
  for (size_t tile = 0, count = 0; left > 0; ++tile) {
    if (unsafe[tile] == 0) continue;
    block[count++] = tile;
    if (--left > 0 && count < block.size()) continue;
    RunDirectly(workers, x, packed, epilogue, std::span(block).first(count), y, scratch);
    count = 0;
  }
  return true;
}

Winograd::Place Winograd::Locate(size_t tile) const {
  const size_t across = TilesAlong(window_.width);
  const size_t down = TilesAlong(window_.height);
  return {tile / across / down, tile / across % down * kWinogradOutput,
          tile % across * kWinogradOutput};
}

size_t Winograd::FindUnsafe(const Workers& workers, const float* x, uint8_t* unsafe,
                            float* scratch) const {
  const Axis& height = window_.height;
  const Axis& width = window_.width;
  auto* const strengths = reinterpret_cast<Range*>(scratch);
  workers.Split(window_.input_pixels(), panels_.channels, [&](size_t at, size_t end, size_t) {
    guard_.Measure(machine_, x + at * panels_.channels, end - at, strengths + at);
  });
  // The part of a tile's six pixels along an axis that lies in the image.
  const auto inside = [](const Axis& axis, size_t start) -> Axis::Taps {
    const size_t end = axis.pad_before + axis.input;
    const size_t first = std::clamp(start, axis.pad_before, end);
    return {first - axis.pad_before, std::clamp(start + kWinogradInput, first, end) - first};
  };
  workers.Split(tiles_, kWinogradPositions, [&](size_t tile, size_t end, size_t) {
    for (; tile < end; ++tile) {
      const Place place = Locate(tile);
      const Axis::Taps rows = inside(height, place.y);
      const Axis::Taps columns = inside(width, place.x);
      const size_t at = (place.image * height.input + rows.first) * width.input + columns.first;
      unsafe[tile] =
          WinogradGuard::IsSafe(strengths + at, rows.count, columns.count, width.input) ? 0 : 1;
    }
  });
  return static_cast<size_t>(std::count(unsafe, unsafe + tiles_, 1));
}

std::array<const float*, kWinogradPositions> Winograd::PixelsOf(const float* x, size_t tile) const {
  const Axis& height = window_.height;
  const Axis& width = window_.width;
  const Place place = Locate(tile);
  std::array<const float*, kWinogradPositions> pixels{};
  for (size_t i = 0; i < kWinogradInput; ++i) {
    for (size_t j = 0; j < kWinogradInput; ++j) {
      // In the leading padding these wrap around, and so are out of range.
      const size_t row = place.y + i - height.pad_before;
      const size_t column = place.x + j - width.pad_before;
      pixels[i * kWinogradInput + j] =
          row < height.input && column < width.input
              ? x + ((place.image * height.input + row) * width.input + column) * panels_.channels
              : zeros_.data();
    }
  }
  return pixels;
}

void Winograd::TransformInput(const float* x, size_t tile, float* inputs) const {
  machine_.pixels.winograd_input(PixelsOf(x, tile), panels_.channels, inputs, input_step_);
}

// Copies each tile's pixels into a small image of its own, convolves those as a batch, and copies
// the results to their places.
void Winograd::RunDirectly(const Workers& workers, const float* x, const Word* packed,
                           const Epilogue& epilogue, std::span<const size_t> tiles, float* y,
                           float* scratch) const {
  const size_t channels = panels_.channels;
  const size_t columns = panels_.columns;
  const size_t height = window_.height.output;
  const size_t width = window_.width.output;
  float* results = scratch;
  for (const size_t tile : tiles) {
    for (const float* pixel : PixelsOf(x, tile)) results = std::copy_n(pixel, channels, results);
  }
  // Calls `visit(offset in y, the same in the results, count)` for each row of outputs.
  const auto for_rows = [&](const auto& visit) {
    for (size_t i = 0; i < tiles.size(); ++i) {
      const Place place = Locate(tiles[i]);
      for (size_t row = 0; row < std::min(kWinogradOutput, height - place.y); ++row) {
        visit(((place.image * height + place.y + row) * width + place.x) * columns,
              results + (i * kTileOutputs + row * kWinogradOutput) * columns,
              std::min(kWinogradOutput, width - place.x) * columns);
      }
    }
  };
  Epilogue in_scratch = epilogue;
  if (epilogue.addend != nullptr) {
    for_rows([&](size_t at, float* row, size_t count) {
      std::copy_n(epilogue.addend + at, count, row);
    });
    in_scratch.addend = results;
  }
  const size_t line = kWinogradInput * channels;
  const std::array<size_t, 3> segments = {0, line, 2 * line};
  const RowGrid rows{.count = tiles.size() * kTileOutputs,
                     .step = channels,
                     .per_line = kWinogradOutput,
                     .line_step = line,
                     .lines_per_image = kWinogradOutput,
                     .image_step = kWinogradPositions * channels,
                     .segments = segments};
  Gemm(machine_, workers, scratch, rows, panels_, packed, in_scratch, results, columns);
  for_rows([&](size_t at, const float* row, size_t count) { std::copy_n(row, count, y + at); });
}

void Winograd::TransformOutputs(const float* products, size_t first, size_t count,
                                const Panels::Panel& panel, const Epilogue& epilogue,
                                const uint8_t* unsafe, float* y) const {
  const size_t height = window_.height.output;
  const size_t width = window_.width.output;
  const Range clamp = ClampOf(epilogue.activation);
  for (size_t i = 0; i < count; ++i) {
    if (unsafe[first + i] != 0) continue;
    const Place place = Locate(first + i);
    const size_t at =
        ((place.image * height + place.y) * width + place.x) * panels_.columns + panel.column;
    const WinogradOutput output{.y = y + at,
                                .addend = OffsetOrNull(epilogue.addend, at),
                                .rows = std::min(kWinogradOutput, height - place.y),
                                .columns = std::min(kWinogradOutput, width - place.x),
                                .row_step = width * panels_.columns,
                                .column_step = panels_.columns,
                                .bias = OffsetOrNull(epilogue.bias, panel.column),
                                .low = clamp.low,
                                .high = clamp.high};
    machine_.pixels.winograd_output(products + i * panel.width, product_step_, panel.width, output);
    for (size_t row = 0; GoesBeyondClamp(epilogue.activation) && row < output.rows; ++row) {
      float* line = y + at + row * output.row_step;
      machine_.unary(epilogue.activation.kind)(line, line, panel.width, output.columns,
                                               output.column_step, epilogue.activation);
    }
  }
}

void Winograd::RunByTiles(const Workers& workers, const float* x, const Word* packed,
                          const Epilogue& epilogue, const uint8_t* unsafe, float* y,
                          float* scratch) const {
  const size_t channels = panels_.channels;
  float* const filters = scratch;
  workers.Split(panels_.per_group() * channels, kWinogradPositions * panels_.panel_columns,
                [&](size_t at, size_t end, size_t) {
                  while (at < end) {
                    const Panels::Panel panel = panels_[at / channels];
                    const size_t start = at % channels * panel.width;
                    const size_t run = std::min(end - at, channels - at % channels);
                    machine_.pixels.winograd_filter(
                        packed + panel.offset + start, channels * panel.width, run * panel.width,
                        filters + panel.column * channels + start, filter_step_);
                    at += run;
                  }
                });
  workers.Split(tiles_, channels * panels_.columns * 8, [&](size_t begin, size_t end, size_t part) {
    float* const products = scratch + shared_words_ + part * own_words_;
    float* const inputs = products + kWinogradPositions * product_step_;
    const size_t blocks = DivideUp(end - begin, block_);
    for (size_t block = 0; block < blocks; ++block) {
      const size_t first = begin + PieceStart(end - begin, blocks, block);
      const size_t count = begin + PieceStart(end - begin, blocks, block + 1) - first;
      for (size_t i = 0; i < count; ++i) TransformInput(x, first + i, inputs + i * channels);
      for (size_t p = 0; p < panels_.per_group(); ++p) {
        const Panels::Panel panel = panels_[p];
        Tile tile{.offsets = &kNoOffset,
                  .depth = channels,
                  .c_stride = panel.width,
                  .columns = panel.width};
        for (size_t position = 0; position < kWinogradPositions; ++position) {
          tile.b = filters + position * filter_step_ + panel.column * channels;
          tile.c = products + position * product_step_;
          tile.prefetch = reinterpret_cast<uintptr_t>(tile.b) + filter_step_ * sizeof(float);
          MultiplyRows(machine_, Operand::kF32, inputs + position * input_step_, {.step = channels},
                       0, count, tile, channels * panel.width * sizeof(float));
        }
        TransformOutputs(products, first, count, panel, epilogue, unsafe, y);
      }
    }
  });
}

void Winograd::MultiplyPanel(const float* inputs, size_t tiles, const Word* taps, size_t width,
                             float* products, float* filters) const {
  const size_t channels = panels_.channels;
  Tile tile{.offsets = &kNoOffset, .c_stride = width, .columns = width, .addend_stride = width};
  for (size_t k = 0; k < channels; k += filter_channels_) {
    tile.depth = std::min(filter_channels_, channels - k);
    machine_.pixels.winograd_filter(taps + k * width, channels * width, tile.depth * width, filters,
                                    filter_step_);
    // Each position prefetches a quarter of one tap of the filters that come next.
    const size_t next = k + tile.depth < channels ? k + tile.depth : panels_.taps * channels;
    const size_t quarter = filter_channels_ * width * sizeof(float) / 4;
    for (size_t position = 0; position < kWinogradPositions; ++position) {
      tile.b = filters + position * filter_step_;
      tile.c = products + position * product_step_;
      tile.addend = k > 0 ? tile.c : nullptr;
      tile.prefetch = reinterpret_cast<uintptr_t>(taps) + position % 4 * quarter +
                      (position / 4 * channels + next) * width * sizeof(float);
      MultiplyRows(machine_, Operand::kF32, inputs + position * input_step_ + k, {.step = channels},
                   0, tiles, tile, quarter);
    }
  }
}

void Winograd::RunByPanels(const Workers& workers, const float* x, const Word* packed,
                           const Epilogue& epilogue, const uint8_t* unsafe, float* y,
                           float* scratch) const {
  const size_t channels = panels_.channels;
  float* const inputs = scratch;
  for (size_t first = 0; first < tiles_; first += block_) {
    const size_t count = std::min(block_, tiles_ - first);
    workers.Split(count, kWinogradPositions * channels, [&](size_t i, size_t end, size_t) {
      for (; i < end; ++i) TransformInput(x, first + i, inputs + i * channels);
    });
    workers.Split(panels_.per_group(), panels_.depth() * panels_.panel_columns,
                  [&](size_t p, size_t end, size_t part) {
                    float* const products = scratch + shared_words_ + part * own_words_;
                    for (; p < end; ++p) {
                      const Panels::Panel panel = panels_[p];
                      MultiplyPanel(inputs, count, packed + panel.offset, panel.width, products,
                                    products + kWinogradPositions * product_step_);
                      TransformOutputs(products, first, count, panel, epilogue, unsafe, y);
                    }
                  });
  }
}

}  // namespace tenon::cpu
