#include "plugins/vulkan/driver.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "plugins/gpu/driver.h"
#include "plugins/vulkan/matrices.h"

namespace tenon::vulkan {
namespace {

constexpr std::string_view kNoDevice =
    "no Vulkan driver has a device: install your GPU's driver, or mesa-vulkan-drivers for a "
    "software one";

constexpr gpu::KnownError kErrors[] = {
    {VK_ERROR_OUT_OF_DEVICE_MEMORY, TN_OUT_OF_MEMORY, "the device is out of memory"},
    {VK_ERROR_OUT_OF_HOST_MEMORY, TN_OUT_OF_MEMORY, "the driver is out of host memory"},
    {VK_ERROR_OUT_OF_POOL_MEMORY, TN_OUT_OF_MEMORY, "the driver is out of descriptors"},
    {VK_ERROR_FRAGMENTED_POOL, TN_OUT_OF_MEMORY, "the driver is out of descriptors"},
    {VK_ERROR_TOO_MANY_OBJECTS, TN_OUT_OF_MEMORY, "the driver allows no more objects"},
    {VK_ERROR_MEMORY_MAP_FAILED, TN_OUT_OF_MEMORY, "the driver cannot map more memory"},
    {VK_ERROR_DEVICE_LOST, TN_DEVICE_LOST, "the device was lost"},
};

// What a function of the form (&count, items) lists. VK_INCOMPLETE means that the list has grown.
template <typename T, typename Function>
std::vector<T> Enumerate(const char* call, const Function& function) {
  while (true) {
    uint32_t count = 0;
    Check(function(&count, nullptr), call);
    if (count == 0) return {};
    std::vector<T> items(count);
    const VkResult result = function(&count, items.data());
    if (result == VK_INCOMPLETE) continue;
    Check(result, call);
    items.resize(count);
    return items;
  }
}

bool HasExtension(VkPhysicalDevice device, std::string_view name) {
  const auto extensions = Enumerate<VkExtensionProperties>(
      "vkEnumerateDeviceExtensionProperties", [&](uint32_t* count, VkExtensionProperties* items) {
        return vk().EnumerateDeviceExtensionProperties(device, nullptr, count, items);
      });
  return std::any_of(extensions.begin(), extensions.end(),
                     [&](const VkExtensionProperties& each) { return each.extensionName == name; });
}

template <typename Properties>
Properties Query(VkPhysicalDevice device, VkStructureType type) {
  Properties properties{type};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &properties};
  vk().GetPhysicalDeviceProperties2(device, &all);
  return properties;
}

template <typename Features>
Features QueryFeatures(VkPhysicalDevice device, VkStructureType type) {
  Features features{type};
  VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &features};
  vk().GetPhysicalDeviceFeatures2(device, &all);
  return features;
}

// Sets a mode for f16, and for the widths that the device ties to it. False if one of them lacks
// it.
bool AddHalfMode(uint32_t mode, VkShaderFloatControlsIndependence independence,
                 std::array<VkBool32, 3> in_16_32_and_64, std::vector<FloatMode>& modes) {
  for (const uint32_t i : {0, 1, 2}) {
    const uint32_t width = 16U << i;
    const bool is_tied = width == 16 ||
                         independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE ||
                         (width == 64 && independence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL);
    if (!is_tied) continue;
    if (in_16_32_and_64[i] == VK_FALSE) return false;
    modes.push_back({mode, width});
  }
  return true;
}

std::vector<FloatMode> ExactHalfModes(const VkPhysicalDeviceFloatControlsProperties& floats) {
  std::vector<FloatMode> modes = {{kPreserveSpecialValues, 16}};
  const bool is_exact =
      floats.shaderSignedZeroInfNanPreserveFloat16 != VK_FALSE &&
      AddHalfMode(kRoundToNearestEven, floats.roundingModeIndependence,
                  {floats.shaderRoundingModeRTEFloat16, floats.shaderRoundingModeRTEFloat32,
                   floats.shaderRoundingModeRTEFloat64},
                  modes) &&
      AddHalfMode(kPreserveSubnormals, floats.denormBehaviorIndependence,
                  {floats.shaderDenormPreserveFloat16, floats.shaderDenormPreserveFloat32,
                   floats.shaderDenormPreserveFloat64},
                  modes);
  return is_exact ? modes : std::vector<FloatMode>();
}

