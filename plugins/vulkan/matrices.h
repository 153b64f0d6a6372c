// VK_KHR_cooperative_matrix, with which a subgroup multiplies small matrices of f16 at once.
#ifndef TENON_PLUGINS_VULKAN_MATRICES_H_
#define TENON_PLUGINS_VULKAN_MATRICES_H_

#include <vulkan/vulkan_core.h>

#include <array>
#include <optional>

#include "plugins/gpu/limits.h"

namespace tenon::vulkan {

// A device needs all of these.
inline constexpr std::array kMatrixExtensions = {"VK_KHR_cooperative_matrix",
                                                 VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME,
                                                 VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME};

// The features that the shader product_matrices needs, as a chain that ends in `next`.
struct MatrixFeatures {
  explicit MatrixFeatures(void* next = nullptr);
  MatrixFeatures(const MatrixFeatures&) = delete;
  MatrixFeatures& operator=(const MatrixFeatures&) = delete;

  // VkPhysicalDeviceCooperativeMatrixFeaturesKHR, which Debian 12's headers predate.
  struct {
    int32_t type;
    void* next;
    VkBool32 matrices;
    VkBool32 robust_access;
  } first;
  VkPhysicalDeviceVulkanMemoryModelFeatures memory_model;
  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT subgroups;
};

// The largest shape that suits the shader, of a device that has the extensions.
std::optional<gpu::MatrixShape> FindMatrixShape(VkInstance instance, VkPhysicalDevice device,
                                                int subgroup_size);

}  // namespace tenon::vulkan

#endif  // TENON_PLUGINS_VULKAN_MATRICES_H_
