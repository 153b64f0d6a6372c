#include "conformance/generation/quantized_graph.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <set>

#include "conformance/running/interpreter.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

using Node = GraphInfo::Node;

bool IsClamp(const Node& node) { return node.op == "Relu" || node.op == "Clip"; }

// The others are parameters, which a quantised node takes as the float op does.
bool IsOperand(const Node& node, size_t input) {
  return input == 0 ||
         (node.op != "Clip" && node.op != "Pad" && node.op != "Pow" && node.op != "Resize");
}

bool IsWeights(const Node& node, size_t input) {
  return IsProduct(node.op) ? input == 1 : node.op == "Gather" && input == 0;
}

// The axis of the weights that has the result's channels, if any, and the one that blocks run
// along.
std::pair<int, int> AxesOfWeights(const Node& node, int rank) {
  const auto has = [&](const char* text) {
    return node.attributes.find(text) != std::string::npos;
  };
  if (node.op == "Gather") return {0, rank - 1};
  if (node.op == "Conv" || has("\"transB\":1")) return {0, 1};
  if (node.op == "ConvTranspose") return {has("\"group\":1,") || has("\"group\":1}") ? 1 : -1, 0};
  return rank >= 2 ? std::pair(rank - 1, rank - 2) : std::pair(-1, 0);
}

class Builder {
 public:
  Builder(const Runtime& runtime, const Instance& real, const Scheme& scheme, uint64_t seed)
      : scheme_(scheme),
        random_(Mix(seed, "quantisation")),
        interpreter_(Graph::Parse(runtime, real.text)),
        info_(interpreter_.info()),
        values_(interpreter_.Start(real.inputs)),
        real_inputs_(real.inputs) {}

  QuantizedGraph Build() {
    for (const Node& node : info_.nodes) {
      if (node.op == "Constant") {
        interpreter_.Run(node, values_);
      } else {
        AddNode(node);
      }
    }
    std::vector<std::string> outputs;
    for (const int32_t value : info_.outputs) {
      const bool as_integers = quantizers_.contains(value) && !scheme_.float_edges;
      outputs.push_back((as_integers ? "q" : "v") + std::to_string(value));
    }
    const std::string head =
        "(" + support::Join(header_, ", ") + ") => (" + support::Join(outputs, ", ") + ") {";
    instance_.text = head + instance_.text + " }";
    instance_.summary = head + instance_.summary + " }";
    const auto convert = [sources = sources_](const std::vector<Tensor>& real) {
      std::vector<Tensor> inputs;
      for (const Source& source : sources) inputs.push_back(source(real));
      return inputs;
    };
    instance_.inputs = convert(real_inputs_);
    return {instance_, convert};
  }

 private:
  // Makes one input of the quantised graph from those of the float graph.
  using Source = std::function<Tensor(const std::vector<Tensor>&)>;

  // A value is named "vN", its integers "qN", and its floats before quantisation "rN".
  static std::string Name(const char* kind, int32_t value) { return kind + std::to_string(value); }

  void Emit(const std::string& text) {
    instance_.text += text;
    instance_.summary += text;
  }

  void EmitLiteral(const Tensor& tensor) {
    std::string elements;
    for (int64_t i = 0; i < tensor.count(); ++i) {
      elements.append(i > 0 ? ", " : "").append(ElementText(tensor, i));
    }
    instance_.text += tensor.type() + "{" + elements + "}";
    instance_.summary += tensor.type() + "{" + (tensor.count() <= 8 ? elements : "...") + "}";
  }

  void EmitConstant(const std::string& name, const Tensor& tensor) {
    Emit(" " + name + " = Constant<value = ");
    EmitLiteral(tensor);
    Emit(">()");
  }

  void EmitConversion(const std::string& to, const char* op, const std::string& from,
                      const Quantizer& quantizer) {
    Emit(" " + to + " = " + op + quantizer.Attributes() + "(" + from + ", ");
    EmitLiteral(quantizer.Scales());
    Emit(", ");
    EmitLiteral(quantizer.ZeroPoints());
    Emit(")");
  }

  std::optional<size_t> InputIndex(int32_t value) const {
    const auto found = std::ranges::find(info_.inputs, value);
    if (found == info_.inputs.end()) return {};
    return found - info_.inputs.begin();
  }

  void AddInput(const std::string& name, int32_t like, DType dtype, Source source) {
    const std::string& type = info_.types[like];
    header_.push_back(std::string(DTypeName(dtype)) + type.substr(type.find('[')) + " " + name);
    sources_.push_back(std::move(source));
  }

