#include "plugins/vulkan/matrices.h"

#include <vector>

#include "plugins/vulkan/driver.h"

namespace tenon::vulkan {
namespace {

constexpr int32_t kFeaturesType = 1000506000;
constexpr int32_t kF16 = 0;
constexpr int32_t kF32 = 1;
constexpr int32_t kSubgroupScope = 3;

// VkCooperativeMatrixPropertiesKHR.
struct Offer {
  int32_t type = 1000506001;
  void* next = nullptr;
  int32_t rows = 0, columns = 0, depth = 0;
  int32_t a = 0, b = 0, addend = 0, result = 0;
  VkBool32 saturates = VK_FALSE;
  int32_t scope = 0;
};

}  // namespace

// With the memory model on, the other shaders' atomics need its device scope too.
MatrixFeatures::MatrixFeatures(void* next)
    : first{kFeaturesType, &memory_model, VK_TRUE, VK_FALSE},
      memory_model{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES, &subgroups,
                   VK_TRUE, VK_TRUE},
      subgroups{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT, next,
                VK_FALSE, VK_TRUE} {}

std::optional<gpu::MatrixShape> FindMatrixShape(VkInstance instance, VkPhysicalDevice device,
                                                int subgroup_size) {
  MatrixFeatures has;
  VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &has.first};
  vk().GetPhysicalDeviceFeatures2(device, &all);
  const auto list = reinterpret_cast<VkResult (*)(VkPhysicalDevice, uint32_t*, Offer*)>(
      vk().GetInstanceProcAddr(instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  uint32_t count = 0;
  if (has.first.matrices == VK_FALSE || has.memory_model.vulkanMemoryModel == VK_FALSE ||
      has.memory_model.vulkanMemoryModelDeviceScope == VK_FALSE ||
      has.subgroups.computeFullSubgroups == VK_FALSE || list == nullptr ||
      list(device, &count, nullptr) != VK_SUCCESS) {
    return std::nullopt;
  }
  std::vector<Offer> offers(count);
  if (list(device, &count, offers.data()) != VK_SUCCESS) return std::nullopt;
  std::optional<gpu::MatrixShape> best;
  const auto fits = [](int32_t side) { return side == 8 || side == 16; };
  for (const Offer& offer : offers) {
    const bool suits = offer.a == kF16 && offer.b == kF16 && offer.addend == kF32 &&
                       offer.result == kF32 && offer.saturates == VK_FALSE &&
                       offer.scope == kSubgroupScope && fits(offer.rows) && fits(offer.columns) &&
                       fits(offer.depth);
    if (suits && (!best || offer.rows * offer.columns * offer.depth >
                               best->rows * best->columns * best->depth))
      best = {offer.rows, offer.columns, offer.depth, subgroup_size};
  }
  return best;
}

}  // namespace tenon::vulkan
