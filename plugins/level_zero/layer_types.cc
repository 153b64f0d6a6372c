#include "layer_types.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <string>
#include <vector>

#include "tenon/elements.hpp"

namespace tenon::level_zero {
namespace {

struct Operand {
  Tensor type() const { return {dtype, Shape(dims.begin(), dims.begin() + rank)}; }

  char letter;
  DType dtype;
  size_t rank;
  std::array<int64_t, 5> dims;
  bool is_constant = false;
  std::array<double, 4> values = {};  // Repeated to fill the constant.
};

constexpr Operand kOperands[] = {
    {'x', TN_F32, 4, {1, 4, 4, 4}},
    {'b', TN_BOOL, 4, {1, 4, 4, 4}},
    {'n', TN_F32, 4, {1, 4, 4, 1}},  // Narrower.
    {'w', TN_F32, 4, {1, 4, 4, 8}},  // Wider.
    {'q', TN_F32, 3, {4, 4, 4}},
    {'k', TN_F32, 4, {4, 4, 1, 1}, true, {1, 2, 3, 4}},
    {'g', TN_F32, 5, {2, 2, 2, 1, 1}, true, {1, 2, 3, 4}},
    {'s', TN_F32, 0, {}, true, {0.25}},
    {'f', TN_F32, 1, {1}, true, {2}},
    {'0', TN_I64, 1, {1}, true, {0}},
    {'1', TN_I64, 1, {1}, true, {1}},
    {'3', TN_I64, 1, {1}, true, {3}},
    {'8', TN_I64, 1, {1}, true, {8}},
    {'a', TN_I64, 0, {}, true, {3}},
    {'d', TN_I64, 1, {4}, true, {1, 4, 4, 4}},
    {'o', TN_I64, 1, {4}, true, {0, 1, 3, 2}},
    {'p', TN_I64, 1, {4}, true, {0, 0, 0, 2}},
    {'r', TN_I64, 1, {4}, true, {1, 1, 1, 2}},
};

#define TENON_WINDOW R"( strides="1,1" dilations="1,1" pads_begin="0,0" pads_end="0,0")"
#define TENON_POOL R"( kernel="3,3" strides="1,1" pads_begin="1,1" pads_end="1,1")"
constexpr std::string_view kKeepDims = R"( keep_dims="true")";

constexpr LayerType kLayerTypes[] = {
    {"Abs", 1},
    {"Acos", 1},
    {"Acosh", 4},
    {"Add", 1, "xx:x"},
    {"Asin", 1},
    {"Asinh", 4},
    {"Atan", 1},
    {"Atanh", 4},
    {"AvgPool", 1, "x:x", TENON_POOL R"( exclude-pad="true")"},
    {"Broadcast", 3, "nd:x", R"( mode="numpy")"},
    {"Ceiling", 1},
    {"Clamp", 1, "x:x", R"( min="0" max="6")"},
    {"Concat", 1, "xx:w", R"( axis="3")"},
    {"Convert", 1, "b:x", R"( destination_type="f32")"},
    {"Convolution", 1, "xk:x", TENON_WINDOW},
    {"ConvolutionBackpropData", 1, "xk:x", TENON_WINDOW},
    {"Cos", 1},
    {"Cosh", 1},
    {"CumSum", 3, "xa:x"},
    {"Divide", 1, "xx:x"},
    {"Elu", 1, "x:x", R"( alpha="1")"},
    {"Equal", 1, "xx:b"},
    {"Erf", 1},
    {"Exp", 1},
    {"FakeQuantize", 1, "xsfsf:x", R"( levels="256")"},
    {"Floor", 1},
    {"Gather", 8, "xoa:x"},
    {"Gelu", 7},
    {"GroupConvolution", 1, "xg:x", TENON_WINDOW},
    {"GroupConvolutionBackpropData", 1, "xg:x", TENON_WINDOW},
    {"HSwish", 4},
    {"HardSigmoid", 1, "xss:x"},
    {"Interpolate", 4, "x8f3:w", R"( mode="nearest" shape_calculation_mode="sizes")"},
    {"Less", 1, "xx:b"},
    {"LessEqual", 1, "xx:b"},
    {"Log", 1},
    {"LogicalAnd", 1, "bb:b"},
    {"LogicalNot", 1, "b:b"},
    {"LogicalOr", 1, "bb:b"},
    {"LogicalXor", 2, "bb:b"},
    {"MVN", 6, "x3:x", R"( eps="0.001" normalize_variance="true" eps_mode="INSIDE_SQRT")"},
    {"MatMul", 1, "xx:x"},
    {"MaxPool", 1, "x:x", TENON_POOL},
    {"MaxPool-8", 8, "x:x", TENON_POOL R"( dilations="1,1" index_element_type="i32")", true},
    {"Maximum", 1, "xx:x"},
    {"Minimum", 1, "xx:x"},
    {"Mish", 4},
    {"Multiply", 1, "xx:x"},
    {"NotEqual", 1, "xx:b"},
    {"PReLU", 1, "xf:x"},
    {"Pad", 1, "xpp:w", R"( pad_mode="edge")"},
    {"Power", 1, "xx:x"},
    {"ReLU", 1},
    {"ReduceL1", 4, "x3:n", kKeepDims},
    {"ReduceL2", 4, "x3:n", kKeepDims},
    {"ReduceMax", 1, "x3:n", kKeepDims},
    {"ReduceMean", 1, "x3:n", kKeepDims},
    {"ReduceMin", 1, "x3:n", kKeepDims},
    {"ReduceProd", 1, "x3:n", kKeepDims},
    {"ReduceSum", 1, "x3:n", kKeepDims},
    {"Reshape", 1, "xd:x", R"( special_zero="false")"},
    {"Round", 5, "x:x", R"( mode="half_to_even")"},
    {"ScatterUpdate", 3, "x0na:x"},
    {"Select", 1, "bxx:x"},
    {"Selu", 1, "xff:x"},
    {"Sigmoid", 1},
    {"Sign", 1},
    {"Sin", 1},
    {"Sinh", 1},
    {"Slice", 8, "x0113:n"},
    {"SoftMax", 8},
    {"SoftPlus", 4},
    {"Sqrt", 1},
    {"Squeeze", 1, "x0:q"},
    {"Subtract", 1, "xx:x"},
    {"Swish", 4},
    {"Tan", 1},
    {"Tanh", 1},
    {"Tile", 1, "xr:w"},
    {"Transpose", 1, "xo:x"},
};

const Operand& FindOperand(char letter) {
  return *std::find_if(std::begin(kOperands), std::end(kOperands),
                       [&](const Operand& operand) { return operand.letter == letter; });
}

Tensor AddOperand(Ir& network, const Operand& operand) {
  const Tensor type = operand.type();
  if (!operand.is_constant) return network.Parameter(type.dtype, type.dims);
  std::vector<uint64_t> data(type.count());
  for (int64_t i = 0; i < type.count(); ++i) {
    StoreDouble(type.dtype, data.data(), i, operand.values[i % operand.values.size()]);
  }
  return network.Constant(type.dtype, type.dims, data.data());
}

}  // namespace

const LayerType& FindLayerType(std::string_view name) {
  for (const LayerType& type : kLayerTypes) {
    if (type.name == name) return type;
  }
  throw std::logic_error("there is no layer type " + std::string(name));
}

Ir ProbeNetwork(uint32_t newest_opset) {
  Ir network;
  for (const LayerType& type : kLayerTypes) {
    if (type.opset > newest_opset) continue;
    std::vector<Tensor> inputs;
    for (const char letter : type.operands.substr(0, type.operands.find(':'))) {
      inputs.push_back(AddOperand(network, FindOperand(letter)));
    }
    const Tensor output = FindOperand(type.operands.back()).type();
    network.Result(network.Layer(type.name, inputs, output.dtype, output.dims,
                                 std::string(type.attributes), type.name));
  }
  return network;
}

}  // namespace tenon::level_zero
