#include "core/plugin/device.h"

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
                                               DeviceInfo info, const Environment& environment) {
  auto device = std::make_shared<Device>();
  device->cache_scope_.Add(plugin->name()).Add(plugin->build_id()).Add(info.name);
  device->cache_scope_.Add(info.driver_version).Add(Settings(*plugin, environment));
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
  return device;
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
