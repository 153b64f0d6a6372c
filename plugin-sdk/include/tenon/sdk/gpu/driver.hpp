// What the driver layers of GPU plugins have in common.
#ifndef TENON_SDK_GPU_DRIVER_HPP_
#define TENON_SDK_GPU_DRIVER_HPP_

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tenon/sdk/context.hpp"
#include "tenon/sdk/gpu/dispatch.hpp"

namespace tenon::sdk::gpu {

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

// One pipeline for each variant, made when it is first needed and kept in the compile cache.
template <typename Pipeline>
class PipelineTable {
 public:
  // `make(entry)` returns a std::unique_ptr<Pipeline>. It compiles if there is no entry, and may
  // throw for one that the driver refuses. Pipeline::Serialize() gives an entry.
  template <typename Make>
  const Pipeline& Get(const Context& context, const Variant& variant, const Make& make) {
    const std::lock_guard lock(mutex_);
    std::unique_ptr<Pipeline>& pipeline = pipelines_[variant];
    if (pipeline) return *pipeline;
    std::string key = variant.Module() + " " + std::to_string(variant.group_size);
    for (const int32_t selector : variant.selectors) key += "," + std::to_string(selector);
    if (const std::optional<std::string_view> entry = context.CacheGet(key)) {
      try {
        pipeline = make(entry);
        return *pipeline;
      } catch (const Error& error) {
        context.Log(TN_LOG_INFO, "the cached " + key + " is of no use: " + error.what());
      }
    }
    const std::string name = "compile " + variant.Module();
    context.Progress(name.c_str(), 0);
    const TraceSpan span(context, name.c_str());
    pipeline = make(std::nullopt);
    context.CachePut(key, pipeline->Serialize());
    return *pipeline;
  }

 private:
  std::mutex mutex_;
  std::map<Variant, std::unique_ptr<Pipeline>> pipelines_;
};

}  // namespace tenon::sdk::gpu

#endif  // TENON_SDK_GPU_DRIVER_HPP_
