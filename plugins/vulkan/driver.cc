#include "plugins/vulkan/driver.h"

#include <algorithm>
#include <string_view>

#include "tenon/sdk/gpu/driver.hpp"

namespace tenon::vulkan {
namespace {

constexpr std::string_view kNoDevice =
    "no Vulkan driver has a device: install your GPU's driver, or mesa-vulkan-drivers for a "
    "software one";

struct KnownError {
  VkResult result;
  int32_t code;
  const char* meaning;
};

constexpr KnownError kErrors[] = {
    {VK_ERROR_OUT_OF_DEVICE_MEMORY, TN_OUT_OF_MEMORY, "the device is out of memory"},
    {VK_ERROR_OUT_OF_HOST_MEMORY, TN_OUT_OF_MEMORY, "the driver is out of host memory"},
    {VK_ERROR_OUT_OF_POOL_MEMORY, TN_OUT_OF_MEMORY, "the driver is out of descriptors"},
    {VK_ERROR_TOO_MANY_OBJECTS, TN_OUT_OF_MEMORY, "the driver allows no more objects"},
    {VK_ERROR_MEMORY_MAP_FAILED, TN_OUT_OF_MEMORY, "the driver cannot map more memory"},
    {VK_ERROR_DEVICE_LOST, TN_DEVICE_LOST, "the device was lost"},
};

// A family without graphics is not held up by the display's work.
void ChooseQueueFamily(Adapter& adapter) {
  uint32_t count = 0;
  vk().GetPhysicalDeviceQueueFamilyProperties(adapter.device, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vk().GetPhysicalDeviceQueueFamilyProperties(adapter.device, &count, families.data());
  for (const VkQueueFlags unwanted : {VkQueueFlags{VK_QUEUE_GRAPHICS_BIT}, VkQueueFlags{0}}) {
    for (uint32_t i = 0; i < count; ++i) {
      if ((families[i].queueFlags & (VK_QUEUE_COMPUTE_BIT | unwanted)) != VK_QUEUE_COMPUTE_BIT)
        continue;
      adapter.queue_family = i;
      adapter.timestamp_bits = families[i].timestampValidBits;
      return;
    }
  }
  sdk::Decline("it has no compute queue");
}

sdk::gpu::Limits LimitsOf(const Adapter& adapter) {
  VkPhysicalDeviceSubgroupProperties subgroups{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  VkPhysicalDeviceMaintenance3Properties allocations{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES, &subgroups};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &allocations};
  vk().GetPhysicalDeviceProperties2(adapter.device, &all);
  VkPhysicalDeviceFeatures features{};
  vk().GetPhysicalDeviceFeatures(adapter.device, &features);
  const VkPhysicalDeviceLimits& given = adapter.properties.limits;
  if (given.maxPerStageDescriptorStorageBuffers < sdk::gpu::kSlots) {
    sdk::Decline("it binds fewer than " + std::to_string(sdk::gpu::kSlots) + " storage buffers");
  }

  sdk::gpu::Limits limits;
  limits.is_cpu = adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  limits.has_i64 = features.shaderInt64 != 0;
  limits.has_f64 = features.shaderFloat64 != 0;
  // Core Vulkan does not count them. They only weigh large tiles against many.
  limits.compute_units =
      adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 40 : 8;
  limits.max_group_size =
      std::min(given.maxComputeWorkGroupInvocations, given.maxComputeWorkGroupSize[0]);
  limits.max_local_bytes = given.maxComputeSharedMemorySize;
  limits.max_buffer_bytes = static_cast<int64_t>(
      std::min<uint64_t>(given.maxStorageBufferRange, allocations.maxMemoryAllocationSize));
  limits.alignment =
      std::max<int64_t>(static_cast<int64_t>(given.minStorageBufferOffsetAlignment), 16);
  // This driver silently ends all of a thread's loops after 65535 rounds between them.
  if (std::string_view(adapter.properties.deviceName).starts_with("llvmpipe")) {
    limits.max_iterations = 60000;
  }
  limits.direct = {.threads = static_cast<int>(std::clamp(subgroups.subgroupSize, 1U, 16U)),
                   .vector_width = 4,
                   .vectors = 2,
                   .rows = 8,
                   .reads_quads = true};
  return limits;
}

Adapter Describe(VkPhysicalDevice device) {
  Adapter adapter{device};
  vk().GetPhysicalDeviceProperties(device, &adapter.properties);
  const VkPhysicalDeviceProperties& properties = adapter.properties;
  if (properties.apiVersion < VK_API_VERSION_1_1) sdk::Decline("it has only Vulkan 1.0");
  ChooseQueueFamily(adapter);
  vk().GetPhysicalDeviceMemoryProperties(device, &adapter.memory);
  for (uint32_t i = 0; i < adapter.memory.memoryHeapCount; ++i) {
    const VkMemoryHeap& heap = adapter.memory.memoryHeaps[i];
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) == 0) continue;
    adapter.memory_bytes = std::max(adapter.memory_bytes, heap.size);
  }
  // How the driver's own number splits is up to each vendor.
  adapter.driver_version = "Vulkan " + std::to_string(VK_VERSION_MAJOR(properties.apiVersion)) +
                           "." + std::to_string(VK_VERSION_MINOR(properties.apiVersion)) + "." +
                           std::to_string(VK_VERSION_PATCH(properties.apiVersion)) + ", driver " +
                           std::to_string(properties.driverVersion);
  adapter.limits = LimitsOf(adapter);
  return adapter;
}

// Never destroyed, like the list that is made from it: devices may be closed at any time.
VkInstance Instance() {
  static auto* const kInstance = [] {
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                        .pEngineName = "Tenon",
                                        .apiVersion = VK_API_VERSION_1_1};
    const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                    .pApplicationInfo = &application};
    VkInstance instance = VK_NULL_HANDLE;
    const VkResult result = vk().CreateInstance(&info, nullptr, &instance);
    if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
      throw sdk::Error(TN_NOT_FOUND, std::string(kNoDevice));
    Check(result, "vkCreateInstance");
    return instance;
  }();
  return kInstance;
}

