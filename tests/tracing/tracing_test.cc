// One file, since each would compile all of these headers again.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <set>
#include <thread>

#include "tenon/control_flow.hpp"
#include "tenon/function.hpp"
#include "tenon/indexed_slices.hpp"
#include "tenon/operators.hpp"
#include "tenon/ops.hpp"
#include "tenon/random.hpp"
#include "tenon/testing.hpp"

namespace tenon {
namespace {

using Floats = std::vector<float>;
using Ints = std::vector<int64_t>;

Tensor Vector(const Floats& elements) { return Tensor::From({std::ssize(elements)}, elements); }
Tensor Indices(const Ints& elements) { return Tensor::From({std::ssize(elements)}, elements); }
Tensor Number(float number) { return Scalar(number); }

template <typename T = float>
std::vector<T> Read(const Value& value) {
  const Tensor host = value.tensor().ToHost();
  return {host.elements<T>().begin(), host.elements<T>().end()};
}

template <typename Action>
::testing::AssertionResult FailsWith(const std::string& words, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string(error.what()).find(words) != std::string::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << error.what();
  }
  return ::testing::AssertionFailure() << "it did not fail";
}

// Of a new runtime, which finds the plugins of the tests.
Device TestDevice(const std::string& devices) {
  return {Runtime({{"plugin_path", std::getenv("TENON_TEST_PLUGIN_DIR")}}), devices};
}

static_assert(DTypeOf<const bool>() == TN_BOOL && DTypeOf<const tn_string>() == TN_STRING);

TEST(TypeSpecTest, ReadsComparesAndJoins) {
  const TypeSpec type = "Slices{values:f32[n,4],\"a b\":sequence<i64[*]>}";
  EXPECT_EQ(type.name(), "Slices");
  EXPECT_EQ(type.fields()[1].first, "a b");
  EXPECT_EQ(type.Flatten()[0].dim_name(0), "n");
  EXPECT_EQ(type.Flatten()[0].dims()[0], TN_UNKNOWN);
  EXPECT_EQ(TypeSpec::Composite("Slices", type.fields()), type);
  EXPECT_EQ(TypeSpec::Composite("\"{\\", {}).name(), "\"{\\");
  EXPECT_TRUE(TypeSpec("f32[n,4]").IsCompatibleWith("f32[2,?]"));
  EXPECT_FALSE(TypeSpec("f32[n,4]").IsCompatibleWith("f32[2,3]"));
  EXPECT_EQ(TypeSpec::Common("A{x:f32[2,4]}", "A{x:f32[3,4]}").ToString(), "A{x:f32[?,4]}");
  EXPECT_TRUE(FailsWith("no common type", [] { TypeSpec::Common("A{}", "B{}"); }));
}

TEST(AtOnceTest, OpsAndOperatorsCompute) {
  const Value x = Vector({1, -2, 3});
  EXPECT_EQ(Read(ops::Relu(2 * x + 1)), (Floats{3, 0, 7}));
  EXPECT_EQ(Read(ops::LeakyRelu(x, {.alpha = 0.5})), (Floats{1, -1, 3}));
  EXPECT_EQ(Read(ops::LeakyRelu(x, {.alpha = 2})), (Floats{1, -4, 3}));
  EXPECT_EQ(Read<int64_t>(Call("TopK", {x, Indices({1})})[1]), (Ints{2}));
  EXPECT_NE(Read(ops::RandomUniform({.shape = {4}})), Read(ops::RandomUniform({.shape = {4}})));
  EXPECT_TRUE(FailsWith("0.5", [] { Indices({1}) * 0.5; }));
  EXPECT_TRUE(FailsWith("256 is not a value of u8", [] { Scalar(256, TN_U8); }));
}

TEST(AtOnceTest, ResultsStayOnTheChosenDeviceAndNothingFallsBack) {
  const DeviceScope scope(TestDevice("opaque"));
  const Value y = Vector({1, 2}) + Vector({3, 4});
  EXPECT_EQ(y.tensor().device(), "opaque:0");
  EXPECT_EQ(Read(y * y), (Floats{16, 36}));
  EXPECT_TRUE(FailsWith("cannot run on opaque:0", [&] { ops::NonZero(y); }));
}

TEST(FunctionTest, TracesOnceForEachTypeOrForItsSignature) {
  const Value weights = Vector({10, 20});
  const auto body = [&](const Value& x) { return x * weights; };
  const Function exact(body);
  const Function general(body, {"f32[n,2]"});
  for (const int64_t rows : {1, 2, 1}) {
    const Tensor x = Tensor::From({rows, 2}, Floats(2 * rows, 3));
    EXPECT_EQ(Read(exact(x)).back(), 60);
    EXPECT_EQ(general(x).tensor().dims(), (Ints{rows, 2}));
  }
  EXPECT_EQ(exact.trace_count(), 2);
  EXPECT_EQ(general.trace_count(), 1);
  EXPECT_TRUE(FailsWith("must be f32[n,2], and is f32[2]", [&] { general(weights); }));

  const Program loaded(Graph::LoadMemory(Runtime(), general.Trace().SaveMemory()));
  EXPECT_EQ(Read(Executor(loaded).Run({Tensor::From<float>({1, 2}, {1, 2})})[0]), (Floats{10, 40}));
}

TEST(FunctionTest, RefusesUnequalDimensionsOfOneNameAndValuesOfAnotherTrace) {
  Value kept;
  const Function add([&](const Value& a, const Value& b) { return kept = a + b; },
                     {"f32[n]", "f32[n]"});
  EXPECT_TRUE(FailsWith("with n = 2", [&] { add(Vector({1, 2}), Vector({1})); }));
  EXPECT_EQ(Read(add(Vector({1}), Vector({2}))), (Floats{3}));
  EXPECT_TRUE(FailsWith("is traced", [&] { kept.tensor(); }));
  const Function late([&](const Value& x) { return x + kept; });
  EXPECT_TRUE(FailsWith("another traced function", [&] { late(Vector({1})); }));
}

TEST(FunctionTest, ServesSeveralThreads) {
  const Function square([](const Value& x) { return x * x; });
  std::vector<std::thread> threads;
  for (const float number : {2, 3, 4}) {
    threads.emplace_back([&, number] {
      for (int i = 0; i < 50; ++i) EXPECT_EQ(Read(square(Number(number)))[0], number * number);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

// The steps that the Collatz sequence takes to reach 1.
Value Collatz(const Value& start) {
  using Carried = std::pair<Value, Value>;
  const Value two = Scalar<int64_t>(2);
  const auto step = [&](const Carried& now) -> Carried {
    const Value& n = now.first;
    return {Cond(
                ops::Mod(n, two) < 1, [&] { return n / two; }, [&] { return 3 * n + 1; }),
            now.second + 1};
  };
  return WhileLoop([](const Carried& now) { return now.first > 1; }, step,
                   Carried{start, Scalar<int64_t>(0)})
      .second;
}

TEST(ControlFlowTest, MeansTheSameAtOnceAndTraced) {
  const Function traced(Collatz);
  for (const auto& [start, steps] : {std::pair<int64_t, int64_t>{1, 0}, {6, 8}, {27, 111}}) {
    EXPECT_EQ(Read<int64_t>(Collatz(Scalar(start)))[0], steps);
    EXPECT_EQ(Read<int64_t>(traced(Scalar(start)))[0], steps);
  }
  EXPECT_EQ(traced.trace_count(), 1);
}

TEST(ControlFlowTest, ALoopMayChangeAShapeButNotADType) {
  const auto repeat = [](auto body) {
    return [body](const Value& x) {
      return WhileLoop([](const Value&) { return Scalar(true); }, body, x, Scalar<int64_t>(2));
    };
  };
  const auto grow = repeat([](const Value& x) { return ops::Concat({x, x + 1}, {.axis = 0}); });
  EXPECT_EQ(Read(grow(Vector({0}))), (Floats{0, 1, 1, 2}));
  EXPECT_EQ(Read(Function(grow)(Vector({0}))), (Floats{0, 1, 1, 2}));
  const auto cast = repeat([](const Value& x) { return ops::Cast(x, {.to = TN_F64}); });
  EXPECT_TRUE(FailsWith("f32[1] is not f64[1]", [&] { cast(Vector({0})); }));
  EXPECT_TRUE(FailsWith("f32[1] is not f64[1]", [&] { Function{cast}(Vector({0})); }));
}

TEST(ExtensionTypeTest, PassesThroughFunctionsBranchesAndLoops) {
  const auto doubled = [](const IndexedSlices& s) {
    return IndexedSlices{s.values * 2, s.indices, s.dense_shape};
  };
  const Function raise([&](const IndexedSlices& slices, const Value& wanted) {
    const auto small = [](const IndexedSlices& s) { return ops::ReduceMax(s.values) < 10; };
    return Cond(
        wanted, [&] { return WhileLoop(small, doubled, slices); }, [&] { return slices; });
  });
  const IndexedSlices slices{Vector({1, 2, 3}), Indices({2, 0, 2}), Indices({4})};
  EXPECT_EQ(ToStructure(slices).type().ToString(),
            "IndexedSlices{values:f32[3],indices:i64[3],dense_shape:i64[1]}");
  EXPECT_EQ(Read(raise(slices, Scalar(true)).ToDense()), (Floats{8, 0, 16, 0}));
  EXPECT_EQ(Read(raise(slices, Scalar(false)).ToDense()), (Floats{2, 0, 4, 0}));
}

TEST(CompositeOpTest, RunsByItsPartsOrByAPluginsKernel) {
  const Runtime runtime = TestDevice("cpu").runtime();
  const DeviceScope scope(Device(runtime, "cpu"));
  const Function cube([](const Value& x) { return x * x * x; });
  cube.RegisterOp("demo.Cube", "x to the third.", {{"f32[*]"}, {"i64[n]"}});
  // The device `cuber` has no Mul, so there the kernel must have run.
  for (const char* device : {"cpu", "opaque", "cuber"}) {
    const DeviceScope inner{Device(device)};
    EXPECT_EQ(Read(Call("demo.Cube", {Vector({2, -3})})[0]), (Floats{8, -27})) << device;
  }
  EXPECT_EQ(Read<int64_t>(Call("demo.Cube", {Indices({5})})[0]), (Ints{125}));
  EXPECT_TRUE(FailsWith("it takes (f32[*]) or (i64[n]), not (i64[])",
                        [] { Call("demo.Cube", {Scalar<int64_t>(1)}); }));
  EXPECT_TRUE(
      FailsWith("defined it already", [&] { cube.RegisterOp("demo.Cube", "", {{"f32[*]"}}); }));
}

TEST(CompositeOpTest, MayHoldControlFlowAndShapesThatDependOnData) {
  const DeviceScope scope(TestDevice("cpu"));
  Function(Collatz, {"i64[]"}).RegisterOp("demo.Collatz");
  EXPECT_EQ(Read<int64_t>(Call("demo.Collatz", {Scalar<int64_t>(6)})[0]), (Ints{8}));
  Function([](const Value& x, const Value& shape) { return ops::Expand(x, shape); },
           {"f32[]", "i64[1]"})
      .RegisterOp("demo.Fill");
  EXPECT_EQ(Read(Call("demo.Fill", {Number(7), Indices({2})})[0]), (Floats{7, 7}));
  const Function folded([] { return Call("demo.Fill", {Number(7), Indices({3})})[0]; });
  EXPECT_EQ(Read(folded()), (Floats{7, 7, 7}));
}

TEST(RandomTest, StatelessFunctionsFollowPhilox) {
  // The first of Random123's known answers for Philox4x32-10.
  EXPECT_EQ(Read<uint32_t>(random::Bits(random::Seed(0), {4})),
            (std::vector<uint32_t>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(Read(random::Uniform(random::Seed(0), {1}, 0, 0x1p24))[0], 0x6627e8);
  const Ints dice = Read<int64_t>(random::Integers(random::Seed(1), {200}, -2, 3));
  EXPECT_EQ(std::set(dice.begin(), dice.end()), (std::set<int64_t>{-2, -1, 0, 1, 2}));
}

TEST(RandomTest, AGeneratorAdvancesInTracedCodeAsItDoesAtOnce) {
  const auto walk = [](random::Generator generator, const Value& x) {
    const auto step = [&](const Value& now) {
      return Cond(
          now < 1, [&] { return now + generator.Uniform({}); }, [&] { return now + 1; });
    };
    const Value end = WhileLoop([](const Value& now) { return now < 3; }, step, x);
    return end + generator.Uniform({});
  };
  random::Generator plain(7);
  random::Generator passed(7);
  random::Generator outside(7);
  const Function by_argument(walk);
  const Function by_capture([&](const Value& x) { return walk(outside, x); });
  std::set<float> seen;
  for (int i = 0; i < 3; ++i) {
    const Value expected = walk(plain, Number(0));
    seen.insert(Read(expected)[0]);
    EXPECT_EQ(Read(by_argument(passed, Number(0))), Read(expected));
    EXPECT_EQ(Read(by_capture(Number(0))), Read(expected));
  }
  EXPECT_EQ(seen.size(), 3);
  EXPECT_EQ(Read<int64_t>(outside.state()), Read<int64_t>(plain.state()));
  by_argument(plain, Number(0));
  EXPECT_EQ(by_argument.trace_count(), 1);
}

TEST(RandomTest, AGeneratorSplitsAndIsRestored) {
  random::Generator parent(1);
  std::vector<random::Generator> children = parent.Split(2);
  random::Generator restored = random::Generator::FromState(parent.state());
  const Floats next = Read(parent.Normal({4}));
  EXPECT_EQ(Read(restored.Normal({4})), next);
  EXPECT_EQ((std::set{next, Read(children[0].Normal({4})), Read(children[1].Normal({4}))}).size(),
            3);
  const Function both([&](random::Generator other) { return other.Next() + parent.Next(); });
  EXPECT_TRUE(FailsWith("twice", [&] { both(parent); }));
}

TEST(TestingTest, HoldsEachOpToItsOwnTolerance) {
  const Value one = Vector({1});
  const Value next = Vector({std::nextafter(1.0F, 2.0F)});
  testing::AssertClose(next, one, {.op = "Add"});
  EXPECT_THROW(testing::AssertClose(next, one, {.op = "Transpose"}), testing::AssertionError);
  EXPECT_NE(testing::Difference(Vector({1.0002F}), one), "");
  EXPECT_EQ(testing::Difference(Vector({1.0002F}), one, {.precision = testing::Precision::kHalf}),
            "");
  EXPECT_EQ(testing::Difference(Vector({1, 1}), one), "it is f32[2] instead of f32[1]");
}

}  // namespace
}  // namespace tenon
