// The application's side of an Executor that lives in a worker process. A run is one message with
// the inputs, and one back with the outputs.
#ifndef TENON_CORE_ISOLATION_ISOLATED_EXECUTOR_H_
#define TENON_CORE_ISOLATION_ISOLATED_EXECUTOR_H_

#include <memory>
#include <vector>

#include "core/isolation/isolated_program.h"

namespace tenon::core {

// All that the application has told it or got from it is kept on this side, so a worker takes
// nothing with it when it dies, and a run that it dies in writes to no bound output. For the same
// reason outputs come to the host even if they are to be kept on the device.
//
// The exception is state, which stays on its device. If that is lost with a worker, every call that
// needs it fails until it is reset.
class IsolatedExecutor final : public Executor, private State {
 public:
  explicit IsolatedExecutor(std::shared_ptr<IsolatedProgram> program)
      : Executor(program->signature(), program->options().run_timeout_ms),
        program_(std::move(program)) {}
  ~IsolatedExecutor() override;

  void Trim() override;

 private:
  Status Execute() override;
  StatusOr<TypeSpec> InferOutputType(uint32_t index) override;
  State& state() override { return *this; }

  uint64_t length() const override { return state_length_; }
  Status Reset() override;
  Status Truncate(uint64_t length) override;
  StatusOr<RuntimeValue> Get(uint32_t index) override;
  Status Set(uint32_t index, const RuntimeValue& value) override;

  // Adds what every request to an executor, and every answer, starts with.
  Status Perform(Call call);
  // Also sends the inputs before whatever `call` writes.
  Status PerformWithInputs(Call call);
  Status TakeResults(const std::vector<HostValue>& values);

  const std::shared_ptr<IsolatedProgram> program_;
  const uint64_t number_ = NewNumber();
  std::weak_ptr<Worker> host_;  // The one that has memory for it.
  uint64_t runs_ = 0;           // Those in `host_` whose results were taken.
  bool holds_state_ = false;    // Some run or value has made it differ from a new executor's.
  uint64_t state_length_ = 0;
};

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_ISOLATED_EXECUTOR_H_
