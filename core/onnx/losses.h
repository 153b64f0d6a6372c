// For the export: finds what a model's file has and a saved graph lacks, so that saving the one
// over the other can be refused.
//
// The two files are compared, so nothing depends on where the import or the export drops a part.
#ifndef TENON_CORE_ONNX_LOSSES_H_
#define TENON_CORE_ONNX_LOSSES_H_

#include <string>

#include "support/onnx_wire.h"

namespace tenon::core {

// Names one part of `old` that `saved` does not have, or is empty. What computes the outputs is not
// compared, since a saved graph may say the same in other nodes.
std::string FindLoss(const wire::Model& old, const wire::Model& saved);

}  // namespace tenon::core

#endif  // TENON_CORE_ONNX_LOSSES_H_
