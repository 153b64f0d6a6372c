#include "core/isolation/program.h"

#include "core/base/stop.h"

namespace tenon::core {

StatusOr<std::shared_ptr<IsolatedProgram>> IsolatedProgram::Compile(
    Graph graph, std::shared_ptr<Catalog> catalog, const CompileOptions& options,
    Settings settings) {
  auto program = std::make_shared<IsolatedProgram>();
  program->catalog_ = std::move(catalog);
  program->graph_ = std::move(graph);
  program->options_ = options;
  program->settings_ = std::move(settings);
  // The application's threads cannot work in another process, so the worker starts as many.
  if (options.pool.run != nullptr) program->settings_["threads"] = Cat(options.pool.threads);
  Stop stop;
  ArmForCompile(stop, options);
  const Stop::Scope stoppable(stop);
  TN_RETURN_IF_ERROR(stop.Conclude(program->Host().status()));
  return program;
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
  const auto write = [&](Writer& out) { out(number_, settings_, graph_); };
  const auto read = [&](Reader& in) {
    std::vector<Program::Port> inputs;
    std::vector<Program::Port> outputs;
    std::vector<Program::Port> defaults;
    in(inputs, defaults, outputs);
    in.Require(inputs.size() + defaults.size() == graph_.inputs.size() + graph_.defaults.size() &&
               outputs.size() == graph_.outputs.size());
    // Only the first compile has no other thread beside it.
    if (outputs_.empty()) {
      inputs_ = std::move(inputs);
      defaults_ = std::move(defaults);
      outputs_ = std::move(outputs);
    }
    return Ok();
  };
  return Perform(worker, {Kind::kCompile, "while compiling", write, read, /*for_keeps=*/true,
                          options_.progress});
}

Status IsolatedProgram::Perform(Worker& worker, const Call& call) const {
  Status status = worker.Perform(call);
  if (CodeOf(status) != TN_DEVICE_LOST || !MessageOf(status).starts_with(Worker::kSubject))
    return status;
  return Within(status, Join(options_.devices, ","));
}

StatusOr<std::string> IsolatedProgram::Report(Kind kind) {
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, Host());
  std::string json;
  TN_RETURN_IF_ERROR(
      Perform(*worker, {kind, "while reporting", [&](Writer& out) { out(number_); }, Into(json)}));
  return json;
}

StatusOr<Graph> IsolatedProgram::PlacedGraph() {
  TN_ASSIGN_OR_RETURN(const std::shared_ptr<Worker> worker, Host());
  Graph graph;
  const auto read = [&](Reader& in) {
    in.ops = &catalog_->ops();
    in(graph);
    return Ok();
  };
  TN_RETURN_IF_ERROR(Perform(
      *worker, {Kind::kPlacedGraph, "while reporting", [&](Writer& out) { out(number_); }, read}));
  return graph;
}

}  // namespace tenon::core
