// Parallel loops, on the threads that a runtime lends to its plugins' kernels.
#ifndef TENON_CORE_SYSTEM_THREAD_POOL_H_
#define TENON_CORE_SYSTEM_THREAD_POOL_H_

#include <atomic>
#include <cstdint>
#include <memory>

#include "tenon/base.h"

namespace tenon::core {

// The processors that this process may use, going by its affinity and its cgroup's quota.
uint32_t UsableProcessors();

class ThreadPool {
 public:
  // An application's own pool: see tn_options_set_thread_pool.
  struct External {
    void (*run)(void* user, uint64_t count, tn_task task, void* task_user) = nullptr;
    std::shared_ptr<void> user;
    uint32_t threads = 0;
  };

  // `threads` counts the caller. The others start with the first loop that can use them.
  ThreadPool(uint32_t threads, External external);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  uint32_t threads() const { return threads_; }

  // Runs the whole loop on the caller when it is nested, when another thread's loop has the pool,
  // and in a forked child, which has none of the threads.
  void ParallelFor(uint64_t count, tn_task task, void* user);

  // The same, for a caller that has no pool.
  static void SerialFor(uint64_t count, tn_task task, void* user);

 private:
  class Crew;

  const uint32_t threads_;
  const External external_;
  std::atomic<bool> busy_ = false;
  std::unique_ptr<Crew> crew_;  // Belongs to whoever set `busy_`.
};

}  // namespace tenon::core

#endif  // TENON_CORE_SYSTEM_THREAD_POOL_H_
