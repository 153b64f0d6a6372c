#include "loader.h"

#include <dlfcn.h>
#include <level_zero/loader/ze_loader.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>

#include "tenon/sdk/context.hpp"

namespace tenon::level_zero {
namespace {

// The first loader that looks for Intel's NPU driver under its present name.
constexpr std::array<int, 3> kOldestLoader = {1, 17, 17};
constexpr char kInstallDriver[] = "Intel's NPU driver (github.com/intel/linux-npu-driver)";

[[noreturn]] void NotFound(const std::string& reason) { throw sdk::Error(TN_NOT_FOUND, reason); }

std::string Dotted(const std::vector<uint64_t>& numbers) {
  std::string text;
  for (const uint64_t number : numbers) text += (text.empty() ? "" : ".") + std::to_string(number);
  return text;
}

std::string InstallLoader() {
  return "Level Zero's loader " + Dotted({kOldestLoader.begin(), kOldestLoader.end()}) +
         " or newer (package libze1)";
}

void* OpenLibrary() {
  void* library = dlopen("libze_loader.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    const std::string why = dlerror();
    NotFound("no Level Zero loader (" + why + "); install " + InstallLoader() + " and " +
             kInstallDriver);
  }
  return library;
}

void* Library() {
  static void* const kLibrary = OpenLibrary();
  return kLibrary;
}

void* Symbol(const char* name) {
  void* symbol = dlsym(Library(), name);
  if (symbol == nullptr) {
    NotFound("the Level Zero loader has no " + std::string(name) + "; install " + InstallLoader());
  }
  return symbol;
}

// Makes the two calls by which Level Zero lists things: one for their number, and one for them.
template <typename T, typename Count = uint32_t, typename Call, typename... Arguments>
std::vector<T> List(const char* what, const T& blank, Call call, Arguments... arguments) {
  Count count = 0;
  Check(call(arguments..., &count, nullptr), what);
  std::vector<T> items(count, blank);
  if (count > 0) Check(call(arguments..., &count, items.data()), what);
  items.resize(std::min<size_t>(count, items.size()));
  return items;
}

std::string WhyNoNpu() {
  // An old loader that has found no driver does not tell its version either.
  std::array<int, 3> version = {};
  const auto get =
      reinterpret_cast<decltype(&zelLoaderGetVersions)>(dlsym(Library(), "zelLoaderGetVersions"));
  size_t count = 0;
  if (get != nullptr && get(&count, nullptr) == ZE_RESULT_SUCCESS && count > 0) {
    for (const auto& part : List<zel_component_version_t, size_t>("listing versions", {}, get)) {
      const zel_version_t& own = part.component_lib_version;
      if (std::string_view(part.component_name) == "loader") {
        version = {own.major, own.minor, own.patch};
      }
    }
  }
  if (version < kOldestLoader) {
    const std::string which =
        version[0] == 0 ? "" : " (" + Dotted({version.begin(), version.end()}) + ")";
    return "the Level Zero loader" + which + " is too old to find an NPU; install " +
           InstallLoader() + " and " + kInstallDriver;
  }
  return std::string("Level Zero found no NPU; install ") + kInstallDriver +
         ", and check that you may open /dev/accel/accel0 and that this process has not called "
         "zeInit for GPUs only";
}

const zegraph::Table* GraphTable(ze_driver_handle_t driver) {
  // Some drivers put the version in the name, and list the extension once for each.
  ze_driver_extension_properties_t newest = {};
  for (const auto& extension : List<ze_driver_extension_properties_t>(
           "listing extensions", {}, Loader().zeDriverGetExtensionProperties, driver)) {
    if (std::string_view(extension.name).starts_with(zegraph::kExtensionName) &&
        ZE_MAJOR_VERSION(extension.version) == 1 && extension.version > newest.version) {
      newest = extension;
    }
  }
  if (newest.version < zegraph::kExtensionVersion) {
    NotFound(std::string("the NPU's driver lacks ZE_extension_graph 1.8; update ") +
             kInstallDriver);
  }
  void* table = nullptr;
  Check(Loader().zeDriverGetExtensionFunctionAddress(driver, newest.name, &table),
        "getting the graph extension");
  return static_cast<const zegraph::Table*>(table);
}

uint32_t ComputeGroup(ze_device_handle_t device) {
  const auto groups = List<ze_command_queue_group_properties_t>(
      "listing queues", {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES},
      Loader().zeDeviceGetCommandQueueGroupProperties, device);
  for (uint32_t i = 0; i < groups.size(); ++i) {
    if ((groups[i].flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE) != 0) return i;
  }
  NotFound("the NPU has no queue that computes");
}

void AddNpus(ze_driver_handle_t driver, std::vector<Npu>& npus) {
  const Calls& ze = Loader();
  for (auto* device : List<ze_device_handle_t>("listing devices", {}, ze.zeDeviceGet, driver)) {
    ze_device_properties_t properties = {ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    Check(ze.zeDeviceGetProperties(device, &properties), "describing a device");
    if (properties.type != ZE_DEVICE_TYPE_VPU) continue;
    Npu npu = {driver, device, GraphTable(driver)};
    Check(npu.graphs->get_device_properties(device, &npu.compiler), "describing the compiler");
    if ((npu.compiler.formats & zegraph::kOpenVinoIr) == 0) {
      NotFound(std::string("the NPU's driver has no compiler; install the package "
                           "intel-driver-compiler-npu of ") +
               kInstallDriver);
    }
    ze_driver_properties_t about = {ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
    Check(ze.zeDriverGetProperties(driver, &about), "describing the driver");
    const auto [major_number, minor_number] = npu.compiler.compiler;
    npu.name = properties.name;
    // Every generation has the same name, and a native binary fits only one.
    npu.driver_version =
        std::to_string(about.driverVersion) + ", compiler " + Dotted({major_number, minor_number}) +
        " for device " +
        Dotted({properties.deviceId, properties.subdeviceId, properties.numSlices});
    npu.largest_allocation = properties.maxMemAllocSize;
    npu.queue_group = ComputeGroup(device);
    npus.push_back(npu);
  }
}

std::vector<Npu> FindNpus() {
  const Calls& ze = Loader();
  // The loader heeds only a process's first call, so asking for NPUs alone would hide the GPUs from
  // the rest of the application.
  if (ze.zeInit(0) != ZE_RESULT_SUCCESS) NotFound(WhyNoNpu());
  std::vector<Npu> npus;
  std::string reason;
  for (auto* driver : List<ze_driver_handle_t>("listing drivers", {}, ze.zeDriverGet)) {
    try {
      AddNpus(driver, npus);
    } catch (const sdk::Error& error) {  // One broken driver must not hide another's NPU.
      reason = error.what();
    }
  }
  if (npus.empty()) NotFound(reason.empty() ? WhyNoNpu() : reason);
  return npus;
}

}  // namespace

const Calls& Loader() {
#define TENON_LOOK_UP(name) reinterpret_cast<decltype(&::name)>(Symbol(#name)),
  static const Calls kCalls = {TENON_LEVEL_ZERO_CALLS(TENON_LOOK_UP)};
#undef TENON_LOOK_UP
  return kCalls;
}

int32_t StatusCode(ze_result_t result) {
  switch (result) {
    case ZE_RESULT_ERROR_DEVICE_LOST:
    case ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET: return TN_DEVICE_LOST;
    case ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY:
    case ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY: return TN_OUT_OF_MEMORY;
    default: return TN_INTERNAL;
  }
}

std::string DescribeFailure(ze_result_t result, const char* what) {
  char number[16];
  std::snprintf(number, sizeof number, "0x%x", static_cast<unsigned>(result));
  const int32_t code = StatusCode(result);
  const char* cause = code == TN_DEVICE_LOST     ? ": the NPU was lost"
                      : code == TN_OUT_OF_MEMORY ? ": the NPU's driver is out of memory"
                                                 : "";
  return std::string(what) + " failed" + cause + " (Level Zero result " + number + ")";
}

void Check(ze_result_t result, const char* what) {
  if (result != ZE_RESULT_SUCCESS) {
    throw sdk::Error(StatusCode(result), DescribeFailure(result, what));
  }
}

const std::vector<Npu>& Npus() {
  // Never destroyed: devices may be closed after static destructors have run.
  static const auto* const kNpus = new std::vector<Npu>(FindNpus());
  return *kNpus;
}

}  // namespace tenon::level_zero
