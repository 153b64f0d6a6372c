// One command queue of one device. It wraps the plugin's queue, and remembers whether work is
// outstanding, so that the host waits only when it must.
#ifndef TENON_CORE_RUNTIME_MEMORY_QUEUE_H_
#define TENON_CORE_RUNTIME_MEMORY_QUEUE_H_

#include <memory>
#include <vector>

#include "core/runtime/memory/memory.h"

namespace tenon::core {

// For one thread at a time. It serves devices without queues too.
class Queue {
 public:
  Queue(std::shared_ptr<Device> device, const Environment& environment)
      : device_(std::move(device)), environment_(environment), context_(*device_, environment) {}
  ~Queue() { Close(); }

  // Before any work. Does nothing if it is open.
  Status Open();
  // Waits, destroys the queue, and forgets a failure.
  void Close();

  const Device& device() const { return *device_; }
  DeviceContext& context() { return context_; }
  void* handle() const { return handle_; }

  // Call it before anything is enqueued.
  void MarkBusy() { busy_ = open_; }
  // Calls one of the device's callbacks, and names the device in a failure.
  Status Call(auto callback, auto... arguments) {
    return device_->Note(context_.Call(callback, arguments...));
  }
  // The same, for a callback that takes the queue first and adds work to it.
  Status Enqueue(auto callback, auto... arguments) {
    MarkBusy();
    return Call(callback, handle_, arguments...);
  }
  // Whether the device may still be reading host memory.
  bool is_uploading() const { return uploading_; }

  // These may return before the copy is done.
  Status Write(const Memory& to, uint64_t offset, uint64_t bytes, const void* from);
  Status Read(void* to, const Memory& from, uint64_t offset, uint64_t bytes);

  // Waits for all work. A failure is returned again until Close.
  Status Finish();
  // The same, for a caller that is giving up.
  void Drain() noexcept;
  // Notes the work so far under a small number, which is free again once it has been awaited.
  Status Mark(size_t number);
  Status Await(size_t number);

  // Calls `enqueue`. If there is a timeline, puts that work on it as the event that `describe`
  // gives, by the device's clock if it has one.
  Status Timed(const auto& describe, const auto& enqueue) {
    if (environment_.trace == nullptr) return enqueue();
    TN_RETURN_IF_ERROR(BeginTimed(describe()));
    TN_RETURN_IF_ERROR(enqueue());
    return EndTimed();
  }

 private:
  Status BeginTimed(Trace::Event event);
  Status EndTimed();
  Status CollectTimes();

  std::shared_ptr<Device> device_;
  const Environment& environment_;
  DeviceContext context_;
  void* handle_ = nullptr;
  bool open_ = false;  // Never, without queues.
  bool busy_ = false;
  bool uploading_ = false;
  Status failure_;
  std::vector<void*> events_;
  std::vector<Trace::Event> timed_;
};

// The value in the host's space: itself, or a copy that is charged to nobody.
StatusOr<RuntimeValue> CopyToHost(const RuntimeValue& value);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_MEMORY_QUEUE_H_
