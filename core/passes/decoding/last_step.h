// For the option last_step: cuts an output to its last step, and spares the work on the others.
#ifndef TENON_CORE_PASSES_DECODING_LAST_STEP_H_
#define TENON_CORE_PASSES_DECODING_LAST_STEP_H_

#include "core/ops/registry.h"

namespace tenon::core {

// The output, whose rank is known, keeps `axis` with a size of 1. Where it comes from a product
// with constant weights, as logits do, the cut is made before that product.
Status KeepLastStep(Graph& graph, size_t output, int axis, const OpRegistry& registry);

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_DECODING_LAST_STEP_H_
