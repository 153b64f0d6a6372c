// The Level Zero loader, which is opened at run time so that its absence can be explained, and the
// NPUs behind it.
#ifndef TENON_PLUGINS_LEVEL_ZERO_LOADER_H_
#define TENON_PLUGINS_LEVEL_ZERO_LOADER_H_

#include <level_zero/ze_api.h>

#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "graph_extension.h"

namespace tenon::level_zero {

#define TENON_LEVEL_ZERO_CALLS(X)           \
  X(zeInit)                                 \
  X(zeDriverGet)                            \
  X(zeDriverGetProperties)                  \
  X(zeDriverGetExtensionProperties)         \
  X(zeDriverGetExtensionFunctionAddress)    \
  X(zeDeviceGet)                            \
  X(zeDeviceGetProperties)                  \
  X(zeDeviceGetCommandQueueGroupProperties) \
  X(zeContextCreate)                        \
  X(zeContextDestroy)                       \
  X(zeMemAllocHost)                         \
  X(zeMemFree)                              \
  X(zeCommandQueueCreate)                   \
  X(zeCommandQueueDestroy)                  \
  X(zeCommandQueueExecuteCommandLists)      \
  X(zeCommandListCreate)                    \
  X(zeCommandListClose)                     \
  X(zeCommandListDestroy)                   \
  X(zeFenceCreate)                          \
  X(zeFenceDestroy)                         \
  X(zeFenceHostSynchronize)                 \
  X(zeFenceReset)

struct Calls {
#define TENON_MEMBER(name) decltype(&::name) name;
  TENON_LEVEL_ZERO_CALLS(TENON_MEMBER)
#undef TENON_MEMBER
};

// Throws TN_NOT_FOUND, with what to install, if there is no loader.
const Calls& Loader();

// TN_DEVICE_LOST, TN_OUT_OF_MEMORY, or TN_INTERNAL for any other failure.
int32_t StatusCode(ze_result_t result);
// "`what` failed: the device was lost (0x70000001)".
std::string DescribeFailure(ze_result_t result, const char* what);
// Throws unless `result` is success.
void Check(ze_result_t result, const char* what);

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, ze_result_t (*)(Handle)>;

// Calls `create(arguments..., &handle)`.
template <typename Handle, typename Create, typename... Arguments>
Owned<Handle> Own(const char* what, ze_result_t (*destroy)(Handle), Create create,
                  Arguments... arguments) {
  Handle handle = nullptr;
  Check(create(arguments..., &handle), what);
  return {handle, destroy};
}

struct Npu {
  ze_driver_handle_t driver = nullptr;
  ze_device_handle_t device = nullptr;
  const zegraph::Table* graphs = nullptr;
  zegraph::DeviceProperties compiler;
  std::string name;
  std::string driver_version;
  uint64_t largest_allocation = 0;
  uint32_t queue_group = 0;
};

// The same each time. Throws TN_NOT_FOUND, with what to install, if there are none.
const std::vector<Npu>& Npus();

}  // namespace tenon::level_zero

#endif  // TENON_PLUGINS_LEVEL_ZERO_LOADER_H_
