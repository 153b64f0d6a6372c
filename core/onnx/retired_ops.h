// For the import: ops that files have in ONNX's own domain although no current opset does. They are
// ONNX's retired experimental ops, and a few that ONNX Runtime put there. retired_ops.graph defines
// each as standard ops, which is all that a graph ever holds of it.
#ifndef TENON_CORE_ONNX_RETIRED_OPS_H_
#define TENON_CORE_ONNX_RETIRED_OPS_H_

#include <cstdint>
#include <string_view>

#include "core/ops/registry.h"

namespace tenon::core {

// Whether `op`, in a model of `opset`, is one of them.
bool IsRetired(std::string_view op, int64_t opset);

// Adds the standard nodes that compute what `node` does as that op. `node.op` is not read.
Status AddRetired(Graph& graph, std::string_view op, Node node, const OpRegistry& registry);

}  // namespace tenon::core

#endif  // TENON_CORE_ONNX_RETIRED_OPS_H_
