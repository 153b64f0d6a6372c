#include "plugins/cpu/compute/winograd.h"

#include <algorithm>
#include <atomic>
#include <bit>

namespace tenon::cpu {
namespace {

size_t TilesAlong(const Axis& axis) { return DivideUp(axis.output, kWinogradOutput); }
size_t CountTiles(const Window& window) {
  return window.batch * TilesAlong(window.height) * TilesAlong(window.width);
}

// An odd number of cache lines, so that the 36 positions fall in different sets of the cache.
size_t PositionStep(size_t words) { return (DivideUp(words, kMaxLanes) | 1U) * kMaxLanes; }

}  // namespace

bool Winograd::Pays(const Window& window, const Panels& panels) {
  const auto fits = [](const Axis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!fits(window.height) || !fits(window.width) || panels.operand != Operand::kF32 ||
      panels.groups != 1 || panels.channels % panels.lanes != 0 ||
      panels.columns % panels.lanes != 0) {
    return false;
  }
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
                   size_t threads)
    : machine_(machine),
      window_(window),
      panels_(panels),
      threads_(threads),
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
}

bool Winograd::Run(const Workers& workers, const float* x, const Word* packed,
                   const Epilogue& epilogue, float* y, float* scratch) const {
  if (!Bounded(workers, x)) return false;
  if (by_tiles_) {
    RunByTiles(workers, x, packed, epilogue, y, scratch);
  } else {
    RunByPanels(workers, x, packed, epilogue, y, scratch);
  }
  return true;
}

Winograd::Place Winograd::Locate(size_t tile) const {
  const size_t across = TilesAlong(window_.width);
  const size_t down = TilesAlong(window_.height);
  return {tile / across / down, tile / across % down * kWinogradOutput,
          tile % across * kWinogradOutput};
}

bool Winograd::Bounded(const Workers& workers, const float* x) const {
  std::atomic<bool> bounded = true;
  workers.Split(window_.input_pixels() * panels_.channels, 1, [&](size_t at, size_t end, size_t) {
    if (!machine_.rows.bounded(x + at, end - at, kWinogradLimit)) bounded = false;
  });
  return bounded;
}

void Winograd::TransformInput(const float* x, size_t tile, float* inputs) const {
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
  machine_.pixels.winograd_input(pixels, panels_.channels, inputs, input_step_);
}

void Winograd::TransformOutputs(const float* products, size_t first, size_t count,
                                const Panels::Panel& panel, const Epilogue& epilogue,
                                float* y) const {
  const size_t height = window_.height.output;
  const size_t width = window_.width.output;
  const Range clamp = ClampOf(epilogue.activation);
  for (size_t i = 0; i < count; ++i) {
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
                          const Epilogue& epilogue, float* y, float* scratch) const {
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
        TransformOutputs(products, first, count, panel, epilogue, y);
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
                           const Epilogue& epilogue, float* y, float* scratch) const {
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
                      TransformOutputs(products, first, count, panel, epilogue, y);
                    }
                  });
  }
}

}  // namespace tenon::cpu
