#include "core/plugin/catalog.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <set>

#include "core/plugin/manifest.h"
#include "core/system/file.h"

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

// Those that are named for their plugin come first, so that a stray copy does not take its name.
std::vector<std::string> ManifestsIn(const std::string& folder) {
  std::vector<std::string> paths;
  for (const std::string& file : ListFolder(folder)) {
    if (IsManifestName(file)) paths.push_back(Cat(folder, "/", file));
  }
  std::ranges::stable_partition(paths, [](const std::string& path) {
    const StatusOr<Manifest> manifest = ReadManifest(path);
    return !manifest.ok() || manifest->name == NameOfFile(path);
  });
  return paths;
}

Listing ListingOf(const Manifest& manifest, const std::string& path) {
  return {.name = manifest.name,
          .path = manifest.library,
          .named_at = Cat(path, ": line ", manifest.name_line),
          .domains = manifest.domains};
}

Status NameTaken(const std::string& name, const std::string& by) {
  return Invalid("the name ", name, " is taken by ", by);
}

Status CheckNameAgainstManifest(const PluginFacts& plugin, const Listing& listing) {
  if (listing.named_at.empty() || plugin.name == listing.name) return Ok();
  return Invalid(listing.named_at, ": the name is ", listing.name, ", but ", plugin.path,
                 " calls itself ", plugin.name);
}

void WriteDevice(const PluginFacts& plugin, const DeviceInfo& device, JsonWriter& json) {
  constexpr std::array kKinds = {"cpu", "gpu", "npu", "other"};
  const tn_device_info& info = device.table;
  json.BeginObject().Field("id", device.id).Field("name", device.name);
  json.Field("kind", kKinds[std::min<uint32_t>(info.kind, TN_DEVICE_OTHER)]);
  json.Field("driver_version", device.driver_version);
  json.Field("software", (info.flags & TN_DEVICE_SOFTWARE) != 0);
  json.Field("precision", (info.flags & TN_DEVICE_HALF_PRECISION) != 0 ? "half" : "exact");
  json.Field("target", device.target);
  json.Field("host_memory", plugin.host_memory).Field("alignment", info.alignment);
  json.Field("max_buffer_bytes", info.max_buffer_bytes)
      .Field("memory_bytes", info.memory_bytes)
      .End();
}

}  // namespace

Catalog::Catalog(Environment environment, const std::vector<std::string>& folders,
                 std::unique_ptr<PluginProxy> proxy)
    : environment_(std::move(environment)),
      proxy_(std::move(proxy)),
      ops_([this](std::string_view op) { LoadOwnerOfOp(op); }) {
  for (const std::string& folder : folders) {
    for (const std::string& path : ManifestsIn(folder)) AddManifest(path);
  }
}

void Catalog::AddBroken(const std::string& path, Status problem) {
  const bool known = std::ranges::any_of(entries_, [&](const Entry& entry) {
    return entry.shadowed && IsSameFile(entry.path, path) && entry.problem == problem;
  });
  if (!known) entries_.push_back({{NameOfFile(path), path, "", std::move(problem), true}});
}

void Catalog::AddManifest(const std::string& path) {
  const StatusOr<Manifest> manifest = ReadManifest(path);
  if (!manifest.ok()) return AddBroken(path, manifest.status());
  Entry entry{ListingOf(*manifest, path)};
  for (const Entry& other : entries_) {
    if (other.shadowed || other.name != entry.name) continue;
    if (IsSameFile(other.path, entry.path)) return;
    entry.problem = NameTaken(entry.name, other.path);
    entry.shadowed = true;
  }
  entries_.push_back(std::move(entry));
}

StatusOr<Catalog::Loaded*> Catalog::LoadLibrary(const std::string& path) {
  TN_ASSIGN_OR_RETURN(const std::string real, is_remote() ? path : RealPath(path));
  if (const auto found = loaded_.find(real); found != loaded_.end()) return &found->second;
  Loaded loaded;
  if (proxy_ != nullptr) {
    TN_ASSIGN_OR_RETURN(loaded.facts, proxy_->Load(path, *this));
  } else {
    TN_ASSIGN_OR_RETURN(loaded.plugin, Plugin::Load(path, environment_));
    loaded.facts = loaded.plugin->Facts(environment_);
  }
  return &loaded_.emplace(real, std::move(loaded)).first->second;
}

Status Catalog::AddOps(Loaded& loaded) {
  if (loaded.has_added_ops || loaded.facts.ops.empty()) return Ok();
  if (const Status added = ops_.Add(loaded.facts.ops); !added.ok())
    return Within(added, "cannot load ", loaded.facts.path);
  loaded.has_added_ops = true;
  op_sources_.push_back({loaded.facts.path});
  return Ok();
}

