#include "plugins/opencl/driver.h"

#include <algorithm>
#include <array>
#include <bit>
#include <tuple>

#include "plugins/gpu/driver.h"

namespace tenon::opencl {
namespace {

constexpr gpu::KnownError kErrors[] = {
    {CL_MEM_OBJECT_ALLOCATION_FAILURE, TN_OUT_OF_MEMORY, "the device is out of memory"},
    {CL_INVALID_BUFFER_SIZE, TN_OUT_OF_MEMORY, "the device has no buffer so large"},
    {CL_OUT_OF_RESOURCES, TN_OUT_OF_MEMORY, "the device is out of resources"},
    {CL_OUT_OF_HOST_MEMORY, TN_OUT_OF_MEMORY, "the driver is out of host memory"},
    {CL_DEVICE_NOT_AVAILABLE, TN_DEVICE_LOST, "the device is not available"},
    // OpenCL has no code for a reset or a fault on the device. Drivers answer with these.
    {CL_INVALID_COMMAND_QUEUE, TN_DEVICE_LOST, "the driver has dropped the queue"},
    {CL_INVALID_CONTEXT, TN_DEVICE_LOST, "the driver has dropped the context"},
    {CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, TN_DEVICE_LOST, "the device aborted a command"},
};

template <typename T>
T Query(cl_device_id device, cl_device_info what) {
  std::array<T, 1> value = {};
  Check(cl().GetDeviceInfo(device, what, sizeof value, value.data(), nullptr), "clGetDeviceInfo");
  return value[0];
}

template <typename T>
std::vector<T> QueryList(cl_device_id device, cl_device_info what) {
  size_t bytes = 0;
  Check(cl().GetDeviceInfo(device, what, 0, nullptr, &bytes), "clGetDeviceInfo");
  std::vector<T> list(bytes / sizeof(T) + 1);
  Check(cl().GetDeviceInfo(device, what, bytes, list.data(), nullptr), "clGetDeviceInfo");
  return list;
}

std::string QueryText(cl_device_id device, cl_device_info what) {
  return QueryList<char>(device, what).data();
}

bool HasExtension(cl_device_id device, const std::string& name) {
  return (" " + QueryText(device, CL_DEVICE_EXTENSIONS) + " ").find(" " + name + " ") !=
         std::string::npos;
}

// Throws if the plugin cannot run there.
void RequireUsable(cl_device_id device) {
  const std::string version = QueryText(device, CL_DEVICE_VERSION);
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1")) {
    sdk::Decline("it has " + version + ", and 1.2 is needed");
  }
  if (Query<cl_bool>(device, CL_DEVICE_AVAILABLE) == 0) sdk::Decline("it is not available");
  if (Query<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == 0) sdk::Decline("it has no compiler");
  if (Query<cl_bool>(device, CL_DEVICE_ENDIAN_LITTLE) == 0) sdk::Decline("it is big-endian");
  // The embedded profile may lack any of these. Every shader adds 64-bit offsets.
  if (QueryText(device, CL_DEVICE_PROFILE) != "FULL_PROFILE" &&
      !HasExtension(device, "cles_khr_int64")) {
    sdk::Decline("it has no 64-bit integers");
  }
  constexpr cl_device_fp_config kNeeded = CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
  if ((Query<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) & kNeeded) != kNeeded) {
    sdk::Decline("its floats lack infinity and NaN, or do not round to nearest");
  }
}

// The question has been deprecated since OpenCL 2.0, and the answer only orders the devices.
bool SharesHostMemory(cl_device_id device) {
  cl_bool shares = CL_FALSE;
  return cl().GetDeviceInfo(device, CL_DEVICE_HOST_UNIFIED_MEMORY, sizeof shares, &shares,
                            nullptr) == CL_SUCCESS &&
         shares != CL_FALSE;
}

