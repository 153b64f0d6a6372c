// What opsets 28 and 29 added to ops that Tenon already had, where nodes of the existing ops can
// say the same. Such a "later form" is checked like any op, but is replaced while the model is
// imported. So no graph holds one, and plugins need no new version of the op.
#ifndef TENON_CORE_OPS_DECOMPOSITIONS_LATER_FORMS_H_
#define TENON_CORE_OPS_DECOMPOSITIONS_LATER_FORMS_H_

#include <cstdint>
#include <string_view>

#include "core/ops/registry.h"

namespace tenon::core {

// Null if the standard op takes all that `opset` allows.
const OpDef* FindLaterForm(std::string_view op, int64_t opset);

// Adds `node`, whose op is a later form, as a node of the standard op if it uses nothing new, and
// otherwise as several. They depend on its inputs' dtypes and ranks, but not on sizes or data,
// which the caller of the model may still change.
Status AddLaterForm(Graph& graph, Node node, const OpRegistry& registry);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_DECOMPOSITIONS_LATER_FORMS_H_
