// Ops whose every output element follows from one element of each input.
#include <cmath>
#include <numbers>

#include "plugins/reference/arithmetic.h"
#include "plugins/reference/copying.h"
#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"

namespace tenon::reference {
namespace {

template <typename T, typename Function>
void Map(const Call& call, Function function) {
  Vector<T> values = Read<T>(call.input(0));
  for (T& value : values) value = function(value);
  Write(call.output(), values);
}

// `function` is generic, and sees integers as Exact.
template <typename Function>
void MapNumbers(const Call& call, Function function) {
  IsFloat(call.input(0)) ? Map<double>(call, function) : Map<Exact>(call, function);
}

template <double (*kFunction)(double)>
void Unary(const Call& call) {
  Map<double>(call, kFunction);
}

template <double (*kFunction)(double x, double alpha)>
void WithAlpha(const Call& call) {
  const double alpha = call.attributes().Float("alpha");
  Map<double>(call, [alpha](double x) { return kFunction(x, alpha); });
}

// Broadcasts the inputs and combines them from the left.
template <typename T>
Vector<T> Combined(const Call& call, T (*function)(T, T)) {
  const Dims dims = call.output().dims();
  Vector<T> values = ReadBroadcast<T>(call.input(0), dims);
  for (size_t input = 1; input < call.num_inputs(); ++input) {
    const Vector<T> other = ReadBroadcast<T>(call.input(input), dims);
    for (size_t i = 0; i < values.size(); ++i) values[i] = function(values[i], other[i]);
  }
  return values;
}

void CombineInts(const Call& call, Exact (*function)(Exact, Exact)) {
  Write(call.output(), Combined(call, function));
}

void Combine(const Call& call, double (*on_floats)(double, double),
             Exact (*on_ints)(Exact, Exact)) {
  if (IsFloat(call.input(0))) {
    Write(call.output(), Combined(call, on_floats));
  } else {
    CombineInts(call, on_ints);
  }
}

// `kFunction` is a generic lambda.
template <auto kFunction>
void Binary(const Call& call) {
  Combine(
      call, [](double a, double b) -> double { return kFunction(a, b); },
      [](Exact a, Exact b) -> Exact { return kFunction(a, b); });
}

constexpr auto kAdd = [](auto a, auto b) { return a + b; };
constexpr auto kSubtract = [](auto a, auto b) { return a - b; };
constexpr auto kMultiply = [](auto a, auto b) { return Multiply(a, b); };
constexpr auto kDivide = [](auto a, auto b) { return Divide(a, b); };
constexpr auto kMax = [](auto a, auto b) { return Max(a, b); };
constexpr auto kMin = [](auto a, auto b) { return Min(a, b); };
constexpr auto kPRelu = [](auto x, auto slope) { return x < 0 ? Multiply(x, slope) : x; };
constexpr auto kEqual = [](auto a, auto b) { return a == b; };
constexpr auto kLess = [](auto a, auto b) { return a < b; };
constexpr auto kLessOrEqual = [](auto a, auto b) { return a <= b; };
constexpr auto kGreater = [](auto a, auto b) { return a > b; };
constexpr auto kGreaterOrEqual = [](auto a, auto b) { return a >= b; };

void And(const Call& call) {
  CombineInts(call, [](Exact a, Exact b) { return a & b; });
}
void Or(const Call& call) {
  CombineInts(call, [](Exact a, Exact b) { return a | b; });
}
void Xor(const Call& call) {
  CombineInts(call, [](Exact a, Exact b) { return a ^ b; });
}
void Not(const Call& call) {
  Map<Exact>(call, [](Exact x) { return x == 0; });
}
void BitwiseNot(const Call& call) {
  Map<Exact>(call, [](Exact x) { return ~x; });
}
void BitShift(const Call& call) {
  if (call.attributes().String("direction") == "LEFT") {
    CombineInts(call, [](Exact a, Exact b) { return b < 64 ? Multiply(a, Exact{1} << b) : 0; });
  } else {
    CombineInts(call, [](Exact a, Exact b) { return b < 64 ? a >> b : 0; });
  }
}

double Remainder(double a, double b) { return std::fmod(a, b); }
Exact Remainder(Exact a, Exact b) { return a - Divide(a, b) * b; }
// The remainder that has the sign of the divisor.
template <typename T>
T Modulo(T a, T b) {
  const T remainder = Remainder(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}
void Mod(const Call& call) {
  if (call.attributes().Int("fmod") != 0) {
    Combine(call, Remainder, Remainder);
  } else {
    Combine(call, Modulo<double>, Modulo<Exact>);
  }
}

Exact IntegerPower(Exact base, Exact exponent) {
  if (exponent < 0 && Abs(base) != 1) return Divide(Exact{1}, base);
  Exact power = 1;
  for (exponent = Abs(exponent); exponent > 0; exponent /= 2, base = Multiply(base, base)) {
    if (exponent % 2 != 0) power = Multiply(power, base);
  }
  return power;
}
void Pow(const Call& call) {
  if (IsFloat(call.input(0)) || IsFloat(call.input(1))) {
    Write(call.output(), Combined<double>(call, std::pow));
  } else {
    CombineInts(call, IntegerPower);
  }
}

void Mean(const Call& call) {
  Floats values = Combined<double>(call, kAdd);
  for (double& value : values) value /= static_cast<double>(call.num_inputs());
  Write(call.output(), values);
}

void Equal(const Call& call) {
  const Arg a = call.input(0);
  const Arg b = call.input(1);
  if (a.dtype() != TN_STRING) return Binary<kEqual>(call);
  const Ints in_a = BroadcastOffsets(a.dims(), call.output().dims());
  const Ints in_b = BroadcastOffsets(b.dims(), call.output().dims());
  for (size_t i = 0; i < in_a.size(); ++i) {
    call.output().data<bool>()[i] =
        ToStringView(a.data<tn_string>()[in_a[i]]) == ToStringView(b.data<tn_string>()[in_b[i]]);
  }
}

void Where(const Call& call) {
  const Arg y = call.output();
  const Ints condition = ReadBroadcast<int64_t>(call.input(0), y.dims());
  for (const bool side : {true, false}) {
    const Arg from = call.input(side ? 1 : 2);
    const Ints offsets = BroadcastOffsets(from.dims(), y.dims());
    for (int64_t i = 0; i < std::ssize(offsets); ++i) {
      if ((condition[i] != 0) == side) CopyElements(from.data(), offsets[i], y, i);
    }
  }
}

template <typename T>
void ClipAs(const Call& call) {
  const Vector<T> low = Read<T>(call.input(1));
  const Vector<T> high = Read<T>(call.input(2));
  Map<T>(call, [&](T x) {
    const T raised = low.empty() ? x : Max(x, low[0]);
    return high.empty() ? raised : Min(raised, high[0]);
  });
}
void Clip(const Call& call) { IsFloat(call.input(0)) ? ClipAs<double>(call) : ClipAs<Exact>(call); }

void AbsoluteValue(const Call& call) {
  MapNumbers(call, [](auto x) { return Abs(x); });
}
void Neg(const Call& call) {
  MapNumbers(call, [](auto x) { return -x; });
}
void Relu(const Call& call) {
  MapNumbers(call, [](auto x) { return Max<decltype(x)>(x, 0); });
}
void Sign(const Call& call) {
  MapNumbers(call, [](auto x) -> decltype(x) { return IsNan(x) ? x : (x > 0) - (x < 0); });
}

void Shrink(const Call& call) {
  const double lambda = call.attributes().Float("lambd");
  const double bias = call.attributes().Float("bias");
  const auto shrink = [lambda](auto x, decltype(x) by) -> decltype(x) {
    if (static_cast<double>(x) < -lambda) return x + by;
    return static_cast<double>(x) > lambda ? x - by : 0;
  };
  if (!IsFloat(call.input(0)) && bias == std::trunc(bias) && std::fabs(bias) < 0x1p64) {
    Map<Exact>(call, [&](Exact x) { return shrink(x, static_cast<Exact>(bias)); });
  } else {
    Map<double>(call, [&](double x) { return shrink(x, bias); });
  }
}

void IsInf(const Call& call) {
  const bool positive = call.attributes().Int("detect_positive") != 0;
  const bool negative = call.attributes().Int("detect_negative") != 0;
  Map<double>(call, [=](double x) { return std::isinf(x) && (x > 0 ? positive : negative); });
}

double NanFlag(double x) { return std::isnan(x) ? 1 : 0; }
double Reciprocal(double x) { return 1 / x; }
double Mish(double x) { return x * std::tanh(Softplus(x)); }
double HardSwish(double x) { return x * HardSigmoid(x, 1.0 / 6, 0.5); }
double Celu(double x, double alpha) {
  return Max(x, 0.0) + Min(alpha * std::expm1(x / alpha), 0.0);
}
double Swish(double x, double alpha) { return x * Sigmoid(alpha * x); }

// Written with erfc and the sigmoid, since 1 + erf and 1 + tanh cancel for negative x.
double ExactGelu(double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }
double TanhGelu(double x) {
  return x * Sigmoid(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));
}
void Gelu(const Call& call) {
  Map<double>(call, call.attributes().String("approximate") == "tanh" ? TanhGelu : ExactGelu);
}

template <typename Activation>
void Gated(const Call& call, Activation activation) {
  Floats values = ReadFloats(call.input(0));
  const Floats factors = ReadFloats(call.input(1));
  for (size_t i = 0; i < values.size(); ++i) values[i] = activation(values[i]) * factors[i];
  Write(call.output(), values);
}
void GeGlu(const Call& call) {
  Gated(call, call.attributes().String("approximate") == "tanh" ? TanhGelu : ExactGelu);
}
void SwiGlu(const Call& call) {
  const double alpha = call.attributes().Float("alpha");
  Gated(call, [alpha](double x) { return Swish(x, alpha); });
}

void Selu(const Call& call) {
  const double alpha = call.attributes().Float("alpha");
  const double gamma = call.attributes().Float("gamma");
  Map<double>(call, [=](double x) { return gamma * Elu(x, alpha); });
}

void HardSigmoidKernel(const Call& call) {
  const double alpha = call.attributes().Float("alpha");
  const double beta = call.attributes().Float("beta");
  Map<double>(call, [=](double x) { return HardSigmoid(x, alpha, beta); });
}

constexpr DTypeSet kBool = DTypes(TN_BOOL);

constexpr Kernel kKernels[] = {
    {"Abs", kNumbers, AbsoluteValue},
    {"Acos", kFloats, Unary<std::acos>},
    {"Acosh", kFloats, Unary<std::acosh>},
    {"Add", kNumbers, Binary<kAdd>},
    {"And", kBool, And},
    {"Asin", kFloats, Unary<std::asin>},
    {"Asinh", kFloats, Unary<std::asinh>},
    {"Atan", kFloats, Unary<std::atan>},
    {"Atanh", kFloats, Unary<std::atanh>},
    {"BitShift", kUnsignedInts, BitShift},
    {"BitwiseAnd", kInts, And},
    {"BitwiseNot", kInts, BitwiseNot},
    {"BitwiseOr", kInts, Or},
    {"BitwiseXor", kInts, Xor},
    {"Ceil", kFloats, Unary<std::ceil>},
    {"Celu", kFloats, WithAlpha<Celu>},
    {"Clip", kNumbers, Clip},
    {"Cos", kFloats, Unary<std::cos>},
    {"Cosh", kFloats, Unary<std::cosh>},
    {"Div", kNumbers, Binary<kDivide>},
    {"Elu", kFloats, WithAlpha<Elu>},
    {"Equal", kNumbersAndBool | DTypes(TN_STRING), Equal},
    {"Erf", kFloats, Unary<std::erf>},
    {"Exp", kFloats, Unary<std::exp>},
    {"Expm1", kFloats, Unary<std::expm1>},
    {"Floor", kFloats, Unary<std::floor>},
    {"GeGLU", kFloats, GeGlu},
    {"Gelu", kFloats, Gelu},
    {"Greater", kNumbers, Binary<kGreater>},
    {"GreaterOrEqual", kNumbers, Binary<kGreaterOrEqual>},
    {"HardSigmoid", kFloats, HardSigmoidKernel},
    {"HardSwish", kFloats, Unary<HardSwish>},
    {"IsInf", kFloats | kTinyFloats, IsInf},
    {"IsNaN", kFloats | kTinyFloats, Unary<NanFlag>},
    {"LeakyRelu", kFloats, WithAlpha<LeakyRelu>},
    {"Less", kNumbers, Binary<kLess>},
    {"LessOrEqual", kNumbers, Binary<kLessOrEqual>},
    {"Log", kFloats, Unary<std::log>},
    {"Log1p", kFloats, Unary<std::log1p>},
    {"Max", kNumbers, Binary<kMax>},
    {"Mean", kFloats, Mean},
    {"Min", kNumbers, Binary<kMin>},
    {"Mish", kFloats, Unary<Mish>},
    {"Mod", kNumbers, Mod},
    {"Mul", kNumbers, Binary<kMultiply>},
    {"Neg", kFloats | kSignedInts, Neg},
    {"Not", kBool, Not},
    {"Or", kBool, Or},
    {"PRelu", kNumbers, Binary<kPRelu>},
    {"Pow", kNumbers, Pow},
    {"Reciprocal", kFloats, Unary<Reciprocal>},
    {"Relu", kFloats | kSignedInts, Relu},
    {"Round", kFloats, Unary<std::nearbyint>},
    {"Selu", kFloats, Selu},
    {"Shrink", kNumbers, Shrink},
    {"Sigmoid", kFloats, Unary<Sigmoid>},
    {"Sign", kNumbers, Sign},
    {"Sin", kFloats, Unary<std::sin>},
    {"Sinh", kFloats, Unary<std::sinh>},
    {"Softplus", kFloats, Unary<Softplus>},
    {"Softsign", kFloats, Unary<Softsign>},
    {"Sqrt", kFloats, Unary<std::sqrt>},
    {"Sub", kNumbers, Binary<kSubtract>},
    {"Sum", kFloats, Binary<kAdd>},
    {"SwiGLU", kFloats, SwiGlu},
    {"Swish", kFloats, WithAlpha<Swish>},
    {"Tan", kFloats, Unary<std::tan>},
    {"Tanh", kFloats, Unary<std::tanh>},
    {"ThresholdedRelu", kFloats, WithAlpha<ThresholdedRelu>},
    {"Where", kAllDTypes, Where},
    {"Xor", kBool, Xor},
};

}  // namespace

Family ElementwiseKernels() { return kKernels; }

}  // namespace tenon::reference
