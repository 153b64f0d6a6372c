// What the C API knows of compiling: a Program, and the Engine that makes one.
//
// There are two implementations. core/runtime/local does the work in this process, and
// core/isolation forwards each call to a worker process, where the local one answers it.
#ifndef TENON_CORE_RUNTIME_INTERFACE_PROGRAM_H_
#define TENON_CORE_RUNTIME_INTERFACE_PROGRAM_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/runtime/interface/executor.h"
#include "core/runtime/kernels/target.h"
#include "core/system/stop.h"

namespace tenon::core {

// The JSON reports of docs/reports.md that a program gives.
enum class ProgramReport : uint8_t { kPlacement, kStatistics, kTimeline };

// A graph, compiled for a list of devices. Thread-safe. See tn_program in tenon.h.
class Program {
 public:
  virtual ~Program() = default;

  virtual const std::shared_ptr<Catalog>& catalog() const = 0;
  virtual const Signature& signature() const = 0;
  virtual std::unique_ptr<Executor> NewExecutor() = 0;
  virtual StatusOr<std::string> Report(ProgramReport report) = 0;
  virtual StatusOr<Graph> PlacedGraph() = 0;
};

// See tn_node_support. Empty text stands for null.
struct NodeSupport {
  std::string device;
  std::string reason;
  bool borrowed = false;
};

// All that needs a runtime's plugins to be loaded. Thread-safe.
class Engine {
 public:
  virtual StatusOr<std::shared_ptr<Program>> Compile(Graph graph, std::shared_ptr<Catalog> catalog,
                                                     const CompileOptions& options) = 0;
  // What each device makes for the stated shapes. See tn_graph_save_compiled.
  virtual StatusOr<std::vector<CompiledPart>> Precompile(Graph graph,
                                                         std::shared_ptr<Catalog> catalog,
                                                         const CompileOptions& options) = 0;
  // One for each node of the graph. See tn_program_query.
  virtual StatusOr<std::vector<NodeSupport>> Query(Graph graph, std::shared_ptr<Catalog> catalog,
                                                   const CompileOptions& options) = 0;
  // See tn_runtime_ops.
  virtual StatusOr<std::string> ReportOps(Catalog& catalog, const std::string& device) = 0;

 protected:
  ~Engine() = default;
};

// Asks the options' progress callback whether a compile should end. Null if there is none.
std::function<bool()> CompileWantsOut(const CompileOptions& options);
// Starts the clock of a compile, which the options' progress callback may also end.
void ArmForCompile(Stop& stop, const CompileOptions& options);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_INTERFACE_PROGRAM_H_
