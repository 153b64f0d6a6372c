#include "plugins/cpu/rewrite/patterns.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <string_view>
#include <utility>

#include "plugins/cpu/kernels/activation.h"
#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

using sdk::Node;
using sdk::Value;
using Nodes = std::vector<Node>;

// Exporters write the constants of a formula to a few units in the last place.
bool Near(std::optional<double> value, double expected) {
  return value && std::abs(*value - expected) <= 1e-6 * expected;
}

// The producer, if it is an `op` and nothing but one node needs its result.
Node Inner(const Value& value, std::string_view op) {
  return value && value.sole_consumer() && value.producer().op() == op ? value.producer() : Node();
}

// The one reader, if it is an `op`.
Node Next(const Value& value, std::string_view op) {
  return value.sole_consumer().op() == op ? value.sole_consumer() : Node();
}

// The number, if `value` is a constant that leaves the shape of `other` as it is.
std::optional<double> ScalarBeside(const Value& value, const Value& other) {
  if (!value || value.rank() > std::max(other.rank(), 0)) return std::nullopt;
  return ConstantScalar(value);
}

struct Scaled {
  Value value;
  double factor = 1;
};

// What a node multiplies or divides by a constant number, and the factor.
std::optional<Scaled> ScalingOf(const Node& node) {
  if (node.op() != "Mul" && node.op() != "Div") return std::nullopt;
  if (const auto by = ScalarBeside(node.input(1), node.input(0))) {
    return Scaled{node.input(0), node.op() == "Mul" ? *by : 1 / *by};
  }
  const auto by = ScalarBeside(node.input(0), node.input(1));
  return by && node.op() == "Mul" ? std::optional(Scaled{node.input(1), *by}) : std::nullopt;
}

// Whether a fused kernel may apply the factor at another point than the graph does. That may be
// earlier or later, so the inverse must be moderate too.
bool IsMovable(double factor) { return IsModerateScale(factor) && IsModerateScale(1 / factor); }

// Goes back through scalings that may be moved, up to `stop` if it is met.
Scaled Unscale(const Value& value, Nodes& nodes, const Value& stop = {}) {
  Scaled scaled{value};
  while (scaled.value != stop && scaled.value.sole_consumer()) {
    const std::optional<Scaled> earlier = ScalingOf(scaled.value.producer());
    if (!earlier || !IsMovable(scaled.factor * earlier->factor)) break;
    nodes.push_back(scaled.value.producer());
    scaled = {earlier->value, scaled.factor * earlier->factor};
  }
  return scaled;
}

// The factor by which `value` is x^power through Pow and Mul nodes, if it is.
std::optional<double> PowerOf(const Value& value, const Value& x, int power, Nodes& nodes) {
  double factor = 1;
  for (std::vector<Value> pending = {value}; !pending.empty();) {
    const Scaled scaled = Unscale(pending.back(), nodes, x);
    pending.pop_back();
    factor *= scaled.factor;
    const Node product = Inner(scaled.value, "Mul");
    const Node raised = Inner(scaled.value, "Pow");
    const std::optional<Activation> exponent = ActivationOf(raised);
    if (scaled.value == x) {
      --power;
    } else if (product) {
      nodes.push_back(product);
      pending.insert(pending.end(), {product.input(0), product.input(1)});
    } else if (exponent && raised.input(0) == x) {
      nodes.push_back(raised);
      power -= exponent->kind == Unary::kSquare ? 2 : 3;
    } else {
      return std::nullopt;
    }
  }
  return power == 0 ? std::optional(factor) : std::nullopt;
}

// The x for which `argument` is sqrt(2 / pi) * (x + 0.044715 * x^3).
Value FindTanhArgument(const Value& argument, Nodes& nodes) {
  const Scaled scaled = Unscale(argument, nodes);
  const Node sum = Inner(scaled.value, "Add");
  if (!sum || !Near(scaled.factor, std::numbers::sqrt2 * std::numbers::inv_sqrtpi)) return {};
  nodes.push_back(sum);
  for (size_t side = 0; side < 2; ++side) {
    Nodes cube;
    if (Near(PowerOf(sum.input(1 - side), sum.input(side), 3, cube), 0.044715)) {
      nodes.insert(nodes.end(), cube.begin(), cube.end());
      return sum.input(side);
    }
  }
  return {};
}

