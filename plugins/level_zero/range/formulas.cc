#include "range/formulas.h"

#include <algorithm>
#include <cmath>

#include "range/scaling.h"

namespace tenon::level_zero {
namespace {

using sdk::Node;
using sdk::Value;

bool IsPower(const Node& node, double exponent) {
  return node.op() == "Pow" && KnownScalar(node.input(1)) == exponent;
}

bool IsRoot(const Node& node) { return node.op() == "Sqrt" || IsPower(node, 0.5); }

bool IsReciprocal(const Node& node) {
  return node.op() == "Div" && KnownScalar(node.input(0)) == 1.0;
}

bool IsSumOrMean(const Node& node) { return node.op() == "ReduceSum" || node.op() == "ReduceMean"; }

bool KeepsDims(const Node& reduction) { return reduction.attributes().Int("keepdims", 1) != 0; }

// Nothing if the axes are not known yet.
std::optional<Shape> KnownAxes(const Node& reduction) {
  const Value axes = reduction.input(1);
  if (reduction.input(0).rank() < 0 || (axes && axes.Read() == nullptr)) return std::nullopt;
  return ReducedAxesOf(reduction);
}

// A value with a constant added to it, or with a constant as its lower bound.
struct Guarded {
  Value value;
  Epsilon epsilon;
};

std::optional<Guarded> FindGuard(const Node& node) {
  const bool commutes = node.op() == "Add" || (node.op() == "Max" && node.num_inputs() == 2);
  const bool clips = node.op() == "Clip" &&
                     (!node.input(2) || KnownScalar(node.input(2)).value_or(0) >= kLargestHalf);
  if (!commutes && !clips) return std::nullopt;
  const size_t side = commutes && KnownScalar(node.input(0)) ? 0 : 1;
  const std::optional<double> epsilon = KnownScalar(node.input(side));
  if (!epsilon) return std::nullopt;
  return Guarded{node.input(1 - side), {*epsilon, node.op() == "Add"}};
}

// The sum or the mean of x * x, perhaps with an epsilon.
struct Squares {
  // Calls ScaledNorm or Normalize.
  template <typename Function>
  auto Lower(Lowering& l, Function function) const {
    const Tensor input = l.Get(x);
    const Shape axes = ReducedAxesOf(reduction);
    const double weight = reduction.op() == "ReduceMean" ? 1 / CountAlong(input, axes) : 1;
    return function(l, input, axes, weight, epsilon);
  }

