// A plugin's library, once the Catalog has loaded it and agreed on a version of the ABI with it.
#ifndef TENON_CORE_PLUGIN_PLUGIN_H_
#define TENON_CORE_PLUGIN_PLUGIN_H_

#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "core/ops/registry.h"
#include "core/plugin/environment.h"
#include "core/plugin/tables.h"

namespace tenon::core {

struct DeviceInfo {
  std::string id;  // "vulkan:0"
  std::string name;
  std::string driver_version;
  tn_device_info table;  // Without its pointers.
  std::string target = {};
  bool is_target = false;  // As against a device that is there.
};

// What there is to know of a loaded plugin without calling it.
struct PluginFacts {
  std::string name;
  std::string path;
  std::string vendor;
  std::string version;
  std::string build_id;
  uint32_t abi_version = 0;
  bool reentrant = false;
  bool host_memory = false;
  bool op_library = false;
  std::vector<CustomOp> ops;  // The public ones.
  std::vector<std::string> targets;
};

// "1.0"
std::string AbiVersionToString(uint32_t version);

// Thread-safe.
class Plugin : public std::enable_shared_from_this<Plugin> {
 public:
  // Opens the library for good, checks its versions, calls `init` and checks what it registers.
  static StatusOr<std::shared_ptr<const Plugin>> Load(const std::string& path,
                                                      const Environment& environment);

  const std::string& name() const { return name_; }
  const std::string& path() const { return path_; }
  const std::string& build_id() const { return build_id_; }
  std::string version() const { return TextOrEmpty(description_.version); }
  // As `build_id`, but the same for a copy of the library on another machine. It may read the file.
  std::string PortableBuildId() const;
  const Backend& backend() const { return backend_; }
  // What to hold around each callback. Null if the plugin is re-entrant.
  Mutex* lock() const { return lock_; }
  // The same for every load of one library.
  const void* identity() const { return identity_; }

  // Never empty: having no device is an error that gives the reason.
  StatusOr<std::vector<DeviceInfo>> ListDevices(const Environment& environment) const;
  StatusOr<std::vector<DeviceInfo>> ListTargets(const Environment& environment) const;
  PluginFacts Facts(const Environment& environment) const;

  // The keys of the options that it has asked for, while any were set.
  void NoteOptionRead(const std::string& key) const;
  std::set<std::string> OptionsRead() const;

 private:
  std::vector<CustomOp> CustomOps(const Environment& environment) const;
  Status ReadDescription(const tn_plugin* description);

  std::string name_;
  std::string path_;
  std::string build_id_;
  tn_plugin description_{};
  Backend backend_{};
  Mutex* lock_ = nullptr;
  const void* identity_ = nullptr;
  mutable Mutex options_mutex_;
  mutable std::set<std::string> options_read_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_PLUGIN_PLUGIN_H_
