// For the import: brings a node of any opset to the newest form of its op, which is the only one
// that later layers know.
#ifndef TENON_CORE_ONNX_UPGRADE_H_
#define TENON_CORE_ONNX_UPGRADE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "core/ops/registry.h"

namespace tenon::core {

inline constexpr int kLastKnownOpset = 29;

// Empty if the op can be imported where the default domain has `opset`.
std::string WhyNotImported(std::string_view op, int64_t opset, const OpRegistry& registry);

// Adds nodes that compute what `node` does as the op `op` of `opset`. `node.op` is not read.
// `node.outputs` are new values; any that the op has since lost is left with no dtype.
Status AddUpgraded(Graph& graph, std::string_view op, int64_t opset, Node node,
                   const OpRegistry& registry);

// An attribute that became an input.
struct MovedAttribute {
  enum Form {
    kList,     // Integers, as i64[n].
    kScalar,   // An integer, as i64[].
    kSingle,   // An integer, as i64[1].
    kReals,    // Floats, as f32[n].
    kElement,  // A float, as a scalar of the first input's dtype.
  };
  std::string_view ops;
  int opset;  // The first that has the input.
  std::string_view name;
  size_t input;
  Form form;
};

inline constexpr MovedAttribute kMovedAttributes[] = {
    {"Reshape", 5, "shape", 1, MovedAttribute::kList},
    {"Upsample", 9, "scales", 1, MovedAttribute::kReals},
    {"Slice", 10, "starts", 1, MovedAttribute::kList},
    {"Slice", 10, "ends", 2, MovedAttribute::kList},
    {"Slice", 10, "axes", 3, MovedAttribute::kList},
    {"TopK", 10, "k", 1, MovedAttribute::kSingle},
    {"Clip", 11, "min", 1, MovedAttribute::kElement},
    {"Clip", 11, "max", 2, MovedAttribute::kElement},
    {"Pad", 11, "pads", 1, MovedAttribute::kList},
    {"Pad", 11, "value", 2, MovedAttribute::kElement},
    {"Split", 13, "split", 1, MovedAttribute::kList},
    {"ReduceSum Squeeze Unsqueeze", 13, "axes", 1, MovedAttribute::kList},
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSumSquare",
     18, "axes", 1, MovedAttribute::kList},
    {"DFT", 20, "axis", 2, MovedAttribute::kScalar},
};

}  // namespace tenon::core

#endif  // TENON_CORE_ONNX_UPGRADE_H_
