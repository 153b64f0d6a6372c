// Converts types, tensors and notes to and from ONNX's messages.
#ifndef TENON_CORE_ONNX_VALUES_H_
#define TENON_CORE_ONNX_VALUES_H_

#include <memory>

#include "core/graph/graph.h"
#include "support/onnx_wire.h"

namespace tenon::core {

// Errors do not name the value.
StatusOr<TypeSpec> ReadType(const wire::Type& proto);
// `type` is not a composite.
void WriteType(const TypeSpec& type, wire::Type& proto);

// Writes the dtype and the shape.
void WriteTensorHeader(const Tensor& tensor, wire::Tensor& proto);
// Writes those, and a copy of the data.
void WriteTensor(const Tensor& tensor, wire::Tensor& proto);

StatusOr<std::string> Serialize(const auto& message) {
  if (std::optional<std::string> bytes = wire::Encode(message)) return *std::move(bytes);
  return Unsupported("ONNX cannot hold more than 2 GiB");
}

// Null stands for none.
std::shared_ptr<const Notes> ReadNotes(const wire::Annotated& proto);
std::shared_ptr<const Notes> ReadNotes(const wire::Port& proto);
std::shared_ptr<const Notes> ReadNotes(const wire::Node& proto);
void WriteNotes(const Notes* notes, wire::Annotated& proto);
// These come after the port's type, or the node's attributes, have been written.
void WriteNotes(const Notes* notes, wire::Port& proto);
void WriteNotes(const Notes* notes, wire::Node& proto);

}  // namespace tenon::core

#endif  // TENON_CORE_ONNX_VALUES_H_
