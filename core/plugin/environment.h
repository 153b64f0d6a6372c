// What the host offers to a plugin's callbacks, such as the log, the threads and the cache. A
// program has one, which the CallContext of each of its calls refers to.
#ifndef TENON_CORE_PLUGIN_ENVIRONMENT_H_
#define TENON_CORE_PLUGIN_ENVIRONMENT_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "core/base/log.h"
#include "core/system/file_cache.h"
#include "core/system/thread_pool.h"
#include "core/system/trace.h"

namespace tenon::core {

// See docs/reports.md.
struct Counters {
  std::atomic<uint64_t> runs, plans, prepares, binds, recordings, copies, copied_bytes, waits,
      allocations, cache_hits, cache_misses, packed_weights;
};

inline void Count(std::atomic<uint64_t>& counter, uint64_t amount = 1) {
  counter.fetch_add(amount, std::memory_order_relaxed);
}

struct ProgressCallback {
  int32_t (*call)(void* user, const char* what, double fraction) = nullptr;
  std::shared_ptr<void> user;
};

struct Environment {
  Log log;
  std::map<std::string, std::string> plugin_options;  // By "plugin.key".
  bool fast_precision = false;
  bool validate = false;
  uint32_t threads = 1;
  ProgressCallback progress;
  std::shared_ptr<Counters> counters = std::make_shared<Counters>();
  // Each of these may be null.
  std::shared_ptr<ThreadPool> pool;
  std::shared_ptr<Trace> trace;
  std::shared_ptr<const FileCache> cache;
};

}  // namespace tenon::core

#endif  // TENON_CORE_PLUGIN_ENVIRONMENT_H_
