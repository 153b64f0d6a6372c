// Types, tensors and graphs as protobuf messages, which remote/protocol.proto describes.
#ifndef TENON_CORE_ISOLATION_CODEC_H_
#define TENON_CORE_ISOLATION_CODEC_H_

#include "core/base/proto_fields.h"
#include "core/graph/graph.h"

namespace tenon::core {

void Encode(Writer& out, const TypeSpec& type);
void Decode(Reader& in, TypeSpec& type);
// The numbers of a tensor that was read lie in the message: see Reader::Frame.
void Encode(Writer& out, const Tensor& tensor);
void Decode(Reader& in, Tensor& tensor);
void Encode(Writer& out, const HostValue& value);
void Decode(Reader& in, HostValue& value);
// Reading these needs Reader::Source::ops.
void Encode(Writer& out, const Node& node);
void Decode(Reader& in, Node& node);
void Encode(Writer& out, const Graph& graph);
void Decode(Reader& in, Graph& graph);

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_CODEC_H_
