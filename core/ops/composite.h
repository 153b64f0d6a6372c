// Ops that an application defines by graphs.
#ifndef TENON_CORE_OPS_COMPOSITE_H_
#define TENON_CORE_OPS_COMPOSITE_H_

#include <string>
#include <vector>

#include "core/ops/registry.h"

namespace tenon::core {

// See tn_runtime_register_op.
struct CompositeOp {
  std::string name;
  std::string doc;
  std::vector<Graph> graphs;  // Their ops are those of the registry that this is added to.
};

Status AddCompositeOp(const CompositeOp& op, OpRegistry& registry);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_COMPOSITE_H_
