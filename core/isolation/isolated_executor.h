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
class IsolatedExecutor final : public Executor {
 public:
  explicit IsolatedExecutor(std::shared_ptr<IsolatedProgram> program)
      : Executor(program->signature(), program->options().run_timeout_ms),
        program_(std::move(program)) {}
  ~IsolatedExecutor() override;

  void Trim() override;

 private:
  Status Execute() override;
  StatusOr<TypeSpec> InferOutputType(uint32_t index) override;

  // Sends the inputs before whatever `call` writes.
  Status Perform(Call call);
  Status TakeResults(const std::vector<HostValue>& values);

  const std::shared_ptr<IsolatedProgram> program_;
  const uint64_t number_ = NewNumber();
  std::weak_ptr<Worker> host_;  // The one that has memory for it.
};

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_ISOLATED_EXECUTOR_H_
