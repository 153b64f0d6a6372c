// The application API works with isolation as it does without.
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/isolation/frail.h"
#include "tests/isolation/isolated.h"

namespace tenon::testing {
namespace {

constexpr const char* kTwice = "(f32[n] x) => (y) { y = (x + 1) * 2 }";
float Twice(float x) { return (x + 1) * 2; }

TEST(Isolation, GivesRightResultsForChangingShapesOnEveryKindOfDevice) {
  Isolated isolated({"opaque", "whole"});
  for (const char* device : {"cpu", "opaque", "whole"}) {
    Executor executor(isolated.Compile(kTwice, {{"devices", device}}));
    executor.KeepOnDevice(0);
    std::vector<std::pair<Tensor, Tensor>> held;
    for (const int64_t length : {3, 0, 100'000, 3, 3, 3, 3}) {
      const Tensor x = Ramp({length}, static_cast<float>(held.size()));
      held.emplace_back(x, executor.Run({x})[0]);
    }
    for (const auto& [x, y] : held) EXPECT_EQ(FloatsOf(y), Map(x, Twice)) << device;
    EXPECT_EQ(held[0].second.device(), "");
  }
}

TEST(Isolation, TellsWhichNodesDevicesTake) {
  Isolated isolated({"opaque"});
  const Graph graph =
      Graph::Parse(isolated.runtime(), "(f32[4] x, f64[4] d) => (y, z) { y = Exp(x)  z = Exp(d) }");
  const std::vector<NodeSupport> nodes = Program::Query(graph, {{"devices", "opaque"}});
  ASSERT_EQ(nodes.size(), 2);
  EXPECT_EQ(nodes[0].device, "opaque:0");
  EXPECT_EQ(nodes[1].reason, "opaque:0: it has no kernel for Exp on f64");
}

TEST(Isolation, LoadsNoPluginIntoTheApplication) {
  Isolated isolated({"acme"});
  const Program program =
      isolated.Compile("(f32[2] x) => (y) { y = acme.Scale<by = 3.0>(x) }", {{"devices", "acme"}});
  EXPECT_EQ(FloatsOf(Executor(program).Run({Ramp({2})})[0]), (Floats{0, 3}));
  EXPECT_GT(Mappings(isolated.worker(), "libtenon_acme"), 0);
  EXPECT_EQ(TextAt(isolated.runtime().DevicesJson("acme"), "/plugins/0/devices/0/name"),
            "Acme One");
  EXPECT_NE(isolated.runtime().OpsJson("acme").find("acme.Scale"), std::string::npos);
  EXPECT_EQ(Mappings(getpid(), "libtenon_acme"), 0);
}

TEST(Isolation, InfersAndRunsTheOpsOfPluginsAndOfTheApplication) {
  Isolated isolated({"acme"});
  EXPECT_TRUE(
      Mentions(Failure([&] { isolated.Compile("(f32[2,2] x) => (y) { y = acme.Positives(x) }"); }),
               "it takes a vector"));
  const Graph body =
      Graph::Parse(isolated.runtime(), "(f32[n] x) => (y) { y = acme.Positives(x - 1) }");
  const tn_graph* raw = body.raw();
  Check(tn_runtime_register_op(isolated.runtime().raw(), "my.AboveOne", nullptr, &raw, 1));
  Executor executor(
      isolated.Compile("(f32[4] x) => (y) { y = my.AboveOne(x) }", {{"devices", "acme,cpu"}}));
  EXPECT_EQ(FloatsOf(executor.Run({Ramp({4})})[0]), (Floats{1, 2}));
}

TEST(Isolation, RunsControlFlow) {
  Isolated isolated;
  Executor executor(isolated.Compile(R"((i64[] n, f32[1] x) => (y) {
    ten = x * 10
    y = Loop(n, _, x) (i64[] i, bool[] c, f32[?] v) => (c, w) {
      w = If(Equal(Mod(i, 2), 0)) () => (a) { a = Concat<axis = 0>(v, ten) } () => (b) { b = v + x } } })"));
  EXPECT_EQ(FloatsOf(executor.Run({IntScalar(4), Ramp({1}, 1)})[0]), (Floats{3, 12, 11}));
}

TEST(Isolation, CarriesStringsSequencesAndOptionals) {
  Isolated isolated;
  Executor executor(isolated.Compile(R"(
    (string[2] s, sequence<f32[*]> list, optional<f32[1]> maybe) => (t, longer, maybe, has) {
      t = StringConcat(s, s)  longer = SequenceInsert(list, SequenceAt(list, 0))
      has = OptionalHasElement(maybe) })"));
  const std::array<tn_string, 2> texts = {{{"a\0b", 3}, {"", 0}}};
  const auto run = [&](const std::vector<Tensor>& list, const std::vector<Tensor>& maybe) {
    return executor.Run({Tensor(TN_STRING, {2}, texts.data()),
                         Tensor::Container(TN_KIND_SEQUENCE, TN_F32, list),
                         Tensor::Container(TN_KIND_OPTIONAL, TN_F32, maybe)});
  };
  const std::vector<Tensor> first = run({Ramp({2}, 5), Ramp({0})}, {});
  const std::vector<Tensor> second = run({Ramp({3})}, {Ramp({1}, 9)});
  EXPECT_EQ(ToStringView(first[0].elements<tn_string>()[0]), std::string_view("a\0ba\0b", 6));
  EXPECT_EQ(first[0].elements<tn_string>()[1].length, 0);
  EXPECT_EQ(first[1].count(), 3);
  EXPECT_EQ(FloatsOf(first[1].Item(2)), (Floats{5, 6}));
  EXPECT_EQ(first[2].count(), 0);
  EXPECT_EQ(FloatsOf(second[2].Item(0)), Floats{9});
}

TEST(Isolation, WritesBoundOutputsAndReadsBoundInputsAfresh) {
  Isolated isolated;
  Executor executor(isolated.Compile("(f32[n,m] x) => (y) { y = Transpose(x) }"));
  Floats memory = {0, 1, 2, 3};
  const Tensor wrapped = Tensor::Wrap(TN_F32, {2, 2}, memory.data());
  executor.BindOutput(0, wrapped);
  executor.Run({wrapped});
  EXPECT_EQ(memory, (Floats{0, 2, 1, 3}));
  executor.Run();
  EXPECT_EQ(memory, (Floats{0, 1, 2, 3}));
  EXPECT_TRUE(Mentions(Failure([&] { executor.Run({Ramp({3, 2})}); }), "is bound to f32[2,2]"));
  EXPECT_EQ(executor.OutputType(0), "f32[2,3]");
}

TEST(Isolation, NamesMistakesAsUsual) {
  Isolated isolated({"opaque"});
  Executor executor(isolated.Compile("(f32[1,3,2,2] image) => (image) {}"));
  EXPECT_TRUE(Mentions(Failure([&] { executor.Run(); }), "not bound"));
  EXPECT_TRUE(Mentions(Failure([&] { executor.BindInput(0, Ramp({1, 2, 2, 3})); }), "NHWC"));
  EXPECT_EQ(Failure([&] { executor.Output(0); }).code(), TN_INVALID);
  const Error unknown = Failure([&] { isolated.Compile(kTwice, {{"devices", "tpu"}}); });
  EXPECT_EQ(unknown.code(), TN_NOT_FOUND);
  EXPECT_TRUE(Mentions(unknown, "opaque"));
  Executor limited(isolated.Compile(kTwice, {{"memory_budget", "4096"}}));
  EXPECT_EQ(Failure([&] { limited.Run({Ramp({9999})}); }).code(), TN_OUT_OF_MEMORY);
  const Graph exposed = Graph::Parse(Runtime(), kTwice);
  EXPECT_TRUE(Mentions(Failure([&] { Program(exposed, {{"isolate", "true"}}); }), "runtime"));
}

TEST(Isolation, GivesTheSameReportsAndRandomNumbers) {
  const std::string text =
      "(f32[batch,8] x) => (y) { y = Relu(x * Exp([1.0])) + RandomUniformLike(x) }";
  Isolated isolated;
  const Options options = {{"trace", "true"}, {"threads", "2"}};
  const std::array<Program, 2> programs = {isolated.Compile(text, options),
                                           Program(Graph::Parse(Runtime(), text), options)};
  EXPECT_EQ(programs[0].ReportJson(), programs[1].ReportJson());
  EXPECT_EQ(programs[0].PlacedGraph().DescribeJson(true),
            programs[1].PlacedGraph().DescribeJson(true));
  std::array<Executor, 2> executors = {Executor(programs[0]), Executor(programs[1])};
  for (Executor& executor : executors) executor.SetSeed(5);
  for (int run = 0; run < 4; ++run) {
    EXPECT_EQ(FloatsOf(executors[0].Run({Ramp({2, 8})})[0]),
              FloatsOf(executors[1].Run({Ramp({2, 8})})[0]));
    if (run != 1) continue;
    EXPECT_EQ(Counter(programs[0], "runs"), 2);
    EXPECT_GT(LengthAt(programs[0].TakeTraceJson(), "/traceEvents"), 2);
    // The stream goes on in a new worker.
    kill(isolated.worker(), SIGKILL);
    ASSERT_TRUE(
        Eventually([&] { return Failure([&] { programs[0].ReportJson(); }).code() == TN_OK; }));
  }
}

TEST(Isolation, ASteadyRunPlansNothingAndTrimGivesMemoryBack) {
  Isolated isolated;
  const Program program = isolated.Compile(kTwice);
  Executor executor(program);
  const int64_t before = Counter(program, "memory/0/bytes");
  executor.Run({Ramp({1 << 18})});
  const std::string statistics = program.StatisticsJson();
  for (int run = 0; run < 3; ++run) executor.Run();
  for (const char* name : {"plans", "allocations"})
    EXPECT_EQ(Counter(program, name), NumberAt(statistics, std::string("/") + name));
  EXPECT_GT(Mappings(getpid(), "memfd:tenon"), 0);
  executor.Trim();
  EXPECT_EQ(Mappings(getpid(), "memfd:tenon"), 0);
  EXPECT_EQ(Counter(program, "memory/0/bytes"), before);
  EXPECT_EQ(FloatsOf(executor.Run({Ramp({1})})[0]), Floats{2});
}

TEST(Isolation, PassesOnLogsAndProgress) {
  Isolated isolated({"frail"});
  int32_t stop = 0;
  const Options options = {{"devices", "frail"}};
  const auto progress = [](void* user, const char* what, double fraction) {
    return what == std::string("halfway") && fraction == 0.5 ? *static_cast<int32_t*>(user) : 0;
  };
  Check(tn_options_set_progress(options.raw(), progress, nullptr, &stop));
  Executor executor(isolated.Compile("(f32[2] x) => (y) { y = Relu(x) }", options));
  executor.BindInput(0, Tensor::From<float>({2}, {kChatter, 4}));
  executor.Run();
  EXPECT_EQ(FloatsOf(executor.Output(0)), (Floats{0, 4}));
  EXPECT_EQ(isolated.Heard("frail: from a thread"), 1);
  stop = 1;
  EXPECT_EQ(Failure([&] { executor.Run(); }).code(), TN_CANCELLED);
}

TEST(Isolation, AnEndlessLoopIsNoHangAndCanBeCancelledOrTimedOut) {
  Isolated isolated({}, 2000);
  Executor executor(
      isolated.Compile("(i64[] n, f32[1] x) => (y) { y = Loop(n, _, x) (i64[] i, bool[] c, f32[1] "
                       "v) => (c, w) { w = v + 1 } }"));
  const pid_t worker = isolated.worker();
  executor.BindInput(0, IntScalar(INT64_MAX));
  executor.BindInput(1, Ramp({1}));
  executor.Start();
  std::this_thread::sleep_for(std::chrono::milliseconds(2500));
  executor.Cancel();
  EXPECT_EQ(Failure([&] { executor.Wait(); }).code(), TN_CANCELLED);
  executor.SetTimeout(30);
  EXPECT_TRUE(Mentions(Failure([&] { executor.Run(); }), "timeout of 30 ms"));
  executor.SetTimeout(0);
  EXPECT_EQ(FloatsOf(executor.Run({IntScalar(3)})[0]), Floats{3});
  EXPECT_EQ(isolated.worker(), worker);
}

TEST(Isolation, EightThreadsShareOneProgram) {
  Isolated isolated({"opaque"});
  for (const char* device : {"cpu", "opaque"}) {
    const Program program = isolated.Compile(kTwice, {{"devices", device}, {"threads", "2"}});
    std::vector<std::jthread> threads;
    for (int t = 0; t < 8; ++t) {
      threads.emplace_back([&program, t] {
        Executor executor(program);
        for (int run = 0; run < 24; ++run) {
          const Tensor x = Ramp({run == 0 ? 50'000 : 1 + (run + t) % 20}, static_cast<float>(t));
          EXPECT_EQ(FloatsOf(executor.Run({x})[0]), Map(x, Twice));
          if (run == 3 * t) executor.Trim();
        }
      });
    }
  }
}

}  // namespace
}  // namespace tenon::testing
