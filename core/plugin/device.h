// A plugin's device, while it is open. The Catalog opens it, and programs share it.
#ifndef TENON_CORE_PLUGIN_DEVICE_H_
#define TENON_CORE_PLUGIN_DEVICE_H_

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "core/plugin/call_context.h"
#include "core/plugin/plugin.h"

namespace tenon::core {

// Thread-safe. Programs that give a plugin the same options share one.
class Device {
 public:
  static StatusOr<std::shared_ptr<Device>> Open(std::shared_ptr<const Plugin> plugin,
                                                uint32_t index, DeviceInfo info,
                                                const Environment& environment,
                                                const PrecompileOptions& precompile = {});
  // All that decides whether an open device can be shared.
  static std::string SharingKey(const Plugin& plugin, const DeviceInfo& info,
                                const Environment& environment);

  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const std::string& id() const { return info_.id; }
  const tn_device_info& info() const { return info_.table; }
  bool is_target() const { return info_.is_target; }
  const Plugin& plugin() const { return *plugin_; }
  const Backend& backend() const { return *backend_; }
  // Whether it works in the host's memory and is done when a call returns, so that the host and
  // other such devices can use its values as they are.
  bool is_host() const { return !backend().memory && !backend().queues; }
  const std::optional<tn_replay_api>& replay() const { return replay_; }
  const std::optional<tn_timestamp_api>& timestamps() const { return timestamps_; }
  // For callbacks outside any program: it has no pool, trace or progress.
  const Environment& environment() const { return environment_; }

  // Null unless it was opened for a compiled file.
  const std::shared_ptr<Precompiled>& precompiled() const { return cache_scope_.precompiled; }

  // Names the device in a failure, and remembers a loss.
  Status Note(Status status) const;
  bool is_lost() const { return lost_; }

 private:
  friend class DeviceContext;

  void FindExtensions();
  void UsePartThatFits();
  Status AskPluginOfOtherParts();

  std::shared_ptr<const Plugin> plugin_;
  DeviceInfo info_;
  Environment environment_;
  std::optional<Backend> target_backend_;
  const Backend* backend_ = nullptr;  // That, or the plugin's.
  CacheScope cache_scope_;
  bool open_ = false;
  void* state_ = nullptr;
  std::optional<tn_replay_api> replay_;
  std::optional<tn_timestamp_api> timestamps_;
  mutable std::atomic<bool> lost_ = false;
};

class DeviceContext : public CallContext {
 public:
  DeviceContext(const Device& open, const Environment& environment, Services* services = nullptr)
      : CallContext(open.plugin(), environment, services) {
    SetDevice(open.state_, &open.cache_scope_, open.info_.is_target);
  }
  explicit DeviceContext(const Device& open) : DeviceContext(open, open.environment()) {}
};

}  // namespace tenon::core

#endif  // TENON_CORE_PLUGIN_DEVICE_H_
