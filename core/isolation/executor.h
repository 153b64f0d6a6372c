// Runs a program that lives in a worker process.
#ifndef TENON_CORE_ISOLATION_EXECUTOR_H_
#define TENON_CORE_ISOLATION_EXECUTOR_H_

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "core/base/stop.h"
#include "core/isolation/program.h"
#include "core/runtime/bindings.h"

namespace tenon::core {

// As Executor. All that the application has told it or got from it is kept on this side, so a
// worker takes nothing with it when it dies, and a run that it dies in writes to no bound output.
class IsolatedExecutor {
 public:
  explicit IsolatedExecutor(std::shared_ptr<IsolatedProgram> program);
  IsolatedExecutor(const IsolatedExecutor&) = delete;
  IsolatedExecutor& operator=(const IsolatedExecutor&) = delete;
  ~IsolatedExecutor();

  Status BindInput(uint32_t index, const Datum* datum) { return inputs_.Bind(index, datum); }
  Status BindOutput(uint32_t index, const Datum* datum);
  // Outputs come to the host all the same, since a device's memory goes with the worker.
  Status KeepOnDevice(uint32_t index, bool keep) const;
  StatusOr<TypeSpec> OutputType(uint32_t index);
  void SetSeed(uint64_t seed) { random_state_ = {seed, 0}; }
  void SetTimeout(uint64_t milliseconds) { timeout_ms_ = milliseconds; }

  void Arm() { stop_.Arm("run", timeout_ms_); }
  void Cancel() { stop_.Cancel(); }
  Status Run();
  StatusOr<const Datum*> Result(uint32_t index) const;
  void Reset();

 private:
  struct OutputState {
    std::optional<Datum> destination;
    BlockPool pool;
    Datum result;
  };

  // Sends the inputs before whatever `call` writes.
  Status Perform(Call call);
  Status TakeResults(const std::vector<HostValue>& values);

  const std::shared_ptr<IsolatedProgram> program_;
  const uint64_t number_ = NewNumber();
  std::weak_ptr<Worker> host_;  // The one that has memory for it.
  InputBindings inputs_;
  std::vector<OutputState> outputs_;
  std::array<uint64_t, 2> random_state_ = {};
  uint64_t timeout_ms_;
  Stop stop_;
  bool has_results_ = false;
};

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_EXECUTOR_H_
