// Helpers for the part of a GPU plugin that calls the driver: opening its loader, listing its
// devices, turning its result codes into errors, and keeping compiled pipelines. They know nothing
// of ops.
#ifndef TENON_PLUGINS_GPU_DRIVER_H_
#define TENON_PLUGINS_GPU_DRIVER_H_

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plugins/gpu/dispatch.h"
#include "tenon/sdk/context.hpp"

namespace tenon::gpu {

// A loader that is opened at run time, so that a plugin still loads on a machine without it and can
// say what is missing. It is never closed.
class SharedLibrary {
 public:
  // The environment `variable` may name another file, except in a set-uid process.
  SharedLibrary(const char* variable, const char* name, const std::string& advice) {
    const char* other = secure_getenv(variable);
    name_ = other != nullptr && *other != '\0' ? other : name;
    handle_ = dlopen(name_.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ == nullptr) throw Error(TN_NOT_FOUND, std::string(dlerror()) + "; " + advice);
  }

  template <typename Function>
  void Find(const char* symbol, Function*& function) const {
    function = reinterpret_cast<Function*>(dlsym(handle_, symbol));
    if (function == nullptr) throw Error(TN_NOT_FOUND, name_ + " is too old: it has no " + symbol);
  }

 private:
  std::string name_;
  void* handle_ = nullptr;
};

// What one of a driver's results means, and the status that it becomes.
struct KnownError {
  int32_t result;
  int32_t code;
  const char* meaning;
};

// `what` names the call and its result. One that is not known is TN_INTERNAL.
[[noreturn]] inline void ThrowResult(std::span<const KnownError> known, int32_t result,
                                     const std::string& what) {
  for (const KnownError& error : known) {
    if (error.result == result) throw Error(error.code, error.meaning + (" (" + what + ")"));
  }
  throw Error(TN_INTERNAL, what);
}

// What `describe` gives for each handle, ordered by `rank`. A device for which it throws is passed
// over. If none is left, throws TN_NOT_FOUND with `advice` and their reasons.
template <typename Handle, typename Describe, typename Rank>
auto DescribeUsable(const std::vector<Handle>& handles, const Describe& describe, const Rank& rank,
                    std::string advice) {
  std::vector<decltype(describe(handles[0]))> usable;
  for (const Handle& handle : handles) {
    try {
      usable.push_back(describe(handle));
    } catch (const Error& error) {
      advice += std::string("; a device was passed over, since ") + error.what();
    }
  }
  if (usable.empty()) throw Error(TN_NOT_FOUND, advice);
  std::stable_sort(usable.begin(), usable.end(),
                   [&](const auto& a, const auto& b) { return rank(a) < rank(b); });
  return usable;
}

// The first failure of a queue, which all its later work repeats.
class StickyFailure {
 public:
  // Does the work, whatever came before, and throws nothing of its failure.
  template <typename Work>
  void Keep(const Work& work) {
    try {
      work();
    } catch (const Error& error) {
      if (!error_) error_ = error;
    }
  }
  // Does the work unless there has been a failure, and throws either's.
  template <typename Work>
  void Attempt(const Work& work) {
    if (!error_) Keep(work);
    Rethrow();
  }
  void Rethrow() const {
    if (error_) throw Error(*error_);
  }

 private:
  std::optional<Error> error_;
};

// Counts the work that a queue has gathered for one submission.
class WorkMeter {
 public:
  explicit WorkMeter(int64_t limit) : limit_(limit) {}

  // If not, what was gathered must be submitted first.
  bool HasRoom(int64_t work) const { return gathered_ == 0 || gathered_ + work <= limit_; }
  void Add(int64_t work) { gathered_ += work; }
  void Reset() { gathered_ = 0; }

 private:
  int64_t limit_;
  int64_t gathered_ = 0;
};

// One pipeline for each variant, made when it is first needed and kept in the compile cache.
template <typename Pipeline>
class PipelineTable {
 public:
  // Of those that nobody else holds, it keeps the `max_idle` that were last asked for.
  explicit PipelineTable(int64_t max_idle) : max_idle_(static_cast<size_t>(max_idle)) {}

  // `make(entry)` returns a std::unique_ptr<Pipeline>. It compiles if there is no entry, and may
  // throw for one that the driver refuses. Pipeline::Serialize() gives an entry, and is called
  // once. The pipeline must be let go before its device is closed.
  template <typename Make>
  std::shared_ptr<const Pipeline> Get(const sdk::Context& context, const Variant& variant,
                                      const Make& make) {
    const std::lock_guard lock(mutex_);
    auto found = kept_.find(variant);
    if (found == kept_.end()) {
      DropIdle();
      found = kept_.emplace(variant, Kept{LoadOrCompile(context, variant, make)}).first;
    }
    found->second.last_use = ++uses_;
    return found->second.pipeline;
  }

 private:
  struct Kept {
    std::shared_ptr<const Pipeline> pipeline;
    uint64_t last_use = 0;
  };

  template <typename Make>
  static std::unique_ptr<Pipeline> LoadOrCompile(const sdk::Context& context,
                                                 const Variant& variant, const Make& make) {
    std::string key = variant.Module() + " " + std::to_string(variant.group_size);
    for (const int32_t selector : variant.selectors) key += "," + std::to_string(selector);
    if (const std::optional<std::string_view> entry = context.CacheGet(key)) {
      try {
        return make(entry);
      } catch (const Error& error) {
        context.Log(TN_LOG_INFO, "the cached " + key + " is of no use: " + error.what());
      }
    }
    const std::string name = "compile " + variant.Module();
    context.Progress(name.c_str(), 0);
    const sdk::TraceSpan span(context, name.c_str());
    std::unique_ptr<Pipeline> pipeline = make(std::nullopt);
    // A driver need not give a binary.
    if (const std::string entry = pipeline->Serialize(); !entry.empty())
      context.CachePut(key, entry);
    return pipeline;
  }

  void DropIdle() {
    std::map<uint64_t, Variant> idle;
    for (const auto& [variant, kept] : kept_) {
      if (kept.pipeline.use_count() == 1) idle.emplace(kept.last_use, variant);
    }
    for (; idle.size() > max_idle_; idle.erase(idle.begin())) kept_.erase(idle.begin()->second);
  }

  size_t max_idle_;
  std::mutex mutex_;
  std::map<Variant, Kept> kept_;
  uint64_t uses_ = 0;
};

}  // namespace tenon::gpu

#endif  // TENON_PLUGINS_GPU_DRIVER_H_
