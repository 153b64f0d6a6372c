// Written by core/ops/write_op_files.py. Do not edit.
//
// One function for each standard op. Like tenon::Call, it runs the op at once, or adds a node where
// there is a graph. Attributes have ONNX's names, in alphabetical order, and {} leaves an input
// out:
//
//   Value y = ops::Conv(x, w, {}, {.pads = {1, 1, 1, 1}, .strides = {2, 2}});
//   auto [pooled, indices] = ops::MaxPool<2>(y, {.kernel_shape = {2, 2}});
//
// A template argument says how many outputs to make where some are optional. An op that needs no
// input can be given its graph. Header-only.
#ifndef TENON_OPS_HPP_
#define TENON_OPS_HPP_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tenon/call.hpp"
#include "tenon/internal/op_builders.hpp"

// clang-format off
namespace tenon::ops {

// The magnitude.
inline Value Abs(const Value& x) {
  return internal::Build<1>("Abs", {x});
}

// The inverse cosine.
inline Value Acos(const Value& x) {
  return internal::Build<1>("Acos", {x});
}

// The inverse hyperbolic cosine.
inline Value Acosh(const Value& x) {
  return internal::Build<1>("Acosh", {x});
}

// a + b.
inline Value Add(const Value& a, const Value& b) {
  return internal::Build<1>("Add", {a, b});
}

struct AffineGridAttributes {
  int64_t align_corners = 0;
};
// The grid with which GridSample applies affine maps.
inline Value AffineGrid(const Value& theta, const Value& size,
    const AffineGridAttributes& attributes = {}) {
  internal::Pack pack;
  pack("align_corners", attributes.align_corners);
  return internal::Build<1>("AffineGrid", {theta, size}, pack);
}

// Whether both are true.
inline Value And(const Value& a, const Value& b) {
  return internal::Build<1>("And", {a, b});
}

struct ArgMaxAttributes {
  int64_t axis = 0;
  int64_t keepdims = 1;
  int64_t select_last_index = 0;
};
// The index of the largest element along an axis.
inline Value ArgMax(const Value& x, const ArgMaxAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("keepdims", attributes.keepdims)
      ("select_last_index", attributes.select_last_index);
  return internal::Build<1>("ArgMax", {x}, pack);
}

struct ArgMinAttributes {
  int64_t axis = 0;
  int64_t keepdims = 1;
  int64_t select_last_index = 0;
};
// The index of the smallest element along an axis.
inline Value ArgMin(const Value& x, const ArgMinAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("keepdims", attributes.keepdims)
      ("select_last_index", attributes.select_last_index);
  return internal::Build<1>("ArgMin", {x}, pack);
}

// The inverse sine.
inline Value Asin(const Value& x) {
  return internal::Build<1>("Asin", {x});
}

// The inverse hyperbolic sine.
inline Value Asinh(const Value& x) {
  return internal::Build<1>("Asinh", {x});
}

// The inverse tangent.
inline Value Atan(const Value& x) {
  return internal::Build<1>("Atan", {x});
}

// The inverse hyperbolic tangent.
inline Value Atanh(const Value& x) {
  return internal::Build<1>("Atanh", {x});
}

struct AttentionAttributes {
  int64_t is_causal = 0;
  std::optional<int64_t> kv_num_heads = {};
  std::optional<int64_t> q_num_heads = {};
  int64_t qk_matmul_output_mode = 0;
  std::optional<float> scale = {};
  float softcap = 0.0F;
  std::optional<int64_t> softmax_precision = {};
  int64_t left_window_size = -1;
  int64_t right_window_size = -1;
};
// Scaled dot-product attention, with grouped heads, masks, a sliding window and a cache.
template <uint32_t kOutputs = 1>
auto Attention(const Value& q, const Value& k, const Value& v, const Value& mask = {},
    const Value& past_key = {}, const Value& past_value = {}, const Value& key_lengths = {},
    const AttentionAttributes& attributes = {}) {
  internal::Pack pack;
  pack("is_causal", attributes.is_causal)("kv_num_heads", attributes.kv_num_heads)
      ("q_num_heads", attributes.q_num_heads)
      ("qk_matmul_output_mode", attributes.qk_matmul_output_mode)("scale", attributes.scale)
      ("softcap", attributes.softcap)("softmax_precision", attributes.softmax_precision)
      ("left_window_size", attributes.left_window_size)
      ("right_window_size", attributes.right_window_size);
  return internal::Build<kOutputs>("Attention", {q, k, v, mask, past_key, past_value, key_lengths},
      pack);
}

struct AveragePoolAttributes {
  std::string auto_pad = "NOTSET";
  int64_t ceil_mode = 0;
  int64_t count_include_pad = 0;
  std::vector<int64_t> dilations = {};
  std::vector<int64_t> kernel_shape = {};  // Required.
  std::vector<int64_t> pads = {};
  std::vector<int64_t> strides = {};
};
// The mean of each window.
inline Value AveragePool(const Value& x, const AveragePoolAttributes& attributes = {}) {
  internal::Pack pack;
  pack("auto_pad", attributes.auto_pad)("ceil_mode", attributes.ceil_mode)
      ("count_include_pad", attributes.count_include_pad)("dilations", attributes.dilations)
      ("kernel_shape", attributes.kernel_shape, true)("pads", attributes.pads)
      ("strides", attributes.strides);
  return internal::Build<1>("AveragePool", {x}, pack);
}

struct BatchNormalizationAttributes {
  float epsilon = 1e-05F;
  float momentum = 0.9F;
  int64_t training_mode = 0;
};
// Standardises each channel by given statistics or, in training, the batch's.
template <uint32_t kOutputs = 1>
auto BatchNormalization(const Value& x, const Value& scale, const Value& bias, const Value& mean,
    const Value& variance, const BatchNormalizationAttributes& attributes = {}) {
  internal::Pack pack;
  pack("epsilon", attributes.epsilon)("momentum", attributes.momentum)
      ("training_mode", attributes.training_mode);
  return internal::Build<kOutputs>("BatchNormalization", {x, scale, bias, mean, variance}, pack);
}

struct BernoulliAttributes {
  std::optional<int64_t> dtype = {};
  std::optional<float> seed = {};
};
// 1 with probability x, and otherwise 0.
inline Value Bernoulli(const Value& x, const BernoulliAttributes& attributes = {}) {
  internal::Pack pack;
  pack("dtype", attributes.dtype)("seed", attributes.seed);
  return internal::Build<1>("Bernoulli", {x}, pack);
}

struct BitCastAttributes {
  std::optional<int64_t> to = {};  // Required.
};
// Reads the same bits as another dtype of the same width.
inline Value BitCast(const Value& x, const BitCastAttributes& attributes = {}) {
  internal::Pack pack;
  pack("to", attributes.to);
  return internal::Build<1>("BitCast", {x}, pack);
}

struct BitShiftAttributes {
  std::optional<std::string> direction = {};  // Required.
};
// Shifts a by b bits.
inline Value BitShift(const Value& a, const Value& b, const BitShiftAttributes& attributes = {}) {
  internal::Pack pack;
  pack("direction", attributes.direction);
  return internal::Build<1>("BitShift", {a, b}, pack);
}

// The bits set in both.
inline Value BitwiseAnd(const Value& a, const Value& b) {
  return internal::Build<1>("BitwiseAnd", {a, b});
}

// Flips every bit.
inline Value BitwiseNot(const Value& x) {
  return internal::Build<1>("BitwiseNot", {x});
}

// The bits set in either.
inline Value BitwiseOr(const Value& a, const Value& b) {
  return internal::Build<1>("BitwiseOr", {a, b});
}

// The bits set in exactly one.
inline Value BitwiseXor(const Value& a, const Value& b) {
  return internal::Build<1>("BitwiseXor", {a, b});
}

struct BlackmanWindowAttributes {
  int64_t output_datatype = 1;
  int64_t periodic = 1;
};
// A Blackman window.
inline Value BlackmanWindow(const Value& size, const BlackmanWindowAttributes& attributes = {}) {
  internal::Pack pack;
  pack("output_datatype", attributes.output_datatype)("periodic", attributes.periodic);
  return internal::Build<1>("BlackmanWindow", {size}, pack);
}

struct CastAttributes {
  std::string round_mode = "up";
  int64_t saturate = 1;
  std::optional<int64_t> to = {};  // Required.
};
// Converts to another dtype.
inline Value Cast(const Value& x, const CastAttributes& attributes = {}) {
  internal::Pack pack;
  pack("round_mode", attributes.round_mode)("saturate", attributes.saturate)("to", attributes.to);
  return internal::Build<1>("Cast", {x}, pack);
}

struct CastLikeAttributes {
  std::string round_mode = "up";
  int64_t saturate = 1;
};
// Converts to the dtype of another value.
inline Value CastLike(const Value& x, const Value& like,
    const CastLikeAttributes& attributes = {}) {
  internal::Pack pack;
  pack("round_mode", attributes.round_mode)("saturate", attributes.saturate);
  return internal::Build<1>("CastLike", {x, like}, pack);
}

struct CausalConvWithStateAttributes {
  std::string activation = "none";
  int64_t dilation = 1;
};
// Convolves each channel of a stream with its own filter, and carries the last samples over.
inline std::array<Value, 2> CausalConvWithState(const Value& x, const Value& w, const Value& b = {},
    const Value& past_state = {}, const CausalConvWithStateAttributes& attributes = {}) {
  internal::Pack pack;
  pack("activation", attributes.activation)("dilation", attributes.dilation);
  return internal::Build<2>("CausalConvWithState", {x, w, b, past_state}, pack);
}

// Rounds up.
inline Value Ceil(const Value& x) {
  return internal::Build<1>("Ceil", {x});
}

struct CeluAttributes {
  float alpha = 1.0F;
};
// alpha * (exp(x / alpha) - 1) for negative x.
inline Value Celu(const Value& x, const CeluAttributes& attributes = {}) {
  internal::Pack pack;
  pack("alpha", attributes.alpha);
  return internal::Build<1>("Celu", {x}, pack);
}

struct CenterCropPadAttributes {
  std::vector<int64_t> axes = {};
};
// Crops or pads about the centre to a shape.
inline Value CenterCropPad(const Value& x, const Value& shape,
    const CenterCropPadAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axes", attributes.axes);
  return internal::Build<1>("CenterCropPad", {x, shape}, pack);
}

// Keeps x between two bounds.
inline Value Clip(const Value& x, const Value& min = {}, const Value& max = {}) {
  return internal::Build<1>("Clip", {x, min, max});
}

struct Col2ImAttributes {
  std::vector<int64_t> dilations = {};
  std::vector<int64_t> pads = {};
  std::vector<int64_t> strides = {};
};
// Adds blocks, given as columns, into an image.
inline Value Col2Im(const Value& x, const Value& image_shape, const Value& block_shape,
    const Col2ImAttributes& attributes = {}) {
  internal::Pack pack;
  pack("dilations", attributes.dilations)("pads", attributes.pads)("strides", attributes.strides);
  return internal::Build<1>("Col2Im", {x, image_shape, block_shape}, pack);
}

struct CompressAttributes {
  std::optional<int64_t> axis = {};
};
// Keeps the slices for which the condition holds.
inline Value Compress(const Value& x, const Value& condition,
    const CompressAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis);
  return internal::Build<1>("Compress", {x, condition}, pack);
}

