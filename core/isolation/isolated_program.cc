#include "core/isolation/isolated_program.h"

#include "core/base/json_writer.h"
#include "core/isolation/isolated_executor.h"
#include "core/system/stop.h"

namespace tenon::core {

Contents GraphRequest(const Graph& graph, const CompileOptions& options, uint64_t number) {
  return [&graph, &options, number](Writer& out) {
    Settings settings = options.settings;
    settings.erase("remote");  // The command may hold a secret.
    // The application's threads cannot work in another process, so the worker starts as many.
    if (options.pool.run != nullptr) settings["threads"] = Cat(options.pool.threads);
    out(settings, graph, number);
    if (options.precompile.parts != nullptr) out(*options.precompile.parts);
  };
}

Status PerformOnDevices(Worker& worker, const Call& call, const CompileOptions& options) {
  Status status = worker.Perform(call);
  if (!CauseDetail(status, Cause::kWorkerLost)) return status;
  return Within(status, Join(options.devices, ","));
}

IsolatedProgram::~IsolatedProgram() {
  if (const std::shared_ptr<Worker> worker = host_.lock()) worker->Release(number_);
}

std::shared_ptr<Worker> IsolatedProgram::UsableHost() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Worker> worker = host_.lock();
  lock.unlock();
  return worker != nullptr && worker->IsUsable() ? worker : nullptr;
}

StatusOr<std::shared_ptr<Worker>> IsolatedProgram::Host() {
  if (std::shared_ptr<Worker> worker = UsableHost()) return worker;
  TN_ASSIGN_OR_RETURN(const auto compiling, LockUnlessStopped(compiling_));
  if (std::shared_ptr<Worker> worker = UsableHost()) return worker;
  TN_ASSIGN_OR_RETURN(std::shared_ptr<Worker> worker,
                      Supervisor::Of(*catalog_)->CurrentWorker(*catalog_));
  TN_RETURN_IF_ERROR(CompileIn(*worker));
  const std::lock_guard lock(mutex_);
  host_ = worker;
  return worker;
}

Status IsolatedProgram::CompileIn(Worker& worker) {
  const auto read = [&](Reader& in) {
    Signature signature;
    uint64_t nanoseconds = 0;
    uint64_t weight_bytes = 0;
    in(signature, nanoseconds, weight_bytes);
    Count(compile_nanoseconds_, nanoseconds);
    Count(weight_bytes_sent_, weight_bytes);
    in.Require(signature.inputs.size() + signature.defaults.size() + signature.states.size() <=
                   graph_.inputs.size() + graph_.defaults.size() &&
               signature.outputs.size() + signature.states.size() == graph_.outputs.size());
    // Only the first compile has no other thread beside it.
    if (signature_.outputs.empty() && signature_.states.empty()) signature_ = std::move(signature);
    return Ok();
  };
  return PerformOnDevices(worker,
                          {Kind::kCompile, "while compiling",
                           GraphRequest(graph_, options_, number_), read, options_.progress},
                          options_);
}

std::unique_ptr<Executor> IsolatedProgram::NewExecutor() {
  return std::make_unique<IsolatedExecutor>(shared_from_this());
}

StatusOr<std::string> IsolatedProgram::Report(ProgramReport report) {
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, Host());
  std::string json;
  TN_RETURN_IF_ERROR(PerformOnDevices(
      *worker, {Kind::kReport, "while reporting", From(number_, report), Into(json)}, options_));
  if (report != ProgramReport::kStatistics || !catalog_->proxy()->is_remote()) return json;
  const auto milliseconds = [](uint64_t nanoseconds) {
    return 1e-6 * static_cast<double>(nanoseconds);
  };
  JsonWriter remote;
  remote.BeginObject().Field("compile_ms", milliseconds(compile_nanoseconds_));
  remote.Field("run_ms", milliseconds(run_nanoseconds_));
  remote.Field("weight_bytes_sent", weight_bytes_sent_.load());
  return WithField(std::move(json), "remote", remote.End().Take());
}

StatusOr<Graph> IsolatedProgram::PlacedGraph() {
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, Host());
  Graph graph;
  const auto read = [&](Reader& in) {
    in.source().ops = &catalog_->ops();
    in(graph);
    return Ok();
  };
  TN_RETURN_IF_ERROR(PerformOnDevices(
      *worker, {Kind::kPlacedGraph, "while reporting", From(number_), read}, options_));
  return graph;
}

}  // namespace tenon::core
