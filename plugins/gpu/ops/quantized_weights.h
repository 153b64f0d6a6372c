// Quantised weights as the shaders read them: in the cells of shaders/interface.inc. Where a model
// has one matrix as a product's weights and as a table of embeddings, both read the same memory.
#ifndef TENON_PLUGINS_GPU_OPS_QUANTIZED_WEIGHTS_H_
#define TENON_PLUGINS_GPU_OPS_QUANTIZED_WEIGHTS_H_

#include <cstdint>
#include <vector>

#include "plugins/gpu/lowering.h"

namespace tenon::gpu {

// A matrix whose columns are a product's results, or a table's entries.
class QuantizedWeights {
 public:
  // Of a quantised MatMul, Gemm or Gather.
  explicit QuantizedWeights(const Node& node);

  // Declines weights that cells cannot hold.
  void Accept(const Limits& limits) const;
  // Each piece holds as many whole panels as one buffer can.
  std::vector<Piece> Store(const sdk::Creating& creating, const Limits& limits) const;

  Value value() const { return value_; }
  int64_t depth() const { return value_.dim(1 - column_axis_); }
  int64_t columns() const { return value_.dim(column_axis_); }
  int bits() const { return DTypeBits(value_.dtype()) > 4 ? 8 : 4; }
  bool has_zero_points() const { return static_cast<bool>(steps_.zero_points()); }
  // What is added to make the weights unsigned, and so their zero point if they have no other.
  int bias() const;
  int64_t CountCells(int64_t columns) const;

 private:
  int64_t CountWords(int64_t columns) const;
  void Fill(int64_t first, int64_t count, uint32_t* words) const;

  Value value_;
  sdk::Quantization steps_;
  int column_axis_;
};

}  // namespace tenon::gpu

#endif  // TENON_PLUGINS_GPU_OPS_QUANTIZED_WEIGHTS_H_