struct ConcatAttributes {
  std::optional<int64_t> axis = {};  // Required.
};
// Joins along an axis.
inline Value Concat(const std::vector<Value>& xs, const ConcatAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis);
  return internal::Build<1>("Concat", xs, pack);
}

struct ConcatFromSequenceAttributes {
  std::optional<int64_t> axis = {};  // Required.
  int64_t new_axis = 0;
};
// Joins or stacks the tensors of a sequence.
inline Value ConcatFromSequence(const Value& items,
    const ConcatFromSequenceAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("new_axis", attributes.new_axis);
  return internal::Build<1>("ConcatFromSequence", {items}, pack);
}

struct ConstantOfShapeAttributes {
  std::optional<Tensor> value = {};
};
// A tensor filled with one value.
inline Value ConstantOfShape(const Value& shape, const ConstantOfShapeAttributes& attributes = {}) {
  internal::Pack pack;
  pack("value", attributes.value);
  return internal::Build<1>("ConstantOfShape", {shape}, pack);
}

struct ConvAttributes {
  std::string auto_pad = "NOTSET";
  std::vector<int64_t> dilations = {};
  int64_t group = 1;
  std::vector<int64_t> kernel_shape = {};
  std::vector<int64_t> pads = {};
  std::vector<int64_t> strides = {};
};
// Convolves an image with filters.
inline Value Conv(const Value& x, const Value& w, const Value& b = {},
    const ConvAttributes& attributes = {}) {
  internal::Pack pack;
  pack("auto_pad", attributes.auto_pad)("dilations", attributes.dilations)
      ("group", attributes.group)("kernel_shape", attributes.kernel_shape)("pads", attributes.pads)
      ("strides", attributes.strides);
  return internal::Build<1>("Conv", {x, w, b}, pack);
}

struct ConvIntegerAttributes {
  std::string auto_pad = "NOTSET";
  std::vector<int64_t> dilations = {};
  int64_t group = 1;
  std::vector<int64_t> kernel_shape = {};
  std::vector<int64_t> pads = {};
  std::vector<int64_t> strides = {};
};
// Conv of bytes less their zero points.
inline Value ConvInteger(const Value& x, const Value& w, const Value& x_zero_point = {},
    const Value& w_zero_point = {}, const ConvIntegerAttributes& attributes = {}) {
  internal::Pack pack;
  pack("auto_pad", attributes.auto_pad)("dilations", attributes.dilations)
      ("group", attributes.group)("kernel_shape", attributes.kernel_shape)("pads", attributes.pads)
      ("strides", attributes.strides);
  return internal::Build<1>("ConvInteger", {x, w, x_zero_point, w_zero_point}, pack);
}

struct ConvTransposeAttributes {
  std::string auto_pad = "NOTSET";
  std::vector<int64_t> dilations = {};
  int64_t group = 1;
  std::vector<int64_t> kernel_shape = {};
  std::vector<int64_t> output_padding = {};
  std::vector<int64_t> output_shape = {};
  std::vector<int64_t> pads = {};
  std::vector<int64_t> strides = {};
};
// Spreads each element over a window: the transpose of Conv.
inline Value ConvTranspose(const Value& x, const Value& w, const Value& b = {},
    const ConvTransposeAttributes& attributes = {}) {
  internal::Pack pack;
  pack("auto_pad", attributes.auto_pad)("dilations", attributes.dilations)
      ("group", attributes.group)("kernel_shape", attributes.kernel_shape)
      ("output_padding", attributes.output_padding)("output_shape", attributes.output_shape)
      ("pads", attributes.pads)("strides", attributes.strides);
  return internal::Build<1>("ConvTranspose", {x, w, b}, pack);
}

// The cosine.
inline Value Cos(const Value& x) {
  return internal::Build<1>("Cos", {x});
}

// The hyperbolic cosine.
inline Value Cosh(const Value& x) {
  return internal::Build<1>("Cosh", {x});
}

struct CumProdAttributes {
  int64_t exclusive = 0;
  int64_t reverse = 0;
};
// Running products along an axis.
inline Value CumProd(const Value& x, const Value& axis, const CumProdAttributes& attributes = {}) {
  internal::Pack pack;
  pack("exclusive", attributes.exclusive)("reverse", attributes.reverse);
  return internal::Build<1>("CumProd", {x, axis}, pack);
}

struct CumSumAttributes {
  int64_t exclusive = 0;
  int64_t reverse = 0;
};
// Running sums along an axis.
inline Value CumSum(const Value& x, const Value& axis, const CumSumAttributes& attributes = {}) {
  internal::Pack pack;
  pack("exclusive", attributes.exclusive)("reverse", attributes.reverse);
  return internal::Build<1>("CumSum", {x, axis}, pack);
}

struct DFTAttributes {
  int64_t inverse = 0;
  int64_t onesided = 0;
};
// The discrete Fourier transform along an axis.
inline Value DFT(const Value& x, const Value& length = {}, const Value& axis = {},
    const DFTAttributes& attributes = {}) {
  internal::Pack pack;
  pack("inverse", attributes.inverse)("onesided", attributes.onesided);
  return internal::Build<1>("DFT", {x, length, axis}, pack);
}

struct DeformConvAttributes {
  std::vector<int64_t> dilations = {};
  int64_t group = 1;
  std::vector<int64_t> kernel_shape = {};
  int64_t offset_group = 1;
  std::vector<int64_t> pads = {};
  std::vector<int64_t> strides = {};
};
// Conv whose taps are moved by offsets.
inline Value DeformConv(const Value& x, const Value& w, const Value& offset, const Value& b = {},
    const Value& mask = {}, const DeformConvAttributes& attributes = {}) {
  internal::Pack pack;
  pack("dilations", attributes.dilations)("group", attributes.group)
      ("kernel_shape", attributes.kernel_shape)("offset_group", attributes.offset_group)
      ("pads", attributes.pads)("strides", attributes.strides);
  return internal::Build<1>("DeformConv", {x, w, offset, b, mask}, pack);
}

struct DepthToSpaceAttributes {
  std::optional<int64_t> blocksize = {};  // Required.
  std::string mode = "DCR";
};
// Spreads channels over blocks of pixels.
inline Value DepthToSpace(const Value& x, const DepthToSpaceAttributes& attributes = {}) {
  internal::Pack pack;
  pack("blocksize", attributes.blocksize)("mode", attributes.mode);
  return internal::Build<1>("DepthToSpace", {x}, pack);
}

struct DequantizeLinearAttributes {
  int64_t axis = 1;
  int64_t block_size = 0;
  int64_t output_dtype = 0;
};
// (x - zero_point) * scale.
inline Value DequantizeLinear(const Value& x, const Value& scale, const Value& zero_point = {},
    const DequantizeLinearAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("block_size", attributes.block_size)
      ("output_dtype", attributes.output_dtype);
  return internal::Build<1>("DequantizeLinear", {x, scale, zero_point}, pack);
}

struct DequantizePackedAttributes {
  std::optional<std::string> format = {};  // Required.
  int64_t output_dtype = 1;
  std::vector<int64_t> shape = {};  // Required.
};
// Decodes a tensor that is stored in one of GGUF's block formats.
inline Value DequantizePacked(const Value& x, const DequantizePackedAttributes& attributes = {}) {
  internal::Pack pack;
  pack("format", attributes.format)("output_dtype", attributes.output_dtype)
      ("shape", attributes.shape, true);
  return internal::Build<1>("DequantizePacked", {x}, pack);
}

// The determinant of each matrix.
inline Value Det(const Value& x) {
  return internal::Build<1>("Det", {x});
}

// a / b. Integers round towards 0.
inline Value Div(const Value& a, const Value& b) {
  return internal::Build<1>("Div", {a, b});
}

struct DropoutAttributes {
  std::optional<int64_t> seed = {};
};
// In training, zeroes elements at random and scales up the rest.
template <uint32_t kOutputs = 1>
auto Dropout(const Value& x, const Value& ratio = {}, const Value& training_mode = {},
    const DropoutAttributes& attributes = {}) {
  internal::Pack pack;
  pack("seed", attributes.seed);
  return internal::Build<kOutputs>("Dropout", {x, ratio, training_mode}, pack);
}

// Quantises with a scale and zero point that fit the data's range.
inline std::array<Value, 3> DynamicQuantizeLinear(const Value& x) {
  return internal::Build<3>("DynamicQuantizeLinear", {x});
}