void ChooseFeatures(Adapter& adapter) {
  const auto subgroups = Query<VkPhysicalDeviceSubgroupProperties>(
      adapter.device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  adapter.has_extended =
      (subgroups.supportedStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
      (subgroups.supportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) != 0 &&
      QueryFeatures<VkPhysicalDevice16BitStorageFeatures>(
          adapter.device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES)
              .storageBuffer16BitAccess != VK_FALSE &&
      HasExtension(adapter.device, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME) &&
      QueryFeatures<VkPhysicalDeviceShaderFloat16Int8Features>(
          adapter.device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES)
              .shaderFloat16 != VK_FALSE;
  if (adapter.has_extended) adapter.extensions.push_back(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME);
  // The extension's one feature is required of every device that has it.
  adapter.has_integer_dot =
      HasExtension(adapter.device, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
  if (adapter.has_integer_dot)
    adapter.extensions.push_back(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
}

void ChooseExtensions(Adapter& adapter) {
  // A device that has this one may not be opened without it.
  constexpr const char* kSubset = "VK_KHR_portability_subset";
  if (HasExtension(adapter.device, kSubset)) adapter.extensions.push_back(kSubset);
  if (!HasExtension(adapter.device, VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME)) return;
  adapter.extensions.push_back(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME);
  const auto floats = Query<VkPhysicalDeviceFloatControlsProperties>(
      adapter.device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES);
  if (floats.shaderSignedZeroInfNanPreserveFloat32 != 0) adapter.preserved_widths.push_back(32);
  if (floats.shaderSignedZeroInfNanPreserveFloat64 != 0) adapter.preserved_widths.push_back(64);
  adapter.exact_half_modes = ExactHalfModes(floats);
}

// A driver that does not promise this may compute as if there were no NaN, infinity or -0. A mask
// of -infinity, for one, would then give any result.
bool PreservesSpecialValues(const Adapter& adapter, uint32_t width) {
  return std::ranges::count(adapter.preserved_widths, width) != 0;
}

uint64_t LargestBuffer(const Adapter& adapter) {
  const auto allocations = Query<VkPhysicalDeviceMaintenance3Properties>(
      adapter.device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES);
  const auto bytes =
      std::min<uint64_t>({adapter.properties.limits.maxStorageBufferRange,
                          allocations.maxMemoryAllocationSize, adapter.memory_bytes});
  if (!HasExtension(adapter.device, VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) return bytes;
  const auto buffers = Query<VkPhysicalDeviceMaintenance4PropertiesKHR>(
      adapter.device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES_KHR);
  return std::min<uint64_t>(bytes, buffers.maxBufferSize);
}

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

gpu::Limits LimitsOf(const Adapter& adapter) {
  const auto subgroups = Query<VkPhysicalDeviceSubgroupProperties>(
      adapter.device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  VkPhysicalDeviceFeatures features{};
  vk().GetPhysicalDeviceFeatures(adapter.device, &features);
  const VkPhysicalDeviceLimits& given = adapter.properties.limits;
  if (given.maxPerStageDescriptorStorageBuffers < gpu::kSlots) {
    sdk::Decline("it binds fewer than " + std::to_string(gpu::kSlots) + " storage buffers");
  }

  gpu::Limits limits;
  limits.is_cpu = adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  limits.has_i64 = features.shaderInt64 != 0;
  limits.has_f64 = features.shaderFloat64 != 0 && PreservesSpecialValues(adapter, 64);
  limits.has_integer_dot =
      adapter.has_integer_dot &&
      Query<VkPhysicalDeviceShaderIntegerDotProductPropertiesKHR>(
          adapter.device,
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES_KHR)
              .integerDotProduct4x8BitPackedSignedAccelerated != VK_FALSE;
  // Core Vulkan does not count them. They only weigh large tiles against many.
  limits.compute_units =
      adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 40 : 8;
  limits.max_group_size =
      std::min(given.maxComputeWorkGroupInvocations, given.maxComputeWorkGroupSize[0]);
  limits.max_local_bytes = given.maxComputeSharedMemorySize;
  limits.max_buffer_bytes = static_cast<int64_t>(LargestBuffer(adapter));
  limits.alignment =
      std::max<int64_t>(static_cast<int64_t>(given.minStorageBufferOffsetAlignment), 16);
  limits.max_iterations = gpu::MaxIterationsOf(adapter.properties.deviceName);
  limits.direct = {.threads = static_cast<int>(std::clamp(subgroups.subgroupSize, 1U, 16U)),
                   .vector_width = 4,
                   .vectors = 2,
                   .rows = 8,
                   .reads_quads = true};
  return limits;
}

void ChooseMatrices(VkInstance instance, Adapter& adapter) {
  const auto has = [&](const char* extension) { return HasExtension(adapter.device, extension); };
  if (!adapter.has_extended || Embedded("product_matrices.f32.extended.spv").empty() ||
      !std::ranges::all_of(kMatrixExtensions, has)) {
    return;
  }
  const auto subgroups = Query<VkPhysicalDeviceSubgroupProperties>(
      adapter.device, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  adapter.limits.matrices =
      FindMatrixShape(instance, adapter.device, static_cast<int>(subgroups.subgroupSize));
  if (!adapter.limits.matrices) return;
  adapter.extensions.insert(adapter.extensions.end(), kMatrixExtensions.begin(),
                            kMatrixExtensions.end());
}

Adapter Describe(VkInstance instance, VkPhysicalDevice device) {
  Adapter adapter{device};
  vk().GetPhysicalDeviceProperties(device, &adapter.properties);
  const VkPhysicalDeviceProperties& properties = adapter.properties;
  if (properties.apiVersion < VK_API_VERSION_1_1) sdk::Decline("it has only Vulkan 1.0");
  ChooseQueueFamily(adapter);
  ChooseExtensions(adapter);
  ChooseFeatures(adapter);
  if (!PreservesSpecialValues(adapter, 32)) {
    sdk::Decline("its floats may lose infinity and NaN (no shaderSignedZeroInfNanPreserveFloat32)");
  }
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
  ChooseMatrices(instance, adapter);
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
  VkInstance instance = Instance();
  std::vector<VkPhysicalDevice> devices;
  try {
    devices = Enumerate<VkPhysicalDevice>(
        "vkEnumeratePhysicalDevices", [&](uint32_t* count, VkPhysicalDevice* items) {
          return vk().EnumeratePhysicalDevices(instance, count, items);
        });
  } catch (const sdk::Error& error) {
    // The loader fails where it has drivers and they have no device.
    throw sdk::Error(TN_NOT_FOUND, std::string(kNoDevice) + "; " + error.what());
  }
  const auto rank = [](const Adapter& adapter) {
    switch (adapter.properties.deviceType) {
      case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 0;
      case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return 1;
      case VK_PHYSICAL_DEVICE_TYPE_CPU: return 3;
      default: return 2;
    }
  };
  const auto describe = [&](VkPhysicalDevice device) { return Describe(instance, device); };
  return gpu::DescribeUsable(devices, describe, rank, std::string(kNoDevice));
}

}  // namespace

const Functions& vk() {
  static const Functions kFunctions = [] {
    const gpu::SharedLibrary loader("TENON_VULKAN_LOADER", "libvulkan.so.1",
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
  gpu::ThrowResult(kErrors, result, std::string(call) + " gave VkResult " + std::to_string(result));
}

const std::vector<Adapter>& Adapters() {
  static const auto* const kAdapters = new std::vector<Adapter>(FindAdapters());
  return *kAdapters;
}

}  // namespace tenon::vulkan
