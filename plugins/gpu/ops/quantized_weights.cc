#include "plugins/gpu/ops/quantized_weights.h"

#include <algorithm>
#include <bit>
#include <string>

namespace tenon::gpu {
namespace {

bool IsTable(const Node& node) { return node.op() == "tenon.QuantizedGather"; }

}  // namespace

QuantizedWeights::QuantizedWeights(const Node& node)
    : value_(node.input(IsTable(node) ? 0 : 1)),
      steps_(node.input_quantization(IsTable(node) ? 0 : 1)),
      column_axis_(IsTable(node) || node.attributes().Int("transB") != 0 ? 0 : 1) {}

void QuantizedWeights::Accept(const Limits& limits) const {
  if (!steps_ || !value_.is_constant() || value_.rank() != 2 || value_.count() == 0)
    sdk::Decline("its weights are not a constant matrix");
  if (steps_.axis() == (steps_.block_size() > 0 ? column_axis_ : 1 - column_axis_))
    sdk::Decline("its scales vary along the other axis");
  if (steps_.block_size() % kCellDepth != 0 && steps_.block_size() < depth())
    sdk::Decline("its blocks are not a multiple of " + std::to_string(kCellDepth) + " weights");
  if (CountWords(1) > std::min(limits.max_buffer_bytes / 4, kMaxElements))
    sdk::Decline("a column of its weights is too long for one buffer");
}

int QuantizedWeights::bias() const {
  return Contains(DTypes(TN_I8, TN_I4, TN_I2), value_.dtype()) ? 1 << (bits() - 1) : 0;
}

int64_t QuantizedWeights::CountCells(int64_t columns) const {
  return sdk::RoundUp(columns, kCellColumns) * sdk::CeilDiv(depth(), kCellDepth);
}

int64_t QuantizedWeights::CountWords(int64_t columns) const {
  return CountCells(columns) * (bits() + (has_zero_points() ? 2 : 1));
}

void QuantizedWeights::Fill(int64_t first, int64_t count, uint32_t* words) const {
  const DType dtype = value_.dtype();
  const void* weights = value_.Read();
  const auto* scales = steps_.scales().Read<float>();
  const void* zero_points = has_zero_points() ? steps_.zero_points().Read() : nullptr;
  const int64_t depth = this->depth();
  const int64_t columns = this->columns();
  const int bits = this->bits();
  const int bias = this->bias();
  const int64_t block = steps_.block_size() > 0 ? steps_.block_size() : depth;
  // Where an element lies in the weights or the scales, which have `length` along the depth.
  const auto place = [&](int64_t column, int64_t k, int64_t length) {
    return column_axis_ == 0 ? column * length + k : k * columns + column;
  };
  const int64_t cells = CountCells(count);
  const int64_t parts = sdk::CeilDiv(depth, kCellDepth);
  std::fill_n(words, CountWords(count), 0);
  for (int64_t cell = 0; cell < cells; ++cell) {
    const int64_t column = first + cell / kCellColumns / parts * kCellColumns + cell % kCellColumns;
    if (column >= first + count) continue;
    const int64_t top = cell / kCellColumns % parts * kCellDepth;
    for (int k = 0; k < kCellDepth && top + k < depth; ++k) {
      const int64_t weight = LoadInt(dtype, weights, place(column, top + k, depth)) + bias;
      words[cell * bits + k * bits / 32] |= static_cast<uint32_t>(weight)
                                            << (k % 4 * 8 + (bits == 4 ? k & 4 : 0));
    }
    const int64_t step =
        steps_.axis() < 0 ? 0 : place(column, top / block, sdk::CeilDiv(depth, block));
    words[cells * bits + cell] = std::bit_cast<uint32_t>(scales[step]);
    if (zero_points == nullptr) continue;
    const auto zero_point = static_cast<float>(LoadInt(dtype, zero_points, step) + bias);
    words[cells * (bits + 1) + cell] = std::bit_cast<uint32_t>(zero_point);
  }
}

std::vector<Piece> QuantizedWeights::Store(const sdk::Creating& creating,
                                           const Limits& limits) const {
  const int64_t most =
      std::min(limits.max_buffer_bytes / 4, kMaxElements) / CountWords(1) * kCellColumns;
  std::vector<Piece> pieces;
  for (int64_t first = 0; first < columns(); first += most) {
    const int64_t count = std::min(most, columns() - first);
    const std::string tag = "cells of axis " + std::to_string(column_axis_) + " in blocks of " +
                            std::to_string(steps_.block_size()) + " from " + std::to_string(first);
    const sdk::Arg stored = creating.StoreWeight(
        {value_, steps_.scales(), steps_.zero_points()}, tag, ByteSize(TN_U32, CountWords(count)),
        [&](void* to) { Fill(first, count, static_cast<uint32_t*>(to)); });
    pieces.push_back({{Operand::Source::kStored, TN_U32, 0, stored.buffer()}, first, count});
  }
  return pieces;
}

}  // namespace tenon::gpu