struct EinsumAttributes {
  std::optional<std::string> equation = {};  // Required.
};
// Sums of products, in Einstein's notation.
inline Value Einsum(const std::vector<Value>& xs, const EinsumAttributes& attributes = {}) {
  internal::Pack pack;
  pack("equation", attributes.equation);
  return internal::Build<1>("Einsum", xs, pack);
}

struct EluAttributes {
  float alpha = 1.0F;
};
// alpha * (exp(x) - 1) for negative x.
inline Value Elu(const Value& x, const EluAttributes& attributes = {}) {
  internal::Pack pack;
  pack("alpha", attributes.alpha);
  return internal::Build<1>("Elu", {x}, pack);
}

// a == b.
inline Value Equal(const Value& a, const Value& b) {
  return internal::Build<1>("Equal", {a, b});
}

// The error function.
inline Value Erf(const Value& x) {
  return internal::Build<1>("Erf", {x});
}

// e to the power of x.
inline Value Exp(const Value& x) {
  return internal::Build<1>("Exp", {x});
}

// Broadcasts to a shape.
inline Value Expand(const Value& x, const Value& shape) {
  return internal::Build<1>("Expand", {x, shape});
}

// exp(x) - 1, precise also near 0.
inline Value Expm1(const Value& x) {
  return internal::Build<1>("Expm1", {x});
}

struct EyeLikeAttributes {
  std::optional<int64_t> dtype = {};
  int64_t k = 0;
};
// A matrix with ones on one diagonal.
inline Value EyeLike(const Value& x, const EyeLikeAttributes& attributes = {}) {
  internal::Pack pack;
  pack("dtype", attributes.dtype)("k", attributes.k);
  return internal::Build<1>("EyeLike", {x}, pack);
}

struct FlattenAttributes {
  int64_t axis = 1;
};
// The same elements as a matrix.
inline Value Flatten(const Value& x, const FlattenAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis);
  return internal::Build<1>("Flatten", {x}, pack);
}

// Rounds down.
inline Value Floor(const Value& x) {
  return internal::Build<1>("Floor", {x});
}

struct GRUAttributes {
  std::vector<float> activation_alpha = {};
  std::vector<float> activation_beta = {};
  std::vector<std::string> activations = {};
  std::optional<float> clip = {};
  std::string direction = "forward";
  std::optional<int64_t> hidden_size = {};
  int64_t layout = 0;
  int64_t linear_before_reset = 0;
};
// A layer of gated recurrent units.
template <uint32_t kOutputs = 1>
auto GRU(const Value& x, const Value& w, const Value& r, const Value& b = {},
    const Value& lengths = {}, const Value& initial_h = {}, const GRUAttributes& attributes = {}) {
  internal::Pack pack;
  pack("activation_alpha", attributes.activation_alpha)
      ("activation_beta", attributes.activation_beta)("activations", attributes.activations)
      ("clip", attributes.clip)("direction", attributes.direction)
      ("hidden_size", attributes.hidden_size)("layout", attributes.layout)
      ("linear_before_reset", attributes.linear_before_reset);
  return internal::Build<kOutputs>("GRU", {x, w, r, b, lengths, initial_h}, pack);
}

struct GatherAttributes {
  int64_t axis = 0;
};
// Takes slices at indices along an axis.
inline Value Gather(const Value& x, const Value& indices, const GatherAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis);
  return internal::Build<1>("Gather", {x, indices}, pack);
}

struct GatherElementsAttributes {
  int64_t axis = 0;
};
// Takes one element for each index along an axis.
inline Value GatherElements(const Value& x, const Value& indices,
    const GatherElementsAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis);
  return internal::Build<1>("GatherElements", {x, indices}, pack);
}

struct GatherNDAttributes {
  int64_t batch_dims = 0;
};
// Takes slices at tuples of indices.
inline Value GatherND(const Value& x, const Value& indices,
    const GatherNDAttributes& attributes = {}) {
  internal::Pack pack;
  pack("batch_dims", attributes.batch_dims);
  return internal::Build<1>("GatherND", {x, indices}, pack);
}

struct GeGLUAttributes {
  std::string approximate = "none";
};
// Gelu(a) * b.
inline Value GeGLU(const Value& a, const Value& b, const GeGLUAttributes& attributes = {}) {
  internal::Pack pack;
  pack("approximate", attributes.approximate);
  return internal::Build<1>("GeGLU", {a, b}, pack);
}

struct GeluAttributes {
  std::string approximate = "none";
};
// x times the normal distribution's probability below x.
inline Value Gelu(const Value& x, const GeluAttributes& attributes = {}) {
  internal::Pack pack;
  pack("approximate", attributes.approximate);
  return internal::Build<1>("Gelu", {x}, pack);
}

struct GemmAttributes {
  float alpha = 1.0F;
  float beta = 1.0F;
  int64_t transA = 0;
  int64_t transB = 0;
};
// alpha * a * b + beta * c, for matrices that may be transposed.
inline Value Gemm(const Value& a, const Value& b, const Value& c = {},
    const GemmAttributes& attributes = {}) {
  internal::Pack pack;
  pack("alpha", attributes.alpha)("beta", attributes.beta)("transA", attributes.transA)
      ("transB", attributes.transB);
  return internal::Build<1>("Gemm", {a, b, c}, pack);
}

// The mean of each channel.
inline Value GlobalAveragePool(const Value& x) {
  return internal::Build<1>("GlobalAveragePool", {x});
}

struct GlobalLpPoolAttributes {
  int64_t p = 2;
};
// The p-norm of each channel.
inline Value GlobalLpPool(const Value& x, const GlobalLpPoolAttributes& attributes = {}) {
  internal::Pack pack;
  pack("p", attributes.p);
  return internal::Build<1>("GlobalLpPool", {x}, pack);
}

// The largest element of each channel.
inline Value GlobalMaxPool(const Value& x) {
  return internal::Build<1>("GlobalMaxPool", {x});
}

// a > b.
inline Value Greater(const Value& a, const Value& b) {
  return internal::Build<1>("Greater", {a, b});
}

// a >= b.
inline Value GreaterOrEqual(const Value& a, const Value& b) {
  return internal::Build<1>("GreaterOrEqual", {a, b});
}

struct GridSampleAttributes {
  int64_t align_corners = 0;
  std::string mode = "linear";
  std::string padding_mode = "zeros";
};
// Samples an image at the points of a grid.
inline Value GridSample(const Value& x, const Value& grid,
    const GridSampleAttributes& attributes = {}) {
  internal::Pack pack;
  pack("align_corners", attributes.align_corners)("mode", attributes.mode)
      ("padding_mode", attributes.padding_mode);
  return internal::Build<1>("GridSample", {x, grid}, pack);
}

struct GroupNormalizationAttributes {
  float epsilon = 1e-05F;
  std::optional<int64_t> num_groups = {};  // Required.
  int64_t stash_type = 1;
};
// Standardises each group of channels of each batch item.
inline Value GroupNormalization(const Value& x, const Value& scale, const Value& bias,
    const GroupNormalizationAttributes& attributes = {}) {
  internal::Pack pack;
  pack("epsilon", attributes.epsilon)("num_groups", attributes.num_groups)
      ("stash_type", attributes.stash_type);
  return internal::Build<1>("GroupNormalization", {x, scale, bias}, pack);
}

struct GroupedMatMulAttributes {
  int64_t transB = 0;
};
// Multiplies each row by the matrices of the groups, or experts, chosen for it.
inline Value GroupedMatMul(const Value& x, const Value& weights, const Value& groups,
    const Value& bias = {}, const GroupedMatMulAttributes& attributes = {}) {
  internal::Pack pack;
  pack("transB", attributes.transB);
  return internal::Build<1>("GroupedMatMul", {x, weights, groups, bias}, pack);
}

struct HammingWindowAttributes {
  int64_t output_datatype = 1;
  int64_t periodic = 1;
};
// A Hamming window.
inline Value HammingWindow(const Value& size, const HammingWindowAttributes& attributes = {}) {
  internal::Pack pack;
  pack("output_datatype", attributes.output_datatype)("periodic", attributes.periodic);
  return internal::Build<1>("HammingWindow", {size}, pack);
}

struct HannWindowAttributes {
  int64_t output_datatype = 1;
  int64_t periodic = 1;
};
// A Hann window.
inline Value HannWindow(const Value& size, const HannWindowAttributes& attributes = {}) {
  internal::Pack pack;
  pack("output_datatype", attributes.output_datatype)("periodic", attributes.periodic);
  return internal::Build<1>("HannWindow", {size}, pack);
}

struct HardSigmoidAttributes {
  float alpha = 0.2F;
  float beta = 0.5F;
};
// alpha * x + beta, kept between 0 and 1.
inline Value HardSigmoid(const Value& x, const HardSigmoidAttributes& attributes = {}) {
  internal::Pack pack;
  pack("alpha", attributes.alpha)("beta", attributes.beta);
  return internal::Build<1>("HardSigmoid", {x}, pack);
}

// x times (x / 6 + 0.5) kept between 0 and 1.
inline Value HardSwish(const Value& x) {
  return internal::Build<1>("HardSwish", {x});
}

struct HardmaxAttributes {
  int64_t axis = -1;
};
// 1 at the first largest element along an axis, and 0 elsewhere.
inline Value Hardmax(const Value& x, const HardmaxAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis);
  return internal::Build<1>("Hardmax", {x}, pack);
}

// The same value.
inline Value Identity(const Value& x) {
  return internal::Build<1>("Identity", {x});
}

// Runs one of two bodies.
inline std::vector<Value> If(const Value& condition, const Graph& then_body, const Graph& else_body,
    uint32_t num_outputs, const std::vector<Value>& captures = {}) {
  return internal::BuildMany("If", {condition}, num_outputs, {}, {then_body, else_body}, captures);
}