Status Catalog::RegisterOp(const CompositeOp& op) {
  Roster::OpSource source{.op = std::make_shared<CompositeOp>(op)};
  const std::lock_guard lock(mutex_);
  TN_RETURN_IF_ERROR(AddCompositeOp(op, ops_));
  op_sources_.push_back(std::move(source));
  return Ok();
}

Status Catalog::Adopt(Entry& entry, Loaded& loaded) {
  TN_RETURN_IF_ERROR(AddOps(loaded));
  entry.path = loaded.facts.path;
  entry.loaded = &loaded;
  return Ok();
}

void Catalog::Load(Entry& entry) {
  if (entry.loaded != nullptr || (!entry.problem.ok() && !IsPassing(entry.problem))) return;
  entry.problem = Internal("its ops are defined in terms of themselves");  // Seen only from within.
  entry.problem = [&]() -> Status {
    TN_ASSIGN_OR_RETURN(Loaded * loaded, LoadLibrary(entry.path));
    TN_RETURN_IF_ERROR(CheckNameAgainstManifest(loaded->facts, entry));
    return Adopt(entry, *loaded);
  }();
  if (!entry.problem.ok())
    environment_.log.Write(TN_LOG_WARNING, std::string(MessageOf(entry.problem)));
}

// A manifest that lists domains tells whether its plugin can be the one. Of the others, one that is
// named in the op's domain is likely to be. Loading runs no driver.
void Catalog::LoadOwnerOfOp(std::string_view op) {
  const std::lock_guard lock(mutex_);
  const auto defines_op = [&](const Entry& entry) {
    return entry.loaded != nullptr &&
           std::ranges::count(entry.loaded->facts.ops, op, &CustomOp::name) > 0;
  };
  const std::string_view domain = op.substr(0, op.rfind('.'));
  for (const bool only_likely : {true, false}) {
    for (Entry& entry : entries_) {
      if (entry.domains.empty() ? !only_likely || op.find(entry.name) != std::string_view::npos
                                : std::ranges::count(entry.domains, domain) > 0) {
        Load(entry);
      }
      if (defines_op(entry)) return;
    }
  }
}

StatusOr<std::string> Catalog::LoadFile(const std::string& path) {
  Entry entry{{.path = path}};
  if (IsManifestName(path)) {
    TN_ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(path));
    entry = {ListingOf(manifest, path)};
  }
  TN_ASSIGN_OR_RETURN(Loaded * loaded, LoadLibrary(entry.path));
  TN_RETURN_IF_ERROR(CheckNameAgainstManifest(loaded->facts, entry));
  entry.name = loaded->facts.name;
  entry.asked_for = true;
  Entry* rival = nullptr;
  for (Entry& other : entries_) {
    if (!other.shadowed && other.name == entry.name) rival = &other;
  }
  if (rival != nullptr && IsSameFile(rival->path, loaded->facts.path)) {
    Load(*rival);
    TN_RETURN_IF_ERROR(rival->problem);
    rival->asked_for = true;
    return rival->name;
  }
  if (rival != nullptr && rival->asked_for)
    return Within(NameTaken(rival->name, rival->path), "cannot load ", path);
  TN_RETURN_IF_ERROR(Adopt(entry, *loaded));
  if (rival != nullptr)
    *rival = {{rival->name, rival->path, "", NameTaken(entry.name, entry.path), true}};
  return entries_.emplace_back(std::move(entry)).name;
}

StatusOr<FoundPlugins> Catalog::FindPlugins(const Environment& environment,
                                            const std::vector<std::string>& paths) {
  Catalog catalog(environment, PluginSearchPath());
  FoundPlugins found;
  for (const std::string& path : paths) {
    TN_ASSIGN_OR_RETURN(found.names, catalog.LoadPlugins(path));
  }
  found.listings = catalog.TakeRoster().plugins;
  return found;
}

StatusOr<std::vector<std::string>> Catalog::AdoptRemotePlugins(std::vector<std::string> paths) {
  const std::lock_guard lock(mutex_);
  paths.insert(paths.begin(), remote_paths_.begin(), remote_paths_.end());
  TN_ASSIGN_OR_RETURN(FoundPlugins found, proxy_->FindPlugins(paths));
  remote_paths_ = std::move(paths);
  Mirror(found.listings);
  for (const std::string& name : found.names) {
    TN_ASSIGN_OR_RETURN(Entry * entry, Find(name));
    Load(*entry);
    TN_RETURN_IF_ERROR(entry->problem);
  }
  return std::move(found.names);
}

