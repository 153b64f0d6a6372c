// Edits to a module that depend on the device.
#ifndef TENON_PLUGINS_VULKAN_SPIRV_H_
#define TENON_PLUGINS_VULKAN_SPIRV_H_

#include <cstdint>
#include <span>
#include <vector>

namespace tenon::vulkan {

// A driver may compile as if there were no NaN, infinity or negative zero, unless the entry point
// has the execution mode SignedZeroInfNanPreserve. This adds it for floats of each of `widths`.
std::vector<uint32_t> PreserveSpecialValues(std::span<const uint32_t> module,
                                            std::span<const uint32_t> widths);

}  // namespace tenon::vulkan

#endif  // TENON_PLUGINS_VULKAN_SPIRV_H_
