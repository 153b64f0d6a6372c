// A device with memory of its own, and queues on which work runs after the call has returned.
// This file maps what Tenon asks for onto the driver.
#include <cstdint>
#include <string>

#include "driver.h"
#include "ops.h"
#include "tenon/sdk.hpp"

namespace plugin {
namespace {

void* AddressOf(const tn_buffer& buffer) { return driver::Address(buffer.handle, buffer.offset); }
void* AddressOf(const sdk::Arg& arg) { return arg ? AddressOf(arg.buffer()) : nullptr; }

// The SDK finds these members by their names: see tenon/sdk/device.hpp.
class Device {
 public:
  // If there is no hardware, throw sdk::Error(TN_NOT_FOUND, what_to_install).
  static void List(sdk::DeviceList& list) {
    tn_device_info info{};
    info.flags = TN_DEVICE_SOFTWARE;
    info.name = "my_plugin on a simulated accelerator";
    info.kind = TN_DEVICE_GPU;
    info.alignment = driver::kAlignment;
    list.Add(info);
  }

  // Opens the device that List added as number `index`.
  Device(const sdk::Context& /*context*/, uint32_t /*index*/) {}

  sdk::Allocation Allocate(uint64_t bytes) {
    void* handle = driver::Allocate(bytes);
    if (handle == nullptr) {
      throw sdk::Error(TN_OUT_OF_MEMORY, "no room for " + std::to_string(bytes) + " bytes");
    }
    return {handle};
  }
  void Release(void* handle) { driver::Free(handle); }

  // With events, Tenon can give other devices work while this one is busy.
  struct Event {
    explicit Event(Device& /*device*/) {}
    void Wait() const { fence.queue->Wait(fence.position); }

    driver::Fence fence;
  };

  // Each executor has its own.
  class Queue {
   public:
    explicit Queue(Device& /*device*/) {}

    void Write(const tn_buffer& to, const void* from) {
      queue_.Submit(driver::Copy{AddressOf(to), from, to.bytes});
    }
    void Read(void* to, const tn_buffer& from) {
      queue_.Submit(driver::Copy{to, AddressOf(from), from.bytes});
    }
    void Launch(const Routine& routine, const Operands& operands) {
      queue_.Submit(driver::Launch{&routine, &operands});
    }
    void Record(Event& event) { event.fence = queue_.End(); }
    void WaitFor(Event& event) { queue_.Submit(event.fence); }
    void Finish() { queue_.Wait(queue_.End().position); }

   private:
    driver::Queue queue_;
  };
};

// Serves every op. Tenon keeps a routine and its operands until the work that uses them is done.
class Kernel {
 public:
  // When the node's shapes are new. This is the place to compile or pick the device's code.
  Routine Prepare(sdk::Preparing& preparing) const { return PrepareRoutine(preparing.node()); }

  // When its tensors have moved. This is the place to make descriptors or command lists.
  Operands Bind(const sdk::Call& call, const Routine& /*routine*/) const {
    Operands operands;
    for (size_t i = 0; i < call.num_inputs(); ++i) {
      operands.inputs.push_back(AddressOf(call.input(i)));
    }
    for (size_t i = 0; i < call.num_outputs(); ++i) {
      operands.outputs.push_back(AddressOf(call.output(i)));
    }
    return operands;
  }

  // In every run. It only enqueues.
  void Launch(const sdk::Call& call, const Routine& routine, Operands& operands) const {
    call.queue<Device::Queue>().Launch(routine, operands);
  }
};

void Register(sdk::Registry& registry) {
  registry.Device<Device>();
  for (const Op& op : Ops()) registry.Claim<Kernel>(op.name, op.dtypes, nullptr, op.accept);
}

}  // namespace
}  // namespace plugin

TENON_PLUGIN("my_plugin", "Your company", "0.1.0", TN_PLUGIN_REENTRANT, plugin::Register)
