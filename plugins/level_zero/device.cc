#include "device.h"

#include <cstring>
#include <optional>

#include "layer_types.h"

namespace tenon::level_zero {
namespace {

constexpr uint32_t kAlignment = 64;
constexpr size_t kPage = 4096;

Owned<ze_context_handle_t> NewContext(const Npu& npu) {
  const ze_context_desc_t descriptor = {ZE_STRUCTURE_TYPE_CONTEXT_DESC};
  return Own("opening the NPU", Loader().zeContextDestroy, Loader().zeContextCreate, npu.driver,
             &descriptor);
}

Owned<ze_command_queue_handle_t> NewQueue(const Device& device) {
  ze_command_queue_desc_t descriptor = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
  descriptor.ordinal = device.npu().queue_group;
  descriptor.mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
  return Own("creating a queue", Loader().zeCommandQueueDestroy, Loader().zeCommandQueueCreate,
             device.context(), device.npu().device, &descriptor);
}

Owned<ze_fence_handle_t> NewFence(ze_command_queue_handle_t queue) {
  const ze_fence_desc_t descriptor = {ZE_STRUCTURE_TYPE_FENCE_DESC};
  return Own("creating a fence", Loader().zeFenceDestroy, Loader().zeFenceCreate, queue,
             &descriptor);
}

std::string SupportedLayers(const Device& device, const Ir& network) {
  constexpr char kWhat[] = "asking which layers the NPU supports";
  const Npu& npu = device.npu();
  const std::string packed = network.Pack(npu.compiler.compiler);
  const zegraph::Descriptor descriptor = {.format = zegraph::kOpenVinoIr,
                                          .size = packed.size(),
                                          .data = packed.data(),
                                          .build_flags = ""};
  const auto query = Own(kWhat, npu.graphs->destroy_query, npu.graphs->create_query,
                         device.context(), npu.device, &descriptor);
  size_t size = 0;
  Check(npu.graphs->get_supported_layers(query.get(), &size, nullptr), kWhat);
  std::string names(size, '\0');
  Check(npu.graphs->get_supported_layers(query.get(), &size, names.data()), kWhat);
  return names;
}

}  // namespace

void Device::List(sdk::DeviceList& list) {
  for (const Npu& npu : Npus()) {
    tn_device_info info{};
    // Level Zero has no property that tells a model of a device from the device.
    const bool software = npu.name.find("Simulat") != std::string::npos;
    info.flags = TN_DEVICE_HALF_PRECISION | (software ? TN_DEVICE_SOFTWARE : 0);
    info.name = npu.name.c_str();
    info.driver_version = npu.driver_version.c_str();
    info.kind = TN_DEVICE_NPU;
    info.alignment = kAlignment;
    info.max_buffer_bytes = npu.largest_allocation;
    list.Add(info);
  }
}

Device::Device(const sdk::Context& /*context*/, uint32_t index)
    : npu_(Npus().at(index)), context_(NewContext(npu_)) {}

sdk::Allocation Device::Allocate(uint64_t bytes) {
  const ze_host_mem_alloc_desc_t descriptor = {ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
  void* memory = nullptr;
  const ze_result_t result = Loader().zeMemAllocHost(context(), &descriptor, bytes, kPage, &memory);
  Check(result == ZE_RESULT_ERROR_UNSUPPORTED_SIZE ? ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY : result,
        "allocating a buffer");
  return {memory, memory};
}

void Device::Release(void* handle) { Loader().zeMemFree(context(), handle); }

Owned<ze_command_list_handle_t> Device::NewCommandList() const {
  ze_command_list_desc_t descriptor = {ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC};
  descriptor.commandQueueGroupOrdinal = npu_.queue_group;
  return Own("creating a command list", Loader().zeCommandListDestroy, Loader().zeCommandListCreate,
             context(), npu_.device, &descriptor);
}

bool Device::Compiles(const sdk::Context& context, std::string_view layer_type) {
  const std::lock_guard lock(mutex_);
  if (!layer_types_) {
    const Ir probe = ProbeNetwork(npu_.compiler.newest_opset);
    try {
      layer_types_ = SupportedLayers(*this, probe);
    } catch (const sdk::Error& error) {
      if (error.code() != TN_INTERNAL) throw;
      // Compiling will still tell, only later.
      context.Log(TN_LOG_WARNING, error.what());
      layer_types_ = "";
    }
  }
  if (layer_types_->empty()) return FindLayerType(layer_type).opset <= npu_.compiler.newest_opset;
  return layer_types_->find("<" + std::string(layer_type) + ">") != std::string::npos;
}

// A queue's state. Its events share it, and may be waited for on other threads.
class Device::Timeline {
 public:
  explicit Timeline(const Device& device)
      : queue_(NewQueue(device)), fence_(NewFence(queue_.get())) {}

  void Submit(const Submission& submission) {
    Guarded([&] {
      Drain();
      for (const IndexCheck& check : submission.checks_before) check.Run();
      checks_.assign(submission.checks_after.begin(), submission.checks_after.end());
      ze_command_list_handle_t list = submission.list.get();
      Check(Loader().zeCommandQueueExecuteCommandLists(queue_.get(), 1, &list, fence_.get()),
            "submitting a graph");
      ++submitted_;
    });
  }

  void Copy(void* to, const void* from, size_t bytes) {
    Guarded([&] {
      if (finished_ < submitted_) {
        copies_.push_back({to, from, bytes});
      } else {
        std::memcpy(to, from, bytes);
      }
    });
  }

  // Stands for all that has been enqueued.
  uint64_t position() {
    const std::lock_guard lock(mutex_);
    return failure_ ? UINT64_MAX : submitted_;
  }

  void WaitUntil(uint64_t position) {
    {
      const std::lock_guard lock(mutex_);
      if (finished_ >= position) return;
    }
    Guarded([&] {
      if (finished_ < position) Drain();
    });
  }

  // Fails as `error` says, once the work in flight is done.
  void Fail(const sdk::Error& error) {
    Guarded([&] {
      Drain();
      throw error;
    });
  }

 private:
  struct PendingCopy {
    void* to;
    const void* from;
    size_t bytes;
  };

  // Runs `step` unless the queue has failed, and makes its failure the queue's.
  template <typename Step>
  void Guarded(const Step& step) {
    const std::lock_guard lock(mutex_);
    if (failure_) throw sdk::Error(*failure_);
    try {
      step();
    } catch (const sdk::Error& error) {
      failure_ = error;
      throw;
    }
  }

  void Drain() {
    if (finished_ == submitted_) return;
    const ze_result_t result = Loader().zeFenceHostSynchronize(fence_.get(), UINT64_MAX);
    // Intel's driver says this when the kernel fails the wait. The graph may still be running.
    Check(result == ZE_RESULT_NOT_READY ? ZE_RESULT_ERROR_DEVICE_LOST : result, "running a graph");
    Check(Loader().zeFenceReset(fence_.get()), "resetting a fence");
    for (const IndexCheck& check : checks_) check.Run();
    for (const PendingCopy& copy : copies_) std::memcpy(copy.to, copy.from, copy.bytes);
    copies_.clear();
    finished_ = submitted_;
  }

  Owned<ze_command_queue_handle_t> queue_;
  Owned<ze_fence_handle_t> fence_;
  std::mutex mutex_;
  uint64_t submitted_ = 0;
  uint64_t finished_ = 0;
  // These two follow the submission in flight.
  std::vector<IndexCheck> checks_;
  std::vector<PendingCopy> copies_;
  std::optional<sdk::Error> failure_;
};

void Device::Event::Wait() {
  if (timeline_ != nullptr) timeline_->WaitUntil(position_);
}

Device::Queue::Queue(Device& device) : timeline_(std::make_shared<Timeline>(device)) {}

void Device::Queue::Submit(const Submission& submission) { timeline_->Submit(submission); }

void Device::Queue::Write(const tn_buffer& to, const void* from) {
  timeline_->Copy(Address(to), from, to.bytes);
}

void Device::Queue::Read(void* to, const tn_buffer& from) {
  timeline_->Copy(to, Address(from), from.bytes);
}

void Device::Queue::Finish() { timeline_->WaitUntil(timeline_->position()); }

void Device::Queue::Record(Event& event) {
  event.timeline_ = timeline_;
  event.position_ = timeline_->position();
}

void Device::Queue::WaitFor(Event& event) {
  try {
    event.Wait();
  } catch (const sdk::Error& error) {
    timeline_->Fail(error);
  }
}

}  // namespace tenon::level_zero