// Completes a pattern whose `y` is so far the gate with y = wanted * x * gate, in any order.
bool FindGating(ActivationPattern& pattern, double wanted) {
  double factor = 1;
  bool gated = false;
  while (!gated || !Near(factor, wanted)) {
    const Node node = pattern.y.sole_consumer();
    if (const std::optional<Scaled> scaled = ScalingOf(node)) {
      factor *= scaled->factor;
      if (!IsMovable(factor)) return false;
    } else if (node.op() == "Mul" && !gated) {
      const Scaled other = Unscale(OtherOperand(node, pattern.y), pattern.nodes, pattern.x);
      if (other.value != pattern.x) return false;
      factor *= other.factor;
      gated = true;
    } else {
      return false;
    }
    pattern.nodes.push_back(node);
    pattern.y = node.output();
  }
  return true;
}

bool IsRowMean(const Node& node) {
  return node.op() == "ReduceMean" && node.attributes().Int("keepdims", 1) != 0 &&
         ReducesFrom(node, node.input(0).rank() - 1);
}

// The node that divides `x` by `divisor`, directly or through a reciprocal.
Node FindDivision(const Value& x, const Value& divisor, Nodes& nodes) {
  const Node node = divisor.sole_consumer();
  const bool divides = node.op() == "Div" && node.input(1) == divisor;
  if (divides && node.input(0) == x) return node;
  if (node.op() != "Reciprocal" && !(divides && ScalarBeside(node.input(0), divisor) == 1.0)) {
    return {};
  }
  nodes.push_back(node);
  const Node product = Next(node.output(), "Mul");
  return product && OtherOperand(product, node.output()) == x ? product : Node();
}

// Extends the group with an `op` of its output and a constant row, and gives the row.
Value TakeRow(sdk::Fusion& fusion, std::string_view op) {
  const Value y = fusion.outputs[0];
  const Node node = Next(y, op);
  const Value row = node ? OtherOperand(node, y) : Value();
  if (!row || !row.is_constant() || row.rank() != 1 || row.count() != y.dim(-1)) return {};
  fusion.nodes.push_back(node);
  fusion.outputs[0] = node.output();
  return row;
}

bool OnlyReadWithin(const Value& value, const Nodes& nodes) {
  return !value.is_output() && std::ranges::all_of(value.consumers(), [&](const Node& reader) {
    return std::ranges::find(nodes, reader) != nodes.end();
  });
}

