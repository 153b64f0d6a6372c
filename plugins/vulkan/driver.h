// The Vulkan loader, its errors and its devices.
#ifndef TENON_PLUGINS_VULKAN_DRIVER_H_
#define TENON_PLUGINS_VULKAN_DRIVER_H_

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plugins/gpu/limits.h"
#include "plugins/vulkan/spirv.h"

namespace tenon::vulkan {

// clang-format off
#define TENON_VULKAN_FUNCTIONS(F)                                                                 \
  F(AllocateCommandBuffers) F(AllocateDescriptorSets) F(AllocateMemory) F(BeginCommandBuffer)     \
  F(BindBufferMemory) F(CmdBindDescriptorSets) F(CmdBindPipeline) F(CmdCopyBuffer) F(CmdDispatch) \
  F(CmdPipelineBarrier) F(CmdPushConstants) F(CmdResetQueryPool) F(CmdWriteTimestamp)             \
  F(CreateBuffer) F(CreateCommandPool) F(CreateComputePipelines) F(CreateDescriptorPool)          \
  F(CreateDescriptorSetLayout) F(CreateDevice) F(CreateFence) F(CreateInstance)                   \
  F(CreatePipelineCache) F(CreatePipelineLayout) F(CreateQueryPool) F(CreateShaderModule)         \
  F(DestroyBuffer) F(DestroyCommandPool) F(DestroyDescriptorPool) F(DestroyDescriptorSetLayout)   \
  F(DestroyDevice) F(DestroyFence) F(DestroyPipeline) F(DestroyPipelineCache)                     \
  F(DestroyPipelineLayout) F(DestroyQueryPool) F(DestroyShaderModule) F(EndCommandBuffer)         \
  F(EnumeratePhysicalDevices) F(FreeMemory) F(GetBufferMemoryRequirements) F(GetDeviceQueue)      \
  F(GetFenceStatus) F(GetPhysicalDeviceFeatures) F(GetPhysicalDeviceMemoryProperties)             \
  F(GetPhysicalDeviceProperties) F(GetPhysicalDeviceProperties2)                                  \
  F(GetPhysicalDeviceQueueFamilyProperties) F(GetPipelineCacheData) F(GetQueryPoolResults)        \
  F(MapMemory) F(QueueSubmit) F(ResetCommandPool) F(ResetFences) F(UpdateDescriptorSets)          \
  F(WaitForFences) F(EnumerateDeviceExtensionProperties) F(GetPhysicalDeviceFeatures2)            \
  F(GetInstanceProcAddr)
// clang-format on

struct Functions {
#define TENON_DECLARE(name) PFN_vk##name name;
  TENON_VULKAN_FUNCTIONS(TENON_DECLARE)
#undef TENON_DECLARE
};

// Throws TN_NOT_FOUND if there is no loader.
const Functions& vk();

// Throws unless `result` is success. `call` names the function that gave it.
void Check(VkResult result, const char* call);

// The SPIR-V of a module, or nothing if it was not built.
std::string_view Embedded(std::string_view name);

// An object of a VkDevice.
template <typename Handle>
class Owned {
 public:
  using Destroy = void (*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  Owned(VkDevice device, Handle handle, Destroy destroy)
      : device_(device), handle_(handle), destroy_(destroy) {}
  template <typename Create, typename Info>
  Owned(VkDevice device, const char* call, Create create, Destroy destroy, const Info& info)
      : device_(device), destroy_(destroy) {
    Check(create(device, &info, nullptr, &handle_), call);
  }
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  Owned& operator=(Owned&& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
    return *this;
  }
  ~Owned() {
    if (handle_ != VK_NULL_HANDLE) destroy_(device_, handle_, nullptr);
  }

  const Handle& get() const { return handle_; }

 private:
  VkDevice device_ = VK_NULL_HANDLE;
  Handle handle_ = VK_NULL_HANDLE;
  Destroy destroy_ = nullptr;
};

// An Owned<VkFence>, for example, from the members of its VkFenceCreateInfo.
#define TENON_VK_CREATE(Type, device, ...)                                         \
  Owned<Vk##Type>(device, "vkCreate" #Type, vk().Create##Type, vk().Destroy##Type, \
                  Vk##Type##CreateInfo{__VA_ARGS__})

struct Adapter {
  VkPhysicalDevice device;
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceMemoryProperties memory;
  uint32_t queue_family;
  uint32_t timestamp_bits;
  std::string driver_version;
  uint64_t memory_bytes;
  std::vector<const char*> extensions;     // To be enabled.
  std::vector<uint32_t> preserved_widths;  // Of the floats whose special values it can preserve.
  // Whether it runs extended modules: it has 16-bit storage, f16, and arithmetic in subgroups.
  bool has_extended;
  // With which its own conversions of f16 are exact. Empty if it cannot promise that.
  std::vector<FloatMode> exact_half_modes;
  bool has_integer_dot;  // Even one that is slow.
  gpu::Limits limits;
};

// The usable devices of all drivers, best first. Throws TN_NOT_FOUND, with why, if there are none.
const std::vector<Adapter>& Adapters();

}  // namespace tenon::vulkan

#endif  // TENON_PLUGINS_VULKAN_DRIVER_H_
