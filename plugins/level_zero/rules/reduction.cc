// Ops that sum or compare along axes: reductions, normalisations and matrix products.

#include <cmath>

#include "lowering.h"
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
  if (x.empty()) return l.Filled(ResultOfNothing(l.node().op()));
  const std::vector<bool> reduced = sdk::ReducedAxes(l.node());
  Shape axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (reduced[axis]) axes.push_back(axis);
  }
  if (axes.empty()) {  // A norm of each element by itself is still its size.
    x = l.Reshape(x, {x.count(), 1});
    axes = {1};
  }
  Shape dims = x.dims;
  for (const int64_t axis : axes) dims[axis] = 1;
  return l.Layer(l.first_layer_type(), {x, l.Ints(axes)}, dims, BoolAttribute("keep_dims", true));
}

Tensor Softmax(Lowering& l) {
  const Tensor x = l.input(0);
  const int64_t axis = sdk::NormalizeAxis(l.attributes().Int("axis"), x.rank());
  return l.Last("SoftMax", {x}, Attribute("axis", axis));
}

Tensor CumSum(Lowering& l) {
  const Tensor x = l.input(0);
  const int64_t axis = sdk::NormalizeAxis(l.node().input(1).ReadInts().at(0), x.rank());
  return l.Last("CumSum", {x, l.Scalar(TN_I64, axis)},
                BoolAttribute("exclusive", l.attributes().Int("exclusive") != 0) +
                    BoolAttribute("reverse", l.attributes().Int("reverse") != 0));
}

// Gives each of the first input's `rows` equal parts mean 0 and variance 1. As one layer, since the
// squares of a decomposition would overflow half precision from 256 on.
Tensor Standardize(Lowering& l, int64_t rows) {
  const Tensor x = l.input(0);
  const Shape dims = {1, rows, x.count() / rows};
  const std::string attributes = FloatAttribute("eps", l.attributes().Float("epsilon")) +
                                 BoolAttribute("normalize_variance", true) +
                                 Attribute("eps_mode", "INSIDE_SQRT");
  return l.Reshape(l.Layer("MVN", {l.Reshape(x, dims), l.Ints({2})}, dims, attributes), x.dims);
}

void AcceptLayerNormalization(const sdk::Node& node) {
  if (node.output(1) || node.output(2))
    sdk::Decline("the NPU's layer does not give its statistics");
}

Tensor LayerNormalization(Lowering& l) {
  const int64_t rows = sdk::SplitAt(l.node().input(0).dims(), l.attributes().Int("axis")).outer;
  const Tensor scaled = l.Combine("Multiply", Standardize(l, rows), l.input(1));
  return l.node().input(2) ? l.Combine("Add", scaled, l.input(2)) : scaled;
}

// InstanceNormalization has a group for each channel.
Tensor GroupNormalization(Lowering& l) {
  const sdk::Value x = l.node().input(0);
  const Tensor standard = Standardize(l, x.dim(0) * l.attributes().Int("num_groups", x.dim(1)));
  const Tensor scaled = l.Combine("Multiply", standard, l.PerChannel(1));
  return l.Combine("Add", scaled, l.PerChannel(2));
}

// Also the product within Gemm.
Tensor MatMul(Lowering& l) {
  if (l.node().input(0).count() == 0) return l.Filled(0);
  return l.Last("MatMul", {l.input(0), l.input(1)},
                BoolAttribute("transpose_a", l.attributes().Int("transA") != 0) +
                    BoolAttribute("transpose_b", l.attributes().Int("transB") != 0));
}

Tensor Gemm(Lowering& l) {
  const auto scaled = [&](const Tensor& tensor, std::string_view name) {
    const float factor = l.attributes().Float(name, 1);
    return factor == 1 ? tensor : l.Combine("Multiply", tensor, l.Scalar(tensor.dtype, factor));
  };
  Tensor product = scaled(MatMul(l), "alpha");
  if (!l.node().input(2) || l.attributes().Float("beta", 1) == 0) return product;
  return l.Combine("Add", product, scaled(l.input(2), "beta"));
}

constexpr Rule kRules[] = {
    {"CumSum", kReals, "CumSum", CumSum},
    {"Gemm", kReals, "MatMul Multiply Add", Gemm},
    {"GroupNormalization", kReals, "MVN Multiply Add", GroupNormalization},
    {"InstanceNormalization", kReals, "MVN Multiply Add", GroupNormalization},
    {"LayerNormalization", kReals, "MVN Multiply Add", LayerNormalization,
     AcceptLayerNormalization},
    {"MatMul", kReals, "MatMul", MatMul},
    {"ReduceL1", kReals, "ReduceL1", Reduce},
    {"ReduceL2", kReals, "ReduceL2", Reduce},
    {"ReduceMax", kReals, "ReduceMax", Reduce},
    {"ReduceMean", kReals, "ReduceMean", Reduce},
    {"ReduceMin", kReals, "ReduceMin", Reduce},
    {"ReduceProd", kReals, "ReduceProd", Reduce},
    {"ReduceSum", kReals, "ReduceSum", Reduce},
    {"Softmax", kReals, "SoftMax", Softmax},
};

}  // namespace

std::span<const Rule> ReductionRules() { return kRules; }

}  // namespace tenon::level_zero