std::vector<Adapter> FindAdapters() {
  uint32_t count = 0;
  if (vk().EnumeratePhysicalDevices(Instance(), &count, nullptr) < 0) count = 0;
  std::vector<VkPhysicalDevice> devices(count);
  if (count > 0 && vk().EnumeratePhysicalDevices(Instance(), &count, devices.data()) < 0) count = 0;
  devices.resize(count);
  const auto rank = [](const Adapter& adapter) {
    switch (adapter.properties.deviceType) {
      case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 0;
      case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return 1;
      case VK_PHYSICAL_DEVICE_TYPE_CPU: return 3;
      default: return 2;
    }
  };
  return sdk::gpu::DescribeUsable(devices, Describe, rank, std::string(kNoDevice));
}

}  // namespace

const Functions& vk() {
  static const Functions kFunctions = [] {
    const sdk::gpu::SharedLibrary loader("TENON_VULKAN_LOADER", "libvulkan.so.1",
                                         "install the Vulkan loader (libvulkan1)");
    Functions functions{};
#define TENON_FIND(name) loader.Find("vk" #name, functions.name);
    TENON_VULKAN_FUNCTIONS(TENON_FIND)
#undef TENON_FIND
    return functions;
  }();
  return kFunctions;
}

void Check(VkResult result, const char* call) {
  if (result == VK_SUCCESS) return;
  const std::string what = std::string(call) + " gave VkResult " + std::to_string(result);
  for (const KnownError& error : kErrors) {
    if (error.result == result) throw sdk::Error(error.code, error.meaning + (" (" + what + ")"));
  }
  throw sdk::Error(TN_INTERNAL, what);
}

const std::vector<Adapter>& Adapters() {
  static const auto* const kAdapters = new std::vector<Adapter>(FindAdapters());
  return *kAdapters;
}

}  // namespace tenon::vulkan
