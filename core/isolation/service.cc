#include "core/isolation/service.h"

#include <algorithm>

#include "core/ops/infer.h"
#include "core/runtime/local/local_engine.h"

namespace tenon::core {
namespace {

template <typename... Items>
Service::Answer AnswerWith(Items... items) {
  return [... kept = std::move(items)](Writer& out) { out(kept...); };
}

template <typename... Items>
Status ReadRequest(Reader& in, Items&... items) {
  return in(items...) ? Ok()
                      : Internal("the worker process cannot read a request: ", in.source().problem);
}

// The last of `values` replace those defaults, and the other defaults are restored.
Status BindInputs(Executor& executor, const std::vector<uint32_t>& replaced,
                  const std::vector<HostValue>& values) {
  for (const uint32_t place : std::vector(executor.inputs().replaced())) {
    if (!std::ranges::binary_search(replaced, place))
      TN_RETURN_IF_ERROR(executor.BindInput(kFirstDefault + place, nullptr));
  }
  if (replaced.size() > values.size()) return Internal("a request lacks some inputs");
  const size_t ordinary = values.size() - replaced.size();
  for (uint32_t i = 0; i < values.size(); ++i) {
    const RuntimeValue value = RuntimeValue::FromHost(values[i]);
    TN_RETURN_IF_ERROR(
        executor.BindInput(i < ordinary ? i : kFirstDefault + replaced[i - ordinary], &value));
  }
  return Ok();
}

StatusOr<Service::Answer> RunOrInfer(Kind kind, Reader& in, Executor& executor,
                                     const Program& program, const Caller& caller) {
  std::vector<uint32_t> replaced;
  std::vector<HostValue> values;
  TN_RETURN_IF_ERROR(ReadRequest(in, replaced, values));
  TN_RETURN_IF_ERROR(BindInputs(executor, replaced, values));
  if (kind == Kind::kOutputType) {
    uint32_t index = 0;
    TN_RETURN_IF_ERROR(ReadRequest(in, index));
    TN_ASSIGN_OR_RETURN(TypeSpec type, executor.OutputType(index));
    return AnswerWith(std::move(type));
  }
  uint64_t timeout_ms = 0;
  TN_RETURN_IF_ERROR(ReadRequest(in, timeout_ms, executor.random_state()));
  executor.SetTimeout(timeout_ms);
  executor.Arm(caller.wants_out);
  const int64_t start = caller.nanoseconds();
  TN_RETURN_IF_ERROR(executor.Run());
  const int64_t nanoseconds = caller.nanoseconds() - start;
  values.clear();
  for (uint32_t i = 0; i < program.signature().outputs.size(); ++i) {
    TN_ASSIGN_OR_RETURN(const RuntimeValue* result, executor.Result(i));
    values.push_back(result->ToHostValue());
  }
  return AnswerWith(executor.random_state(), std::move(values), nanoseconds);
}

StatusOr<Service::Answer> HandleForState(Kind kind, Reader& in, Executor& executor,
                                         const Program& program) {
  TN_ASSIGN_OR_RETURN(State* const state, executor.FindState());
  uint32_t index = 0;
  if (kind == Kind::kGetState || kind == Kind::kSetState) {
    TN_RETURN_IF_ERROR(ReadRequest(in, index));
    if (index >= program.signature().states.size()) return Internal("there is no state ", index);
  }
  if (kind == Kind::kGetState) {
    TN_ASSIGN_OR_RETURN(const RuntimeValue value, state->Get(index));
    return AnswerWith(value.ToHostValue());
  }
  if (kind == Kind::kSetState) {
    HostValue value;
    TN_RETURN_IF_ERROR(ReadRequest(in, value));
    TN_RETURN_IF_ERROR(
        executor.SetState(program.signature().states[index].name, RuntimeValue::FromHost(value)));
  } else if (kind == Kind::kTruncateState) {
    uint64_t length = 0;
    TN_RETURN_IF_ERROR(ReadRequest(in, length));
    TN_RETURN_IF_ERROR(state->Truncate(length));
  } else if (kind == Kind::kResetState) {
    TN_RETURN_IF_ERROR(state->Reset());
  } else {
    executor.Trim();
  }
  return AnswerWith();
}

}  // namespace

StatusOr<Service::Answer> Service::Handle(Kind kind, Reader& in) {
  if (kind == Kind::kStart) return Start(in);
  if (const std::lock_guard lock(mutex_); catalog_ == nullptr)
    return Internal("a request came before the worker process was started");
  in.source().ops = &catalog_->ops();
  switch (kind) {
    case Kind::kLoadPlugin:
    case Kind::kListDevices:
    case Kind::kAddPluginOps:
    case Kind::kReportOps: return HandleForPlugin(kind, in);
    case Kind::kFindPlugins: {
      std::vector<std::string> paths;
      TN_RETURN_IF_ERROR(ReadRequest(in, paths));
      TN_ASSIGN_OR_RETURN(FoundPlugins found, Catalog::FindPlugins(catalog_->environment(), paths));
      return AnswerWith(std::move(found.listings), std::move(found.names));
    }
    case Kind::kMirror: {
      std::vector<Listing> plugins;
      TN_RETURN_IF_ERROR(ReadRequest(in, plugins));
      catalog_->Mirror(plugins);
      return AnswerWith();
    }
    case Kind::kRegisterOp: {
      CompositeOp op;
      TN_RETURN_IF_ERROR(ReadRequest(in, op));
      TN_RETURN_IF_ERROR(catalog_->RegisterOp(op));
      return AnswerWith();
    }
    case Kind::kInfer:
    case Kind::kDecompose: return HandleForNode(kind, in);
    case Kind::kQuery:
    case Kind::kCompile:
    case Kind::kPrecompile: return HandleForGraph(kind, in);
    case Kind::kRelease: {
      uint64_t number = 0;
      TN_RETURN_IF_ERROR(ReadRequest(in, number));
      Release(number);
      return AnswerWith();
    }
    default: return HandleForProgram(kind, in);
  }
}

StatusOr<Service::Answer> Service::Start(Reader& in) {
  WorkerSetup setup;
  TN_RETURN_IF_ERROR(ReadRequest(in, setup));
  Environment environment;
  environment.log = {setup.log_level, caller_.log, nullptr};
  environment.plugin_options = setup.plugin_options;
  if (!setup.cache_folder.empty())
    environment.cache = std::make_shared<FileCache>(setup.cache_folder, setup.cache_bytes);
  const std::lock_guard lock(mutex_);
  if (catalog_ != nullptr) return Internal("the worker process was started twice");
  catalog_ = std::make_shared<Catalog>(std::move(environment), std::vector<std::string>());
  return AnswerWith();
}

StatusOr<Service::Answer> Service::HandleForPlugin(Kind kind, Reader& in) {
  std::string name;
  TN_RETURN_IF_ERROR(ReadRequest(in, name));
  if (kind == Kind::kReportOps) {
    TN_ASSIGN_OR_RETURN(std::string json, LocalEngine().ReportOps(*catalog_, name));
    return AnswerWith(std::move(json));
  }
  if (kind == Kind::kAddPluginOps) {
    TN_RETURN_IF_ERROR(catalog_->AddOpsOf(name));
    return AnswerWith();
  }
  const Environment& environment = catalog_->environment();
  TN_ASSIGN_OR_RETURN(const auto plugin, Plugin::Load(name, environment));
  if (kind == Kind::kListDevices) {
    TN_ASSIGN_OR_RETURN(std::vector<DeviceInfo> devices, plugin->ListDevices(environment));
    return AnswerWith(std::move(devices));
  }
  PluginFacts facts = plugin->Facts(environment);
  std::vector<std::string> inferring;
  std::vector<std::string> decomposing;
  for (const CustomOp& op : facts.ops) {
    if (op.infer) inferring.push_back(op.name);
    if (op.write_decomposition) decomposing.push_back(op.name);
  }
  return AnswerWith(std::move(facts), std::move(inferring), std::move(decomposing));
}

StatusOr<Service::Answer> Service::HandleForNode(Kind kind, Reader& in) {
  Node node;
  std::vector<SentOperand> sent;
  std::vector<TypeSpec> types;
  TN_RETURN_IF_ERROR(ReadRequest(in, node, sent, types));
  std::vector<Operand> operands;
  for (const auto& [type, data] : sent)
    operands.push_back({type ? &*type : nullptr, data ? &data : nullptr});
  InferContext inference(node, operands, types);
  if (kind == Kind::kDecompose) {
    if (!node.op->write_decomposition)
      return Internal("its plugin has changed since it was loaded");
    TN_ASSIGN_OR_RETURN(std::string text, node.op->write_decomposition(inference));
    return AnswerWith(std::move(text));
  }
  if (!node.op->infer) return Internal("its plugin has changed since it was loaded");
  TN_RETURN_IF_ERROR(node.op->infer(inference));
  return AnswerWith(std::move(types));
}

StatusOr<Service::Answer> Service::HandleForGraph(Kind kind, Reader& in) {
  Settings settings;
  Graph graph;
  uint64_t number = 0;
  std::optional<CompiledParts> parts;
  TN_RETURN_IF_ERROR(ReadRequest(in, settings, graph, number, parts));
  TN_ASSIGN_OR_RETURN(CompileOptions options, parse_(settings));
  options.progress = caller_.progress;
  if (parts) options.precompile.parts = std::make_shared<CompiledParts>(*std::move(parts));
  if (kind == Kind::kQuery) {
    TN_ASSIGN_OR_RETURN(auto support, LocalEngine().Query(std::move(graph), catalog_, options));
    return AnswerWith(std::move(support));
  }
  if (kind == Kind::kPrecompile) {
    TN_ASSIGN_OR_RETURN(auto made, LocalEngine().Precompile(std::move(graph), catalog_, options));
    return AnswerWith(std::move(made));
  }
  const int64_t start = caller_.nanoseconds();
  TN_ASSIGN_OR_RETURN(const auto program,
                      LocalEngine().Compile(std::move(graph), catalog_, options));
  const std::lock_guard lock(mutex_);
  programs_.emplace(number, program);
  return AnswerWith(program->signature(), caller_.nanoseconds() - start);
}

StatusOr<Service::Answer> Service::HandleForProgram(Kind kind, Reader& in) {
  uint64_t number = 0;
  TN_RETURN_IF_ERROR(ReadRequest(in, number));
  std::shared_ptr<Program> program;
  if (const std::lock_guard lock(mutex_); programs_.contains(number)) program = programs_[number];
  if (program == nullptr) return Internal("the worker process has no program ", number);
  if (kind == Kind::kReport) {
    ProgramReport report = {};
    TN_RETURN_IF_ERROR(ReadRequest(in, report));
    TN_ASSIGN_OR_RETURN(std::string json, program->Report(report));
    return AnswerWith(std::move(json));
  }
  if (kind != Kind::kPlacedGraph) return HandleForExecutor(kind, in, program);
  TN_ASSIGN_OR_RETURN(Graph graph, program->PlacedGraph());
  return AnswerWith(std::move(graph));
}

StatusOr<Service::Answer> Service::HandleForExecutor(Kind kind, Reader& in,
                                                     const std::shared_ptr<Program>& program) {
  uint64_t number = 0;
  uint64_t runs_taken = 0;
  TN_RETURN_IF_ERROR(ReadRequest(in, number, runs_taken));
  const std::shared_ptr<Running> running = [&] {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<Running>& entry = executors_[number];
    return entry != nullptr ? entry : entry = std::make_shared<Running>();
  }();
  const std::lock_guard lock(running->mutex);
  if (running->executor == nullptr) running->executor = program->NewExecutor();
  Executor& executor = *running->executor;
  State* const state = executor.FindState().value_or(nullptr);
  if (std::exchange(running->runs, runs_taken) > runs_taken && state != nullptr) state->Undo();
  const bool has_inputs = kind == Kind::kRun || kind == Kind::kOutputType;
  TN_ASSIGN_OR_RETURN(Answer rest, has_inputs ? RunOrInfer(kind, in, executor, *program, caller_)
                                              : HandleForState(kind, in, executor, *program));
  if (kind == Kind::kRun) ++running->runs;
  const uint64_t length = state != nullptr ? state->length() : 0;
  return Answer([length, rest = std::move(rest)](Writer& out) {
    out(length);
    rest(out);
  });
}

// Plugins are called to free things, which may take long, so that is done without the lock.
void Service::Release(uint64_t number) {
  std::unique_lock lock(mutex_);
  const auto program = programs_.extract(number);
  const auto executor = executors_.extract(number);
  lock.unlock();
}

void Service::Clear() {
  const std::lock_guard lock(mutex_);
  executors_.clear();
  programs_.clear();
  catalog_ = nullptr;
}

}  // namespace tenon::core
