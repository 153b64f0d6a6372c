// The application's side of a Program that lives in a worker process. Each call is a message to the
// worker's Service.
#ifndef TENON_CORE_ISOLATION_ISOLATED_PROGRAM_H_
#define TENON_CORE_ISOLATION_ISOLATED_PROGRAM_H_

#include <atomic>
#include <memory>

#include "core/isolation/supervisor.h"

namespace tenon::core {

// Thread-safe. It keeps the graph, to compile it again for the worker that replaces a lost one.
class IsolatedProgram final : public Program, public std::enable_shared_from_this<IsolatedProgram> {
 public:
  // The first call of Host compiles it.
  IsolatedProgram(Graph graph, std::shared_ptr<Catalog> catalog, CompileOptions options)
      : catalog_(std::move(catalog)), graph_(std::move(graph)), options_(std::move(options)) {}
  IsolatedProgram(const IsolatedProgram&) = delete;
  IsolatedProgram& operator=(const IsolatedProgram&) = delete;
  ~IsolatedProgram() override;

  const std::shared_ptr<Catalog>& catalog() const override { return catalog_; }
  const Signature& signature() const override { return signature_; }
  std::unique_ptr<Executor> NewExecutor() override;
  StatusOr<std::string> Report(ProgramReport report) override;
  StatusOr<Graph> PlacedGraph() override;

  const CompileOptions& options() const { return options_; }
  uint64_t number() const { return number_; }

  void NoteRun(uint64_t nanoseconds) { Count(run_nanoseconds_, nanoseconds); }

  // A worker that has the program.
  StatusOr<std::shared_ptr<Worker>> Host();

 private:
  std::shared_ptr<Worker> UsableHost();
  Status CompileIn(Worker& worker);

  const uint64_t number_ = NewNumber();
  std::shared_ptr<Catalog> catalog_;
  Graph graph_;
  CompileOptions options_;
  Signature signature_;
  // For the statistics of a program on a board, whose own times these are.
  std::atomic<uint64_t> compile_nanoseconds_ = 0;
  std::atomic<uint64_t> run_nanoseconds_ = 0;
  std::atomic<uint64_t> weight_bytes_sent_ = 0;
  Mutex compiling_;
  Mutex mutex_;  // Guards `host_`.
  std::weak_ptr<Worker> host_;
};

// What a request to compile holds. Only a program has a `number`.
Contents GraphRequest(const Graph& graph, const CompileOptions& options, uint64_t number = 0);
// Worker::Perform, with the devices named if the worker was lost.
Status PerformOnDevices(Worker& worker, const Call& call, const CompileOptions& options);

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_ISOLATED_PROGRAM_H_
