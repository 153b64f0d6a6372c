// Runs a compiled graph in this process: the way into core/runtime/execution.
//
// It picks the placement for the inputs' shapes, runs that one's Frame, and delivers the outputs.
// A Frame runs stage after stage, each through a PlannedRunner or as control flow.
#ifndef TENON_CORE_RUNTIME_EXECUTION_LOCAL_EXECUTOR_H_
#define TENON_CORE_RUNTIME_EXECUTION_LOCAL_EXECUTOR_H_

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "core/runtime/compiler/compiled_graph.h"
#include "core/runtime/execution/frame.h"
#include "core/runtime/execution/local_state.h"

namespace tenon::core {

class LocalExecutor final : public Executor {
 public:
  explicit LocalExecutor(std::shared_ptr<CompiledGraph> program);
  ~LocalExecutor() override { Trim(); }

  void Trim() override;

 private:
  // One of the program's placements, with this executor's state for it.
  struct Placed {
    Placed(std::shared_ptr<const Variant> placement, Workspace& workspace)
        : variant(std::move(placement)),
          frame(*variant->schedule, workspace,
                variant->is_bounded ? variant->first_plan.get() : nullptr) {}

    std::shared_ptr<const Variant> variant;
    Frame frame;
  };

  Status Execute() override;
  StatusOr<TypeSpec> InferOutputType(uint32_t index) override;
  State& state() override { return *state_; }

  // The inputs of the graph: the application's, and after Feed those of the state.
  Status Feed();
  size_t CountInputs() const { return state_ ? feed_.size() : inputs_.values().size(); }
  const RuntimeValue& Input(size_t i) const { return state_ ? feed_[i] : *inputs_.values()[i]; }

  // `program_`, or the one that takes the defaults which are replaced now.
  StatusOr<std::shared_ptr<CompiledGraph>> ProgramForInputs() const;
  Status ChooseVariant();
  void Use(const std::shared_ptr<const Variant>& variant);
  Status RunAnyVariant();
  Status RunFrame();
  bool OverlapsAnInput(const RuntimeValue& destination) const;
  Status Deliver(size_t index, const RuntimeValue& made);
  Status Detach(RuntimeValue& value, BlockPool& pool);

  const std::shared_ptr<CompiledGraph> program_;
  std::shared_ptr<CompiledGraph> running_ = program_;  // The one that `frames_` are of.
  Workspace workspace_;
  std::optional<LocalState> state_;
  std::span<const RuntimeValue> feed_;
  std::list<Placed> frames_;  // The one in use first.
  bool needs_variant_ = true;
  ShapeKey input_key_;
  ShapeKey earlier_key_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_EXECUTION_LOCAL_EXECUTOR_H_
