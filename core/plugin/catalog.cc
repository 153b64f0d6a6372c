#include "core/plugin/catalog.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/base/file.h"
#include "core/plugin/manifest.h"

namespace tenon::core {
namespace {

bool IsFolder(const std::string& path) {
  struct stat about {};
  return stat(path.c_str(), &about) == 0 && S_ISDIR(about.st_mode);
}

// What to call a plugin whose own name could not be read.
std::string NameOfFile(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  if (path.ends_with(".so")) {
    for (const std::string_view prefix : {"lib", "tenon_"}) {
      if (path.starts_with(prefix)) path.remove_prefix(prefix.size());
    }
  }
  return std::string(path.substr(0, path.rfind('.')));
}

bool IsSameFile(const std::string& a, const std::string& b) {
  const StatusOr<std::string> real_a = RealPath(a);
  const StatusOr<std::string> real_b = RealPath(b);
  return a == b || (real_a.ok() && real_b.ok() && *real_a == *real_b);
}

Status NameTaken(const std::string& name, const std::string& by) {
  return Invalid("the name ", name, " is taken by ", by);
}

Status CheckNameAgainstManifest(const Plugin& plugin, const std::string& name) {
  if (plugin.name() == name) return Ok();
  return Invalid(plugin.path(), " calls itself ", plugin.name(), ", and its manifest calls it ",
                 name);
}

void WriteDevice(const Plugin& plugin, const DeviceInfo& device, JsonWriter& json) {
  constexpr std::array kKinds = {"cpu", "gpu", "npu", "other"};
  const tn_device_info& info = device.table;
  json.BeginObject().Field("id", device.id).Field("name", device.name);
  json.Field("kind", kKinds[std::min<uint32_t>(info.kind, TN_DEVICE_OTHER)]);
  json.Field("driver_version", device.driver_version);
  json.Field("software", (info.flags & TN_DEVICE_SOFTWARE) != 0);
  json.Field("precision", (info.flags & TN_DEVICE_HALF_PRECISION) != 0 ? "half" : "exact");
  json.Field("host_memory", !plugin.backend().memory).Field("alignment", info.alignment);
  json.Field("max_buffer_bytes", info.max_buffer_bytes)
      .Field("memory_bytes", info.memory_bytes)
      .End();
}

}  // namespace

Catalog::Catalog(Environment environment, const std::vector<std::string>& folders)
    : environment_(std::move(environment)),
      ops_([this](std::string_view op) { LoadOwnerOfOp(op); }) {
  for (const std::string& folder : folders) {
    for (const std::string& file : ListFolder(folder)) {
      if (file.ends_with(".json")) AddManifest(Cat(folder, "/", file));
    }
  }
}

void Catalog::AddManifest(const std::string& path) {
  const StatusOr<Manifest> manifest = ReadManifest(path);
  if (!manifest.ok()) {
    entries_.push_back(
        {.name = NameOfFile(path), .path = path, .problem = manifest.status(), .shadowed = true});
    return;
  }
  Entry entry{.name = manifest->name, .path = manifest->library};
  for (const Entry& other : entries_) {
    if (other.shadowed || other.name != entry.name) continue;
    if (IsSameFile(other.path, entry.path)) return;
    entry.problem = NameTaken(entry.name, other.path);
    entry.shadowed = true;
  }
  entries_.push_back(std::move(entry));
}

Status Catalog::Adopt(Entry& entry, std::shared_ptr<const Plugin> plugin) {
  const Status added = ops_.Add(plugin->CustomOps(environment_));
  if (!added.ok()) return Within(added, "cannot load ", plugin->path());
  entry.path = plugin->path();
  entry.plugin = std::move(plugin);
  return Ok();
}

void Catalog::Load(Entry& entry) {
  if (entry.plugin != nullptr || !entry.problem.ok()) return;
  entry.problem = Internal("its ops are defined in terms of themselves");  // Seen only from within.
  entry.problem = [&]() -> Status {
    TN_ASSIGN_OR_RETURN(auto plugin, Plugin::Load(entry.path, environment_));
    TN_RETURN_IF_ERROR(CheckNameAgainstManifest(*plugin, entry.name));
    return Adopt(entry, std::move(plugin));
  }();
  if (!entry.problem.ok())
    environment_.log.Write(TN_LOG_WARNING, std::string(MessageOf(entry.problem)));
}

// A plugin that is named in the op's domain is likely to be the one. Loading runs no driver.
void Catalog::LoadOwnerOfOp(std::string_view op) {
  const std::lock_guard lock(mutex_);
  const auto defines_op = [&](const Entry& entry) {
    if (entry.plugin == nullptr) return false;
    const std::vector<tn_op>& ops = entry.plugin->backend().public_ops;
    return std::any_of(ops.begin(), ops.end(), [&](const tn_op& own) { return own.name == op; });
  };
  for (const bool likely : {true, false}) {
    for (Entry& entry : entries_) {
      if ((op.find(entry.name) != std::string_view::npos) == likely) Load(entry);
      if (defines_op(entry)) return;
    }
  }
}

StatusOr<std::string> Catalog::LoadFile(const std::string& path) {
  Manifest manifest{"", path};
  if (path.ends_with(".json")) {
    TN_ASSIGN_OR_RETURN(manifest, ReadManifest(path));
  }
  TN_ASSIGN_OR_RETURN(const auto plugin, Plugin::Load(manifest.library, environment_));
  if (!manifest.name.empty()) TN_RETURN_IF_ERROR(CheckNameAgainstManifest(*plugin, manifest.name));
  Entry* rival = nullptr;
  for (Entry& other : entries_) {
    if (!other.shadowed && other.name == plugin->name()) rival = &other;
  }
  if (rival != nullptr && IsSameFile(rival->path, plugin->path())) {
    Load(*rival);
    TN_RETURN_IF_ERROR(rival->problem);
    rival->asked_for = true;
    return rival->name;
  }
  if (rival != nullptr && rival->asked_for) {
    if (rival->plugin->identity() == plugin->identity()) return rival->name;
    return Within(NameTaken(rival->name, rival->path), "cannot load ", path);
  }
  Entry entry{.name = plugin->name(), .asked_for = true};
  TN_RETURN_IF_ERROR(Adopt(entry, plugin));
  if (rival != nullptr) {
    *rival = {.name = rival->name,
              .path = rival->path,
              .problem = NameTaken(entry.name, entry.path),
              .shadowed = true};
  }
  return entries_.emplace_back(std::move(entry)).name;
}

StatusOr<std::vector<std::string>> Catalog::LoadPlugins(const std::string& path) {
  const std::lock_guard lock(mutex_);
  if (!IsFolder(path)) {
    TN_ASSIGN_OR_RETURN(std::string name, LoadFile(path));
    return std::vector{std::move(name)};
  }
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const std::string_view ending : {".json", ".so"}) {
    for (const std::string& file : ListFolder(path)) {
      const std::string full = Cat(path, "/", file);
      if (!file.ends_with(ending) || seen.contains(RealPath(full).value_or(full))) continue;
      if (const StatusOr<Manifest> manifest = ending == ".json" ? ReadManifest(full) : NotFound("");
          manifest.ok()) {
        seen.insert(RealPath(manifest->library).value_or(""));
      }
      const StatusOr<std::string> name = LoadFile(full);
      if (!name.ok()) {
        entries_.push_back(
            {.name = NameOfFile(full), .path = full, .problem = name.status(), .shadowed = true});
      } else if (std::find(names.begin(), names.end(), *name) == names.end()) {
        names.push_back(*name);
      }
    }
  }
  return names;
}

