// Edits to a module that depend on the device.
#ifndef TENON_PLUGINS_VULKAN_SPIRV_H_
#define TENON_PLUGINS_VULKAN_SPIRV_H_

#include <cstdint>
#include <span>
#include <vector>

namespace tenon::vulkan {

// An execution mode of SPV_KHR_float_controls, for the floats of one width.
struct FloatMode {
  uint32_t mode;
  uint32_t width;
};
inline constexpr uint32_t kPreserveSubnormals = 4459;
// Without it a driver may compile as if there were no NaN, infinity or negative zero.
inline constexpr uint32_t kPreserveSpecialValues = 4461;
inline constexpr uint32_t kRoundToNearestEven = 4462;

// Gives the module's entry point these modes, of which there is at least one.
std::vector<uint32_t> WithFloatModes(std::span<const uint32_t> module,
                                     std::span<const FloatMode> modes);

}  // namespace tenon::vulkan

#endif  // TENON_PLUGINS_VULKAN_SPIRV_H_
