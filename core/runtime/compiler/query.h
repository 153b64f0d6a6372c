// Answers tn_program_query: which nodes of a graph a list of devices takes. It watches a real
// compile, so a node is judged with its attributes, shapes, decomposition and neighbours.
#ifndef TENON_CORE_RUNTIME_COMPILER_QUERY_H_
#define TENON_CORE_RUNTIME_COMPILER_QUERY_H_

#include <memory>
#include <vector>

#include "core/runtime/interface/program.h"
#include "core/runtime/placement/placement.h"

namespace tenon::core {

// One for each node. Fails only for another cause than a node that fits no device.
StatusOr<std::vector<NodeSupport>> QuerySupport(Graph graph, std::shared_ptr<Catalog> catalog,
                                                const CompileOptions& options);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_COMPILER_QUERY_H_
