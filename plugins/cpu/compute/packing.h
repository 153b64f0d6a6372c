// Puts the right-hand matrix of a product, or a convolution's filters, in the order tiles read it.

#ifndef TENON_PLUGINS_CPU_COMPUTE_PACKING_H_
#define TENON_PLUGINS_CPU_COMPUTE_PACKING_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "plugins/cpu/compute/machine.h"

namespace tenon::cpu {

// A packed matrix is [group][panel][tap][word of channels][column of the panel]. Each group's last
// panel may be narrower than the others; it is padded with zeros to a whole number of vectors.
struct Panels {
  Panels() = default;
  Panels(const Machine& machine, size_t rows, size_t width)
      : channels(rows),
        columns(width),
        lanes(machine.tiles.lanes),
        panel_columns(machine.tiles.panel_columns) {}

  size_t channel_words() const { return DivideUp(channels, ElementsPerWord(operand)); }
  size_t depth() const { return taps * channel_words(); }
  size_t per_group() const { return DivideUp(columns, panel_columns); }
  size_t words() const { return groups * depth() * RoundUp(columns, lanes); }

  struct Panel {
    size_t group;
    size_t column;   // The first, within the group.
    size_t columns;  // Without padding.
    size_t width;    // With it.
    size_t offset;   // In words.
  };
  Panel operator[](size_t index) const {
    const size_t group = index / per_group();
    const size_t column = index % per_group() * panel_columns;
    const size_t valid = std::min(panel_columns, columns - column);
    return {group, column, valid, RoundUp(valid, lanes),
            (group * RoundUp(columns, lanes) + column) * depth()};
  }

  Operand operand = Operand::kF32;
  size_t groups = 1;
  size_t taps = 1;
  size_t channels = 0;  // Of one group, like `columns`.
  size_t columns = 0;
  size_t lanes = 1;
  size_t panel_columns = 1;
  // For a matrix of floats with one tap: how many of its last rows a product leaves out.
  size_t unused_depth = 0;
};

// Where the elements of a matrix lie.
struct MatrixOrder {
  // True for [group][column][channel][tap], and false for [channel][column].
  bool transposed = false;
  size_t stride = 0;  // Between columns if transposed, else between channels.
};

// Packs as kF32 or kBf16, multiplying by `column_scales` unless it is null. Only kBf16 allocates.
void PackFloats(const Machine& machine, const Workers& workers, const Panels& panels,
                const float* matrix, MatrixOrder order, const float* column_scales, Word* packed);

// 8-bit weights, less their zero points.
struct IntegerMatrix {
  int32_t At(size_t index) const {
    const uint8_t byte = static_cast<const uint8_t*>(data)[index];
    return is_signed ? static_cast<int8_t>(byte) : byte;
  }

  const void* data = nullptr;
  bool is_signed = false;
  MatrixOrder order;
  std::span<const int32_t> zero_points;  // One for each column of each group.
};

// The fastest operand that holds `matrix` exactly.
Operand IntegerOperand(const Machine& machine, const Panels& panels, const IntegerMatrix& matrix);

// The packed matrix is followed by the sum of each column.
size_t PackedIntegerWords(const Panels& panels);
void PackIntegers(const Workers& workers, const Panels& panels, const IntegerMatrix& matrix,
                  Word* packed);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_PACKING_H_
