// Turns the header of graph text into an op's inputs, outputs and attributes.
#ifndef TENON_CORE_OPS_SIGNATURE_H_
#define TENON_CORE_OPS_SIGNATURE_H_

#include "core/ops/graph_text.h"

namespace tenon::core {

Status SetSignature(OpDef& op, const Function& header);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_SIGNATURE_H_