struct InstanceNormalizationAttributes {
  float epsilon = 1e-05F;
};
// Standardises each channel of each batch item.
inline Value InstanceNormalization(const Value& x, const Value& scale, const Value& bias,
    const InstanceNormalizationAttributes& attributes = {}) {
  internal::Pack pack;
  pack("epsilon", attributes.epsilon);
  return internal::Build<1>("InstanceNormalization", {x, scale, bias}, pack);
}

struct IsInfAttributes {
  int64_t detect_negative = 1;
  int64_t detect_positive = 1;
};
// Whether x is an infinity.
inline Value IsInf(const Value& x, const IsInfAttributes& attributes = {}) {
  internal::Pack pack;
  pack("detect_negative", attributes.detect_negative)
      ("detect_positive", attributes.detect_positive);
  return internal::Build<1>("IsInf", {x}, pack);
}

// Whether x is not a number.
inline Value IsNaN(const Value& x) {
  return internal::Build<1>("IsNaN", {x});
}

struct LRNAttributes {
  float alpha = 0.0001F;
  float beta = 0.75F;
  float bias = 1.0F;
  std::optional<int64_t> size = {};  // Required.
};
// Divides by a power of the squares in nearby channels.
inline Value LRN(const Value& x, const LRNAttributes& attributes = {}) {
  internal::Pack pack;
  pack("alpha", attributes.alpha)("beta", attributes.beta)("bias", attributes.bias)
      ("size", attributes.size);
  return internal::Build<1>("LRN", {x}, pack);
}

struct LSTMAttributes {
  std::vector<float> activation_alpha = {};
  std::vector<float> activation_beta = {};
  std::vector<std::string> activations = {};
  std::optional<float> clip = {};
  std::string direction = "forward";
  std::optional<int64_t> hidden_size = {};
  int64_t input_forget = 0;
  int64_t layout = 0;
};
// A layer of long short-term memory.
template <uint32_t kOutputs = 1>
auto LSTM(const Value& x, const Value& w, const Value& r, const Value& b = {},
    const Value& lengths = {}, const Value& initial_h = {}, const Value& initial_c = {},
    const Value& p = {}, const LSTMAttributes& attributes = {}) {
  internal::Pack pack;
  pack("activation_alpha", attributes.activation_alpha)
      ("activation_beta", attributes.activation_beta)("activations", attributes.activations)
      ("clip", attributes.clip)("direction", attributes.direction)
      ("hidden_size", attributes.hidden_size)("input_forget", attributes.input_forget)
      ("layout", attributes.layout);
  return internal::Build<kOutputs>("LSTM", {x, w, r, b, lengths, initial_h, initial_c, p}, pack);
}

struct LayerNormalizationAttributes {
  int64_t axis = -1;
  float epsilon = 1e-05F;
  int64_t stash_type = 1;
};
// Standardises over the axes from `axis` on, then scales and shifts.
template <uint32_t kOutputs = 1>
auto LayerNormalization(const Value& x, const Value& scale, const Value& bias = {},
    const LayerNormalizationAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("epsilon", attributes.epsilon)("stash_type", attributes.stash_type);
  return internal::Build<kOutputs>("LayerNormalization", {x, scale, bias}, pack);
}

struct LeakyReluAttributes {
  float alpha = 0.01F;
};
// Scales negative x by alpha.
inline Value LeakyRelu(const Value& x, const LeakyReluAttributes& attributes = {}) {
  internal::Pack pack;
  pack("alpha", attributes.alpha);
  return internal::Build<1>("LeakyRelu", {x}, pack);
}

// a < b.
inline Value Less(const Value& a, const Value& b) {
  return internal::Build<1>("Less", {a, b});
}

// a <= b.
inline Value LessOrEqual(const Value& a, const Value& b) {
  return internal::Build<1>("LessOrEqual", {a, b});
}

struct LinearAttentionAttributes {
  int64_t chunk_size = 64;
  std::optional<int64_t> kv_num_heads = {};  // Required.
  std::optional<int64_t> q_num_heads = {};  // Required.
  float scale = 0.0F;
  std::string update_rule = "gated_delta";
  int64_t v_num_heads = 0;
};
// Attention without softmax, whose past is a matrix of fixed size for each head.
template <uint32_t kOutputs = 2>
auto LinearAttention(const Value& q, const Value& k, const Value& v, const Value& past_state = {},
    const Value& decay = {}, const Value& beta = {},
    const LinearAttentionAttributes& attributes = {}) {
  internal::Pack pack;
  pack("chunk_size", attributes.chunk_size)("kv_num_heads", attributes.kv_num_heads)
      ("q_num_heads", attributes.q_num_heads)("scale", attributes.scale)
      ("update_rule", attributes.update_rule)("v_num_heads", attributes.v_num_heads);
  return internal::Build<kOutputs>("LinearAttention", {q, k, v, past_state, decay, beta}, pack);
}

// The natural logarithm.
inline Value Log(const Value& x) {
  return internal::Build<1>("Log", {x});
}

// log(1 + x), precise also near 0.
inline Value Log1p(const Value& x) {
  return internal::Build<1>("Log1p", {x});
}

struct LogCumSumExpAttributes {
  int64_t axis = 0;
};
// The logarithm of the running sums of exponentials along an axis.
inline Value LogCumSumExp(const Value& x, const LogCumSumExpAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis);
  return internal::Build<1>("LogCumSumExp", {x}, pack);
}

struct LogSoftmaxAttributes {
  int64_t axis = -1;
};
// The logarithm of Softmax.
inline Value LogSoftmax(const Value& x, const LogSoftmaxAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis);
  return internal::Build<1>("LogSoftmax", {x}, pack);
}

// Runs a body a number of times, or while a condition holds.
inline std::vector<Value> Loop(const Value& count, const Value& condition,
    const std::vector<Value>& initial, const Graph& body, uint32_t num_outputs,
    const std::vector<Value>& captures = {}) {
  return internal::BuildMany("Loop", internal::Join({count, condition}, initial), num_outputs, {},
      {body}, captures);
}

struct LpNormalizationAttributes {
  int64_t axis = -1;
  int64_t p = 2;
};
// Divides by the p-norm along an axis.
inline Value LpNormalization(const Value& x, const LpNormalizationAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("p", attributes.p);
  return internal::Build<1>("LpNormalization", {x}, pack);
}

struct LpPoolAttributes {
  std::string auto_pad = "NOTSET";
  int64_t ceil_mode = 0;
  std::vector<int64_t> dilations = {};
  std::vector<int64_t> kernel_shape = {};  // Required.
  int64_t p = 2;
  std::vector<int64_t> pads = {};
  std::vector<int64_t> strides = {};
};
// The p-norm of each window.
inline Value LpPool(const Value& x, const LpPoolAttributes& attributes = {}) {
  internal::Pack pack;
  pack("auto_pad", attributes.auto_pad)("ceil_mode", attributes.ceil_mode)
      ("dilations", attributes.dilations)("kernel_shape", attributes.kernel_shape, true)
      ("p", attributes.p)("pads", attributes.pads)("strides", attributes.strides);
  return internal::Build<1>("LpPool", {x}, pack);
}

// The matrix product, broadcast over leading axes.
inline Value MatMul(const Value& a, const Value& b) {
  return internal::Build<1>("MatMul", {a, b});
}

// MatMul of bytes less their zero points.
inline Value MatMulInteger(const Value& a, const Value& b, const Value& a_zero_point = {},
    const Value& b_zero_point = {}) {
  return internal::Build<1>("MatMulInteger", {a, b, a_zero_point, b_zero_point});
}

// The largest of the inputs.
inline Value Max(const std::vector<Value>& xs) {
  return internal::Build<1>("Max", xs);
}

struct MaxPoolAttributes {
  std::string auto_pad = "NOTSET";
  int64_t ceil_mode = 0;
  std::vector<int64_t> dilations = {};
  std::vector<int64_t> kernel_shape = {};  // Required.
  std::vector<int64_t> pads = {};
  int64_t storage_order = 0;
  std::vector<int64_t> strides = {};
};
// The largest element of each window.
template <uint32_t kOutputs = 1>
auto MaxPool(const Value& x, const MaxPoolAttributes& attributes = {}) {
  internal::Pack pack;
  pack("auto_pad", attributes.auto_pad)("ceil_mode", attributes.ceil_mode)
      ("dilations", attributes.dilations)("kernel_shape", attributes.kernel_shape, true)
      ("pads", attributes.pads)("storage_order", attributes.storage_order)
      ("strides", attributes.strides);
  return internal::Build<kOutputs>("MaxPool", {x}, pack);
}

struct MaxRoiPoolAttributes {
  std::vector<int64_t> pooled_shape = {};  // Required.
  float spatial_scale = 1.0F;
};
// Pools the pixels of each region to a fixed size.
inline Value MaxRoiPool(const Value& x, const Value& rois,
    const MaxRoiPoolAttributes& attributes = {}) {
  internal::Pack pack;
  pack("pooled_shape", attributes.pooled_shape, true)("spatial_scale", attributes.spatial_scale);
  return internal::Build<1>("MaxRoiPool", {x, rois}, pack);
}

struct MaxUnpoolAttributes {
  std::vector<int64_t> kernel_shape = {};  // Required.
  std::vector<int64_t> pads = {};
  std::vector<int64_t> strides = {};
};
// Puts the results of MaxPool back in their places, among zeros.
inline Value MaxUnpool(const Value& x, const Value& indices, const Value& output_shape = {},
    const MaxUnpoolAttributes& attributes = {}) {
  internal::Pack pack;
  pack("kernel_shape", attributes.kernel_shape, true)("pads", attributes.pads)
      ("strides", attributes.strides);
  return internal::Build<1>("MaxUnpool", {x, indices, output_shape}, pack);
}

// The mean of the inputs.
inline Value Mean(const std::vector<Value>& xs) {
  return internal::Build<1>("Mean", xs);
}

