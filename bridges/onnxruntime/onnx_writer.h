// ONNX Runtime's nodes, types and tensors, as the messages of an ONNX file. Each function throws
// TN_UNSUPPORTED, with the reason, for what the bridge leaves to ONNX Runtime.
#ifndef TENON_BRIDGES_ONNXRUNTIME_ONNX_WRITER_H_
#define TENON_BRIDGES_ONNXRUNTIME_ONNX_WRITER_H_

#include <string>

#include "bridges/onnxruntime/ort.h"
#include "support/onnx_wire.h"

namespace tenon::bridge {

// Empty for null, which stands for an operand that is left out.
std::string NameOf(const OrtValueInfo* value);

// Under this name.
wire::Node WriteNode(const OrtNode* node, const std::string& name);
wire::Port WriteValue(const OrtValueInfo* value);
// A tensor whose data is all of the external file `location`.
wire::Tensor WriteExternalTensor(const std::string& name, const TensorView& tensor,
                                 const std::string& location);

}  // namespace tenon::bridge

#endif  // TENON_BRIDGES_ONNXRUNTIME_ONNX_WRITER_H_
