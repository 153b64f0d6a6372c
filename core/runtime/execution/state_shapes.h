// Works out, before a run, the shapes of a state that has none yet and how far the run will grow
// it. Both are inferred in the model's own graph, so that errors speak of the model's own nodes.
#ifndef TENON_CORE_RUNTIME_EXECUTION_STATE_SHAPES_H_
#define TENON_CORE_RUNTIME_EXECUTION_STATE_SHAPES_H_

#include <span>
#include <vector>

#include "core/runtime/compiler/compiled_graph.h"

namespace tenon::core {

// `inputs` are the application's, and `states` has the dimensions of each state at its length.

// Fills in the dimensions that are unknown: with those that the state's output would have, or else
// with an input's dimension of the same name.
Status CompleteStateShapes(const CompiledGraph& program, std::span<const RuntimeValue> inputs,
                           std::vector<Dims>& states);

// For the fixed form. It fails if that would not mean the same as the model for these shapes.
StatusOr<int64_t> CountNewSteps(const CompiledGraph& program, std::span<const RuntimeValue> inputs,
                                const std::vector<Dims>& states, int64_t length);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_EXECUTION_STATE_SHAPES_H_