  Value x;
  Node reduction;
  std::vector<Node> nodes;
  Epsilon epsilon;
};

std::optional<Squares> FindSquares(const Node& reduction) {
  if (!IsSumOrMean(reduction) || KnownAxes(reduction) == Shape()) return std::nullopt;
  const Node square = reduction.input(0).producer();
  const Value x = square.input(0);
  if (!IsPower(square, 2) && (square.op() != "Mul" || square.input(1) != x)) return std::nullopt;
  if (x.count() == 0 || x.rank() != square.output().rank()) return std::nullopt;
  return Squares{x, reduction, {square, reduction}};
}

// The squares of which this node takes the square root, or with `inverse` the reciprocal of that.
std::optional<Squares> FindRoot(const Node& node, bool inverse) {
  std::optional<Squares> squares;
  if (inverse && IsReciprocal(node)) {
    squares = FindRoot(node.input(1).producer(), false);
  } else if (inverse ? IsPower(node, -0.5) : IsRoot(node)) {
    const Node before = node.input(0).producer();
    const std::optional<Guarded> guard = FindGuard(before);
    if (guard && !SuitsNorm(guard->epsilon.value)) return std::nullopt;
    squares = FindSquares(guard ? guard->value.producer() : before);
    if (squares && guard) {
      squares->nodes.push_back(before);
      squares->epsilon = guard->epsilon;
    }
  }
  if (squares) squares->nodes.push_back(node);
  return squares;
}

// If the squares are a variance over the last axes, the whole is the compiler's own layer.
std::optional<Formula> FindStandardization(const Squares& squares) {
  const Node centring = squares.x.producer();
  const Node mean = centring.input(1).producer();
  const Value x = centring.input(0);
  if (centring.op() != "Sub" || mean.op() != "ReduceMean" || mean.input(0) != x ||
      !KeepsDims(mean) || squares.reduction.op() != "ReduceMean" || !squares.epsilon.added) {
    return std::nullopt;
  }
  const Shape axes = KnownAxes(mean).value_or(Shape());
  if (axes.empty() || axes != KnownAxes(squares.reduction) ||
      axes[0] + std::ssize(axes) != x.rank()) {
    return std::nullopt;
  }
  std::vector<Node> nodes = {mean, centring};
  nodes.insert(nodes.end(), squares.nodes.begin(), squares.nodes.end());
  return Formula{nodes, {x}, "MVN", [=](Lowering& l) {
                   const int64_t rows = ElementCount(x.dims().first(axes[0]));
                   return Standardize(l, l.Get(x), rows, static_cast<float>(squares.epsilon.value));
                 }};
}

// x over the root of its own squares.
std::optional<Formula> FindNormalization(const Node& last) {
  const bool multiplies = last.op() == "Mul";
  if (!multiplies && last.op() != "Div") return std::nullopt;
  for (size_t side = 0; side < (multiplies ? 2 : 1); ++side) {
    std::optional<Squares> squares = FindRoot(last.input(1 - side).producer(), multiplies);
    if (!squares || squares->x != last.input(side) || !KeepsDims(squares->reduction)) continue;
    squares->nodes.push_back(last);
    if (std::optional<Formula> whole = FindStandardization(*squares)) return whole;
    return Formula{squares->nodes, {squares->x}, TENON_NORM_LAYERS, [=](Lowering& l) {
                     return squares->Lower(l, Normalize);
                   }};
  }
  return std::nullopt;
}

// A sum or mean of squares, its square root, or the reciprocal of that.
std::optional<Formula> FindNorm(const Node& last) {
  const bool inverse = IsPower(last, -0.5);
  const bool squared = IsSumOrMean(last);
  const std::optional<Squares> squares = squared ? FindSquares(last) : FindRoot(last, inverse);
  if (!squares) return std::nullopt;
  return Formula{squares->nodes, {squares->x}, TENON_NORM_LAYERS, [=](Lowering& l) {
                   const Norm norm = squares->Lower(l, ScaledNorm);
                   const Tensor size = l.Combine("Multiply", norm.unit, norm.root);
                   if (inverse) return l.Combine("Divide", l.Scalar(size.dtype, 1), size);
                   return squared ? l.Combine("Multiply", size, size) : size;
                 }};
}

// A matrix product that is then made smaller, as attention's scores are.
std::optional<Formula> FindScaledProduct(const Node& last) {
  const std::optional<Scaling> scaling = ScalingOf(last);
  if (!scaling || std::fabs(scaling->factor) >= 1 || !scaling->value.sole_consumer()) {
    return std::nullopt;
  }
  const Node product = scaling->value.producer();
  if (product.op() != "MatMul" || product.input(0).count() == 0) return std::nullopt;
  return Formula{{product, last}, product.inputs(), "MatMul Multiply", [=](Lowering& l) {
                   const sdk::Dims dims = product.output().dims();
                   return ScaledProduct(l, l.Get(product.input(0)), l.Get(product.input(1)),
                                        scaling->factor, {dims.begin(), dims.end()});
                 }};
}

// A sum that is divided by about its number of terms.
std::optional<Formula> FindMean(const Node& last) {
  const std::optional<Scaling> scaling = ScalingOf(last);
  const Node sum = scaling ? scaling->value.producer() : Node();
  if (sum.op() != "ReduceSum" || KnownAxes(sum) == Shape()) return std::nullopt;
  const Value x = sum.input(0);
  const std::optional<Squares> squares = FindSquares(sum);
  double factor = 1;
  if (x.has_shape() && sum.output().count() > 0) {
    factor = scaling->factor * static_cast<double>(x.count()) /
             static_cast<double>(sum.output().count());
    if (std::fabs(factor) < 0.25 || std::fabs(factor) > 4) return std::nullopt;
  }
  if (!squares) {
    return Formula{{sum, last}, {x}, "ReduceMean Multiply", [=](Lowering& l) {
                     const Shape axes = ReducedAxesOf(sum);
                     return Times(l, ReduceAxes(l, "ReduceMean", l.Get(x), axes), factor);
                   }};
  }
  return Formula{{x.producer(), sum, last}, {squares->x}, TENON_NORM_LAYERS, [=](Lowering& l) {
                   const Norm norm = squares->Lower(l, ScaledNorm);
                   const Tensor root = Times(l, norm.root, std::sqrt(std::fabs(scaling->factor)));
                   const Tensor size = l.Combine("Multiply", norm.unit, root);
                   return Times(l, l.Combine("Multiply", size, size), factor < 0 ? -1 : 1);
                 }};
}

// The logarithm or the root of a value with an epsilon that is too small for half precision. Where
// the epsilon decides the result, that result is a constant which half precision does hold.
std::optional<Formula> FindTinyEpsilon(const Node& last) {
  const bool is_log = last.op() == "Log";
  if (!is_log && last.op() != "Sqrt") return std::nullopt;
  const Value guarded = last.input(0);
  const std::optional<Guarded> guard = FindGuard(guarded.producer());
  if (!guard || guard->epsilon.value < 0 || !UnderflowsHalf(guard->epsilon.value)) {
    return std::nullopt;
  }
  return Formula{
      {guarded.producer(), last},
      {guard->value, guarded},
      "Equal Less Log Select Sqrt",
      [=](Lowering& l) {
        const auto [epsilon, added] = guard->epsilon;
        const Tensor x = l.Get(guard->value).Reshaped(l.output_dims());
        const double limit = added ? 0 : std::ceil(epsilon / kLeastHalf) * kLeastHalf;
        const Tensor decided =
            l.Combine(added ? "Equal" : "Less", x, l.Scalar(x.dtype, limit), TN_BOOL);
        const Tensor exact = l.Scalar(x.dtype, is_log ? std::log(epsilon) : std::sqrt(epsilon));
        return Elementwise(l, "Select", {decided, exact, l.Map(last.op(), l.Get(guarded))});
      }};
}

}  // namespace

std::optional<Formula> FindFormula(const Node& last) {
  for (const auto find :
       {FindNormalization, FindNorm, FindScaledProduct, FindMean, FindTinyEpsilon}) {
    std::optional<Formula> formula = find(last);
    if (formula && MissingLayer(last.context(), formula->layers).empty()) return formula;
  }
  return std::nullopt;
}

// A formula reads only constants and the inputs of its first node, so all of it can follow that.
std::vector<Node> KeepFormulasTogether(const std::vector<Node>& nodes) {
  std::vector<std::vector<Node>> followers(nodes.size());
  for (const Node& node : nodes) {
    const std::optional<Formula> formula = FindFormula(node);
    if (!formula) continue;
    for (size_t i = 1; i < formula->nodes.size(); ++i) {
      followers[formula->nodes[i - 1].index()].push_back(formula->nodes[i]);
    }
  }
  std::vector<Node> order;
  std::vector<bool> placed(nodes.size());
  const auto is_ready = [&](const Value& value) {
    return !value.producer() || placed[value.producer().index()];
  };
  for (std::vector<Node> pending(nodes.rbegin(), nodes.rend()); !pending.empty();) {
    const Node node = pending.back();
    pending.pop_back();
    if (placed[node.index()] || !std::ranges::all_of(node.inputs(), is_ready)) continue;
    placed[node.index()] = true;
    order.push_back(node);
    pending.insert(pending.end(), followers[node.index()].begin(), followers[node.index()].end());
  }
  return order;
}

}  // namespace tenon::level_zero
