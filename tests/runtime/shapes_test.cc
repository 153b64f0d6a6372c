// Shapes that change between runs, and what that costs.
#include <gtest/gtest.h>

#include "harness.h"

namespace tenon::testing {
namespace {

class Shapes : public ::testing::TestWithParam<const char*> {
 protected:
  static Options On() { return {{"devices", GetParam()}}; }
};
INSTANTIATE_TEST_SUITE_P(Devices, Shapes, ::testing::Values("cpu", "reference", "opaque", "whole"));

constexpr const char* kSquares = "(f32[n,4] x) => (y) { t = x + 1  y = t * t - x }";
float Square(float x) { return (x + 1) * (x + 1) - x; }

TEST_P(Shapes, AABBAPlansTwice) {
  const Program program = Compile(kSquares, On());
  Executor executor(program);
  float first = 0;
  for (const int64_t rows : {2, 2, 5, 5, 2}) {
    const Tensor x = Ramp({rows, 4}, ++first);
    EXPECT_EQ(FloatsOf(executor.Run({x})[0]), Map(x, Square));
  }
  EXPECT_EQ(Counter(program, "plans"), 2);
  Executor(program).Run({Ramp({5, 4})});
  EXPECT_EQ(Counter(program, "plans"), 2) << "executors share plans";
}

TEST_P(Shapes, SmallerRunsThanTheLargestAllocateNothing) {
  const Program program = Compile(kSquares, On().Set("max_shape:x", "300x4"));
  Executor executor(program);
  executor.Run({Ramp({1, 4})});
  const int64_t allocations = Counter(program, "allocations");
  for (const int64_t rows : {7, 300, 0, 41, 299}) {
    const Tensor x = Ramp({rows, 4});
    EXPECT_EQ(FloatsOf(executor.Run({x})[0]), Map(x, Square));
  }
  EXPECT_EQ(Counter(program, "allocations"), allocations);
  EXPECT_TRUE(Mentions(Failure([&] { executor.Run({Ramp({301, 4})}); }), "past the largest shape"));
}

TEST_P(Shapes, ReshapeFollowsTheValuesOfAnInput) {
  const Program program =
      Compile("(f32[6] x, i64[2] s) => (y) { y = Transpose(Reshape(x, s)) }", On());
  Executor executor(program);
  const Tensor shape = Tensor::From<int64_t>({2}, {2, 3});
  EXPECT_EQ(FloatsOf(executor.Run({Ramp({6}), shape})[0]), (Floats{0, 3, 1, 4, 2, 5}));
  std::swap(shape.elements<int64_t>()[0], shape.elements<int64_t>()[1]);
  EXPECT_EQ(executor.OutputType(0), "f32[2,3]");
  executor.Run();
  EXPECT_EQ(FloatsOf(executor.Output(0)), (Floats{0, 2, 4, 1, 3, 5}));
}

TEST_P(Shapes, ShapeArithmeticBelongsToNoDevice) {
  const Program program = Compile(
      "(f32[a,b] x) => (y, n) { t = x + 1  n = Shape(t)[0] * Shape(t)[1]  y = Reshape(t, [n]) / "
      "Cast<to = f32>(n) }",
      On());
  const std::vector<Tensor> outputs = Executor(program).Run({Ramp({2, 2})});
  EXPECT_EQ(FloatsOf(outputs[0]), (Floats{0.25, 0.5, 0.75, 1}));
  EXPECT_EQ(outputs[1].elements<int64_t>()[0], 4);
  EXPECT_EQ(Kernels(program).find("Mul"), std::string::npos);
}

TEST_P(Shapes, AShapeMayBeComputedFromLargeData) {
  const Program program =
      Compile("(f32[100] x) => (y) { y = x[:Cast<to = i64>(ReduceMax(x)) - 96] + 1 }", On());
  Executor executor(program);
  EXPECT_EQ(FloatsOf(executor.Run({Ramp({100})})[0]), (Floats{1, 2, 3}));
  EXPECT_EQ(FloatsOf(executor.Run({Ramp({100}, -1)})[0]), (Floats{0, 1}));
}

TEST_P(Shapes, EmptyTensorsAreOrdinary) {
  const Program program =
      Compile("(f32[n,3] x) => (y, s) { y = Exp(x)  s = ReduceSum<keepdims = 0>(y, [0]) }", On());
  const std::vector<Tensor> outputs = Executor(program).Run({Ramp({0, 3})});
  EXPECT_EQ(outputs[0].dims(), (Ints{0, 3}));
  EXPECT_EQ(FloatsOf(outputs[1]), (Floats{0, 0, 0}));
}

TEST(Plans, OnlyNodesWhoseInputsChangedArePreparedAgain) {
  const Program program = Compile("(f32[n] a, f32[m] b) => (x, y) { x = Exp(Exp(a))  y = Sqrt(b) }",
                                  {{"devices", "opaque"}});
  Executor executor(program);
  executor.Run({Ramp({2}), Ramp({2})});
  EXPECT_EQ(Counter(program, "prepares"), 3);
  executor.Run({Ramp({2}), Ramp({3})});
  EXPECT_EQ(Counter(program, "prepares"), 4);
}

TEST(Plans, WhatFollowsNonZeroAndAReductionIsPlannedOnce) {
  const std::string head = "(f32[8] x) => (y) { s = ReduceSum(Cast<to = f32>(NonZero(Relu(x))))  ";
  const auto prepares = [&](const std::string& tail, const std::function<float(float)>& expected) {
    const Program program = Compile(head + tail, {{"devices", "opaque,reference"}});
    Executor executor(program);
    for (int positives = 1; positives <= 6; ++positives) {
      const float sum = static_cast<float>(positives * (15 - positives)) / 2;
      EXPECT_EQ(FloatsOf(executor.Run({Ramp({8}, static_cast<float>(positives - 7))})[0]),
                Floats{expected(sum)});
    }
    return std::pair(Counter(program, "plans"), Counter(program, "prepares"));
  };
  const auto bare = prepares("y = Identity(s) }", [](float sum) { return sum; });
  const auto followed =
      prepares("y = (s + 1) * 2 - 5 }", [](float sum) { return (sum + 1) * 2 - 5; });
  EXPECT_EQ(followed.first, bare.first + 1);
  EXPECT_EQ(followed.second, bare.second + 3);
}

TEST(Plans, AnOutputsTypeTellsWhetherItsShapeIsKnown) {
  Executor executor(Compile("(f32[n] x) => (y, z) { y = Concat<axis = 0>(x, x)  z = NonZero(x) }"));
  executor.BindInput("x", Ramp({3}));
  EXPECT_EQ(executor.OutputType(0), "f32[6]");
  EXPECT_EQ(executor.OutputType(1), "i64[1,?]");
}

TEST(Plans, DeclaredShapesCanBeOverridden) {
  const std::string text = "(f32[1,4] x) => (y) { y = Reshape(x, [2, 2]) }";
  EXPECT_TRUE(Mentions(Failure([&] {
                         Executor(Compile(text)).Run({Ramp({5, 4})});
                       }),
                       "must be f32[1,4]"));
  EXPECT_TRUE(Mentions(Failure([&] { Compile(text, {{"shape:x", "5x4"}}); }), "Reshape"));
  EXPECT_TRUE(Mentions(Failure([&] { Compile(text, {{"shape:x", "4x1x1"}}); }), "its rank"));
  EXPECT_EQ(Executor(Compile(text, {{"shape:x", "4x1"}})).Run({Ramp({4, 1})})[0].dims(),
            (Ints{2, 2}));
}

TEST(Plans, OneNameDoesNotMakeDimensionsEqual) {
  Executor executor(Compile("(f32[n] a, f32[n] b) => (y) { y = Equal(Shape(a), Shape(b)) }"));
  EXPECT_FALSE(executor.Run({Ramp({2}), Ramp({3})})[0].elements<bool>()[0]);
}

}  // namespace
}  // namespace tenon::testing
