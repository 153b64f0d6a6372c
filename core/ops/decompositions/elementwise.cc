// Decompositions of the ops that work element by element, quantisation among them.
#include <bit>

#include "core/ops/decompositions/table.h"
#include "tenon/elements.hpp"

namespace tenon::core {
namespace {

// Runs `step` for each input after the first, with `y` the result so far and `x` that input.
void Fold(Expansion& e, std::string_view step) {
  for (size_t i = 0; i < e.context().operands().size(); ++i) {
    e.SetInput(i == 0 ? "y" : "x", i);
    if (i > 0) e.Run(step);
  }
}

Status Extreme(Expansion& e) {
  const InferContext& c = e.context();
  Fold(e, Cat("y = Where(", c.node().op->name == "Max" ? "Less(y, x)" : "Less(x, y)", ", x, ",
              Contains(kFloats, c.dtype(0)) ? "Where(Equal(x, x), y, x))" : "y)"));
  return Ok();
}

Status Sum(Expansion& e) {
  const InferContext& c = e.context();
  const size_t count = c.operands().size();
  const bool mean = c.node().op->name == "Mean";
  const DType wide = c.dtype(0) == TN_F64 ? TN_F64 : mean || count > 2 ? TN_F32 : c.dtype(0);
  // Terms are first divided by a power of two, so that no partial sum overflows.
  const size_t room = mean || count > 2 ? std::bit_ceil(count) : 1;
  for (size_t i = 0; i < count; ++i) {
    e.SetInput("x", i);
    e.Run(room > 1 ? "x = Cast<to = $0>(x) / $1" : "x = Cast<to = $0>(x)", wide, room);
    e.Run(i == 0 ? "y = x" : "y = y + x");
  }
  if (room > 1) e.Run("y = y / ($0.0 / $1)", mean ? count : 1, room);
  e.Run("y = Cast<to = $0>(y)", c.dtype(0));
  return Ok();
}

Status Clip(Expansion& e) {
  e.Run("y = x");
  if (e.context().has(1)) e.Run("bound = Reshape(min, [])  y = Where(Less(y, bound), bound, y)");
  if (e.context().has(2)) e.Run("bound = Reshape(max, [])  y = Where(Less(bound, y), bound, y)");
  return Ok();
}

Status WidenIntegers(Expansion& e) {
  if (Contains(kInts, e.context().dtype(0))) e.Run("x = Cast<to = f64>(x)");
  return Ok();
}

Status BitShift(Expansion& e) {
  const DType dtype = e.context().dtype(0);
  const int width = DTypeBits(dtype);
  TN_ASSIGN_OR_RETURN(Tensor powers, Tensor::Create(dtype, Dims{width}));
  for (int i = 0; i < width; ++i) StoreBits(dtype, powers.mutable_data(), i, uint64_t{1} << i);
  e.SetConstant("powers", std::move(powers));
  e.Run("fits = Less(b, $0)  y = Where(fits, a $1 powers[Cast<to = i32>(Where(fits, b, 0))], 0)",
        width, e.context().String("direction") == "LEFT" ? "*" : "/");
  return Ok();
}

// Makes `name`, a scale or a zero point, broadcast over `x`.
Status SpreadOverAxis(Expansion& e, std::string_view name) {
  const InferContext& c = e.context();
  const int axis = AxisOf(c);
  const bool one = c.rank(1) <= 1 && c.type(1).count() == 1;
  if (one || axis < 0 || axis >= c.rank(0)) {
    e.Run("$0 = Reshape($0, [])", name);
  } else if (c.Int("block_size") == 0) {
    e.Run("$0 = $1", name, Upright(name, c.rank(0) - 1 - axis));
  } else {
    TN_REQUIRE(c.rank(1) == c.rank(0), "the length of ", c.Show(1), " is not known");
    e.Run("$0 = Gather<axis = $1>($0, Range(0, Shape(x)[$1], 1) / @block_size)", name, axis);
  }
  return Ok();
}

// Gives `zero_point` as f32.
Status SpreadQuantization(Expansion& e) {
  TN_RETURN_IF_ERROR(SpreadOverAxis(e, "scale"));
  if (!e.context().has(2)) return Ok();
  e.Run("zero_point = Cast<to = f32>(zero_point)");
  return SpreadOverAxis(e, "zero_point");
}

Status Quantize(Expansion& e) {
  const InferContext& c = e.context();
  const DType to = c.outputs()[0].dtype();
  int64_t precision = c.Int("precision");
  if (precision == 0) precision = Contains(kFloats, c.dtype(1)) ? c.dtype(1) : TN_F32;
  e.Run("scale = Cast<to = $0>(scale)", precision);
  TN_RETURN_IF_ERROR(SpreadQuantization(e));
  e.Run("y = Cast<to = $0>(x) / scale", precision);
  if (!Contains(kTinyFloats, to)) e.Run("y = Round(y)");
  e.Run("y = Cast<to = f32>(y)");
  if (c.has(2)) e.Run("y = y + zero_point");
  if (!Contains(kTinyFloats, to)) {
    const int64_t values = int64_t{1} << DTypeBits(to);
    const int64_t least = Contains(kSignedInts | DTypes(TN_I4, TN_I2), to) ? -values / 2 : 0;
    e.Run("y = Clip(y, $0, $1)", least, least + values - 1);
  }
  e.Run("y = Cast<to = $0, saturate = @saturate>(y)", to);
  return Ok();
}

Status Dequantize(Expansion& e) {
  TN_RETURN_IF_ERROR(SpreadQuantization(e));
  e.Run("y = Cast<to = f32>(x)");
  e.Run(e.context().has(2) ? "y = (y - zero_point) * scale" : "y = y * scale");
  return Ok();
}

// log(1 + v) and exp(v) - 1, which keep their precision near 0. Dividing by what the rounded sum
// really added makes up for that rounding.
#define TN_LOG1P \
  "u = 1 + v  "  \
  "log1p = Where(Equal(u, 1), v, Log(u) * Where(Less(v, 1), v / (u - 1), 1))  "
#define TN_EXPM1 "expm1 = Tanh(v * 0.5) * (Exp(v) + 1)  "

constexpr DecompositionRow kRows[] = {
    {"Abs", 0, "y = Where(Less(0, x), x, 0 - x)"},
    {"Neg", 0, "y = x * -1"},
    {"Sign", 0, "y = Where(Less(0, x), 1, Where(Less(x, 0), -1, x))"},
    {"Ceil", 0, "y = Floor(x * -1) * -1"},
    {"Round", kWiden,
     "below = Floor(x)  rest = x - below  odd = below - 2 * Floor(below * 0.5)"
     "  y = below + Where(Equal(rest, 0.5), odd, CastLike(Less(0.5, rest), x))"},
    {"Reciprocal", 0, "y = 1 / x"},
    {"Tan", kWiden, "y = Sin(x) / Cos(x)"},
    // From a first guess on [0, 1], each step adds the tangent of the error, and so cubes it.
    {"Atan", kWiden,
     "a = Abs(x)  steep = Less(1, a)  t = Where(steep, 1 / a, a)  r = t / (1 + 0.28 * t * t)"
     "  s = Sin(r)  c = Cos(r)  r = r + (t * c - s) / (c + t * s)"
     "  s = Sin(r)  c = Cos(r)  r = r + (t * c - s) / (c + t * s)"
     "  y = Sign(x) * Where(steep, 1.5707963267948966 - r, r)"},
    {"Asin", kWiden, "y = Atan(x / Sqrt((1 - x) * (1 + x)))"},
    {"Acos", kWiden, "y = 2 * Atan(Sqrt((1 - x) / (1 + x)))"},
    {"Sinh", kWiden, "y = Tanh(x) * Cosh(x)"},
    {"Cosh", kWiden, "root = Exp(Abs(x) * 0.5)  y = 0.5 * root * root + 0.5 / (root * root)"},
    // Past 2 the largest term is taken out of the logarithm, since its square could overflow.
    {"Asinh", kWiden,
     "a = Abs(x)  r = 1 / a  large = Less(2, a)"
     "  v = Where(large, Sqrt(1 + r * r), a + a * a / (1 + Sqrt(1 + a * a)))  " TN_LOG1P
     "y = Sign(x) * (log1p + Where(large, Log(a), 0))"},
    {"Acosh", kWiden,
     "r = 1 / x  large = Less(2, x)"
     "  v = Where(large, Sqrt(1 - r * r), x - 1 + Sqrt(x - 1) * Sqrt(x + 1))  " TN_LOG1P
     "y = log1p + Where(large, Log(x), 0)"},
    {"Atanh", kWiden, "a = Abs(x)  v = 2 * a / (1 - a)  " TN_LOG1P "y = Sign(x) * 0.5 * log1p"},
    {"IsNaN", kWiden, "y = Not(Equal(x, x))"},
    {"IsInf", kWiden,
     "y = Or(And(Equal(x, inf), @detect_positive), And(Equal(x, -inf), @detect_negative))"},

    {"Relu", 0, "y = Where(Less(x, 0), 0, x)"},
    {"LeakyRelu", kWiden, "y = Where(Less(x, 0), x * @alpha, x)"},
    {"PRelu", 0, "y = Where(Less(x, 0), x * slope, x)"},
    {"ThresholdedRelu", kWiden, "y = Where(Less(@alpha, x), x, 0)"},
    {"Elu", kWiden, "v = x  " TN_EXPM1 "y = Where(Less(x, 0), @alpha * expm1, x)"},
    {"Celu", 0, "v = x / @alpha  " TN_EXPM1 "y = Where(Less(x, 0), @alpha * expm1, x)"},
    {"Selu", kWiden, "y = @gamma * Elu<alpha = @alpha>(x)"},
    {"Gelu", kWiden, "y = 0.5 * x * (1 + curve)",
     [](Expansion& e) {
       e.Run(e.context().String("approximate") == "tanh"
                 ? "curve = Tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))"
                 : "curve = Erf(x * 0.7071067811865476)");
       return Ok();
     },
     "Add Erf Mul Tanh"},
    {"Sigmoid", kWiden, "y = 1 / (1 + Exp(0 - x))"},
    {"HardSigmoid", kWiden, "y = Clip(x * @alpha + @beta, 0, 1)"},
    {"Swish", kWiden, "y = x * Sigmoid(x * @alpha)"},
    {"HardSwish", kWiden, "y = x * Clip(x / 6 + 0.5, 0, 1)"},
    {"Softplus", kWiden, "v = Exp(0 - Abs(x))  " TN_LOG1P "y = Relu(x) + log1p"},
    {"Softsign", kWiden, "y = x / (1 + Abs(x))"},
    {"Mish", kWiden, "y = x * Tanh(Softplus(x))"},
    {"Shrink", kWiden,
     "y = Where(Less(x, -@lambd), x + @bias, Where(Less(@lambd, x), x - @bias, 0))", WidenIntegers},
    {"Clip", 0, "", Clip, "Less Where"},

    {"Max", 0, "", Extreme, "Equal Less Where"},
    {"Min", 0, "", Extreme, "Equal Less Where"},
    {"Sum", 0, "", Sum, "Add Cast Div"},
    {"Mean", 0, "", Sum, "Add Cast Div"},

    {"LessOrEqual", 0, "y = Or(Less(a, b), Equal(a, b))"},
    {"Greater", 0, "y = Less(b, a)"},
    {"GreaterOrEqual", 0, "y = LessOrEqual(b, a)"},
    {"Not", 0, "y = Equal(x, false)"},
    {"And", 0, "y = Where(a, b, false)"},
    {"Or", 0, "y = Where(a, true, b)"},
    {"Xor", 0, "y = Not(Equal(a, b))"},

    {"BitwiseNot", 0, "y = -1 - x"},
    {"BitwiseOr", 0, "y = a - BitwiseAnd(a, b) + b"},
    {"BitwiseXor", 0, "both = BitwiseAnd(a, b)  y = (a - both) + (b - both)"},
    {"BitShift", 0, "", BitShift, "Cast Div Gather Less Mul Where"},

    {"CastLike", 0, "y = CastLike<saturate = @saturate, round_mode = @round_mode>(x, like)"},
    {"QuantizeLinear", kRanked, "", Quantize, "Add Cast Clip Div Gather Range Round"},
    {"DequantizeLinear", kRanked | kWiden, "", Dequantize, "Div Gather Mul Range Sub"},
    {"DynamicQuantizeLinear", 0,
     "least = Min(ReduceMin<keepdims = 0>(x), 0)  range = Max(ReduceMax<keepdims = 0>(x), 0) - "
     "least"
     "  scale = Where(Equal(range, 0), 1, range / 255)"
     "  zero_point = QuantizeLinear(0 - least, scale)  y = QuantizeLinear(x, scale, zero_point)"},
};

}  // namespace

std::span<const DecompositionRow> ElementwiseDecompositions() { return kRows; }

}  // namespace tenon::core
