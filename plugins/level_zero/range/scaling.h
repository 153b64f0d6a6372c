// Norms and products, as layers whose results stay in half precision's range whenever the inputs
// and the final result do. Rules and formulas share them.
#ifndef TENON_PLUGINS_LEVEL_ZERO_RANGE_SCALING_H_
#define TENON_PLUGINS_LEVEL_ZERO_RANGE_SCALING_H_

#include "shapes.h"

// The layer types that ScaledNorm and Normalize add.
#define TENON_NORM_LAYERS "Abs Clamp Concat Divide Maximum Multiply ReduceL2 ReduceMax Transpose"

namespace tenon::level_zero {

// The axes that a reduction node reduces.
Shape ReducedAxesOf(const sdk::Node& reduction);
// How many elements lie along these axes together.
double CountAlong(const Tensor& x, const Shape& axes);

// Adds no layer for a factor of 1.
Tensor Times(Lowering& l, const Tensor& x, double factor);

// A product whose sum with a bias fits may itself be twice the largest half. This gives what to
// divide both by until they are added: 2, or 1 if `factor` times `bias` is known to be small.
double HeadroomFor(const sdk::Value& bias, double factor = 1);

// What keeps a number from 0: an addition, or else a lower bound.
struct Epsilon {
  double value = 0;
  bool added = true;
};

// Whether ScaledNorm takes this epsilon.
bool SuitsNorm(double epsilon);

// sqrt(weight * sum(x * x) + epsilon), as the product of `unit` and `root`. Squares overflow from
// 256 on, so `x` is first divided by `unit`, which is its largest element.
struct Norm {
  Tensor unit;
  Tensor root;
};
Norm ScaledNorm(Lowering& l, const Tensor& x, const Shape& axes, double weight, Epsilon epsilon);

// `x` over that norm.
Tensor Normalize(Lowering& l, const Tensor& x, const Shape& axes, double weight, Epsilon epsilon);

// Gives each of the `rows` equal parts of `x` mean 0 and variance 1, with the layer MVN.
Tensor Standardize(Lowering& l, const Tensor& x, int64_t rows, float epsilon);

// factor * MatMul(a, b), with the layers MatMul and Multiply.
Tensor ScaledProduct(Lowering& l, const Tensor& a, const Tensor& b, double factor,
                     const Shape& dims, bool transpose_a = false, bool transpose_b = false);

}  // namespace tenon::level_zero

#endif  // TENON_PLUGINS_LEVEL_ZERO_RANGE_SCALING_H_