gpu::Limits LimitsOf(cl_device_id device, bool is_cpu) {
  gpu::Limits limits;
  limits.is_cpu = is_cpu;
  limits.has_i64 = true;
  limits.has_f64 = HasExtension(device, "cl_khr_fp64");
  limits.compute_units = Query<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS);
  limits.max_group_size =
      static_cast<int64_t>(std::min(Query<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
                                    QueryList<size_t>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES)[0]));
  limits.max_local_bytes = static_cast<int64_t>(Query<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE));
  limits.max_buffer_bytes =
      static_cast<int64_t>(Query<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE));
  // At least that of the widest vector, float16.
  limits.alignment =
      std::clamp(Query<cl_uint>(device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8, 64U, 4096U);
  limits.max_iterations = gpu::MaxIterationsOf(QueryText(device, CL_DEVICE_NAME));
  const cl_uint width = Query<cl_uint>(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
  limits.direct.vector_width = static_cast<int>(std::bit_floor(std::clamp(width, 4U, 16U)));
  // As many sums as the registers hold: AVX has 16 of them, AVX-512 and NEON 32.
  limits.direct.vectors = width == 8 ? 2 : 4;
  limits.direct.rows = width == 8 ? 6 : 4;
  return limits;
}

Adapter Describe(cl_device_id device) {
  RequireUsable(device);
  const auto type = Query<cl_device_type>(device, CL_DEVICE_TYPE);
  // A simulator may claim to be of every type at once.
  const bool is_software = (type & CL_DEVICE_TYPE_CPU) != 0;
  const bool is_gpu = (type & CL_DEVICE_TYPE_GPU) != 0;
  const auto single = Query<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
  return {Query<cl_platform_id>(device, CL_DEVICE_PLATFORM),
          device,
          QueryText(device, CL_DEVICE_NAME),
          QueryText(device, CL_DRIVER_VERSION),
          is_gpu        ? TN_DEVICE_GPU
          : is_software ? TN_DEVICE_CPU
                        : TN_DEVICE_OTHER,
          is_software,
          SharesHostMemory(device),
          (single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
          Query<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
          LimitsOf(device, is_software && !is_gpu)};
}

// What a function of the form (count, items, &count) lists. A failure lists nothing.
template <typename T, typename Function>
std::vector<T> Enumerate(const Function& function) {
  cl_uint count = 0;
  if (function(0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<T> items(count);
  return function(count, items.data(), nullptr) == CL_SUCCESS ? items : std::vector<T>();
}

std::vector<Adapter> FindAdapters() {
  std::vector<cl_device_id> devices;
  for (cl_platform_id platform : Enumerate<cl_platform_id>(cl().GetPlatformIDs)) {
    const auto list = [&](cl_uint most, cl_device_id* items, cl_uint* count) {
      return cl().GetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, most, items, count);
    };
    for (cl_device_id device : Enumerate<cl_device_id>(list)) devices.push_back(device);
  }
  // Discrete GPUs, integrated ones, other hardware, drivers on the CPU, simulators.
  const auto rank = [](const Adapter& adapter) {
    const bool is_gpu = adapter.kind == TN_DEVICE_GPU;
    return std::tuple(adapter.is_software, adapter.is_software == is_gpu,
                      adapter.shares_host_memory);
  };
  return gpu::DescribeUsable(devices, Describe, rank,
                             "no OpenCL driver has a device: install your GPU's driver, or "
                             "pocl-opencl-icd for a software one");
}

}  // namespace

const Functions& cl() {
  static const Functions kFunctions = [] {
    const gpu::SharedLibrary loader("TENON_OPENCL_LOADER", "libOpenCL.so.1",
                                    "install the OpenCL ICD loader (ocl-icd-libopencl1)");
    Functions functions{};
#define TENON_FIND(name) loader.Find("cl" #name, functions.name);
    TENON_OPENCL_FUNCTIONS(TENON_FIND)
#undef TENON_FIND
    return functions;
  }();
  return kFunctions;
}

void Check(cl_int result, const char* call) {
  if (result == CL_SUCCESS) return;
  gpu::ThrowResult(kErrors, result,
                   std::string(call) + " gave OpenCL error " + std::to_string(result));
}

const std::vector<Adapter>& Adapters() {
  // Never destroyed: devices may be closed after static destructors have run.
  static const auto* const kAdapters = new std::vector<Adapter>(FindAdapters());
  return *kAdapters;
}

}  // namespace tenon::opencl