  // Defines an input or constant that stays as it is.
  void Keep(int32_t value) {
    if (const auto index = InputIndex(value)) {
      AddInput(Name("v", value), value, values_[value].dtype(),
               [i = *index](const auto& real) { return real[i]; });
    } else {
      EmitConstant(Name("v", value), values_[value]);
      instance_.constants.push_back(values_[value]);
    }
  }

  // An input whose quantisation is found anew for each run.
  // Defines an input or constant as the DequantizeLinear of its integers.
  void AddQuantized(int32_t value, const Quantizer& quantizer) {
    const Tensor integers = quantizer.Quantize(values_[value]);
    values_[value] = quantizer.Dequantize(integers);
    const std::optional<size_t> index = InputIndex(value);
    if (!index) {
      EmitConstant(Name("q", value), integers);
      instance_.constants.push_back(values_[value]);
    } else if (scheme_.float_edges && quantizer.sharing().axis < 0) {
      AddInput(Name("r", value), value, TN_F32,
               [=](const auto& real) { return quantizer.AwayFromTies(real[*index]); });
      EmitConversion(Name("q", value), "QuantizeLinear", Name("r", value), quantizer);
    } else {
      AddInput(Name("q", value), value, quantizer.dtype(),
               [=](const auto& real) { return quantizer.Quantize(real[*index]); });
    }
    EmitConversion(Name("v", value), "DequantizeLinear", Name("q", value), quantizer);
    quantizers_.emplace(value, quantizer);
  }

  Quantizer ForWeights(const Node& node, const Tensor& real) {
    const auto [channels, depth] = AxesOfWeights(node, static_cast<int>(real.dims().size()));
    Sharing sharing;
    if (scheme_.scales == WeightScales::kPerChannel) sharing = {channels};
    if (scheme_.scales == WeightScales::kPerBlock) sharing = {depth, random_.OneIn(3) ? 16 : 32};
    return Quantizer::ForWeights(real, scheme_.weights, sharing, scheme_.style, random_);
  }

  // Empty if the node's input stays as it is.
  std::optional<Quantizer> ForInput(const Node& node, size_t input) {
    const int32_t value = node.inputs[input];
    const Tensor& real = values_[value];
    if (real.dtype() != TN_F32 || !IsOperand(node, input)) return {};
    if (IsWeights(node, input)) return ForWeights(node, real);
    if (scheme_.input == TN_F32) return {};
    const bool is_constant = !InputIndex(value);
    if (IsProduct(node.op) && input == 2) {
      const auto x = quantizers_.find(node.inputs[0]);
      const Quantizer& weights = quantizers_.at(node.inputs[1]);
      if (!is_constant || x == quantizers_.end() || weights.sharing().block_size > 0) return {};
      return Quantizer::ForBias(x->second, weights);
    }
    if (is_constant && scheme_.style == Style::kFloatConstant) return {};
    if (first_ && scheme_.style == Style::kSameScale) return first_;
    const DType dtype = first_ ? scheme_.other : scheme_.input;
    Quantizer quantizer = Quantizer::ForOperand(real, dtype, scheme_.style, random_);
    if (!first_) first_ = quantizer;
    return quantizer;
  }

  void Define(const Node& node, size_t input) {
    const int32_t value = node.inputs[input];
    if (value == TN_NO_VALUE || !defined_.insert(value).second) return;
    if (const std::optional<Quantizer> quantizer = ForInput(node, input)) {
      AddQuantized(value, *quantizer);
    } else {
      Keep(value);
    }
  }

  bool FeedsOnlyAClamp(int32_t value) const {
    std::vector<const Node*> readers;
    for (const Node& node : info_.nodes) {
      if (std::ranges::count(node.inputs, value) > 0) readers.push_back(&node);
    }
    return readers.size() == 1 && IsClamp(*readers[0]);
  }

  // The text of the result with the clamp that the style asks for.
  std::string Clamped(int32_t value) const {
    std::string name = Name("r", value);
    if (scheme_.style == Style::kRelu) return "Relu(" + name + ")";
    std::vector<double> numbers = ReadNumbers(values_[value]);
    std::erase_if(numbers, [](double number) { return !std::isfinite(number); });
    if (scheme_.style != Style::kClip || numbers.empty()) return name;
    std::ranges::sort(numbers);
    const Tensor bounds =
        FromNumbers(TN_F32, {2}, {numbers[numbers.size() / 5], numbers[numbers.size() * 4 / 5]});
    return "Clip(" + name + ", f32[]{" + ElementText(bounds, 0) + "}, f32[]{" +
           ElementText(bounds, 1) + "})";
  }

