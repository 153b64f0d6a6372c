// Tenon as a guest in a process: its exit, forks, threads and log.
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <optional>
#include <thread>

#include "harness.h"

namespace tenon::testing {
namespace {

constexpr const char* kSquare = "(f32[n] x) => (y) { y = x * x }";
// Enough for `cpu` to share out.
constexpr int64_t kLarge = 1 << 19;

bool Squares(Executor executor, int64_t size = 3) {
  const Tensor x = Ramp({size});
  return FloatsOf(executor.Run({x})[0]) == Map(x, [](float v) { return v * v; });
}

// The child's failures are printed there. One that hangs dies of its alarm.
void InChild(const std::function<void()>& checks) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    EXPECT_STREQ(Failure(checks).what(), "nothing failed");
    std::fflush(nullptr);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

// A run on `whole` that stops within `prepare`, where it holds its program's lock and the plugin's.
class HeldRun {
 public:
  HeldRun() {
    const Options options = {{"devices", "whole"}};
    const auto hold = [](void* user, const char* what, double) {
      auto& state = *static_cast<std::atomic<State>*>(user);
      if (State idle = kIdle;
          std::string_view(what) == "compiling" && state.compare_exchange_strong(idle, kHeld)) {
        state.notify_all();
        state.wait(kHeld);
      }
      return 0;
    };
    Check(tn_options_set_progress(options.raw(), hold, nullptr, &state_));
    program.emplace(Compile(kSquare, options));
    executor.emplace(*program);
    thread_ = std::thread([this] { EXPECT_TRUE(Squares(*executor)); });
    state_.wait(kIdle);
  }
  ~HeldRun() {
    state_ = kReleased;
    state_.notify_all();
    thread_.join();
  }

  std::optional<Program> program;
  std::optional<Executor> executor;

 private:
  enum State { kIdle, kHeld, kReleased };

  std::atomic<State> state_ = kIdle;
  std::thread thread_;
};

TEST(Threads, ASecondOneInAnExecutorIsRefused) {
  HeldRun held;
  for (const Error& error : {Failure([&] { held.executor->Run(); }),
                             Failure([&] { held.executor->BindInput(0, Ramp({1})); }),
                             Failure([&] { held.executor->Trim(); })}) {
    EXPECT_EQ(error.code(), TN_INVALID);
    EXPECT_TRUE(Mentions(error, "another thread is using the executor"));
  }
}

TEST(Threads, ATimeoutEndsTheWaitForAnothersPlanning) {
  HeldRun held;
  Executor other(*held.program);
  other.SetTimeout(10);
  EXPECT_EQ(Failure([&] { Squares(other); }).code(), TN_CANCELLED);
}

TEST(Threads, ReleasingAnExecutorEndsAnothersRunFirst) {
  const Program program =
      Compile("(f32[1] x) => (y) { y = Loop(_, _, x) (i, c, v) => (c, w) { w = -v } }");
  tn_executor* executor = nullptr;
  Check(tn_executor_create(program.raw(), &executor));
  Check(tn_executor_bind_input(executor, 0, Ramp({1}).raw()));
  const std::jthread other([executor] {
    EXPECT_EQ(Failure([&] { Check(tn_executor_run(executor)); }).code(), TN_CANCELLED);
  });
  while (Counter(program, "runs") == 0) std::this_thread::yield();
  tn_executor_release(executor);
}

// How many threads a run leaves that were not there before.
int64_t ThreadsStarted(const Options& options) {
  const std::vector<std::string> before = NamesIn("/proc/self/task");
  const Program program = Compile(kSquare, options);
  EXPECT_TRUE(Squares(Executor(program), kLarge));
  std::vector<std::string> after = NamesIn("/proc/self/task");
  std::erase_if(after, [&](const std::string& id) {
    return std::count(before.begin(), before.end(), id) > 0;
  });
  return std::ssize(after);
}

TEST(Threads, NoneStartWithTheApplicationsPool) {
  std::jthread([] {}).join();  // TSan starts one of its own with the first.
  EXPECT_EQ(ThreadsStarted({{"threads", "3"}}), 2);
  int loops = 0;
  const auto run = [](void* user, uint64_t count, tn_task task, void* task_user) {
    ++*static_cast<int*>(user);
    while (count-- > 0) task(task_user, count, count % 3);
  };
  const Options options = {{"run_timeout_ms", "1000000"}, {"compile_timeout_ms", "1000000"}};
  Check(tn_options_set_thread_pool(options.raw(), 3, run, nullptr, &loops));
  EXPECT_EQ(ThreadsStarted(options), 0);
  EXPECT_GT(loops, 0);
}

TEST(Threads, TheDefaultPoolKeepsToTheAffinity) {
  std::jthread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(ThreadsStarted({}), 0);
  }).join();
}

