// The Engine of a runtime whose plugins are isolated, and the way into core/isolation. It keeps one
// worker process, and starts another when that is lost.
#ifndef TENON_CORE_ISOLATION_SUPERVISOR_H_
#define TENON_CORE_ISOLATION_SUPERVISOR_H_

#include <memory>

#include "core/isolation/worker.h"

namespace tenon::core {

// Thread-safe. The catalog stays in the application, and the worker gets a copy of it. Each plugin
// is first tried in a process of its own, so that a broken one costs no program its worker. On a
// board it is not, since each process there takes a new connection.
class Supervisor final : public PluginProxy, public Engine {
 public:
  // Null unless the catalog's plugins are isolated.
  static Supervisor* Of(const Catalog& catalog) {
    return static_cast<Supervisor*>(catalog.proxy());
  }

  explicit Supervisor(WorkerOptions options) : options_(std::move(options)) {}

  StatusOr<PluginFacts> Load(const std::string& path, Catalog& catalog) override;
  StatusOr<std::vector<DeviceInfo>> ListDevices(const std::string& path) override;
  bool is_remote() const override { return !options_.remote.empty(); }
  StatusOr<FoundPlugins> FindPlugins(const std::vector<std::string>& paths) override;

  StatusOr<std::shared_ptr<Program>> Compile(Graph graph, std::shared_ptr<Catalog> catalog,
                                             const CompileOptions& options) override;
  StatusOr<std::vector<CompiledPart>> Precompile(Graph graph, std::shared_ptr<Catalog> catalog,
                                                 const CompileOptions& options) override;
  StatusOr<std::vector<NodeSupport>> Query(Graph graph, std::shared_ptr<Catalog> catalog,
                                           const CompileOptions& options) override;
  StatusOr<std::string> ReportOps(Catalog& catalog, const std::string& device) override;

  // The worker, or a new one if that is of no more use. It knows all that the catalog does.
  StatusOr<std::shared_ptr<Worker>> CurrentWorker(Catalog& catalog);

 private:
  // The same, but it may not have heard of the catalog yet.
  StatusOr<std::shared_ptr<Worker>> UsableWorker();
  Status Probe(const Call& call);
  Status PerformForGraph(Kind kind, const Graph& graph, Catalog& catalog,
                         const CompileOptions& options, const std::function<Status(Reader&)>& read);
  Status Infer(Catalog& catalog, InferContext& inference);
  StatusOr<std::string> WriteDecomposition(Catalog& catalog, const InferContext& node);
  Status Inform(const Roster& roster);

  const WorkerOptions options_;
  Mutex mutex_;  // Guards what follows.
  std::shared_ptr<Worker> worker_;
  uint64_t roster_sent_ = 0;
  size_t op_sources_sent_ = 0;
};

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_SUPERVISOR_H_
