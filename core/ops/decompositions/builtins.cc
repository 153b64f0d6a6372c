#include "core/ops/decompositions/builtins.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "core/ops/decompositions/formula.h"
#include "core/ops/standard/geometry.h"
#include "support/gguf_formats.h"
#include "tenon/elements.hpp"

namespace tenon::core {
namespace {

// One call of a built-in, with ways to read its arguments.
struct Call {
  Interpreter& interpreter;
  std::span<const Fact> arguments;
  Expansion& expansion = interpreter.expansion();
  const InferContext& node = interpreter.node();

  int64_t Int(size_t i) const { return interpreter.As<int64_t>(arguments[i]); }
  double Real(size_t i) const { return ToReal(arguments[i]); }
  std::string Text(size_t i) const { return interpreter.As<std::string>(arguments[i]); }
  // Empty for an attribute that is absent.
  Dims List(size_t i) const {
    return arguments[i] == Fact() ? Dims() : interpreter.As<Dims>(arguments[i]);
  }

  // The place of the input that an argument names or numbers. Past the last if there is none.
  size_t Input(size_t i) const {
    if (std::holds_alternative<int64_t>(arguments[i])) return Int(i);
    return PlaceOf(Text(i), node.node().op->inputs);
  }

  // The type of an input or output, which says nothing if the node leaves that out.
  TypeSpec Type(size_t i) const {
    const size_t input = Input(i);
    if (input != SIZE_MAX) return node.has(input) ? node.type(input) : TypeSpec();
    const size_t output = PlaceOf(Text(i), node.node().op->outputs);
    return output < node.outputs().size() ? node.outputs()[output] : TypeSpec();
  }

  static size_t PlaceOf(std::string_view name, const std::vector<Parameter>& parameters) {
    for (size_t i = 0; i < parameters.size(); ++i) {
      if (parameters[i].name == name) return i;
    }
    return SIZE_MAX;
  }

