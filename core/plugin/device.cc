#include "core/plugin/device.h"

#include "core/plugin/target_backend.h"

namespace tenon::core {
namespace {

std::string Settings(const Plugin& plugin, const Environment& environment) {
  std::string settings = environment.fast_precision ? "fast" : "exact";
  for (const auto& [key, value] : environment.plugin_options) {
    if (key.starts_with(plugin.name() + ".")) settings += Cat(" ", Quoted(key), "=", Quoted(value));
  }
  return settings;
}

}  // namespace

std::string Device::SharingKey(const Plugin& plugin, const DeviceInfo& info,
                               const Environment& environment) {
  return Cat(Quoted(plugin.path()), info.id, " ", environment.threads, " ",
             Settings(plugin, environment));
}

StatusOr<std::shared_ptr<Device>> Device::Open(std::shared_ptr<const Plugin> plugin, uint32_t index,
                                               DeviceInfo info, const Environment& environment,
                                               const PrecompileOptions& precompile) {
  auto device = std::make_shared<Device>();
  const std::string settings = Settings(*plugin, environment);
  Digest& prefix = device->cache_scope_.prefix;
  prefix.Add(plugin->name()).Add(plugin->build_id()).Add(info.name).Add(info.driver_version);
  prefix.Add(info.is_target ? Cat(settings, " for ", info.target) : settings);
  if (precompile.any()) {
    device->cache_scope_.precompiled = std::make_shared<Precompiled>(
        precompile,
        Origin{plugin->name(), plugin->version(), plugin->PortableBuildId(),
               info.is_target ? "" : info.name, info.is_target ? "" : info.driver_version,
               info.target, settings},
        environment.log);
    device->UsePartThatFits();
  }
  device->backend_ = info.is_target
                         ? &device->target_backend_.emplace(BackendForTarget(plugin->backend()))
                         : &plugin->backend();
  device->plugin_ = std::move(plugin);
  device->info_ = std::move(info);
  device->environment_ = environment;
  device->environment_.pool = nullptr;
  device->environment_.trace = nullptr;
  device->environment_.progress = {};
  if (const auto open = device->backend().table.open_device) {
    const Status status = DeviceContext(*device, environment).Call(open, index, &device->state_);
    if (!status.ok()) return Within(status, "cannot open ", device->id());
  }
  device->open_ = true;
  device->FindExtensions();
  if (precompile.any()) TN_RETURN_IF_ERROR(device->AskPluginOfOtherParts());
  return device;
}

void Device::UsePartThatFits() {
  for (const CompiledPart* part : precompiled()->Candidates()) {
    const std::string difference = Difference(part->origin, precompiled()->present());
    if (difference.empty()) return precompiled()->Use(*part);
    precompiled()->NoteMismatch(difference);
  }
}

Status Device::AskPluginOfOtherParts() {
  const auto accepts = backend().table.accepts_origin;
  if (accepts == nullptr) return Ok();
  for (const CompiledPart* part : precompiled()->Candidates()) {
    const Origin& made = part->origin;
    const tn_origin origin{sizeof origin,
                           0,
                           made.version.c_str(),
                           made.build_id.c_str(),
                           made.device_name.c_str(),
                           made.driver_version.c_str(),
                           made.target.c_str()};
    const Status status = DeviceContext(*this).Call(accepts, &origin);
    if (status.ok()) {
      precompiled()->Use(*part);
      break;
    }
    if (CodeOf(status) != TN_UNSUPPORTED) return Note(status);
    precompiled()->NoteMismatch(std::string(MessageOf(status)));
  }
  return Ok();
}

void Device::FindExtensions() {
  const auto get = backend().table.get_extension;
  if (get == nullptr) return;
  DeviceContext context(*this);
  const auto lock = context.Lock();
  if (const void* table = get(&context, TN_REPLAY_EXTENSION, 1)) {
    const auto api = CopyTable(static_cast<const tn_replay_api*>(table));
    if (api.begin && api.end && api.replay && api.destroy) replay_ = api;
  }
  if (const void* table = get(&context, TN_TIMESTAMP_EXTENSION, 1)) {
    const auto api = CopyTable(static_cast<const tn_timestamp_api*>(table));
    if (api.stamp && api.collect) timestamps_ = api;
  }
}

Device::~Device() {
  if (open_) DeviceContext(*this).Free(backend().table.close_device);
}

Status Device::Note(Status status) const {
  if (status.ok()) return status;
  if (CodeOf(status) == TN_DEVICE_LOST) lost_ = true;
  return Within(status, id());
}

}  // namespace tenon::core
