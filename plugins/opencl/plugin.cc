// The opencl plugin: the SDK's GPU kernels on any OpenCL 1.2 driver.
#include "plugins/opencl/device.h"
#include "tenon/sdk/internal/gpu/backend.hpp"

TENON_PLUGIN("opencl", "Tenon", TENON_VERSION, TN_PLUGIN_REENTRANT,
             tenon::sdk::gpu::Register<tenon::opencl::Device>)
