// The opencl plugin: the kernels of plugins/gpu on any OpenCL 1.2 driver.
#include "plugins/gpu/backend.h"
#include "plugins/opencl/device.h"

TENON_PLUGIN("opencl", "Tenon", TENON_VERSION, TN_PLUGIN_REENTRANT,
             tenon::gpu::Register<tenon::opencl::Device>)
