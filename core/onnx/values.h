// Converts types and tensors to and from ONNX's messages.
#ifndef TENON_CORE_ONNX_VALUES_H_
#define TENON_CORE_ONNX_VALUES_H_

#include "core/onnx/wire.h"
#include "core/types/tensor.h"

namespace tenon::core {

// Errors do not name the value.
StatusOr<TypeSpec> ReadType(const wire::Type& proto);
// `type` is not a composite.
void WriteType(const TypeSpec& type, wire::Type& proto);

// Writes the dtype and the shape.
void WriteTensorHeader(const Tensor& tensor, wire::Tensor& proto);
// Writes those, and a copy of the data.
void WriteTensor(const Tensor& tensor, wire::Tensor& proto);

}  // namespace tenon::core

#endif  // TENON_CORE_ONNX_VALUES_H_
