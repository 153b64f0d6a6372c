// The simulator's graph extension.

#include <dlfcn.h>
#include <level_zero/ze_api.h>
// The loader's header needs the one above.
#include <level_zero/loader/ze_loader.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "plugins/level_zero/simulator/network.h"
#include "plugins/level_zero/simulator/objects.h"

namespace tenon::npu_simulator {
namespace {

using zegraph::GraphHandle;

// A native binary is this, the build flags, a NUL and the packed IR.
constexpr std::string_view kBinaryMagic = "simulated NPU binary 1\n";
// Intel's driver asks for one of these on Linux and the other on Windows.
constexpr uint32_t kStages = zegraph::kInitialize | zegraph::kAppendInitialize;

struct Graph : Object {
  const Argument& argument(uint32_t index) const {
    Expect(index < memory.size(), "there is no such argument");
    return network->arguments()[index];
  }

  std::unique_ptr<Network> network;
  std::string binary;
  std::vector<void*> memory;
  uint32_t stages_done = 0;
};

struct Query : Object {
  std::string layers;
};

thread_local std::string build_log;

// The loader does not see these calls, so its own handles arrive here.
template <typename T>
T& Unwrap(zel_handle_type_t type, void* handle) {
  static const auto kTranslate = reinterpret_cast<decltype(&zelLoaderTranslateHandle)>(
      dlsym(dlopen("libze_loader.so.1", RTLD_LAZY | RTLD_NOLOAD), "zelLoaderTranslateHandle"));
  void* own = nullptr;
  Expect(handle != nullptr && kTranslate != nullptr &&
             kTranslate(type, handle, &own) == ZE_RESULT_SUCCESS,
         "a handle must be the loader's", ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
  return Find<T>(own);
}

template <typename Struct>
void ExpectGraphStruct(const Struct* given) {
  static const uint32_t kType = Struct().stype;
  ExpectType(given, kType);
}

std::string_view Input(ze_device_handle_t device, const zegraph::Descriptor* descriptor) {
  Unwrap<Device>(ZEL_HANDLE_DEVICE, device);
  Expect(descriptor->data != nullptr && descriptor->size > 0, "a descriptor needs data");
  Expect(descriptor->format == zegraph::kNativeBinary ||
             (descriptor->format == zegraph::kOpenVinoIr && descriptor->build_flags != nullptr),
         "a descriptor must hold a native binary, or IR and build flags");
  return {static_cast<const char*>(descriptor->data), descriptor->size};
}

void GetDeviceProperties(ze_device_handle_t device, zegraph::DeviceProperties* properties) {
  Unwrap<Device>(ZEL_HANDLE_DEVICE, device);
  ExpectGraphStruct(properties);
  properties->extension_version = zegraph::kExtensionVersion;
  properties->compiler = kCompilerVersion;
  properties->formats = Injected("no-compiler") ? zegraph::kNativeBinary : zegraph::kOpenVinoIr;
  properties->newest_opset = kNewestOpset;
}

// For intel_compiler/check.py. Several processes may write one graph at once, and write the same.
void Keep(std::string_view flags_and_ir) {
  const char* folder = std::getenv("TENON_NPU_SIMULATOR_KEEP");
  if (folder == nullptr) return;
  const size_t hash = std::hash<std::string_view>()(flags_and_ir);
  std::ofstream file(std::string(folder) + "/" + std::to_string(hash) + ".graph", std::ios::binary);
  Expect((file << flags_and_ir).flush().good(),
         "TENON_NPU_SIMULATOR_KEEP must be a folder with room");
}

void Create(ze_context_handle_t context_handle, ze_device_handle_t device,
            const zegraph::Descriptor* descriptor, GraphHandle* handle) {
  auto& context = Unwrap<Context>(ZEL_HANDLE_CONTEXT, context_handle);
  ExpectGraphStruct(descriptor);
  const std::string_view input = Input(device, descriptor);
  context.ExpectUsable();
  build_log.clear();
  const bool native = descriptor->format == zegraph::kNativeBinary;
  std::string binary;
  if (!native) binary.append(kBinaryMagic).append(descriptor->build_flags).push_back('\0');
  binary.append(input);
  const size_t flags_end = binary.find('\0');
  if (!binary.starts_with(kBinaryMagic) || flags_end == std::string::npos ||
      (native && Injected("stale"))) {
    throw Refusal(ZE_RESULT_ERROR_INVALID_NATIVE_BINARY, "not a binary of this driver");
  }
  std::unique_ptr<Network> network;
  try {
    if (!native && Injected("compile")) throw std::runtime_error("injected compile failure");
    network = std::make_unique<Network>(std::string_view(binary).substr(flags_end + 1),
                                        binary.c_str() + kBinaryMagic.size());
  } catch (const std::exception& error) {
    build_log = error.what();
    throw Refusal(ZE_RESULT_ERROR_INVALID_ARGUMENT, build_log);
  }
  Note(native ? "load" : "compile");
  Keep(std::string_view(binary).substr(kBinaryMagic.size()));
  auto& graph = Make<Graph>(&context);
  graph.memory.resize(network->arguments().size());
  graph.network = std::move(network);
  graph.binary = std::move(binary);
  Give(graph, handle);
}

void GetBuildLog(GraphHandle graph, uint32_t* size, char* log) {
  const std::string text = graph == nullptr ? build_log : "";
  const auto whole = static_cast<uint32_t>(text.size() + 1);
  *size = log == nullptr ? whole : std::min(*size, whole);
  if (log != nullptr) std::memcpy(log, text.c_str(), *size);
}

void GetNativeBinary(GraphHandle handle, size_t* size, const uint8_t** binary) {
  const auto& graph = Find<Graph>(handle);
  *size = graph.binary.size();
  *binary = reinterpret_cast<const uint8_t*>(graph.binary.data());
}

template <typename Struct>
void GetProperties(GraphHandle handle, Struct* properties) {
  ExpectGraphStruct(properties);
  properties->num_arguments = static_cast<uint32_t>(Find<Graph>(handle).memory.size());
  if constexpr (requires { properties->stages; }) properties->stages = kStages;
}

// Fills the members that an argument's properties and its metadata both have.
template <typename Struct>
const Argument& Describe(GraphHandle handle, uint32_t index, Struct* result) {
  ExpectGraphStruct(result);
  const Argument& argument = Find<Graph>(handle).argument(index);
  result->direction = argument.direction;
  result->rank = static_cast<uint32_t>(argument.dims.size());
  std::fill(std::begin(result->dims), std::end(result->dims), 1);
  std::copy(argument.dims.begin(), argument.dims.end(), result->dims);
  CopyText(argument.layer_name, result->layer_name);
  result->num_tensor_names = std::min(argument.tensor_names.size(), zegraph::kMaxTensorNames);
  for (uint32_t i = 0; i < result->num_tensor_names; ++i) {
    CopyText(argument.tensor_names[i], result->tensor_names[i]);
  }
  return argument;
}

void GetArgumentProperties(GraphHandle handle, uint32_t index,
                           zegraph::ArgumentProperties* properties) {
  const Argument& argument = Describe(handle, index, properties);
  CopyText(argument.layer_name, properties->name);
  properties->network_precision = properties->device_precision = argument.precision;
  constexpr uint32_t kRowMajor[] = {0, 0x60, 0xC1, 0x80, 1, 3};  // Any, C, NC, CHW, NCHW, NCDHW.
  properties->network_layout = properties->device_layout = kRowMajor[properties->rank];
  if (Injected("transposed") && properties->rank == 2) properties->device_layout = 0xC2;  // CN.
}

void GetArgumentMetadata(GraphHandle handle, uint32_t index, zegraph::ArgumentMetadata* metadata) {
  const Argument& argument = Describe(handle, index, metadata);
  metadata->element_type = argument.metadata_type;
  CopyText(argument.layer_name, metadata->source_name);
}

void SetArgument(GraphHandle handle, uint32_t index, const void* memory) {
  auto& graph = Find<Graph>(handle);
  graph.argument(index);
  Expect(memory != nullptr, "an argument cannot be null", ZE_RESULT_ERROR_INVALID_NULL_POINTER);
  graph.memory[index] = const_cast<void*>(memory);
}

void Initialize(GraphHandle handle) { Find<Graph>(handle).stages_done |= zegraph::kInitialize; }

void Append(ze_command_list_handle_t handle, const Graph& graph, Command command, bool has_events) {
  auto& list = Unwrap<CommandList>(ZEL_HANDLE_COMMAND_LIST, handle);
  Expect(list.parent == graph.parent, "a graph must be of the command list's context");
  Expect(!has_events, "events are not simulated", ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
  command.uses.emplace_back(Objects().at(&graph));
  list.Append(std::move(command));
}

void AppendInitialize(ze_command_list_handle_t list, GraphHandle handle, ze_event_handle_t signal,
                      uint32_t num_waits, ze_event_handle_t* /*waits*/) {
  auto& graph = Find<Graph>(handle);
  Expect(graph.stages_done == zegraph::kInitialize, "a graph is initialised on the host first",
         ZE_RESULT_ERROR_UNINITIALIZED);
  Append(list, graph, {[&graph] { graph.stages_done |= zegraph::kAppendInitialize; }},
         signal != nullptr || num_waits > 0);
}

void AppendExecute(ze_command_list_handle_t list, GraphHandle handle, void* /*profiling_query*/,
                   ze_event_handle_t signal, uint32_t num_waits, ze_event_handle_t* /*waits*/) {
  auto& graph = Find<Graph>(handle);
  Command command;
  for (uint32_t i = 0; i < graph.memory.size(); ++i) {
    const Memory* memory =
        Find<Context>(graph.parent).Holding(graph.memory[i], graph.argument(i).bytes);
    Expect(memory != nullptr, "every argument must lie in memory of the graph's context",
           ZE_RESULT_ERROR_UNINITIALIZED);
    command.uses.emplace_back(Objects().at(memory));
  }
  command.run = [&graph, memory = graph.memory] {
    Expect(graph.stages_done == kStages, "a graph must be initialised before it runs",
           ZE_RESULT_ERROR_UNINITIALIZED);
    Note("run");
    graph.network->Run(memory);
  };
  Append(list, graph, std::move(command), signal != nullptr || num_waits > 0);
}

void CreateQuery(ze_context_handle_t context_handle, ze_device_handle_t device,
                 const zegraph::Descriptor* descriptor, zegraph::QueryHandle* handle) {
  auto& context = Unwrap<Context>(ZEL_HANDLE_CONTEXT, context_handle);
  // Here OpenVINO gives the stype of the descriptor's first version.
  if (descriptor == nullptr || descriptor->stype != 0x2) ExpectGraphStruct(descriptor);
  const std::string_view input = Input(device, descriptor);
  Expect(descriptor->format == zegraph::kOpenVinoIr, "only IR can be queried",
         ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION);
  std::string layers = SupportedLayers(input);
  auto& query = Make<Query>(&context);
  query.layers = std::move(layers);
  Give(query, handle);
}

void GetSupportedLayers(zegraph::QueryHandle handle, size_t* size, char* names) {
  const std::string& layers = Find<Query>(handle).layers;
  Expect(names == nullptr || *size == layers.size(), "the size must be the one that was given");
  *size = layers.size();
  if (names != nullptr) layers.copy(names, *size);
}

void NotSimulated() {
  Expect(false, "this call is not simulated", ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
}

}  // namespace

const zegraph::Table& GraphTable() {
  static constexpr zegraph::Table kTable = {
      .create_1 = kEntry<NotSimulated>,
      .destroy = kEntry<Destroy<Graph, GraphHandle>>,
      .get_properties_1 = kEntry<GetProperties<zegraph::Properties1>>,
      .get_argument_properties_1 = kEntry<NotSimulated>,
      .set_argument = kEntry<SetArgument>,
      .append_initialize = kEntry<AppendInitialize>,
      .append_execute = kEntry<AppendExecute>,
      .get_native_binary_1 = kEntry<NotSimulated>,
      .get_device_properties = kEntry<GetDeviceProperties>,
      .get_argument_metadata = kEntry<GetArgumentMetadata>,
      .get_argument_properties_2 = kEntry<NotSimulated>,
      .get_argument_properties = kEntry<GetArgumentProperties>,
      .create_query_1 = kEntry<NotSimulated>,
      .destroy_query = kEntry<Destroy<Query, zegraph::QueryHandle>>,
      .get_supported_layers = kEntry<GetSupportedLayers>,
      .get_build_log = kEntry<GetBuildLog>,
      .create = kEntry<Create>,
      .create_query = kEntry<CreateQuery>,
      .query_context_memory = kEntry<NotSimulated>,
      .get_device_properties_2 = kEntry<NotSimulated>,
      .get_native_binary = kEntry<GetNativeBinary>,
      .get_properties = kEntry<GetProperties<zegraph::Properties>>,
      .initialize = kEntry<Initialize>,
  };
  return kTable;
}

}  // namespace tenon::npu_simulator
