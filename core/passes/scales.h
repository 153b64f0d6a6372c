// Refuses quantisation scales that have no meaning. The optimiser calls it.
#ifndef TENON_CORE_PASSES_SCALES_H_
#define TENON_CORE_PASSES_SCALES_H_

#include "core/base/status.h"
#include "core/graph/graph.h"

namespace tenon::core {

// Fails, naming the node, if a constant scale in the graph or its bodies is zero or not finite. A
// block of weights may have the scale zero, which is how quantisers write a block of zeros.
Status CheckScales(const Graph& graph);

}  // namespace tenon::core

#endif  // TENON_CORE_PASSES_SCALES_H_
