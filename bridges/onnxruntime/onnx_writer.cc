#include "bridges/onnxruntime/onnx_writer.h"

#include <memory>
#include <utility>

namespace tenon::bridge {
namespace {

// The numbers of fields and constants in onnx.proto.
struct ModelProto {
  enum { kIrVersion = 1, kGraph = 7, kOpsetImport = 8 };
};
struct OperatorSetIdProto {
  enum { kDomain = 1, kVersion = 2 };
};
struct GraphProto {
  enum { kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12 };
};
struct NodeProto {
  enum { kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7 };
};
struct AttributeProto {
  enum { kName = 1, kF = 2, kI = 3, kS = 4, kT = 5, kFloats = 7, kInts = 8, kStrings = 9 };
  enum { kType = 20 };  // Its values are TN_ATTRIBUTE_...
};
struct TensorProto {
  enum { kDims = 1, kDataType = 2, kName = 8, kRawData = 9, kExternalData = 13 };
  enum { kDataLocation = 14, kExternal = 1 };
};
struct EntryProto {
  enum { kKey = 1, kValue = 2 };
};
struct ValueInfoProto {
  enum { kName = 1, kType = 2 };
};
struct TypeProto {
  enum { kTensorType = 1 };
  enum { kElemType = 1, kShape = 2 };
};
struct ShapeProto {
  enum { kDim = 1 };
  enum { kDimValue = 1, kDimParam = 2 };
};

Message TensorHeader(const TensorView& tensor) {
  Message message;
  for (const int64_t dim : tensor.dims) message.Int(TensorProto::kDims, dim);
  return message.Int(TensorProto::kDataType, tensor.dtype);
}

Message TensorAttribute(const OrtOpAttr* attribute) {
  const std::unique_ptr<OrtValue, void (*)(OrtValue*)> value(
      Get<OrtValue*>(Api().OpAttr_GetTensorAttributeAsOrtValue, attribute), Api().ReleaseValue);
  const TensorView tensor = ViewOf(value.get());
  return TensorHeader(tensor).Text(TensorProto::kRawData,
                                   {static_cast<const char*>(tensor.data), tensor.bytes()});
}

// Texts come as characters, and each of a list of them ends in NUL.
template <typename T>
std::vector<T> Elements(const OrtOpAttr* attribute, OrtOpAttrType type) {
  size_t bytes = 0;
  // Without room, this fails and gives the size.
  Api().ReleaseStatus(Api().ReadOpAttr(attribute, type, nullptr, 0, &bytes));
  std::vector<T> elements(bytes / sizeof(T));
  if (bytes > 0) CheckOrt(Api().ReadOpAttr(attribute, type, elements.data(), bytes, &bytes));
  return elements;
}

Message WriteAttribute(const OrtOpAttr* attribute) {
  Message message;
  message.Text(AttributeProto::kName, Get<const char*>(Api().OpAttr_GetName, attribute));
  const auto type = Get<OrtOpAttrType>(Api().OpAttr_GetType, attribute);
  switch (type) {
    case ORT_OP_ATTR_INT:
      message.Int(AttributeProto::kI, Elements<int64_t>(attribute, type).at(0));
      return message.Int(AttributeProto::kType, TN_ATTRIBUTE_INT);
    case ORT_OP_ATTR_FLOAT:
      message.Float(AttributeProto::kF, Elements<float>(attribute, type).at(0));
      return message.Int(AttributeProto::kType, TN_ATTRIBUTE_FLOAT);
    case ORT_OP_ATTR_INTS:
      for (const int64_t item : Elements<int64_t>(attribute, type)) {
        message.Int(AttributeProto::kInts, item);
      }
      return message.Int(AttributeProto::kType, TN_ATTRIBUTE_INTS);
    case ORT_OP_ATTR_FLOATS:
      for (const float item : Elements<float>(attribute, type)) {
        message.Float(AttributeProto::kFloats, item);
      }
      return message.Int(AttributeProto::kType, TN_ATTRIBUTE_FLOATS);
    case ORT_OP_ATTR_STRING: {
      const std::vector<char> text = Elements<char>(attribute, type);
      message.Text(AttributeProto::kS, {text.data(), text.size()});
      return message.Int(AttributeProto::kType, TN_ATTRIBUTE_STRING);
    }
    case ORT_OP_ATTR_STRINGS: {
      std::string item;
      for (const char c : Elements<char>(attribute, type)) {
        if (c != '\0') {
          item += c;
        } else {
          message.Text(AttributeProto::kStrings, std::exchange(item, {}));
        }
      }
      return message.Int(AttributeProto::kType, TN_ATTRIBUTE_STRINGS);
    }
    case ORT_OP_ATTR_TENSOR:
      message.Part(AttributeProto::kT, TensorAttribute(attribute));
      return message.Int(AttributeProto::kType, TN_ATTRIBUTE_TENSOR);
    case ORT_OP_ATTR_GRAPH:
      throw Error(TN_UNSUPPORTED, "it is control flow, whose bodies are offered by themselves");
    default: throw Error(TN_UNSUPPORTED, "it has an attribute that the bridge cannot read");
  }
}

Message WriteShape(const OrtTensorTypeAndShapeInfo* tensor) {
  const auto dims = GetList<int64_t>(Api().GetDimensionsCount, Api().GetDimensions, tensor);
  const auto names =
      GetList<const char*>(Api().GetDimensionsCount, Api().GetSymbolicDimensions, tensor);
  Message shape;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    Message dim;
    if (dims[axis] >= 0) {
      dim.Int(ShapeProto::kDimValue, dims[axis]);
    } else if (names[axis] != nullptr && *names[axis] != '\0') {
      dim.Text(ShapeProto::kDimParam, names[axis]);
    }
    shape.Part(ShapeProto::kDim, dim);
  }
  return shape;
}

}  // namespace

