#include "plugins/cpu/compute/packing.h"

#include <array>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

namespace tenon::cpu {
namespace {

constexpr size_t kMaxPanelColumns = kMaxTileVectors * kMaxLanes;

void PackFloatPanel(const Machine& machine, const Panels& panels, const Panels::Panel& panel,
                    const float* matrix, MatrixOrder order, const float* column_scales,
                    float* packed) {
  const size_t first_column = panel.group * panels.columns + panel.column;
  const size_t depth = panels.taps * panels.channels;
  const float* scales = OffsetOrNull(column_scales, first_column);
  if (panel.columns != panel.width) std::fill_n(packed, depth * panel.width, 0.0F);
  const auto put = [&](const float* row, size_t index) {
    if (scales != nullptr) {
      machine.binary(Binary::kMul)(row, scales, packed + index * panel.width, panel.columns);
    } else {
      std::copy_n(row, panel.columns, packed + index * panel.width);
    }
  };
  if (!order.transposed) {
    for (size_t k = 0; k < depth; ++k) put(matrix + k * order.stride + first_column, k);
    return;
  }
  const float* source = matrix + first_column * order.stride;
  if (panels.taps == 1 && scales == nullptr) {
    machine.rows.transpose(source, order.stride, panel.columns, depth, packed, panel.width);
    return;
  }
  constexpr size_t kRows = 64;
  std::array<float, kRows * kMaxPanelColumns> block;
  for (size_t first = 0; first < depth; first += kRows) {
    const size_t rows = std::min(kRows, depth - first);
    machine.rows.transpose(source + first, order.stride, panel.columns, rows, block.data(),
                           kMaxPanelColumns);
    for (size_t k = first; k < first + rows; ++k) {
      put(&block[(k - first) * kMaxPanelColumns],
          k % panels.taps * panels.channels + k / panels.taps);
    }
  }
}

void PairChannels(const Machine& machine, const Panels& panels, size_t width, const float* plain,
                  Word* packed) {
  static constexpr std::array<float, kMaxPanelColumns> kZeros{};
  for (size_t tap = 0; tap < panels.taps; ++tap) {
    for (size_t channel = 0; channel < panels.channels; channel += 2, packed += width) {
      const float* even = plain + (tap * panels.channels + channel) * width;
      const float* odd = channel + 1 < panels.channels ? even + width : kZeros.data();
      machine.rows.to_bf16_pairs(even, odd, packed, width);
    }
  }
}

// Calls `visit(column in the panel, tap, channel, weight)` for each weight of a panel.
template <typename Visit>
void ForWeights(const Panels& panels, const Panels::Panel& panel, const IntegerMatrix& matrix,
                const Visit& visit) {
  const size_t first = panel.group * panels.columns + panel.column;
  const size_t column_step = matrix.order.transposed ? matrix.order.stride : 1;
  const size_t row_step = matrix.order.transposed ? 1 : matrix.order.stride;
  for (size_t channel = 0; channel < panels.channels; ++channel) {
    for (size_t tap = 0; tap < panels.taps; ++tap) {
      const size_t row = (channel * panels.taps + tap) * row_step;
      for (size_t column = 0; column < panel.columns; ++column) {
        visit(column, tap, channel,
              matrix.At(row + (first + column) * column_step) - matrix.zero_points[first + column]);
      }
    }
  }
}

template <typename Element>
void PackIntegerPanel(const Panels& panels, const Panels::Panel& panel, const IntegerMatrix& matrix,
                      Word* packed) {
  constexpr size_t kPerWord = sizeof(Word) / sizeof(Element);
  auto* bytes = reinterpret_cast<std::byte*>(packed + panel.offset);
  std::memset(bytes, 0, panels.depth() * panel.width * sizeof(Word));
  std::array<uint32_t, kMaxPanelColumns> sums{};
  const size_t channel_words = panels.channel_words();
  ForWeights(panels, panel, matrix, [&](size_t column, size_t tap, size_t channel, int32_t weight) {
    const size_t word = (tap * channel_words + channel / kPerWord) * panel.width + column;
    const auto element = static_cast<Element>(weight);
    std::memcpy(bytes + (word * kPerWord + channel % kPerWord) * sizeof(element), &element,
                sizeof(element));
    sums[column] += static_cast<uint32_t>(weight);
  });
  std::memcpy(packed + panels.words() + panel.group * panels.columns + panel.column, sums.data(),
              panel.columns * sizeof(Word));
}

// Whether each two weights that Operand::kI8Pairs adds are bytes whose sum of products with any
// unsigned bytes fits 16 bits. So it is for weights of 7 bits.
bool PairsCannotSaturate(const Panels& panels, const IntegerMatrix& matrix) {
  constexpr int32_t kLargestSum = INT16_MAX / UINT8_MAX;
  bool fits = true;
  std::vector<int32_t> before(panels.taps * panels.panel_columns);  // Of the channel before.
  for (size_t i = 0; fits && i < panels.groups * panels.per_group(); ++i) {
    ForWeights(
        panels, panels[i], matrix, [&](size_t column, size_t tap, size_t channel, int32_t weight) {
          const int32_t other = std::exchange(before[tap * panels.panel_columns + column], weight);
          fits = fits && weight >= INT8_MIN && weight <= INT8_MAX &&
                 (channel % 2 == 0 || std::abs(weight + other) <= kLargestSum);
        });
  }
  return fits;
}

}  // namespace

void PackFloats(const Machine& machine, const Workers& workers, const Panels& panels,
                const float* matrix, MatrixOrder order, const float* column_scales, Word* packed) {
  const size_t panel_floats = panels.taps * panels.channels * panels.panel_columns;
  const bool narrow = panels.operand == Operand::kBf16;
  workers.Split(
      panels.groups * panels.per_group(), panel_floats, [&](size_t i, size_t end, size_t) {
        std::vector<float> plain(narrow ? panel_floats : 0);
        for (; i < end; ++i) {
          const Panels::Panel panel = panels[i];
          PackFloatPanel(machine, panels, panel, matrix, order, column_scales,
                         narrow ? plain.data() : packed + panel.offset);
          if (narrow)
            PairChannels(machine, panels, panel.width, plain.data(), packed + panel.offset);
        }
      });
}

Operand IntegerOperand(const Machine& machine, const Panels& panels, const IntegerMatrix& matrix) {
  if (!machine.isa.int8_dot) {
    const bool has_pairs = machine.tiles.multiply[static_cast<size_t>(Operand::kI8Pairs)][0][0];
    return has_pairs && PairsCannotSaturate(panels, matrix) ? Operand::kI8Pairs : Operand::kI16;
  }
  const int32_t centre = matrix.is_signed ? 0 : 128;
  if (std::ranges::all_of(matrix.zero_points, [&](int32_t point) { return point == centre; })) {
    return Operand::kI8;
  }
  bool fits = true;
  for (size_t i = 0; fits && i < panels.groups * panels.per_group(); ++i) {
    ForWeights(panels, panels[i], matrix, [&](size_t, size_t, size_t, int32_t weight) {
      fits = fits && weight >= INT8_MIN && weight <= INT8_MAX;
    });
  }
  return fits ? Operand::kI8 : Operand::kI16;
}

// Tiles read the sums in whole vectors, hence the padding.
size_t PackedIntegerWords(const Panels& panels) {
  return panels.words() + panels.groups * panels.columns + panels.lanes;
}

void PackIntegers(const Workers& workers, const Panels& panels, const IntegerMatrix& matrix,
                  Word* packed) {
  std::fill(packed + panels.words(), packed + PackedIntegerWords(panels), 0.0F);
  const auto pack =
      panels.operand == Operand::kI16 ? PackIntegerPanel<int16_t> : PackIntegerPanel<int8_t>;
  workers.Split(panels.groups * panels.per_group(), panels.depth() * panels.panel_columns,
                [&](size_t i, size_t end, size_t) {
                  for (; i < end; ++i) pack(panels, panels[i], matrix, packed);
                });
}

}  // namespace tenon::cpu
