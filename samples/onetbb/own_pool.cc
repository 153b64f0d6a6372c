// Runs Tenon's kernels on the application's oneTBB arena. Tenon then starts no threads of its own.
//
//   own_pool samples/digits/digits.onnx
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "tenon/tenon.hpp"

namespace {

constexpr int kThreads = 2;
constexpr int64_t kBatch = 512;

struct Pool {
  tbb::task_arena arena{kThreads};
  std::atomic<int> loops = 0;
};

// No two threads of an arena have the same slot at once, which is all that Tenon asks of `worker`.
void RunLoop(void* user, uint64_t count, tn_task task, void* task_user) noexcept {
  Pool& pool = *static_cast<Pool*>(user);
  ++pool.loops;
  pool.arena.execute([&] {
    tbb::parallel_for(uint64_t{0}, count, [&](uint64_t index) {
      task(task_user, index, tbb::this_task_arena::current_thread_index());
    });
  });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: own_pool digits.onnx\n", stderr);
    return EXIT_FAILURE;
  }
  try {
    Pool pool;  // It must outlive the program.
    const tenon::Options options;
    tenon::Check(tn_options_set_thread_pool(options.raw(), kThreads, RunLoop, nullptr, &pool));
    const tenon::Program program(tenon::Graph::Load(tenon::Runtime(), argv[1]), options);

    // Each image is a vertical stroke.
    std::vector<float> pixels(kBatch * 8 * 8);
    for (size_t i = 4; i < pixels.size(); i += 8) pixels[i] = 1;
    const tenon::Tensor logits =
        tenon::Executor(program).Run({tenon::Tensor::From({kBatch, 1, 8, 8}, pixels)})[0];

    std::printf("oneTBB ran %d loops. The last image's logits:", pool.loops.load());
    for (const float logit : logits.elements<float>().last(10)) std::printf(" %.4f", logit);
    std::puts("");
  } catch (const tenon::Error& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
