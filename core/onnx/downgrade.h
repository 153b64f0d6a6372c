// For the export: finds the oldest opset in which a node can be written, and its form there.
#ifndef TENON_CORE_ONNX_DOWNGRADE_H_
#define TENON_CORE_ONNX_DOWNGRADE_H_

#include "core/ops/op_def.h"

namespace tenon::core {

// Before it, ops broadcast by other rules, and ONNX Runtime does not run them.
inline constexpr int kFirstSavedOpset = 7;

// `node` has an op of ONNX's default domain. It fits every later opset too, unless it is withdrawn
// there. Bodies are not read.
int LowestOpset(const Graph& graph, const Node& node);

// The first opset that took something away from an op.
inline constexpr int kFirstWithdrawingOpset = 28;
// Whether the node uses something that `opset` no longer allows. It then has a decomposition.
bool IsWithdrawn(const Graph& graph, const Node& node, int opset);

// The node with the inputs and attributes of `opset`, which is at least its lowest.
Node Downgraded(const Graph& graph, Node node, int opset);

}  // namespace tenon::core

#endif  // TENON_CORE_ONNX_DOWNGRADE_H_
