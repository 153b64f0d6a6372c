// Reads the options that declare a program's state, and arranges its graph for them.
//
// The states' inputs and outputs go last, so the application's own keep their indices from 0. The
// executor's side is core/runtime/execution/local_state.h.
#ifndef TENON_CORE_RUNTIME_COMPILER_STATE_LAYOUT_H_
#define TENON_CORE_RUNTIME_COMPILER_STATE_LAYOUT_H_

#include <optional>
#include <string>
#include <vector>

#include "core/passes/decoding/fixed_cache.h"
#include "core/runtime/interface/bindings.h"
#include "core/runtime/kernels/target.h"

namespace tenon::core {

struct StateLayout {
  struct Entry {
    Port input;
    std::string output;
    int axis = kNone;  // Along which it grows, if it does.
  };

  // Moves the states to the end of the graph's inputs and outputs, and out of the signature's. The
  // layout has no entries if the options declare none.
  static StatusOr<StateLayout> Declare(const CompileOptions& options, Graph& graph,
                                       Signature& signature);
  // Replaces the optimised graph with its fixed form, if it has one.
  Status ChooseForm(Graph& graph, const OpRegistry& registry);

  std::vector<Entry> entries;
  int64_t capacity = 0;
  // The graph as the model has it, in which a run's shapes are checked.
  Graph growing;
  std::optional<FixedCache> fixed;  // Without its graph.
  std::string why_not_fixed;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_COMPILER_STATE_LAYOUT_H_
