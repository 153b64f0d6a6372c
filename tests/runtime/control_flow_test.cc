// Control flow and random numbers, on every kind of device.
#include <gtest/gtest.h>

#include "harness.h"

namespace tenon::testing {
namespace {

class ControlFlow : public ::testing::TestWithParam<const char*> {
 protected:
  static Options On() { return {{"devices", GetParam()}}; }
};
INSTANTIATE_TEST_SUITE_P(Devices, ControlFlow, ::testing::Values("cpu", "opaque", "whole"));

constexpr const char* kAccumulate = R"((i64[] n, f32[k] x) => (y, all) {
  y, all = Loop(n, true, x) (i64[] i, bool[] c, f32[?] v) => (go, w, seen) {
    w = v + x  seen = v * 2  go = Less(ReduceMax<keepdims = 0>(w), 100) } })";

TEST_P(ControlFlow, ALoopCarriesCollectsAndStops) {
  Executor executor(Compile(kAccumulate, On()));
  std::vector<Tensor> outputs = executor.Run({IntScalar(3), Ramp({2}, 1)});
  EXPECT_EQ(FloatsOf(outputs[0]), (Floats{4, 8}));
  EXPECT_EQ(FloatsOf(outputs[1]), (Floats{2, 4, 4, 8, 6, 12}));
  EXPECT_EQ(FloatsOf(executor.Run({IntScalar(1000), Ramp({1}, 30)})[0]), Floats{120});
  outputs = executor.Run({IntScalar(0), Ramp({2}, 1)});
  EXPECT_EQ(FloatsOf(outputs[0]), (Floats{1, 2}));
  EXPECT_EQ(outputs[1].dims(), (Ints{0, 2}));
}

TEST_P(ControlFlow, IterationsWithTheSameShapesDoNotPlan) {
  const Program program = Compile(kAccumulate, On());
  Executor executor(program);
  executor.Run({IntScalar(1), Ramp({2})});
  const int64_t plans = Counter(program, "plans");
  EXPECT_EQ(FloatsOf(executor.Run({IntScalar(50), Ramp({2})})[0]), (Floats{0, 51}));
  EXPECT_EQ(Counter(program, "plans"), plans);
}

TEST_P(ControlFlow, NestedBodiesCaptureAndChangeShapes) {
  Executor executor(Compile(R"((i64[] n, f32[1] x) => (y) {
    ten = x * 10
    y = Loop(n, _, x) (i64[] i, bool[] c, f32[?] v) => (c, w) {
      w = If(Equal(Mod(i, 2), 0)) () => (a) { a = Concat<axis = 0>(v, ten) } () => (b) { b = v + x } } })",
                            On()));
  EXPECT_EQ(FloatsOf(executor.Run({IntScalar(4), Ramp({1}, 1)})[0]), (Floats{3, 12, 11}));
}

TEST_P(ControlFlow, ScanHonoursAxesAndDirections) {
  Executor executor(Compile(R"((f32[2] s, f32[2,3] x) => (t, y) {
    t, y = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1], scan_output_axes = [-1]>(s, x)
        (f32[2] a, f32[2] e) => (b, b) { b = a + e } })",
                            On()));
  const std::vector<Tensor> outputs = executor.Run({Ramp({2}), Ramp({2, 3})});
  EXPECT_EQ(FloatsOf(outputs[0]), (Floats{3, 13}));
  EXPECT_EQ(FloatsOf(outputs[1]), (Floats{2, 3, 3, 6, 10, 13}));
}

TEST(Loop, CarriesAResultOfADeviceInAnOptional) {
  Executor executor(Compile(R"((f32[1] x) => (y) {
    y = Loop(3, _, Optional(x)) (i64[] i, bool[] c, optional<f32[1]> v) => (c, w) { w = OptionalGetElement(v) * 2 } })",
                            {{"devices", "opaque,cpu"}}));
  EXPECT_EQ(FloatsOf(executor.Run({Ramp({1}, 1)})[0]), Floats{8});
}

TEST(Loop, AnEndlessOneCanBeCancelled) {
  Executor executor(
      Compile("(i64[] n, f32[1] x) => (y) { y = Loop(n, _, x) (i64[] i, bool[] c, f32[1] v) => (c, "
              "w) { w = v + 1 } }"));
  executor.BindInput(0, IntScalar(INT64_MAX));
  executor.BindInput(1, Ramp({1}));
  executor.Start();
  EXPECT_TRUE(Mentions(Failure([&] { executor.Run(); }), "tn_executor_wait"));
  executor.Cancel();
  EXPECT_EQ(Failure([&] { executor.Wait(); }).code(), TN_CANCELLED);
  executor.BindInput(0, IntScalar(3));
  executor.Start();
  executor.Wait();
  EXPECT_EQ(FloatsOf(executor.Output(0)), Floats{3});
}

TEST(Random, ASeedGivesOneStreamOnEveryDeviceAndThreadCount) {
  const std::string text =
      "(f32[300] x) => (a, b) { a = RandomUniformLike(x)  b = RandomUniformLike(x) }";
  const auto stream = [&](const Options& options, uint64_t seed) {
    Executor executor(Compile(text, options));
    executor.SetSeed(seed);
    std::vector<Floats> draws;
    for (int run = 0; run < 2; ++run) {
      for (const Tensor& output : executor.Run({Ramp({300})})) draws.push_back(FloatsOf(output));
    }
    return draws;
  };
  const std::vector<Floats> expected = stream({{"devices", "reference"}, {"threads", "1"}}, 5);
  EXPECT_NE(expected[0], expected[1]) << "two nodes";
  EXPECT_NE(expected[0], expected[2]) << "two runs";
  EXPECT_NE(expected, stream({}, 6)) << "two seeds";
  EXPECT_EQ(stream({{"devices", "cpu"}, {"threads", "3"}}, 5), expected);
  EXPECT_EQ(stream({{"devices", "primitives"}}, 5), expected);
}

}  // namespace
}  // namespace tenon::testing
