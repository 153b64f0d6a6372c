#include "core/runtime/local/local_engine.h"

#include "core/runtime/compiler/query.h"
#include "core/runtime/execution/local_executor.h"
#include "core/runtime/local/precompile.h"
#include "core/runtime/reports/op_report.h"
#include "core/runtime/reports/program_reports.h"

namespace tenon::core {
namespace {

class LocalProgram final : public Program {
 public:
  explicit LocalProgram(std::shared_ptr<CompiledGraph> compiled) : compiled_(std::move(compiled)) {}

  const std::shared_ptr<Catalog>& catalog() const override { return compiled_->target().catalog; }
  const Signature& signature() const override { return compiled_->signature(); }
  std::unique_ptr<Executor> NewExecutor() override {
    return std::make_unique<LocalExecutor>(compiled_);
  }
  StatusOr<std::string> Report(ProgramReport report) override {
    if (report == ProgramReport::kPlacement) return ReportPlacement(*compiled_);
    if (report == ProgramReport::kStatistics) return ReportStatistics(*compiled_);
    return TakeTimeline(*compiled_);
  }
  StatusOr<Graph> PlacedGraph() override {
    return compiled_->first()->schedule->placement.StandardGraph();
  }

 private:
  const std::shared_ptr<CompiledGraph> compiled_;
};

class InProcess final : public Engine {
 public:
  StatusOr<std::shared_ptr<Program>> Compile(Graph graph, std::shared_ptr<Catalog> catalog,
                                             const CompileOptions& options) override {
    TN_ASSIGN_OR_RETURN(auto compiled,
                        CompiledGraph::Compile(std::move(graph), std::move(catalog), options));
    return std::make_shared<LocalProgram>(std::move(compiled));
  }
  StatusOr<std::vector<CompiledPart>> Precompile(Graph graph, std::shared_ptr<Catalog> catalog,
                                                 const CompileOptions& options) override {
    return core::Precompile(std::move(graph), std::move(catalog), options);
  }
  StatusOr<std::vector<NodeSupport>> Query(Graph graph, std::shared_ptr<Catalog> catalog,
                                           const CompileOptions& options) override {
    return QuerySupport(std::move(graph), std::move(catalog), options);
  }
  StatusOr<std::string> ReportOps(Catalog& catalog, const std::string& device) override {
    return core::ReportOps(catalog, device);
  }
};

}  // namespace

Engine& LocalEngine() {
  static constinit InProcess engine;
  return engine;
}

}  // namespace tenon::core
