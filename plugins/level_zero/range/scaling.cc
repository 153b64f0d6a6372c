#include "range/scaling.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tenon/sdk/geometry.hpp"

namespace tenon::level_zero {
namespace {

// sqrt(a * a + b * b) in one layer, since the squares may underflow.
Tensor Hypotenuse(Lowering& l, const Tensor& a, const Tensor& b) {
  const Shape row = {1, a.count()};
  const Tensor pairs =
      l.Layer("Concat", {a.Reshaped(row), b.Reshaped(row)}, {2, a.count()}, Attribute("axis", 0));
  return ReduceAxes(l, "ReduceL2", pairs, {0}).Reshaped(a.dims);
}

Tensor NormalizeTransposed(Lowering& l, const Tensor& x, const Shape& axes, double weight,
                           Epsilon epsilon) {
  Shape order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  Shape back = order;
  const Shape last(order.end() - std::ssize(axes), order.end());
  std::ranges::stable_partition(order,
                                [&](int64_t axis) { return std::ranges::count(axes, axis) == 0; });
  for (int64_t i = 0; i < x.rank(); ++i) back[order[i]] = i;
  return Permute(l, Normalize(l, Permute(l, x, order), last, weight, epsilon), back);
}

}  // namespace

Shape ReducedAxesOf(const sdk::Node& reduction) {
  const std::vector<bool> reduced = sdk::ReducedAxes(reduction);
  Shape axes;
  for (int64_t axis = 0; axis < std::ssize(reduced); ++axis) {
    if (reduced[axis]) axes.push_back(axis);
  }
  return axes;
}

double CountAlong(const Tensor& x, const Shape& axes) {
  double count = 1;
  for (const int64_t axis : axes) count *= static_cast<double>(x.dims[axis]);
  return count;
}

Tensor Times(Lowering& l, const Tensor& x, double factor) {
  return factor == 1 ? x : l.Combine("Multiply", x, l.Scalar(x.dtype, factor));
}

double HeadroomFor(const sdk::Value& bias, double factor) {
  // A quantised result is at most 255 steps, and its bias is of i32.
  if (!bias || bias.dtype() == TN_I32) return 1;
  // Beside the largest half, this much is within the rounding error.
  constexpr double kSmall = 64;
  const auto is_small = [&](double value) { return std::fabs(factor * value) <= kSmall; };
  return IsBakedIn(bias) && std::ranges::all_of(bias.ReadDoubles(), is_small) ? 1 : 2;
}

bool SuitsNorm(double epsilon) { return epsilon >= 0 && std::sqrt(epsilon) < kLargestHalf / 2; }

Norm ScaledNorm(Lowering& l, const Tensor& x, const Shape& axes, double weight, Epsilon epsilon) {
  const float least = KeepNonzero(static_cast<float>(std::sqrt(epsilon.value)));
  const Tensor peak = ReduceAxes(l, "ReduceMax", l.Map("Abs", x), axes);
  Norm norm;
  norm.unit = l.Map("Clamp", peak,
                    FloatAttribute("min", std::max(least, kLeastNormalHalf)) +
                        FloatAttribute("max", kLargestHalf));
  const Tensor scaled = l.Combine("Divide", x, norm.unit);
  norm.root = Times(l, ReduceAxes(l, "ReduceL2", scaled, axes), std::sqrt(weight));
  if (least == 0) return norm;
  const Tensor bound = l.Combine("Divide", l.Scalar(x.dtype, least), norm.unit);
  norm.root =
      epsilon.added ? Hypotenuse(l, norm.root, bound) : l.Combine("Maximum", norm.root, bound);
  return norm;
}

// The root of a sum may overflow. That of a mean cannot, and is often far below `unit`, by which
// small elements would underflow.
Tensor Normalize(Lowering& l, const Tensor& x, const Shape& axes, double weight, Epsilon epsilon) {
  // Along other axes than the last, the compiler often fails to spread this over its tiles.
  if (!axes.empty() && axes[0] != x.rank() - std::ssize(axes))
    return NormalizeTransposed(l, x, axes, weight, epsilon);
  const Norm norm = ScaledNorm(l, x, axes, weight, epsilon);
  if (weight < 1) return l.Combine("Divide", x, l.Combine("Multiply", norm.unit, norm.root));
  return l.Combine("Divide", l.Combine("Divide", x, norm.unit), norm.root);
}

Tensor Standardize(Lowering& l, const Tensor& x, int64_t rows, float epsilon) {
  const Shape dims = {1, rows, x.count() / rows};
  const std::string attributes = FloatAttribute("eps", epsilon) +
                                 BoolAttribute("normalize_variance", true) +
                                 Attribute("eps_mode", "INSIDE_SQRT");
  return l.Layer("MVN", {x.Reshaped(dims), l.Ints({2})}, dims, attributes).Reshaped(x.dims);
}

// A factor below 1 may be what brings the product into range, so the operands share it beforehand.
// They take it as powers of two, which round nothing.
Tensor ScaledProduct(Lowering& l, const Tensor& a, const Tensor& b, double factor,
                     const Shape& dims, bool transpose_a, bool transpose_b) {
  const int exponent = factor != 0 && std::fabs(factor) < 1 ? std::ilogb(factor) : 0;
  const Tensor left = Times(l, a, std::ldexp(1.0, exponent - exponent / 2));
  const Tensor right = Times(l, b, std::ldexp(1.0, exponent / 2));
  return Times(l, MatrixProduct(l, left, right, transpose_a, transpose_b).Reshaped(dims),
               std::ldexp(factor, -exponent));
}

}  // namespace tenon::level_zero
