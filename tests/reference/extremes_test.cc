// Runs the kernels whose data decides an index, a count or a conversion on the most awkward values
// of each dtype. Unlike the tests in Python, this one also runs under the sanitizers.
#include <gtest/gtest.h>

#include <limits>
#include <random>
#include <string>
#include <vector>

#include "tenon/elements.hpp"
#include "tenon/tenon.hpp"

namespace tenon {
namespace {

struct Input {
  DType dtype;
  std::vector<int64_t> dims;
};

struct Case {
  std::string call;  // Its inputs are a, b, c, ...
  std::vector<Input> inputs;
};

std::vector<Case> Cases() {
  const Input image = {TN_F32, {1, 2, 3, 3}};
  const Input matrix = {TN_F32, {3, 3}};
  const Input scalar = {TN_F32, {}};
  const Input index = {TN_I64, {1}};
  const Input cell = {TN_F32, {1, 1, 1}};
  std::vector<Case> cases = {
      {"Gather(a, b)", {matrix, index}},
      {"GatherND(a, b)", {matrix, index}},
      {"ScatterElements<reduction = \"mul\">(a, b, c)", {{TN_I64, {3}}, index, index}},
      {"TensorScatter<mode = \"circular\">(a, a, b)", {image, index}},
      {"TensorScatter(a, a, b)", {image, index}},
      {"ReverseSequence(a, b)", {{TN_F32, {3, 1}}, index}},
      {"Trilu(a, b)", {matrix, {TN_I64, {}}}},
      {"OneHot(a, i64[]{3}, f32[2]{0, 1})", {matrix}},
      {"MaxUnpool<kernel_shape = [2]>(a, b)", {cell, {TN_I64, {1, 1, 1}}}},
      {"RNN<hidden_size = 1>(a, a, a, _, b)", {cell, {TN_I32, {1}}}},
      {"SoftmaxCrossEntropyLoss(a, b)", {{TN_F32, {1, 3}}, index}},
      {"SequenceAt(SplitToSequence(a, b), c)", {matrix, {TN_I64, {}}, {TN_I64, {}}}},
      {"Attention(a, a, a, _, _, _, b)", {image, index}},
      {"RoiAlign(a, b, [0])", {image, {TN_F32, {1, 4}}}},
      {"RoiAlign<sampling_ratio = 2, mode = \"max\">(a, b, [0])", {image, {TN_F32, {1, 4}}}},
      {"MaxRoiPool<pooled_shape = [2, 3]>(a, b)", {image, {TN_F32, {1, 5}}}},
      {"DeformConv(a, a, b)", {image, {TN_F32, {1, 18, 1, 1}}}},
      {"NonMaxSuppression(a, b, c)", {{TN_F32, {1, 5, 4}}, {TN_F32, {1, 2, 5}}, index}},
      {"Resize<mode = \"cubic\", coordinate_transformation_mode = \"tf_crop_and_resize\">"
       "(a, b, _, [4, 2])",
       {{TN_I64, {3, 3}}, {TN_F32, {4}}}},
      {"MelWeightMatrix(i64[]{3}, i64[]{8}, a, b, c)", {{TN_I64, {}}, scalar, scalar}},
      {"QuantizeLinear(a, b, c)", {matrix, scalar, {TN_I4, {}}}},
      {"QLinearMatMul(a, b, c, a, b, c, d, c)", {{TN_I8, {3, 3}}, scalar, {TN_I8, {}}, scalar}},
      {"DynamicQuantizeLinear(a)", {matrix}},
      {"Unique<axis = 0>(a)", {matrix}},
      {"Det(a)", {matrix}},
      {"MatMul(a, b)", {{TN_I64, {3, 3}}, {TN_I64, {3, 40}}}},
      {"Conv<pads = [2, 2, 2, 2]>(a, a)", {image}},
      {"Transpose(a)", {{TN_I2, {3, 3}}}},
      {"BitShift<direction = \"LEFT\">(a, b)", {{TN_U64, {9}}, {TN_U64, {9}}}},
      {"Pow(a, b)", {{TN_I64, {3, 3}}, matrix}},
  };
  for (const char* padding : {"zeros", "border", "reflection"}) {
    for (const char* mode : {"nearest", "cubic"}) {
      cases.push_back({std::string("GridSample<mode = \"") + mode + "\", padding_mode = \"" +
                           padding + "\">(a, b)",
                       {image, {TN_F32, {1, 2, 2, 2}}}});
    }
  }
  for (const DType dtype : {TN_I32, TN_I64}) {
    for (const std::string op : {"Add", "Sub", "Mul", "Div", "Mod", "Pow", "PRelu"}) {
      cases.push_back({op + "(a, b)", {{dtype, {9, 2}}, {dtype, {2}}}});
    }
    for (const std::string op : {"Neg", "Abs", "ReduceProd", "ReduceMean", "ReduceL2", "ArgMin"}) {
      cases.push_back({op + "(a)", {{dtype, {9}}}});
    }
  }
  for (DType to = 1; to <= kLastDType; ++to) {
    if (Contains(DTypes(TN_STRING, TN_C64, TN_C128), to)) continue;
    for (const DType from : {TN_F64, TN_I64, TN_U64}) {
      cases.push_back({"Cast<to = " + std::to_string(to) + ">(a)", {{from, {9}}}});
    }
  }
  return cases;
}

Graph Build(const Runtime& runtime, const Case& node) {
  std::string text = "(";
  char name = 'a';
  for (const Input& input : node.inputs) {
    text += (name == 'a' ? "" : ", ") + std::string(DTypeName(input.dtype)) + "[";
    for (size_t i = 0; i < input.dims.size(); ++i) {
      text += (i == 0 ? "" : ",") + std::to_string(input.dims[i]);
    }
    text += std::string("] ") + name++;
  }
  const char* outputs = node.call.starts_with("Dynamic") ? "y, scale, zero" : "y";
  return Graph::Parse(runtime, text + ") => (y) { " + outputs + " = " + node.call + " }");
}

Tensor Awkward(const Input& input, std::mt19937& random) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  constexpr double kValues[] = {0,      0,      0,       -0.0,   1,         1,         -1,
                                2.5,    64,     1e-40,   0x1p31, -0x1p31,   0x1p63,    -0x1p63,
                                0x1p64, 3.0e38, -3.0e38, kNan,   kInfinity, -kInfinity};
  Tensor tensor(input.dtype, input.dims);
  for (int64_t i = 0; i < tensor.count(); ++i) {
    StoreDouble(input.dtype, tensor.data(), i, kValues[random() % std::size(kValues)]);
  }
  return tensor;
}

std::string Bytes(const Tensor& tensor) {
  return tensor.bytes() == 0 ? "" : std::string(static_cast<char*>(tensor.data()), tensor.bytes());
}

TEST(ReferenceExtremes, RefusesOrWritesEveryBitTheSameOnAnyThreads) {
  const Runtime runtime;
  for (const Case& node : Cases()) {
    SCOPED_TRACE(node.call);
    const Graph graph = Build(runtime, node);
    const Program serial(graph, {{"devices", "reference"}, {"threads", "1"}});
    const Program parallel(graph, {{"devices", "reference"}, {"threads", "3"}});
    std::mt19937 random(1);
    int accepted = 0;
    for (int draw = 0; draw < 50; ++draw) {
      std::vector<Tensor> inputs;
      for (const Input& input : node.inputs) inputs.push_back(Awkward(input, random));
      Executor first(serial);
      Tensor y;
      try {
        y = first.Run(inputs)[0];
      } catch (const Error& error) {
        ASSERT_EQ(error.code(), TN_INVALID) << error.what();
        continue;
      }
      ++accepted;
      // Any bit that the kernel leaves alone then differs.
      std::string opposite = Bytes(y);
      for (char& byte : opposite) byte = static_cast<char>(~byte);
      Executor second(parallel);
      second.BindOutput(0, Tensor(y.dtype(), y.dims(), opposite.data()));
      ASSERT_EQ(Bytes(second.Run(inputs)[0]), Bytes(y));
    }
    EXPECT_GT(accepted, 0);
  }
}

}  // namespace
}  // namespace tenon
