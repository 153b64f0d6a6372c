// A software Level Zero driver for an NPU: the core calls, and the tables that the loader asks for.
//
// Submitted work runs only when someone waits for that very submission. So a client that omits a
// wait, or counts on one submission ending before the next starts, reads wrong data every time.

#include <level_zero/ze_ddi.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <utility>

#include "plugins/level_zero/simulator/objects.h"

namespace tenon::npu_simulator {

void Expect(bool condition, const char* rule, ze_result_t result) {
  if (condition) return;
  std::fprintf(stderr, "NPU simulator: %s\n", rule);
  throw Refusal(result, rule);
}

void Insist(bool condition, const char* rule) {
  if (condition) return;
  std::fprintf(stderr, "NPU simulator: %s\n", rule);
  std::abort();
}

bool Injected(std::string_view fault) {
  const char* named = std::getenv("TENON_NPU_SIMULATOR_FAULT");
  return named != nullptr && named == fault;
}

void Note(const char* event) {
  const char* path = std::getenv("TENON_NPU_SIMULATOR_LOG");
  if (std::FILE* file = path != nullptr ? std::fopen(path, "a") : nullptr) {
    std::fprintf(file, "%s\n", event);
    std::fclose(file);
  }
}

ze_result_t Serve(const std::function<void()>& call) {
  static auto* const kMutex = new std::mutex;
  const std::lock_guard lock(*kMutex);
  try {
    call();
    return ZE_RESULT_SUCCESS;
  } catch (const Refusal& refusal) {
    return refusal.result;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "NPU simulator: %s\n", error.what());
    return ZE_RESULT_ERROR_UNKNOWN;
  }
}

std::map<const void*, std::shared_ptr<Object>>& Objects() {
  static auto* const kObjects = new std::map<const void*, std::shared_ptr<Object>>;
  return *kObjects;
}

Memory::~Memory() { std::free(start); }

void Context::ExpectUsable() const {
  if (lost) throw Refusal(ZE_RESULT_ERROR_DEVICE_LOST, "the device is lost");
}

Memory* Context::Holding(const void* start, size_t size) const {
  const auto* first = static_cast<const char*>(start);
  const auto entry = memory.lower_bound(first);
  if (entry == memory.end()) return nullptr;
  const auto offset = static_cast<size_t>(first - entry->first);
  return offset + size <= entry->second->size ? entry->second : nullptr;
}

void CommandList::Append(Command command) {
  Expect(!closed, "a closed command list takes no commands", ZE_RESULT_ERROR_NOT_AVAILABLE);
  commands.push_back(std::move(command));
}

