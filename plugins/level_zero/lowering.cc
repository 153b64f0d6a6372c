#include "lowering.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "device.h"
#include "range/formulas.h"

namespace tenon::level_zero {
namespace {

// Constants up to this size stay f32, so that the compiler finds the epsilons and factors by which
// it recognises a normalisation or a GELU.
constexpr int64_t kSmallConstant = 16;

std::vector<std::string_view> LayerTypes(std::string_view layers) {
  std::vector<std::string_view> types;
  for (std::string_view rest = layers; !rest.empty();) {
    types.push_back(rest.substr(0, rest.find(' ')));
    rest.remove_prefix(std::min(types.back().size() + 1, rest.size()));
  }
  return types;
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

std::string_view MissingLayer(const sdk::Context& context, std::string_view layers) {
  for (const std::string_view type : LayerTypes(layers)) {
    if (!context.device<Device>().Compiles(context, type)) return type;
  }
  return {};
}

std::optional<double> KnownScalar(const sdk::Value& value) {
  return value && IsBakedIn(value) ? value.ReadScalar() : std::nullopt;
}

std::optional<Scaling> ScalingOf(const sdk::Node& node) {
  const bool divides = node.op() == "Div";
  if (!divides && node.op() != "Mul") return std::nullopt;
  const size_t side = divides || KnownScalar(node.input(1)) ? 1 : 0;
  const std::optional<double> number = KnownScalar(node.input(side));
  if (!number) return std::nullopt;
  return Scaling{node.input(1 - side), divides ? 1 / *number : *number};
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
  // A formula skips the nodes within it, so those are lowered only if something else reads them.
  const std::vector<sdk::Node> nodes = fused.body().nodes();
  std::vector<std::optional<Formula>> formulas(nodes.size());
  std::vector<bool> needed(fused.body().raw()->num_values);
  for (const sdk::Value& output : fused.outputs()) needed[output.index()] = true;
  for (size_t i = nodes.size(); i-- > 0;) {
    if (!needed[nodes[i].output().index()]) continue;
    formulas[i] = FindFormula(nodes[i]);
    for (const sdk::Value& input : formulas[i] ? formulas[i]->inputs : nodes[i].inputs()) {
      if (input) needed[input.index()] = true;
    }
  }

  Lowering lowering(fused);
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (needed[nodes[i].output().index()]) lowering.AddNode(nodes[i], formulas[i]);
  }
  for (size_t i = 0; i < fused.num_outputs(); ++i) {
    const Tensor output = lowering.Get(fused.output(i));
    if (output.empty()) continue;
    lowering.AddResult(output);
    lowering.group_.arguments.outputs.push_back(i);
  }
  for (const Tensor& indices : lowering.computed_indices_) lowering.AddResult(indices);
  return std::move(lowering.group_);
}

Lowering::Lowering(const sdk::Node& fused)
    : fused_(fused), tensors_(fused.body().raw()->num_values) {}

void Lowering::AddNode(const sdk::Node& node, const std::optional<Formula>& formula) {
  const Tensor type = TypeOf(node.output());
  if (type.empty()) return;
  node_ = node;
  group_.network.SetSource(node.name().empty() ? node.op() : node.name());
  Tensor result;
  if (formula) {
    layers_ = formula->layers;
    result = formula->lower(*this);
  } else if (node.is_alias()) {
    result = input(0);
  } else {
    const Rule& rule = FindRule(node.op());
    layers_ = rule.layers;
    result = rule.lower(*this);
  }
  tensors_[node.output().index()] = Reshape(result, type.dims);
}

void Lowering::AddResult(const Tensor& tensor) {
  const Tensor type = ArgumentType(tensor);
  group_.network.SetSource("output");
  // Always a layer of its own, since the compiler names a result after the layer before it.
  group_.network.Result(AddReshape(group_.network, Convert(tensor, type.dtype), type.dims));
}

void Lowering::CheckIndices(const sdk::Value& indices, int64_t axis_size) {
  const IndexCheck check = {indices.dtype(), indices.count(), axis_size};
  sdk::Value source = indices;
  while (source.producer().is_alias()) source = source.producer().input(0);
  if (source.producer() || IsBakedIn(source)) {
    computed_indices_.push_back(Get(indices));
    group_.arguments.computed_indices.push_back(check);
  } else {
    group_.arguments.given_indices.emplace_back(PlaceOfInput(source), check);
  }
}

size_t Lowering::PlaceOfInput(const sdk::Value& value) const {
  const std::vector<sdk::Value> inputs = fused_.inputs();
  const auto place = std::find(inputs.begin(), inputs.end(), value);
  if (place == inputs.end()) throw std::logic_error(std::string(value.name()) + " has no layer");
  return place - inputs.begin();
}

// Inputs enter the network when a rule first asks for them, so it has none that it does not read.
Tensor Lowering::Get(const sdk::Value& value) {
  std::optional<Tensor>& tensor = tensors_[value.index()];
  if (tensor) return *tensor;
  Tensor type = TypeOf(value);
  if (type.empty()) return type;
  if (IsBakedIn(value)) return tensor.emplace(Bake(value));
  group_.arguments.inputs.push_back(PlaceOfInput(value));
  const Tensor argument = ArgumentType(type);
  const Tensor parameter = group_.network.Parameter(argument.dtype, argument.dims);
  return tensor.emplace(Reshape(Convert(parameter, type.dtype), type.dims));
}

// A constant that is out of range gets here only where saturating it is harmless: see hand_back.h.
Tensor Lowering::Bake(const sdk::Value& value) {
  const Tensor type = TypeOf(value);
  if (type.dtype != TN_F32) return Constant(type.dtype, type.dims, value.Read());
  const std::span<const float> values(value.Read<float>(), type.count());
  if (type.count() <= kSmallConstant) {
    std::vector<float> saturated(values.size());
    std::transform(values.begin(), values.end(), saturated.begin(), Saturate);
    if (saturated.size() == 1) saturated[0] = KeepNonzero(saturated[0]);
    return Constant(TN_F32, type.dims, saturated.data());
  }
  std::vector<uint16_t> halves(values.size());
  for (size_t i = 0; i < values.size(); ++i) halves[i] = ToHalf(values[i]);
  return Convert(Constant(TN_F16, type.dims, halves.data()), TN_F32);
}

Tensor Lowering::Layer(std::string_view type, const std::vector<Tensor>& inputs, const Shape& dims,
                       const std::string& attributes, DType dtype) {
  const std::vector<std::string_view> declared = LayerTypes(layers_);
  if (std::find(declared.begin(), declared.end(), type) == declared.end()) {
    throw std::logic_error("the rule for " + std::string(node_.op()) + " does not list " +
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