Steps Identity(int rank) {
  Steps order(Size(rank));
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// Goes back from an operand of attention through scalings and transpositions, while the axis that
// is consecutive in memory stays among the last `reach`.
Scaled FindOperand(const Value& value, size_t reach, const char* name, bool scalable,
                   sdk::Fusion& fusion) {
  Scaled scaled{value};
  Steps order = Identity(value.rank());
  for (;;) {
    if (scalable) {
      const Scaled earlier = Unscale(scaled.value, fusion.nodes);
      scaled = {earlier.value, scaled.factor * earlier.factor};
    }
    const Node transpose = Inner(scaled.value, "Transpose");
    if (!transpose || transpose.input(0).rank() != value.rank()) break;
    const Steps combined = Permute(PermutationOf(transpose), order);
    if (std::ranges::count(sdk::Dims(combined).last(reach), value.rank() - 1) == 0) break;
    order = combined;
    fusion.nodes.push_back(transpose);
    scaled.value = transpose.input(0);
  }
  fusion.attributes.SetInts(name, order);
  return scaled;
}

// The product that `value` is a multiple of, if there is one.
Node FindScores(const Value& value, double& factor, Nodes& nodes) {
  Nodes scalings;
  const Scaled scaled = Unscale(value, scalings);
  const Node product = Inner(scaled.value, "MatMul");
  if (!product) return {};
  factor = scaled.factor;
  nodes.insert(nodes.end(), scalings.begin(), scalings.end());
  nodes.push_back(product);
  return product;
}

// Goes past the Where(IsNaN(w), 0, w) with which PyTorch clears the weights of a masked row.
Value TakeClearingOfNans(const Value& weights, sdk::Fusion& fusion) {
  for (const Node& choice : weights.consumers()) {
    const Node test = choice.op() == "Where" ? Inner(choice.input(0), "IsNaN") : Node();
    if (test && test.input(0) == weights && choice.input(2) == weights &&
        ScalarBeside(choice.input(1), weights) == 0.0 && OnlyReadWithin(weights, {test, choice})) {
      fusion.nodes.insert(fusion.nodes.end(), {test, choice});
      fusion.attributes.SetInt("clears_nans", 1);
      return choice.output();
    }
  }
  return weights;
}

void FindAttentionOutput(const Value& product, sdk::Fusion& fusion) {
  Steps back = Identity(product.rank());
  fusion.outputs = {product};
  const Node transpose = Next(product, "Transpose");
  const Steps order = transpose ? PermutationOf(transpose) : Steps();
  if (!order.empty() && order.back() == product.rank() - 1) {
    for (size_t i = 0; i < order.size(); ++i) back[Size(order[i])] = static_cast<int64_t>(i);
    fusion.nodes.push_back(transpose);
    fusion.outputs = {transpose.output()};
  }
  fusion.attributes.SetInts("y", back);
}

}  // namespace

Value OtherOperand(const Node& node, const Value& value) {
  return node.input(node.input(0) == value ? 1 : 0);
}

std::optional<ActivationPattern> FindGatedActivation(const Node& gate) {
  const std::optional<Activation> function = ActivationOf(gate);
  if (!function) return std::nullopt;
  ActivationPattern pattern{{}, gate.input(0), gate.output(), {gate}};
  if (function->kind == Unary::kErf) {
    const std::optional<Scaled> scaled = ScalingOf(gate.input(0).producer());
    if (!scaled || !gate.input(0).sole_consumer() ||
        !Near(scaled->factor, 1 / std::numbers::sqrt2)) {
      return std::nullopt;
    }
    pattern.nodes.push_back(gate.input(0).producer());
    pattern.x = scaled->value;
    pattern.activation.kind = Unary::kGelu;
  } else if (function->kind == Unary::kTanh) {
    pattern.x = FindTanhArgument(gate.input(0), pattern.nodes);
    pattern.activation.kind = Unary::kGeluTanh;
  } else {
    const bool hard = function->kind == Unary::kHardSigmoid && Near(function->alpha, 1.0 / 6) &&
                      function->beta == 0.5F;
    if (!hard && function->kind != Unary::kSigmoid) return std::nullopt;
    pattern.activation.kind = hard ? Unary::kHardSwish : Unary::kSilu;
    return FindGating(pattern, 1) ? std::optional(pattern) : std::nullopt;
  }
  const Node sum = Next(pattern.y, "Add");
  if (!pattern.x || !sum || ScalarBeside(OtherOperand(sum, pattern.y), pattern.y) != 1.0) {
    return std::nullopt;
  }
  pattern.nodes.push_back(sum);
  pattern.y = sum.output();
  return FindGating(pattern, 0.5) ? std::optional(pattern) : std::nullopt;
}

