// The state of a LocalExecutor: it feeds each run, and takes the run's results once that succeeded.
//
// A value stays on the device that wrote it. In the fixed form (core/passes/decoding) one that
// grows is a buffer of the whole capacity, with zeros past its length. A run appends to that in
// place if the kernel allows it, and writes every other state to new memory. Either way, a run that
// fails leaves the earlier steps as they were.
#ifndef TENON_CORE_RUNTIME_EXECUTION_LOCAL_STATE_H_
#define TENON_CORE_RUNTIME_EXECUTION_LOCAL_STATE_H_

#include <optional>
#include <span>
#include <vector>

#include "core/runtime/compiler/compiled_graph.h"
#include "core/runtime/execution/workspace.h"

namespace tenon::core {

class LocalState final : public State {
 public:
  LocalState(const CompiledGraph& program, Workspace& workspace);

  uint64_t length() const override;
  Status Reset() override;
  Status Truncate(uint64_t length) override;
  StatusOr<RuntimeValue> Get(uint32_t index) override;
  Status Set(uint32_t index, const RuntimeValue& value) override;
  void Undo() override;

  // Makes all the graph's inputs from the application's. They are valid until the next call.
  StatusOr<std::span<const RuntimeValue>> Feed(
      const std::vector<std::optional<RuntimeValue>>& inputs);
  // Where the run puts what a state is to become, and a pool in case that has to be copied.
  RuntimeValue& result(size_t index) { return entries_[index].other.value; }
  BlockPool& pool(size_t index) { return entries_[index].pool; }
  // After a run whose work is all done. It changes nothing if it fails.
  Status Commit();
  // After any run, or none.
  void EndRun(bool committed);

 private:
  struct Version {
    RuntimeValue value;
    bool has_shape = false;  // Otherwise it is empty, or zeros, and `value` is only spare memory.
    int64_t length = 0;
  };
  struct Entry {
    Version now;
    Version other;        // The run's result, and after Commit what that replaced.
    int64_t written = 0;  // In the fixed form: the steps from here on are zeros.
    BlockPool pool;
  };

  int AxisOf(size_t index) const { return layout_.entries[index].axis; }
  bool IsBuffer(size_t index) const { return layout_.fixed && AxisOf(index) != kNone; }
  // At its length. Some may be unknown if it has no shape yet.
  Dims DimsOf(size_t index) const;
  std::vector<Dims> AllDims() const;
  Status CheckLengthsAgree() const;
  Status CheckCapacity(int64_t length) const;
  StatusOr<RuntimeValue> NewZeros(size_t index, Dims dims) const;
  Status GiveShapes(std::span<const RuntimeValue> inputs);
  Status ClearPastLength(size_t index);
  Status FeedFixedForm(size_t num_inputs);

  const CompiledGraph& program_;
  const StateLayout& layout_;
  Workspace& workspace_;
  std::vector<Entry> entries_;
  std::vector<RuntimeValue> feed_;
  BlockPool length_pool_;
  BlockPool mask_pool_;
  // The steps that a run adds in the fixed form, and the shapes for which that was worked out.
  int64_t steps_ = 0;
  ShapeKey steps_key_;
  ShapeKey key_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_EXECUTION_LOCAL_STATE_H_
