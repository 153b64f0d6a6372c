// Runs one node at once on the host, with the kernels of the `reference` plugin. Constant folding
// and a plan's shape arithmetic use it, so that the core needs no kernels of its own.
#ifndef TENON_CORE_RUNTIME_KERNELS_EVALUATOR_H_
#define TENON_CORE_RUNTIME_KERNELS_EVALUATOR_H_

#include "core/passes/folding.h"
#include "core/plugin/catalog.h"
#include "core/runtime/memory/memory.h"

namespace tenon::core {

// The catalog must outlive it. The plugin is loaded on first need. Results lie in `space`, which is
// in host memory.
Evaluator MakeEvaluator(Catalog& catalog, const Space& space = {});

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_KERNELS_EVALUATOR_H_
