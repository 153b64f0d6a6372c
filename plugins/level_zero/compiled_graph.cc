#include "compiled_graph.h"

#include <algorithm>

namespace tenon::level_zero {
namespace {

std::string LastBuildLog(const zegraph::Table& graphs) {
  uint32_t size = 0;
  if (graphs.get_build_log(nullptr, &size, nullptr) != ZE_RESULT_SUCCESS) return "";
  std::string log(size, '\0');
  if (graphs.get_build_log(nullptr, &size, log.data()) != ZE_RESULT_SUCCESS) return "";
  std::replace(log.begin(), log.end(), '\0', '\n');  // The driver joins several C strings.
  return log.substr(0, log.find_last_not_of(" \n") + 1);
}

}  // namespace

CompiledGraph::CompiledGraph(Device& device)
    : device_(device), graphs_(*device_.npu().graphs), graph_(nullptr, graphs_.destroy) {}

bool CompiledGraph::Compiles(const sdk::Context& context, const Ir& network) {
  CompiledGraph trial(context.device<Device>());
  try {
    trial.Compile(network.Pack(trial.device_.npu().compiler.compiler), network.BuildFlags());
  } catch (const Refusal&) {
    return false;
  }
  return true;
}

CompiledGraph::CompiledGraph(const sdk::Context& context, const Ir& network,
                             const std::string& what)
    : CompiledGraph(context.device<Device>()) {
  // The driver keeps its own copy of them for each graph.
  context.ChargeMemory(network.weight_bytes());
  // It holds the layers, shapes and weights, from which the flags follow.
  const std::string packed = network.Pack(device_.npu().compiler.compiler);
  if (const auto binary = context.CacheGet(packed)) {
    const ze_result_t result = Create(zegraph::kNativeBinary, *binary, "");
    // A binary that the driver no longer takes is only a miss.
    if (StatusCode(result) != TN_INTERNAL) Check(result, "loading a compiled graph");
  }
  if (graph_ == nullptr) {
    const std::string title = "compile " + what;
    context.Progress(title.c_str(), 0);
    {
      const sdk::TraceSpan span(context, title.c_str());
      Compile(packed, network.BuildFlags());
    }
    size_t size = 0;
    const uint8_t* binary = nullptr;
    if (graphs_.get_native_binary(graph_.get(), &size, &binary) == ZE_RESULT_SUCCESS) {
      context.CachePut(packed, {reinterpret_cast<const char*>(binary), size});
    }
    context.Progress(title.c_str(), 1);
  }
  zegraph::Properties properties;
  Check(graphs_.get_properties(graph_.get(), &properties), "describing a graph");
  CheckArguments(network, properties.num_arguments);
  Initialize(properties.stages);
}

ze_result_t CompiledGraph::Create(zegraph::Format format, std::string_view data,
                                  const std::string& flags) {
  const zegraph::Descriptor descriptor = {.format = format,
                                          .size = data.size(),
                                          .data = data.data(),
                                          .build_flags = flags.c_str(),
                                          .flags = zegraph::kBypassDriverCache};
  zegraph::GraphHandle graph = nullptr;
  const ze_result_t result =
      graphs_.create(device_.context(), device_.npu().device, &descriptor, &graph);
  if (result == ZE_RESULT_SUCCESS) graph_.reset(graph);
  return result;
}

void CompiledGraph::Compile(std::string_view packed, const std::string& flags) {
  const ze_result_t result = Create(zegraph::kOpenVinoIr, packed, flags);
  if (result == ZE_RESULT_SUCCESS) return;
  const std::string log = LastBuildLog(graphs_);
  const std::string message = DescribeFailure(result, "compiling for the NPU") +
                              (log.empty() ? "" : "; the driver's build log: " + log);
  if (StatusCode(result) == TN_INTERNAL) throw Refusal(message);
  throw sdk::Error(StatusCode(result), message);
}

// The driver takes bare pointers, so a compiler that changed an argument would corrupt memory.
void CompiledGraph::CheckArguments(const Ir& network, uint32_t count) const {
  const size_t num_inputs = network.parameters().size();
  bool same = count == num_inputs + network.results().size();
  for (uint32_t i = 0; same && i < count; ++i) {
    const bool is_input = i < num_inputs;
    const Tensor& tensor = is_input ? network.parameters()[i] : network.results()[i - num_inputs];
    zegraph::ArgumentProperties argument;
    Check(graphs_.get_argument_properties(graph_.get(), i, &argument), "describing an argument");
    const size_t rank = std::min<size_t>(argument.rank, zegraph::kMaxRank);
    same = (argument.direction == zegraph::Direction::kInput) == is_input &&
           argument.device_precision == ArgumentPrecision(tensor.dtype) &&
           !zegraph::IsPermuted(argument.device_layout) &&
           ElementCount(Shape(argument.dims, argument.dims + rank)) == tensor.count();
  }
  if (!same) sdk::Decline("the NPU's compiler changed the graph's inputs or outputs");
}

void CompiledGraph::Initialize(uint32_t stages) {
  constexpr char kWhat[] = "initialising a graph";
  if ((stages & zegraph::kInitialize) != 0) Check(graphs_.initialize(graph_.get()), kWhat);
  if ((stages & zegraph::kAppendInitialize) == 0) return;
  const Submission submission = {device_.NewCommandList()};
  const auto& list = submission.list;
  Check(graphs_.append_initialize(list.get(), graph_.get(), nullptr, 0, nullptr), kWhat);
  Check(Loader().zeCommandListClose(list.get()), kWhat);
  Device::Queue queue(device_);
  queue.Submit(submission);
  queue.Finish();
}

Owned<ze_command_list_handle_t> CompiledGraph::Record(const std::vector<void*>& arguments) const {
  constexpr char kWhat[] = "recording a graph's run";
  auto list = device_.NewCommandList();
  const std::lock_guard lock(arguments_mutex_);
  for (uint32_t i = 0; i < arguments.size(); ++i) {
    Check(graphs_.set_argument(graph_.get(), i, arguments[i]), kWhat);
  }
  Check(graphs_.append_execute(list.get(), graph_.get(), nullptr, nullptr, 0, nullptr), kWhat);
  Check(Loader().zeCommandListClose(list.get()), kWhat);
  return list;
}

}  // namespace tenon::level_zero
