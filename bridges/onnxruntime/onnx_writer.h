// ONNX Runtime's nodes, types and tensors, as the messages of an ONNX file. Each function throws
// TN_UNSUPPORTED, with the reason, for what the bridge leaves to ONNX Runtime.
#ifndef TENON_BRIDGES_ONNXRUNTIME_ONNX_WRITER_H_
#define TENON_BRIDGES_ONNXRUNTIME_ONNX_WRITER_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "bridges/onnxruntime/ort.h"

namespace tenon::bridge {

// A protobuf message, serialized.
using Message = std::string;

// Empty for null, which stands for an operand that is left out.
std::string NameOf(const OrtValueInfo* value);

// A NodeProto, under this name.
Message WriteNode(const OrtNode* node, const std::string& name);
// A ValueInfoProto.
Message WriteValue(const OrtValueInfo* value);
// A TensorProto whose data is all of the external file `location`.
Message WriteExternalTensor(const std::string& name, const TensorView& tensor,
                            const std::string& location);

struct ModelParts {
  int64_t ir_version = 0;
  std::map<std::string, int64_t> opsets;
  std::vector<const Message*> nodes;
  std::vector<Message> initializers;
  std::vector<Message> inputs;
  std::vector<Message> outputs;
};

// A ModelProto.
std::string WriteModel(const ModelParts& parts);

}  // namespace tenon::bridge

#endif  // TENON_BRIDGES_ONNXRUNTIME_ONNX_WRITER_H_