struct MeanVarianceNormalizationAttributes {
  std::vector<int64_t> axes = {0, 2, 3};
};
// Standardises along axes.
inline Value MeanVarianceNormalization(const Value& x,
    const MeanVarianceNormalizationAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axes", attributes.axes);
  return internal::Build<1>("MeanVarianceNormalization", {x}, pack);
}

struct MelWeightMatrixAttributes {
  int64_t output_datatype = 1;
};
// Triangular filters that map a spectrum to the mel scale.
inline Value MelWeightMatrix(const Value& bins, const Value& dft_length, const Value& sample_rate,
    const Value& lower_hertz, const Value& upper_hertz,
    const MelWeightMatrixAttributes& attributes = {}) {
  internal::Pack pack;
  pack("output_datatype", attributes.output_datatype);
  return internal::Build<1>("MelWeightMatrix", {bins, dft_length, sample_rate, lower_hertz,
      upper_hertz}, pack);
}

// The smallest of the inputs.
inline Value Min(const std::vector<Value>& xs) {
  return internal::Build<1>("Min", xs);
}

// x * Tanh(Softplus(x)).
inline Value Mish(const Value& x) {
  return internal::Build<1>("Mish", {x});
}

struct ModAttributes {
  int64_t fmod = 0;
};
// The remainder, with the sign of b or, with fmod, of a.
inline Value Mod(const Value& a, const Value& b, const ModAttributes& attributes = {}) {
  internal::Pack pack;
  pack("fmod", attributes.fmod);
  return internal::Build<1>("Mod", {a, b}, pack);
}

// a * b.
inline Value Mul(const Value& a, const Value& b) {
  return internal::Build<1>("Mul", {a, b});
}

struct MultinomialAttributes {
  int64_t dtype = 6;
  int64_t sample_size = 1;
  std::optional<float> seed = {};
};
// Draws classes by their log-probabilities.
inline Value Multinomial(const Value& x, const MultinomialAttributes& attributes = {}) {
  internal::Pack pack;
  pack("dtype", attributes.dtype)("sample_size", attributes.sample_size)("seed", attributes.seed);
  return internal::Build<1>("Multinomial", {x}, pack);
}

// The negative.
inline Value Neg(const Value& x) {
  return internal::Build<1>("Neg", {x});
}

struct NegativeLogLikelihoodLossAttributes {
  std::optional<int64_t> ignore_index = {};
  std::string reduction = "mean";
};
// Minus the log-probability of each target class.
inline Value NegativeLogLikelihoodLoss(const Value& x, const Value& target,
    const Value& weight = {}, const NegativeLogLikelihoodLossAttributes& attributes = {}) {
  internal::Pack pack;
  pack("ignore_index", attributes.ignore_index)("reduction", attributes.reduction);
  return internal::Build<1>("NegativeLogLikelihoodLoss", {x, target, weight}, pack);
}

struct NonMaxSuppressionAttributes {
  int64_t center_point_box = 0;
};
// Picks the best boxes that do not overlap a better one too much.
inline Value NonMaxSuppression(const Value& boxes, const Value& scores, const Value& max_boxes = {},
    const Value& iou_threshold = {}, const Value& score_threshold = {},
    const NonMaxSuppressionAttributes& attributes = {}) {
  internal::Pack pack;
  pack("center_point_box", attributes.center_point_box);
  return internal::Build<1>("NonMaxSuppression", {boxes, scores, max_boxes, iou_threshold,
      score_threshold}, pack);
}

// The indices of the elements that are not zero.
inline Value NonZero(const Value& x) {
  return internal::Build<1>("NonZero", {x});
}

// The opposite.
inline Value Not(const Value& x) {
  return internal::Build<1>("Not", {x});
}

struct OneHotAttributes {
  int64_t axis = -1;
};
// values[1] at each index along a new axis, and values[0] elsewhere.
inline Value OneHot(const Value& indices, const Value& depth, const Value& values,
    const OneHotAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis);
  return internal::Build<1>("OneHot", {indices, depth, values}, pack);
}

struct OptionalAttributes {
  std::optional<std::string> type = {};
};
// An optional that holds x or, without it, nothing of a type.
inline Value Optional(const Value& x = {}, const OptionalAttributes& attributes = {}) {
  internal::Pack pack;
  pack("type", attributes.type);
  return internal::Build<1>("Optional", {x}, pack);
}
inline Value Optional(const Graph& graph, const Value& x = {},
    const OptionalAttributes& attributes = {}) {
  internal::Pack pack;
  pack("type", attributes.type);
  return internal::Build<1>(graph, "Optional", {x}, pack);
}

// The value that an optional holds.
inline Value OptionalGetElement(const Value& x) {
  return internal::Build<1>("OptionalGetElement", {x});
}

// Whether there is a value.
inline Value OptionalHasElement(const Value& x = {}) {
  return internal::Build<1>("OptionalHasElement", {x});
}
inline Value OptionalHasElement(const Graph& graph, const Value& x = {}) {
  return internal::Build<1>(graph, "OptionalHasElement", {x});
}

// Whether either is true.
inline Value Or(const Value& a, const Value& b) {
  return internal::Build<1>("Or", {a, b});
}

// Scales negative x by a slope.
inline Value PRelu(const Value& x, const Value& slope) {
  return internal::Build<1>("PRelu", {x, slope});
}

struct PackAttributes {
  int64_t axis = -1;
  std::optional<int64_t> bits = {};
  std::optional<int64_t> group_size = {};
  int64_t output_type = 2;
  std::optional<int64_t> radix = {};
};
// Packs small codes tightly into words along an axis.
inline Value Pack(const Value& x, const PackAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("bits", attributes.bits)("group_size", attributes.group_size)
      ("output_type", attributes.output_type)("radix", attributes.radix);
  return internal::Build<1>("Pack", {x}, pack);
}

struct PadAttributes {
  std::string mode = "constant";
};
// Adds or removes elements at the ends of axes.
inline Value Pad(const Value& x, const Value& pads, const Value& constant_value = {},
    const Value& axes = {}, const PadAttributes& attributes = {}) {
  internal::Pack pack;
  pack("mode", attributes.mode);
  return internal::Build<1>("Pad", {x, pads, constant_value, axes}, pack);
}

// a to the power of b.
inline Value Pow(const Value& a, const Value& b) {
  return internal::Build<1>("Pow", {a, b});
}

struct QLinearConvAttributes {
  std::string auto_pad = "NOTSET";
  std::vector<int64_t> dilations = {};
  int64_t group = 1;
  std::vector<int64_t> kernel_shape = {};
  std::vector<int64_t> pads = {};
  std::vector<int64_t> strides = {};
};
// Conv of quantised tensors.
inline Value QLinearConv(const Value& x, const Value& x_scale, const Value& x_zero_point,
    const Value& w, const Value& w_scale, const Value& w_zero_point, const Value& y_scale,
    const Value& y_zero_point, const Value& b = {}, const QLinearConvAttributes& attributes = {}) {
  internal::Pack pack;
  pack("auto_pad", attributes.auto_pad)("dilations", attributes.dilations)
      ("group", attributes.group)("kernel_shape", attributes.kernel_shape)("pads", attributes.pads)
      ("strides", attributes.strides);
  return internal::Build<1>("QLinearConv", {x, x_scale, x_zero_point, w, w_scale, w_zero_point,
      y_scale, y_zero_point, b}, pack);
}

// MatMul of quantised tensors.
inline Value QLinearMatMul(const Value& a, const Value& a_scale, const Value& a_zero_point,
    const Value& b, const Value& b_scale, const Value& b_zero_point, const Value& y_scale,
    const Value& y_zero_point) {
  return internal::Build<1>("QLinearMatMul", {a, a_scale, a_zero_point, b, b_scale, b_zero_point,
      y_scale, y_zero_point});
}

struct QuantizeLinearAttributes {
  int64_t axis = 1;
  int64_t block_size = 0;
  int64_t output_dtype = 0;
  int64_t precision = 0;
  int64_t saturate = 1;
};
// x / scale + zero_point, rounded and saturated.
inline Value QuantizeLinear(const Value& x, const Value& scale, const Value& zero_point = {},
    const QuantizeLinearAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("block_size", attributes.block_size)
      ("output_dtype", attributes.output_dtype)("precision", attributes.precision)
      ("saturate", attributes.saturate);
  return internal::Build<1>("QuantizeLinear", {x, scale, zero_point}, pack);
}

struct RMSNormalizationAttributes {
  int64_t axis = -1;
  float epsilon = 1e-05F;
  int64_t stash_type = 1;
};
// Divides by the root mean square over the axes from `axis` on, then scales.
inline Value RMSNormalization(const Value& x, const Value& scale,
    const RMSNormalizationAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("epsilon", attributes.epsilon)("stash_type", attributes.stash_type);
  return internal::Build<1>("RMSNormalization", {x, scale}, pack);
}

struct RNNAttributes {
  std::vector<float> activation_alpha = {};
  std::vector<float> activation_beta = {};
  std::vector<std::string> activations = {"Tanh", "Tanh"};
  std::optional<float> clip = {};
  std::string direction = "forward";
  std::optional<int64_t> hidden_size = {};
  int64_t layout = 0;
};
// A simple recurrent layer.
template <uint32_t kOutputs = 1>
auto RNN(const Value& x, const Value& w, const Value& r, const Value& b = {},
    const Value& lengths = {}, const Value& initial_h = {}, const RNNAttributes& attributes = {}) {
  internal::Pack pack;
  pack("activation_alpha", attributes.activation_alpha)
      ("activation_beta", attributes.activation_beta)("activations", attributes.activations)
      ("clip", attributes.clip)("direction", attributes.direction)
      ("hidden_size", attributes.hidden_size)("layout", attributes.layout);
  return internal::Build<kOutputs>("RNN", {x, w, r, b, lengths, initial_h}, pack);
}

