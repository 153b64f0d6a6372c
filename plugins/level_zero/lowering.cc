#include "lowering.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "device.h"
#include "quantized.h"
#include "range/formulas.h"
#include "shapes.h"
#include "tenon/sdk/rewriter.hpp"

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
  for (const auto family :
       {DecoderRules(), ElementwiseRules(), MovementRules(), ReductionRules(), WindowRules()}) {
    for (const Rule& rule : family) rules.push_back(&rule);
  }
  return rules;
}

const Rule& FindRule(const sdk::Node& node) {
  static constexpr Rule kRequantize = {"Identity", 0, "", [](Lowering& l) { return l.input(0); }};
  const std::string_view op = RealOp(node);
  if (op == kRequantize.op) return kRequantize;
  for (const Rule* rule : AllRules()) {
    if (rule->op == op) return *rule;
  }
  throw std::logic_error("there is no rule for " + std::string(op));
}

void BlameNodes(const std::vector<sdk::Node>& nodes, const std::string& reason) {
  const std::string_view name =
      nodes[0].name().empty() ? nodes[0].output().name() : nodes[0].name();
  sdk::DeclineNodes(nodes,
                    std::string(nodes[0].op()) + " \"" + std::string(name) + "\": " + reason);
}

LoweredGroup Lower(const sdk::Node& fused, std::span<const sdk::Node> part) {
  std::vector<sdk::Value> outputs = fused.outputs();
  if (part.size() < fused.body().raw()->num_nodes) {
    const std::vector<sdk::Value> of_group = std::exchange(outputs, {});
    const auto is_later = [&](const sdk::Node& node) { return node.index() > part.back().index(); };
    for (const sdk::Node& node : part) {
      const sdk::Value output = node.output();
      if (std::ranges::count(of_group, output) > 0 ||
          std::ranges::any_of(output.consumers(), is_later))
        outputs.push_back(output);
    }
  }
  // A formula skips the nodes within it, so those are lowered only if something else reads them.
  std::vector<std::optional<Formula>> formulas(part.size());
  std::vector<bool> needed(fused.body().raw()->num_values);
  for (const sdk::Value& output : outputs) needed[output.index()] = true;
  for (size_t i = part.size(); i-- > 0;) {
    if (!needed[part[i].output().index()]) continue;
    formulas[i] = FindFormula(part[i]);
    for (const sdk::Value& input : formulas[i] ? formulas[i]->inputs : part[i].inputs()) {
      if (input) needed[input.index()] = true;
    }
  }

  Lowering lowering(fused);
  std::vector<sdk::Node> declined;
  std::string reason;
  for (size_t i = 0; i < part.size(); ++i) {
    try {
      if (needed[part[i].output().index()]) lowering.AddNode(part[i], formulas[i]);
    } catch (const sdk::Error& error) {
      if (error.code() != TN_UNSUPPORTED) throw;
      // Like nodes of later layers are found now, and not each in a placement of its own.
      if (declined.empty()) reason = error.what();
      if (reason == error.what()) declined.push_back(part[i]);
    }
  }
  if (!declined.empty()) BlameNodes(declined, reason);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor output = lowering.Get(outputs[i]);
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
    const Rule& rule = FindRule(node);
    layers_ = rule.layers;
    if (node.is_quantized()) layers_ += " " TENON_QUANTIZED_LAYERS;
    result = rule.lower(*this);
    if (node.output_quantization()) result = Quantize(*this, result.Reshaped(type.dims));
  }
  tensors_[node.output().index()] = result.Reshaped(type.dims);
}

void Lowering::AddResult(const Tensor& tensor) {
  const Tensor type = ArgumentType(tensor);
  group_.network.SetSource("output");
  group_.network.Result(Convert(tensor, type.dtype).Reshaped(type.dims));
}

Tensor Lowering::input(size_t i) {
  return node_.is_quantized() ? Dequantize(*this, i) : Get(node_.input(i));
}

void Lowering::KeepCentred(const Tensor& centred, int32_t zero_point) {
  centred_[{node_.output().index(), zero_point}] = centred;
}

std::optional<Tensor> Lowering::FindCentred(const sdk::Value& value, int32_t zero_point) const {
  const auto found = centred_.find({value.index(), zero_point});
  return found != centred_.end() ? std::optional(found->second) : std::nullopt;
}

// An index that is in range fits 32 bits, as every dimension does.
Tensor Lowering::Indices(const sdk::Value& indices, int64_t least, int64_t end) {
  if (IsBakedIn(indices)) {
    std::vector<int32_t> narrow;
    for (const int64_t index : indices.ReadInts()) {
      CheckIndex(index, least, end);
      narrow.push_back(static_cast<int32_t>(index < 0 ? index + end : index));
    }
    return Constant(TN_I32, TypeOf(indices).dims, narrow.data());
  }
  const IndexCheck check = {indices.dtype(), indices.count(), least, end};
  sdk::Value source = indices;
  while (source.producer().is_alias()) source = source.producer().input(0);
  if (source.producer() || IsBakedIn(source)) {
    computed_indices_.push_back(Get(indices));
    group_.arguments.computed_indices.push_back(check);
  } else {
    group_.arguments.given_indices.emplace_back(PlaceOfInput(source), check);
  }
  return Convert(Get(indices), TN_I32);
}

// Past the last for a value of the group whose node is not being lowered.
size_t Lowering::PlaceOfInput(const sdk::Value& value) const {
  const std::vector<sdk::Value> inputs = fused_.inputs();
  return std::ranges::find(inputs, value) - inputs.begin();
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
  return tensor.emplace(Convert(parameter, type.dtype).Reshaped(type.dims));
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

Tensor Lowering::Map(std::string_view type, const Tensor& x, const std::string& attributes) {
  return Elementwise(*this, type, {x}, 0, attributes);
}

Tensor Lowering::Combine(std::string_view type, const Tensor& a, const Tensor& b, DType dtype) {
  return Elementwise(*this, type, {a, b}, dtype);
}

Tensor Lowering::Convert(const Tensor& tensor, DType dtype) {
  if (tensor.dtype == dtype) return tensor;
  return group_.network
      .Layer("Convert", {tensor.Reshaped(tensor.layer_dims)}, dtype, tensor.layer_dims,
             Attribute("destination_type", ElementTypeName(dtype)))
      .Reshaped(tensor.dims);
}

Tensor Lowering::Filled(double value) {
  return Broadcast(*this, Scalar(output_dtype(), value), output_dims());
}

Tensor Lowering::PerChannel(size_t input_index) {
  const Tensor values = Convert(input(input_index), output_dtype());
  Shape dims(node_.output().dims().size(), 1);
  dims[1] = values.count();
  return values.Reshaped(dims);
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
