// The way into core/plugin: the plugins that a runtime knows, their devices and their ops. It opens
// a plugin's library only when one of its devices is wanted.
#ifndef TENON_CORE_PLUGIN_CATALOG_H_
#define TENON_CORE_PLUGIN_CATALOG_H_

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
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

class Catalog;

// A plugin that was found or asked for, whether or not it works.
struct Listing {
  std::string name;
  std::string path;
  std::string named_at;                   // "acme.json: line 3", if a manifest names it.
  Status problem;                         // Why it is not, or could not be, loaded.
  bool shadowed = false;                  // It has no right to its name.
  std::vector<std::string> domains = {};  // As in its manifest.
};

struct FoundPlugins {
  std::vector<Listing> listings;
  std::vector<std::string> names;  // Those that the last path gave.
};

// Calls plugins in another process, for a catalog that must load none into its own.
class PluginProxy {
 public:
  virtual ~PluginProxy() = default;
  virtual StatusOr<PluginFacts> Load(const std::string& path, Catalog& catalog) = 0;
  virtual StatusOr<std::vector<DeviceInfo>> ListDevices(const std::string& path) = 0;
  // Whether that process is on a board, whose files are not this machine's.
  virtual bool is_remote() const = 0;
  // Catalog::FindPlugins, there.
  virtual StatusOr<FoundPlugins> FindPlugins(const std::vector<std::string>& paths) = 0;
};

// The device id of the bundled `reference` plugin in this process, whatever the catalog's proxy.
inline constexpr std::string_view kLocalReference = "local-reference";

// What a catalog in another process needs in order to be the same as this one.
struct Roster {
  // One or the other.
  struct OpSource {
    std::string plugin_path;
    std::shared_ptr<const CompositeOp> op;
  };

  uint64_t number = 0;  // Higher in a later one.
  std::vector<Listing> plugins;
  std::vector<OpSource> op_sources;  // In the order in which they were added. It only grows.
};

// Thread-safe.
class Catalog {
 public:
  // Reads the manifests in `folders`. The first of a name wins. With a `proxy` it only knows
  // plugins, and no device can be found or opened.
  Catalog(Environment environment, const std::vector<std::string>& folders,
          std::unique_ptr<PluginProxy> proxy = nullptr);

  const Environment& environment() const { return environment_; }
  const OpRegistry& ops() const { return ops_; }
  PluginProxy* proxy() const { return proxy_.get(); }

  // See tn_runtime_register_op.
  Status RegisterOp(const CompositeOp& op);
  // See tn_runtime_load_plugin. Gives the names.
  StatusOr<std::vector<std::string>> LoadPlugins(const std::string& path);
  // What a new catalog of this machine's plugin path knows, once it has loaded `paths`.
  static StatusOr<FoundPlugins> FindPlugins(const Environment& environment,
                                            const std::vector<std::string>& paths);
  // With a remote proxy, takes the board's plugins for its own. Gives the names from the last path.
  StatusOr<std::vector<std::string>> AdoptRemotePlugins(std::vector<std::string> paths = {});
  // "plugin" or "plugin:index". Options may change what a device says of itself.
  StatusOr<FoundDevice> FindDevice(std::string_view id, const Environment& environment);
  StatusOr<std::shared_ptr<Device>> OpenDevice(std::string_view id, const Environment& environment,
                                               const PrecompileOptions& precompile = {});
  // The ids, with "auto" replaced by the devices that it stands for.
  std::vector<std::string> ExpandAuto(const std::vector<std::string>& ids,
                                      const Environment& environment);
  // The device of the `reference` plugin that ships with the library, whatever else has that name.
  StatusOr<std::shared_ptr<Device>> OpenReference();
  // Refuses an option for a plugin that there is not.
  Status CheckPluginOptions(const Environment& environment);
  // Warns, once for each, of the options that no plugin of these devices has read.
  void WarnOfUnusedOptions(const Environment& environment,
                           std::span<const std::shared_ptr<Device>> devices);
  // See tn_runtime_devices.
  StatusOr<std::string> DescribeDevices(std::optional<std::string_view> plugin);

  Roster TakeRoster();
  // These make it the same as the catalog that gave a roster, with RegisterOp.
  void Mirror(const std::vector<Listing>& plugins);
  Status AddOpsOf(const std::string& plugin_path);

 private:
  struct Loaded {
    PluginFacts facts;
    std::shared_ptr<const Plugin> plugin;  // Null with a proxy.
    bool has_added_ops = false;
  };
  struct Entry : Listing {
    Loaded* loaded = nullptr;
    bool asked_for = false;  // Rather than found on the path.
  };

  void AddManifest(const std::string& path);
  void AddBroken(const std::string& path, Status problem);
  StatusOr<Loaded*> LoadLibrary(const std::string& path);
  StatusOr<std::string> LoadFile(const std::string& path);
  Status AddOps(Loaded& loaded);
  Status Adopt(Entry& entry, Loaded& loaded);
  void Load(Entry& entry);
  void LoadOwnerOfOp(std::string_view op);
  bool is_remote() const { return proxy_ != nullptr && proxy_->is_remote(); }
  // A link that was cut says nothing of the plugin, which is then tried again.
  bool IsPassing(const Status& problem) const {
    return is_remote() && CodeOf(problem) == TN_DEVICE_LOST;
  }
  StatusOr<std::shared_ptr<const Plugin>> LoadOwnerOfDevice(std::string_view id);
  // Nothing if the device's plugin has no targets.
  StatusOr<std::optional<FoundDevice>> FindTarget(std::string_view id, const std::string& target,
                                                  const Environment& environment);
  std::vector<DeviceInfo> FindAccelerators(const Environment& environment);
  StatusOr<Entry*> Find(std::string_view name);
  void Describe(Entry& entry, bool open, JsonWriter& json);

  const Environment environment_;
  const std::unique_ptr<PluginProxy> proxy_;
  OpRegistry ops_;
  Mutex mutex_;  // Registering a plugin's ops may look up another's.
  std::deque<Entry> entries_;
  std::map<std::string, Loaded> loaded_;  // By real path.
  std::vector<Roster::OpSource> op_sources_;
  std::vector<std::string> remote_paths_;  // Those that the board was asked to load.
  uint64_t rosters_taken_ = 0;
  std::set<std::string> warned_of_;
  // Opening a driver and building its programs is slow, so devices outlast their programs.
  std::map<std::string, std::shared_ptr<Device>> open_;
  std::shared_ptr<Device> reference_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_PLUGIN_CATALOG_H_
