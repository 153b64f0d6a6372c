// Inputs that have a default. A graph holds each as a constant, so that it is folded and packed
// like any weight. Only for a caller who replaces one is it turned back into an input.
#ifndef TENON_CORE_GRAPH_DEFAULTS_H_
#define TENON_CORE_GRAPH_DEFAULTS_H_

#include <cstdint>
#include <span>

#include "core/graph/graph.h"

namespace tenon::core {

// Moves the defaults at these places of `graph.defaults`, which ascend, to the end of
// `graph.inputs`. Bodies that read one capture it. Types must then be inferred again.
void MakeDefaultsInputs(Graph& graph, std::span<const uint32_t> chosen);

// Removes from `graph.defaults` those whose constants the graph and its bodies no longer hold.
void RemoveUnusedDefaults(Graph& graph);

}  // namespace tenon::core

#endif  // TENON_CORE_GRAPH_DEFAULTS_H_
