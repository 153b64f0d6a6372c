// Ops that sum or compare along axes: reductions, normalisations and matrix products.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "lowering.h"
#include "quantized.h"
#include "range/scaling.h"
#include "tenon/sdk/geometry.hpp"

namespace tenon::level_zero {
namespace {

double ResultOfNothing(std::string_view op) {
  if (op == "ReduceMax") return -INFINITY;
  if (op == "ReduceMin") return INFINITY;
  if (op == "ReduceMean") return NAN;
  return op == "ReduceProd" ? 1 : 0;
}

Tensor Reduce(Lowering& l) {
  Tensor x = l.input(0);
  if (x.empty()) return l.Filled(ResultOfNothing(RealOp(l.node())));
  Shape axes = ReducedAxesOf(l.node());
  if (axes.empty()) {  // A norm of each element by itself is still its size.
    x = x.Reshaped({x.count(), 1});
    axes = {1};
  }
  return ReduceAxes(l, l.first_layer_type(), x, axes);
}

// Small elements' squares would underflow one by one.
Tensor ReduceSumSquare(Lowering& l) {
  const Tensor norm = Reduce(l);
  return l.Combine("Multiply", norm, norm);
}

Tensor GlobalAveragePool(Lowering& l) {
  const Tensor x = l.input(0);
  if (x.empty()) return l.Filled(NAN);
  Shape axes(x.rank() - 2);
  std::iota(axes.begin(), axes.end(), 2);
  return axes.empty() ? x : ReduceAxes(l, "ReduceMean", x, axes);
}

// The input in a shape that the compiler takes, and where `axis` then is.
std::pair<Tensor, int64_t> InputAlong(Lowering& l, int64_t axis) {
  const Tensor x = l.input(0);
  axis = sdk::NormalizeAxis(axis, x.rank());
  return x.rank() > kNpuRank ? std::pair(AroundAxis(x, axis), int64_t{1}) : std::pair(x, axis);
}

Tensor Softmax(Lowering& l) {
  const auto [x, axis] = InputAlong(l, l.attributes().Int("axis"));
  return l.Layer("SoftMax", {x}, x.dims, Attribute("axis", axis));
}

// log(1 + s), where s is the sum of exp(gaps) over all but the largest element, whose gap is 0. It
// is 2s / (2 + s) to three digits for s up to 1/9. The terms are lifted so as not to underflow.
Tensor SmallLogOfSum(Lowering& l, const Tensor& gaps, int64_t axis) {
  constexpr double kLift = 8;
  const Tensor lifted = l.Combine("Add", gaps, l.Scalar(gaps.dtype, kLift));
  const Tensor negated_terms = l.Combine("Multiply", l.Map("Exp", lifted), l.Map("Sign", gaps));
  const Tensor sum = Times(l, ReduceAxes(l, "ReduceSum", negated_terms, {axis}), -1);
  return l.Combine("Divide", sum,
                   l.Combine("Add", Times(l, sum, 0.5), l.Scalar(gaps.dtype, std::exp(kLift))));
}

// The largest probability is 1 over the sum of the exponentials. Taken so, that sum stays within a
// layer, where its many small terms do not underflow. But near 1 that probability has too few
// digits left for its logarithm, which is a small loss.
Tensor LogSoftmax(Lowering& l) {
  const auto [x, axis] = InputAlong(l, l.attributes().Int("axis"));
  const Tensor gaps = l.Combine("Subtract", x, ReduceAxes(l, "ReduceMax", x, {axis}));
  const Tensor likeliest = ReduceAxes(l, "ReduceMax", Softmax(l), {axis});
  const Shape& dims = likeliest.dims;
  const Tensor is_near_one =
      l.Layer("Less", {l.Scalar(x.dtype, 0.9), likeliest}, dims, "", TN_BOOL);
  const Tensor small = SmallLogOfSum(l, gaps, axis);
  const Tensor large = Times(l, l.Layer("Log", {likeliest}, dims), -1);
  return l.Combine("Subtract", gaps,
                   l.Layer("Select", {is_near_one, small, large}, dims, "", x.dtype));
}

Tensor CumSum(Lowering& l) {
  const auto [x, axis] = InputAlong(l, l.node().input(1).ReadInts().at(0));
  return l.Layer("CumSum", {x, l.Scalar(TN_I64, axis)}, x.dims,
                 BoolAttribute("exclusive", l.attributes().Int("exclusive") != 0) +
                     BoolAttribute("reverse", l.attributes().Int("reverse") != 0));
}

Tensor StandardizeInput(Lowering& l, int64_t rows) {
  return Standardize(l, l.input(0), rows, l.attributes().Float("epsilon"));
}

// x * scale + bias, where `bias` is the node's third input.
Tensor ScaleAndShift(Lowering& l, const Tensor& x, const Tensor& scale, const Tensor& bias) {
  const double headroom = HeadroomFor(l.node().input(2));
  const Tensor scaled = l.Combine("Multiply", x, Times(l, scale, 1 / headroom));
  return Times(l, l.Combine("Add", scaled, Times(l, bias, 1 / headroom)), headroom);
}

void AcceptLayerNormalization(const sdk::Node& node) {
  if (node.output(1) || node.output(2))
    sdk::Decline("the NPU's layer does not give its statistics");
}

Tensor LayerNormalization(Lowering& l) {
  const int64_t rows = sdk::SplitAt(l.node().input(0).dims(), l.attributes().Int("axis")).outer;
  const Tensor standard = StandardizeInput(l, rows);
  const Tensor scale = l.input(1);
  return l.node().input(2) ? ScaleAndShift(l, standard, scale, l.input(2))
                           : l.Combine("Multiply", standard, scale);
}

// InstanceNormalization has a group for each channel.
Tensor GroupNormalization(Lowering& l) {
  const sdk::Value x = l.node().input(0);
  const Tensor standard =
      StandardizeInput(l, x.dim(0) * l.attributes().Int("num_groups", x.dim(1)));
  const Tensor scale = l.PerChannel(1);
  return ScaleAndShift(l, standard, scale, l.PerChannel(2));
}

void AcceptRmsNormalization(const sdk::Node& node) {
  if (!SuitsNorm(node.attributes().Float("epsilon"))) sdk::Decline("its epsilon is out of range");
}

Tensor RmsNormalization(Lowering& l) {
  const Tensor x = l.input(0);
  const int64_t rows = sdk::SplitAt(x.dims, l.attributes().Int("axis")).outer;
  const Tensor matrix = x.Reshaped({rows, x.count() / rows});
  const Epsilon epsilon = {l.attributes().Float("epsilon")};
  const Tensor normal =
      Normalize(l, matrix, {1}, 1 / CountAlong(matrix, {1}), epsilon).Reshaped(x.dims);
  return l.Combine("Multiply", l.Convert(normal, l.output_dtype()), l.input(1));
}

void AcceptLpNormalization(const sdk::Node& node) {
  if (node.attributes().Int("p") != 2) sdk::Decline("its rule is for the 2-norm");
}

// The lower bound on the norm leaves zeros as they are.
Tensor LpNormalization(Lowering& l) {
  const Tensor x = l.input(0);
  const int64_t axis = sdk::NormalizeAxis(l.attributes().Int("axis"), x.rank());
  return Normalize(l, x, {axis}, 1, {kLeastHalf * kLeastHalf, false});
}

double LrnWeight(const sdk::Node& node) {
  return node.attributes().Float("alpha") / static_cast<double>(node.attributes().Int("size"));
}

void AcceptLrn(const sdk::Node& node) {
  if (!SuitsNorm(node.attributes().Float("bias")) || !SuitsNorm(LrnWeight(node)) ||
      UnderflowsHalf(std::sqrt(LrnWeight(node)))) {
    sdk::Decline("its alpha or bias is out of range");
  }
}

// Each channel's neighbours are laid along a new axis, and the divisor is their norm to the power
// of twice beta.
Tensor Lrn(Lowering& l) {
  const int64_t size = l.attributes().Int("size");
  const auto [batch, channels, pixels] = sdk::SplitAt(l.input(0).dims, 1);
  RequireFew(batch, kMostImages, "images");
  const int64_t before = std::min((size - 1) / 2, channels - 1);
  const int64_t after = std::min(size / 2, channels - 1);
  const int64_t taps = before + 1 + after;
  std::vector<int32_t> neighbours;
  for (int64_t i = 0; i < channels * taps; ++i) {
    neighbours.push_back(static_cast<int32_t>(i / taps + i % taps));
  }
  const Tensor x = l.input(0).Reshaped({batch, channels, 1, pixels});
  const Tensor padded =
      l.Layer("Pad", {x, l.Ints({0, before, 0, 0}), l.Ints({0, after, 0, 0}), l.Scalar(x.dtype, 0)},
              {batch, channels + taps - 1, 1, pixels}, Attribute("pad_mode", "constant"));
  const Tensor indices = l.Constant(TN_I32, {channels * taps}, neighbours.data());
  const Tensor windows = l.Layer("Gather", {padded, indices, l.Scalar(TN_I64, 1)},
                                 {batch, channels * taps, 1, pixels}, Attribute("batch_dims", 0));
  const Norm norm = ScaledNorm(l, windows.Reshaped({batch, channels, taps, pixels}), {2},
                               LrnWeight(l.node()), {l.attributes().Float("bias")});
  const Tensor beta = l.Scalar(x.dtype, l.attributes().Float("beta"));
  const auto power = [&](const Tensor& base) { return l.Combine("Power", base, beta); };
  // Up to an alpha of 1 the norm fits, and may be far below `unit`, whose power could overflow.
  const Tensor root = l.attributes().Float("alpha") <= 1
                          ? power(l.Combine("Multiply", norm.unit, norm.root))
                          : l.Combine("Multiply", power(norm.unit), power(norm.root));
  return l.Combine("Divide", l.Combine("Divide", x, root), root);
}

// The product of MatMul or Gemm, divided by `headroom`.
Tensor Product(Lowering& l, double headroom) {
  if (l.node().input(0).count() == 0) return l.Filled(0);
  return ScaledProduct(l, l.input(0), l.input(1), l.attributes().Float("alpha", 1) / headroom,
                       l.output_dims(), l.attributes().Int("transA") != 0,
                       l.attributes().Int("transB") != 0);
}

Tensor MatMul(Lowering& l) { return Product(l, 1); }

Tensor Gemm(Lowering& l) {
  const float beta = l.attributes().Float("beta", 1);
  if (!l.node().input(2) || beta == 0) return MatMul(l);
  const double headroom = HeadroomFor(l.node().input(2), beta);
  const Tensor product = Product(l, headroom);
  return Times(l, l.Combine("Add", product, Times(l, l.input(2), beta / headroom)), headroom);
}

constexpr Rule kRules[] = {
    {"CumSum", kReals, "CumSum", CumSum},
    {"Gemm", kReals, "MatMul Multiply Add", Gemm},
    {"GlobalAveragePool", kReals, "ReduceMean", GlobalAveragePool},
    {"GroupNormalization", kReals, "MVN Multiply Add", GroupNormalization},
    {"InstanceNormalization", kReals, "MVN Multiply Add", GroupNormalization},
    {"LRN", kReals, "Gather Pad Power " TENON_NORM_LAYERS, Lrn, AcceptLrn},
    {"LayerNormalization", kReals, "MVN Multiply Add", LayerNormalization,
     AcceptLayerNormalization},
    {"LogSoftmax", kReals,
     "SoftMax Add Divide Exp Less Log Multiply ReduceMax ReduceSum Select Sign Subtract",
     LogSoftmax},
    {"LpNormalization", kReals, TENON_NORM_LAYERS, LpNormalization, AcceptLpNormalization},
    {"MatMul", kReals, "MatMul", MatMul},
    {"RMSNormalization", kReals, TENON_NORM_LAYERS, RmsNormalization, AcceptRmsNormalization},
    {"ReduceL1", kReals, "ReduceL1", Reduce},
    {"ReduceL2", kReals, "ReduceL2", Reduce},
    {"ReduceMax", kReals, "ReduceMax", Reduce},
    {"ReduceMean", kReals, "ReduceMean", Reduce},
    {"ReduceMin", kReals, "ReduceMin", Reduce},
    {"ReduceProd", kReals, "ReduceProd", Reduce},
    {"ReduceSum", kReals, "ReduceSum", Reduce},
    {"ReduceSumSquare", kReals, "ReduceL2 Multiply", ReduceSumSquare},
    {"Softmax", kReals, "SoftMax", Softmax},
};

}  // namespace

std::span<const Rule> ReductionRules() { return kRules; }

}  // namespace tenon::level_zero
