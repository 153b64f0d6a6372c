// Failing devices, memory budgets, cancelling and timeouts.
#include <gtest/gtest.h>

#include <optional>

#include "harness.h"
#include "tests/plugins/ledger.h"

namespace tenon::testing {
namespace {

Options Keeping(Ledger& ledger, const char* devices) {
  return {{"devices", devices},
          {"opaque.ledger", std::to_string(reinterpret_cast<uintptr_t>(&ledger))}};
}

// Each gives 2x + 2: with copies between devices, in a loop, and after a shape that depends on
// data.
constexpr const char* kWaysToDouble[] = {
    "(f32[n] x) => (y) { y = Cast<to = f32>(Cast<to = f64>(x + 1) * 1) * 2 }",
    "(f32[n] x) => (y) { y = Loop(2, _, x - x) (i, c, v) => (c, w) { w = v + x + 1 } }",
    "(f32[n] x) => (y) { y = Gather(x + 1, Reshape(NonZero(x + 1), [-1])) * 2 }",
};

// The sizes have a plan made, recorded and replayed, and then outgrown. Gives how many steps
// failed.
int RunThroughOneFailure(const Graph& graph, const Options& options, int32_t code) {
  std::optional<Executor> executor;
  int failures = 0;
  for (const int64_t size : {3, 3, 3, 200}) {
    const Tensor x = Ramp({size}, static_cast<float>(failures));
    const auto step = [&] {
      if (!executor) executor.emplace(Program(graph, options));
      EXPECT_EQ(FloatsOf(executor->Run({x})[0]), Map(x, [](float v) { return 2 * v + 2; }));
    };
    const Error error = Failure(step);
    if (error.code() == TN_OK) continue;
    ++failures;
    EXPECT_EQ(error.code(), code) << error.what();
    EXPECT_TRUE(Mentions(error, "opaque:0"));
    if (executor) {
      EXPECT_EQ(Failure([&] { executor->Output(0); }).code(), TN_INVALID);
    }
    if (executor && code == TN_DEVICE_LOST) {
      EXPECT_TRUE(Mentions(Failure(step), "compile the graph again"));
      executor.reset();
    }
    EXPECT_STREQ(Failure(step).what(), "nothing failed");
  }
  return failures;
}

TEST(Failures, AtEveryStepTheStatusIsRightNothingLeaksAndTheNextRunWorks) {
  Ledger ledger;
  const Runtime runtime = NewRuntime();
  Options options = Keeping(ledger, "opaque,reference");
  for (const char* text : kWaysToDouble) {
    const Graph graph = Graph::Parse(runtime, text);
    for (const int32_t code : {TN_OUT_OF_MEMORY, TN_DEVICE_LOST, TN_INTERNAL}) {
      options.Set("trace", code == TN_INTERNAL ? "true" : "false");
      ledger.failure = code;
      int k = 0;
      int reported = 0;
      do {
        SCOPED_TRACE(std::string(text) + ", step " + std::to_string(++k));
        ledger.until_failure = k;
        reported += RunThroughOneFailure(graph, options, code);
        ASSERT_EQ(ledger.bytes, 0);
        ASSERT_EQ(ledger.objects, 0);
      } while (ledger.until_failure <= 0 && !HasFailure());
      // The last k is past the end. An allocation with room to spare is tried again without.
      EXPECT_GT(k, 50);
      EXPECT_GE(reported, code == TN_DEVICE_LOST ? k - 1 : k - 8);
    }
  }
}

TEST(Memory, ReportedBytesAreTheAllocatorsAndTrimGivesThemBack) {
  Ledger ledger;
  for (const char* text : kWaysToDouble) {
    const Program program = Compile(text, Keeping(ledger, "opaque,reference"));
    const int64_t weights = ledger.bytes;
    EXPECT_EQ(NumberAt(program.ReportJson(), "/memory/1/weight_bytes"), weights);
    Executor executor(program);
    for (const int64_t size : {100, 5000, 7, 5100}) {
      executor.Run({Ramp({size})});
      EXPECT_EQ(Counter(program, "memory/1/bytes"), ledger.bytes);
      EXPECT_GT(ledger.bytes, weights + 4 * size);
    }
    executor.Trim();
    EXPECT_EQ(ledger.bytes, weights);
    EXPECT_EQ(Counter(program, "memory/1/bytes"), weights);
  }
}

TEST(Memory, NoBudgetIsEverPassed) {
  Ledger ledger;
  const Runtime runtime = NewRuntime();
  for (const char* text : kWaysToDouble) {
    int refused = 0;
    int ran = 0;
    for (int64_t budget = 100; budget < 400'000; budget *= 2) {
      const Error error = Failure([&] {
        const Program program(
            Graph::Parse(runtime, text),
            Keeping(ledger, "opaque,reference").Set("memory_budget", std::to_string(budget)));
        Executor executor(program);
        for (const int64_t size : {1000, 4000, 1}) {
          const int32_t code = Failure([&] { executor.Run({Ramp({size})}); }).code();
          ++(code == TN_OUT_OF_MEMORY ? refused : ran);
          EXPECT_TRUE(code == TN_OK || code == TN_OUT_OF_MEMORY);
          EXPECT_LE(ledger.bytes, budget);
        }
        EXPECT_LE(Counter(program, "memory/0/peak_bytes"), budget);
        EXPECT_LE(Counter(program, "memory/1/peak_bytes"), budget);
      });
      EXPECT_TRUE(error.code() == TN_OK || Mentions(error, "memory budget"));
    }
    EXPECT_GT(refused, 0);
    EXPECT_GT(ran, 0);
  }
}

TEST(Memory, WhatIsComputedAheadOfTheRunIsWithinTheBudgetToo) {
  constexpr const char* kFolded = "(i64[] i) => (y) { y = Gather(Range(0, 100000, 1), i) }";
  const Program program = Compile(kFolded);
  EXPECT_EQ(Counter(program, "memory/0/bytes"), 800000);
  EXPECT_EQ(NumberAt(program.ReportJson(), "/memory/0/weight_bytes"), 800000);
  for (const char* text :
       {kFolded, "(i64[] i) => (y) { y = ConstantOfShape(Range(0, i, 1)[:1]) }"}) {
    const Error error = Failure([&] {
      Executor(Compile(text, {{"memory_budget", "700000"}})).Run({IntScalar(99999)});
    });
    EXPECT_TRUE(Mentions(error, "memory budget of 700000")) << text;
  }
}

TEST(Memory, TheEstimateIsNotBelowThePeak) {
  const Runtime runtime = NewRuntime();
  const Graph graphs[] = {
      Graph::Load(runtime,
                  std::string(std::getenv("TENON_SOURCE_DIR")) + "/samples/digits/digits.onnx"),
      Graph::Parse(runtime,
                   "(f32[n,1,8,8] images) => (images, a, a, b, c) { a = Exp(images)  b = Shape(a)"
                   " c = Cast<to = f64>(a) * Range(f64[]{0}, 8, 1) + Cast<to = "
                   "f64>(RandomUniformLike(a)) }")};
  for (const Graph& graph : graphs) {
    for (const char* devices : {"cpu", "reference", "opaque,cpu", "whole,opaque,cpu"}) {
      for (const std::string key : {"shape", "max_shape"}) {
        const Program program(graph, {{"devices", devices}, {key + ":images", "9x1x8x8"}});
        SCOPED_TRACE(devices + (" " + key));
        const std::string report = program.ReportJson();
        Executor executor(program);
        for (const int64_t batch : {8, 9, 1, 5})
          executor.Run({Ramp({key == "shape" ? 9 : batch, 1, 8, 8})});
        for (size_t space = 0; space < LengthAt(report, "/memory"); ++space) {
          const std::string at = "memory/" + std::to_string(space);
          EXPECT_LE(Counter(program, at + "/peak_bytes"),
                    NumberAt(report, "/" + at + "/weight_bytes") +
                        NumberAt(report, "/" + at + "/run_bytes"))
              << at;
        }
      }
    }
  }
}

TEST(Timeouts, EndAnEndlessLoopAndLeaveTheExecutorUsable) {
  for (const char* device : {"cpu", "opaque"}) {
    Executor executor(Compile(
        "(i64[] n, f32[1] x) => (y) { y = Loop(n, _, x) (i, c, v) => (c, w) { w = v + 1 } }",
        {{"devices", device}, {"run_timeout_ms", "20"}}));
    const Error error = Failure([&] { executor.Run({IntScalar(INT64_MAX), Ramp({1})}); });
    EXPECT_EQ(error.code(), TN_CANCELLED);
    EXPECT_TRUE(Mentions(error, "timeout of 20 ms"));
    executor.SetTimeout(1);
    executor.Start();
    EXPECT_TRUE(Mentions(Failure([&] { executor.Wait(); }), "timeout of 1 ms"));
    executor.SetTimeout(UINT64_MAX);
    EXPECT_EQ(FloatsOf(executor.Run({IntScalar(3), Ramp({1})})[0]), Floats{3});
  }
}

// One launch of this would take years.
std::string EndlessPool(const std::string& input) {
  return "(f32[1,1,1,1] x) => (y) { y = LpPool<kernel_shape = [4000000, 4000000], strides = "
         "[9999, 9999],"
         " pads = [3999999, 3999999, 3999999, 3999999]>(" +
         input + ") }";
}

TEST(Timeouts, EndAKernelThatIsFarMoreWorkThanItsTensors) {
  for (const char* device : {"reference", "cpu"}) {
    Executor executor(Compile(EndlessPool("x"), {{"devices", device}, {"run_timeout_ms", "20"}}));
    EXPECT_EQ(Failure([&] { executor.Run({Ramp({1, 1, 1, 1})}); }).code(), TN_CANCELLED);
  }
}

TEST(Timeouts, EndACompileAsDoesTheProgressCallback) {
  const Graph graph = Graph::Parse(NewRuntime(), EndlessPool("f32[1,1,1,1]{1}"));
  const Error error = Failure([&] { Program(graph, {{"compile_timeout_ms", "20"}}); });
  EXPECT_EQ(error.code(), TN_CANCELLED);
  EXPECT_TRUE(Mentions(error, "timeout of 20 ms"));
  const Options options;
  Check(tn_options_set_progress(
      options.raw(), [](void*, const char*, double) { return 1; }, nullptr, nullptr));
  EXPECT_TRUE(Mentions(Failure([&] { Program(graph, options); }), "the compile was cancelled"));
}

}  // namespace
}  // namespace tenon::testing