std::string NameOf(const OrtValueInfo* value) {
  return value != nullptr ? Get<const char*>(Api().GetValueInfoName, value) : "";
}

Message WriteNode(const OrtNode* node, const std::string& name) {
  Message message;
  for (const auto* value :
       GetList<const OrtValueInfo*>(Api().Node_GetNumInputs, Api().Node_GetInputs, node)) {
    message.Text(NodeProto::kInput, NameOf(value));
  }
  for (const auto* value :
       GetList<const OrtValueInfo*>(Api().Node_GetNumOutputs, Api().Node_GetOutputs, node)) {
    message.Text(NodeProto::kOutput, NameOf(value));
  }
  message.Text(NodeProto::kName, name);
  message.Text(NodeProto::kOpType, Get<const char*>(Api().Node_GetOperatorType, node));
  message.Text(NodeProto::kDomain, Get<const char*>(Api().Node_GetDomain, node));
  for (const auto* attribute :
       GetList<const OrtOpAttr*>(Api().Node_GetNumAttributes, Api().Node_GetAttributes, node)) {
    message.Part(NodeProto::kAttribute, WriteAttribute(attribute));
  }
  return message;
}

Message WriteValue(const OrtValueInfo* value) {
  const std::string name = NameOf(value);
  const auto* type = Get<const OrtTypeInfo*>(Api().GetValueInfoTypeInfo, value);
  const bool is_tensor =
      type != nullptr && Get<ONNXType>(Api().GetOnnxTypeFromTypeInfo, type) == ONNX_TYPE_TENSOR;
  const auto* tensor =
      is_tensor ? Get<const OrtTensorTypeAndShapeInfo*>(Api().CastTypeInfoToTensorInfo, type)
                : nullptr;
  const DType dtype = tensor != nullptr ? DTypeOf(tensor) : 0;
  if (dtype == 0) {
    throw Error(TN_UNSUPPORTED, '"' + name + "\" is not a tensor of numbers that Tenon has");
  }
  Message tensor_type;
  tensor_type.Int(TypeProto::kElemType, dtype);
  if (Api().TensorTypeAndShape_HasShape(tensor)) {
    tensor_type.Part(TypeProto::kShape, WriteShape(tensor));
  }
  return Message()
      .Text(ValueInfoProto::kName, name)
      .Part(ValueInfoProto::kType, Message().Part(TypeProto::kTensorType, tensor_type));
}

Message WriteExternalTensor(const std::string& name, const TensorView& tensor,
                            const std::string& location) {
  return TensorHeader(tensor)
      .Text(TensorProto::kName, name)
      .Part(TensorProto::kExternalData,
            Message().Text(EntryProto::kKey, "location").Text(EntryProto::kValue, location))
      .Int(TensorProto::kDataLocation, TensorProto::kExternal);
}

std::string WriteModel(const ModelParts& parts) {
  Message graph;
  for (const Message* node : parts.nodes) graph.Part(GraphProto::kNode, *node);
  for (const Message& tensor : parts.initializers) graph.Part(GraphProto::kInitializer, tensor);
  for (const Message& value : parts.inputs) graph.Part(GraphProto::kInput, value);
  for (const Message& value : parts.outputs) graph.Part(GraphProto::kOutput, value);
  Message model;
  model.Int(ModelProto::kIrVersion, parts.ir_version).Part(ModelProto::kGraph, graph);
  for (const auto& [domain, version] : parts.opsets) {
    model.Part(ModelProto::kOpsetImport, Message()
                                             .Text(OperatorSetIdProto::kDomain, domain)
                                             .Int(OperatorSetIdProto::kVersion, version));
  }
  return model.bytes();
}

}  // namespace tenon::bridge
