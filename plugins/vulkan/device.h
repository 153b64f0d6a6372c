// An open Vulkan device, as plugins/gpu/backend.h asks for it. Its queues are in
// queue.h.
#ifndef TENON_PLUGINS_VULKAN_DEVICE_H_
#define TENON_PLUGINS_VULKAN_DEVICE_H_

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plugins/gpu/driver.h"
#include "plugins/vulkan/driver.h"
#include "tenon/sdk/device.hpp"

namespace tenon::vulkan {

// One allocation of the driver's, which lasts as long as the buffers in it.
struct Slab {
  std::shared_ptr<int> census;  // Shared by all of a device's, to count them.
  Owned<VkDeviceMemory> memory;
  char* mapped = nullptr;
  uint64_t bytes = 0;
  uint64_t used = 0;
};

// What a tn_buffer's handle points to.
struct Buffer {
  std::shared_ptr<Slab> slab;
  Owned<VkBuffer> buffer;
  uint64_t bytes = 0;
  char* mapped = nullptr;
};

class Device {
 public:
  static constexpr const char* kProductOp = "vulkan.Product";
  static constexpr const char* kChainOp = "vulkan.Chain";

  class Pipeline {
   public:
    Pipeline(const Device& device, const gpu::Variant& variant,
             std::optional<std::string_view> cache_data);
    std::string Serialize() { return std::move(cache_data_); }
    VkPipeline get() const { return pipeline_.get(); }

   private:
    Owned<VkPipeline> pipeline_;
    std::string cache_data_;  // Only of one that was compiled.
  };

  // A descriptor set, with room for a dispatch's parameters.
  struct Descriptors {
    VkDescriptorSet set;
    const Buffer* parameters;
    uint64_t offset;
  };

  class Binding {
   public:
    Binding(Device& device, const Pipeline& pipeline, const gpu::Dispatch& dispatch,
            const gpu::Buffers& buffers);
    ~Binding();
    Binding(const Binding&) = delete;
    Binding& operator=(const Binding&) = delete;

    const gpu::Buffers& buffers() const { return buffers_; }
    int64_t work() const { return work_; }
    void Record(VkCommandBuffer commands) const;

   private:
    Device& device_;
    VkPipeline pipeline_;
    int64_t first_group_;
    int64_t end_group_;
    int64_t work_;
    gpu::Buffers buffers_;
    Descriptors descriptors_;
  };

  class Queue;
  class Event;
  class Recording;

  static void List(sdk::DeviceList& list);
  Device(const sdk::Context& context, uint32_t index);

  const gpu::Limits& limits() const { return limits_; }
  gpu::CheckTable& checks() { return checks_; }
  bool has_timestamps() const { return adapter_.timestamp_bits > 0; }
  sdk::Allocation Allocate(uint64_t bytes);
  void Release(void* handle);
  std::shared_ptr<const Pipeline> Compile(const sdk::Context& context,
                                          const gpu::Dispatch& dispatch);

  VkDevice get() const { return device_.get(); }
  const Adapter& adapter() const { return adapter_; }
  // Memory that both the host and the device reach, always mapped.
  Buffer MakeHostBuffer(uint64_t bytes);
  // All of the plugin's queues share one of the driver's, so work runs in the order of submission.
  void Submit(std::span<const VkCommandBuffer> commands, VkFence fence);

 private:
  struct Destroyer {
    void operator()(VkDevice device) const { vk().DestroyDevice(device, nullptr); }
  };
  // The option `features`.
  enum class Features { kAuto, kNone, kAll };
  struct DescriptorBlock {
    Buffer parameters;
    Owned<VkDescriptorPool> pool;
  };

  Buffer MakeBuffer(uint64_t bytes, std::span<const VkMemoryPropertyFlags> choices);
  std::shared_ptr<Slab> MakeSlab(uint64_t bytes, uint32_t type, bool maps) const;
  void Place(Buffer& buffer, const VkMemoryRequirements& needs, uint32_t type, bool maps);
  Descriptors TakeDescriptors();

  const Adapter& adapter_;
  Features features_;
  gpu::Limits limits_;
  int64_t max_groups_;
  bool maps_memory_;
  std::unique_ptr<VkDevice_T, Destroyer> device_;
  Owned<VkDescriptorSetLayout> set_layout_;
  Owned<VkPipelineLayout> pipeline_layout_;
  gpu::PipelineTable<Pipeline> pipelines_;
  gpu::CheckTable checks_;

  std::mutex queue_mutex_;
  VkQueue queue_ = VK_NULL_HANDLE;

  std::mutex slabs_mutex_;
  std::shared_ptr<int> census_ = std::make_shared<int>();
  // For each memory type, one that is not mapped and one that is.
  std::array<std::array<std::weak_ptr<Slab>, 2>, VK_MAX_MEMORY_TYPES> filling_;

  std::mutex descriptors_mutex_;
  std::vector<std::unique_ptr<DescriptorBlock>> descriptor_blocks_;
  std::vector<Descriptors> free_descriptors_;
};

}  // namespace tenon::vulkan

#endif  // TENON_PLUGINS_VULKAN_DEVICE_H_
