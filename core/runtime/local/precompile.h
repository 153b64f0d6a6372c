// Has a graph's devices compile it for the stated shapes, and collects what they made.
#ifndef TENON_CORE_RUNTIME_LOCAL_PRECOMPILE_H_
#define TENON_CORE_RUNTIME_LOCAL_PRECOMPILE_H_

#include <memory>
#include <vector>

#include "core/runtime/kernels/target.h"

namespace tenon::core {

// See Engine::Precompile.
StatusOr<std::vector<CompiledPart>> Precompile(Graph graph, std::shared_ptr<Catalog> catalog,
                                               CompileOptions options);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_LOCAL_PRECOMPILE_H_
