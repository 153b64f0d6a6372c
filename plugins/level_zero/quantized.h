// Quantised nodes, in the form that Intel's compiler turns into integer work: the float op, between
// FakeQuantize layers, with weights that are an integer constant times a scale.
//
// Real scales may be outside half precision's range, so an activation is counted in its own steps.
// The weights' scale is then the ratio by which an integer chip would requantise.
//
// Integers that enter or leave a group are converted by plain arithmetic, since the compiler
// refuses many a FakeQuantize that is next to an integer argument.
#ifndef TENON_PLUGINS_LEVEL_ZERO_QUANTIZED_H_
#define TENON_PLUGINS_LEVEL_ZERO_QUANTIZED_H_

#include <span>
#include <string_view>

#include "lowering.h"

// The layer types that these add.
#define TENON_QUANTIZED_LAYERS "Add Clamp FakeQuantize Multiply Round Subtract"

namespace tenon::level_zero {

// The claims' ops. Each has the rule of the op that it is named after.
std::span<const char* const> QuantizedOps();
// "Conv" for both "Conv" and "tenon.QuantizedConv".
std::string_view RealOp(const sdk::Node& node);
void AcceptQuantized(const sdk::Node& node);

// An input of the node at hand, as the floats that its rule works on.
Tensor Dequantize(Lowering& l, size_t input);
// The node's integer output, from what its rule gave.
Tensor Quantize(Lowering& l, const Tensor& steps);

}  // namespace tenon::level_zero

#endif  // TENON_PLUGINS_LEVEL_ZERO_QUANTIZED_H_