struct RandomNormalAttributes {
  int64_t dtype = 1;
  float mean = 0.0F;
  float scale = 1.0F;
  std::optional<float> seed = {};
  std::vector<int64_t> shape = {};  // Required.
};
// Normal random numbers.
inline Value RandomNormal(const RandomNormalAttributes& attributes = {}) {
  internal::Pack pack;
  pack("dtype", attributes.dtype)("mean", attributes.mean)("scale", attributes.scale)
      ("seed", attributes.seed)("shape", attributes.shape, true);
  return internal::Build<1>("RandomNormal", {}, pack);
}
inline Value RandomNormal(const Graph& graph, const RandomNormalAttributes& attributes = {}) {
  internal::Pack pack;
  pack("dtype", attributes.dtype)("mean", attributes.mean)("scale", attributes.scale)
      ("seed", attributes.seed)("shape", attributes.shape, true);
  return internal::Build<1>(graph, "RandomNormal", {}, pack);
}

struct RandomNormalLikeAttributes {
  std::optional<int64_t> dtype = {};
  float mean = 0.0F;
  float scale = 1.0F;
  std::optional<float> seed = {};
};
// Normal random numbers in the shape of x.
inline Value RandomNormalLike(const Value& x, const RandomNormalLikeAttributes& attributes = {}) {
  internal::Pack pack;
  pack("dtype", attributes.dtype)("mean", attributes.mean)("scale", attributes.scale)
      ("seed", attributes.seed);
  return internal::Build<1>("RandomNormalLike", {x}, pack);
}

struct RandomUniformAttributes {
  int64_t dtype = 1;
  float high = 1.0F;
  float low = 0.0F;
  std::optional<float> seed = {};
  std::vector<int64_t> shape = {};  // Required.
};
// Uniform random numbers.
inline Value RandomUniform(const RandomUniformAttributes& attributes = {}) {
  internal::Pack pack;
  pack("dtype", attributes.dtype)("high", attributes.high)("low", attributes.low)
      ("seed", attributes.seed)("shape", attributes.shape, true);
  return internal::Build<1>("RandomUniform", {}, pack);
}
inline Value RandomUniform(const Graph& graph, const RandomUniformAttributes& attributes = {}) {
  internal::Pack pack;
  pack("dtype", attributes.dtype)("high", attributes.high)("low", attributes.low)
      ("seed", attributes.seed)("shape", attributes.shape, true);
  return internal::Build<1>(graph, "RandomUniform", {}, pack);
}

struct RandomUniformLikeAttributes {
  std::optional<int64_t> dtype = {};
  float high = 1.0F;
  float low = 0.0F;
  std::optional<float> seed = {};
};
// Uniform random numbers in the shape of x.
inline Value RandomUniformLike(const Value& x, const RandomUniformLikeAttributes& attributes = {}) {
  internal::Pack pack;
  pack("dtype", attributes.dtype)("high", attributes.high)("low", attributes.low)
      ("seed", attributes.seed);
  return internal::Build<1>("RandomUniformLike", {x}, pack);
}

// start, start + delta, ... short of limit.
inline Value Range(const Value& start, const Value& limit, const Value& delta) {
  return internal::Build<1>("Range", {start, limit, delta});
}

// 1 / x.
inline Value Reciprocal(const Value& x) {
  return internal::Build<1>("Reciprocal", {x});
}

struct ReduceL1Attributes {
  int64_t keepdims = 1;
  int64_t noop_with_empty_axes = 0;
};
// The sum of magnitudes along axes.
inline Value ReduceL1(const Value& x, const Value& axes = {},
    const ReduceL1Attributes& attributes = {}) {
  internal::Pack pack;
  pack("keepdims", attributes.keepdims)("noop_with_empty_axes", attributes.noop_with_empty_axes);
  return internal::Build<1>("ReduceL1", {x, axes}, pack);
}

struct ReduceL2Attributes {
  int64_t keepdims = 1;
  int64_t noop_with_empty_axes = 0;
};
// The Euclidean length along axes.
inline Value ReduceL2(const Value& x, const Value& axes = {},
    const ReduceL2Attributes& attributes = {}) {
  internal::Pack pack;
  pack("keepdims", attributes.keepdims)("noop_with_empty_axes", attributes.noop_with_empty_axes);
  return internal::Build<1>("ReduceL2", {x, axes}, pack);
}

struct ReduceLogSumAttributes {
  int64_t keepdims = 1;
  int64_t noop_with_empty_axes = 0;
};
// The logarithm of the sum along axes.
inline Value ReduceLogSum(const Value& x, const Value& axes = {},
    const ReduceLogSumAttributes& attributes = {}) {
  internal::Pack pack;
  pack("keepdims", attributes.keepdims)("noop_with_empty_axes", attributes.noop_with_empty_axes);
  return internal::Build<1>("ReduceLogSum", {x, axes}, pack);
}

struct ReduceLogSumExpAttributes {
  int64_t keepdims = 1;
  int64_t noop_with_empty_axes = 0;
};
// The logarithm of the sum of exponentials along axes.
inline Value ReduceLogSumExp(const Value& x, const Value& axes = {},
    const ReduceLogSumExpAttributes& attributes = {}) {
  internal::Pack pack;
  pack("keepdims", attributes.keepdims)("noop_with_empty_axes", attributes.noop_with_empty_axes);
  return internal::Build<1>("ReduceLogSumExp", {x, axes}, pack);
}

struct ReduceMaxAttributes {
  int64_t keepdims = 1;
  int64_t noop_with_empty_axes = 0;
};
// The largest element along axes.
inline Value ReduceMax(const Value& x, const Value& axes = {},
    const ReduceMaxAttributes& attributes = {}) {
  internal::Pack pack;
  pack("keepdims", attributes.keepdims)("noop_with_empty_axes", attributes.noop_with_empty_axes);
  return internal::Build<1>("ReduceMax", {x, axes}, pack);
}

struct ReduceMeanAttributes {
  int64_t keepdims = 1;
  int64_t noop_with_empty_axes = 0;
};
// The mean along axes.
inline Value ReduceMean(const Value& x, const Value& axes = {},
    const ReduceMeanAttributes& attributes = {}) {
  internal::Pack pack;
  pack("keepdims", attributes.keepdims)("noop_with_empty_axes", attributes.noop_with_empty_axes);
  return internal::Build<1>("ReduceMean", {x, axes}, pack);
}

struct ReduceMinAttributes {
  int64_t keepdims = 1;
  int64_t noop_with_empty_axes = 0;
};
// The smallest element along axes.
inline Value ReduceMin(const Value& x, const Value& axes = {},
    const ReduceMinAttributes& attributes = {}) {
  internal::Pack pack;
  pack("keepdims", attributes.keepdims)("noop_with_empty_axes", attributes.noop_with_empty_axes);
  return internal::Build<1>("ReduceMin", {x, axes}, pack);
}

struct ReduceProdAttributes {
  int64_t keepdims = 1;
  int64_t noop_with_empty_axes = 0;
};
// The product along axes.
inline Value ReduceProd(const Value& x, const Value& axes = {},
    const ReduceProdAttributes& attributes = {}) {
  internal::Pack pack;
  pack("keepdims", attributes.keepdims)("noop_with_empty_axes", attributes.noop_with_empty_axes);
  return internal::Build<1>("ReduceProd", {x, axes}, pack);
}

struct ReduceSumAttributes {
  int64_t keepdims = 1;
  int64_t noop_with_empty_axes = 0;
};
// The sum along axes.
inline Value ReduceSum(const Value& x, const Value& axes = {},
    const ReduceSumAttributes& attributes = {}) {
  internal::Pack pack;
  pack("keepdims", attributes.keepdims)("noop_with_empty_axes", attributes.noop_with_empty_axes);
  return internal::Build<1>("ReduceSum", {x, axes}, pack);
}

struct ReduceSumSquareAttributes {
  int64_t keepdims = 1;
  int64_t noop_with_empty_axes = 0;
};
// The sum of squares along axes.
inline Value ReduceSumSquare(const Value& x, const Value& axes = {},
    const ReduceSumSquareAttributes& attributes = {}) {
  internal::Pack pack;
  pack("keepdims", attributes.keepdims)("noop_with_empty_axes", attributes.noop_with_empty_axes);
  return internal::Build<1>("ReduceSumSquare", {x, axes}, pack);
}

struct RegexFullMatchAttributes {
  std::optional<std::string> pattern = {};
};
// Whether each whole string matches a pattern.
inline Value RegexFullMatch(const Value& x, const RegexFullMatchAttributes& attributes = {}) {
  internal::Pack pack;
  pack("pattern", attributes.pattern);
  return internal::Build<1>("RegexFullMatch", {x}, pack);
}

// max(x, 0).
inline Value Relu(const Value& x) {
  return internal::Build<1>("Relu", {x});
}

struct ReshapeAttributes {
  int64_t allowzero = 0;
};
// The same elements in another shape.
inline Value Reshape(const Value& x, const Value& shape, const ReshapeAttributes& attributes = {}) {
  internal::Pack pack;
  pack("allowzero", attributes.allowzero);
  return internal::Build<1>("Reshape", {x, shape}, pack);
}

struct ResizeAttributes {
  int64_t antialias = 0;
  std::vector<int64_t> axes = {};
  std::string coordinate_transformation_mode = "half_pixel";
  float cubic_coeff_a = -0.75F;
  int64_t exclude_outside = 0;
  float extrapolation_value = 0.0F;
  std::string keep_aspect_ratio_policy = "stretch";
  std::string mode = "nearest";
  std::string nearest_mode = "round_prefer_floor";
};
// Resamples to another size.
inline Value Resize(const Value& x, const Value& roi = {}, const Value& scales = {},
    const Value& sizes = {}, const ResizeAttributes& attributes = {}) {
  internal::Pack pack;
  pack("antialias", attributes.antialias)("axes", attributes.axes)
      ("coordinate_transformation_mode", attributes.coordinate_transformation_mode)
      ("cubic_coeff_a", attributes.cubic_coeff_a)("exclude_outside", attributes.exclude_outside)
      ("extrapolation_value", attributes.extrapolation_value)
      ("keep_aspect_ratio_policy", attributes.keep_aspect_ratio_policy)("mode", attributes.mode)
      ("nearest_mode", attributes.nearest_mode);
  return internal::Build<1>("Resize", {x, roi, scales, sizes}, pack);
}

