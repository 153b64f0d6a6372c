// Follows the elements of small integer tensors through the arithmetic that models do on shapes.
#ifndef TENON_CORE_OPS_SHAPE_VALUES_H_
#define TENON_CORE_OPS_SHAPE_VALUES_H_

#include <optional>

#include "core/ops/infer.h"

namespace tenon::core {

// What is known of the elements of a node's only output, once its type has been inferred.
std::optional<Numbers> FollowElements(const InferContext& context);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_SHAPE_VALUES_H_