StatusOr<std::vector<std::string>> Catalog::LoadPlugins(const std::string& path) {
  if (is_remote()) return AdoptRemotePlugins({path});
  const std::lock_guard lock(mutex_);
  if (!IsFolder(path)) {
    TN_ASSIGN_OR_RETURN(std::string name, LoadFile(path));
    return std::vector{std::move(name)};
  }
  std::vector<std::string> files = ManifestsIn(path);
  std::vector<std::string> named;
  for (const std::string& file : files) {
    if (const StatusOr<Manifest> manifest = ReadManifest(file); manifest.ok())
      named.push_back(manifest->library);
  }
  for (const std::string& name : ListFolder(path)) {
    const std::string file = Cat(path, "/", name);
    const auto is_this = [&](const std::string& library) { return IsSameFile(library, file); };
    if (name.ends_with(".so") && std::ranges::none_of(named, is_this)) files.push_back(file);
  }
  std::vector<std::string> names;
  for (const std::string& file : files) {
    const StatusOr<std::string> name = LoadFile(file);
    if (!name.ok()) {
      AddBroken(file, name.status());
    } else if (std::ranges::find(names, *name) == names.end()) {
      names.push_back(*name);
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
      known.empty() ? "none was found on the plugin path" : "there are " + Join(known, ", "),
      is_remote() ? "\nThose are the board's"
                  : "\nThe plugin path includes " + Join(PluginSearchPath(), ", "),
      ". Add the folder of a manifest with TENON_PLUGIN_PATH");
}

StatusOr<std::shared_ptr<const Plugin>> Catalog::LoadOwnerOfDevice(std::string_view id) {
  const std::lock_guard lock(mutex_);
  const StatusOr<Entry*> entry = Find(id.substr(0, id.find(':')));
  if (!entry.ok()) return Within(entry.status(), "unknown device ", Quoted(id));
  Load(**entry);
  TN_RETURN_IF_ERROR((*entry)->problem);
  const std::shared_ptr<const Plugin>& plugin = (*entry)->loaded->plugin;
  if (plugin == nullptr) return Internal("an isolated device cannot be opened in this process");
  return plugin;
}

StatusOr<std::optional<FoundDevice>> Catalog::FindTarget(std::string_view id,
                                                         const std::string& target,
                                                         const Environment& environment) {
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<const Plugin> plugin, LoadOwnerOfDevice(id));
  TN_ASSIGN_OR_RETURN(const std::vector<DeviceInfo> targets, plugin->ListTargets(environment));
  std::vector<std::string> names;
  for (const DeviceInfo& info : targets) {
    if (info.target == target)
      return FoundDevice{plugin, static_cast<uint32_t>(names.size()), info};
    names.push_back(info.target);
  }
  if (names.empty()) return std::nullopt;
  return NotFound(plugin->name(), " has no target ", Quoted(target), "; it has ",
                  Join(names, ", "));
}

StatusOr<FoundDevice> Catalog::FindDevice(std::string_view id, const Environment& environment) {
  const size_t colon = id.find(':');
  const int64_t index =
      colon == std::string_view::npos ? 0 : ParseInt(id.substr(colon + 1)).value_or(-1);
  if (index < 0) return Invalid(Quoted(id), " is not a device, such as cpu or vulkan:1");
  const std::lock_guard lock(mutex_);
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<const Plugin> plugin, LoadOwnerOfDevice(id));
  StatusOr<std::vector<DeviceInfo>> devices = plugin->ListDevices(environment);
  if (!devices.ok()) return Within(devices.status(), "there is no device ", id);
  if (index >= std::ssize(*devices)) {
    return NotFound("there is no device ", id, "; the last of its plugin is ", devices->back().id);
  }
  return FoundDevice{plugin, static_cast<uint32_t>(index), std::move((*devices)[index])};
}

// Best first. One that computes f32 in half precision needs the application's consent.
std::vector<DeviceInfo> Catalog::FindAccelerators(const Environment& environment) {
  const uint32_t unwanted =
      TN_DEVICE_SOFTWARE | (environment.fast_precision ? 0 : TN_DEVICE_HALF_PRECISION);
  std::vector<DeviceInfo> found;
  for (Entry& entry : entries_) {
    if (!entry.shadowed) Load(entry);
    if (entry.shadowed || entry.loaded == nullptr || entry.loaded->plugin == nullptr) continue;
    for (const DeviceInfo& device :
         entry.loaded->plugin->ListDevices(environment).value_or(std::vector<DeviceInfo>())) {
      if (device.table.kind != TN_DEVICE_CPU && (device.table.flags & unwanted) == 0)
        found.push_back(device);
    }
  }
  // Most GPUs have an OpenCL driver beside a better one.
  std::ranges::stable_sort(found, {}, [](const DeviceInfo& device) {
    return std::pair(device.table.kind, device.id.starts_with("opencl:"));
  });
  return found;
}