struct ReverseSequenceAttributes {
  int64_t batch_axis = 1;
  int64_t time_axis = 0;
};
// Reverses the first steps of each batch item.
inline Value ReverseSequence(const Value& x, const Value& lengths,
    const ReverseSequenceAttributes& attributes = {}) {
  internal::Pack pack;
  pack("batch_axis", attributes.batch_axis)("time_axis", attributes.time_axis);
  return internal::Build<1>("ReverseSequence", {x, lengths}, pack);
}

struct RoiAlignAttributes {
  std::string coordinate_transformation_mode = "half_pixel";
  std::string mode = "avg";
  int64_t output_height = 1;
  int64_t output_width = 1;
  int64_t sampling_ratio = 0;
  float spatial_scale = 1.0F;
};
// Pools interpolated samples of each region to a fixed size.
inline Value RoiAlign(const Value& x, const Value& rois, const Value& batch_indices,
    const RoiAlignAttributes& attributes = {}) {
  internal::Pack pack;
  pack("coordinate_transformation_mode", attributes.coordinate_transformation_mode)
      ("mode", attributes.mode)("output_height", attributes.output_height)
      ("output_width", attributes.output_width)("sampling_ratio", attributes.sampling_ratio)
      ("spatial_scale", attributes.spatial_scale);
  return internal::Build<1>("RoiAlign", {x, rois, batch_indices}, pack);
}

struct RotaryEmbeddingAttributes {
  int64_t interleaved = 0;
  std::optional<int64_t> num_heads = {};
  int64_t rotary_embedding_dim = 0;
};
// Rotates pairs of each head's elements by angles that depend on position.
inline Value RotaryEmbedding(const Value& x, const Value& cos, const Value& sin,
    const Value& positions = {}, const RotaryEmbeddingAttributes& attributes = {}) {
  internal::Pack pack;
  pack("interleaved", attributes.interleaved)("num_heads", attributes.num_heads)
      ("rotary_embedding_dim", attributes.rotary_embedding_dim);
  return internal::Build<1>("RotaryEmbedding", {x, cos, sin, positions}, pack);
}

// Rounds to the nearest whole number, ties to even.
inline Value Round(const Value& x) {
  return internal::Build<1>("Round", {x});
}

struct STFTAttributes {
  int64_t onesided = 1;
};
// The Fourier transform of each frame of a signal.
inline Value STFT(const Value& x, const Value& frame_step, const Value& window = {},
    const Value& frame_length = {}, const STFTAttributes& attributes = {}) {
  internal::Pack pack;
  pack("onesided", attributes.onesided);
  return internal::Build<1>("STFT", {x, frame_step, window, frame_length}, pack);
}

struct ScanAttributes {
  std::optional<int64_t> num_scan_inputs = {};  // Required.
  std::vector<int64_t> scan_input_axes = {};
  std::vector<int64_t> scan_input_directions = {};
  std::vector<int64_t> scan_output_axes = {};
  std::vector<int64_t> scan_output_directions = {};
};
// Runs a body for each slice of its last inputs, carrying state.
inline std::vector<Value> Scan(const std::vector<Value>& xs, const Graph& body,
    uint32_t num_outputs, const std::vector<Value>& captures = {},
    const ScanAttributes& attributes = {}) {
  internal::Pack pack;
  pack("num_scan_inputs", attributes.num_scan_inputs)("scan_input_axes", attributes.scan_input_axes)
      ("scan_input_directions", attributes.scan_input_directions)
      ("scan_output_axes", attributes.scan_output_axes)
      ("scan_output_directions", attributes.scan_output_directions);
  return internal::BuildMany("Scan", xs, num_outputs, pack, {body}, captures);
}

struct ScatterElementsAttributes {
  int64_t axis = 0;
  std::string reduction = "none";
};
// Replaces or combines one element for each index along an axis.
inline Value ScatterElements(const Value& x, const Value& indices, const Value& updates,
    const ScatterElementsAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("reduction", attributes.reduction);
  return internal::Build<1>("ScatterElements", {x, indices, updates}, pack);
}

struct ScatterNDAttributes {
  std::string reduction = "none";
};
// Replaces or combines slices at tuples of indices.
inline Value ScatterND(const Value& x, const Value& indices, const Value& updates,
    const ScatterNDAttributes& attributes = {}) {
  internal::Pack pack;
  pack("reduction", attributes.reduction);
  return internal::Build<1>("ScatterND", {x, indices, updates}, pack);
}

struct SeluAttributes {
  float alpha = 1.67326319F;
  float gamma = 1.05070102F;
};
// Elu, times gamma.
inline Value Selu(const Value& x, const SeluAttributes& attributes = {}) {
  internal::Pack pack;
  pack("alpha", attributes.alpha)("gamma", attributes.gamma);
  return internal::Build<1>("Selu", {x}, pack);
}

// The tensor at a position.
inline Value SequenceAt(const Value& items, const Value& position) {
  return internal::Build<1>("SequenceAt", {items, position});
}

// A sequence of the inputs.
inline Value SequenceConstruct(const std::vector<Value>& xs) {
  return internal::Build<1>("SequenceConstruct", xs);
}

struct SequenceEmptyAttributes {
  std::optional<int64_t> dtype = {};
};
// A sequence with no tensors.
inline Value SequenceEmpty(const SequenceEmptyAttributes& attributes = {}) {
  internal::Pack pack;
  pack("dtype", attributes.dtype);
  return internal::Build<1>("SequenceEmpty", {}, pack);
}
inline Value SequenceEmpty(const Graph& graph, const SequenceEmptyAttributes& attributes = {}) {
  internal::Pack pack;
  pack("dtype", attributes.dtype);
  return internal::Build<1>(graph, "SequenceEmpty", {}, pack);
}

// Removes a tensor, by default the last.
inline Value SequenceErase(const Value& items, const Value& position = {}) {
  return internal::Build<1>("SequenceErase", {items, position});
}

// Inserts a tensor, by default at the end.
inline Value SequenceInsert(const Value& items, const Value& x, const Value& position = {}) {
  return internal::Build<1>("SequenceInsert", {items, x, position});
}

// The number of tensors.
inline Value SequenceLength(const Value& items) {
  return internal::Build<1>("SequenceLength", {items});
}

// Runs a body for each tensor of a sequence.
inline std::vector<Value> SequenceMap(const Value& items, const std::vector<Value>& more,
    const Graph& body, uint32_t num_outputs, const std::vector<Value>& captures = {}) {
  return internal::BuildMany("SequenceMap", internal::Join({items}, more), num_outputs, {}, {body},
      captures);
}

struct ShapeAttributes {
  std::optional<int64_t> end = {};
  int64_t start = 0;
};
// The dimensions.
inline Value Shape(const Value& x, const ShapeAttributes& attributes = {}) {
  internal::Pack pack;
  pack("end", attributes.end)("start", attributes.start);
  return internal::Build<1>("Shape", {x}, pack);
}

struct ShrinkAttributes {
  float bias = 0.0F;
  float lambd = 0.5F;
};
// Moves x towards 0 by bias, and gives 0 within lambd of 0.
inline Value Shrink(const Value& x, const ShrinkAttributes& attributes = {}) {
  internal::Pack pack;
  pack("bias", attributes.bias)("lambd", attributes.lambd);
  return internal::Build<1>("Shrink", {x}, pack);
}

// 1 / (1 + exp(-x)).
inline Value Sigmoid(const Value& x) {
  return internal::Build<1>("Sigmoid", {x});
}

// -1, 0 or 1, by the sign.
inline Value Sign(const Value& x) {
  return internal::Build<1>("Sign", {x});
}

// The sine.
inline Value Sin(const Value& x) {
  return internal::Build<1>("Sin", {x});
}

// The hyperbolic sine.
inline Value Sinh(const Value& x) {
  return internal::Build<1>("Sinh", {x});
}

// The number of elements.
inline Value Size(const Value& x) {
  return internal::Build<1>("Size", {x});
}

// Takes a range of indices on some axes.
inline Value Slice(const Value& x, const Value& starts, const Value& ends, const Value& axes = {},
    const Value& steps = {}) {
  return internal::Build<1>("Slice", {x, starts, ends, axes, steps});
}

struct SoftmaxAttributes {
  int64_t axis = -1;
};
// Exponentials that add up to 1 along an axis.
inline Value Softmax(const Value& x, const SoftmaxAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis);
  return internal::Build<1>("Softmax", {x}, pack);
}

struct SoftmaxCrossEntropyLossAttributes {
  std::optional<int64_t> ignore_index = {};
  std::string reduction = "mean";
};
// LogSoftmax over the classes, then NegativeLogLikelihoodLoss.
template <uint32_t kOutputs = 1>
auto SoftmaxCrossEntropyLoss(const Value& x, const Value& target, const Value& weight = {},
    const SoftmaxCrossEntropyLossAttributes& attributes = {}) {
  internal::Pack pack;
  pack("ignore_index", attributes.ignore_index)("reduction", attributes.reduction);
  return internal::Build<kOutputs>("SoftmaxCrossEntropyLoss", {x, target, weight}, pack);
}

// log(1 + exp(x)).
inline Value Softplus(const Value& x) {
  return internal::Build<1>("Softplus", {x});
}

