// Ops that work on each element by itself.

#include <algorithm>
#include <cmath>

#include "lowering.h"
#include "range/scaling.h"

namespace tenon::level_zero {
namespace {

constexpr DTypeSet kBool = DTypes(TN_BOOL);

// One layer, which takes the node's inputs as they are.
Tensor Direct(Lowering& l) {
  std::vector<Tensor> inputs;
  for (size_t i = 0; i < l.node().num_inputs(); ++i) inputs.push_back(l.input(i));
  return Elementwise(l, l.first_layer_type(), inputs, l.output_dtype());
}

// An operand of a comparison. A constant outside half precision's range becomes the next half above
// it, or else below it, and so compares with every half as it did before.
Tensor Comparand(Lowering& l, size_t i, bool round_up) {
  const double value = KnownScalar(l.node().input(i)).value_or(0);
  const DType dtype = l.node().input(i).dtype();
  const Shape dims(l.node().input(i).rank(), 1);
  if (OverflowsHalf(value) && round_up == (value > 0)) {
    return l.Scalar(dtype, value * INFINITY).Reshaped(dims);
  }
  if (!UnderflowsHalf(value)) return l.input(i);
  const double steps = value / kLeastHalf;
  return l.Scalar(dtype, (round_up ? std::ceil(steps) : std::floor(steps)) * kLeastHalf)
      .Reshaped(dims);
}

Tensor Compare(Lowering& l) {
  const size_t lower = l.node().op().starts_with("Less") ? 0 : 1;
  const bool strict = l.first_layer_type() == "Less";
  return Elementwise(l, l.first_layer_type(),
                     {Comparand(l, lower, !strict), Comparand(l, 1 - lower, strict)}, TN_BOOL);
}

// The compiler selects only between numbers.
Tensor Where(Lowering& l) {
  if (l.output_dtype() != TN_BOOL) return Direct(l);
  const Tensor condition = l.input(0);
  const Tensor first = l.Combine("LogicalAnd", condition, l.input(1));
  const Tensor otherwise = l.Map("LogicalNot", condition);
  return l.Combine("LogicalOr", first, l.Combine("LogicalAnd", otherwise, l.input(2)));
}

// The factor of an attention mask is far outside half precision's range. It is applied in steps,
// each of which saturates, so that 0 stays 0 and a product that fits is right.
Tensor Multiply(Lowering& l) {
  const std::optional<Scaling> scaling = ScalingOf(l.node());
  if (!scaling || !OverflowsHalf(scaling->factor)) return Direct(l);
  constexpr double kStep = 0x1p15;
  const auto saturated = [&](const Tensor& x) {
    return l.Map("Clamp", x,
                 FloatAttribute("min", -kLargestHalf) + FloatAttribute("max", kLargestHalf));
  };
  Tensor x = l.Get(scaling->value);
  // This much already takes the least half past the largest.
  constexpr double kEnough = 0x1p40;
  double rest = std::clamp(scaling->factor, -kEnough, kEnough);
  while (OverflowsHalf(rest)) {
    x = saturated(Times(l, x, kStep));
    rest /= kStep;
  }
  return saturated(Times(l, x, rest));
}

Tensor Negate(Lowering& l) { return Times(l, l.input(0), -1); }

// With fewer than four axes, the compiler fails on this for some shapes.
Tensor SubtractFromConstant(Lowering& l, const Tensor& constant, const Tensor& x) {
  Shape dims = x.dims;
  if (constant.count() > 1 && x.rank() < kNpuRank)
    dims.insert(dims.begin(), kNpuRank - x.rank(), 1);
  return l.Combine("Subtract", constant, x.Reshaped(dims));
}

Tensor Sub(Lowering& l) {
  return IsBakedIn(l.node().input(0)) ? SubtractFromConstant(l, l.input(0), l.input(1)) : Direct(l);
}

Tensor Add(Lowering& l) {
  for (const size_t i : {0, 1}) {
    const sdk::Node source = l.node().input(i).producer();
    if (source.op() == "Neg" && IsBakedIn(l.node().input(1 - i)))
      return SubtractFromConstant(l, l.input(1 - i), l.Get(source.input(0)));
  }
  return Direct(l);
}

Tensor Fold(Lowering& l) {
  Tensor result = l.input(0);
  for (size_t i = 1; i < l.node().num_inputs(); ++i) {
    result = l.Combine(l.first_layer_type(), result, l.input(i));
  }
  return result;
}

Tensor AttributeScalar(Lowering& l, std::string_view name) {
  return l.Scalar(l.output_dtype(), l.attributes().Float(name));
}

Tensor AttributeVector(Lowering& l, std::string_view name) {
  return AttributeScalar(l, name).Reshaped({1});
}

Tensor Round(Lowering& l) { return l.Map("Round", l.input(0), Attribute("mode", "half_to_even")); }

Tensor Elu(Lowering& l) {
  return l.Map("Elu", l.input(0), FloatAttribute("alpha", l.attributes().Float("alpha")));
}

Tensor Selu(Lowering& l) {
  return Elementwise(l, "Selu", {l.input(0)}, 0, "",
                     {AttributeVector(l, "alpha"), AttributeVector(l, "gamma")});
}

Tensor HardSigmoid(Lowering& l) {
  return Elementwise(l, "HardSigmoid", {l.input(0)}, 0, "",
                     {AttributeScalar(l, "alpha"), AttributeScalar(l, "beta")});
}

Tensor Swish(Lowering& l) {
  return Elementwise(l, "Swish", {l.input(0)}, 0, "", {AttributeScalar(l, "alpha")});
}

Tensor Gelu(Lowering& l) {
  const bool tanh = l.attributes().String("approximate") == "tanh";
  return l.Map("Gelu", l.input(0), Attribute("approximation_mode", tanh ? "TANH" : "ERF"));
}

// The compiler takes one slope, or one for each channel of an image.
Tensor Rectify(Lowering& l, const Tensor& slope) {
  const Tensor x = l.input(0);
  if (slope.count() == 1)
    return Elementwise(l, "PReLU", {x.rank() == 0 ? x.Reshaped({1}) : x}, 0, "",
                       {slope.Reshaped({1})});
  const auto varying = std::ranges::find(slope.dims, slope.count());
  if (varying == slope.dims.end()) {
    const Tensor is_negative = l.Combine("Less", x, l.Scalar(x.dtype, 0), TN_BOOL);
    return Elementwise(l, "Select", {is_negative, l.Combine("Multiply", x, slope), x});
  }
  Shape image = AroundAxis(x, x.rank() - (slope.dims.end() - varying)).dims;
  image.push_back(1);
  return l.Layer("PReLU", {x.Reshaped(image), slope.Reshaped({1, image[1], 1, 1})}, image);
}

Tensor PRelu(Lowering& l) { return Rectify(l, l.input(1)); }

Tensor LeakyRelu(Lowering& l) { return Rectify(l, AttributeScalar(l, "alpha")); }

Tensor Clip(Lowering& l) {
  const auto bound = [&](size_t i) {
    return KeepNonzero(static_cast<float>(KnownScalar(l.node().input(i)).value_or(NAN)));
  };
  Tensor x = l.input(0);
  // The compiler folds a Clamp into the layer before it.
  if (bound(1) >= -kLargestHalf && bound(1) < bound(2) && bound(2) <= kLargestHalf) {
    return l.Map("Clamp", x, FloatAttribute("min", bound(1)) + FloatAttribute("max", bound(2)));
  }
  if (l.node().input(1)) x = l.Combine("Maximum", x, l.input(1));
  if (l.node().input(2)) x = l.Combine("Minimum", x, l.input(2));
  return x;
}

void AcceptPow(const sdk::Node& node) {
  const sdk::Value exponent = node.input(1);
  if (Contains(kReals, exponent.dtype())) return;
  // Half precision has every integer up to this, and so keeps the sign of a negative base's power.
  constexpr double kLargestExact = 2048;
  const auto value = exponent.is_constant() ? exponent.ReadScalar() : std::nullopt;
  if (!value || std::fabs(*value) > kLargestExact) {
    sdk::Decline("its exponent is " + std::string(DTypeName(exponent.dtype())) +
                 ", which may not fit half precision");
  }
}

Tensor Pow(Lowering& l) {
  const sdk::Value exponent = l.node().input(1);
  const DType dtype = l.output_dtype();
  return l.Combine("Power", l.input(0),
                   Contains(kReals, exponent.dtype()) ? l.Convert(l.input(1), dtype)
                                                      : l.Scalar(dtype, *exponent.ReadScalar()));
}

// A cast of wide integers to f32 is accepted only to be handed back, together with its readers.
void AcceptCast(const sdk::Node& node) {
  const DType from = node.input(0).dtype();
  const DType to = node.output().dtype();
  if (from == TN_I64 && to != TN_F32) sdk::Decline("the NPU's compiler would narrow i64");
  if (Contains(kReals | kBool, to) || from == to || from == TN_BOOL) return;
  if (Contains(kReals, from))
    sdk::Decline("half precision would change the integers that it gives");
  if (to != TN_I32) sdk::Decline("the NPU does not wrap integers that it narrows");
}

Tensor Cast(Lowering& l) {
  const Tensor x = l.input(0);
  if (l.output_dtype() != TN_BOOL || x.dtype == TN_BOOL) return l.Convert(x, l.output_dtype());
  return l.Combine("NotEqual", l.Convert(x, TN_F32), l.Scalar(TN_F32, 0), TN_BOOL);
}

constexpr Rule kRules[] = {
    {"Abs", kReals, "Abs", Direct},
    {"Acos", kReals, "Acos", Direct},
    {"Acosh", kReals, "Acosh", Direct},
    {"Add", kReals, "Add Subtract", Add},
    {"And", kBool, "LogicalAnd", Direct},
    {"Asin", kReals, "Asin", Direct},
    {"Asinh", kReals, "Asinh", Direct},
    {"Atan", kReals, "Atan", Direct},
    {"Atanh", kReals, "Atanh", Direct},
    {"Cast", kStored | kWideInts, "NotEqual", Cast, AcceptCast},
    {"Ceil", kReals, "Ceiling", Direct},
    {"Clip", kReals, "Clamp Maximum Minimum", Clip},
    {"Cos", kReals, "Cos", Direct},
    {"Cosh", kReals, "Cosh", Direct},
    {"Div", kReals, "Divide", Direct},
    {"Elu", kReals, "Elu", Elu},
    {"Equal", kReals, "Equal", Direct},
    {"Erf", kReals, "Erf", Direct},
    {"Exp", kReals, "Exp", Direct},
    {"Floor", kReals, "Floor", Direct},
    {"Gelu", kReals, "Gelu", Gelu},
    {"Greater", kReals, "Less", Compare},
    {"GreaterOrEqual", kReals, "LessEqual", Compare},
    {"HardSigmoid", kReals, "HardSigmoid", HardSigmoid},
    {"HardSwish", kReals, "HSwish", Direct},
    {"LeakyRelu", kReals, "PReLU", LeakyRelu},
    {"Less", kReals, "Less", Compare},
    {"LessOrEqual", kReals, "LessEqual", Compare},
    {"Log", kReals, "Log", Direct},
    {"Max", kReals, "Maximum", Fold},
    {"Min", kReals, "Minimum", Fold},
    {"Mish", kReals, "Mish", Direct},
    {"Mul", kReals, "Multiply Clamp", Multiply},
    {"Neg", kReals, "Multiply", Negate},
    {"Not", kBool, "LogicalNot", Direct},
    {"Or", kBool, "LogicalOr", Direct},
    {"PRelu", kReals, "PReLU Less Multiply Select", PRelu},
    {"Pow", kReals, "Power", Pow, AcceptPow},
    {"Relu", kReals, "ReLU", Direct},
    {"Round", kReals, "Round", Round},
    {"Selu", kReals, "Selu", Selu},
    {"Sigmoid", kReals, "Sigmoid", Direct},
    {"Sign", kReals, "Sign", Direct},
    {"Sin", kReals, "Sin", Direct},
    {"Sinh", kReals, "Sinh", Direct},
    {"Softplus", kReals, "SoftPlus", Direct},
    {"Sqrt", kReals, "Sqrt", Direct},
    {"Sub", kReals, "Subtract", Sub},
    {"Swish", kReals, "Swish", Swish},
    {"Tan", kReals, "Tan", Direct},
    {"Tanh", kReals, "Tanh", Direct},
    {"Where", kReals | kBool, "Select LogicalAnd LogicalNot LogicalOr", Where},
    {"Xor", kBool, "LogicalXor", Direct},
};

}  // namespace

std::span<const Rule> ElementwiseRules() { return kRules; }

}  // namespace tenon::level_zero
