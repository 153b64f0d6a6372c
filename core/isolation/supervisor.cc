#include "core/isolation/supervisor.h"

#include <algorithm>

#include "core/isolation/isolated_program.h"
#include "core/ops/infer.h"
#include "core/system/stop.h"

namespace tenon::core {
namespace {

std::vector<SentOperand> OperandsToSend(const InferContext& node) {
  std::vector<SentOperand> operands;
  for (const Operand& operand : node.operands()) {
    SentOperand& sent = operands.emplace_back();
    if (operand.type != nullptr) sent.type = *operand.type;
    if (operand.data != nullptr) sent.data = *operand.data;
  }
  return operands;
}

}  // namespace

Status Supervisor::Probe(const Call& call) {
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker,
                      is_remote() ? UsableWorker() : Worker::Start(options_));
  Status status = worker->Perform(call);
  if (!is_remote()) worker->Kill();
  return status;
}

StatusOr<FoundPlugins> Supervisor::FindPlugins(const std::vector<std::string>& paths) {
  FoundPlugins found;
  TN_RETURN_IF_ERROR(Probe({Kind::kFindPlugins, "while looking for plugins", From(paths),
                            Into(found.listings, found.names)}));
  return found;
}

StatusOr<PluginFacts> Supervisor::Load(const std::string& path, Catalog& catalog) {
  PluginFacts facts;
  std::vector<std::string> inferring;
  std::vector<std::string> decomposing;
  const Status status = Probe(
      {Kind::kLoadPlugin, "while loading it", From(path), Into(facts, inferring, decomposing)});
  if (CodeOf(status) == TN_DEVICE_LOST) return Within(status, "cannot load ", path);
  TN_RETURN_IF_ERROR(status);
  for (CustomOp& op : facts.ops) {
    if (std::ranges::count(inferring, op.name) > 0)
      op.infer = [this, &catalog](InferContext& inference) { return Infer(catalog, inference); };
    if (std::ranges::count(decomposing, op.name) > 0) {
      op.write_decomposition = [this, &catalog](const InferContext& node) {
        return WriteDecomposition(catalog, node);
      };
    }
  }
  return facts;
}

StatusOr<std::vector<DeviceInfo>> Supervisor::ListDevices(const std::string& path) {
  std::vector<DeviceInfo> devices;
  TN_RETURN_IF_ERROR(
      Probe({Kind::kListDevices, "while listing its devices", From(path), Into(devices)}));
  return devices;
}

StatusOr<std::shared_ptr<Program>> Supervisor::Compile(Graph graph,
                                                       std::shared_ptr<Catalog> catalog,
                                                       const CompileOptions& options) {
  auto program = std::make_shared<IsolatedProgram>(std::move(graph), std::move(catalog), options);
  Stop stop;
  ArmForCompile(stop, options);
  const Stop::Scope stoppable(stop);
  TN_RETURN_IF_ERROR(stop.Conclude(program->Host().status()));
  return program;
}

Status Supervisor::PerformForGraph(Kind kind, const Graph& graph, Catalog& catalog,
                                   const CompileOptions& options,
                                   const std::function<Status(Reader&)>& read) {
  Stop stop;
  ArmForCompile(stop, options);
  const Stop::Scope stoppable(stop);
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, CurrentWorker(catalog));
  const Call call{kind, "while compiling", GraphRequest(graph, options), read, options.progress};
  return stop.Conclude(PerformOnDevices(*worker, call, options));
}

StatusOr<std::vector<CompiledPart>> Supervisor::Precompile(Graph graph,
                                                           std::shared_ptr<Catalog> catalog,
                                                           const CompileOptions& options) {
  std::vector<CompiledPart> parts;
  TN_RETURN_IF_ERROR(PerformForGraph(Kind::kPrecompile, graph, *catalog, options, Into(parts)));
  return parts;
}

