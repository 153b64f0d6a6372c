// Errors, and the host's services. Code under the SDK throws; the SDK turns that into a status.
#ifndef TENON_SDK_CONTEXT_HPP_
#define TENON_SDK_CONTEXT_HPP_

#include <cstdint>
#include <exception>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

#include "tenon/dtype.hpp"
#include "tenon/error.hpp"
#include "tenon/plugin.h"

namespace tenon::sdk {

using Dims = std::span<const int64_t>;

using ::tenon::Error;

// In `accepts` or `Prepare`: turns the node down. The reason is shown to the application's user.
[[noreturn]] inline void Decline(const std::string& reason) { throw Error(TN_UNSUPPORTED, reason); }
// The model or its data is wrong.
[[noreturn]] inline void Invalid(const std::string& message) { throw Error(TN_INVALID, message); }

namespace internal {

// Carries a status of the host's, with its message, back to the boundary.
class HostError : public Error {
 public:
  HostError(const tn_host* host, tn_status* status)
      : Error(host->status_code(status), host->status_message(status)) {
    host->status_release(status);
  }
};

template <typename Body>
tn_status* Guard(tn_context* context, const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const Error& error) {
    return context->host->error(error.code(), error.what());
  } catch (const std::bad_alloc&) {
    return context->host->error(TN_OUT_OF_MEMORY, "out of host memory");
  } catch (const std::exception& error) {
    return context->host->error(TN_INTERNAL, error.what());
  } catch (...) {
    return context->host->error(TN_INTERNAL, "an unknown exception");
  }
}

}  // namespace internal

// Valid during one callback, on its thread.
class Context {
 public:
  explicit Context(tn_context* context) : context_(context) {}

  tn_context* raw() const { return context_; }
  const tn_host& host() const { return *context_->host; }
  uint32_t threads() const { return context_->threads; }
  bool fast_precision() const { return (context_->flags & TN_CONTEXT_FAST_PRECISION) != 0; }
  // Whether the device is one of Registry::Targets, and so is not there.
  bool is_target() const { return (context_->flags & TN_CONTEXT_TARGET) != 0; }
  // The open device, of the class given to Registry::Device.
  template <typename Device>
  Device& device() const {
    return *static_cast<Device*>(context_->device);
  }

  // Throws what a host function returned, if anything.
  void Check(tn_status* status) const {
    if (status != nullptr) throw internal::HostError(context_->host, status);
  }

  void Log(int32_t level, const std::string& message) const {
    host().log(context_, level, message.c_str());
  }
  std::optional<std::string> Option(const char* key) const {
    const char* value = host().option(context_, key);
    return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
  }
  // Calls `task(index, worker)` for each index below `count`. The task must not throw.
  template <typename Task>
  void ParallelFor(int64_t count, const Task& task) const {
    const tn_task call = [](void* user, uint64_t index, uint32_t worker) noexcept {
      (*static_cast<const Task*>(user))(static_cast<int64_t>(index), worker);
    };
    host().parallel_for(context_, static_cast<uint64_t>(count), call, const_cast<Task*>(&task));
  }
  // Throws if the work is cancelled.
  void Progress(const char* what, double fraction) const {
    Check(host().progress(context_, what, fraction));
  }
  // Counts memory that the plugin takes by itself, and throws if the budget has no room. A 1.0 host
  // counts nothing.
  void ChargeMemory(uint64_t bytes) const {
    if (TN_HAS(tn_host, context_->host, charge_memory))
      Check(host().charge_memory(context_, bytes));
  }
  // The entry is valid until the callback returns.
  std::optional<std::string_view> CacheGet(std::string_view key) const {
    tn_string entry{};
    if (host().cache_get(context_, key.data(), key.size(), &entry) == 0) return std::nullopt;
    return std::string_view(entry.data, entry.length);
  }
  void CachePut(std::string_view key, std::string_view entry) const {
    host().cache_put(context_, key.data(), key.size(), entry.data(), entry.size());
  }

 private:
  tn_context* context_;
};

// A span on the application's timeline, for as long as this lives. Name one that compiles
// "compile ...", so that users can find them.
class TraceSpan {
 public:
  TraceSpan(const Context& context, const char* name) : context_(context) {
    context_.host().begin_span(context_.raw(), name);
  }
  ~TraceSpan() { context_.host().end_span(context_.raw()); }
  TraceSpan(const TraceSpan&) = delete;
  TraceSpan& operator=(const TraceSpan&) = delete;

 private:
  Context context_;
};

}  // namespace tenon::sdk

#endif  // TENON_SDK_CONTEXT_HPP_
