#include "conformance/judging/stepped.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "support/text.h"
#include "tenon/elements.hpp"

namespace tenon::conformance {
namespace {

using internal::tolerance::Peak;

constexpr double kDriftFactor = 2;
// Runs with random rounding go on only while the device is outside what they have shown.
constexpr int kMostRandomRuns = 16;
constexpr double kEnoughEvidence = 150;
// With more roundings than this, or a larger drift, a bias in the last cannot be told apart.
constexpr int kShortChain = 4;
constexpr double kSmallDrift = 4;

bool IsQLinear(const std::string& op) { return op == "QLinearConv" || op == "QLinearMatMul"; }

bool IsSameTensor(const Tensor& a, const Tensor& b) {
  return a.raw() == b.raw() ||
         (a.kind() == TN_KIND_TENSOR && b.kind() == TN_KIND_TENSOR && a.dtype() == b.dtype() &&
          a.dims() == b.dims() &&
          (a.bytes() == 0 || std::memcmp(a.data(), b.data(), a.bytes()) == 0));
}

bool IsNumeric(const Tensor& tensor) {
  return tensor.kind() == TN_KIND_TENSOR &&
         Contains(kNumbers | kTinyInts | DTypes(TN_BOOL), tensor.dtype());
}

// Null if the node lacks that input.
const Tensor* InputOf(const GraphInfo::Node& node, size_t i, const Interpreter::Values& values) {
  return i < node.inputs.size() && node.inputs[i] != TN_NO_VALUE ? &values[node.inputs[i]]
                                                                 : nullptr;
}

bool IsSingle(const Tensor* tensor) { return tensor == nullptr || tensor->count() == 1; }

double ValueOf(const Tensor* tensor) {
  return tensor != nullptr ? LoadDouble(tensor->dtype(), tensor->data(), 0) : 0;
}

// `offset` gives what is added to each element before it is rounded to nearest.
template <typename Offset>
Tensor Rounded(const Unrounded& result, const Offset& offset) {
  Tensor tensor(result.dtype, result.dims);
  for (size_t i = 0; i < result.steps.size(); ++i) {
    const double steps = std::isnan(result.steps[i]) ? result.zero_point : result.steps[i];
    const double moved = std::nearbyint(steps - result.zero_point + offset(steps));
    StoreDouble(result.dtype, tensor.data(), static_cast<int64_t>(i),
                result.Saturated(moved + result.zero_point));
  }
  return tensor;
}

// Results within a quarter of a step of a tie may flip, which also moves them more than not
// rounding at all would. `most_bias` is how far they may all be pushed one way, as by rounding
// twice.
Tensor RoundedAtRandom(const Unrounded& result, double most_bias, Random& random) {
  const double bias = random.Real(-1, 1) * std::min(result.early_rounding, most_bias);
  const double ties = random.OneIn(2) ? 0.25 : -0.25;
  return Rounded(result, [&](double steps) {
    const double error = random.OneIn(2) ? result.error : -result.error;
    if (result.early_rounding == 0) return error;
    // Scales that are powers of two give many exact ties, and a device sends them all one way.
    if (steps - std::floor(steps) == 0.5) return error + ties;
    return error + bias + random.Real(-kDoubleRounding, kDoubleRounding);
  });
}

std::vector<double> SaturatedSteps(const Unrounded& result) {
  std::vector<double> steps = result.steps;
  for (double& value : steps) value = result.Saturated(value);
  return steps;
}

}  // namespace

bool Rounds(const std::string& op) {
  return op.ends_with("QuantizeLinear") || op.find("QLinear") != std::string::npos;
}

bool IsQuantized(const GraphInfo& graph_info) {
  return std::ranges::any_of(graph_info.nodes, [](const GraphInfo::Node& node) {
    return Rounds(node.op) || node.op == "DequantizeLinear";
  });
}

SteppedJudge::SteppedJudge(Runtime runtime, Graph graph, std::vector<Tensor> inputs,
                           Comparison precision)
    : runtime_(std::move(runtime)),
      graph_(std::move(graph)),
      inputs_(std::move(inputs)),
      precision_(std::move(precision)) {}

// The real numbers that a QLinearConv or QLinearMatMul rounds.
Tensor SteppedJudge::RealProduct(const Node& node, const Interpreter::Values& values) const {
  std::vector<Tensor> inputs;
  std::vector<std::string> header;
  constexpr std::array kNames = {"x", "xs", "xz", "w", "ws", "wz", "", "", "b"};
  for (size_t i = 0; i < kNames.size(); ++i) {
    const Tensor* input = InputOf(node, i, values);
    if (input == nullptr || *kNames[i] == '\0') continue;
    inputs.push_back(*input);
    header.push_back(input->type() + " " + kNames[i]);
  }
  std::string text = "(" + support::Join(header, ", ") + ") => (y) {";
  for (const std::string& declaration : header) {
    const std::string name = declaration.substr(declaration.rfind(' ') + 1);
    text += " " + name + " = Cast<to = f32>(" + name + ")";
  }
  if (node.op == "QLinearMatMul") {
    text += " y = MatMul((x - xz) * xs, (w - wz) * ws) }";
  } else {
    std::string filters = "[-1";
    for (size_t axis = 1; axis < inputs[3].dims().size(); ++axis) filters += ", 1";
    text += " y = Conv" + AttributesText(node) + "((x - xz) * xs, (w - Reshape(wz, " + filters +
            "])) * Reshape(ws, " + filters + "])" + (inputs.size() > 6 ? ", b * xs * ws" : "") +
            ") }";
  }
  return Executor(CompileForReference(Graph::Parse(runtime_, text))).Run(inputs)[0];
}

void SteppedJudge::SetAllowances(const Node& node, const Interpreter::Values& values,
                                 const Tensor& real, double scale, Unrounded& result) const {
  const double unit = internal::tolerance::FormatFor(real.dtype(), precision_).unit;
  const bool narrow = unit > 0x1p-12;
  const Node* source = IsQLinear(node.op) ? &node : interpreter_->Producer(node.inputs[0]);
  double peak = Peak(real);
  if (source == nullptr) {
    // It only divides, or multiplies by a reciprocal.
    result.error = 4 * std::max(unit, 0x1p-24) * peak / scale;
    result.early_rounding = 0;
    return;
  }
  while ((source->op == "Relu" || source->op == "Clip") &&
         interpreter_->Producer(source->inputs[0]) != nullptr) {
    peak = std::max(peak, Peak(values[source->inputs[0]]));
    source = interpreter_->Producer(source->inputs[0]);
  }
  // A multiplier of 16 bits, with its sign, is good to 2^-15, and a sum has two.
  const double relative = narrow ? 32 * unit : 0x1p-14;
  double operands = 0;
  std::vector<const Tensor*> scales;
  for (const int32_t value : source->inputs) {
    const Node* producer = interpreter_->Producer(value);
    if (producer == nullptr || producer->op != "DequantizeLinear") continue;
    operands = std::max(operands, Peak(values[value]));
    if (scales.size() < 2 && value == source->inputs[scales.size()])
      scales.push_back(InputOf(*producer, 1, values));
  }
  if (IsQLinear(source->op)) scales = {InputOf(node, 1, values), InputOf(node, 4, values)};
  if (IsProduct(source->op) || IsQLinear(source->op)) {
    // A small multiplier needs a long shift, and a bias in the sums' scale is then precise too.
    if (scales.size() == 2 && scales[1]->dims().size() <= 1) {
      const double multiplier = Peak(*scales[0]) * Peak(*scales[1]) / scale;
      result.early_rounding = std::min(kDoubleRounding, 1.5 * multiplier);
    }
  } else {
    const bool cancels = source->op == "Add" || source->op == "Sub" || source->op == "Sum";
    peak = std::max(peak, cancels || narrow ? operands : operands / 64);
  }
  result.error = relative * peak / scale;
}

std::optional<Unrounded> SteppedJudge::BeforeRounding(const Node& node,
                                                      Interpreter::Values& values) {
  const bool is_dynamic = node.op == "DynamicQuantizeLinear";
  if (!is_dynamic && !IsQLinear(node.op) && node.op != "QuantizeLinear") return {};
  if (std::ranges::count(node.outputs, TN_NO_VALUE) > 0) return {};
  const std::string& type = interpreter_->info().types[node.outputs[0]];
  const DType dtype = DTypeFromName(type.substr(0, type.find('[')));
  if (!Contains(kInts | kTinyInts, dtype)) return {};
  if (is_dynamic) interpreter_->Run(node, values);
  const size_t first = IsQLinear(node.op) ? 6 : 1;
  const Tensor* scale = is_dynamic ? &values[node.outputs.at(1)] : InputOf(node, first, values);
  const Tensor* zero = is_dynamic ? &values[node.outputs.at(2)] : InputOf(node, first + 1, values);
  if (!IsSingle(scale) || !IsSingle(zero) || !(ValueOf(scale) > 0)) return {};
  if (IsQLinear(node.op) &&
      !(IsSingle(InputOf(node, 1, values)) && IsSingle(InputOf(node, 2, values)))) {
    return {};
  }
  const Tensor real = IsQLinear(node.op) ? RealProduct(node, values) : values[node.inputs[0]];
  if (!IsFloat(real.dtype())) return {};
  Unrounded result{dtype, real.dims(), ReadNumbers(real), ValueOf(zero)};
  // In f32, as QuantizeLinear divides.
  const auto step = static_cast<float>(ValueOf(scale));
  for (double& value : result.steps) value = static_cast<float>(value) / step + result.zero_point;
  SetAllowances(node, values, real, step, result);
  return result;
}

const SteppedJudge::Node* SteppedJudge::RounderOf(int32_t output) const {
  const Node* node = interpreter_->Producer(output);
  if (node != nullptr && node->op == "DequantizeLinear") {
    const Tensor* scale = InputOf(*node, 1, exact_.values);
    // A scale that the run computes may itself differ a little.
    if (!IsSingle(scale) || interpreter_->Producer(node->inputs[1]) != nullptr) return nullptr;
    node = interpreter_->Producer(output = node->inputs[0]);
  }
  return exact_.unrounded.contains(node) && node->outputs[0] == output ? node : nullptr;
}

void SteppedJudge::RunExactly() {
  if (interpreter_) return;
  const GraphInfo& info = interpreter_.emplace(graph_).info();
  std::vector<int32_t> wanted = info.outputs;
  for (const int32_t output : info.outputs) {
    const Node* node = interpreter_->Producer(output);
    if (node != nullptr && node->op == "DequantizeLinear") wanted.push_back(node->inputs[0]);
  }
  exact_.values = interpreter_->Start(inputs_);
  for (const Node& node : info.nodes) {
    std::optional<Unrounded> result = BeforeRounding(node, exact_.values);
    if (!result) {
      interpreter_->Run(node, exact_.values);
      continue;
    }
    ++roundings_;
    exact_.values[node.outputs[0]] = Rounded(*result, [](double) { return 0.0; });
    if (std::ranges::count(wanted, node.outputs[0]) > 0)
      exact_.unrounded[&node] = *std::move(result);
  }
  spreads_.resize(info.outputs.size());
}

void SteppedJudge::RunAtRandom() {
  ++random_runs_;
  const GraphInfo& info = interpreter_->info();
  // A bias in every layer of a model is more than sound devices have, and would excuse too much.
  const double most_bias = roundings_ <= kShortChain ? kDoubleRounding / 2 : 0;
  Run run{exact_.values};
  for (const Node& node : info.nodes) {
    if (std::optional<Unrounded> result = BeforeRounding(node, run.values)) {
      run.values[node.outputs[0]] = RoundedAtRandom(*result, most_bias, random_);
      if (exact_.unrounded.contains(&node)) run.unrounded[&node] = *std::move(result);
    } else if (std::ranges::any_of(node.inputs, [&](int32_t value) {
                 return value != TN_NO_VALUE &&
                        !IsSameTensor(run.values[value], exact_.values[value]);
               })) {
      interpreter_->Run(node, run.values);
    }
  }
  for (size_t i = 0; i < info.outputs.size(); ++i) {
    const int32_t output = info.outputs[i];
    const Node* rounder = RounderOf(output);
    const auto numbers = [&](const Run& from) {
      if (from.unrounded.contains(rounder)) return SaturatedSteps(from.unrounded.at(rounder));
      return IsNumeric(from.values[output]) ? ReadNumbers(from.values[output])
                                            : std::vector<double>();
    };
    const std::vector<double> right = numbers(exact_);
    const std::vector<double> moved = numbers(run);
    double squares = 0;
    double fourths = 0;
    for (size_t k = 0; k < right.size() && right.size() == moved.size(); ++k) {
      const double distance = std::fabs(moved[k] - right[k]);
      if (!std::isfinite(distance)) continue;
      spreads_[i].furthest = std::max(spreads_[i].furthest, distance);
      squares += distance * distance;
      fourths += std::pow(distance, 4);
    }
    // After a softmax, say, one element outweighs all others, and a run says little.
    if (fourths > 0) spreads_[i].evidence += squares * squares / fourths;
  }
}

std::vector<Tensor> SteppedJudge::Expected() {
  RunExactly();
  std::vector<Tensor> outputs;
  for (const int32_t value : interpreter_->info().outputs) outputs.push_back(exact_.values[value]);
  return outputs;
}

std::string SteppedJudge::OutputProblem(size_t index, const Tensor& actual, const Tensor& expected,
                                        const Comparison& comparison) const {
  const auto plainly = [&](const Tensor& tensor) {
    return internal::tolerance::CompareValues(tensor, expected, comparison);
  };
  if (!IsNumeric(actual) || actual.type() != expected.type()) return plainly(actual);
  const int32_t output = interpreter_->info().outputs[index];
  const double drift = kDriftFactor * spreads_[index].furthest;
  std::vector<double> numbers = ReadNumbers(actual);
  if (const Node* rounder = RounderOf(output)) {
    const Node& last = *interpreter_->Producer(output);
    if (&last != rounder) {
      const double scale = ValueOf(InputOf(last, 1, exact_.values));
      const double zero_point = ValueOf(InputOf(last, 2, exact_.values));
      for (double& number : numbers) number = std::nearbyint(number / scale) + zero_point;
    }
    // A zero point that the run finds is rounded too, and moves all elements with it.
    const bool hides_bias = rounder->op == "DynamicQuantizeLinear" || drift > kSmallDrift ||
                            (drift > 0 && roundings_ > kShortChain);
    const std::string problem =
        RoundingProblem(numbers, exact_.unrounded.at(rounder), {drift, hides_bias});
    return problem.empty() || &last == rounder ? problem : "in steps of its scale, " + problem;
  }
  if (drift == 0) return plainly(actual);
  const Tensor excused(actual.dtype(), actual.dims(), actual.data());
  const std::vector<double> right = ReadNumbers(expected);
  for (int64_t i = 0; i < actual.count(); ++i) {
    if (std::fabs(numbers[i] - right[i]) > drift || std::isnan(numbers[i])) continue;
    StoreBits(actual.dtype(), excused.data(), i, LoadBits(actual.dtype(), expected.data(), i));
  }
  const std::string problem = plainly(excused);
  if (problem.empty()) return "";
  return problem + "; rounding in other ways explains " +
         internal::NumberText(static_cast<float>(drift));
}

std::string SteppedJudge::Problem(const std::vector<Tensor>& actual,
                                  const std::vector<Tensor>& expected,
                                  const Comparison& comparison) {
  if (actual.size() != expected.size()) return Disagreement(actual, expected, comparison);
  for (size_t i = 0; i < expected.size(); ++i) {
    if (IsSameTensor(actual[i], expected[i])) continue;
    RunExactly();
    const bool may_drift = roundings_ > (RounderOf(interpreter_->info().outputs[i]) ? 1 : 0);
    std::string problem;
    while (!(problem = OutputProblem(i, actual[i], expected[i], comparison)).empty()) {
      if (!may_drift || random_runs_ == kMostRandomRuns || spreads_[i].evidence >= kEnoughEvidence)
        return "output " + std::to_string(i) + ": " + problem;
      RunAtRandom();
    }
  }
  return "";
}

}  // namespace tenon::conformance