// x / (1 + abs(x)).
inline Value Softsign(const Value& x) {
  return internal::Build<1>("Softsign", {x});
}

struct SpaceToDepthAttributes {
  std::optional<int64_t> blocksize = {};  // Required.
};
// Gathers blocks of pixels into channels.
inline Value SpaceToDepth(const Value& x, const SpaceToDepthAttributes& attributes = {}) {
  internal::Pack pack;
  pack("blocksize", attributes.blocksize);
  return internal::Build<1>("SpaceToDepth", {x}, pack);
}

struct SplitAttributes {
  int64_t axis = 0;
  std::optional<int64_t> num_outputs = {};
};
// Cuts into parts along an axis.
inline std::vector<Value> Split(const Value& x, uint32_t num_outputs, const Value& split = {},
    const SplitAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("num_outputs", attributes.num_outputs);
  return internal::BuildMany("Split", {x, split}, num_outputs, pack);
}

struct SplitToSequenceAttributes {
  int64_t axis = 0;
  int64_t keepdims = 1;
};
// Cuts into a sequence of parts along an axis.
inline Value SplitToSequence(const Value& x, const Value& split = {},
    const SplitToSequenceAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("keepdims", attributes.keepdims);
  return internal::Build<1>("SplitToSequence", {x, split}, pack);
}

// The square root.
inline Value Sqrt(const Value& x) {
  return internal::Build<1>("Sqrt", {x});
}

// Removes axes of size 1.
inline Value Squeeze(const Value& x, const Value& axes = {}) {
  return internal::Build<1>("Squeeze", {x, axes});
}

// a followed by b.
inline Value StringConcat(const Value& a, const Value& b) {
  return internal::Build<1>("StringConcat", {a, b});
}

struct StringNormalizerAttributes {
  std::string case_change_action = "NONE";
  int64_t is_case_sensitive = 0;
  std::optional<std::string> locale = {};
  std::vector<std::string> stopwords = {};
};
// Removes stop words and changes case.
inline Value StringNormalizer(const Value& x, const StringNormalizerAttributes& attributes = {}) {
  internal::Pack pack;
  pack("case_change_action", attributes.case_change_action)
      ("is_case_sensitive", attributes.is_case_sensitive)("locale", attributes.locale)
      ("stopwords", attributes.stopwords);
  return internal::Build<1>("StringNormalizer", {x}, pack);
}

struct StringSplitAttributes {
  std::optional<std::string> delimiter = {};
  std::optional<int64_t> maxsplit = {};
};
// Cuts each string at a delimiter.
inline std::array<Value, 2> StringSplit(const Value& x,
    const StringSplitAttributes& attributes = {}) {
  internal::Pack pack;
  pack("delimiter", attributes.delimiter)("maxsplit", attributes.maxsplit);
  return internal::Build<2>("StringSplit", {x}, pack);
}

// a - b.
inline Value Sub(const Value& a, const Value& b) {
  return internal::Build<1>("Sub", {a, b});
}

// The sum of the inputs.
inline Value Sum(const std::vector<Value>& xs) {
  return internal::Build<1>("Sum", xs);
}

struct SwiGLUAttributes {
  float alpha = 1.0F;
};
// Swish(a) * b.
inline Value SwiGLU(const Value& a, const Value& b, const SwiGLUAttributes& attributes = {}) {
  internal::Pack pack;
  pack("alpha", attributes.alpha);
  return internal::Build<1>("SwiGLU", {a, b}, pack);
}

struct SwishAttributes {
  float alpha = 1.0F;
};
// x * Sigmoid(alpha * x).
inline Value Swish(const Value& x, const SwishAttributes& attributes = {}) {
  internal::Pack pack;
  pack("alpha", attributes.alpha);
  return internal::Build<1>("Swish", {x}, pack);
}

// The tangent.
inline Value Tan(const Value& x) {
  return internal::Build<1>("Tan", {x});
}

// The hyperbolic tangent.
inline Value Tanh(const Value& x) {
  return internal::Build<1>("Tanh", {x});
}

struct TensorScatterAttributes {
  int64_t axis = -2;
  std::string mode = "linear";
};
// Writes new steps into a cache, at an offset for each batch item.
inline Value TensorScatter(const Value& cache, const Value& update, const Value& write_indices = {},
    const TensorScatterAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("mode", attributes.mode);
  return internal::Build<1>("TensorScatter", {cache, update, write_indices}, pack);
}

struct TfIdfVectorizerAttributes {
  std::optional<int64_t> max_gram_length = {};  // Required.
  std::optional<int64_t> max_skip_count = {};  // Required.
  std::optional<int64_t> min_gram_length = {};  // Required.
  std::optional<std::string> mode = {};  // Required.
  std::vector<int64_t> ngram_counts = {};  // Required.
  std::vector<int64_t> ngram_indexes = {};  // Required.
  std::vector<int64_t> pool_int64s = {};
  std::vector<std::string> pool_strings = {};
  std::vector<float> weights = {};
};
// Counts or weighs the n-grams of a pool in each row.
inline Value TfIdfVectorizer(const Value& x, const TfIdfVectorizerAttributes& attributes = {}) {
  internal::Pack pack;
  pack("max_gram_length", attributes.max_gram_length)("max_skip_count", attributes.max_skip_count)
      ("min_gram_length", attributes.min_gram_length)("mode", attributes.mode)
      ("ngram_counts", attributes.ngram_counts, true)
      ("ngram_indexes", attributes.ngram_indexes, true)("pool_int64s", attributes.pool_int64s)
      ("pool_strings", attributes.pool_strings)("weights", attributes.weights);
  return internal::Build<1>("TfIdfVectorizer", {x}, pack);
}

struct ThresholdedReluAttributes {
  float alpha = 1.0F;
};
// x where it exceeds alpha, and 0 elsewhere.
inline Value ThresholdedRelu(const Value& x, const ThresholdedReluAttributes& attributes = {}) {
  internal::Pack pack;
  pack("alpha", attributes.alpha);
  return internal::Build<1>("ThresholdedRelu", {x}, pack);
}

// Repeats along each axis.
inline Value Tile(const Value& x, const Value& repeats) {
  return internal::Build<1>("Tile", {x, repeats});
}

struct TopKAttributes {
  int64_t axis = -1;
  int64_t largest = 1;
  int64_t sorted = 1;
};
// The k largest or smallest elements along an axis.
inline std::array<Value, 2> TopK(const Value& x, const Value& k,
    const TopKAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("largest", attributes.largest)("sorted", attributes.sorted);
  return internal::Build<2>("TopK", {x, k}, pack);
}

struct TransposeAttributes {
  std::vector<int64_t> perm = {};
};
// Reorders the axes.
inline Value Transpose(const Value& x, const TransposeAttributes& attributes = {}) {
  internal::Pack pack;
  pack("perm", attributes.perm);
  return internal::Build<1>("Transpose", {x}, pack);
}

struct TriluAttributes {
  int64_t upper = 1;
};
// Keeps the upper or lower triangle of matrices.
inline Value Trilu(const Value& x, const Value& k = {}, const TriluAttributes& attributes = {}) {
  internal::Pack pack;
  pack("upper", attributes.upper);
  return internal::Build<1>("Trilu", {x, k}, pack);
}

struct UniqueAttributes {
  std::optional<int64_t> axis = {};
  int64_t sorted = 1;
};
// The distinct elements or slices.
template <uint32_t kOutputs = 1>
auto Unique(const Value& x, const UniqueAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("sorted", attributes.sorted);
  return internal::Build<kOutputs>("Unique", {x}, pack);
}

struct UnpackAttributes {
  int64_t axis = -1;
  std::optional<int64_t> bits = {};
  std::optional<int64_t> group_size = {};
  std::optional<int64_t> radix = {};
};
// Takes the codes out of words that Pack made.
inline Value Unpack(const Value& x, const Value& count, const UnpackAttributes& attributes = {}) {
  internal::Pack pack;
  pack("axis", attributes.axis)("bits", attributes.bits)("group_size", attributes.group_size)
      ("radix", attributes.radix);
  return internal::Build<1>("Unpack", {x, count}, pack);
}

// Inserts axes of size 1.
inline Value Unsqueeze(const Value& x, const Value& axes) {
  return internal::Build<1>("Unsqueeze", {x, axes});
}

// a where the condition holds, and b elsewhere.
inline Value Where(const Value& condition, const Value& a, const Value& b) {
  return internal::Build<1>("Where", {condition, a, b});
}

// Whether exactly one is true.
inline Value Xor(const Value& a, const Value& b) {
  return internal::Build<1>("Xor", {a, b});
}

// The words of Philox4x32-10 for a key and a counter.
inline Value StatelessRandomBits(const Value& state, const Value& shape) {
  return internal::Build<1>("tenon.RandomBits", {state, shape});
}

struct StatelessRandomNormalAttributes {
  int64_t dtype = 1;
};
// Standard normal numbers that follow from a state.
inline Value StatelessRandomNormal(const Value& state, const Value& shape,
    const StatelessRandomNormalAttributes& attributes = {}) {
  internal::Pack pack;
  pack("dtype", attributes.dtype);
  return internal::Build<1>("tenon.RandomNormal", {state, shape}, pack);
}

// The state to carry on with, and an unrelated one to draw from.
inline std::array<Value, 2> StatelessRandomSplit(const Value& state) {
  return internal::Build<2>("tenon.RandomSplit", {state});
}

struct StatelessRandomUniformAttributes {
  int64_t dtype = 1;
};
// Numbers in [0, 1) that follow from a state.
inline Value StatelessRandomUniform(const Value& state, const Value& shape,
    const StatelessRandomUniformAttributes& attributes = {}) {
  internal::Pack pack;
  pack("dtype", attributes.dtype);
  return internal::Build<1>("tenon.RandomUniform", {state, shape}, pack);
}

}  // namespace tenon::ops
// clang-format on

#endif  // TENON_OPS_HPP_
