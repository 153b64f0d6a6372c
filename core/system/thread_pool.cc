#include "core/system/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <optional>
#include <thread>
#include <vector>

#include "core/system/container.h"
#include "core/system/fork.h"
#include "core/system/host_memory.h"

namespace tenon::core {
namespace {

// Set while this thread runs a task.
thread_local std::optional<uint32_t> current_worker;

class AsWorker {
 public:
  explicit AsWorker(uint32_t worker) : outer_(current_worker) { current_worker = worker; }
  AsWorker(const AsWorker&) = delete;
  AsWorker& operator=(const AsWorker&) = delete;
  ~AsWorker() { current_worker = outer_; }

 private:
  std::optional<uint32_t> outer_;
};

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Spins for about as long as lies between two kernels of a run, then sleeps.
uint32_t AwaitChange(const std::atomic<uint32_t>& word, uint32_t old) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point patience = Clock::now() + std::chrono::microseconds(300);
  do {
    for (int i = 0; i < 64; ++i) {
      if (const uint32_t now = word.load(std::memory_order_acquire); now != old) return now;
      Pause();
    }
  } while (Clock::now() < patience);
  word.wait(old, std::memory_order_acquire);
  return word.load(std::memory_order_acquire);
}

}  // namespace

uint32_t UsableProcessors() {
  cpu_set_t allowed;
  const double count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : std::thread::hardware_concurrency();
  return static_cast<uint32_t>(
      std::max(std::min(count, ReadContainerLimits().processors + 0.5), 1.0));
}

// The threads. Each has its own share of a loop, so that it meets the same data in one kernel after
// another, and takes from the others' when that is done. The caller never waits for a thread that
// has not joined, so one that the system has put aside delays nobody.
class ThreadPool::Crew {
 public:
  explicit Crew(uint32_t threads) : shares_(threads) {
    // The application's signals are not for these threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    try {
      for (uint32_t worker = 1; worker < threads; ++worker) {
        threads_.emplace_back([this, worker] { Serve(worker); });
      }
    } catch (const std::exception&) {
      // The system allows no more threads. Those that did start take the other shares.
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }

  ~Crew() {
    stopping_ = true;
    Announce();
    for (std::thread& thread : threads_) thread.join();
  }

  bool was_left_behind() const { return fork_depth_ != ForkDepth(); }

  void Run(uint64_t count, tn_task task, void* user) {
    task_ = task;
    user_ = user;
    const uint64_t each = (count + shares_.size() - 1) / shares_.size();
    for (uint64_t i = 0; i < shares_.size(); ++i) {
      shares_[i].next.store(i * each, std::memory_order_relaxed);
      shares_[i].end = std::min(count, (i + 1) * each);
    }
    inside_.store(kOpen, std::memory_order_release);
    Announce();
    Work(0);
    uint32_t left = inside_.fetch_sub(kOpen, std::memory_order_acq_rel) - kOpen;
    while (left != 0) left = AwaitChange(inside_, left);
  }

 private:
  static constexpr uint32_t kOpen = 1U << 31;

  struct alignas(kCacheLine) Share {
    std::atomic<uint64_t> next = 0;
    uint64_t end = 0;
  };

  void Announce() {
    ++round_;
    round_.notify_all();
  }

  void Serve(uint32_t worker) {
    for (uint32_t seen = 0; !stopping_; seen = stopping_ ? seen : AwaitChange(round_, seen)) {
      uint32_t state = inside_.load(std::memory_order_relaxed);
      while ((state & kOpen) != 0 && !inside_.compare_exchange_weak(state, state + 1)) {
      }
      if ((state & kOpen) == 0) continue;
      Work(worker);
      if (--inside_ == 0) inside_.notify_one();
    }
  }

  void Work(uint32_t worker) {
    const AsWorker scope(worker);
    for (size_t i = 0; i < shares_.size(); ++i) {
      Share& share = shares_[(worker + i) % shares_.size()];
      for (uint64_t index;
           (index = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;) {
        task_(user_, index, worker);
      }
    }
  }

  const uint32_t fork_depth_ = ForkDepth();
  std::vector<Share> shares_;
  tn_task task_ = nullptr;
  void* user_ = nullptr;
  // kOpen while threads may join the loop, plus how many are in it.
  std::atomic<uint32_t> inside_ = 0;
  std::atomic<uint32_t> round_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> threads_;
};

ThreadPool::ThreadPool(uint32_t threads, External external)
    : threads_(threads), external_(std::move(external)) {}

ThreadPool::~ThreadPool() {
  // A forked child cannot join its parent's threads.
  if (crew_ != nullptr && crew_->was_left_behind()) std::ignore = crew_.release();
}

void ThreadPool::SerialFor(uint64_t count, tn_task task, void* user) {
  const uint32_t worker = current_worker.value_or(0);
  const AsWorker scope(worker);
  for (uint64_t index = 0; index < count; ++index) task(user, index, worker);
}

void ThreadPool::ParallelFor(uint64_t count, tn_task task, void* user) {
  if (count <= 1 || threads_ == 1 || current_worker) return SerialFor(count, task, user);
  if (external_.run != nullptr) {
    std::pair loop(task, user);
    const tn_task marked = [](void* data, uint64_t index, uint32_t worker) {
      const AsWorker scope(worker);
      const auto& [inner, inner_user] = *static_cast<decltype(loop)*>(data);
      inner(inner_user, index, worker);
    };
    return external_.run(external_.user.get(), count, marked, &loop);
  }
  if (busy_.exchange(true, std::memory_order_acquire)) return SerialFor(count, task, user);
  try {
    if (crew_ == nullptr) crew_ = std::make_unique<Crew>(threads_);
  } catch (const std::bad_alloc&) {
    // A plugin's frames lie above, and the loop can run without the threads.
  }
  if (crew_ == nullptr || crew_->was_left_behind()) {
    SerialFor(count, task, user);
  } else {
    crew_->Run(count, task, user);
  }
  busy_.store(false, std::memory_order_release);
}

}  // namespace tenon::core
