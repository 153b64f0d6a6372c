// The plugin as an application sees it, through the simulator. Conformance checks the ops.

#include <gtest/gtest.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "tenon/elements.hpp"
#include "tenon/tenon.hpp"

namespace tenon {
namespace {

constexpr char kAffine[] = "(f32[n,2] x) => (y) { y = Relu(MatMul(x, f32[2,2]{1, 2, 3, 4})) }";
constexpr char kChain[] = "(f32[2] x) => (y) { y = Neg(Floor(Abs(x))) }";

// Sets one of the simulator's variables while it lives.
class Setting {
 public:
  Setting(const std::string& name, const std::string& value)
      : name_("TENON_NPU_SIMULATOR_" + name) {
    setenv(name_.c_str(), value.c_str(), 1);
  }
  ~Setting() { unsetenv(name_.c_str()); }

 private:
  std::string name_;
};

std::vector<float> Floats(const Tensor& tensor) {
  return {tensor.elements<float>().begin(), tensor.elements<float>().end()};
}

bool Has(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

void ExpectError(int32_t code, const std::string& part, const std::function<void()>& action) {
  try {
    action();
    ADD_FAILURE() << "no error with " << part;
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    EXPECT_TRUE(Has(error.what(), part)) << error.what();
  }
}

void ExpectAffine(Executor executor, int64_t batch) {
  std::vector<float> x;
  std::vector<float> y;
  for (int64_t i = 0; i < batch; ++i) {
    x.insert(x.end(), {static_cast<float>(i), 1});
    y.insert(y.end(), {static_cast<float>(i + 3), static_cast<float>(2 * i + 4)});
  }
  EXPECT_EQ(Floats(executor.Run({Tensor::From<float>({batch, 2}, x)})[0]), y);
}

class PluginTest : public testing::Test {
 protected:
  PluginTest() { std::filesystem::create_directories(folder_); }
  ~PluginTest() override { std::filesystem::remove_all(folder_); }

  Program Compile(const std::string& text, const std::string& devices = "level_zero") {
    return Program(Graph::Parse(runtime_, text), options_.Set("devices", devices));
  }

  // How often the driver has done this.
  int Count(const std::string& event) const {
    std::ifstream log(folder_ + "/log");
    int count = 0;
    for (std::string line; std::getline(log, line);) count += line == event ? 1 : 0;
    return count;
  }

  std::string folder_ = testing::TempDir() + "tenon-npu-" + std::to_string(getpid());
  Setting log_{"LOG", folder_ + "/log"};
  Runtime runtime_{{{"cache_dir", folder_ + "/cache"}}};
  Options options_;
};

TEST_F(PluginTest, CompilesOnceForEachBatchSize) {
  runtime_ = Runtime({{"cache_dir", ""}});
  const Executor executor(Compile(kAffine));
  for (const int64_t batch : {1, 5, 1}) ExpectAffine(executor, batch);
  EXPECT_EQ(Count("compile"), 2);
  EXPECT_EQ(Count("run"), 3);
}

TEST_F(PluginTest, CacheTellsWeightsApart) {
  const Tensor x = Tensor::From<float>({1}, {1});
  for (const int weight : {2, 3, 2}) {
    Executor executor(Compile("(f32[1] x) => (y) { y = Mul(x, " + std::to_string(weight) + ") }"));
    EXPECT_EQ(Floats(executor.Run({x})[0])[0], weight);
  }
  EXPECT_EQ(Count("compile"), 2);
  EXPECT_EQ(Count("load"), 1);
}

TEST_F(PluginTest, CacheKeepsToItsSize) {
  runtime_ = Runtime({{"cache_dir", folder_ + "/cache"}, {"cache_bytes", "1"}});
  for (int i = 0; i < 2; ++i) ExpectAffine(Executor(Compile(kAffine)), 1);
  EXPECT_EQ(Count("compile"), 2);
}

TEST_F(PluginTest, CompilesAgainIfTheDriverRefusesACachedBinary) {
  ExpectAffine(Executor(Compile(kAffine)), 1);
  const Setting fault("FAULT", "stale");
  ExpectAffine(Executor(Compile(kAffine)), 1);
  EXPECT_EQ(Count("compile"), 2);
}

TEST_F(PluginTest, ACompileFailureIsUnsupportedAndCarriesTheBuildLog) {
  const Setting fault("FAULT", "compile");
  ExpectError(TN_UNSUPPORTED, "injected compile failure",
              [&] { ExpectAffine(Executor(Compile(kAffine)), 1); });
}

TEST_F(PluginTest, ACompileFailureFallsBackOnlyToAListedDeviceAndIsReported) {
  const Setting fault("FAULT", "compile");
  const Program program = Compile(kAffine, "level_zero,reference");
  ExpectAffine(Executor(program), 1);
  EXPECT_TRUE(Has(program.ReportJson(), "injected compile failure"));
}

TEST_F(PluginTest, OnlyARefusedNodeLeavesTheNpu) {
  const Setting refuse("REFUSE", "Floor");
  ExpectError(TN_UNSUPPORTED, "the compiler printed: the Floor layer is refused",
              [&] { Compile(kChain); });
  Executor executor(Compile(kChain, "level_zero,reference"));
  EXPECT_EQ(Floats(executor.Run({Tensor::From<float>({2}, {-1.5, 2.5})})[0]),
            (std::vector<float>{-1, -2}));
  EXPECT_EQ(Count("run"), 2);
}

TEST_F(PluginTest, OnlyANodeWhoseShapesAreDeclinedLeavesTheNpu) {
  Executor executor(
      Compile("(f32[n,1,1] x) => (y) { y = Neg(MatMul(Abs(x), x)) }", "level_zero,reference"));
  for (const int64_t batch : {2, 3000}) {
    const Tensor x = Tensor::From<float>({batch, 1, 1}, std::vector<float>(batch, -3));
    EXPECT_EQ(Floats(executor.Run({x})[0]), std::vector<float>(batch, 9));
  }
  EXPECT_EQ(Count("run"), 1 + 2);
}

TEST_F(PluginTest, EachGraphsWeightsCountAgainstTheBudgetAndOldGraphsGiveWay) {
  constexpr int64_t kSide = 512;
  constexpr int64_t kBytesAsHalves = 2 * kSide * kSide;
  const Graph graph(runtime_);
  const Value weights =
      graph.Constant(Tensor::From<float>({kSide, kSide}, std::vector<float>(kSide * kSide, 1)));
  graph.Output(graph.Node("MatMul", {graph.Input("x", "f32[n,512]"), weights})[0]);
  const auto run_within = [&](int64_t budget) {
    Executor executor(
        Program(graph, {{"devices", "level_zero"}, {"memory_budget", std::to_string(budget)}}));
    for (const int64_t rows : {1, 2, 3}) {
      const Tensor x = Tensor::From<float>({rows, kSide}, std::vector<float>(rows * kSide, 1));
      EXPECT_EQ(Floats(executor.Run({x})[0]), std::vector<float>(rows * kSide, kSide));
    }
  };
  run_within(kBytesAsHalves * 3 / 2);
  ExpectError(TN_OUT_OF_MEMORY, "budget", [&] { run_within(kBytesAsHalves / 2); });
}

TEST_F(PluginTest, ExhaustionIsOutOfMemoryAndPasses) {
  const Executor executor(Compile(kAffine));
  {
    const Setting fault("FAULT", "memory");
    ExpectError(TN_OUT_OF_MEMORY, "out of memory", [&] { ExpectAffine(executor, 1); });
  }
  ExpectAffine(executor, 1);
}

TEST_F(PluginTest, ALostDeviceStaysLostAndCanBeOpenedAgain) {
  const Executor executor(Compile(kAffine));
  ExpectAffine(executor, 1);
  {
    const Setting fault("FAULT", "loss");
    ExpectError(TN_DEVICE_LOST, "lost", [&] { ExpectAffine(executor, 1); });
  }
  ExpectError(TN_DEVICE_LOST, "lost", [&] { ExpectAffine(executor, 1); });
  ExpectAffine(Executor(Compile(kAffine)), 1);
}

TEST_F(PluginTest, AWaitThatEndsEarlyEndsTheDevice) {
  const Setting fault("FAULT", "failed-wait");
  ExpectError(TN_DEVICE_LOST, "lost", [&] { ExpectAffine(Executor(Compile(kAffine)), 1); });
}

TEST_F(PluginTest, DeclinesAGraphWhoseArgumentsTheCompilerTransposed) {
  const Setting fault("FAULT", "transposed");
  ExpectError(TN_UNSUPPORTED, "changed the graph's inputs or outputs",
              [&] { ExpectAffine(Executor(Compile(kAffine)), 3); });
}

TEST_F(PluginTest, SplitsAroundALayerThatTheDriverLacks) {
  const Setting without("WITHOUT", "Floor");
  ExpectError(TN_UNSUPPORTED, "compiler has no Floor layer", [&] { Compile(kChain); });
  Executor executor(Compile(kChain, "level_zero,reference"));
  EXPECT_EQ(Floats(executor.Run({Tensor::From<float>({2}, {-1.5, 2.5})})[0]),
            (std::vector<float>{-1, -2}));
  EXPECT_EQ(Count("compile"), 2);
}

TEST_F(PluginTest, ReportsProgressAndStopsBetweenSubgraphs) {
  const Setting without("WITHOUT", "Floor");
  const auto stop_at_second = [](void* started, const char* what, double fraction) -> int32_t {
    int& count = *static_cast<int*>(started);
    if (what != nullptr && Has(what, "for the NPU") && fraction == 0) ++count;
    return count == 2 ? 1 : 0;
  };
  int started = 0;
  Check(tn_options_set_progress(options_.raw(), stop_at_second, nullptr, &started));
  ExpectError(TN_CANCELLED, "cancel", [&] {
    Executor(Compile(kChain, "level_zero,reference")).Run({Tensor(TN_F32, {2})});
  });
  EXPECT_EQ(Count("compile"), 1);
}

TEST_F(PluginTest, AnOutputKeptOnTheDeviceFeedsTheNextRun) {
  Executor executor(Compile("(f32[1] x) => (y) { y = Add(x, x) }"));
  executor.KeepOnDevice(0);
  Tensor x = Tensor::From<float>({1}, {1});
  for (int i = 0; i < 4; ++i) x = executor.Run({x})[0];
  EXPECT_EQ(x.device(), "level_zero:0");
  EXPECT_EQ(Floats(x.ToHost())[0], 16);
}

TEST_F(PluginTest, ExecutorsOnSeveralThreadsShareOneGraph) {
  const Program program = Compile(kAffine);
  ExpectAffine(Executor(program), 3);
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back([&] {
      for (int run = 0; run < 10; ++run) ExpectAffine(Executor(program), 3);
    });
  }
  threads.clear();
  EXPECT_EQ(Count("compile"), 1);
}

TEST_F(PluginTest, NarrowsIndicesButNoOtherI64) {
  Executor executor(Compile(R"((f32[3] x, i64[2] i, i64[1,1] big) => (y, same) {
    y = Gather(x, Reshape(i, [2, 1]))
    same = Reshape(big, [1]) })"));
  const int64_t big = int64_t{1} << 40;
  const auto outputs =
      executor.Run({Tensor::From<float>({3}, {1, 2, 3}), Tensor::From<int64_t>({2}, {-1, 0}),
                    Tensor::From<int64_t>({1, 1}, {big})});
  EXPECT_EQ(Floats(outputs[0]), (std::vector<float>{3, 1}));
  EXPECT_EQ(outputs[1].elements<int64_t>()[0], big);
  ExpectError(TN_UNSUPPORTED, "i64", [&] { Compile("(i64[2] x) => (y) { y = Add(x, x) }"); });
}

TEST_F(PluginTest, DeclinesWhatHalfPrecisionWouldSpoil) {
  ExpectError(TN_UNSUPPORTED, "65504", [&] { Compile("(f32[2] x) => (y) { y = Div(x, 1e6) }"); });
  ExpectError(TN_UNSUPPORTED, "change the integers",
              [&] { Compile("(f32[2] x) => (y) { y = Cast<to = 6>(x) }"); });
}

TEST_F(PluginTest, AnAttentionMaskStaysFinite) {
  Executor executor(Compile("(f32[2] hidden) => (y) { y = Softmax(Mul(hidden, -3.4e38)) }"));
  EXPECT_EQ(Floats(executor.Run({Tensor::From<float>({2}, {0, 1})})[0]),
            (std::vector<float>{1, 0}));
}

TEST_F(PluginTest, WeightsRoundToTheNearestHalf) {
  // Every half below the largest, the tie above it, and the floats on each side of the tie.
  std::vector<float> weights;
  for (uint64_t code = 0; code < 0x7bff; ++code) {
    const auto half = static_cast<float>(DecodeFloat(TN_F16, code));
    const auto tie = static_cast<float>(half + DecodeFloat(TN_F16, code + 1)) / 2;
    weights.insert(weights.end(), {half, -tie, std::nextafter(tie, 0.0F), tie * (1 + 0x1p-23F)});
  }
  const Graph graph(runtime_);
  const Value constant = graph.Constant(Tensor::From<float>({std::ssize(weights)}, weights));
  graph.Output(graph.Node("Mul", {graph.Input("x", "f32[]"), constant})[0]);
  const std::vector<float> rounded = Floats(
      Executor(Program(graph, {{"devices", "level_zero"}})).Run({Tensor::From<float>({}, {1})})[0]);
  for (size_t i = 0; i < weights.size(); ++i) {
    ASSERT_EQ(rounded[i], DecodeFloat(TN_F16, EncodeFloat(TN_F16, weights[i]))) << i;
  }
}

}  // namespace
}  // namespace tenon
