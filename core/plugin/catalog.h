// The plugins that a runtime knows, their devices and their ops.
#ifndef TENON_CORE_PLUGIN_CATALOG_H_
#define TENON_CORE_PLUGIN_CATALOG_H_

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/ops/composite.h"
#include "core/plugin/device.h"

namespace tenon::core {

struct FoundDevice {
  std::shared_ptr<const Plugin> plugin;
  uint32_t index = 0;
  DeviceInfo info;
};

// Thread-safe.
class Catalog {
 public:
  // Reads the manifests in `folders`. The first of a name wins.
  Catalog(Environment environment, const std::vector<std::string>& folders);

  const Environment& environment() const { return environment_; }
  const OpRegistry& ops() const { return ops_; }

  Status RegisterOp(const CompositeOp& op) { return AddCompositeOp(op, ops_); }
  // See tn_runtime_load_plugin. Gives the names.
  StatusOr<std::vector<std::string>> LoadPlugins(const std::string& path);
  // "plugin" or "plugin:index". Options may change what a device says of itself.
  StatusOr<FoundDevice> FindDevice(std::string_view id, const Environment& environment);
  StatusOr<std::shared_ptr<Device>> OpenDevice(std::string_view id, const Environment& environment);
  // The device of the `reference` plugin that ships with the library, whatever else has that name.
  StatusOr<std::shared_ptr<Device>> OpenReference();
  // Refuses an option for a plugin that there is not.
  Status CheckPluginOptions(const Environment& environment);
  // See tn_runtime_devices.
  StatusOr<std::string> DescribeDevices(std::optional<std::string_view> plugin);

 private:
  struct Entry {
    std::string name;
    std::string path;
    Status problem;  // Why it is not, or could not be, loaded.
    std::shared_ptr<const Plugin> plugin;
    bool asked_for = false;  // Rather than found on the path.
    bool shadowed = false;   // Another has its name.
  };

  void AddManifest(const std::string& path);
  StatusOr<std::string> LoadFile(const std::string& path);
  Status Adopt(Entry& entry, std::shared_ptr<const Plugin> plugin);
  void Load(Entry& entry);
  void LoadOwnerOfOp(std::string_view op);
  StatusOr<Entry*> Find(std::string_view name);
  void Describe(Entry& entry, bool open, JsonWriter& json);

  const Environment environment_;
  OpRegistry ops_;
  Mutex mutex_;  // Registering a plugin's ops may look up another's.
  std::deque<Entry> entries_;
  // Opening a driver and building its programs is slow, so devices outlast their programs.
  std::map<std::string, std::shared_ptr<Device>> open_;
  std::shared_ptr<Device> reference_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_PLUGIN_CATALOG_H_