std::vector<std::string> Catalog::ExpandAuto(const std::vector<std::string>& ids,
                                             const Environment& environment) {
  constexpr std::string_view kAuto = "auto";
  const std::lock_guard lock(mutex_);
  std::vector<std::string> expanded;
  for (const std::string& id : ids) {
    if (id != kAuto || Find(kAuto).ok()) {
      expanded.push_back(id);
      continue;
    }
    std::set<std::string> names;
    for (const DeviceInfo& device : FindAccelerators(environment)) {
      if (names.insert(device.name).second) expanded.push_back(device.id);
    }
    expanded.emplace_back("cpu");
  }
  return expanded;
}

StatusOr<std::shared_ptr<Device>> Catalog::OpenDevice(std::string_view id,
                                                      const Environment& environment,
                                                      const PrecompileOptions& precompile) {
  if (id == kLocalReference) return OpenReference();
  const std::lock_guard lock(mutex_);
  std::optional<FoundDevice> target;
  if (precompile.records && !precompile.target.empty()) {
    TN_ASSIGN_OR_RETURN(target, FindTarget(id, precompile.target, environment));
  }
  TN_ASSIGN_OR_RETURN(FoundDevice found, target ? *target : FindDevice(id, environment));
  if (precompile.any())
    return Device::Open(found.plugin, found.index, std::move(found.info), environment, precompile);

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

void Catalog::WarnOfUnusedOptions(const Environment& environment,
                                  std::span<const std::shared_ptr<Device>> devices) {
  for (const auto& [key, value] : environment.plugin_options) {
    const std::string name = key.substr(0, key.find('.'));
    const auto device = std::ranges::find_if(
        devices, [&](const auto& each) { return each->plugin().name() == name; });
    std::string why = Cat("no listed device belongs to the plugin ", name);
    if (device != devices.end()) {
      const std::set<std::string> read = (*device)->plugin().OptionsRead();
      if (read.contains(key.substr(name.size() + 1))) continue;
      why =
          Cat("the plugin never asked for it", read.empty() ? "" : ", only for ", Join(read, ", "));
    }
    if (const std::lock_guard lock(mutex_); !warned_of_.insert(key).second) continue;
    environment.log.Write(TN_LOG_WARNING, Cat("the option ", Quoted(key), " had no effect: ", why));
  }
}

void Catalog::Describe(Entry& entry, bool open, JsonWriter& json) {
  if (open) Load(entry);
  json.BeginObject().Field("name", entry.name).Field("path", entry.path);
  Status problem = entry.problem;
  std::vector<DeviceInfo> devices;
  std::set<std::string> domains(entry.domains.begin(), entry.domains.end());
  if (open && entry.loaded != nullptr) {
    const auto& [about, plugin, has_added_ops] = *entry.loaded;
    json.Field("vendor", about.vendor).Field("version", about.version);
    json.Field("build_id", about.build_id);
    json.Field("abi_version", AbiVersionToString(about.abi_version));
    json.Field("reentrant", about.reentrant);
    json.Field("op_library", about.op_library).Key("targets").List(about.targets);
    for (const CustomOp& op : about.ops) domains.insert(op.name.substr(0, op.name.rfind('.')));
    if (!about.op_library) {
      StatusOr<std::vector<DeviceInfo>> listed =
          proxy_ != nullptr ? proxy_->ListDevices(about.path) : plugin->ListDevices(environment_);
      problem = listed.status();
      if (listed.ok()) devices = *std::move(listed);
    }
  }
  json.Key("domains").List(domains);
  problem.ok() ? json.Field("reason", nullptr) : json.Field("reason", MessageOf(problem));
  json.Key("devices").BeginArray();
  for (const DeviceInfo& device : devices) WriteDevice(entry.loaded->facts, device, json);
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

Roster Catalog::TakeRoster() {
  const std::lock_guard lock(mutex_);
  Roster roster{++rosters_taken_, {entries_.begin(), entries_.end()}, op_sources_};
  for (Listing& listing : roster.plugins) {
    if (IsPassing(listing.problem)) listing.problem = Ok();
  }
  return roster;
}

void Catalog::Mirror(const std::vector<Listing>& plugins) {
  std::deque<Entry> entries;
  for (const Listing& listing : plugins) entries.push_back({listing});
  const std::lock_guard lock(mutex_);
  entries_.swap(entries);
}

Status Catalog::AddOpsOf(const std::string& plugin_path) {
  const std::lock_guard lock(mutex_);
  TN_ASSIGN_OR_RETURN(Loaded * loaded, LoadLibrary(plugin_path));
  return AddOps(*loaded);
}

}  // namespace tenon::core
