#include "core/passes/scales.h"

#include <cmath>
#include <cstring>

#include "core/ops/op_def.h"
#include "core/passes/quantized/edges.h"

namespace tenon::core {
namespace {

// Quick, since a language model has millions of scales.
bool AreFiniteFloats(const Tensor& scales) {
  if (scales.dtype() != TN_F32) return false;
  bool are_finite = true;
  for (int64_t i = 0, count = scales.count(); i < count; ++i) {
    float scale = 0;
    std::memcpy(&scale, static_cast<const char*>(scales.data()) + i * sizeof scale, sizeof scale);
    are_finite &= std::isfinite(scale);
  }
  return are_finite;
}

}  // namespace

Status CheckScales(const Graph& graph) {
  for (const Node& node : graph.nodes) {
    for (const auto& body : node.bodies) TN_RETURN_IF_ERROR(CheckScales(*body));
    const std::string& op = node.op->name;
    if (!IsQuantize(node) && !IsDequantize(node) && op != "QLinearConv" && op != "QLinearMatMul")
      continue;
    const bool may_be_zero = IsDequantize(node) && node.attributes.view().Int("block_size") > 0;
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      const std::string& name = node.op->input(input).name;
      if (node.inputs[input] == kNone || !name.ends_with("scale")) continue;
      const Tensor& scales = graph.values[node.inputs[input]].constant;
      const int64_t count = scales ? scales.count() : 0;
      if (may_be_zero && AreFiniteFloats(scales)) continue;
      for (int64_t i = 0; i < count; ++i) {
        const double scale = scales.DoubleAt(i);
        if (std::isfinite(scale) && (scale != 0 || may_be_zero)) continue;
        return Invalid(Describe(graph, node), ": ", count > 1 ? Cat("element ", i, " of ") : "",
                       "its ", name, " is ", scale, ", but a scale must be finite and not zero");
      }
    }
  }
  return Ok();
}

}  // namespace tenon::core