StatusOr<std::vector<NodeSupport>> Supervisor::Query(Graph graph, std::shared_ptr<Catalog> catalog,
                                                     const CompileOptions& options) {
  std::vector<NodeSupport> support;
  TN_RETURN_IF_ERROR(PerformForGraph(Kind::kQuery, graph, *catalog, options, [&](Reader& in) {
    if (in(support)) in.Require(support.size() == graph.nodes.size());
    return Ok();
  }));
  return support;
}

StatusOr<std::string> Supervisor::ReportOps(Catalog& catalog, const std::string& device) {
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, CurrentWorker(catalog));
  std::string json;
  TN_RETURN_IF_ERROR(worker->Perform(
      {Kind::kReportOps, Cat("while looking for ", device), From(device), Into(json)}));
  return json;
}

Status Supervisor::Infer(Catalog& catalog, InferContext& inference) {
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, CurrentWorker(catalog));
  const std::vector<SentOperand> operands = OperandsToSend(inference);
  std::vector<TypeSpec> types(inference.outputs().begin(), inference.outputs().end());
  const auto read = [&](Reader& in) {
    if (in(types) && in.Require(types.size() == inference.outputs().size()))
      std::copy(types.begin(), types.end(), inference.outputs().begin());
    return Ok();
  };
  return worker->Perform(
      {Kind::kInfer, "while inferring types", From(inference.node(), operands, types), read});
}

StatusOr<std::string> Supervisor::WriteDecomposition(Catalog& catalog, const InferContext& node) {
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, CurrentWorker(catalog));
  const std::vector<SentOperand> operands = OperandsToSend(node);
  const std::vector<TypeSpec> types(node.outputs().size());
  std::string text;
  TN_RETURN_IF_ERROR(worker->Perform({Kind::kDecompose, "while decomposing a node",
                                      From(node.node(), operands, types), Into(text)}));
  return text;
}

StatusOr<std::shared_ptr<Worker>> Supervisor::UsableWorker() {
  TN_ASSIGN_OR_RETURN(const auto lock, LockUnlessStopped(mutex_));
  if (worker_ == nullptr || !worker_->IsUsable()) {
    worker_ = nullptr;  // Its devices are closed before they are opened again.
    roster_sent_ = op_sources_sent_ = 0;
    TN_ASSIGN_OR_RETURN(worker_, Worker::Start(options_));
  }
  return worker_;
}

StatusOr<std::shared_ptr<Worker>> Supervisor::CurrentWorker(Catalog& catalog) {
  const Roster roster = catalog.TakeRoster();
  TN_ASSIGN_OR_RETURN(const auto lock, LockUnlessStopped(mutex_));
  TN_RETURN_IF_ERROR(UsableWorker().status());
  if (roster.number > roster_sent_) TN_RETURN_IF_ERROR(Inform(roster));
  return worker_;
}

Status Supervisor::Inform(const Roster& roster) {
  constexpr std::string_view kDoing = "while loading plugins";
  TN_RETURN_IF_ERROR(worker_->Perform({Kind::kMirror, kDoing, From(roster.plugins)}));
  for (; op_sources_sent_ < roster.op_sources.size(); ++op_sources_sent_) {
    const Roster::OpSource& source = roster.op_sources[op_sources_sent_];
    const auto write = [&](Writer& out) { source.op ? out(*source.op) : out(source.plugin_path); };
    const Status status =
        worker_->Perform({source.op ? Kind::kRegisterOp : Kind::kAddPluginOps, kDoing, write});
    // A library that has been deleted since matters only to the graphs that have its ops.
    if (CodeOf(status) != TN_NOT_FOUND && CodeOf(status) != TN_INVALID) TN_RETURN_IF_ERROR(status);
    if (!status.ok()) options_.log.Write(TN_LOG_WARNING, std::string(MessageOf(status)));
  }
  roster_sent_ = roster.number;
  return Ok();
}

}  // namespace tenon::core
