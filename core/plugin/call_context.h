// The host's side of one call into a plugin: the tn_ctx through which the plugin reports an error
// or declines, and the Status that the call ends in. Every callback is made through one.
#ifndef TENON_CORE_PLUGIN_CALL_CONTEXT_H_
#define TENON_CORE_PLUGIN_CALL_CONTEXT_H_

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/plugin/environment.h"
#include "core/plugin/plugin.h"
#include "core/plugin/precompiled.h"

namespace tenon::core {

// The host functions that belong to one phase: see tn_host. Each refuses unless it is overridden.
class Services {
 public:
  virtual Status AddDevice(const tn_device_info& info);
  virtual Status SetType(uint32_t index, DType dtype, int32_t rank, const int64_t* dims);
  virtual Status Fuse(const tn_fusion& fusion);
  virtual Status CanFuse(std::span<const tn_node* const> nodes);
  virtual Status Expand(const tn_node* node, std::string_view text);
  virtual Status HandBack(const tn_node* node, std::string_view reason);
  virtual Status StoreWeight(tn_context* context, const tn_weight& weight, const tn_arg** stored);
  virtual Status AllocateOutput(uint32_t index, DimSpan dims);
  virtual Status MakeString(std::string_view text, tn_string* result);
  virtual Status GetItems(const tn_arg* container, uint64_t index, uint64_t* count,
                          const tn_arg** item);
  virtual Status AppendItem(uint32_t index, const tn_arg* item);
  virtual Status AppendTensor(uint32_t index, DimSpan dims, const tn_arg** tensor);
  virtual Status ChargeMemory(uint64_t bytes);

  // The plugin has missed the compile cache, and so is about to compile.
  virtual void NoteCacheMiss() {}
  // What `progress` should fail with, if anything.
  virtual Status Interruption() { return Ok(); }

 protected:
  ~Services() = default;
};

// Where an open device's entries of the compile cache are.
struct CacheScope {
  Digest prefix;                             // What its keys in the cache on disk start from.
  std::shared_ptr<Precompiled> precompiled;  // Comes before that. May be null.
};

// For one thread at a time. It may serve many callbacks in a row.
class CallContext : public tn_context {
 public:
  CallContext(const Plugin& plugin, const Environment& environment, Services* services = nullptr);
  CallContext(const CallContext&) = delete;
  CallContext& operator=(const CallContext&) = delete;

  // For the callbacks of an open device.
  void SetDevice(void* state, const CacheScope* cache_scope, bool is_target) {
    device = state;
    if (is_target) flags |= TN_CONTEXT_TARGET;
    cache_scope_ = cache_scope;
  }
  void SetServices(Services* services) { services_ = services; }

  // Whether this is a forked child in which the plugin could hang: an ancestor had used its driver,
  // whose threads are gone, or held its lock. Calls then fail, and nothing is freed.
  bool is_left_behind() const;
  Status LeftBehindError() const;

  // Calls `callback(this, args...)`, holding the plugin's lock if it has one.
  template <typename... Parameters, typename... Args>
  Status Call(tn_status* (*callback)(tn_context*, Parameters...), Args... args) {
    if (is_left_behind()) [[unlikely]]
      return LeftBehindError();
    const auto lock = Lock();
    Begin();
    return End(callback(this, args...));
  }
  // The same, for a callback that frees something and may be null.
  template <typename... Parameters, typename... Args>
  void Free(void (*callback)(tn_context*, Parameters...), Args... args) {
    if (callback == nullptr || is_left_behind()) return;
    const auto lock = Lock();
    callback(this, args...);
  }
  std::unique_lock<Mutex> Lock() const {
    return plugin_.lock() != nullptr ? std::unique_lock(*plugin_.lock())
                                     : std::unique_lock<Mutex>();
  }
  // Call does these around each callback. A caller in a hurry may do them around many.
  void Begin();
  Status End(tn_status* result);

 private:
  friend struct HostFunctions;

  const Plugin& plugin_;
  const Environment& environment_;
  Services* services_;
  const CacheScope* cache_scope_ = nullptr;
  std::optional<uint32_t> driver_fork_depth_;  // Of the process that first called the driver.

  // These last until the callback returns.
  std::vector<Tensor> lent_;                            // What `cache_get` gave.
  std::map<const Tensor*, Tensor> read_;                // What `read_value` gave for each tensor.
  std::vector<std::pair<std::string, int64_t>> spans_;  // Name and start.
  Status misuse_;
  int64_t statuses_before_ = 0;
};

}  // namespace tenon::core

#endif  // TENON_CORE_PLUGIN_CALL_CONTEXT_H_
