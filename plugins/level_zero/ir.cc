#include "ir.h"

#include <charconv>
#include <stdexcept>

#include "layer_types.h"

namespace tenon::level_zero {
namespace {

constexpr size_t kWeightAlignment = 8;
constexpr size_t kLongestSource = 100;

struct ElementType {
  DType dtype;
  std::string_view name;
  std::string_view port_name;  // In ports and build flags.
  zegraph::Precision precision;
};

const ElementType& Find(DType dtype) {
  static constexpr ElementType kTypes[] = {
      {TN_F32, "f32", "FP32", zegraph::Precision::kF32},
      {TN_F16, "f16", "FP16", zegraph::Precision::kF16},
      {TN_I64, "i64", "I64", zegraph::Precision::kI64},
      {TN_I32, "i32", "I32", zegraph::Precision::kI32},
      {TN_I8, "i8", "I8", zegraph::Precision::kI8},
      {TN_U8, "u8", "U8", zegraph::Precision::kU8},
      // Only of constants, so they have no precision as arguments.
      {TN_I4, "i4", "I4", {}},
      {TN_U4, "u4", "U4", {}},
      {TN_BOOL, "boolean", "BOOL", zegraph::Precision::kU8},
  };
  for (const ElementType& type : kTypes) {
    if (type.dtype == dtype) return type;
  }
  throw std::logic_error("the NPU has no " + std::string(DTypeName(dtype)));
}

std::string TypeAttributes(DType dtype, const Shape& dims) {
  return Attribute("element_type", ElementTypeName(dtype)) + Attribute("shape", dims);
}

std::string Port(size_t id, const Tensor& tensor, const std::string& attributes = "") {
  std::string xml = "<port" + Attribute("id", id) +
                    Attribute("precision", Find(tensor.dtype).port_name) + attributes + ">";
  for (const int64_t dim : tensor.dims) xml += "<dim>" + std::to_string(dim) + "</dim>";
  return xml + "</port>";
}

std::string Flags(const std::string& prefix, const std::vector<Tensor>& tensors) {
  constexpr std::string_view kLayouts[] = {"**SCALAR**", "C", "NC", "CHW", "NCHW", "NCDHW"};
  std::string precisions;
  std::string layouts;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const std::string index = (i == 0 ? "" : " ") + std::to_string(i) + ":";
    precisions.append(index).append(Find(tensors[i].dtype).port_name);
    layouts.append(index).append(kLayouts[tensors[i].rank()]);
  }
  return prefix + "_precisions=\"" + precisions + "\" " + prefix + "_layouts=\"" + layouts + '"';
}

template <typename T>
void AppendBytes(std::string& to, const T& value) {
  to.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

std::string Attribute(std::string_view name, std::string_view text) {
  return " " + std::string(name) + "=\"" + std::string(text) + '"';
}

std::string Attribute(std::string_view name, int64_t number) {
  return Attribute(name, std::to_string(number));
}

std::string Attribute(std::string_view name, std::span<const int64_t> numbers) {
  std::string text;
  for (const int64_t number : numbers) text += (text.empty() ? "" : ",") + std::to_string(number);
  return Attribute(name, text);
}

std::string FloatAttribute(std::string_view name, float number) {
  char text[32];
  return Attribute(name, std::string_view(text, std::to_chars(text, std::end(text), number).ptr));
}

std::string BoolAttribute(std::string_view name, bool value) {
  return Attribute(name, value ? "true" : "false");
}

std::string_view ElementTypeName(DType dtype) { return Find(dtype).name; }

zegraph::Precision ArgumentPrecision(DType dtype) { return Find(dtype).precision; }

void Ir::SetSource(std::string_view name) {
  source_ = name.substr(0, kLongestSource);
  for (char& c : source_) {
    const bool plain = (c >= '-' && c <= '9') || (c >= 'A' && c <= 'Z') || (c >= 'a' && c <= 'z');
    if (!plain) c = '_';
  }
}

int Ir::Append(std::string_view type, uint32_t opset, const std::vector<Tensor>& inputs,
               const std::vector<Tensor>& outputs, const std::string& attributes,
               std::string_view name) {
  const int id = num_layers_++;
  const std::string made_up = source_ + "_" + std::to_string(id);
  layers_ += "<layer" + Attribute("id", id) + Attribute("name", name.empty() ? made_up : name) +
             Attribute("type", type) + Attribute("version", "opset" + std::to_string(opset)) +
             "><data" + attributes + "/><input>";
  size_t port = 0;
  for (const Tensor& input : inputs) {
    if (input.layer < 0) throw std::logic_error(std::string(type) + " was given an empty tensor");
    edges_ += "<edge" + Attribute("from-layer", input.layer) + Attribute("from-port", input.port) +
              Attribute("to-layer", id) + Attribute("to-port", port) + "/>\n";
    layers_ += Port(port++, input);
  }
  layers_ += "</input><output>";
  for (const Tensor& output : outputs) {
    layers_ += Port(port, output, Attribute("names", made_up + "." + std::to_string(port)));
    ++port;
  }
  layers_ += "</output></layer>\n";
  return id;
}

Tensor Ir::Parameter(DType dtype, const Shape& dims) {
  const int layer = Append("Parameter", 1, {}, {{dtype, dims}}, TypeAttributes(dtype, dims));
  return parameters_.emplace_back(Tensor{dtype, dims, layer});
}

Tensor Ir::AddReshape(const Tensor& tensor) {
  const Tensor given = tensor.Reshaped(tensor.layer_dims);
  // A scalar's target shape would be an empty tensor.
  if (tensor.dims.empty()) {
    const int64_t axis = 0;
    return Layer("Squeeze", {given.Reshaped({1}), Constant(TN_I64, {1}, &axis)}, tensor.dtype, {},
                 "");
  }
  return Layer("Reshape", {given, Constant(TN_I64, {tensor.rank()}, tensor.dims.data())},
               tensor.dtype, tensor.dims, BoolAttribute("special_zero", false));
}

// The compiler names a result after the layer before it, so no two may share that.
void Ir::Result(const Tensor& tensor) {
  Append("Result", 1, {AddReshape(tensor)}, {}, "");
  results_.push_back(tensor);
}

Tensor Ir::Constant(DType dtype, const Shape& dims, const void* data) {
  if (dims.size() > zegraph::kMaxRank)
    return Constant(dtype, {ElementCount(dims)}, data).Reshaped(dims);
  const size_t bytes = ByteSize(dtype, ElementCount(dims));
  const std::string place = Attribute("offset", weight_bytes_) + Attribute("size", bytes);
  std::string& stored = weights_.emplace_back(
      (bytes + kWeightAlignment - 1) / kWeightAlignment * kWeightAlignment, 0);
  stored.replace(0, bytes, static_cast<const char*>(data), bytes);
  weight_bytes_ += stored.size();
  return {dtype, dims,
          Append("Const", 1, {}, {{dtype, dims}}, TypeAttributes(dtype, dims) + place)};
}

Tensor Ir::Layer(std::string_view type, const std::vector<Tensor>& inputs, DType dtype,
                 const Shape& dims, const std::string& attributes, std::string_view name) {
  const LayerType& row = FindLayerType(type);
  std::vector<Tensor> outputs = {{dtype, dims}};
  if (row.has_indices) outputs.push_back({TN_I32, dims});
  std::vector<Tensor> shaped = inputs;
  for (Tensor& input : shaped) {
    if (input.dims != input.layer_dims) input = AddReshape(input);
  }
  const int layer =
      Append(row.name.substr(0, row.name.find('-')), row.opset, shaped, outputs, attributes, name);
  return {dtype, dims, layer, inputs.size()};
}

std::string Ir::Pack(zegraph::CompilerVersion version) const {
  // Without these two entries, the compiler would rearrange the arguments as its older API did.
  const std::string xml =
      "<?xml version=\"1.0\"?>\n<net name=\"tenon\" version=\"11\">\n<layers>\n" + layers_ +
      "</layers>\n<edges>\n" + edges_ +
      "</edges>\n<rt_info><is_new_api value=\"YES\"/>"
      "<use_indices_for_io_metadata value=\"YES\"/></rt_info>\n</net>\n";
  std::string packed;
  packed.reserve(xml.size() + weight_bytes_ + 3 * sizeof(uint64_t));
  AppendBytes(packed, version);
  AppendBytes(packed, uint32_t{2});
  AppendBytes(packed, uint64_t{xml.size()});
  packed += xml;
  AppendBytes(packed, uint64_t{weight_bytes_});
  for (const std::string& weight : weights_) packed += weight;
  return packed;
}

std::string Ir::BuildFlags() const {
  return Flags("--inputs", parameters_) + " " + Flags("--outputs", results_);
}

}  // namespace tenon::level_zero