std::optional<sdk::Fusion> FindLayerNorm(const Node& root) {
  if (root.op() != "Sqrt" || root.input(0).dtype() != TN_F32) return std::nullopt;
  const Node sum = Inner(root.input(0), "Add");
  const Node variance = Inner(sum.input(Inner(sum.input(0), "ReduceMean") ? 0 : 1), "ReduceMean");
  if (!IsRowMean(variance)) return std::nullopt;
  const auto epsilon = ScalarBeside(OtherOperand(sum, variance.output()), variance.output());
  const Value deviation = variance.input(0).producer().input(0);
  sdk::Fusion fusion{kLayerNormOp, {root, sum, variance}};
  if (!epsilon || !deviation || PowerOf(variance.input(0), deviation, 2, fusion.nodes) != 1.0) {
    return std::nullopt;
  }
  const Node division = FindDivision(deviation, root.output(), fusion.nodes);
  if (!division) return std::nullopt;
  fusion.nodes.push_back(division);
  fusion.outputs = {division.output()};

  const Node centre = deviation.producer();
  const Node mean = centre.op() == "Sub" ? Inner(centre.input(1), "ReduceMean") : Node();
  const bool centered = IsRowMean(mean) && mean.input(0) == centre.input(0) &&
                        OnlyReadWithin(deviation, fusion.nodes);
  if (centered) fusion.nodes.insert(fusion.nodes.end(), {centre, mean});
  const Value scale = TakeRow(fusion, "Mul");
  const Value bias = TakeRow(fusion, "Add");
  fusion.inputs = {centered ? centre.input(0) : deviation, scale, bias};
  fusion.attributes.SetFloat("epsilon", static_cast<float>(*epsilon))
      .SetInt("centered", centered ? 1 : 0);
  return fusion;
}

std::optional<sdk::Fusion> FindAttention(const Node& softmax) {
  if (softmax.op() != "Softmax") return std::nullopt;
  const Value logits = softmax.input(0);
  sdk::Fusion fusion{kAttentionOp, {softmax}};
  const Value weights = TakeClearingOfNans(softmax.output(), fusion);
  const Node weighing = Next(weights, "MatMul");
  if (logits.dtype() != TN_F32 || logits.rank() < 2 || weighing.input(0) != weights ||
      sdk::NormalizeAxis(softmax.attributes().Int("axis", -1), logits.rank()) !=
          Size(logits.rank() - 1)) {
    return std::nullopt;
  }
  fusion.nodes.push_back(weighing);
  double scale = 1;
  Value mask;
  Node scores = FindScores(logits, scale, fusion.nodes);
  if (const Node sum = Inner(logits, "Add")) {
    fusion.nodes.push_back(sum);
    for (size_t side = 0; side < 2 && !scores; ++side) {
      scores = FindScores(sum.input(side), scale, fusion.nodes);
      mask = sum.input(1 - side);
    }
  }
  if (!scores || (mask && (mask.rank() < 1 || (mask.dim(-1) == 1 && logits.dim(-1) != 1)))) {
    return std::nullopt;
  }
  for (const Value& operand : {scores.input(0), scores.input(1), weighing.input(1)}) {
    if (operand.rank() < 2) return std::nullopt;
  }
  const Scaled q = FindOperand(scores.input(0), 1, "q", true, fusion);
  const Scaled k = FindOperand(scores.input(1), 2, "k", true, fusion);
  const Scaled v = FindOperand(weighing.input(1), 2, "v", false, fusion);
  fusion.inputs = {q.value, k.value, v.value, mask};
  fusion.attributes.SetFloat("scale", static_cast<float>(scale * q.factor * k.factor));
  FindAttentionOutput(weighing.output(), fusion);
  return fusion;
}

std::optional<sdk::Fusion> FindChannelShuffle(const Node& reshape) {
  if (reshape.op() != "Reshape" || reshape.input(0).rank() != 4) return std::nullopt;
  const Node transpose = Next(reshape.output(), "Transpose");
  if (!transpose || PermutationOf(transpose) != Steps{0, 2, 1, 3, 4}) return std::nullopt;
  const Node back = Next(transpose.output(), "Reshape");
  if (!back || back.output().rank() != 4) return std::nullopt;
  sdk::Fusion fusion{kShuffleOp, {reshape, transpose, back}, {reshape.input(0)}, {back.output()}};
  fusion.attributes.SetString(kPrincipal, "Transpose");
  return fusion;
}

}  // namespace tenon::cpu