  // The value, or an empty one after refusing the node.
  template <typename T>
  T Take(StatusOr<T> result) const {
    interpreter.Refuse(result.status());
    return result.ok() ? *std::move(result) : T();
  }
};

Fact Truth(bool holds) { return int64_t{holds}; }
Fact SizeFact(int64_t size) { return IsKnown(size) ? Fact(size) : Fact(); }

// A size, a symbol or kUnknown. A negative axis counts from the end.
int64_t DimOf(const TypeSpec& type, int64_t axis) {
  if (!type.has_rank()) return kUnknown;
  if (axis < 0) axis += type.rank();
  return axis >= 0 && axis < type.rank() ? type.dims()[axis] : kUnknown;
}

Fact SameDim(const Call& c) {
  const int64_t dim = DimOf(c.Type(0), c.Int(2));
  return Truth(dim != kUnknown && dim == DimOf(c.Type(1), c.Int(2)));
}

Fact DimsFrom(const Call& c) {
  const TypeSpec type = c.Type(0);
  if (!type.has_rank() || c.Int(1) > type.rank()) return {};
  return Dims(type.dims().begin() + c.Int(1), type.dims().end());
}

Fact Element(const Call& c) {
  const Tensor* data = c.node.data(c.Input(0));
  return data != nullptr && c.Int(1) < data->count() ? Fact(data->DoubleAt(c.Int(1))) : Fact();
}

Fact Largest(const Call& c) {
  if (!c.node.has(c.Input(0))) return 0.0;
  const Tensor* data = c.node.data(c.Input(0));
  if (data == nullptr) return {};
  double largest = 0;
  for (int64_t i = 0; i < data->count(); ++i) {
    largest = std::max(largest, std::fabs(data->DoubleAt(i)));
  }
  return largest;
}

Fact Known(const Call& c) {
  const std::optional<Dims> elements = c.expansion.Ints(c.Text(0));
  return elements && !elements->empty() ? Fact(elements->front()) : Fact();
}

Fact KnownTrue(const Call& c) {
  const std::optional<Dims> elements = c.expansion.Ints(c.Text(0));
  return Truth(elements && std::ranges::count(*elements, 0) == 0);
}

Fact Any(const Call& c) {
  const Dims list = c.List(0);
  return Truth(std::ranges::count(list, 0) != list.size());
}

Fact Pow(const Call& c) {
  const double power = std::pow(c.Real(0), c.Real(1));
  if (std::holds_alternative<double>(c.arguments[0])) return power;
  return std::fabs(power) <= 0x1p53 ? Fact(static_cast<int64_t>(power)) : Fact();
}

Fact CeilLog2(const Call& c) {
  const auto number = static_cast<uint64_t>(std::max<int64_t>(c.Int(0), 1));
  return static_cast<int64_t>(std::bit_width(number - 1));
}

// A tensor in the dtype that the first input has once it is widened, with every digit.
Fact RealText(const Call& c) {
  char digits[32];
  char* end = std::to_chars(digits, std::end(digits), c.Real(0), std::chars_format::scientific).ptr;
  return Cat(c.node.dtype(0) == TN_F64 ? "f64" : "f32", "[]{", std::string_view(digits, end), "}");
}

Fact Numbered(const Call& c) {
  std::vector<std::string> names;
  for (int64_t i = 0; i < c.Int(1); ++i) names.push_back(Cat(c.Text(0), i));
  return Join(names, ", ");
}

// A bijection that sends nearby numbers far apart: the finaliser of SplitMix64.
uint64_t Scatter(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

// What a random op adds to the key of the graph's state, so as to have a stream of its own.
Fact StreamKey(const Call& c) {
  const Node& node = c.node.node();
  const tn_attribute* seed = c.node.attributes().Find("seed");
  uint64_t stream = 0;
  if (seed == nullptr) {
    // Parts of one decomposition share an origin, so the name tells them apart.
    stream = Scatter(static_cast<uint64_t>(node.origin) + 2);
    for (const char letter : node.name) stream = Scatter(stream + static_cast<uint8_t>(letter));
  } else if (seed->type == TN_ATTRIBUTE_INT) {
    stream = static_cast<uint64_t>(c.node.Int("seed"));
  } else {
    stream = std::bit_cast<uint32_t>(c.node.attributes().Float("seed"));
  }
  return static_cast<int64_t>(Scatter(stream));
}

void NameZero(const Call& c) {
  c.expansion.SetConstant(c.Text(0), c.Take(Tensor::Create(static_cast<DType>(c.Int(1)), {})));
}

void NamePowersOfTwo(const Call& c) {
  const auto dtype = static_cast<DType>(c.Int(1));
  Tensor powers = c.Take(Tensor::Create(dtype, Dims{DTypeBits(dtype)}));
  if (!powers) return;
  for (int i = 0; i < DTypeBits(dtype); ++i) {
    StoreBits(dtype, powers.mutable_data(), i, uint64_t{1} << i);
  }
  c.expansion.SetConstant(c.Text(0), std::move(powers));
}

void SetWindowVariables(const Call& c) {
  const Window window = c.Take(ReadWindow(c.node, c.List(0)));
  const auto set = [&](std::string_view variable, int64_t WindowAxis::*member) {
    Dims numbers;
    for (const WindowAxis& axis : window) numbers.push_back(axis.*member);
    c.interpreter.Set(variable, numbers);
  };
  set("strides", &WindowAxis::stride);
  set("dilations", &WindowAxis::dilation);
  set("before", &WindowAxis::pad_begin);
  set("after", &WindowAxis::pad_end);
}

void SetPackingVariables(const Call& c) {
  const Packing packing = c.Take(ReadPacking(c.node));
  c.interpreter.Set("radix", packing.radix);
  c.interpreter.Set("group_size", packing.group_size);
  c.interpreter.Set("width", packing.width);
}

void ReadBlockFormat(const Call& c) {
  const support::GgufFormat& format = support::FindGgufFormat(c.node.String("format"));
  c.interpreter.Set("block_elements", format.elements);
  c.interpreter.Set("block_bytes", format.bytes);
  const std::vector<int32_t> codebook = format.Codebook();
  if (codebook.empty()) return;
  c.expansion.SetConstant(
      c.Text(0), c.Take(Tensor::Copy(TN_I32, Dims{std::ssize(codebook)}, codebook.data())));
}

// The activations of a recurrent layer that have parameters, with the defaults of those.
struct Activation {
  std::string_view name;
  std::optional<float> alpha;
  std::optional<float> beta;
};
constexpr Activation kActivations[] = {
    {"Affine", 1.0F, 0.0F},     {"LeakyRelu", 0.01F},        {"ThresholdedRelu", 1.0F},
    {"ScaledTanh", 1.0F, 1.0F}, {"HardSigmoid", 0.2F, 0.5F}, {"Elu", 1.0F},
};

// The node lists the activations of one direction after the other's. Each takes as many parameters
// as it has from `activation_alpha` and `activation_beta`, so all before it must be gone through.
void SetActivationVariables(const Call& c) {
  const AttributeView attributes = c.node.attributes();
  const std::string& op = c.node.node().op->name;
  const size_t each = op == "LSTM" ? 3 : op == "GRU" ? 2 : 1;
  const std::span<const tn_string> listed = attributes.Strings("activations");
  std::span<const float> alphas = attributes.Floats("activation_alpha");
  std::span<const float> betas = attributes.Floats("activation_beta");
  const auto take = [](std::span<const float>& given, std::optional<float> usual) -> Fact {
    if (!usual) return {};
    if (given.empty()) return Cat(*usual);
    return Cat(std::exchange(given, given.subspan(1)).front());
  };
  for (size_t i = 0; i <= c.Int(0) * each + c.Int(1); ++i) {
    Activation activation{each > 1 && i % each == 0 ? "Sigmoid" : "Tanh"};
    if (i < listed.size()) activation.name = ToStringView(listed[i]);
    for (const Activation& row : kActivations) {
      if (row.name == activation.name) activation = row;
    }
    c.interpreter.Set("activation", std::string(activation.name));
    c.interpreter.Set("alpha", take(alphas, activation.alpha));
    c.interpreter.Set("beta", take(betas, activation.beta));
  }
}

template <typename Result>
struct Builtin {
  std::string_view name;
  size_t arguments;
  Result (*run)(const Call&);
};

// clang-format off
constexpr Builtin<Fact> kFunctions[] = {
    {"op", 0, [](const Call& c) -> Fact { return c.node.node().op->name; }},
    {"num_inputs", 0, [](const Call& c) -> Fact { return std::ssize(c.node.operands()); }},
    {"num_outputs", 0, [](const Call& c) -> Fact { return std::ssize(c.node.outputs()); }},
    {"has", 1, [](const Call& c) { return Truth(c.node.has(c.Input(0))); }},
    {"dtype", 1, [](const Call& c) -> Fact { return int64_t{c.Type(0).dtype()}; }},
    {"rank", 1, [](const Call& c) { return SizeFact(c.Type(0).rank()); }},
    {"count", 1, [](const Call& c) { return SizeFact(c.Type(0).count()); }},
    {"dim", 2, [](const Call& c) { return SizeFact(DimOf(c.Type(0), c.Int(1))); }},
    {"dims_from", 2, DimsFrom},
    {"same_dim", 3, SameDim},
    {"element", 2, Element},
    {"largest", 1, Largest},
    {"show", 1, [](const Call& c) -> Fact { return c.node.Show(c.Input(0)); }},
    {"known", 1, Known},
    {"known_true", 1, KnownTrue},

    {"half_precision", 0, [](const Call& c) { return Truth(c.expansion.precision().is_half); }},
    {"exact_device_follows", 0, [](const Call& c) {
       return Truth(c.expansion.precision().exact_device_follows);
     }},

    {"from_front", 1, [](const Call& c) -> Fact {
       return c.Int(0) < 0 ? c.Int(0) + c.node.rank(0) : c.Int(0);
     }},
    {"axes_or_all", 0, [](const Call& c) -> Fact { return c.Take(AxesOrAll(c.node)); }},
    {"pads_to_same", 0, [](const Call& c) { return Truth(PadsToSame(c.node)); }},
    {"stream_key", 0, StreamKey},

    {"range", 1, [](const Call& c) -> Fact { return Span(0, c.Int(0)); }},
    {"range", 2, [](const Call& c) -> Fact { return Span(c.Int(0), c.Int(1)); }},
    {"unknown_dims", 1, [](const Call& c) -> Fact { return Dims(c.Int(0), kUnknown); }},
    {"len", 1, [](const Call& c) -> Fact { return std::ssize(c.List(0)); }},
    {"any", 1, Any},
    {"product", 1, [](const Call& c) { return SizeFact(ProductOfDims(c.List(0))); }},

    {"bits", 1, [](const Call& c) -> Fact {
       return int64_t{DTypeBits(static_cast<DType>(c.Int(0)))};
     }},
    {"max", 2, [](const Call& c) -> Fact { return std::max(c.Int(0), c.Int(1)); }},
    {"pow", 2, Pow},
    {"ceil_log2", 1, CeilLog2},
    {"abs", 1, [](const Call& c) -> Fact { return std::fabs(c.Real(0)); }},
    {"sqrt", 1, [](const Call& c) -> Fact { return std::sqrt(c.Real(0)); }},
    {"floor", 1, [](const Call& c) -> Fact { return std::floor(c.Real(0)); }},
    {"exponent", 1, [](const Call& c) -> Fact { return int64_t{std::ilogb(c.Real(0))}; }},
    {"real", 1, RealText},
    {"numbered", 2, Numbered},
};

constexpr Builtin<void> kSteps[] = {
    {"name_input", 2, [](const Call& c) { c.expansion.SetInput(c.Text(0), c.Input(1)); }},
    {"set_output", 2, [](const Call& c) { c.expansion.SetOutput(c.Int(0), c.Text(1)); }},
    {"name_random_state", 1, [](const Call& c) { c.expansion.SetRandomState(c.Text(0)); }},
    {"name_zero", 2, NameZero},
    {"name_powers_of_two", 2, NamePowersOfTwo},
    {"read_window", 1, SetWindowVariables},
    {"read_activation", 2, SetActivationVariables},
    {"read_packing", 0, SetPackingVariables},
    {"read_block_format", 1, ReadBlockFormat},
    {"follow_equation", 0, [](const Call& c) { FollowEquation(c.interpreter); }},
};
// clang-format on

}  // namespace

Fact CallBuiltin(std::string_view name, std::span<const Fact> arguments, Interpreter& interpreter) {
  if (!interpreter.status().ok()) return {};
  const Call call{interpreter, arguments};
  for (const auto& function : kFunctions) {
    if (function.name == name && function.arguments == arguments.size()) return function.run(call);
  }
  for (const auto& step : kSteps) {
    if (step.name != name || step.arguments != arguments.size()) continue;
    step.run(call);
    return {};
  }
  interpreter.Fail(Cat("there is no ", Quoted(name), " with ", arguments.size(), " arguments"));
  return {};
}

Dims Span(int64_t begin, int64_t end) {
  Dims numbers;
  for (int64_t i = begin; i < end; ++i) numbers.push_back(i);
  return numbers;
}

}  // namespace tenon::core
