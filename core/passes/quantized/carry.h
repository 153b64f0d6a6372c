// Moves QuantizeLinear and DequantizeLinear nodes to where quantized_groups.h can group them.
// Exporters differ in where they leave those out, and in where they repeat them. No result changes
// by a bit, since rounding a value again to the steps that it lies on does nothing.
#ifndef TENON_CORE_PASSES_QUANTIZED_CARRY_H_
#define TENON_CORE_PASSES_QUANTIZED_CARRY_H_

#include <vector>

#include "core/graph/graph.h"

namespace tenon::core {

// Afterwards, an op that only moves data between quantised nodes has the same quantisation on both
// sides, and nothing is dequantised only to be quantised as it was. See Edges for `largest`.
void CarryQuantization(Graph& graph, std::vector<TypeSpec>& largest);

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_QUANTIZED_CARRY_H_
