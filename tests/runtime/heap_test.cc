// What runs take from the heap. This program counts every `new` in the process.
#include <gtest/gtest.h>
#include <malloc.h>

#include <atomic>
#include <cstdlib>

#include "harness.h"

namespace {
std::atomic<int64_t> news = 0;
}

[[gnu::visibility("default")]] void* operator new(size_t bytes) {
  ++news;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
[[gnu::visibility("default")]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::visibility("default")]] void operator delete(void* memory, size_t /*bytes*/) noexcept {
  std::free(memory);
}

namespace tenon::testing {
namespace {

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
  const auto in_use = [] { return mallinfo2().uordblks + mallinfo2().hblkhd; };
  size_t early = 0;
  for (int shape = 0; shape < 2000; ++shape) {
    executor.Run({Ramp({50 - shape % 50, 40 - shape / 50})});
    if (shape == 100) early = in_use();
  }
  EXPECT_EQ(Counter(program, "plans"), 2000);
  EXPECT_LT(in_use(), early + (64 << 10));
}

}  // namespace
}  // namespace tenon::testing
