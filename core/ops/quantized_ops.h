// The ops of quantised nodes (core/graph/quantized_group.h). Each is derived from a standard op
// that computes on floats, so `tenon.QuantizedConv` has the inputs and attributes of `Conv`. They
// are not in the registry: no model holds one, and only claims name them.
#ifndef TENON_CORE_OPS_QUANTIZED_OPS_H_
#define TENON_CORE_OPS_QUANTIZED_OPS_H_

#include "core/ops/op_def.h"

namespace tenon::core {

// Null if the op has no quantised form. Identity's is requantisation.
const OpDef* QuantizedOpOf(const OpDef& op);

// Whether a float input holds data that a quantised node takes as integers. The others are
// parameters, such as the scales of Resize, and stay floats.
bool IsOperand(const OpDef& op, size_t input);

// The input that holds the op's weights, which alone may have several scales, or kNone.
int WeightsInput(const OpDef& op);
// Whether the op is a convolution or a matrix product. Its bias, if it has one, is this input.
bool IsProduct(const OpDef& op);
inline constexpr size_t kBiasInput = 2;

// Whether each element of the op's result is one of its first input's, whatever their scale.
bool OnlyMovesData(const OpDef& op);
// Relu and Clip, which a quantised node absorbs as the range of its result.
bool IsClamp(const OpDef& op);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_QUANTIZED_OPS_H_
