// Reads the edges of quantised groups: QuantizeLinear and DequantizeLinear nodes, and the values
// between nodes. The passes that move and group those nodes share it.
#ifndef TENON_CORE_PASSES_QUANTIZED_EDGES_H_
#define TENON_CORE_PASSES_QUANTIZED_EDGES_H_

#include <optional>
#include <span>
#include <vector>

#include "core/graph/quantized_group.h"
#include "core/ops/op_def.h"

namespace tenon::core {

inline bool IsQuantize(const Node& node) { return node.op->name == "QuantizeLinear"; }
inline bool IsDequantize(const Node& node) { return node.op->name == "DequantizeLinear"; }

// A snapshot of who produces and who reads each value. It holds until the graph's nodes change.
class Edges {
 public:
  // `largest` has the graph's types at the largest shapes, by value, or is empty.
  Edges(Graph& graph, std::vector<TypeSpec>& largest);

  Graph& graph() const { return graph_; }
  const Tensor& constant(ValueId id) const { return graph_.values[id].constant; }
  NodeId IdOf(const Node& node) const { return static_cast<NodeId>(&node - graph_.nodes.data()); }

  // These give null where there is none, and take kNone too.
  const Node* Producer(ValueId id) const;
  // The one node that needs the value, if the graph's outputs do not.
  const Node* SoleReader(ValueId id) const;
  std::span<const NodeId> Readers(ValueId id) const;

  // The quantisation of `integers`, with a scale and a zero point as ONNX's ops have them. Empty
  // unless the scale is f32 and the integers are integers.
  Quantization Read(ValueId integers, ValueId scale, ValueId zero_point, int64_t axis = 0,
                    int64_t block_size = 0) const;
  // The same for a QuantizeLinear or DequantizeLinear in f32. Empty for any other node, and null.
  Quantization Read(const Node* node) const;
  // Whether its scales and zero points are constant, and any scale but a block's is positive.
  bool IsStatic(const Quantization& quantization) const;
  // Whether it is also one scale, for integers of 8 or 16 bits.
  bool IsActivation(const Quantization& quantization) const;
  // For two such.
  bool AreEqual(const Quantization& a, const Quantization& b) const;
  // The integer nearest to a real number, for such a quantisation.
  int32_t Quantize(const Quantization& quantization, double real) const;
  // Whether the node is a Relu, or a Clip with constant bounds that are numbers.
  bool IsConstantClamp(const Node* node) const;

  // A new value with the name and shape of another.
  ValueId AddLike(ValueId like, DType dtype) const;

 private:
  Graph& graph_;
  std::vector<TypeSpec>& largest_;
  std::vector<NodeId> producers_;
  std::vector<absl::InlinedVector<NodeId, 2>> readers_;  // Each once.
  std::vector<bool> is_output_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_QUANTIZED_EDGES_H_
