#include "conformance/cases/stress.h"

#include <dirent.h>
#include <malloc.h>

#include <array>
#include <map>

#include "conformance/cases/interleave.h"
#include "conformance/cases/leak_sources.h"
#include "support/file.h"

// Present under a sanitizer, whose allocator mallinfo2 does not see.
extern "C" [[gnu::weak]] size_t __sanitizer_get_current_allocated_bytes();

namespace tenon::conformance {
namespace {

// A pool of two workers. It runs tasks one by one unless it is told to overlap them.
struct Pool {
  bool measuring = false;
  double overlap_at = 0;  // How far into one task another runs, as a fraction. 0 means never.
  std::map<uint64_t, double> task_seconds;  // By the loop's count.

  static void Run(void* user, uint64_t count, tn_task task, void* task_user) {
    Pool& pool = *static_cast<Pool*>(user);
    uint64_t next = 0;
    if (pool.measuring && count > 0) {
      pool.task_seconds[count] = ThreadSeconds([&] { task(task_user, next++, 0); });
    } else if (pool.overlap_at > 0 && count > 1) {
      Interleave([&] { task(task_user, 0, 0); }, [&] { task(task_user, 1, 1); },
                 pool.task_seconds[count] * pool.overlap_at);
      next = 2;
    }
    for (; next < count; ++next) task(task_user, next, 0);
  }
};

// Grows the trial until a kernel runs long enough to be interrupted.
void Enlarge(Trial& trial) {
  constexpr int64_t kElements = 40000;
  trial.shapes.resize(1);
  Sizes& sizes = trial.shapes[0];
  for (auto& [name, size] : sizes) size = std::min<int64_t>(std::max<int64_t>(size, 3), 17);
  for (int doubling = 0; doubling < 12; ++doubling) {
    GraphSpec all_inputs = trial.spec;
    all_inputs.constants = Constants::kNone;
    int64_t largest = 0;
    for (const Tensor& input : Instantiate(all_inputs, sizes, 0).inputs) {
      largest = std::max(largest, input.count());
    }
    const std::string_view growing = sizes.contains('n') ? "n" : "hw";
    if (largest * 2 >= kElements || (growing == "hw" && doubling == 3)) return;
    for (const char name : growing) {
      if (sizes.contains(name)) sizes[name] *= 2;
    }
  }
}

int64_t CountEntries(const char* folder) {
  int64_t count = 0;
  if (DIR* entries = opendir(folder)) {
    while (readdir(entries) != nullptr) ++count;
    closedir(entries);
  }
  return count;
}

int64_t HeapBytes() {
  if (__sanitizer_get_current_allocated_bytes != nullptr) {
    return static_cast<int64_t>(__sanitizer_get_current_allocated_bytes());
  }
  // glibc counts the small blocks that a thread has cached as in use, so fill that cache.
  for (size_t bytes = 24; bytes <= 1032; bytes += 16) {
    // malloc may give a larger block than was asked for, which goes back to another size's cache.
    std::array<void* volatile, 256> blocks{};
    for (size_t i = 0, exact = 0; i < blocks.size() && exact < 8; ++i) {
      blocks[i] = malloc(bytes);
      exact += malloc_usable_size(blocks[i]) == bytes ? 1 : 0;
    }
    for (void* block : blocks) free(block);
  }
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

int64_t MappedPages() {
  // A sanitizer keeps freed memory mapped, to catch its use.
  if (__sanitizer_get_current_allocated_bytes != nullptr) return 0;
  return std::stoll(support::ReadFile("/proc/self/statm"));
}

struct Gauge {
  const char* unit;
  int64_t (*read)();
  int64_t least;  // Growth for each cycle below this is noise.
};

constexpr std::array<Gauge, 4> kGauges = {{
    {"descriptors", CountDescriptors, 1},
    {"threads", CountThreads, 1},
    {"bytes of heap", HeapBytes, 8},
    {"mapped pages", MappedPages, 1},
}};

}  // namespace

int64_t CountDescriptors() { return CountEntries("/proc/self/fd"); }
int64_t CountThreads() { return CountEntries("/proc/self/task"); }

void CheckThreads(Session& session, Trial trial) {
  Enlarge(trial);
  const TrialGraph built(session, trial);
  const Instance& instance = built.instance();
  const Graph& graph = built.graph();
  Pool pool;
  const Options options = session.DeviceOptions(false, 2, bool{trial.scheme});
  Check(tn_options_set_thread_pool(options.raw(), 2, Pool::Run, nullptr, &pool));
  const Program program = session.Compile(graph, options);

  std::array<Sample, 2> samples = {{{instance.inputs}, {built.Inputs(trial.shapes[0], 1)}}};
  for (Sample& sample : samples) sample.expected = Executor(program).Run(sample.inputs);
  std::array<Executor, 2> executors = {Executor(program), Executor(program)};
  const auto run = [&](size_t i, const char* how) {
    const std::vector<Tensor> outputs = executors[i].Run(samples[i].inputs);
    if (SameBits(outputs, samples[i].expected)) return;
    Fail(std::string("a race: ") + how + ", a run gave other bits than before: " +
         Disagreement(outputs, samples[i].expected, {}) + "\ngraph: " + instance.summary);
  };
  constexpr const char* kAlone = "with nothing else running";
  run(1, kAlone);
  run(0, kAlone);
  pool.measuring = true;
  const double seconds = ThreadSeconds([&] { run(0, kAlone); });
  pool.measuring = false;

  constexpr const char* kTogether = "with two executors of one program running at once";
  constexpr int kMoments = 16;
  for (int moment = 0; moment < kMoments; ++moment) {
    const double fraction = (moment + 0.5) / kMoments;
    Interleave([&] { run(0, kTogether); }, [&] { run(1, kTogether); }, seconds * fraction);
  }
  // One task may take less time than a timer is late by, so only some attempts land inside it.
  constexpr int kAttempts = 48;
  for (int attempt = 1; attempt <= kAttempts && !pool.task_seconds.empty(); ++attempt) {
    pool.overlap_at = static_cast<double>(attempt) / kAttempts;
    run(0, "with its parallel loops on two threads");
  }
}

void CheckNoLeak(const std::string& what, const std::function<void()>& cycle) {
  cycle();
  std::array<bool, kGauges.size()> settled{};
  std::array<int64_t, kGauges.size()> growth{};
  for (const int cycles : {2, 4, 8, 16, 32, 64}) {
    for (size_t i = 0; i < kGauges.size(); ++i) growth[i] = kGauges[i].read();
    for (int i = 0; i < cycles; ++i) cycle();
    for (size_t i = 0; i < kGauges.size(); ++i) {
      growth[i] = (kGauges[i].read() - growth[i]) / cycles;
      settled[i] |= growth[i] < kGauges[i].least;
    }
    if (std::find(settled.begin(), settled.end(), false) == settled.end()) return;
  }
  const size_t i = std::find(settled.begin(), settled.end(), false) - settled.begin();
  Fail("a leak: " + std::to_string(growth[i]) + " " + kGauges[i].unit + " each time that " + what +
       (kGauges[i].read == HeapBytes ? DescribeLeakSources(cycle) : ""));
}

void CheckLeaks(Session& session, const Trial& trial) {
  const TrialGraph built(session, trial);
  const Instance& instance = built.instance();
  const Graph& graph = built.graph();
  const Options options = session.DeviceOptions(false, 1, bool{trial.scheme});
  CheckNoLeak("this is compiled, run three times and released: " + instance.summary, [&] {
    Executor executor(session.Compile(graph, options));
    for (int run = 0; run < 3; ++run) executor.Run(instance.inputs);
  });
}

}  // namespace tenon::conformance