  void AddResult(const Node& node, int32_t value) {
    // The range is that before a clamp, so that saturation does not do the clamp's work.
    const Tensor& unclamped = values_[IsClamp(node) ? node.inputs[0] : value];
    // Tools give a pool that follows another node the quantisation of its input.
    const bool inherits = node.op == "MaxPool" && interpreter_.Producer(node.inputs[0]) != nullptr;
    const Quantizer quantizer =
        inherits ? quantizers_.at(node.inputs[0])
        : scheme_.style == Style::kSameScale && first_
            ? *first_
            : Quantizer::ForResult(unclamped, scheme_.result, scheme_.style, random_);
    EmitConversion(Name("q", value), "QuantizeLinear", Clamped(value), quantizer);
    if (scheme_.float_edges || std::ranges::count(info_.outputs, value) == 0) {
      EmitConversion(Name("v", value), "DequantizeLinear", Name("q", value), quantizer);
    }
    values_[value] = quantizer.Dequantize(quantizer.Quantize(values_[value]));
    quantizers_.emplace(value, quantizer);
  }

  void AddNode(const Node& node) {
    std::vector<std::string> inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      Define(node, i);
      inputs.push_back(node.inputs[i] == TN_NO_VALUE ? "_" : Name("v", node.inputs[i]));
    }
    interpreter_.Run(node, values_);
    std::vector<std::string> outputs;
    std::vector<int32_t> rounded;
    for (const int32_t value : node.outputs) {
      defined_.insert(value);
      const bool rounds = value != TN_NO_VALUE && scheme_.result != TN_F32 &&
                          values_[value].dtype() == TN_F32 && !FeedsOnlyAClamp(value);
      outputs.push_back(value == TN_NO_VALUE ? "_" : Name(rounds ? "r" : "v", value));
      if (rounds) rounded.push_back(value);
    }
    Emit(" " + support::Join(outputs, ", ") + " = ");
    // Requantisation is a DequantizeLinear and a QuantizeLinear with nothing between.
    Emit(node.op == "Identity"
             ? inputs[0]
             : node.op + AttributesText(node) + "(" + support::Join(inputs, ", ") + ")");
    for (const int32_t value : rounded) AddResult(node, value);
  }

  const Scheme& scheme_;
  Random random_;
  Interpreter interpreter_;
  const GraphInfo& info_;
  Interpreter::Values values_;  // The real numbers that the quantised graph has.
  const std::vector<Tensor>& real_inputs_;

  std::set<int32_t> defined_;
  std::map<int32_t, Quantizer> quantizers_;
  std::optional<Quantizer> first_;  // Of the first operand.
  std::vector<std::string> header_;
  std::vector<Source> sources_;
  Instance instance_;
};

}  // namespace

std::string Scheme::Encode() const {
  std::string text;
  for (const int field :
       std::initializer_list<int>{input, other, result, weights, static_cast<int>(scales),
                                  static_cast<int>(style), float_edges}) {
    text += std::to_string(field) + " ";
  }
  return text;
}

Scheme Scheme::Decode(const std::string& text) {
  const std::vector<std::string> fields = support::SplitTrimmed(text, ' ');
  const auto field = [&](size_t i) { return std::stoi(fields.at(i)); };
  return {field(0),
          field(1),
          field(2),
          field(3),
          static_cast<WeightScales>(field(4)),
          static_cast<Style>(field(5)),
          field(6) != 0};
}

std::string Scheme::Describe() const {
  constexpr std::array kScales = {"", " per channel", " per block"};
  std::string text =
      "quantised from " + std::string(DTypeName(input)) + " to " + std::string(DTypeName(result));
  if (weights != 0) {
    text += ", with " + std::string(DTypeName(weights)) + " weights" +
            kScales[static_cast<size_t>(scales)];
  }
  return text + (float_edges ? ", with float edges (" : " (") +
         std::string(kStyleNames[static_cast<size_t>(style)]) + ")";
}

QuantizedGraph Quantize(const Runtime& runtime, const Instance& real, const Scheme& scheme,
                        uint64_t seed) {
  return Builder(runtime, real, scheme, seed).Build();
}

}  // namespace tenon::conformance
