// The OpenCL loader, its errors and its devices.
#ifndef TENON_PLUGINS_OPENCL_DRIVER_H_
#define TENON_PLUGINS_OPENCL_DRIVER_H_

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "plugins/gpu/limits.h"

namespace tenon::opencl {

// clang-format off
#define TENON_OPENCL_FUNCTIONS(F)                                                                \
  F(BuildProgram) F(CreateBuffer) F(CreateCommandQueue) F(CreateContext) F(CreateKernel)         \
  F(CreateProgramWithBinary) F(CreateProgramWithSource) F(EnqueueBarrierWithWaitList)            \
  F(EnqueueMarkerWithWaitList) F(EnqueueNDRangeKernel) F(EnqueueReadBuffer) F(EnqueueWriteBuffer) \
  F(Finish) F(Flush) F(GetDeviceIDs) F(GetDeviceInfo) F(GetEventInfo) F(GetEventProfilingInfo)   \
  F(GetKernelWorkGroupInfo) F(GetPlatformIDs) F(GetProgramBuildInfo) F(GetProgramInfo)           \
  F(ReleaseCommandQueue) F(ReleaseContext) F(ReleaseEvent) F(ReleaseKernel) F(ReleaseMemObject)  \
  F(ReleaseProgram) F(SetKernelArg) F(WaitForEvents)
// clang-format on

struct Functions {
#define TENON_DECLARE(name) decltype(&cl##name) name;
  TENON_OPENCL_FUNCTIONS(TENON_DECLARE)
#undef TENON_DECLARE
};

// Throws TN_NOT_FOUND if there is no loader.
const Functions& cl();

// Throws unless `result` is success. `call` names the function that gave it.
void Check(cl_int result, const char* call);

struct Releaser {
  void operator()(cl_command_queue queue) const { cl().ReleaseCommandQueue(queue); }
  void operator()(cl_context context) const { cl().ReleaseContext(context); }
  void operator()(cl_event event) const { cl().ReleaseEvent(event); }
  void operator()(cl_kernel kernel) const { cl().ReleaseKernel(kernel); }
  void operator()(cl_mem memory) const { cl().ReleaseMemObject(memory); }
  void operator()(cl_program program) const { cl().ReleaseProgram(program); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser>;

// Calls a function that returns a new object and has an error code as its last argument.
template <typename Function, typename... Args>
auto Create(const char* call, Function function, Args... args) {
  cl_int result = CL_SUCCESS;
  const auto handle = function(args..., &result);
  Check(result, call);
  return Owned<decltype(handle)>(handle);
}

struct Adapter {
  cl_platform_id platform;
  cl_device_id device;
  std::string name;
  std::string driver_version;
  int32_t kind;  // TN_DEVICE_GPU, ...
  bool is_software;
  bool shares_host_memory;
  bool rounds_division;  // Whether it can round f32 division and square roots correctly.
  uint64_t memory_bytes;
  gpu::Limits limits;
};

// The usable devices of all drivers, best first. Throws TN_NOT_FOUND, with why, if there are none.
const std::vector<Adapter>& Adapters();

}  // namespace tenon::opencl

#endif  // TENON_PLUGINS_OPENCL_DRIVER_H_
