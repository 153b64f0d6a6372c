// An open NPU: its memory, queues and events.
#ifndef TENON_PLUGINS_LEVEL_ZERO_DEVICE_H_
#define TENON_PLUGINS_LEVEL_ZERO_DEVICE_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "index_check.h"
#include "loader.h"
#include "tenon/sdk/device.hpp"

namespace tenon::level_zero {

// One run of a graph.
struct Submission {
  Owned<ze_command_list_handle_t> list;  // Closed.
  std::vector<IndexCheck> checks_before;
  std::vector<IndexCheck> checks_after;
};

class Device {
 public:
  class Event;
  class Queue;

  static void List(sdk::DeviceList& list);
  Device(const sdk::Context& context, uint32_t index);

  // The NPU shares the host's memory, so all of it is mapped, and a handle is its address.
  sdk::Allocation Allocate(uint64_t bytes);
  void Release(void* handle);
  static char* Address(const tn_buffer& buffer) {
    return static_cast<char*>(buffer.handle) + buffer.offset;
  }

  const Npu& npu() const { return npu_; }
  ze_context_handle_t context() const { return context_.get(); }
  Owned<ze_command_list_handle_t> NewCommandList() const;
  // Whether the driver's compiler takes layers of this type. The first call asks it about all.
  bool Compiles(const sdk::Context& context, std::string_view layer_type);

 private:
  class Timeline;

  const Npu& npu_;
  Owned<ze_context_handle_t> context_;
  std::mutex mutex_;
  std::optional<std::string> layer_types_;  // As "<a><b>". Empty if the driver would not say.
};

class Device::Event {
 public:
  explicit Event(Device& /*device*/) {}
  void Wait();

 private:
  friend class Queue;
  std::shared_ptr<Timeline> timeline_;
  uint64_t position_ = 0;
};

// Level Zero starts submissions in order but lets them overlap, so a queue keeps only one in
// flight: the next waits for its fence first. Copies that follow it are made when someone waits.
class Device::Queue {
 public:
  explicit Queue(Device& device);

  // The submission must live until the work is done.
  void Submit(const Submission& submission);
  void Write(const tn_buffer& to, const void* from);
  void Read(void* to, const tn_buffer& from);
  void Finish();
  void Record(Event& event);
  void WaitFor(Event& event);

 private:
  std::shared_ptr<Timeline> timeline_;
};

}  // namespace tenon::level_zero

#endif  // TENON_PLUGINS_LEVEL_ZERO_DEVICE_H_
