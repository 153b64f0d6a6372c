#include "plugins/cpu/integer/block_matrix.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "plugins/cpu/compute/gemm.h"

namespace tenon::cpu {
namespace {

// With more rows of floats it pays to expand the weights, this many columns at a time.
constexpr size_t kFewRows = 3;
constexpr size_t kExpandedColumns = kMaxTileVectors * kMaxLanes;

// The four halves of bytes in the low 16 bits, each in a byte of its own.
uint32_t Spread(uint32_t halves) {
  halves &= 0xFFFFU;
  halves = (halves | halves << 8U) & 0x00FF00FFU;
  return (halves | halves << 4U) & 0x0F0F0F0FU;
}

}  // namespace

struct BlockMatrix::Product {
  const float* x;
  size_t rows;
  const void* packed;
  const float* bias;
  float* y;
  float* scratch;

  BlockSums SumsAt(size_t row, size_t column, size_t columns, size_t lanes) const {
    return {y + row * columns + column, columns, std::min(lanes, columns - column),
            OffsetOrNull(bias, column)};
  }
};

BlockMatrix::BlockMatrix(const Machine& machine, size_t depth, size_t columns, size_t block_size,
                         size_t bits, std::optional<uint8_t> zero_point)
    : machine_(machine),
      routines_(machine.blocks[bits <= 4 ? 0 : 1]),
      lanes_(machine.tiles.lanes),
      depth_(depth),
      columns_(columns),
      block_size_(std::min(block_size, depth)),
      bits_(bits <= 4 ? 4 : 8),
      blocks_(DivideUp(depth, block_size_)),
      groups_per_block_(DivideUp(block_size_, kGroupSize)),
      has_zero_points_(!zero_point) {
  same_zero_points_.fill(zero_point.value_or(0));
}

size_t BlockMatrix::bytes() const {
  return panels() * (panel_words() * sizeof(int32_t) + (has_zero_points_ ? blocks_ * lanes_ : 0));
}

BlockPanel BlockMatrix::PanelAt(const void* packed, size_t index) const {
  const auto* words = static_cast<const int32_t*>(packed);
  const auto* zero_points = reinterpret_cast<const uint8_t*>(words + panels() * panel_words());
  return {words + index * panel_words(), blocks_, groups_per_block_,
          has_zero_points_ ? zero_points + index * blocks_ * lanes_ : same_zero_points_.data(),
          has_zero_points_ ? lanes_ : 0};
}

// The weights from `row` on, as far as they are before `end`.
uint32_t BlockMatrix::WordAt(const BlockSource& source, size_t column, size_t row,
                             size_t end) const {
  const SmallIntegers& weights = source.weights;
  const size_t count = 32 / bits_;
  const size_t first = column * source.column_step + row * source.row_step;
  uint32_t word = 0;
  if (weights.bits == bits_ && source.row_step == 1 && row + count <= end &&
      first * bits_ % 8 == 0) {
    std::memcpy(&word, weights.data + first * bits_ / 8, sizeof word);
    if (weights.is_signed) word ^= bits_ == 4 ? 0x88888888U : 0x80808080U;
    return bits_ == 4 ? Spread(word) | Spread(word >> 16U) << 4U : word;
  }
  for (size_t i = 0; i < count && row + i < end; ++i)
    word |= weights.Unsigned(first + i * source.row_step) << (i % 4 * 8 + i / 4 * 4);
  return word;
}

void BlockMatrix::PackColumn(const BlockSource& source, size_t column, void* packed) const {
  const size_t panel = column / lanes_;
  uint32_t* word = static_cast<uint32_t*>(packed) + panel * panel_words() + column % lanes_;
  uint8_t* const zero_points =
      static_cast<uint8_t*>(packed) + panels() * panel_words() * sizeof(int32_t);
  const size_t read = std::min(column, columns_ - 1);  // The last panel is filled with copies.
  for (size_t block = 0; block < blocks_; ++block, word += lanes_) {
    const size_t begin = block * block_size_;
    const size_t end = std::min(begin + block_size_, depth_);
    for (size_t row = begin; row < begin + groups_per_block_ * kGroupSize; row += 32 / bits_) {
      *word = WordAt(source, read, row, end);
      word += lanes_;
    }
    const size_t at = read * source.scale_column_step + block * source.scale_block_step;
    *word = std::bit_cast<uint32_t>(source.scales[at]);
    if (has_zero_points_) {
      zero_points[(panel * blocks_ + block) * lanes_ + column % lanes_] =
          static_cast<uint8_t>(source.zero_points.Unsigned(at));
    }
  }
}

void BlockMatrix::Pack(const Workers& workers, const BlockSource& source, void* packed) const {
  workers.Split(panels(), depth_ * lanes_, [&](size_t begin, size_t end, size_t) {
    for (size_t column = begin * lanes_; column < end * lanes_; ++column)
      PackColumn(source, column, packed);
  });
}

void BlockMatrix::ReadColumn(const void* packed, size_t column, float* y) const {
  const BlockPanel panel = PanelAt(packed, column / lanes_);
  const size_t lane = column % lanes_;
  const size_t per_word = 32 / bits_;
  for (size_t block = 0; block < blocks_; ++block) {
    const int32_t* word = panel.words + block * block_words() + lane;
    const auto scale = std::bit_cast<float>(word[block_words() - lanes_]);
    const int32_t zero_point = panel.zero_points[block * panel.zero_point_step + lane];
    for (size_t left = std::min(block_size_, depth_ - block * block_size_); left > 0;
         word += lanes_) {
      for (size_t i = 0; i < per_word && left > 0; ++i, --left) {
        const int32_t weight = *word >> (i % 4 * 8 + i / 4 * 4) & ((1 << bits_) - 1);
        *y++ = static_cast<float>(weight - zero_point) * scale;
      }
    }
  }
}

const float* BlockMatrix::Padded(const float* row, float* spare) const {
  if (padded_depth() == depth_) return row;
  std::fill_n(spare, padded_depth(), 0.0F);
  for (size_t block = 0; block < blocks_; ++block) {
    std::copy(row + block * block_size_, row + std::min((block + 1) * block_size_, depth_),
              spare + block * groups_per_block_ * kGroupSize);
  }
  return spare;
}

size_t BlockMatrix::ScratchBytes(size_t rows, bool rounds, size_t threads) const {
  const size_t row_bytes = padded_depth() * sizeof(float);
  if (rounds) return threads * row_bytes + rows * groups() * sizeof(RoundedGroup);
  return threads * row_bytes * (rows <= kFewRows ? 1 : kExpandedColumns);
}

void BlockMatrix::Multiply(const Workers& workers, const float* x, size_t rows, const void* packed,
                           const float* bias, bool rounds, float* y, void* scratch) const {
  const Product product{x, rows, packed, bias, y, static_cast<float*>(scratch)};
  if (rounds) return MultiplyRounded(workers, product);
  rows <= kFewRows ? MultiplyFewRows(workers, product) : MultiplyExpanded(workers, product);
}

void BlockMatrix::MultiplyRounded(const Workers& workers, const Product& product) const {
  auto* const rounded =
      reinterpret_cast<RoundedGroup*>(product.scratch + workers.count() * padded_depth());
  workers.Split(product.rows, depth_, [&](size_t row, size_t end, size_t part) {
    for (; row < end; ++row) {
      routines_.round(Padded(product.x + row * depth_, product.scratch + part * padded_depth()),
                      rounded + row * groups(), groups());
    }
  });
  if (product.rows == 1) {
    return workers.Split(panels(), depth_ * lanes_ / 4, [&](size_t begin, size_t end, size_t) {
      MultiplyRoundedRow(product, rounded, begin, end);
    });
  }
  // A band of rows stays in the L2 cache while every panel passes by.
  const size_t tiles = DivideUp(product.rows, kBlockTileRows);
  const size_t tile_bytes = kBlockTileRows * groups() * sizeof(RoundedGroup);
  const size_t bands = std::min(tiles, DivideUp(tiles * tile_bytes, machine_.l2_bytes / 2));
  const size_t cost = depth_ * lanes_ / 4 * DivideUp(tiles, bands);
  const size_t count = panels();
  workers.Share(bands * count, cost, [&](size_t begin, size_t end, size_t) {
    for (size_t band = begin / count; band * count < end; ++band) {
      const size_t first = PieceStart(tiles, bands, band) * kBlockTileRows;
      const size_t last =
          std::min(PieceStart(tiles, bands, band + 1) * kBlockTileRows, product.rows);
      size_t index = std::max(begin, band * count) - band * count;
      BlockPanel panel = PanelAt(product.packed, index);
      for (; index < std::min(end - band * count, count); ++index) {
        for (size_t row = first; row < last; row += kBlockTileRows) {
          routines_.multiply_rounded[std::min(kBlockTileRows, last - row) - 1](
              rounded + row * groups(), panel,
              product.SumsAt(row, index * lanes_, columns_, lanes_));
        }
        MoveToNext(panel);
      }
    }
  });
}

void BlockMatrix::MultiplyRoundedRow(const Product& product, const RoundedGroup* row, size_t begin,
                                     size_t end) const {
  const size_t length = (end - begin) / kStreams;
  std::array<BlockPanel, kStreams> streams;
  std::array<BlockSums, kStreams> sums;
  for (size_t i = 0; i < kStreams; ++i) streams[i] = PanelAt(product.packed, begin + i * length);
  for (size_t step = 0; step < length; ++step) {
    for (size_t i = 0; i < kStreams; ++i)
      sums[i] = product.SumsAt(0, (begin + i * length + step) * lanes_, columns_, lanes_);
    routines_.multiply_streams(row, streams.data(), sums.data());
    for (BlockPanel& panel : streams) MoveToNext(panel);
  }
  for (size_t index = begin + kStreams * length; index < end; ++index) {
    routines_.multiply_rounded[0](row, PanelAt(product.packed, index),
                                  product.SumsAt(0, index * lanes_, columns_, lanes_));
  }
}

void BlockMatrix::MultiplyFewRows(const Workers& workers, const Product& product) const {
  workers.Split(panels(), depth_ * lanes_, [&](size_t begin, size_t end, size_t part) {
    for (size_t row = 0; row < product.rows; ++row) {
      const float* x = Padded(product.x + row * depth_, product.scratch + part * padded_depth());
      for (size_t index = begin; index < end; ++index) {
        routines_.multiply_row(x, PanelAt(product.packed, index),
                               product.SumsAt(row, index * lanes_, columns_, lanes_));
      }
    }
  });
}

void BlockMatrix::MultiplyExpanded(const Workers& workers, const Product& product) const {
  const size_t cost = depth_ * kExpandedColumns * DivideUp(product.rows, 4);
  workers.Share(
      DivideUp(columns_, kExpandedColumns), cost, [&](size_t begin, size_t end, size_t part) {
        float* const expanded = product.scratch + part * padded_depth() * kExpandedColumns;
        for (size_t first = begin * kExpandedColumns;
             first < std::min(end * kExpandedColumns, columns_); first += kExpandedColumns) {
          const Panels floats(machine_, depth_, std::min(kExpandedColumns, columns_ - first));
          for (size_t i = 0; i < floats.per_group(); ++i) {
            const Panels::Panel to = floats[i];
            // In order, so that each block overwrites the padding of the one before.
            for (size_t lane = 0; lane < to.width; lane += lanes_) {
              BlockPanel from = PanelAt(product.packed, (first + to.column + lane) / lanes_);
              from.blocks = 1;
              for (size_t row = 0; row < depth_; row += block_size_) {
                routines_.expand(from, expanded + to.offset + row * to.width + lane, to.width);
                from.words += block_words();
                from.zero_points += from.zero_point_step;
              }
            }
          }
          Gemm(machine_, {}, product.x, {.count = product.rows, .step = depth_}, floats, expanded,
               {.bias = OffsetOrNull(product.bias, first)}, product.y + first, columns_);
        }
      });
}

}  // namespace tenon::cpu
