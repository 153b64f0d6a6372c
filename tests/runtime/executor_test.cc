// Outputs, memory, threads and failures.
#include <gtest/gtest.h>

#include <thread>

#include "harness.h"

namespace tenon::testing {
namespace {

constexpr const char* kTwice = "(f32[n] x) => (y) { y = (x + 1) * 2 }";
float Twice(float x) { return (x + 1) * 2; }

TEST(Outputs, AreNeverReusedWhileHeld) {
  for (const char* device : {"cpu", "opaque"}) {
    Executor executor(Compile(kTwice, {{"devices", device}}));
    std::vector<Tensor> held;
    for (int run = 0; run < 6; ++run)
      held.push_back(executor.Run({Ramp({1}, static_cast<float>(run))})[0]);
    for (int run = 0; run < 6; ++run)
      EXPECT_EQ(FloatsOf(held[run]), Floats{Twice(static_cast<float>(run))});
  }
}

TEST(Outputs, DoNotChangeWithTheInputThatTheyPassOn) {
  Executor executor(Compile("(f32[2] x) => (x, y) { y = Reshape(x, [1, 2]) }"));
  const Tensor x = Ramp({2});
  const std::vector<Tensor> outputs = executor.Run({x});
  x.elements<float>()[0] = 9;
  for (const Tensor& output : outputs) EXPECT_EQ(FloatsOf(output), (Floats{0, 1}));
}

TEST(Outputs, GoIntoTheCallersMemoryEvenIfThatIsAnInput) {
  for (const char* device : {"cpu", "opaque"}) {
    Executor executor(Compile("(f32[2,2] x) => (y) { y = Transpose(x) }", {{"devices", device}}));
    Floats memory = {0, 0, 0, 0};
    const Tensor wrapped = Tensor::Wrap(TN_F32, {2, 2}, memory.data());
    executor.BindOutput(0, wrapped);
    executor.Run({Ramp({2, 2})});
    EXPECT_EQ(memory, (Floats{0, 2, 1, 3}));
    executor.Run({wrapped});
    EXPECT_EQ(memory, (Floats{0, 1, 2, 3}));
    EXPECT_TRUE(
        Mentions(Failure([&] { executor.BindOutput(0, Ramp({3})); }), "cannot be bound to f32[3]"));
  }
}

TEST(Outputs, FeedTheNextRunOnTheHostWithNoCopy) {
  Executor executor(Compile("(f32[n] x) => (y, same) { y = x + 1  same = Reshape(x, [1, -1]) }"));
  const Tensor first = executor.Run({Ramp({100})})[0];
  EXPECT_EQ(executor.Run({first})[1].data(), first.data());
}

TEST(Outputs, StayOnTheDeviceAndFeedTheNextRunWithNoCopy) {
  const Runtime runtime = NewRuntime();
  const Graph graph = Graph::Parse(runtime, kTwice);
  const Program program(graph, {{"devices", "opaque"}});
  Executor executor(program);
  executor.KeepOnDevice(0);
  Tensor value = Ramp({1});
  for (int run = 0; run < 5; ++run) value = executor.Run({value})[0];
  EXPECT_EQ(value.device(), "opaque:0");
  EXPECT_EQ(Counter(program, "copies"), 1);
  EXPECT_EQ(FloatsOf(value), Floats{62});
  const Program other(graph, {{"devices", "opaque"}});
  EXPECT_EQ(FloatsOf(Executor(other).Run({value})[0]), Floats{126});
  EXPECT_EQ(Counter(other, "copies"), 1);
  EXPECT_EQ(FloatsOf(Executor(Program(graph)).Run({value})[0]), Floats{126});
}

TEST(Runs, WaitOnceAndAreRecordedWhenTheyRecur) {
  const Program program = Compile(kTwice, {{"devices", "opaque"}});
  Executor executor(program);
  for (int run = 0; run < 4; ++run) {
    const int64_t waits = Counter(program, "waits");
    const Tensor x = Ramp({3}, static_cast<float>(run));
    EXPECT_EQ(FloatsOf(executor.Run({x})[0]), Map(x, Twice));
    EXPECT_EQ(Counter(program, "waits") - waits, 1);
    EXPECT_EQ(Counter(program, "recordings"), run == 0 ? 0 : 1);
  }
  EXPECT_EQ(Counter(program, "binds"), 2);
}

TEST(Runs, NameWhatIsWrongWithTheInputs) {
  Executor executor(Compile("(f32[1,3,2,2] image, i64[2] ids) => (image) {}"));
  EXPECT_TRUE(Mentions(Failure([&] { executor.BindInput(0, Ramp({1, 2, 2, 3})); }), "NHWC"));
  EXPECT_TRUE(Mentions(Failure([&] {
                         executor.BindInput(0, Tensor(TN_F64, {1, 3, 2, 2}));
                       }),
                       "from f64 to f32"));
  EXPECT_TRUE(
      Mentions(Failure([&] { executor.BindInput("img", Ramp({1})); }), "\"image\", \"ids\""));
  EXPECT_TRUE(Mentions(Failure([&] { executor.Run({Ramp({1, 3, 2, 2})}); }), "not bound: \"ids\""));
  EXPECT_EQ(Failure([&] { executor.Output(0); }).code(), TN_INVALID);
}

TEST(Memory, TheEstimateIsThePeakAndTheBudgetIsHard) {
  const std::string text = "(f32[4096] x) => (y) { a = x + 1  b = a * a  y = a + b * b }";
  const Program program = Compile(text, {{"devices", "opaque"}});
  const int64_t weights = NumberAt(program.ReportJson(), "/memory/1/weight_bytes");
  const int64_t estimate = weights + NumberAt(program.ReportJson(), "/memory/1/run_bytes");
  Executor executor(program);
  executor.Run({Ramp({4096})});
  EXPECT_EQ(Counter(program, "memory/1/peak_bytes"), estimate);
  executor.Trim();
  EXPECT_EQ(Counter(program, "memory/1/bytes"), weights);
  for (const int64_t budget : {estimate, estimate - 1}) {
    Executor limited(
        Compile(text, {{"devices", "opaque"}, {"memory_budget", std::to_string(budget)}}));
    EXPECT_EQ(Failure([&] { limited.Run({Ramp({4096})}); }).code(),
              budget == estimate ? TN_OK : TN_OUT_OF_MEMORY);
  }
}

TEST(Memory, TheTemporariesOfBorrowedKernelsCount) {
  constexpr int64_t kCount = 1 << 18;
  const Tensor x = Tensor::From<double>({1, 1, kCount}, std::vector<double>(kCount, 1));
  const auto run_within = [&](int64_t budget) {
    Executor executor(
        Compile("(f64[1,1,n] x) => (y) { y = Conv<strides = [1024]>(x, f64[1,1,1]{2}) }",
                {{"devices", "cpu"}, {"memory_budget", std::to_string(budget)}}));
    // Each launch gives back what it took.
    return Failure([&] {
             for (int run = 0; run < 8; ++run) executor.Run({x});
           })
        .code();
  };
  EXPECT_EQ(run_within(kCount * 7), TN_OUT_OF_MEMORY);
  EXPECT_EQ(run_within(kCount * 32), TN_OK);
}

TEST(Threads, ManyExecutorsShareOneProgram) {
  for (const char* device : {"cpu", "opaque", "whole"}) {
    const Program program = Compile(kTwice, {{"devices", device}, {"threads", "2"}});
    std::vector<std::jthread> threads;
    for (int t = 0; t < 8; ++t) {
      threads.emplace_back([&program, t] {
        Executor executor(program);
        for (int run = 0; run < 24; ++run) {
          const Tensor x = Ramp({run == 0 ? 100000 : 1 + (run + t) % 20}, static_cast<float>(t));
          EXPECT_EQ(FloatsOf(executor.Run({x})[0]), Map(x, Twice));
        }
      });
    }
  }
}

TEST(Timeline, HasNodesCopiesAndCompiles) {
  const Program program =
      Compile("(f32[2] x) => (y) { y = Floor(Exp(x)) }",
              {{"devices", "whole,opaque"}, {"whole.refuse", "Floor"}, {"trace", "true"}});
  Executor(program).Run({Ramp({2})});
  const std::string trace = program.TakeTraceJson();
  for (const char* category : {"run", "node", "copy", "plan", "compile"}) {
    EXPECT_NE(trace.find("\"cat\":\"" + std::string(category) + '"'), std::string::npos)
        << category;
  }
  EXPECT_EQ(LengthAt(program.TakeTraceJson(), "/traceEvents"), 0);
}

}  // namespace
}  // namespace tenon::testing
