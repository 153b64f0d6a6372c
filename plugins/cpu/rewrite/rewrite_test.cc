// Each graph must be fused as stated, and then agree with the reference plugin under every
// instruction set.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <random>
#include <string>
#include <vector>

#include "plugins/cpu/simd/isa.h"
#include "tenon/elements.hpp"
#include "tenon/tenon.hpp"

namespace tenon::cpu {
namespace {

using Shapes = std::vector<Tensor::Dims>;

struct Case {
  const char* name;
  // Graph text in which `f32[2,3]?` stands for random numbers, and `f32[2,3]+` for positive ones.
  std::string graph;
  // The steps that do work, with `~` for a change of layout.
  const char* steps;
  std::vector<Shapes> runs;
};

std::string WithConstants(const std::string& text, std::mt19937& random) {
  std::string result;
  for (const char letter : text) {
    if ((letter != '?' && letter != '+') || !result.ends_with(']')) {
      result += letter;
      continue;
    }
    const size_t open = result.rfind('[');
    const auto dims = nlohmann::json::parse(result.substr(open)).get<Tensor::Dims>();
    const bool bytes = result[open - 1] == '8';
    for (int64_t i = 0; i < ElementCount(dims); ++i) {
      const int number = static_cast<int>(random() % 128) + (letter == '+' ? 32 : -64);
      result += i == 0 ? "{" : ",";
      result += bytes ? std::to_string(number) : std::to_string(number / 128.0);
    }
    result += '}';
  }
  return result;
}

std::string StepsOf(const Program& program) {
  std::string steps;
  const nlohmann::json report = nlohmann::json::parse(program.ReportJson());
  for (const nlohmann::json& step : report["steps"]) {
    if (step["kind"] == "alias") continue;
    steps += steps.empty() ? "" : " ";
    steps += step["kind"] == "layout" ? "~" : step["op"].get<std::string>();
    if (step["borrowed"] == true) steps += "(borrowed)";
  }
  return steps;
}

void ExpectClose(const Tensor& actual, const Tensor& expected, double tolerance) {
  ASSERT_EQ(actual.dims(), expected.dims());
  const auto at = [](const Tensor& tensor, int64_t i) {
    return LoadDouble(tensor.dtype(), tensor.data(), i);
  };
  double largest = 0;
  for (int64_t i = 0; i < expected.count(); ++i)
    largest = std::max(largest, std::abs(at(expected, i)));
  for (int64_t i = 0; i < expected.count(); ++i) {
    ASSERT_NEAR(at(actual, i), at(expected, i), tolerance * largest) << "element " << i;
  }
}

class RewriteTest : public testing::TestWithParam<Case> {};

TEST_P(RewriteTest, FusesAndAgreesWithTheReference) {
  std::mt19937 random(1);
  const Runtime runtime;
  const Graph graph = Graph::Parse(runtime, WithConstants(GetParam().graph, random));
  Executor oracle(Program(graph, {{"devices", "reference"}}));
  struct Variant {
    std::string name;
    Executor executor;
    double tolerance;
  };
  std::vector<Variant> variants;
  for (const Isa& isa : SupportedIsas()) {
    const std::string threads = std::to_string(3 - variants.size() % 3);
    const Program program(graph, {{"cpu.isa", std::string(isa.name)}, {"threads", threads}});
    EXPECT_EQ(StepsOf(program), GetParam().steps);
    variants.push_back({std::string(isa.name), Executor(program), 2e-5});
  }
  variants.push_back({"unfused", Executor(Program(graph, {{"fuse", "false"}})), 2e-5});
  variants.push_back({"fast", Executor(Program(graph, {{"precision", "fast"}})), 2e-2});

  for (const Shapes& shapes : GetParam().runs) {
    std::vector<Tensor> inputs;
    for (const Tensor::Dims& dims : shapes) {
      for (float& number : inputs.emplace_back(TN_F32, dims).elements<float>()) {
        number = static_cast<float>(random() % 4001) / 1000 - 2;
      }
    }
    const std::vector<Tensor> expected = oracle.Run(inputs);
    for (Variant& variant : variants) {
      SCOPED_TRACE(variant.name + " " + testing::PrintToString(shapes));
      const std::vector<Tensor> actual = variant.executor.Run(inputs);
      for (size_t i = 0; i < actual.size(); ++i)
        ExpectClose(actual[i], expected[i], variant.tolerance);
    }
  }
}

std::string Norm(const std::string& x, const std::string& channels) {
  const std::string row = "f32[" + channels + "]";
  return "BatchNormalization(" + x + ", " + row + "?, " + row + "?, " + row + "?, " + row + "+)";
}

std::vector<Case> ImageCases() {
  return {
      {"ResidualBlock",
       "(f32[n,3,h,w] x) => (y) {"
       " a = MaxPool<kernel_shape = [3,3], strides = [2,2], pads = [1,1,1,1]>(Relu(" +
           Norm("Conv<pads = [1,2,1,2]>(x, f32[32,3,3,5]?, f32[32]?)", "32") +
           ")) b = Relu(Conv<pads = [1,1,1,1]>(a, f32[32,32,3,3]?))"
           " c = Relu(Add(Conv(b, f32[32,32,1,1]?, f32[32]?), a))"
           " y = Gemm<transB = 1, alpha = 0.5, beta = 2.0>(Flatten(GlobalAveragePool(c)),"
           "     f32[10,32]?, f32[10]?) }",
       "~ cpu.Conv cpu.Pool cpu.Conv cpu.Conv cpu.Reduce Gemm",
       {{{2, 3, 23, 30}}, {{1, 3, 1, 1}}, {{0, 3, 4, 4}}}},
      {"AddendThatIsAlsoTheInput",
       "(f32[1,8,9,9] x) => (y) { a = Conv(x, f32[80,8,1,1]?)"
       " y = Add(a, Conv(a, f32[80,80,1,1]?)) }",
       "~ cpu.Conv cpu.Conv ~",
       {{{1, 8, 9, 9}}}},
      {"AddendThatTurnsOutToBeBroadcast",
       "(f32[n,4,5,5] x, f32[m,6,5,5] z) => (y) { y = Relu(Add(Conv(x, f32[6,4,1,1]?), z)) }",
       "~ ~ cpu.Conv ~",
       {{{2, 4, 5, 5}, {2, 6, 5, 5}}, {{2, 4, 5, 5}, {1, 6, 5, 5}}, {{1, 4, 5, 5}, {3, 6, 5, 5}}}},
      {"ResultThatIsNeededTwice",
       "(f32[1,4,5,5] x) => (a, y) { a = Conv(x, f32[6,4,3,3]?) y = Relu(a) }",
       "~ cpu.Conv cpu.Activation ~ ~",
       {{{1, 4, 5, 5}}}},
      {"SharedWeightsWithDifferentScales",
       "(f32[1,4,5,5] x) => (y) { w = Constant<value = f32[6,4,1,1]?>()"
       " y = Concat<axis = 1>(Mul(Conv(x, w), f32[6,1,1]?),"
       "     Mul(Add(Conv<strides = [1,1]>(x, w), f32[1,6,1,1]?), f32[6,1,1]?)) }",
       "~ cpu.Conv cpu.Conv cpu.Concat ~",
       {{{1, 4, 5, 5}}}},
      {"RowConstantIsNoChannelBias",
       "(f32[1,4,6,6] x) => (y) { y = Add(Conv(x, f32[6,4,1,1]?), f32[6]?) }",
       "~ cpu.Conv cpu.Arithmetic ~",
       {{{1, 4, 6, 6}}}},
      {"SqueezeAndExcite",
       "(f32[n,20,9,8] x) => (y) {"
       " d = Conv<group = 20, strides = [2,1], pads = [2,2,2,2]>(x, f32[20,1,5,5]?, f32[20]?)"
       " a = Mul(d, Sigmoid(d))"
       " g = HardSigmoid(Conv(ReduceMean(a, [2,3]), f32[20,20,1,1]?))"
       " y = Clip(Mul(g, a), 0.0, 0.5) }",
       "~ cpu.Conv cpu.Reduce ~ cpu.Conv cpu.Elementwise ~",
       {{{3, 20, 9, 8}}}},
      {"ChannelShuffle",
       "(f32[2,12,5,6] x) => (y) { a = Conv<group = 3>(x, f32[30,4,1,1]?)"
       " s = Reshape(Transpose<perm = [0,2,1,3,4]>(Reshape(a, [2,3,10,5,6])), [2,30,5,6])"
       " p, q = Split<axis = 1>(s, [12,18])"
       " c = Concat<axis = 1>(Slice(q, [-1], [0], [1], [-2]), p)"
       " y = AveragePool<kernel_shape = [2,3], pads = [1,1,0,1], count_include_pad = 1>(Relu(" +
           Norm("c", "21") + ")) }",
       "~ cpu.Conv cpu.ChannelShuffle cpu.Split cpu.Slice cpu.Concat cpu.BatchNormalization "
       "cpu.Pool ~",
       {{{2, 12, 5, 6}}}},
      {"LongChannelShuffles",
       "(f32[1,4,5,7] x) => (y) { a = Conv(x, f32[76,4,1,1]?)"
       " s = Reshape(Transpose<perm = [0,2,1,3,4]>(Reshape(a, [1,4,19,5,7])), [1,76,5,7])"
       " y = Reshape(Transpose<perm = [0,2,1,3,4]>(Reshape(s, [1,2,38,5,7])), [1,76,5,7]) }",
       "~ cpu.Conv cpu.ChannelShuffle cpu.ChannelShuffle ~",
       {{{1, 4, 5, 7}}}},
      {"ReshapesThatOnlyLookLikeAShuffle",
       "(f32[2,3,4,6] x) => (y) { a = Conv(x, f32[4,3,1,1]?)"
       " y = Reshape(Transpose<perm = [0,2,1,3,4]>(Reshape(a, [2,4,2,2,6])), [2,4,4,6]) }",
       "~ cpu.Conv ~ Transpose",
       {{{2, 3, 4, 6}}}},
      {"OneDimensionWithWeightsAsInput",
       "(f32[2,6,n] x, f32[8,3,3] w, f32[8] b) => (y) {"
       " y = Tanh(Conv<group = 2, dilations = [2], auto_pad = \"SAME_LOWER\">(x, w, b)) }",
       "~ cpu.Conv ~",
       {{{2, 6, 17}, {8, 3, 3}, {8}}}},
      {"QuantizedConvolution",
       "(f32[1,5,7,7] x) => (y) { q, s, z = DynamicQuantizeLinear(x)"
       " i = ConvInteger<pads = [1,1,1,1]>(q, u8[6,5,3,3]+, z, u8[]{100})"
       " y = Relu(Add(Mul(Cast<to = 1>(i), s), f32[6,1,1]?)) }",
       "DynamicQuantizeLinear ~ cpu.Conv ~",
       {{{1, 5, 7, 7}}}},
  };
}

std::string Heads(const std::string& x, const char* order) {
  return std::string("Transpose<perm = ") + order + ">(Reshape(" + x + ", [0,0,3,8]))";
}

std::vector<Case> SequenceCases() {
  const std::vector<Shapes> tokens = {{{2, 7, 24}}, {{1, 1, 24}}, {{1, 50, 24}}};
  const std::string start = "(f32[b,t,24] x) => (y) { ";
  const std::string linear = start + "h = Add(f32[70]?, MatMul(x, f32[24,70]?)) ";
  const std::string gate = "Add(Erf(Div(h, 1.4142135)), 1.0)";
  return {
      {"GeluHalvedLast", linear + "y = Mul(Mul(h, " + gate + "), 0.5) }", "cpu.Linear", tokens},
      {"GeluHalvedFirst", linear + "y = Mul(" + gate + ", Mul(0.5, h)) }", "cpu.Linear", tokens},
      {"GeluWhoseInputIsNeeded", linear + "y = Sub(Mul(h, Mul(" + gate + ", 0.5)), h) }",
       "cpu.Linear cpu.Elementwise", tokens},
      {"GeluWithAnotherConstant", linear + "y = Mul(Mul(h, " + gate + "), 0.51) }",
       "cpu.Linear cpu.Elementwise", tokens},
      {"TanhGeluBehindAReshape",
       start + "h = Reshape(Gemm(Reshape(x, [-1,24]), f32[24,8]?, f32[1,8]?), [-1,2,4])"
               " u = Mul(Add(h, Mul(Pow(h, 3.0), 0.044715)), 0.7978846)"
               " y = Mul(Mul(h, 0.5), Add(Tanh(u), 1.0)) }",
       "cpu.Linear", tokens},
      {"LayerNormAfterAResidual",
       start + "r = Add(MatMul(x, f32[24,24]?), x) d = Sub(r, ReduceMean(r, [-1]))"
               " n = Div(d, Sqrt(Add(ReduceMean(Pow(d, 2.0), [-1]), 0.001)))"
               " y = Add(Mul(n, f32[24]?), f32[24]?) }",
       "cpu.Linear cpu.LayerNormalization", tokens},
      {"RmsNorm",
       start + "y = Mul(f32[24]?, Mul(x, Div(1.0, Sqrt(Add(ReduceMean(Mul(x, x), [2]), 0.1))))) }",
       "cpu.LayerNormalization", tokens},
      {"NormOverAnotherAxis", start + "y = Div(x, Sqrt(Add(ReduceMean(Mul(x, x), [1]), 0.1))) }",
       "Mul ReduceMean cpu.Elementwise Div", tokens},
      {"AttentionWithMask",
       "(f32[b,s,24] q, f32[b,t,24] k, f32[b,t,24] v, f32[m,1,r,c] mask) => (y) {"
       " scores = Add(mask, Div(MatMul(" +
           Heads("q", "[0,2,1,3]") + ", " + Heads("k", "[0,2,3,1]") +
           "), 2.8)) y = Transpose<perm = [0,2,1,3]>(MatMul(Softmax(scores), " +
           Heads("v", "[0,2,1,3]") + ")) }",
       "cpu.Attention",
       {{{2, 41, 24}, {2, 70, 24}, {2, 70, 24}, {2, 1, 1, 70}},
        {{2, 5, 24}, {2, 3, 24}, {2, 3, 24}, {1, 1, 5, 3}},
        {{1, 1, 24}, {1, 1, 24}, {1, 1, 24}, {1, 1, 1, 1}},
        {{1, 4, 24}, {1, 6, 24}, {1, 6, 24}, {3, 1, 4, 6}},
        {{1, 1, 24}, {1, 6, 24}, {1, 6, 24}, {1, 1, 4, 6}},
        {{1, 4, 24}, {1, 6, 24}, {1, 6, 24}, {1, 1, 4, 1}}}},
      {"AttentionWithScaledOperandsAndSharedKeys",
       "(f32[4,s,8] q, f32[1,t,8] k, f32[t,5] v) => (y) {"
       " p = Softmax(MatMul(Mul(q, 0.6), Mul(Transpose<perm = [0,2,1]>(k), 0.6)))"
       " y = MatMul(Cast<to = f32>(p), v) }",
       "cpu.Attention",
       {{{4, 3, 8}, {1, 19, 8}, {19, 5}}, {{4, 3, 8}, {1, 0, 8}, {0, 5}}}},
      {"StaticallyQuantizedLinear",
       start + "q = QuantizeLinear(x, 0.015625, u8[]{128})"
               " y = QLinearMatMul(q, f32[]{0.5}, u8[]{128}, i8[24,9]?, f32[9]+, "
               "i8[9]{0,0,0,0,0,0,0,0,0},"
               "     f32[]{256}, u8[]{100}) }",
       "QuantizeLinear tenon.QuantizedMatMul", tokens},
      {"QuantizedLinear",
       start +
           "q, s, z = DynamicQuantizeLinear(x)"
           " i = MatMulInteger(q, i8[24,24]?, z, i8[24]{" +
           "0,0,0,0,0,0,0,0,0,0,0,0,1,2,3,4,5,6,7,8,9,-1,-2,-3" +
           "}) y = Add(Add(f32[24]?, Mul(Cast<to = 1>(i), Mul(s, f32[24]+))), x) }",
       "DynamicQuantizeLinear Mul cpu.Linear", tokens},
  };
}

std::string NameOf(const testing::TestParamInfo<Case>& test) { return test.param.name; }

INSTANTIATE_TEST_SUITE_P(Images, RewriteTest, testing::ValuesIn(ImageCases()), NameOf);
INSTANTIATE_TEST_SUITE_P(Sequences, RewriteTest, testing::ValuesIn(SequenceCases()), NameOf);

TEST(Processor, RefusesAnInstructionSetThatItLacks) {
  const Graph graph = Graph::Parse(Runtime(), "(f32[2] x) => (y) { y = Relu(x) }");
  try {
    const Program program(graph, {{"cpu.isa", "abacus"}});
    FAIL() << "compiled";
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find("portable"), std::string::npos) << error.what();
  }
}

}  // namespace
}  // namespace tenon::cpu
