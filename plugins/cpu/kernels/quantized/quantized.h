// The kernels of quantised nodes, which keep activations as bytes from layer to layer. What they
// decline, the host gives to the float kernels, between DequantizeLinear and QuantizeLinear.

#ifndef TENON_PLUGINS_CPU_KERNELS_QUANTIZED_QUANTIZED_H_
#define TENON_PLUGINS_CPU_KERNELS_QUANTIZED_QUANTIZED_H_

#include <cmath>
#include <string_view>

#include "plugins/cpu/kernels/kernels.h"

namespace tenon::cpu {

// Each is its principal node with images channels-last.
inline constexpr const char* kByteConvOp = "cpu.QuantizedConv";
inline constexpr const char* kBytePoolOp = "cpu.QuantizedPool";
inline constexpr const char* kByteBinaryOp = "cpu.QuantizedArithmetic";
inline constexpr const char* kByteConcatOp = "cpu.QuantizedConcat";
// Any nodes that together make a function of one tensor of bytes.
inline constexpr const char* kTableOp = "cpu.Table";
// A QuantizeLinear or DequantizeLinear with one scale.
inline constexpr const char* kConvertOp = "cpu.Convert";

inline constexpr DTypeSet kBytes = DTypes(TN_U8, TN_I8);

void AddQuantizedProductKernels(sdk::Registry& registry);
void AddWeightOnlyKernels(sdk::Registry& registry);
void AddQuantizedElementwiseKernels(sdk::Registry& registry);
void AddQuantizedPoolingKernels(sdk::Registry& registry);

const char* ObjectToBytePool(const sdk::Node& node);
const char* ObjectToConversion(const sdk::Node& node);
// Whether the node is a quantised function of one element, or is Add, Sub or Mul.
bool IsByteFunction(const sdk::Node& node);
bool IsByteArithmetic(const sdk::Node& node);

// `Conv` for both `Conv` and `tenon.QuantizedConv`.
inline std::string_view RealOp(const sdk::Node& node) {
  return node.op().substr(node.is_quantized() ? std::string_view("tenon.Quantized").size() : 0);
}

// Of a node's input or output.
inline ByteFormat InputFormat(const sdk::Node& node, size_t i = 0) {
  const sdk::Quantization steps = node.input_quantization(i);
  return {node.input(i).dtype() == TN_I8, steps.zero_point(), steps.min(), steps.max()};
}
inline ByteFormat OutputFormat(const sdk::Node& node) {
  const sdk::Quantization steps = node.output_quantization();
  return {node.output().dtype() == TN_I8, steps.zero_point(), steps.min(), steps.max()};
}

// A ratio of scales, which the routines multiply by in f32.
inline float ToFactor(double ratio) {
  if (!(std::abs(ratio) < 0x1p90)) sdk::Decline("its scales are too far apart");
  return static_cast<float>(ratio);
}

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_KERNELS_QUANTIZED_QUANTIZED_H_
