// Chooses where ops run at once, and where traced functions run. Header-only.
//
//   const tenon::DeviceScope scope(tenon::Device("vulkan,cpu"));
//
// The choice holds in every shared library of the process.
#ifndef TENON_DEVICE_HPP_
#define TENON_DEVICE_HPP_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "tenon/internal/process_wide.hpp"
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

  // It is never deleted. Each shared library has its own, since a binding's is of use only on the
  // threads of its interpreter.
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
    const void* chosen = ChosenDefault().load();
    if (OpenScopes() > 0 || (chosen != nullptr && chosen != &shared)) {
      throw Error(TN_UNSUPPORTED,
                  "the current device was chosen by code that was built with another C++ standard "
                  "library or version of Tenon; build both alike, or use a DeviceScope here with "
                  "a Device that is given its Runtime");
    }
    if (shared.device == nullptr) shared.device = std::make_unique<Device>(Runtime(), "cpu");
    return *shared.device;
  }
  // For every thread. At first it is "cpu", of a runtime with no options.
  static void SetDefault(const Device& device) {
    auto other = std::make_unique<Device>(device);
    const std::lock_guard lock(TheDefault().mutex);
    other.swap(TheDefault().device);
    ChosenDefault() = &TheDefault();
  }
  // Makes this the thread's current device, until the matching Leave. DeviceScope calls both.
  void Enter() const {
    Scopes().push_back(*this);
    ++OpenScopes();
  }
  static void Leave() {
    if (Scopes().empty()) return;
    Scopes().pop_back();
    --OpenScopes();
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

  static Default& OwnDefault() {
    static auto* const kDefault = new Default;
    return *kDefault;
  }
  static Default& TheDefault() {
    return internal::ProcessWide<OwnDefault>("default_device", internal::kClassLayout);
  }
  static std::vector<Device>& OwnScopes() {
    thread_local std::vector<Device> scopes;
    return scopes;
  }
  static std::vector<Device>& Scopes() {
    return internal::ProcessWide<OwnScopes>("device_scopes", internal::kClassLayout);
  }

  // These two are shared even with code whose classes have another layout, so that its choice is
  // noticed, though it cannot be read: the Default that was set last, and this thread's scopes.
  static std::atomic<const void*>& OwnChosenDefault() {
    static std::atomic<const void*> chosen = nullptr;
    return chosen;
  }
  static std::atomic<const void*>& ChosenDefault() {
    return internal::ProcessWide<OwnChosenDefault>("chosen_default");
  }
  static uint64_t& OwnOpenScopes() {
    thread_local uint64_t count = 0;
    return count;
  }
  static uint64_t& OpenScopes() { return internal::ProcessWide<OwnOpenScopes>("open_scopes"); }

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
