#include "bridges/onnxruntime/onnx_writer.h"

#include <memory>
#include <protozero/pbf_writer.hpp>
#include <utility>

namespace tenon::bridge {
namespace {

using protozero::pbf_writer;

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
  pbf_writer writer(message);
  for (const int64_t dim : tensor.dims) writer.add_int64(TensorProto::kDims, dim);
  writer.add_int64(TensorProto::kDataType, tensor.dtype);
  return message;
}

Message TensorAttribute(const OrtOpAttr* attribute) {
  const std::unique_ptr<OrtValue, void (*)(OrtValue*)> value(
      Get<OrtValue*>(Api().OpAttr_GetTensorAttributeAsOrtValue, attribute), Api().ReleaseValue);
  const TensorView tensor = ViewOf(value.get());
  Message message = TensorHeader(tensor);
  pbf_writer(message).add_bytes(TensorProto::kRawData, static_cast<const char*>(tensor.data),
                                tensor.bytes());
  return message;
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

// Writes the attribute's value, and returns its type.
int WriteAttributeValue(const OrtOpAttr* attribute, pbf_writer& writer) {
  const auto type = Get<OrtOpAttrType>(Api().OpAttr_GetType, attribute);
  switch (type) {
    case ORT_OP_ATTR_INT:
      writer.add_int64(AttributeProto::kI, Elements<int64_t>(attribute, type).at(0));
      return TN_ATTRIBUTE_INT;
    case ORT_OP_ATTR_FLOAT:
      writer.add_float(AttributeProto::kF, Elements<float>(attribute, type).at(0));
      return TN_ATTRIBUTE_FLOAT;
    case ORT_OP_ATTR_INTS:
      for (const int64_t item : Elements<int64_t>(attribute, type)) {
        writer.add_int64(AttributeProto::kInts, item);
      }
      return TN_ATTRIBUTE_INTS;
    case ORT_OP_ATTR_FLOATS:
      for (const float item : Elements<float>(attribute, type)) {
        writer.add_float(AttributeProto::kFloats, item);
      }
      return TN_ATTRIBUTE_FLOATS;
    case ORT_OP_ATTR_STRING: {
      const std::vector<char> text = Elements<char>(attribute, type);
      writer.add_string(AttributeProto::kS, text.data(), text.size());
      return TN_ATTRIBUTE_STRING;
    }
    case ORT_OP_ATTR_STRINGS: {
      std::string item;
      for (const char c : Elements<char>(attribute, type)) {
        if (c != '\0') {
          item += c;
        } else {
          writer.add_string(AttributeProto::kStrings, std::exchange(item, {}));
        }
      }
      return TN_ATTRIBUTE_STRINGS;
    }
    case ORT_OP_ATTR_TENSOR:
      writer.add_message(AttributeProto::kT, TensorAttribute(attribute));
      return TN_ATTRIBUTE_TENSOR;
    case ORT_OP_ATTR_GRAPH:
      throw Error(TN_UNSUPPORTED, "it is control flow, whose bodies are offered by themselves");
    default: throw Error(TN_UNSUPPORTED, "it has an attribute that the bridge cannot read");
  }
}

Message WriteAttribute(const OrtOpAttr* attribute) {
  Message message;
  pbf_writer writer(message);
  writer.add_string(AttributeProto::kName, Get<const char*>(Api().OpAttr_GetName, attribute));
  const int type = WriteAttributeValue(attribute, writer);
  writer.add_enum(AttributeProto::kType, type);
  return message;
}

Message WriteShape(const OrtTensorTypeAndShapeInfo* tensor) {
  const auto dims = GetList<int64_t>(Api().GetDimensionsCount, Api().GetDimensions, tensor);
  const auto names =
      GetList<const char*>(Api().GetDimensionsCount, Api().GetSymbolicDimensions, tensor);
  Message shape;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    Message dim;
    if (dims[axis] >= 0) {
      pbf_writer(dim).add_int64(ShapeProto::kDimValue, dims[axis]);
    } else if (names[axis] != nullptr && *names[axis] != '\0') {
      pbf_writer(dim).add_string(ShapeProto::kDimParam, names[axis]);
    }
    pbf_writer(shape).add_message(ShapeProto::kDim, dim);
  }
  return shape;
}

}  // namespace

std::string NameOf(const OrtValueInfo* value) {
  return value != nullptr ? Get<const char*>(Api().GetValueInfoName, value) : "";
}

Message WriteNode(const OrtNode* node, const std::string& name) {
  Message message;
  pbf_writer writer(message);
  for (const auto* value :
       GetList<const OrtValueInfo*>(Api().Node_GetNumInputs, Api().Node_GetInputs, node)) {
    writer.add_string(NodeProto::kInput, NameOf(value));
  }
  for (const auto* value :
       GetList<const OrtValueInfo*>(Api().Node_GetNumOutputs, Api().Node_GetOutputs, node)) {
    writer.add_string(NodeProto::kOutput, NameOf(value));
  }
  writer.add_string(NodeProto::kName, name);
  writer.add_string(NodeProto::kOpType, Get<const char*>(Api().Node_GetOperatorType, node));
  writer.add_string(NodeProto::kDomain, Get<const char*>(Api().Node_GetDomain, node));
  for (const auto* attribute :
       GetList<const OrtOpAttr*>(Api().Node_GetNumAttributes, Api().Node_GetAttributes, node)) {
    writer.add_message(NodeProto::kAttribute, WriteAttribute(attribute));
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
  Message message;
  pbf_writer writer(message);
  writer.add_string(ValueInfoProto::kName, name);
  {
    pbf_writer type_proto(writer, ValueInfoProto::kType);
    pbf_writer tensor_type(type_proto, TypeProto::kTensorType);
    tensor_type.add_int64(TypeProto::kElemType, dtype);
    if (Api().TensorTypeAndShape_HasShape(tensor)) {
      tensor_type.add_message(TypeProto::kShape, WriteShape(tensor));
    }
  }
  return message;
}

Message WriteExternalTensor(const std::string& name, const TensorView& tensor,
                            const std::string& location) {
  Message message = TensorHeader(tensor);
  pbf_writer writer(message);
  writer.add_string(TensorProto::kName, name);
  {
    pbf_writer entry(writer, TensorProto::kExternalData);
    entry.add_string(EntryProto::kKey, "location");
    entry.add_string(EntryProto::kValue, location);
  }
  writer.add_enum(TensorProto::kDataLocation, TensorProto::kExternal);
  return message;
}

std::string WriteModel(const ModelParts& parts) {
  Message graph;
  pbf_writer graph_writer(graph);
  for (const Message* node : parts.nodes) graph_writer.add_message(GraphProto::kNode, *node);
  for (const Message& tensor : parts.initializers) {
    graph_writer.add_message(GraphProto::kInitializer, tensor);
  }
  for (const Message& value : parts.inputs) graph_writer.add_message(GraphProto::kInput, value);
  for (const Message& value : parts.outputs) graph_writer.add_message(GraphProto::kOutput, value);

  Message model;
  pbf_writer writer(model);
  writer.add_int64(ModelProto::kIrVersion, parts.ir_version);
  writer.add_message(ModelProto::kGraph, graph);
  for (const auto& [domain, version] : parts.opsets) {
    pbf_writer opset(writer, ModelProto::kOpsetImport);
    opset.add_string(OperatorSetIdProto::kDomain, domain);
    opset.add_int64(OperatorSetIdProto::kVersion, version);
  }
  return model;
}

}  // namespace tenon::bridge
