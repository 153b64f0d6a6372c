// What the C API knows of running: an Executor holds the application's bindings and the results of
// the last run, and checks every call. Its two subclasses only do the run itself, in this process
// (core/runtime/execution) or in a worker (core/isolation).
#ifndef TENON_CORE_RUNTIME_INTERFACE_EXECUTOR_H_
#define TENON_CORE_RUNTIME_INTERFACE_EXECUTOR_H_

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include "core/runtime/interface/bindings.h"
#include "core/runtime/interface/state.h"
#include "core/system/stop.h"

namespace tenon::core {

// The seed of ONNX's random ops, and a counter that each run advances.
using RandomState = std::array<uint64_t, 2>;

// For one thread at a time, but for Cancel. See tn_executor in tenon.h.
class Executor {
 public:
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  Status BindInput(uint32_t index, const RuntimeValue* value) { return inputs_.Bind(index, value); }
  const InputBindings& inputs() const { return inputs_; }
  // Null undoes a binding.
  Status BindOutput(uint32_t index, const RuntimeValue* value);
  Status KeepOnDevice(uint32_t index, bool keep);
  StatusOr<TypeSpec> OutputType(uint32_t index);
  RandomState& random_state() { return random_state_; }
  void SetTimeout(uint64_t milliseconds) { timeout_ms_ = milliseconds; }

  // Starts the clock of the next run, and forgets a cancellation that came before now. See Stop.
  void Arm(std::function<bool()> wants_out = nullptr) {
    stop_.Arm("run", timeout_ms_, std::move(wants_out));
  }
  void Cancel() { stop_.Cancel(); }
  Status Run();
  StatusOr<const RuntimeValue*> Result(uint32_t index) const;
  // These fail if the program has no state, or none of that name.
  StatusOr<State*> FindState();
  StatusOr<RuntimeValue> GetState(std::string_view name);
  Status SetState(std::string_view name, const RuntimeValue& value);
  // Frees all memory but the results and the state.
  virtual void Trim() = 0;

 protected:
  struct OutputState {
    std::optional<RuntimeValue> destination;  // What the application bound it to.
    bool keep_on_device = false;
    BlockPool pool;
    RuntimeValue result;
  };

  // `signature` must outlive every call.
  Executor(const Signature& signature, uint64_t timeout_ms)
      : inputs_(signature),
        outputs_(signature.outputs.size()),
        timeout_ms_(timeout_ms),
        signature_(signature) {}

  // Both are called with every input bound. This one sets the `result` of each output.
  virtual Status Execute() = 0;
  virtual StatusOr<TypeSpec> InferOutputType(uint32_t index) = 0;
  // Called only if the program has state.
  virtual State& state() = 0;

  // Whether what a run made fits the tensor that the output is bound to.
  Status CheckDestination(size_t index, const RuntimeValue& made) const;

  InputBindings inputs_;
  std::vector<OutputState> outputs_;
  RandomState random_state_ = {};
  uint64_t timeout_ms_;
  Stop stop_;

 private:
  Status CheckOutputIndex(uint32_t index) const;
  StatusOr<uint32_t> IndexOfState(std::string_view name);

  const Signature& signature_;
  bool has_results_ = false;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_INTERFACE_EXECUTOR_H_
