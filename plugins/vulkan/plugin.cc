// The vulkan plugin: the kernels of plugins/gpu on any Vulkan 1.1 driver.
#include "plugins/gpu/backend.h"
#include "plugins/vulkan/queue.h"

TENON_PLUGIN("vulkan", "Tenon", TENON_VERSION, TN_PLUGIN_REENTRANT,
             tenon::gpu::Register<tenon::vulkan::Device>)
