#include "lowering.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>

namespace tenon::level_zero {
namespace {

// Constants up to this size stay f32, so that the compiler finds the epsilons and factors by which
// it recognises a normalisation or a GELU.
constexpr int64_t kSmallConstant = 16;

// Attention masks multiply 0 by the lowest float, which must not become 0 * infinity.
float Saturate(float value) {
  return std::isfinite(value) ? std::clamp(value, -kLargestHalf, kLargestHalf) : value;
}

// As EncodeFloat, of a saturated value, but fast enough for all of a model's weights.
uint16_t ToHalf(float value) {
  if (!std::isfinite(value)) return static_cast<uint16_t>(EncodeFloat(TN_F16, value));
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16 & 0x8000;
  const float size = std::min(std::fabs(value), kLargestHalf);
  // The floats just above 0.5 are as far apart as subnormal halves, so the addition rounds.
  if (size < 0x1p-14F) return sign | (std::bit_cast<uint32_t>(size + 0.5F) & 0x7ff);
  const uint32_t bits = std::bit_cast<uint32_t>(size) - ((127 - 15) << 23);
  return sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13;
}

Tensor TypeOf(const sdk::Value& value) {
  if (value.count() > INT32_MAX) {
    sdk::Decline('"' + std::string(value.name()) + "\" has more elements than the NPU can index");
  }
  return {value.dtype(), {value.dims().begin(), value.dims().end()}};
}

// What the driver is told of an input or output. It takes ranks 1 to 5, and reports bool as u8.
Tensor ArgumentType(const Tensor& type) {
  const bool fits = type.rank() >= 1 && type.rank() <= zegraph::kMaxRank;
  return {type.dtype == TN_BOOL ? TN_U8 : type.dtype, fits ? type.dims : Shape{type.count()}};
}

Tensor AddReshape(Ir& network, const Tensor& tensor, const Shape& dims) {
  // A scalar's target shape would be an empty tensor.
  if (dims.empty()) {
    const Tensor one = tensor.rank() == 1 ? tensor : AddReshape(network, tensor, {1});
    const int64_t axis = 0;
    return network.Layer("Squeeze", {one, network.Constant(TN_I64, {1}, &axis)}, tensor.dtype, dims,
                         "");
  }
  const Tensor target = network.Constant(TN_I64, {std::ssize(dims)}, dims.data());
  return network.Layer("Reshape", {tensor, target}, tensor.dtype, dims,
                       BoolAttribute("special_zero", false));
}

}  // namespace

std::vector<std::string_view> Rule::LayerTypes() const {
  std::vector<std::string_view> types;
  for (std::string_view rest = layers; !rest.empty();) {
    types.push_back(rest.substr(0, rest.find(' ')));
    rest.remove_prefix(std::min(types.back().size() + 1, rest.size()));
  }
  return types;
}

std::vector<const Rule*> AllRules() {
  std::vector<const Rule*> rules;
  for (const auto family : {ElementwiseRules(), MovementRules(), ReductionRules(), WindowRules()}) {
    for (const Rule& rule : family) rules.push_back(&rule);
  }
  return rules;
}

const Rule& FindRule(std::string_view op) {
  for (const Rule* rule : AllRules()) {
    if (rule->op == op) return *rule;
  }
  throw std::logic_error("there is no rule for " + std::string(op));
}

LoweredGroup Lower(const sdk::Node& fused) {
  Lowering lowering(fused);
  for (const sdk::Node& node : fused.body().nodes()) lowering.AddNode(node);
  for (size_t i = 0; i < fused.num_outputs(); ++i) lowering.AddResult(i);
  return std::move(lowering.group_);
}

Lowering::Lowering(const sdk::Node& fused)
    : fused_(fused), tensors_(fused.body().raw()->num_values) {}

void Lowering::AddNode(const sdk::Node& node) {
  const Tensor type = TypeOf(node.output());
  if (type.empty()) return;
  node_ = node;
  rule_ = node.is_alias() ? nullptr : &FindRule(node.op());
  group_.network.SetSource(node.name().empty() ? node.op() : node.name());
  const Tensor result = node.is_alias() ? input(0) : rule_->lower(*this);
  tensors_[node.output().index()] = Reshape(result, type.dims);
}

void Lowering::AddResult(size_t index) {
  const Tensor tensor = Get(fused_.output(index));
  if (tensor.empty()) return;
  const Tensor type = ArgumentType(tensor);
  group_.network.SetSource("output");
  // Always a layer of its own, since the compiler names a result after the layer before it.
  group_.network.Result(AddReshape(group_.network, Convert(tensor, type.dtype), type.dims));
  group_.outputs.push_back(index);
}

Tensor Lowering::input(size_t i) { return Get(node_.input(i)); }

// Inputs enter the network when a rule first asks for them, so it has none that it does not read.
Tensor Lowering::Get(const sdk::Value& value) {
  std::optional<Tensor>& tensor = tensors_[value.index()];
  if (tensor) return *tensor;
  Tensor type = TypeOf(value);
  if (type.empty()) return type;
  if (IsBakedIn(value)) return tensor.emplace(Bake(value));
  const std::vector<sdk::Value> inputs = fused_.inputs();
  const auto place = std::find(inputs.begin(), inputs.end(), value);
  if (place == inputs.end()) throw std::logic_error(std::string(value.name()) + " has no layer");
  group_.inputs.push_back(place - inputs.begin());
  const Tensor argument = ArgumentType(type);
  const Tensor parameter = group_.network.Parameter(argument.dtype, argument.dims);
  return tensor.emplace(Reshape(Convert(parameter, type.dtype), type.dims));
}

Tensor Lowering::Bake(const sdk::Value& value) {
  const Tensor type = TypeOf(value);
  if (type.dtype != TN_F32) return Constant(type.dtype, type.dims, value.Read());
  const std::span<const float> values(value.Read<float>(), type.count());
  if (type.count() <= kSmallConstant) {
    std::vector<float> saturated(values.size());
    std::transform(values.begin(), values.end(), saturated.begin(), Saturate);
    return Constant(TN_F32, type.dims, saturated.data());
  }
  std::vector<uint16_t> halves(values.size());
  for (size_t i = 0; i < values.size(); ++i) halves[i] = ToHalf(values[i]);
  return Convert(Constant(TN_F16, type.dims, halves.data()), TN_F32);
}

Tensor Lowering::Layer(std::string_view type, const std::vector<Tensor>& inputs, const Shape& dims,
                       const std::string& attributes, DType dtype) {
  const std::vector<std::string_view> declared = rule_->LayerTypes();
  if (std::find(declared.begin(), declared.end(), type) == declared.end()) {
    throw std::logic_error("the rule for " + std::string(rule_->op) + " does not list " +
                           std::string(type));
  }
  return group_.network.Layer(type, inputs, dtype != 0 ? dtype : inputs[0].dtype, dims, attributes);
}

Tensor Lowering::Last(std::string_view type, const std::vector<Tensor>& inputs,
                      const std::string& attributes) {
  return Layer(type, inputs, output_dims(), attributes, output_dtype());
}

Tensor Lowering::Combine(std::string_view type, const Tensor& a, const Tensor& b) {
  Shape dims = a.rank() > b.rank() ? a.dims : b.dims;
  const Shape& shorter = a.rank() > b.rank() ? b.dims : a.dims;
  std::transform(shorter.rbegin(), shorter.rend(), dims.rbegin(), dims.rbegin(),
                 [](int64_t x, int64_t y) { return std::max(x, y); });
  return Layer(type, {a, b}, dims);
}

Tensor Lowering::Reshape(const Tensor& tensor, const Shape& dims) {
  return tensor.dims == dims ? tensor : AddReshape(group_.network, tensor, dims);
}

Tensor Lowering::Convert(const Tensor& tensor, DType dtype) {
  if (tensor.dtype == dtype) return tensor;
  return group_.network.Layer("Convert", {tensor}, dtype, tensor.dims,
                              Attribute("destination_type", ElementTypeName(dtype)));
}

Tensor Lowering::Broadcast(const Tensor& tensor, const Shape& dims) {
  if (tensor.count() == ElementCount(dims)) return Reshape(tensor, dims);
  return group_.network.Layer("Broadcast", {tensor, Ints(dims)}, tensor.dtype, dims,
                              Attribute("mode", "numpy"));
}

Tensor Lowering::PerChannel(size_t input_index) {
  const Tensor values = Convert(input(input_index), output_dtype());
  Shape dims(node_.output().dims().size(), 1);
  dims[1] = values.count();
  return Reshape(values, dims);
}

Tensor Lowering::Scalar(DType dtype, double value) {
  uint64_t bits = 0;
  StoreDouble(dtype, &bits, 0, value);
  return Constant(dtype, {}, &bits);
}

Tensor Lowering::Ints(const Shape& values) {
  return Constant(TN_I64, {std::ssize(values)}, values.data());
}

Tensor Lowering::Constant(DType dtype, const Shape& dims, const void* data) {
  return group_.network.Constant(dtype, dims, data);
}

}  // namespace tenon::level_zero