StatusOr<Catalog::Entry*> Catalog::Find(std::string_view name) {
  Entry* found = nullptr;
  std::set<std::string> known;
  for (Entry& entry : entries_) {
    if (!entry.shadowed) known.insert(entry.name);
    if (entry.name == name && (found == nullptr || !entry.shadowed)) found = &entry;
  }
  if (found != nullptr) return found;
  return NotFound(
      "there is no plugin ", Quoted(name), "; ",
      known.empty() ? "none was found on the plugin path" : "there are " + Join(known, ", "));
}

StatusOr<FoundDevice> Catalog::FindDevice(std::string_view id, const Environment& environment) {
  const size_t colon = id.find(':');
  const int64_t index =
      colon == std::string_view::npos ? 0 : ParseInt(id.substr(colon + 1)).value_or(-1);
  if (index < 0) return Invalid(Quoted(id), " is not a device, such as cpu or vulkan:1");
  const std::lock_guard lock(mutex_);
  const StatusOr<Entry*> entry = Find(id.substr(0, colon));
  if (!entry.ok()) return Within(entry.status(), "unknown device ", Quoted(id));
  Load(**entry);
  TN_RETURN_IF_ERROR((*entry)->problem);
  StatusOr<std::vector<DeviceInfo>> devices = (*entry)->plugin->ListDevices(environment);
  if (!devices.ok()) return Within(devices.status(), "there is no device ", id);
  if (index >= std::ssize(*devices)) {
    return NotFound("there is no device ", id, "; the last of its plugin is ", devices->back().id);
  }
  return FoundDevice{(*entry)->plugin, static_cast<uint32_t>(index), std::move((*devices)[index])};
}

