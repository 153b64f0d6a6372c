#include "bridges/onnxruntime/onnx_writer.h"

#include <memory>
#include <vector>

namespace tenon::bridge {
namespace {

wire::Tensor TensorHeader(const TensorView& tensor) {
  wire::Tensor proto;
  proto.dims = tensor.dims;
  proto.dtype = tensor.dtype;
  return proto;
}

wire::Tensor TensorAttribute(const OrtOpAttr* attribute) {
  const std::unique_ptr<OrtValue, void (*)(OrtValue*)> value(
      Get<OrtValue*>(Api().OpAttr_GetTensorAttributeAsOrtValue, attribute), Api().ReleaseValue);
  const TensorView tensor = ViewOf(value.get());
  wire::Tensor proto = TensorHeader(tensor);
  proto.raw.copied = std::string_view(static_cast<const char*>(tensor.data), tensor.bytes());
  return proto;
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
int WriteAttributeValue(const OrtOpAttr* attribute, wire::Attribute& proto) {
  const auto type = Get<OrtOpAttrType>(Api().OpAttr_GetType, attribute);
  switch (type) {
    case ORT_OP_ATTR_INT:
      proto.integer = Elements<int64_t>(attribute, type).at(0);
      return TN_ATTRIBUTE_INT;
    case ORT_OP_ATTR_FLOAT:
      proto.real = Elements<float>(attribute, type).at(0);
      return TN_ATTRIBUTE_FLOAT;
    case ORT_OP_ATTR_INTS:
      proto.integers = Elements<int64_t>(attribute, type);
      return TN_ATTRIBUTE_INTS;
    case ORT_OP_ATTR_FLOATS:
      proto.reals = Elements<float>(attribute, type);
      return TN_ATTRIBUTE_FLOATS;
    case ORT_OP_ATTR_STRING: {
      const std::vector<char> text = Elements<char>(attribute, type);
      proto.text.emplace(text.begin(), text.end());
      return TN_ATTRIBUTE_STRING;
    }
    case ORT_OP_ATTR_STRINGS: {
      const std::vector<char> texts = Elements<char>(attribute, type);
      for (size_t at = 0; at < texts.size(); at += proto.texts.back().size() + 1)
        proto.texts.emplace_back(&texts[at]);
      return TN_ATTRIBUTE_STRINGS;
    }
    case ORT_OP_ATTR_TENSOR:
      proto.tensor.Edit() = TensorAttribute(attribute);
      return TN_ATTRIBUTE_TENSOR;
    case ORT_OP_ATTR_GRAPH:
      throw Error(TN_UNSUPPORTED, "it is control flow, whose bodies are offered by themselves");
    default: throw Error(TN_UNSUPPORTED, "it has an attribute that the bridge cannot read");
  }
}

wire::Shape WriteShape(const OrtTensorTypeAndShapeInfo* tensor) {
  const auto dims = GetList<int64_t>(Api().GetDimensionsCount, Api().GetDimensions, tensor);
  const auto names =
      GetList<const char*>(Api().GetDimensionsCount, Api().GetSymbolicDimensions, tensor);
  wire::Shape shape;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    wire::Dimension& dim = shape.dims.emplace_back();
    if (dims[axis] >= 0) dim.size = dims[axis];
    if (dims[axis] < 0 && names[axis] != nullptr) dim.name = names[axis];
  }
  return shape;
}

}  // namespace

std::string NameOf(const OrtValueInfo* value) {
  return value != nullptr ? Get<const char*>(Api().GetValueInfoName, value) : "";
}

wire::Node WriteNode(const OrtNode* node, const std::string& name) {
  wire::Node proto;
  proto.name = name;
  proto.op = Get<const char*>(Api().Node_GetOperatorType, node);
  proto.domain = Get<const char*>(Api().Node_GetDomain, node);
  for (const auto* value : InputsOf(node)) proto.inputs.push_back(NameOf(value));
  for (const auto* value : OutputsOf(node)) proto.outputs.push_back(NameOf(value));
  for (const auto* attribute :
       GetList<const OrtOpAttr*>(Api().Node_GetNumAttributes, Api().Node_GetAttributes, node)) {
    wire::Attribute& written = proto.attributes.emplace_back();
    written.name = Get<const char*>(Api().OpAttr_GetName, attribute);
    written.type = WriteAttributeValue(attribute, written);
  }
  return proto;
}

wire::Port WriteValue(const OrtValueInfo* value) {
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
  wire::Port port;
  port.name = name;
  wire::TensorType& written = port.type.Edit().tensor.Edit();
  written.dtype = dtype;
  if (Api().TensorTypeAndShape_HasShape(tensor)) written.shape.Edit() = WriteShape(tensor);
  return port;
}

wire::Tensor WriteExternalTensor(const std::string& name, const TensorView& tensor,
                                 const std::string& location) {
  wire::Tensor proto = TensorHeader(tensor);
  proto.name = name;
  proto.external = {{"location", location}};
  proto.is_external = 1;
  return proto;
}

}  // namespace tenon::bridge
