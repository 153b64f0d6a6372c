// What runs take from the heap. This program counts every `new` in the process, and can fail them.
#include <gtest/gtest.h>
#include <malloc.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <random>

#include "harness.h"

#ifdef TENON_SANITIZED
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" size_t __sanitizer_get_current_allocated_bytes();
#endif

namespace {

std::atomic<int64_t> news = 0;
std::atomic<int64_t> deletes = 0;
// This thread's next `until_failure` succeed, and then `failures` do not.
thread_local int64_t until_failure = 0;
thread_local int64_t failures = 0;

}  // namespace

[[gnu::visibility("default")]] void* operator new(size_t bytes) {
  if (failures > 0 && until_failure-- <= 0) {
    --failures;
    throw std::bad_alloc();
  }
  ++news;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::visibility("default")]] void* operator new(size_t bytes,
                                                  const std::nothrow_t& /*tag*/) noexcept {
  ++news;
  return std::malloc(bytes);
}
[[gnu::visibility("default")]] void operator delete(void* memory) noexcept {
  if (memory != nullptr) ++deletes;
  std::free(memory);
}
[[gnu::visibility("default")]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  operator delete(memory);
}

namespace tenon::testing {
namespace {

#ifdef TENON_SANITIZED
constexpr int64_t kStride = 7;  // Of the allocations that are made to fail.
#else
constexpr int64_t kStride = 1;
#endif

int64_t HeapBytes() {
#ifdef TENON_SANITIZED
  return static_cast<int64_t>(__sanitizer_get_current_allocated_bytes());
#else
  return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd);
#endif
}

void ExpectSteadyRunsAllocateNothing(const Program& program, const std::vector<Tensor>& inputs) {
  Executor executor(program);
  for (uint32_t i = 0; i < inputs.size(); ++i) executor.BindInput(i, inputs[i]);
  const int64_t at_first = news;
  for (int run = 0; run < 3; ++run) executor.Run();
  EXPECT_GT(news, at_first) << "the count does not see the library";
  const int64_t allocations = Counter(program, "allocations");
  const int64_t before = news;
  for (int run = 0; run < 20; ++run) executor.Run();
  EXPECT_EQ(news, before);
  EXPECT_EQ(Counter(program, "allocations"), allocations);
}

TEST(Heap, ASteadyRunOfTheBundledModelAllocatesNothing) {
  const Graph graph = Graph::Load(
      Runtime(), std::string(std::getenv("TENON_SOURCE_DIR")) + "/samples/digits/digits.onnx");
  ExpectSteadyRunsAllocateNothing(Program(graph, {{"threads", "2"}}), {Ramp({16, 1, 8, 8})});
}

TEST(Heap, ASteadyLoopAllocatesNothing) {
  ExpectSteadyRunsAllocateNothing(Compile("(i64[] n, f32[8] x) => (y) { y = Loop(n, _, x) (i64[] "
                                          "i, bool[] c, f32[8] v) => (c, w) { w = v + x } }"),
                                  {IntScalar(9), Ramp({8})});
}

TEST(Heap, ManyShapesLeaveMemoryBounded) {
  const Program program =
      Compile("(f32[a,b] x) => (y) { y = Softmax(MatMul(x, Transpose(x)) + 1) }");
  Executor executor(program);
  int64_t early = 0;
  for (int shape = 0; shape < 2000; ++shape) {
    executor.Run({Ramp({50 - shape % 50, 40 - shape / 50})});
    if (shape == 100) early = HeapBytes();
  }
  EXPECT_EQ(Counter(program, "plans"), 2000);
  EXPECT_LT(HeapBytes(), early + (64 << 10));
}

TEST(Heap, ReportedBytesAreWhatItGaveAndTrimGivesThemBack) {
  constexpr int64_t kBookkeeping = 32 << 10;
  const Program program =
      Compile("(f32[n] x) => (y) { a = Exp(x)  y = ReduceSum(a * Sin(a)) }", {{"threads", "1"}});
  const Tensor x = Ramp({200'000});
  Executor executor(program);
  const int64_t before = HeapBytes();
  executor.Run({x});
  const int64_t reported = Counter(program, "memory/0/bytes");
  EXPECT_GE(reported, 800'000);
  EXPECT_LT(std::abs(HeapBytes() - before - reported), kBookkeeping);
  executor.Trim();
  EXPECT_LT(HeapBytes() - before, kBookkeeping);
}

TEST(Heap, RunningOutWhileManifestsAreReadIsAnError) {
  bool ran_out = true;
  for (int64_t successes = 0; ran_out; successes += kStride) {
    tn_runtime* runtime = nullptr;
    until_failure = successes;
    failures = INT64_MAX;
    tn_status* status = tn_runtime_create(nullptr, &runtime);
    ran_out = std::exchange(failures, 0) < INT64_MAX;
    EXPECT_EQ(tn_status_code(status), ran_out ? TN_OUT_OF_MEMORY : TN_OK) << successes;
    tn_status_release(status);
    tn_runtime_release(runtime);
  }
}

// From a model's bytes to its results. A step that runs out of memory is tried again with enough.
class Journey {
 public:
  Journey(const Runtime& runtime, const std::string& model, const Options& options,
          const std::vector<Tensor>& inputs) {
    Step([&] {
      return tn_graph_load_memory(runtime.raw(), model.data(), model.size(), nullptr, &graph_);
    });
    Step([&] { return tn_program_compile(graph_, options.raw(), &program_); });
    Step([&] { return tn_executor_create(program_, &executor_); });
    for (const Tensor& x : inputs) {
      tn_tensor* y = nullptr;
      Step([&] { return tn_executor_bind_input(executor_, 0, x.raw()); });
      Step([&] { return tn_executor_run(executor_); });
      Step([&] { return tn_executor_output(executor_, 0, &y); });
      const int64_t left = std::exchange(failures, 0);
      EXPECT_EQ(FloatsOf(Tensor(y)), Map(x, [](float v) { return 2 * v + 6; }));
      failures = left;
    }
  }
  ~Journey() {
    tn_executor_release(executor_);
    tn_program_release(program_);
    tn_graph_release(graph_);
  }

 private:
  template <typename Call>
  static void Step(const Call& call) {
    tn_status* status = call();
    if (status == nullptr) return;
    failures = 0;
    const Error error = Failure([&] { Check(status); });
    EXPECT_EQ(error.code(), TN_OUT_OF_MEMORY) << error.what();
    Check(call());
  }

  tn_graph* graph_ = nullptr;
  tn_program* program_ = nullptr;
  tn_executor* executor_ = nullptr;
};

TEST(Heap, RunningOutAtAnyAllocationIsAnErrorThatLeaksNothing) {
  const Runtime runtime = NewRuntime();
  const std::string model =
      Graph::Parse(runtime,
                   "(f32[n] x) => (y) { y = Loop(2, _, Expand(Sqrt(f32[]{36}), Shape(x)))"
                   " (i, c, v) => (c, w) { w = v + x } }")
          .SaveMemory();
  const std::vector<Tensor> inputs = {Ramp({2}), Ramp({99})};
  for (const char* device : {"cpu", "opaque"}) {
    const Options options = {{"devices", device}, {"threads", "1"}, {"trace", "true"}};
    Journey(runtime, model, options, inputs);  // What is made once for a process is made now.
    for (const int64_t count : {int64_t{1}, INT64_MAX}) {
      int64_t k = 0;
      do {
        const int64_t held = news - deletes;
        until_failure = k;
        failures = count;
        Journey(runtime, model, options, inputs);
        failures = 0;
        ASSERT_EQ(news - deletes, held) << device << ", allocation " << k;
        ASSERT_FALSE(HasFailure()) << device << ", allocation " << k;
        k += kStride;
      } while (until_failure < 0);
      EXPECT_GT(k, 500);
    }
  }
}

// Whole numbers, so that every device is exact.
void RunNewShape(Executor& executor, std::minstd_rand& random) {
  const int64_t rows = random() % 24;
  const int64_t columns = 1 + random() % 24;
  Floats x(rows * columns);
  for (float& element : x) element = static_cast<float>(random() % 5) - 2;
  Floats expected(rows * rows, static_cast<float>(columns));
  for (int64_t i = 0; i < rows * rows; ++i) {
    for (int64_t k = 0; k < columns; ++k)
      expected[i] += x[i / rows * columns + k] * x[i % rows * columns + k];
  }
  ASSERT_EQ(FloatsOf(executor.Run({Tensor::From({rows, columns}, x)})[0]), expected);
}

TEST(Soak, ChangingShapesGiveRightResultsAndNothingGrows) {
  const char* setting = std::getenv("TENON_SOAK_RUNS");
  const int64_t runs = setting != nullptr ? std::atoll(setting) : 1500;
  const auto address_space = [] {
    long pages = 0;  // NOLINT(google-runtime-int): what scanf takes.
    const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen("/proc/self/statm", "re"),
                                                     std::fclose);
    EXPECT_EQ(std::fscanf(file.get(), "%ld", &pages), 1);
    return pages * getpagesize();
  };
  for (const std::string& device : DevicesUnderTest()) {
    const Program program =
        Compile("(f32[a,b] x) => (y) { y = MatMul(x, Transpose(x)) + Cast<to = f32>(Shape(x)[1]) }",
                {{"devices", device}, {"threads", "2"}});
    Executor executor(program);
    std::minstd_rand random(1);
    int64_t heap = 0;
    int64_t mapped = 0;
    size_t descriptors = 0;
    for (int64_t run = 0; run < runs; ++run) {
      ASSERT_NO_FATAL_FAILURE(RunNewShape(executor, random)) << device << ", run " << run;
      if (run != runs / 5) continue;
      heap = HeapBytes();
      mapped = address_space();
      descriptors = NamesIn("/proc/self/fd").size();
    }
    std::printf(
        "%s: from run %s to run %s, the heap grew by %s bytes and the address space by %s\n",
        device.c_str(), std::to_string(runs / 5).c_str(), std::to_string(runs).c_str(),
        std::to_string(HeapBytes() - heap).c_str(),
        std::to_string(address_space() - mapped).c_str());
    EXPECT_GT(Counter(program, "plans"), runs * 9 / 10);
    // The plans that are kept differ a little in size.
    EXPECT_LT(HeapBytes() - heap, 32 << 10) << device;
    EXPECT_EQ(NamesIn("/proc/self/fd").size(), descriptors) << device;
#ifndef TENON_SANITIZED
    EXPECT_LT(address_space() - mapped, 1 << 20) << device;
#endif
  }
}

}  // namespace
}  // namespace tenon::testing
