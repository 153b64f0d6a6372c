// What a user can do about an op that Tenon lacks, for the error that lists such ops.
#ifndef TENON_CORE_ONNX_REMEDIES_H_
#define TENON_CORE_ONNX_REMEDIES_H_

#include <string>
#include <string_view>

#include "core/ops/registry.h"

namespace tenon::core {

// One or more sentences, or nothing if no remedy is known. `op` is "Name" or "domain.Name".
std::string RemedyFor(std::string_view op, const OpRegistry& registry);

}  // namespace tenon::core

#endif  // TENON_CORE_ONNX_REMEDIES_H_
