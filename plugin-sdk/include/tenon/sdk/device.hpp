// Devices. A class given to Registry::Device has these members; each group is optional:
//
//   static void List(DeviceList& list);                    // required
//   MyDevice(const Context& context, uint32_t index);      // required; opens the device
//
//   Allocation Allocate(uint64_t bytes);                   // memory of its own
//   void Release(void* handle);
//   void Write(const tn_buffer& to, const void* from);     // on Queue, if it has queues
//   void Read(void* to, const tn_buffer& from);
//
//   class Queue { explicit Queue(MyDevice&); void Finish(); };
//
//   class Event { explicit Event(MyDevice&); void Wait(); };
//   void Queue::Record(Event&);  void Queue::WaitFor(Event&);
//
//   void Queue::BeginRecording();  std::unique_ptr<Recording> Queue::EndRecording();
//   void Queue::Replay(Recording&);                        // Recording is a nested class
//
//   void Queue::Stamp();  void Queue::CollectStamps(std::span<uint64_t> nanoseconds);
//   bool has_timestamps() const;
#ifndef TENON_SDK_DEVICE_HPP_
#define TENON_SDK_DEVICE_HPP_

#include <cstdint>
#include <span>
#include <string_view>

#include "tenon/sdk/context.hpp"
#include "tenon/sdk/kernel.hpp"

namespace tenon::sdk {

struct Allocation {
  void* handle = nullptr;
  void* mapped = nullptr;
};

class DeviceList : public Context {
 public:
  using Context::Context;
  // Fills in `size`. To say why there is no device, throw Error(TN_NOT_FOUND, reason).
  void Add(tn_device_info info) const {
    info.size = sizeof info;
    Check(host().add_device(raw(), &info));
  }
};

namespace internal {

template <typename D>
concept HasQueue = requires { typename D::Queue; };

template <typename D>
D& DeviceOf(tn_context* context) {
  return *static_cast<D*>(context->device);
}

// What copies are called on: the queue, or the device if it has none.
template <typename D>
auto& QueueOf([[maybe_unused]] tn_context* context, [[maybe_unused]] void* queue) {
  if constexpr (HasQueue<D>) {
    return *static_cast<typename D::Queue*>(queue);
  } else {
    return DeviceOf<D>(context);
  }
}

template <typename D, typename Child>
tn_status* CreateChild(tn_context* context, void** child) {
  return Guard(context, [&] { *child = new Child(DeviceOf<D>(context)); });
}

template <typename D>
tn_memory_api MakeMemoryApi() {
  tn_memory_api api{};
  api.size = sizeof api;
  api.allocate = [](tn_context* context, uint64_t bytes, void** handle, void** mapped) {
    return Guard(context, [&] {
      const Allocation allocation = DeviceOf<D>(context).Allocate(bytes);
      *handle = allocation.handle;
      *mapped = allocation.mapped;
    });
  };
  api.release = [](tn_context* context, void* handle) { DeviceOf<D>(context).Release(handle); };
  api.write = [](tn_context* context, void* queue, const tn_buffer* to, const void* from) {
    return Guard(context, [&] { QueueOf<D>(context, queue).Write(*to, from); });
  };
  api.read = [](tn_context* context, void* queue, void* to, const tn_buffer* from) {
    return Guard(context, [&] { QueueOf<D>(context, queue).Read(to, *from); });
  };
  return api;
}

template <typename D>
tn_queue_api MakeQueueApi() {
  tn_queue_api api{};
  api.size = sizeof api;
  api.create_queue = CreateChild<D, typename D::Queue>;
  api.destroy_queue = Delete<typename D::Queue>;
  api.finish = [](tn_context* context, void* queue) {
    return Guard(context, [&] { QueueOf<D>(context, queue).Finish(); });
  };
  if constexpr (requires { typename D::Event; }) {
    using Event = typename D::Event;
    api.create_event = CreateChild<D, Event>;
    api.destroy_event = Delete<Event>;
    api.record_event = [](tn_context* context, void* queue, void* event) {
      return Guard(context,
                   [&] { QueueOf<D>(context, queue).Record(*static_cast<Event*>(event)); });
    };
    api.wait_event = [](tn_context* context, void* queue, void* event) {
      return Guard(context, [&] {
        if (queue == nullptr) return static_cast<Event*>(event)->Wait();
        return QueueOf<D>(context, queue).WaitFor(*static_cast<Event*>(event));
      });
    };
  }
  return api;
}

template <typename D>
tn_replay_api MakeReplayApi() {
  tn_replay_api api{};
  api.size = sizeof api;
  api.begin = [](tn_context* context, void* queue) {
    return Guard(context, [&] { QueueOf<D>(context, queue).BeginRecording(); });
  };
  api.end = [](tn_context* context, void* queue, void** recording) {
    return Guard(context,
                 [&] { *recording = QueueOf<D>(context, queue).EndRecording().release(); });
  };
  api.replay = [](tn_context* context, void* queue, void* recording) {
    return Guard(context, [&] {
      QueueOf<D>(context, queue).Replay(*static_cast<typename D::Recording*>(recording));
    });
  };
  api.destroy = Delete<typename D::Recording>;
  return api;
}

template <typename D>
tn_timestamp_api MakeTimestampApi() {
  tn_timestamp_api api{};
  api.size = sizeof api;
  api.stamp = [](tn_context* context, void* queue) {
    return Guard(context, [&] { QueueOf<D>(context, queue).Stamp(); });
  };
  api.collect = [](tn_context* context, void* queue, uint64_t* nanoseconds, uint64_t count) {
    return Guard(context, [&] {
      QueueOf<D>(context, queue).CollectStamps(std::span<uint64_t>(nanoseconds, count));
    });
  };
  return api;
}

template <typename D>
const void* GetExtension([[maybe_unused]] tn_context* context, [[maybe_unused]] const char* name,
                         [[maybe_unused]] uint32_t version) {
  if constexpr (requires { typename D::Recording; }) {
    static const tn_replay_api kReplay = MakeReplayApi<D>();
    if (std::string_view(name) == TN_REPLAY_EXTENSION && version == 1) return &kReplay;
  }
  if constexpr (requires(const D& device) { device.has_timestamps(); }) {
    static const tn_timestamp_api kTimestamps = MakeTimestampApi<D>();
    if (std::string_view(name) == TN_TIMESTAMP_EXTENSION && version == 1 &&
        DeviceOf<D>(context).has_timestamps()) {
      return &kTimestamps;
    }
  }
  return nullptr;
}

template <typename D>
void FillDeviceCallbacks(tn_backend& backend) {
  backend.list_devices = [](tn_context* context) {
    return Guard(context, [&] {
      DeviceList list(context);
      D::List(list);
    });
  };
  backend.open_device = [](tn_context* context, uint32_t index, void** device) {
    return Guard(context, [&] { *device = new D(Context(context), index); });
  };
  backend.close_device = [](tn_context* context) { delete static_cast<D*>(context->device); };
  backend.get_extension = GetExtension<D>;
  if constexpr (requires(D& device) { device.Allocate(uint64_t{1}); }) {
    static const tn_memory_api kMemory = MakeMemoryApi<D>();
    backend.memory = &kMemory;
  }
  if constexpr (HasQueue<D>) {
    static const tn_queue_api kQueues = MakeQueueApi<D>();
    backend.queues = &kQueues;
  }
}

}  // namespace internal
}  // namespace tenon::sdk

#endif  // TENON_SDK_DEVICE_HPP_
