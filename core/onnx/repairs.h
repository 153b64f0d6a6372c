// For the import: nodes that bend ONNX's specification, but that ONNX Runtime runs and that have
// one sensible meaning. They are made standard here, so ops, plugins and saved files never see
// them.
#ifndef TENON_CORE_ONNX_REPAIRS_H_
#define TENON_CORE_ONNX_REPAIRS_H_

#include <cstdint>
#include <string_view>

#include "core/ops/registry.h"

namespace tenon::core {

// AddUpgraded or AddRetired, for a node that may need repairs first. A standard node is passed on
// as it is, and so is one whose fault has no repair, which those then report.
Status AddRepaired(Graph& graph, std::string_view op, int64_t opset, Node node,
                   const OpRegistry& registry);

}  // namespace tenon::core

#endif  // TENON_CORE_ONNX_REPAIRS_H_