StatusOr<std::shared_ptr<Device>> Catalog::OpenDevice(std::string_view id,
                                                      const Environment& environment) {
  const std::lock_guard lock(mutex_);
  TN_ASSIGN_OR_RETURN(FoundDevice found, FindDevice(id, environment));
  constexpr size_t kDevicesKept = 8;
  const std::string key = Device::SharingKey(*found.plugin, found.info, environment);
  std::erase_if(open_, [](const auto& entry) { return entry.second->is_lost(); });
  if (const auto shared = open_.find(key); shared != open_.end()) return shared->second;
  if (open_.size() >= kDevicesKept) {
    std::erase_if(open_, [](const auto& entry) { return entry.second.use_count() == 1; });
  }
  TN_ASSIGN_OR_RETURN(auto device,
                      Device::Open(found.plugin, found.index, std::move(found.info), environment));
  return open_[key] = std::move(device);
}

StatusOr<std::shared_ptr<Device>> Catalog::OpenReference() {
  const std::lock_guard lock(mutex_);
  if (reference_ != nullptr) return reference_;
  const auto plugin = Plugin::Load(BundledPluginFolder() + "/libtenon_reference.so", environment_);
  if (!plugin.ok())
    return Internal("Tenon's installation lacks a part: ", MessageOf(plugin.status()));
  TN_ASSIGN_OR_RETURN(const std::vector<DeviceInfo> devices, (*plugin)->ListDevices(environment_));
  TN_ASSIGN_OR_RETURN(reference_, Device::Open(*plugin, 0, devices[0], environment_));
  return reference_;
}

Status Catalog::CheckPluginOptions(const Environment& environment) {
  const std::lock_guard lock(mutex_);
  for (const auto& [key, value] : environment.plugin_options) {
    const StatusOr<Entry*> entry = Find(key.substr(0, key.find('.')));
    if (!entry.ok()) return Within(entry.status(), "option ", Quoted(key));
  }
  return Ok();
}

void Catalog::Describe(Entry& entry, bool open, JsonWriter& json) {
  if (open) Load(entry);
  json.BeginObject().Field("name", entry.name).Field("path", entry.path);
  Status problem = entry.problem;
  std::vector<DeviceInfo> devices;
  if (open && entry.plugin != nullptr) {
    const tn_plugin& about = entry.plugin->description();
    json.Field("vendor", TextOrEmpty(about.vendor)).Field("version", TextOrEmpty(about.version));
    json.Field("build_id", entry.plugin->build_id());
    json.Field("abi_version", AbiVersionToString(about.abi_version));
    json.Field("reentrant", (about.flags & TN_PLUGIN_REENTRANT) != 0);
    StatusOr<std::vector<DeviceInfo>> listed = entry.plugin->ListDevices(environment_);
    problem = listed.status();
    if (listed.ok()) devices = *std::move(listed);
  }
  problem.ok() ? json.Field("reason", nullptr) : json.Field("reason", MessageOf(problem));
  json.Key("devices").BeginArray();
  for (const DeviceInfo& device : devices) WriteDevice(*entry.plugin, device, json);
  json.End().End();
}

StatusOr<std::string> Catalog::DescribeDevices(std::optional<std::string_view> plugin) {
  const std::lock_guard lock(mutex_);
  JsonWriter json;
  json.BeginObject().Key("plugins").BeginArray();
  if (plugin && !plugin->empty()) {
    TN_ASSIGN_OR_RETURN(Entry * entry, Find(*plugin));
    Describe(*entry, true, json);
  } else {
    for (Entry& entry : entries_) Describe(entry, !plugin, json);
  }
  return json.End().End().Take();
}

}  // namespace tenon::core