TEST(Log, GoesToTheSinkUpToItsLevelAndNowhereElse) {
  for (const int32_t level : {TN_LOG_WARNING, TN_LOG_INFO}) {
    std::string heard;
    const Options options;
    Check(tn_options_set_log_sink(
        options.raw(), level,
        [](void* user, int32_t, const char* message) {
          *static_cast<std::string*>(user) += message;
        },
        nullptr, &heard));
    ::testing::internal::CaptureStderr();
    const Graph graph = Graph::Parse(NewRuntime(options), kSquare);
    EXPECT_TRUE(
        Squares(Executor(Program(graph, {{"devices", "opaque,cpu"}, {"opaque.max_rows", "1"}}))));
    EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
    EXPECT_EQ(heard.find("too many rows") != std::string::npos, level == TN_LOG_INFO) << heard;
  }
}

TEST(Callbacks, AreReleasedOnceWithTheLastHandleThatNeedsThem) {
  int released = 0;
  const auto release = [](void* count) { ++*static_cast<int*>(count); };
  const auto run = [](void*, uint64_t count, tn_task task, void* task_user) {
    while (count-- > 0) task(task_user, count, 0);
  };
  const auto sink = [](void*, int32_t, const char*) {};
  const auto progress = [](void*, const char*, double) { return 0; };
  std::optional<Executor> executor;
  {
    const Options options;
    const auto refused = [&] {
      Check(tn_options_set_thread_pool(options.raw(), 0, run, release, &released));
    };
    EXPECT_EQ(Failure(refused).code(), TN_INVALID);
    Check(tn_options_set_thread_pool(options.raw(), 1, run, release, &released));
    Check(tn_options_set_log_sink(options.raw(), TN_LOG_INFO, sink, release, &released));
    Check(tn_options_set_progress(options.raw(), progress, release, &released));
    executor.emplace(Program(Graph::Parse(NewRuntime(options), kSquare), options));
  }
  EXPECT_TRUE(Squares(*executor));
  EXPECT_EQ(released, 0);
  executor.reset();
  EXPECT_EQ(released, 3);
}

TEST(Fork, AChildGoesOnWithoutThePoolsThreads) {
  const Graph graph = Graph::Parse(NewRuntime(), kSquare);
  std::optional<Executor> executor(Program(graph, {{"threads", "2"}}));
  ASSERT_TRUE(Squares(*executor, kLarge));
  InChild([&] {
    EXPECT_TRUE(Squares(*executor, kLarge + 1));
    executor.reset();
    EXPECT_TRUE(Squares(Executor(Program(graph, {{"threads", "1"}}))));
  });
  EXPECT_TRUE(Squares(*executor, kLarge));
}

TEST(Fork, WhatAnotherThreadHeldIsRefusedInTheChild) {
  HeldRun held;
  InChild([&] {
    EXPECT_TRUE(
        Mentions(Failure([&] { held.executor->Run(); }), "running when this process was forked"));
    EXPECT_TRUE(Mentions(Failure([&] { Squares(Executor(*held.program)); }), "forked"));
    EXPECT_TRUE(Mentions(Failure([&] { held.program->ReportJson(); }), "forked"));
    const Runtime runtime;
    EXPECT_TRUE(Mentions(Failure([&] { runtime.LoadPlugin(TestPlugin("whole")); }), "forked"));
    tn_executor_release(held.executor->raw());
    EXPECT_TRUE(Squares(Executor(Program(Graph::Parse(runtime, kSquare), {{"threads", "1"}}))));
  });
}

TEST(Fork, ARunThatWasStartedIsNotWaitedForInTheChild) {
  std::optional<Executor> executor(Compile(kSquare));
  executor->BindInput(0, Ramp({2}));
  executor->Start();
  // A sanitizer's heap stays locked in a child if the other thread was allocating.
  const auto threads = [] { return NamesIn("/proc/self/task").size(); };
  for (int tries = 0; threads() > 1 && tries < 100; ++tries) usleep(2000);
  InChild([&] {
    EXPECT_TRUE(Mentions(Failure([&] { executor->Wait(); }), "forked"));
    executor.reset();
  });
  executor->Wait();
  EXPECT_EQ(FloatsOf(executor->Output(0)), (Floats{0, 1}));
}

