// Chooses where ops run at once, and where traced functions run. Header-only.
//
//   const tenon::DeviceScope scope(tenon::Device("vulkan,cpu"));
//
// The choice is kept in variables of this header, so a shared library that hides its symbols has a
// choice of its own.
#ifndef TENON_DEVICE_HPP_
#define TENON_DEVICE_HPP_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "tenon/tenon.hpp"

namespace tenon {

class Device;

namespace internal {

// Does the work that may take long. The binding of a language replaces it, to give up the
// interpreter's lock and to heed its signals.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual Program Compile(const Graph& graph, Options& options) { return Program(graph, options); }
  virtual void Run(Executor& executor) { executor.Run(); }

  // It is never deleted.
  static std::atomic<Runner*>& Current() {
    static std::atomic<Runner*> runner = new Runner;
    return runner;
  }
};

// The same for two that were made alike, for as long as either lives.
inline const std::string& KeyOf(const Device& device);

}  // namespace internal

// A list of devices in order of preference, with options for a compile. Immutable.
class Device {
 public:
  using Settings = std::vector<std::pair<std::string, std::string>>;

  // Of the current device's runtime.
  explicit Device(std::string devices, Settings settings = {})
      : Device(Current().runtime(), std::move(devices), std::move(settings)) {}
  Device(Runtime runtime, std::string devices, Settings settings = {}) {
    std::string key = std::to_string(reinterpret_cast<uintptr_t>(runtime.raw())) + '\0' + devices;
    for (const auto& [name, value] : settings) key += '\0' + name + '\0' + value;
    key += '\0';
    data_ = std::make_shared<const Data>(
        Data{std::move(runtime), std::move(devices), std::move(settings), std::move(key)});
    MakeOptions();
  }

  // That of this thread's innermost DeviceScope, or else the default.
  static Device Current() {
    if (!Scopes().empty()) return Scopes().back();
    Default& shared = TheDefault();
    const std::lock_guard lock(shared.mutex);
    if (shared.device == nullptr) shared.device = std::make_unique<Device>(Runtime(), "cpu");
    return *shared.device;
  }
  // For every thread. At first it is "cpu", of a runtime with no options.
  static void SetDefault(const Device& device) {
    auto other = std::make_unique<Device>(device);
    const std::lock_guard lock(TheDefault().mutex);
    other.swap(TheDefault().device);
  }
  // Makes this the thread's current device, until the matching Leave. DeviceScope calls both.
  void Enter() const { Scopes().push_back(*this); }
  static void Leave() {
    if (!Scopes().empty()) Scopes().pop_back();
  }

  const Runtime& runtime() const { return data_->runtime; }
  const std::string& devices() const { return data_->devices; }
  const Settings& settings() const { return data_->settings; }

  Program Compile(const Graph& graph) const {
    Options options = MakeOptions();
    return internal::Runner::Current().load()->Compile(graph, options);
  }

 private:
  friend const std::string& internal::KeyOf(const Device& device);

  struct Data {
    Runtime runtime;
    std::string devices;
    Settings settings;
    std::string key;
  };
  struct Default {
    std::mutex mutex;
    std::unique_ptr<Device> device;
  };

  static Default& TheDefault() {
    static auto* const kDefault = new Default;
    return *kDefault;
  }
  static std::vector<Device>& Scopes() {
    thread_local std::vector<Device> scopes;
    return scopes;
  }

  // There is a program for each op and shape, and they must not each have threads.
  Options MakeOptions() const {
    Options options{{"share_threads", "true"}, {"devices", devices()}};
    for (const auto& [name, value] : settings()) options.Set(name, value);
    return options;
  }

  std::shared_ptr<const Data> data_;
};

inline const std::string& internal::KeyOf(const Device& device) { return device.data_->key; }

class DeviceScope {
 public:
  explicit DeviceScope(const Device& device) { device.Enter(); }
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope() { Device::Leave(); }
};

}  // namespace tenon

#endif  // TENON_DEVICE_HPP_
