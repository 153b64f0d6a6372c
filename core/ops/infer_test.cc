#include "core/ops/infer.h"

#include <gtest/gtest.h>

#include <bit>

#include "core/ops/build.h"
#include "tenon/elements.hpp"

namespace tenon::core {
namespace {

// The types of a graph's outputs, or its error.
std::string Outcome(std::string_view text) {
  const OpRegistry registry;
  const StatusOr<Graph> graph = ParseGraph(text, registry);
  if (!graph.ok()) return Cat("error: ", MessageOf(graph.status()));
  std::vector<std::string> types;
  for (const Output& output : graph->outputs) {
    types.push_back(graph->NamedType(output.value).ToString());
  }
  return Join(types, " ");
}

struct Row {
  const char* inputs;
  const char* expression;
  const char* expected;
};

std::string Outcome(const Row& row) {
  return Outcome(Cat("(", row.inputs, ") => (y) { y = ", row.expression, " }"));
}

TEST(InferTest, GivesTypes) {
  constexpr Row kRows[] = {
      {"f32[n,1,3] a, f32[m,1] b", "a + b", "f32[n,m,3]"},
      {"f32[n] a, f32[m] b", "a + b", "f32[?]"},
      {"f32[n] a, f32[0] b", "Less(a, b)", "bool[0]"},
      {"f16[*] a, f16[2] b", "a * b", "f16[*]"},
      {"f32[n,3,h,9] x, f32[8,3,3,3] w", "Conv<pads = [1,0,1,0], strides = [1,2]>(x, w)",
       "f32[n,8,h,4]"},
      {"f32[*] x, f32[8,3,3] w", "Conv(x, w)", "f32[?,8,?]"},
      {"f32[0,4,7] x, f32[6,2,3] w", "Conv<group = 2, dilations = [3]>(x, w)", "f32[0,6,1]"},
      {"f32[1,1,5] x", "MaxPool<kernel_shape = [2], strides = [2], ceil_mode = 1>(x)",
       "f32[1,1,3]"},
      {"f32[1,1,4] x", "MaxPool<kernel_shape = [2], strides = [2], pads = [0,1], ceil_mode = 1>(x)",
       "f32[1,1,2]"},
      {"f32[0,4] a, f32[5,4] b", "Gemm<transB = 1>(a, b)", "f32[0,5]"},
      {"f32[4] a, f32[n,4,2] b", "MatMul(a, b)", "f32[n,2]"},
      {"f32[0,3,4] x", "Flatten(x)", "f32[0,12]"},
      {"f32[0,3,4] x", "Reshape(x, [0, -1])", "f32[0,12]"},
      {"f32[0,3,4] x", "Reshape(x, [-1, 6])", "f32[0,6]"},
      {"f32[3,0] x", "Reshape<allowzero = 1>(x, [0, 7])", "f32[0,7]"},
      {"f32[n,3,4] x", "Reshape(x, [-1, 12])", "f32[?,12]"},
      {"f32[6] x, i64[3] s", "Reshape(x, s)", "f32[?,?,?]"},
      {"f32[n,10] x", "Slice(x, [0, -2], [inf, -inf], _, [1, -3])", "f32[n,3]"},
      {"f32[5] x", "Slice(x, [4], [-9223372036854775808], _, [-9223372036854775808])", "f32[1]"},
      {"f32[n,3] x, i64[1] a", "ReduceSum<keepdims = 0>(x, a)", "f32[?]"},
      {"f32[10] x", "Resize(x, _, [0.7])", "f32[7]"},
      {"", "Range(-9223372036854775808, 9223372036854775807, 9223372036854775807)", "i64[3]"},
      {"f32[2,3] a, f32[2,5] b", "SequenceConstruct(a, b)", "sequence<f32[2,?]>"},
      {"", "Optional<type = \"sequence<u8[*]>\">()", "optional<sequence<u8[*]>>"},

      // Arithmetic on shapes, as PyTorch exports it.
      {"f32[b,s,384] x", "Reshape(x, [Shape(x)[0], Shape(x)[1], 12, -1])", "f32[b,s,12,32]"},
      {"f32[b,s,384] x", "Reshape(x, [Shape(x)[:2], 6, Shape(x)[-1] / 6])", "f32[b,s,6,64]"},
      {"f32[b,s] x", "Range(0, Cast<to = i64>(Squeeze(Shape(x)[1:], [0])), 1)", "i64[s]"},
      {"f32[b,s] x, f32[512,8] table", "table[:Shape(x)[1]]", "f32[?,8]"},
      {"f32[b,s] x", "ConstantOfShape([Shape(x), 2 * Size(Shape(x))])", "f32[b,s,4]"},
      {"f32[b,3] x, f32[1,1,8] token",
       "[Shape(x)[0], -1, -1]  one = ConstantOfShape<value = i64[1]{1}>(Shape(y))"
       "  y = Expand(token, Where(Equal(y, one * -1), one, y))",
       "f32[b,1,8]"},

      {"bool[] c, f32[2,3] a, f32[2,4] b", "If(c) () => (a) {} () => (b) {}", "f32[2,?]"},
      {"f32[n,5] x", "If(Equal(Shape(x)[1], 1)) () => (z) { z = Squeeze(x, [1]) } () => (x) {}",
       "f32[n,5]"},
      {"f32[n,2] x", "Loop(3, _, x) (i, c, v) => (c, z) { z = v + x }", "f32[n,2]"},
      {"f32[n,2] x", "Loop(3, _, x) (i, c, v) => (c, z) { z = Concat<axis = 1>(v, x) }",
       "f32[n,?]"},
      {"f32[2] x", "Loop(3, _, x) (i, c, v) => (c, z) { z = Unsqueeze(v, [0]) }", "f32[*]"},
      {"f32[n,t,3] x", "Scan<num_scan_inputs = 1, scan_input_axes = [1]>(x) (v) => (v) {}",
       "f32[t,n,3]"},
  };
  for (const Row& row : kRows) EXPECT_EQ(Outcome(row), row.expected) << row.expression;
}

TEST(InferTest, RefusesWithTheCause) {
  constexpr Row kRows[] = {
      {"f32[2] a, f32[3] b", "a + b", "[2] and [3] do not broadcast"},
      {"f32[2] a, f64[2] b", "a + b", "input b has dtype f64, but must have f32"},
      {"i32[2] x", "Exp(x)", "input x has dtype i32"},
      {"f32[2] x", "Add(x)", "input b is required"},
      {"f32[2] x", "Exp(x, x)", "takes at most 1"},
      {"f32[2] x", "Sum(x, _)", "input 1 is required"},
      {"sequence<f32[2]> x", "Exp(x)", "cannot be a sequence"},
      {"f32[2] x", "Concat(x)", "attribute axis is required"},
      {"f32[2] x", "Softmax<axes = 0>(x)", "no attribute \"axes\"; Softmax has axis"},
      {"f32[2] x", "Softmax<axis = 0.5>(x)", "must be of type int"},
      {"f32[2] x", "Pad<mode = \"mirror\">(x, [1, 1])", "must be one of constant"},
      {"f32[2] x", "Cast<to = 99>(x)", "output y has dtype unknown"},
      {"f32[2] x", "BitCast<to = i16>(x)", "differ in width"},
      {"f32[2] x", "Softmax<axis = 1>(x)", "axis 1 is out of range for rank 1"},
      {"f32[2] x", "Clip(x, [])", "must have one element"},
      {"f32[2,3] x", "ReduceSum(x, [1, -1])", "named twice"},
      {"f32[2,0] x", "ArgMax<axis = 1>(x)", "is empty"},
      {"f32[2,3] x", "Transpose<perm = [0, 0]>(x)", "not a permutation"},
      {"f32[2,3] x", "Reshape(x, [4, -1])", "cannot take the shape"},
      {"f32[2,3] x", "Reshape(x, [0x100000000, 0x100000000, 6])", "cannot take the shape"},
      {"f32[2,3] x", "Reshape(x, [-1, -1])", "-1 twice"},
      {"f32[6] x", "Reshape(x, [6, 0])", "copies a dimension"},
      {"f32[2,3] x", "Squeeze(x, [0])", "not of size 1"},
      {"f32[2] x", "Expand(x, [-2])", "negative size"},
      {"f32[2] x", "Tile(x, [0x7fffffffffffffff])", "past the limit"},
      {"f32[2] x, i64[40] s", "Reshape(x, s)", "rank past the limit of 32"},
      {"f32[2] x", "Slice(x, [0], [2], [0], [0])", "a step is 0"},
      {"f32[2] x", "Slice(x, [0], [2, 2])", "must have the shape [1]"},
      {"f32[2] x", "Pad(x, [-2, -1])", "remove more than"},
      {"f32[2] x", "Pad(x, [inf, inf])", "past the limit"},
      {"f32[0] x", "Pad<mode = \"edge\">(x, [1, 0])", "cannot pad an empty axis"},
      {"f32[5] x", "Split(x, [2, 2])", "add up to 4"},
      {"f32[2,3] a, f32[3,3] b", "Concat<axis = 1>(a, b)", "must have the shape [2,?]"},
      {"", "Range(0, 5, 0)", "delta is 0"},
      {"", "Range(0.0, nan, 1.0)", "not finite"},
      {"f32[2,3] x, i64[2,4] i", "GatherElements(x, i)", "longer than"},
      {"f32[2,3] x, i64[1,3] i", "GatherND(x, i)", "too long"},
      {"f32[2,3] x, i64[1,1] i, f32[1,2] u", "ScatterND(x, i, u)", "must have the shape [1,3]"},
      {"f32[3] x", "TopK(x, [4])", "is shorter"},
      {"f32[2,3] a, f32[4,5] b", "MatMul(a, b)", "cannot be multiplied"},
      {"f32[2,3] a, f32[3,5] b, f32[2] c", "Gemm(a, b, c)", "does not broadcast to [2,5]"},
      {"f32[2,3] a", "Einsum<equation = \"ii\">(a)", "differs in size"},
      {"f32[2,3] a", "Einsum<equation = \"ij->k\">(a)", "in no input"},
      {"f32[2,3] a", "Einsum<equation = \"i\xff\">(a)", "stray character"},
      {"f32[1,3,8] x, f32[4,2,3] w", "Conv(x, w)", "must have 2 channels"},
      {"f32[1,4,8] x, f32[3,2,3] w", "Conv<group = 2>(x, w)", "does not divide"},
      {"f32[1,2,8] x, f32[4,2,3] w, f32[3] b", "Conv(x, w, b)", "must have the shape [4]"},
      {"f32[1,2,8] x, f32[4,2,3] w", "Conv<strides = [0]>(x, w)", "strides holds 0"},
      {"f32[1,2,8] x, f32[4,2,3] w", "Conv<pads = [1]>(x, w)", "must have 2"},
      {"f32[1,2,8] x, f32[4,2,3] w", "Conv<kernel_shape = [2]>(x, w)", "is not the weights'"},
      {"f32[1,2,8] x, f32[4,2,3] w", "Conv<dilations = [0x1000000000000]>(x, w)", "past the limit"},
      {"f32[1,2,2] x", "MaxPool<kernel_shape = [3]>(x)", "does not fit"},
      {"f32[1,2,2] x, f32[2,1,1] w", "ConvTranspose<pads = [1, 1]>(x, w)", "leave no output"},
      {"f32[1,2,3] x, f32[3] s", "InstanceNormalization(x, s, s)", "must have the shape [2]"},
      {"f32[2,3] x, f32[2] s", "LayerNormalization(x, s)", "does not broadcast"},
      {"f32[2,3] x, f32[2] s", "QuantizeLinear(x, s)", "must have the shape [3]"},
      {"f32[4,1,3] x, f32[1,8,3] w, f32[1,6,2] r", "LSTM(x, w, r)", "must have the shape [1,8,2]"},
      {"f32[1,3,2,4] q, f32[1,2,2,4] k", "Attention(q, k, k)", "not a multiple"},
      {"f32[4] x", "Resize(x)", "either scales or sizes"},
      {"f32[4] x", "Resize(x, _, [nan])", "out of range"},
      {"f32[1,4,3] x", "DFT(x)", "1 (real) or 2 (complex)"},
      {"f32[1,4,1] x", "STFT(x, 1, _, 5)", "does not fit"},
      {"bool[] c, f32[2] a, i32[2] b", "If(c) () => (a) {} () => (b) {}", "no common type"},
      {"f32[5] x", "If(true) () => (z) { z = Squeeze(x, [0]) } () => (x) {}", "not of size 1"},
      {"f32[2] x", "Loop(3, _, x) (i, c, v) => (c, i) {}", "changes a carried value's type"},
      {"f32[2] a, f32[3] b", "Scan<num_scan_inputs = 2>(a, b) (u, v) => (u) {}", "3 steps, not 2"},
  };
  for (const Row& row : kRows) {
    const std::string outcome = Outcome(row);
    EXPECT_TRUE(outcome.starts_with("error") && outcome.find(row.expected) != std::string::npos)
        << row.expression << "\n"
        << outcome;
  }
}

TEST(InferTest, NumberedUnknownsShowEqualityAndFoldShapes) {
  const OpRegistry registry;
  Graph graph = ParseGraph(
                    "(f32[?,8] x, f32[?] z) => (y, width) {"
                    "  width = Shape(x)[1]  y = Reshape(x, [Shape(x)[0], -1, 2]) }",
                    registry)
                    .value();
  EXPECT_EQ(graph.type(graph.outputs[0].value).ToString(), "f32[?,?,2]");
  ASSERT_EQ(InferTypes(graph, true), Ok());
  const int64_t rows = graph.type(graph.inputs[0]).dims()[0];
  EXPECT_EQ(graph.type(graph.outputs[0].value).dims(), (Dims{rows, 4, 2}));
  EXPECT_EQ(graph.values[graph.outputs[1].value].constant.ToInts(), Dims{8});

  graph.values[graph.inputs[1]].type.SetDim(0, kUnknown);
  ASSERT_EQ(InferTypes(graph, true), Ok());
  EXPECT_NE(graph.type(graph.inputs[1]).dims()[0], rows) << "a symbol was given out twice";
}

// Settling each level by itself would take 3^depth passes.
TEST(InferTest, DeepLoopsSettleAndDeeperOnesAreRefused) {
  const auto nest = [](int depth) {
    std::string body = "v = Concat<axis = 0>(v, v)";
    for (int i = 0; i < depth; ++i) {
      body = Cat("v = Loop(2, _, f32[1]{0}) (i, c, v) => (c, v) { ", body, " v = [v, v] }");
    }
    return Outcome(Cat("() => (v) { ", body, " }"));
  };
  EXPECT_EQ(nest(24), "f32[?]");
  EXPECT_NE(nest(25).find("limit of 24"), std::string::npos);
}

// Every op, on inputs of seeded ranks and sizes with attributes at and past their edges. With
// sanitizers this shows that inference itself is safe; here, that what it accepts is fully planned.
TEST(InferTest, AcceptedNodesHaveShapesAndDecompose) {
  const OpRegistry registry;
  uint64_t seed = 1;
  const auto below = [&](size_t bound) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    return static_cast<size_t>(seed >> 33) % bound;
  };
  constexpr int64_t kNumbers[] = {1, 1, 2, 2, 0, 0, 3, -1, -2, 4, INT64_MAX, INT64_MIN};
  const auto number = [&] { return kNumbers[below(std::size(kNumbers))]; };
  int accepted = 0;
  for (const OpDef* op : registry.All()) {
    for (int trial = 0; trial < 200 && !op->Is(kControlFlow) && op->name != "Constant"; ++trial) {
      Graph graph;
      Node node{op};
      const size_t usual_rank = below(6);
      for (size_t i = 0; i < op->inputs.size(); ++i) {
        const DTypeSet dtypes = op->variables[op->inputs[i].variable];
        const DType dtype = Contains(dtypes, TN_F32) ? TN_F32 : std::countr_zero(dtypes);
        Dims dims(i == 0 || below(2) == 0 ? usual_rank : below(3));
        for (int64_t& dim : dims) dim = below(3) == 0 ? static_cast<int64_t>(below(5)) : 2;
        Tensor data = Tensor::Create(dtype, dims).value();
        for (int64_t k = 0; op->IsPlanTime(i) && k < data.count(); ++k) {
          StoreDouble(dtype, data.mutable_data(), k, static_cast<double>(number()));
        }
        node.inputs.push_back(op->inputs[i].optional && below(2) == 0 ? kNone
                              : op->IsPlanTime(i)                     ? graph.AddConstant(data)
                                                  : graph.AddInput("", data.type()));
      }
      for (const AttributeDef& attribute : op->attributes) {
        if (!attribute.required && below(3) != 0) continue;
        Dims list(below(4));
        for (int64_t& item : list) item = number();
        if (attribute.type == TN_ATTRIBUTE_INT) node.attributes.SetInt(attribute.name, number());
        if (attribute.type == TN_ATTRIBUTE_INTS) node.attributes.SetInts(attribute.name, list);
        if (attribute.choices.empty()) continue;
        node.attributes.SetString(attribute.name,
                                  attribute.choices[below(attribute.choices.size())]);
      }
      if (!AddNode(graph, node).ok()) continue;
      ++accepted;
      node = graph.nodes.back();
      const TypeSpec type = graph.type(node.output());
      EXPECT_TRUE(op->Is(kDataDependent) || !type.is_tensor() || type.has_shape()) << op->name;
      graph.nodes.clear();
      if (!op->decompose || type.count() == 0 || trial % 4 != 0) continue;
      EXPECT_EQ(Decompose(graph, node, registry), Ok())
          << op->name << " " << DescribeGraph(graph, true);
    }
  }
  EXPECT_GT(accepted, 15000);
}

}  // namespace
}  // namespace tenon::core