TEST(AnyDevice, InAForkedChildGivesTheRightAnswerOrSaysWhyNot) {
  for (const std::string& device : DevicesUnderTest()) {
    const Options options = {{"devices", device}, {"threads", "1"}};
    std::optional<Executor> executor(Compile(kSquare, options));
    executor->KeepOnDevice(0);
    ASSERT_TRUE(Squares(*executor));
    const bool has_driver = !executor->Output(0).device().empty();
    InChild([&] {
      for (const Error& error : {Failure([&] {
                                   EXPECT_EQ(FloatsOf(executor->Output(0)), (Floats{0, 1, 4}));
                                 }),
                                 Failure([&] { EXPECT_TRUE(Squares(*executor)); }), Failure([&] {
                                   EXPECT_TRUE(Squares(Executor(Compile(kSquare, options))));
                                 })}) {
        EXPECT_EQ(error.code(), has_driver ? TN_DEVICE_LOST : TN_OK) << device;
        EXPECT_TRUE(!has_driver || Mentions(error, "forked"));
      }
      executor.reset();
    });
    EXPECT_TRUE(Squares(*executor));
  }
}

// The handler is registered before any plugin or driver is loaded, so it runs after their own.
[[noreturn]] void ExitHoldingHandles(const std::string& device) {
  static std::optional<Executor>* const kExecutor = new std::optional<Executor>;
  static Tensor* const kOutput = new Tensor;
  std::atexit([] {
    kExecutor->reset();
    *kOutput = Tensor();
    std::fputs("released", stderr);
  });
  kExecutor->emplace(Compile(kSquare, {{"devices", device}, {"threads", "2"}}));
  (*kExecutor)->KeepOnDevice(0);
  for (int run = 0; run < 3; ++run) *kOutput = (*kExecutor)->Run({Ramp({kLarge})})[0];
  std::exit(0);
}

TEST(AnyDeviceDeathTest, HandlesReleaseFromAtexit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  for (const std::string& device : DevicesUnderTest()) {
    EXPECT_EXIT(ExitHoldingHandles(device), ::testing::ExitedWithCode(0), "released$") << device;
  }
}

TEST(AnyDevice, AnIndexOutOfRangeIsAnErrorOnTheHostAndHarmlessElsewhere) {
  constexpr const char* kNodes[] = {
      "Gather(x, i)",
      "Gather<axis = 1>(x, i)",
      "GatherElements(x, Reshape(i, [1, 2]))",
      "GatherElements<axis = 1>(x, Reshape(i, [1, 2]))",
      "GatherND(x, i)",
      "ScatterElements<axis = 1>(x, Reshape(i, [1, 2]), f32[1,2]{7, 8})",
      "ScatterND(x, Reshape(i, [1, 2]), f32[1]{7})",
      "NegativeLogLikelihoodLoss(x[:2], i)",
  };
  const Runtime runtime = NewRuntime();
  for (const std::string& device : DevicesUnderTest()) {
    int ran = 0;
    for (const std::string node : kNodes) {
      const Graph graph =
          Graph::Parse(runtime, "(f32[3,3] x, i64[2] i) => (y) { y = " + node + " }");
      std::optional<Executor> executor;
      const Error refusal = Failure([&] {
        executor.emplace(Program(graph, {{"devices", device}, {"validate", "true"}}));
      });
      if (refusal.code() == TN_UNSUPPORTED) continue;
      ASSERT_TRUE(executor) << refusal.what();
      const auto run = [&](int64_t index) {
        return executor->Run({Ramp({3, 3}), Tensor::From<int64_t>({2}, {1, index})})[0];
      };
      executor->KeepOnDevice(0);
      const bool on_host = run(2).device().empty();
      const Floats right = FloatsOf(run(2));
      for (const int64_t index :
           Ints{3, -4, 1000000, INT32_MAX, (int64_t{1} << 32) + 1, INT64_MAX, INT64_MIN}) {
        const int32_t code = Failure([&] { run(index); }).code();
        EXPECT_TRUE(code == TN_INVALID || (code == TN_OK && !on_host))
            << device << " " << node << " " << index << ": " << code;
      }
      EXPECT_EQ(FloatsOf(run(2)), right);
      ++ran;
    }
    EXPECT_GT(ran, 0) << device;
  }
}

}  // namespace
}  // namespace tenon::testing
