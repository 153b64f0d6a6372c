// The vulkan plugin: the SDK's GPU kernels on any Vulkan 1.1 driver.
#include "plugins/vulkan/queue.h"
#include "tenon/sdk/internal/gpu/backend.hpp"

TENON_PLUGIN("vulkan", "Tenon", TENON_VERSION, TN_PLUGIN_REENTRANT,
             tenon::sdk::gpu::Register<tenon::vulkan::Device>)
