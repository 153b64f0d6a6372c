// A quantised node: one node, with integer operands, that stands for a group of a model's nodes,
// such as DequantizeLinear, Conv and QuantizeLinear. Such nodes exist only from placement on.
// core/passes/quantized/groups.h makes them, and docs/plugin-quantized.md is what a plugin sees.
#ifndef TENON_CORE_GRAPH_QUANTIZED_GROUP_H_
#define TENON_CORE_GRAPH_QUANTIZED_GROUP_H_

#include <cstdint>
#include <vector>

#include "core/graph/graph.h"

namespace tenon::core {

// How a tensor's integers stand for real numbers: (integer - zero_point) * scale. See
// tn_quantization.
struct Quantization {
  DType dtype = 0;  // Of the integers. 0 for a tensor that is not quantised.
  ValueId scale = kNone;
  ValueId zero_point = kNone;  // kNone for zeros.
  int32_t axis = kNone;        // kNone if there is one scale.
  int64_t block_size = 0;
  int32_t min = 0;
  int32_t max = 0;

  explicit operator bool() const { return dtype != 0; }
};

struct QuantizedGroup {
  // The nodes that it replaced, in order. They are its meaning and its decomposition. Nothing else
  // reads the values between them.
  std::vector<Node> members;
  // The same op on real numbers, for inference and for claims of the op's earlier versions.
  Node real;
  // For each input and output of `real`. Both are empty where the op only moves data: the node is
  // then the ordinary op, on integers.
  std::vector<Quantization> inputs;
  std::vector<Quantization> outputs;
};

// Whether the node has one of the ops `tenon.Quantized...`, which only a claim of that name takes.
inline bool HasQuantizedOp(const Node& node) {
  return node.quantized != nullptr && !node.quantized->outputs.empty();
}

}  // namespace tenon::core

#endif  // TENON_CORE_GRAPH_QUANTIZED_GROUP_H_
