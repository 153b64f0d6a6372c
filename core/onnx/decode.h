// The first step of an import: turns the bytes of a model into ONNX's messages, without
// reading its weights.
#ifndef TENON_CORE_ONNX_DECODE_H_
#define TENON_CORE_ONNX_DECODE_H_

#include <string_view>

#include "core/base/status.h"
#include "support/onnx_wire.h"

namespace tenon::core {

// On success `model` has a graph, and its tensors' data is left in `bytes`. If the bytes are some
// other well-known format the error says so.
Status DecodeModel(std::string_view bytes, wire::Model& model);

// The refusals for the limits of core/base/limits.h.
Status TooManyNodes();
Status NestedTooDeep();

}  // namespace tenon::core

#endif  // TENON_CORE_ONNX_DECODE_H_
