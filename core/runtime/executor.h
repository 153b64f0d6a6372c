// Runs a program.
#ifndef TENON_CORE_RUNTIME_EXECUTOR_H_
#define TENON_CORE_RUNTIME_EXECUTOR_H_

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "core/runtime/bindings.h"
#include "core/runtime/frame.h"
#include "core/runtime/program.h"

namespace tenon::core {

// For one thread at a time, but for Cancel. See tn_executor in tenon.h.
class Executor {
 public:
  explicit Executor(std::shared_ptr<Program> program);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor() { Reset(); }

  Status BindInput(uint32_t index, const Datum* datum) { return inputs_.Bind(index, datum); }
  const std::vector<uint32_t>& replaced_defaults() const { return inputs_.replaced(); }
  Status BindOutput(uint32_t index, const Datum* datum);
  Status KeepOnDevice(uint32_t index, bool keep);
  StatusOr<TypeSpec> OutputType(uint32_t index) const;
  void SetSeed(uint64_t seed) { workspace_.random_state = {seed, 0}; }
  std::array<uint64_t, 2>& random_state() { return workspace_.random_state; }

  void SetTimeout(uint64_t milliseconds) { timeout_ms_ = milliseconds; }
  // Starts the clock of the next run, and forgets a cancellation that came before now. See Stop.
  void Arm(std::function<bool()> wants_out = nullptr) {
    workspace_.stop.Arm("run", timeout_ms_, std::move(wants_out));
  }
  void Cancel() { workspace_.stop.Cancel(); }
  Status Run();
  StatusOr<const Datum*> Result(uint32_t index) const;
  // Frees all memory but the results.
  void Reset();

 private:
  struct OutputState {
    std::optional<Datum> destination;
    bool keep_on_device = false;
    BlockPool pool;
    Datum result;
  };
  struct Placed {
    Placed(std::shared_ptr<const Variant> placement, Workspace& workspace)
        : variant(std::move(placement)),
          frame(*variant->schedule, workspace,
                variant->is_bounded ? variant->foreseen.get() : nullptr) {}

    std::shared_ptr<const Variant> variant;
    Frame frame;
  };

  // `program_`, or the one that takes the defaults which are replaced now.
  StatusOr<std::shared_ptr<Program>> ProgramForInputs() const;
  Status ChooseVariant();
  void Use(const std::shared_ptr<const Variant>& variant);
  Status RunAnyVariant();
  Status RunFrame();
  bool OverlapsAnInput(const Datum& destination) const;
  Status Deliver(size_t index, const Datum& made);
  Status Detach(Datum& datum, BlockPool& pool);

  const std::shared_ptr<Program> program_;
  std::shared_ptr<Program> running_ = program_;  // The one that `frames_` are of.
  Workspace workspace_;
  uint64_t timeout_ms_;
  InputBindings inputs_;
  std::vector<OutputState> outputs_;
  std::list<Placed> frames_;  // The one in use first.
  bool needs_variant_ = true;
  bool has_results_ = false;
  ShapeKey input_key_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_EXECUTOR_H_
