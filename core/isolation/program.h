// A program that lives in a worker process.
#ifndef TENON_CORE_ISOLATION_PROGRAM_H_
#define TENON_CORE_ISOLATION_PROGRAM_H_

#include <memory>

#include "core/isolation/supervisor.h"

namespace tenon::core {

// Thread-safe. It keeps the graph, to compile it again for the worker that replaces a lost one.
class IsolatedProgram {
 public:
  // `settings` is the text that `options` were made from.
  static StatusOr<std::shared_ptr<IsolatedProgram>> Compile(Graph graph,
                                                            std::shared_ptr<Catalog> catalog,
                                                            const CompileOptions& options,
                                                            Settings settings);

  IsolatedProgram() = default;
  IsolatedProgram(const IsolatedProgram&) = delete;
  IsolatedProgram& operator=(const IsolatedProgram&) = delete;
  ~IsolatedProgram();

  const std::shared_ptr<Catalog>& catalog() const { return catalog_; }
  const CompileOptions& options() const { return options_; }
  const std::vector<Program::Port>& inputs() const { return inputs_; }
  const std::vector<Program::Port>& outputs() const { return outputs_; }
  const std::vector<Program::Port>& defaults() const { return defaults_; }
  uint64_t number() const { return number_; }

  // A worker that has the program.
  StatusOr<std::shared_ptr<Worker>> Host();
  // Worker::Perform, with the devices named if they were lost.
  Status Perform(Worker& worker, const Call& call) const;

  // For kPlacement, kStatistics or kTrace.
  StatusOr<std::string> Report(Kind kind);
  StatusOr<Graph> PlacedGraph();

 private:
  std::shared_ptr<Worker> UsableHost();
  Status CompileIn(Worker& worker);

  const uint64_t number_ = NewNumber();
  std::shared_ptr<Catalog> catalog_;
  Graph graph_;
  CompileOptions options_;
  Settings settings_;
  std::vector<Program::Port> inputs_;
  std::vector<Program::Port> outputs_;
  std::vector<Program::Port> defaults_;
  Mutex compiling_;
  Mutex mutex_;  // Guards `host_`.
  std::weak_ptr<Worker> host_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_PROGRAM_H_
