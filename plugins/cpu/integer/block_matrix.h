// A matrix of 4-bit or 8-bit weights with a scale for each block, which stays that small in memory:
// how it is packed, multiplied by floats, and read as a table of embeddings.

#ifndef TENON_PLUGINS_CPU_INTEGER_BLOCK_MATRIX_H_
#define TENON_PLUGINS_CPU_INTEGER_BLOCK_MATRIX_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "plugins/cpu/compute/machine.h"

namespace tenon::cpu {

// Integers of 2, 4 or 8 bits as ONNX stores them, with the first of a byte in its lowest bits.
struct SmallIntegers {
  // Plus half the range if they are signed, which leaves every difference as it is.
  uint32_t Unsigned(size_t index) const {
    const uint32_t field = data != nullptr ? data[index * bits / 8] >> (index * bits % 8) : 0;
    return (field ^ (is_signed ? 1U << (bits - 1) : 0U)) & ((1U << bits) - 1);
  }

  const uint8_t* data = nullptr;  // Null stands for zeros.
  size_t bits = 8;
  bool is_signed = false;
};

// A matrix as a model has it. The steps lead from an element's column, and from its row or block.
struct BlockSource {
  SmallIntegers weights;
  size_t column_step = 0;
  size_t row_step = 0;
  const float* scales = nullptr;
  SmallIntegers zero_points;  // Laid out like the scales.
  size_t scale_column_step = 0;
  size_t scale_block_step = 0;
};

class BlockMatrix {
 public:
  // It has `depth` rows, which a product sums over. `zero_point` is unsigned, and is given if all
  // blocks have the same.
  BlockMatrix(const Machine& machine, size_t depth, size_t columns, size_t block_size, size_t bits,
              std::optional<uint8_t> zero_point);

  size_t bytes() const;
  void Pack(const Workers& workers, const BlockSource& source, void* packed) const;

  // Whether `rounds` may be true below: the rows are then first rounded to bytes.
  bool CanRound() const { return routines_.round != nullptr; }
  size_t ScratchBytes(size_t rows, bool rounds, size_t threads) const;
  // y = x * matrix + bias, unless that is null.
  void Multiply(const Workers& workers, const float* x, size_t rows, const void* packed,
                const float* bias, bool rounds, float* y, void* scratch) const;

  // The real numbers of one column.
  void ReadColumn(const void* packed, size_t column, float* y) const;

 private:
  struct Product;

  size_t panels() const { return DivideUp(columns_, lanes_); }
  size_t groups() const { return blocks_ * groups_per_block_; }
  size_t padded_depth() const { return groups() * kGroupSize; }
  size_t block_words() const { return (groups_per_block_ * bits_ + 1) * lanes_; }
  size_t panel_words() const { return blocks_ * block_words(); }
  BlockPanel PanelAt(const void* packed, size_t index) const;
  void MoveToNext(BlockPanel& panel) const {
    panel.words += panel_words();
    panel.zero_points += blocks_ * panel.zero_point_step;
  }
  uint32_t WordAt(const BlockSource& source, size_t column, size_t row, size_t end) const;
  void PackColumn(const BlockSource& source, size_t column, void* packed) const;
  // The row with zeros wherever the panels have padding: itself, or a copy in `spare`.
  const float* Padded(const float* row, float* spare) const;
  void MultiplyRounded(const Workers& workers, const Product& product) const;
  void MultiplyRoundedRow(const Product& product, const RoundedGroup* row, size_t begin,
                          size_t end) const;
  void MultiplyFewRows(const Workers& workers, const Product& product) const;
  void MultiplyExpanded(const Workers& workers, const Product& product) const;

  const Machine& machine_;
  const BlockRoutines& routines_;
  size_t lanes_;
  size_t depth_;
  size_t columns_;
  size_t block_size_;
  size_t bits_;
  size_t blocks_;
  size_t groups_per_block_;
  bool has_zero_points_;  // They follow the last panel, a byte for each block and column.
  std::array<uint8_t, kMaxLanes> same_zero_points_{};
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_INTEGER_BLOCK_MATRIX_H_
