// What an application sees when its worker dies, and what the worker does when the application
// does.
#include <gtest/gtest.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <random>
#include <thread>

#include "tests/isolation/frail.h"
#include "tests/isolation/isolated.h"

// Present under a sanitizer, whose allocator mallinfo2 does not see.
extern "C" [[gnu::weak]] size_t __sanitizer_get_current_allocated_bytes();

namespace tenon::testing {
namespace {

constexpr const char* kRelu = "(f32[n] x) => (y) { y = Relu(x) }";

Options OnFrail() { return {{"devices", "frail"}}; }
bool Works(Executor& executor) {
  return FloatsOf(executor.Run({Ramp({3}, -1)})[0]) == Floats{0, 0, 1};
}
bool IsDead(pid_t process) { return StateOf(process) == 0 || StateOf(process) == 'Z'; }

TEST(Faults, EachLosesTheDeviceAndTheNextRunHasANewWorker) {
  Isolated isolated({"frail"}, 2000);
  Executor executor(isolated.Compile(kRelu, OnFrail()));
  Executor bystander(isolated.Compile(kRelu));
  const Tensor held = executor.Run({Ramp({3})})[0];
  const Tensor bound = Ramp({3});
  executor.BindOutput(0, bound);
  for (const auto& [fault, message] : std::vector<std::pair<float, std::string>>{
           {kAbort, "frail: the worker process crashed (Aborted) during a run"},
           {kTrap, "the worker process crashed"},
           {kExit, "exited with status 7"},
           {kHang, "hung for 2 seconds"},
           {kBabble, "makes no sense"},
           {kLoseDevice, "the cable was pulled"}}) {
    const pid_t worker = isolated.worker();
    const Floats before = FloatsOf(bound);
    const Error error = Failure([&, first = fault] { executor.Run({Ramp({3}, first)}); });
    EXPECT_EQ(error.code(), TN_DEVICE_LOST);
    EXPECT_TRUE(Mentions(error, message));
    EXPECT_EQ(FloatsOf(bound), before);
    EXPECT_EQ(Failure([&] { executor.Output(0); }).code(), TN_INVALID);
    EXPECT_TRUE(Works(executor));
    EXPECT_TRUE(Works(bystander));
    EXPECT_NE(isolated.worker(), worker);
    EXPECT_EQ(StateOf(worker), 0);
  }
  EXPECT_EQ(FloatsOf(held), (Floats{0, 1, 2}));
}

TEST(Faults, AnOrdinaryFailureKeepsTheWorker) {
  Isolated isolated({"frail"});
  Executor executor(isolated.Compile(kRelu, OnFrail()));
  const pid_t worker = isolated.worker();
  EXPECT_EQ(Failure([&] { executor.Run({Ramp({3}, kRefuse)}); }).code(), TN_INVALID);
  EXPECT_TRUE(Works(executor));
  EXPECT_EQ(isolated.worker(), worker);
}

TEST(Faults, InInferenceAndCompilingAreContainedToo) {
  Isolated isolated({"frail"});
  const Error inferring = Failure(
      [&] { Graph::Parse(isolated.runtime(), "(f32[2] x) => (y) { y = frail.Scalar(x) }"); });
  EXPECT_EQ(inferring.code(), TN_DEVICE_LOST);
  EXPECT_TRUE(Mentions(inferring, "crashed (Aborted) while inferring types"));
  const Error compiling =
      Failure([&] { isolated.Compile(kRelu, OnFrail().Set("frail.at", "compile")); });
  EXPECT_EQ(compiling.code(), TN_DEVICE_LOST);
  EXPECT_TRUE(Mentions(compiling, "crashed (Aborted) while compiling"));
  const Options hanging =
      OnFrail().Set("frail.at", "compile_hang").Set("compile_timeout_ms", "300");
  EXPECT_TRUE(Mentions(Failure([&] { isolated.Compile(kRelu, hanging); }), "timeout of 300 ms"));
  Executor executor(isolated.Compile(kRelu, OnFrail()));
  EXPECT_TRUE(Works(executor));
}

TEST(Faults, InLoadingAPluginCostNoProgramItsWorker) {
  Isolated isolated;
  const Program program = isolated.Compile(kRelu);
  Executor executor(program);
  EXPECT_TRUE(Works(executor));
  const Error error = Failure([&] {
    isolated.runtime().LoadPlugin(std::string(std::getenv("TENON_BUILD_DIR")) +
                                  "/test-plugins/cli/crashes.json");
  });
  EXPECT_EQ(error.code(), TN_DEVICE_LOST);
  EXPECT_TRUE(Works(executor));
  EXPECT_EQ(Counter(program, "runs"), 2);
}

TEST(Faults, ARunThatHangsCanBeCancelled) {
  Isolated isolated({"frail"}, 0);
  Executor executor(isolated.Compile(kRelu, OnFrail()));
  executor.BindInput(0, Ramp({1}, kHang));
  executor.Start();
  ASSERT_TRUE(Eventually([&] { return isolated.Heard("hanging") > 0; }));
  executor.Cancel();
  EXPECT_EQ(Failure([&] { executor.Wait(); }).code(), TN_CANCELLED);
  EXPECT_TRUE(Works(executor));
}

TEST(Faults, AreSeenThoughTheApplicationIgnoresItsChildren) {
  std::signal(SIGCHLD, SIG_IGN);
  {
    Isolated isolated({"frail"});
    Executor executor(isolated.Compile(kRelu, OnFrail()));
    EXPECT_EQ(Failure([&] { executor.Run({Ramp({1}, kAbort)}); }).code(), TN_DEVICE_LOST);
    EXPECT_TRUE(Works(executor));
  }
  std::signal(SIGCHLD, SIG_DFL);
}

TEST(Faults, AmongManyThreadsGiveNoWrongResult) {
  Isolated isolated({"frail"});
  const Program program = isolated.Compile(kRelu, OnFrail());
  // A crash while one of these was being released would give a warning.
  std::vector<Executor> executors;
  while (executors.size() < 4) executors.emplace_back(program);
  std::vector<std::jthread> threads;
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([&executor = executors[t], t] {
      for (int right = 0; right < 30;) {
        const Error error = Failure([&] {
          EXPECT_TRUE(Works(executor));
          if (++right % 10 == t) executor.Run({Ramp({1}, kAbort)});
        });
        ASSERT_TRUE(error.code() == TN_OK || error.code() == TN_DEVICE_LOST) << error.what();
      }
    });
  }
}

int64_t CountEntries(const std::string& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

int64_t HeapBytes() {
  if (__sanitizer_get_current_allocated_bytes != nullptr)
    return static_cast<int64_t>(__sanitizer_get_current_allocated_bytes());
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

// Each kill comes at a random moment: in a run, between two, or as the next worker starts.
TEST(Kills, TwoHundredGiveNoWrongResultAndLeaveNothingBehind) {
  constexpr int kKills = 200;
  constexpr int kWarmUp = 20;
  Isolated isolated;
  Executor executor(isolated.Compile("(f32[n] x) => (y) { y = (x + 1) * 2 }", {{"threads", "2"}}));
  std::mt19937 random(1);
  int lost = 0;
  const auto run = [&] {
    const Tensor x =
        Ramp({1 + static_cast<int64_t>(random() % 300)}, static_cast<float>(random() % 99));
    const Error error = Failure([&] {
      EXPECT_EQ(FloatsOf(executor.Run({x})[0]), Map(x, [](float v) { return (v + 1) * 2; }));
    });
    EXPECT_TRUE(error.code() == TN_OK || error.code() == TN_DEVICE_LOST) << error.what();
    lost += error.code() == TN_DEVICE_LOST ? 1 : 0;
    return error.code() == TN_OK;
  };
  const auto gauges = [&] {
    EXPECT_TRUE(run() || run());
    isolated.Heard("");
    return std::array<int64_t, 4>{
        CountEntries("/proc/self/fd"), Mappings(getpid(), "memfd:"),
        CountEntries("/proc/" + std::to_string(isolated.worker()) + "/fd"), HeapBytes()};
  };
  std::array<int64_t, 4> before{};
  std::atomic<pid_t> victim = 0;
  for (int kills = -kWarmUp; kills < kKills; ++kills) {
    if (kills == 0) before = gauges();
    if (kills == 0) lost = 0;
    const pid_t dead = victim.exchange(0);
    std::jthread killer([&, delay = std::chrono::microseconds(random() % 8000)] {
      Eventually([&] { return isolated.worker() != dead; });
      std::this_thread::sleep_for(delay);
      const pid_t worker = isolated.worker();
      EXPECT_EQ(kill(worker, SIGKILL), 0);
      victim = worker;
    });
    while (victim == 0) run();
    killer.join();
    ASSERT_TRUE(Eventually([&] { return IsDead(victim); }));
    ASSERT_TRUE(kills % 2 == 0 || run() || run());
  }
  const std::array<int64_t, 4> after = gauges();
  std::printf("%d runs lost; descriptors %ld -> %ld, heap %ld -> %ld bytes\n", lost, before[0],
              after[0], before[3], after[3]);
  EXPECT_GT(lost, 0);
  for (size_t i = 0; i < 3; ++i) EXPECT_EQ(after[i], before[i]) << "gauge " << i;
  // Less than half of the smallest block for each kill.
  EXPECT_LT(after[3] - before[3], kKills * 16);
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), 0) << "a dead worker was not reaped";
}

TEST(Lifetime, AWorkerKeepsNothingOfWhatWasReleased) {
  Isolated isolated;
  const auto cycle = [&] {
    Executor executor(
        isolated.Compile("(f32[n] x) => (y) { y = Relu(x * [1.0]) }", {{"threads", "1"}}));
    EXPECT_TRUE(Works(executor));
  };
  const auto gauges = [&] {
    const std::string folder = "/proc/" + std::to_string(isolated.worker());
    return Ints{CountEntries(folder + "/fd"), CountEntries(folder + "/task"),
                Mappings(isolated.worker(), "memfd:")};
  };
  cycle();
  const Ints before = gauges();
  for (int i = 0; i < 30; ++i) cycle();
  EXPECT_EQ(gauges(), before);
}

TEST(Lifetime, AWorkerOutlastsTheThreadThatStartedIt) {
  Isolated isolated;
  std::optional<Program> program;
  std::thread([&] { program = isolated.Compile(kRelu); }).join();
  const pid_t worker = isolated.worker();
  Executor executor(*program);
  EXPECT_TRUE(Works(executor));
  EXPECT_EQ(isolated.worker(), worker);
}

TEST(Lifetime, AForkedChildGetsAWorkerOfItsOwn) {
  Isolated isolated;
  std::optional<Executor> executor(isolated.Compile(kRelu));
  EXPECT_TRUE(Works(*executor));
  const pid_t worker = isolated.worker();
  const pid_t child = fork();
  if (child == 0) {
    const bool right = Works(*executor) && isolated.worker() != worker;
    executor.reset();
    _exit(right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(Works(*executor));
  EXPECT_EQ(isolated.worker(), worker);
}

// Has a worker that hangs in a run, and a forked child that holds all of its sockets open.
[[noreturn]] void BeAnApplication(int report, int stay_open) {
  Isolated isolated({"frail"}, 0);
  Executor executor(isolated.Compile(kRelu, OnFrail()));
  if (char end = 0; fork() == 0) _exit(static_cast<int>(read(stay_open, &end, 1)));
  executor.BindInput(0, Ramp({1}, kHang));
  executor.Start();
  Eventually([&] { return isolated.Heard("hanging") > 0; });
  const pid_t worker = isolated.worker();
  if (write(report, &worker, sizeof worker) > 0) pause();
  _exit(1);
}

TEST(Lifetime, NoWorkerOutlivesAnApplicationThatIsKilled) {
  std::array<int, 2> report{};
  std::array<int, 2> stay_open{};
  ASSERT_EQ(pipe(report.data()) | pipe(stay_open.data()), 0);
  const pid_t application = fork();
  if (application == 0) {
    close(stay_open[1]);
    BeAnApplication(report[1], stay_open[0]);
  }
  close(report[1]);
  pid_t worker = 0;
  EXPECT_EQ(read(report[0], &worker, sizeof worker), sizeof worker);
  EXPECT_FALSE(IsDead(worker));
  kill(application, SIGKILL);
  waitpid(application, nullptr, 0);
  EXPECT_TRUE(Eventually([&] { return IsDead(worker); }));
  for (const int end : {report[0], stay_open[0], stay_open[1]}) close(end);
}

}  // namespace
}  // namespace tenon::testing
