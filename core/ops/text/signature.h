// Turns the header of graph text into an op's inputs, outputs and attributes. The registry does
// this for the signatures of standard ops and of plugins' ops alike.
#ifndef TENON_CORE_OPS_TEXT_SIGNATURE_H_
#define TENON_CORE_OPS_TEXT_SIGNATURE_H_

#include "core/ops/text/graph_text.h"

namespace tenon::core {

Status SetSignature(OpDef& op, const Function& header);

// A set of dtypes: "float|i32", "plain-bf16". Primes at the end only tell variables apart.
StatusOr<DTypeSet> ParseDTypes(std::string_view text);

}  // namespace tenon::core

#endif  // TENON_CORE_OPS_TEXT_SIGNATURE_H_
