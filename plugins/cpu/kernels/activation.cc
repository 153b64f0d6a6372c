#include "plugins/cpu/kernels/activation.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace tenon::cpu {
namespace {

struct Row {
  std::string_view op;
  Unary kind;
};

constexpr std::array<Row, 30> kRows = {{
    {"Relu", Unary::kClamp},
    {"Clip", Unary::kClamp},
    {"LeakyRelu", Unary::kLeakyRelu},
    {"HardSigmoid", Unary::kHardSigmoid},
    {"HardSwish", Unary::kHardSwish},
    {"Sigmoid", Unary::kSigmoid},
    {"Tanh", Unary::kTanh},
    {"Erf", Unary::kErf},
    {"Gelu", Unary::kGelu},
    {"Exp", Unary::kExp},
    {"Sqrt", Unary::kSqrt},
    {"Reciprocal", Unary::kReciprocal},
    {"Neg", Unary::kNeg},
    {"Abs", Unary::kAbs},
    {"Pow", Unary::kSquare},
    {"Log", Unary::kLog},
    {"Sin", Unary::kSin},
    {"Cos", Unary::kCos},
    {"Atan", Unary::kAtan},
    {"Asin", Unary::kAsin},
    {"Acos", Unary::kAcos},
    {"Floor", Unary::kFloor},
    {"Ceil", Unary::kCeil},
    {"Round", Unary::kRound},
    {"Elu", Unary::kElu},
    {"Selu", Unary::kElu},
    {"Softplus", Unary::kSoftplus},
    {"Softsign", Unary::kSoftsign},
    {"Mish", Unary::kMish},
    {"ThresholdedRelu", Unary::kThreshold},
}};

std::optional<Activation> ClipOf(const sdk::Node& node) {
  const auto bound = [&](size_t input, float otherwise) -> std::optional<double> {
    return node.input(input) ? ConstantScalar(node.input(input)) : otherwise;
  };
  const std::optional<double> low = bound(1, -kInfinity);
  const std::optional<double> high = bound(2, kInfinity);
  if (!low || !high || !(*low <= *high)) return std::nullopt;
  return Activation{Unary::kClamp, static_cast<float>(*low), static_cast<float>(*high)};
}

std::optional<Activation> PowerOf(const sdk::Node& node) {
  const sdk::Value exponent = node.input(1);
  if (exponent.rank() > std::max(node.input(0).rank(), 0)) return std::nullopt;
  if (ConstantScalar(exponent) == 2.0) return Activation{Unary::kSquare};
  if (ConstantScalar(exponent) == 3.0) return Activation{Unary::kCube};
  return std::nullopt;
}

}  // namespace

std::vector<const char*> ActivationOps() {
  std::vector<const char*> ops;
  ops.reserve(kRows.size());
  for (const Row& row : kRows) ops.push_back(row.op.data());
  return ops;
}

std::optional<Activation> ActivationOf(const sdk::Node& node) {
  const bool floats = node.input(0) && node.input(0).dtype() == TN_F32;
  return floats ? ActivationOf(node.op(), node) : std::nullopt;
}

std::optional<Activation> ActivationOf(std::string_view op, const sdk::Node& node) {
  const auto* row = std::ranges::find(kRows, op, &Row::op);
  if (row == kRows.end()) return std::nullopt;
  if (op == "Relu") return Activation{Unary::kClamp, 0, kInfinity};
  if (op == "Clip") return ClipOf(node);
  if (op == "Pow") return PowerOf(node);
  const AttributeView attributes = node.attributes();
  if (attributes.String("approximate") == "tanh") return Activation{Unary::kGeluTanh};
  if (row->kind == Unary::kElu)
    return Activation{row->kind, attributes.Float("alpha"), attributes.Float("gamma", 1)};
  return Activation{row->kind, attributes.Float("alpha"), attributes.Float("beta")};
}

std::optional<double> ConstantScalar(const sdk::Value& value) {
  return value && value.is_constant() ? value.ReadScalar() : std::nullopt;
}

void WriteActivation(const Activation& activation, Attributes& attributes) {
  attributes.SetInt("activation", static_cast<int64_t>(activation.kind))
      .SetFloat("activation_alpha", activation.alpha)
      .SetFloat("activation_beta", activation.beta);
}

Activation ReadActivation(const sdk::Node& node) {
  const AttributeView attributes = node.attributes();
  return {static_cast<Unary>(attributes.Int("activation")), attributes.Float("activation_alpha"),
          attributes.Float("activation_beta")};
}

}  // namespace tenon::cpu
