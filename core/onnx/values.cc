#include "core/onnx/values.h"

#include <algorithm>
#include <string>
#include <utility>

#include "core/base/limits.h"
#include "core/onnx/onnx.h"
#include "core/onnx/tensor_reader.h"

namespace tenon::core {
namespace {

// What wire::Items::kind says.
enum ItemKind { kUnstated = 0, kTensorItems = 1, kSparseItems = 2, kSequenceItems = 3 };

StatusOr<TypeSpec> ReadTensorType(const wire::TensorType& proto) {
  TN_RETURN_IF_ERROR(CheckDType(proto.dtype));
  if (!proto.shape) return TypeSpec::Unranked(proto.dtype);
  Dims dims;
  // Some exporters write a free dimension as -1, or name every one "?".
  for (const wire::Dimension& dim : proto.shape->dims) {
    dims.push_back(std::max(dim.size.value_or(kUnknown), kUnknown));
  }
  TN_RETURN_IF_ERROR(CheckLimits(dims));
  TypeSpec type = TypeSpec::Tensor(proto.dtype, dims);
  for (int axis = 0; axis < type.rank(); ++axis) {
    const std::string& name = proto.shape->dims[axis].name;
    if (!IsKnown(dims[axis]) && !name.empty() && name != "?") type.NameDim(axis, name);
  }
  return type;
}

StatusOr<HostValue> ReadTensorValue(const wire::Tensor& proto) {
  TN_ASSIGN_OR_RETURN(Tensor tensor, TensorReader().Read(proto));
  return HostValue{TypeSpec::kTensor, *proto.dtype, std::move(tensor), {}};
}

StatusOr<HostValue> ReadItems(TypeSpec::Kind kind, const wire::Items& proto) {
  const bool may_nest = kind == TypeSpec::kOptional;
  if (proto.kind <= kSequenceItems && proto.kind != kSparseItems &&
      !proto.foreign.bytes().empty()) {
    return Invalid("this is not an ONNX sequence or optional of tensors; it may be one tensor");
  }
  if ((proto.kind > kTensorItems && !(may_nest && proto.kind == kSequenceItems)) ||
      (!may_nest && proto.sequences.size() > 0)) {
    return Unsupported("a sequence holds only tensors, and an optional a tensor or a sequence");
  }
  HostValue value{kind, 0, {}, {}};
  for (const wire::Tensor& tensor : proto.tensors) {
    TN_ASSIGN_OR_RETURN(value.items.emplace_back(), ReadTensorValue(tensor));
  }
  for (const wire::Items& sequence : proto.sequences) {
    TN_ASSIGN_OR_RETURN(value.items.emplace_back(), ReadItems(TypeSpec::kSequence, sequence));
  }
  if (may_nest && value.items.size() > 1) {
    return Invalid("an optional cannot hold ", value.items.size(), " items");
  }
  for (const HostValue& item : value.items) {
    value.dtype = value.items[0].dtype;
    if (item.dtype != value.dtype) {
      return Invalid("a sequence holds both ", DTypeName(value.dtype), " and ",
                     DTypeName(item.dtype));
    }
  }
  return value;
}

void WriteItems(const HostValue& value, wire::Items& proto) {
  proto.kind = value.kind == TypeSpec::kSequence ? kTensorItems : kUnstated;
  for (const HostValue& item : value.items) {
    if (item.kind == TypeSpec::kTensor) {
      proto.kind = kTensorItems;
      WriteTensor(item.tensor, proto.tensors.emplace_back());
    } else {
      proto.kind = kSequenceItems;
      WriteItems(item, proto.sequences.emplace_back());
    }
  }
}

Notes CommonNotes(const wire::Annotated& proto) {
  Notes notes{proto.doc};
  for (const auto& [key, value] : proto.metadata) notes.metadata.emplace_back(key, value);
  return notes;
}

std::shared_ptr<const Notes> UnlessEmpty(Notes notes) {
  return notes == Notes() ? nullptr : std::make_shared<const Notes>(std::move(notes));
}

}  // namespace

StatusOr<TypeSpec> ReadType(const wire::Type& proto) {
  if (proto.tensor) return ReadTensorType(*proto.tensor);
  if (proto.sequence && proto.sequence->element->tensor) {
    TN_ASSIGN_OR_RETURN(TypeSpec element, ReadType(*proto.sequence->element));
    return TypeSpec::Sequence(std::move(element));
  }
  if (proto.maybe && !proto.maybe->element->maybe) {
    TN_ASSIGN_OR_RETURN(TypeSpec element, ReadType(*proto.maybe->element));
    return TypeSpec::Optional(std::move(element));
  }
  if (proto.map) return Unsupported("it is a map, which Tenon has no type for");
  if (proto.sparse) return Unsupported("it is sparse, which only constants may be");
  if (proto.sequence || proto.maybe) {
    return Unsupported("a sequence holds only tensors, and an optional a tensor or a sequence");
  }
  return Invalid("it has no type");
}

void WriteType(const TypeSpec& type, wire::Type& proto) {
  if (!type.is_tensor()) {
    wire::Container& container =
        (type.kind() == TypeSpec::kSequence ? proto.sequence : proto.maybe).Edit();
    WriteType(type.element(), container.element.Edit());
    return;
  }
  proto.tensor.Edit().dtype = type.dtype();
  if (!type.has_rank()) return;
  wire::Shape& shape = proto.tensor.Edit().shape.Edit();
  for (int axis = 0; axis < type.rank(); ++axis) {
    wire::Dimension& dim = shape.dims.emplace_back();
    if (IsKnown(type.dims()[axis])) dim.size = type.dims()[axis];
    dim.name = type.DimName(axis);
  }
}

std::shared_ptr<const Notes> ReadNotes(const wire::Annotated& proto) {
  return UnlessEmpty(CommonNotes(proto));
}

std::shared_ptr<const Notes> ReadNotes(const wire::Port& proto) {
  Notes notes = CommonNotes(proto);
  notes.denotations = {proto.type->denotation};
  for (const wire::Dimension& dim : proto.type->tensor->shape->dims)
    notes.denotations.push_back(dim.denotation);
  if (std::ranges::count(notes.denotations, "") == std::ssize(notes.denotations))
    notes.denotations.clear();
  return UnlessEmpty(std::move(notes));
}

std::shared_ptr<const Notes> ReadNotes(const wire::Node& proto) {
  Notes notes = CommonNotes(proto);
  for (const wire::Attribute& attribute : proto.attributes) {
    if (!attribute.doc.empty()) notes.attribute_docs.emplace_back(attribute.name, attribute.doc);
  }
  return UnlessEmpty(std::move(notes));
}

void WriteNotes(const Notes* notes, wire::Annotated& proto) {
  if (notes == nullptr) return;
  proto.doc = notes->doc;
  for (const auto& [key, value] : notes->metadata) proto.metadata.push_back({key, value});
}

void WriteNotes(const Notes* notes, wire::Port& proto) {
  WriteNotes(notes, static_cast<wire::Annotated&>(proto));
  if (notes == nullptr || notes->denotations.empty()) return;
  wire::Type& type = proto.type.Edit();
  type.denotation = notes->denotations[0];
  if (type.tensor->shape->dims.size() + 1 != notes->denotations.size()) return;
  for (size_t i = 1; i < notes->denotations.size(); ++i)
    type.tensor.Edit().shape.Edit().dims[i - 1].denotation = notes->denotations[i];
}

void WriteNotes(const Notes* notes, wire::Node& proto) {
  WriteNotes(notes, static_cast<wire::Annotated&>(proto));
  if (notes == nullptr) return;
  for (const auto& [name, doc] : notes->attribute_docs) {
    const auto attribute = std::ranges::find(proto.attributes, name, &wire::Attribute::name);
    if (attribute != proto.attributes.end()) attribute->doc = doc;
  }
}

void WriteTensorHeader(const Tensor& tensor, wire::Tensor& proto) {
  proto.dtype = tensor.dtype();
  proto.dims.assign(tensor.dims().begin(), tensor.dims().end());
}

void WriteTensor(const Tensor& tensor, wire::Tensor& proto) {
  WriteTensorHeader(tensor, proto);
  if (tensor.dtype() != TN_STRING) {
    proto.raw.copied.assign(static_cast<const char*>(tensor.data()), tensor.bytes());
    return;
  }
  for (const tn_string& text : tensor.strings()) proto.strings.emplace_back(ToStringView(text));
}

StatusOr<HostValue> ParseValue(TypeSpec::Kind kind, std::string_view bytes) {
  if (kind == TypeSpec::kTensor) {
    wire::Tensor proto;
    if (wire::Parse(bytes, proto, kMaxNodes, kMaxNesting) || !proto.dtype) {
      return Invalid("this is not an ONNX tensor, or it is truncated");
    }
    return ReadTensorValue(proto);
  }
  wire::Items proto;
  if (wire::Parse(bytes, proto, kMaxNodes, kMaxNesting)) {
    return Invalid("this is not an ONNX sequence or optional, or it is truncated");
  }
  return ReadItems(kind, proto);
}

StatusOr<std::string> SerializeValue(const HostValue& value) {
  if (value.kind == TypeSpec::kTensor) {
    wire::Tensor proto;
    WriteTensor(value.tensor, proto);
    return Serialize(proto);
  }
  wire::Items proto;
  WriteItems(value, proto);
  return Serialize(proto);
}

}  // namespace tenon::core