namespace {

constexpr size_t kPage = 4096;
constexpr uint64_t kLargestAllocation = uint64_t{4} << 30;
constexpr std::string_view kProfilingExtension = "ZE_extension_profiling_data";

struct Queue : Object {};

struct Fence : Object {
  std::vector<Command> commands;
  std::vector<std::shared_ptr<Object>> held;  // Counted in their `pending`.
  bool signalled = false;
};

// Answers a call that lists things, of which there is one.
template <typename T>
bool ListsOne(uint32_t* count, const T* items) {
  const bool wanted = *count > 0 && items != nullptr;
  *count = 1;
  return wanted;
}

void Init(ze_init_flags_t flags) {
  const ze_init_flags_t own = Injected("gpu") ? ZE_INIT_FLAG_GPU_ONLY : ZE_INIT_FLAG_VPU_ONLY;
  if (Injected("absent") || (flags != 0 && (flags & own) == 0)) {
    throw Refusal(ZE_RESULT_ERROR_UNINITIALIZED, "there is no such device");
  }
}

void GetDrivers(uint32_t* count, ze_driver_handle_t* drivers) {
  static Driver& driver = Make<Driver>(nullptr);
  if (ListsOne(count, drivers)) Give(driver, drivers);
}

void GetApiVersion(ze_driver_handle_t driver, ze_api_version_t* version) {
  Find<Driver>(driver);
  *version = ZE_API_VERSION_1_3;
}

void GetDriverProperties(ze_driver_handle_t driver, ze_driver_properties_t* properties) {
  Find<Driver>(driver);
  ExpectType(properties, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
  // OpenVINO knows Intel's NPU driver by this.
  properties->uuid = {{0x01, 0x7d, 0xe9, 0x31, 0x6b, 0x4d, 0x4f, 0xd4, 0xaa, 0x9b, 0x5b, 0xed, 0x77,
                       0xfc, 0x8e, 0x89}};
  properties->driverVersion = 1;
}

void GetExtensions(ze_driver_handle_t driver, uint32_t* count,
                   ze_driver_extension_properties_t* extensions) {
  Find<Driver>(driver);
  const std::pair<std::string_view, uint32_t> all[] = {
      {zegraph::kExtensionName,
       Injected("old") ? ZE_MAKE_VERSION(1, 5) : zegraph::kExtensionVersion},
      {kProfilingExtension, ZE_MAKE_VERSION(1, 0)}};
  if (*count == 0 || *count > std::size(all)) *count = std::size(all);
  for (uint32_t i = 0; extensions != nullptr && i < *count; ++i) {
    CopyText(all[i].first, extensions[i].name);
    extensions[i].version = all[i].second;
  }
}

void GetExtensionTable(ze_driver_handle_t driver, const char* name, void** table) {
  Find<Driver>(driver);
  // OpenVINO demands this table, and calls it only when it profiles.
  static zegraph::UnusedCall profiling[7];
  std::fill_n(profiling, std::size(profiling), GraphTable().create_1);
  if (name == kProfilingExtension) {
    *table = profiling;
  } else if (std::string_view(name).starts_with(zegraph::kExtensionName)) {
    *table = const_cast<zegraph::Table*>(&GraphTable());
  } else {
    throw Refusal(ZE_RESULT_ERROR_INVALID_ARGUMENT, "there is no such extension");
  }
}

void GetDevices(ze_driver_handle_t driver, uint32_t* count, ze_device_handle_t* devices) {
  static Device& device = Make<Device>(&Find<Driver>(driver));
  if (ListsOne(count, devices)) Give(device, devices);
}

void GetDeviceProperties(ze_device_handle_t device, ze_device_properties_t* properties) {
  Find<Device>(device);
  if (properties->stype != ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2) {
    ExpectType(properties, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
  }
  *properties = {properties->stype, properties->pNext,
                 Injected("gpu") ? ZE_DEVICE_TYPE_GPU : ZE_DEVICE_TYPE_VPU};
  properties->vendorId = 0x8086;
  properties->deviceId = 0x643e;  // Lunar Lake's.
  properties->flags = ZE_DEVICE_PROPERTY_FLAG_INTEGRATED;
  properties->maxMemAllocSize = kLargestAllocation;
  properties->numSlices = 1;
  CopyText("Simulated NPU (software, on OpenVINO)", properties->name);
}

void GetQueueGroups(ze_device_handle_t device, uint32_t* count,
                    ze_command_queue_group_properties_t* groups) {
  Find<Device>(device);
  if (!ListsOne(count, groups)) return;
  ExpectType(groups, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
  groups->flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE;
  groups->numQueues = 1;
}

void GetExternalMemory(ze_device_handle_t device, ze_device_external_memory_properties_t* kinds) {
  Find<Device>(device);
  *kinds = {kinds->stype, kinds->pNext};
}

void CreateContext(ze_driver_handle_t driver, const ze_context_desc_t* descriptor,
                   ze_context_handle_t* context) {
  ExpectType(descriptor, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
  Give(Make<Context>(&Find<Driver>(driver)), context);
}

void Allocate(ze_context_handle_t handle, const ze_host_mem_alloc_desc_t* descriptor, size_t size,
              size_t alignment, void** start) {
  auto& context = Find<Context>(handle);
  ExpectType(descriptor, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
  Expect(size > 0, "an allocation cannot be empty", ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
  Expect((alignment & (alignment - 1)) == 0, "an alignment must be a power of two",
         ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT);
  context.ExpectUsable();
  if (Injected("memory") || size > kLargestAllocation || posix_memalign(start, kPage, size) != 0) {
    throw Refusal(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, "out of memory");
  }
  auto& memory = Make<Memory>(&context);
  memory.start = static_cast<char*>(*start);
  memory.size = size;
  context.memory[memory.start] = &memory;
}

void Free(ze_context_handle_t handle, void* start) {
  auto entry = Find<Context>(handle).memory.extract(static_cast<char*>(start));
  Insist(!entry.empty(), "only an allocation of this context can be freed");
  Destroy<Memory>(entry.mapped());
}

void GetAllocation(ze_context_handle_t handle, const void* start,
                   ze_memory_allocation_properties_t* properties, ze_device_handle_t* /*device*/) {
  const Memory* memory = Find<Context>(handle).Holding(start, 1);
  properties->type = memory != nullptr ? ZE_MEMORY_TYPE_HOST : ZE_MEMORY_TYPE_UNKNOWN;
  properties->id = reinterpret_cast<uintptr_t>(memory);
  properties->pageSize = kPage;
}

template <typename T, typename Handle>
void CreateOnDevice(ze_context_handle_t context, ze_device_handle_t device, uint32_t group,
                    Handle* handle) {
  Find<Device>(device);
  Expect(group == 0, "there is one group of queues");
  Find<Context>(context).ExpectUsable();
  Give(Make<T>(&Find<Context>(context)), handle);
}

void CreateQueue(ze_context_handle_t context, ze_device_handle_t device,
                 const ze_command_queue_desc_t* descriptor, ze_command_queue_handle_t* queue) {
  ExpectType(descriptor, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
  CreateOnDevice<Queue>(context, device, descriptor->ordinal, queue);
}

void CreateList(ze_context_handle_t context, ze_device_handle_t device,
                const ze_command_list_desc_t* descriptor, ze_command_list_handle_t* list) {
  ExpectType(descriptor, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC);
  CreateOnDevice<CommandList>(context, device, descriptor->commandQueueGroupOrdinal, list);
}

void CloseList(ze_command_list_handle_t list) { Find<CommandList>(list).closed = true; }

void ResetList(ze_command_list_handle_t handle) {
  auto& list = Find<CommandList>(handle);
  Expect(list.pending == 0, "a command list cannot be reset while it is submitted");
  list.commands.clear();
  list.closed = false;
}

void CreateFence(ze_command_queue_handle_t queue, const ze_fence_desc_t* descriptor,
                 ze_fence_handle_t* handle) {
  ExpectType(descriptor, ZE_STRUCTURE_TYPE_FENCE_DESC);
  auto& fence = Make<Fence>(&Find<Queue>(queue));
  fence.signalled = (descriptor->flags & ZE_FENCE_FLAG_SIGNALED) != 0;
  Give(fence, handle);
}

void ResetFence(ze_fence_handle_t handle) {
  auto& fence = Find<Fence>(handle);
  Expect(fence.pending == 0, "a fence cannot be reset while its work is submitted");
  fence.signalled = false;
}

void Submit(ze_command_queue_handle_t queue_handle, uint32_t count, ze_command_list_handle_t* lists,
            ze_fence_handle_t fence_handle) {
  const auto& queue = Find<Queue>(queue_handle);
  auto& fence = Find<Fence>(fence_handle);
  Expect(fence.parent == &queue && !fence.signalled && fence.pending == 0,
         "a submission needs a fence of its queue that has been reset",
         ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT);
  Find<Context>(queue.parent).ExpectUsable();
  std::vector<Command> commands;
  std::vector<std::shared_ptr<Object>> held = {Objects().at(&fence)};
  for (uint32_t i = 0; i < count; ++i) {
    const auto& list = Find<CommandList>(lists[i]);
    Expect(list.closed, "only a closed command list can run", ZE_RESULT_ERROR_UNINITIALIZED);
    Expect(list.parent == queue.parent, "a command list must be of the queue's context");
    Expect(list.pending == 0, "a command list cannot run twice at once");
    held.push_back(Objects().at(&list));
    for (const Command& command : list.commands) {
      commands.push_back(command);
      for (const auto& used : command.uses) {
        Expect(!used.expired(), "a command's graph or memory has been released");
        held.push_back(used.lock());
      }
    }
  }
  for (const auto& object : held) ++object->pending;
  fence.commands = std::move(commands);
  fence.held = std::move(held);
}

void WaitForFence(ze_fence_handle_t handle, uint64_t timeout) {
  auto& fence = Find<Fence>(handle);
  if (fence.signalled) return;
  if (timeout == 0 || fence.pending == 0) throw Refusal(ZE_RESULT_NOT_READY, "not yet");
  const std::vector<Command> commands = std::exchange(fence.commands, {});
  for (const auto& object : std::exchange(fence.held, {})) --object->pending;
  auto& context = Find<Context>(fence.parent->parent);
  if (Injected("loss")) context.lost = true;
  if (Injected("failed-wait")) throw Refusal(ZE_RESULT_NOT_READY, "the wait failed");
  context.ExpectUsable();
  for (const Command& command : commands) command.run();
  fence.signalled = true;
}

}  // namespace
}  // namespace tenon::npu_simulator

using tenon::npu_simulator::Destroy;
using tenon::npu_simulator::kEntry;
namespace simulator = tenon::npu_simulator;

// Defines the export `ze<Name>ProcAddrTable`, whose body follows and fills `table`.
#define TENON_TABLE(Name, Table)                                                                   \
  static void Fill##Name(Table& table);                                                            \
  extern "C" ZE_DLLEXPORT ze_result_t zeGet##Name##ProcAddrTable(ze_api_version_t, Table* table) { \
    Fill##Name(*table);                                                                            \
    return ZE_RESULT_SUCCESS;                                                                      \
  }                                                                                                \
  static void Fill##Name(Table& table)

TENON_TABLE(Global, ze_global_dditable_t) { table.pfnInit = kEntry<simulator::Init>; }

TENON_TABLE(Driver, ze_driver_dditable_t) {
  table.pfnGet = kEntry<simulator::GetDrivers>;
  table.pfnGetApiVersion = kEntry<simulator::GetApiVersion>;
  table.pfnGetProperties = kEntry<simulator::GetDriverProperties>;
  table.pfnGetExtensionProperties = kEntry<simulator::GetExtensions>;
  table.pfnGetExtensionFunctionAddress = kEntry<simulator::GetExtensionTable>;
}

TENON_TABLE(Device, ze_device_dditable_t) {
  table.pfnGet = kEntry<simulator::GetDevices>;
  table.pfnGetProperties = kEntry<simulator::GetDeviceProperties>;
  table.pfnGetCommandQueueGroupProperties = kEntry<simulator::GetQueueGroups>;
  table.pfnGetExternalMemoryProperties = kEntry<simulator::GetExternalMemory>;
}

TENON_TABLE(Context, ze_context_dditable_t) {
  table.pfnCreate = kEntry<simulator::CreateContext>;
  table.pfnDestroy = kEntry<Destroy<simulator::Context, ze_context_handle_t>>;
}

TENON_TABLE(Mem, ze_mem_dditable_t) {
  table.pfnAllocHost = kEntry<simulator::Allocate>;
  table.pfnFree = kEntry<simulator::Free>;
  table.pfnGetAllocProperties = kEntry<simulator::GetAllocation>;
}

TENON_TABLE(CommandQueue, ze_command_queue_dditable_t) {
  table.pfnCreate = kEntry<simulator::CreateQueue>;
  table.pfnDestroy = kEntry<Destroy<simulator::Queue, ze_command_queue_handle_t>>;
  table.pfnExecuteCommandLists = kEntry<simulator::Submit>;
}

TENON_TABLE(CommandList, ze_command_list_dditable_t) {
  table.pfnCreate = kEntry<simulator::CreateList>;
  table.pfnDestroy = kEntry<Destroy<simulator::CommandList, ze_command_list_handle_t>>;
  table.pfnClose = kEntry<simulator::CloseList>;
  table.pfnReset = kEntry<simulator::ResetList>;
}

TENON_TABLE(Fence, ze_fence_dditable_t) {
  table.pfnCreate = kEntry<simulator::CreateFence>;
  table.pfnDestroy = kEntry<Destroy<simulator::Fence, ze_fence_handle_t>>;
  table.pfnHostSynchronize = kEntry<simulator::WaitForFence>;
  table.pfnReset = kEntry<simulator::ResetFence>;
}
