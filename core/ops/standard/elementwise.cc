// Ops that work element by element, and those that change dtypes.
#include "core/ops/standard/table.h"

namespace tenon::core {
namespace {

Status InferPRelu(InferContext& c) {
  if (c.ranked(0)) TN_RETURN_IF_ERROR(c.CheckBroadcastsTo(1, c.dims(0)));
  return InferSameShape(c);
}

Status InferClip(InferContext& c) {
  TN_RETURN_IF_ERROR(c.CheckOneElement(1));
  TN_RETURN_IF_ERROR(c.CheckOneElement(2));
  return InferSameShape(c);
}

Status InferGated(InferContext& c) {
  if (!c.ranked(0) && !c.ranked(1)) return Ok();
  Dims dims = c.dims(c.ranked(0) ? 0 : 1);
  TN_RETURN_IF_ERROR(c.MatchDims(1, dims));
  c.SetDims(0, dims);
  return Ok();
}

Status InferMod(InferContext& c) {
  TN_REQUIRE(c.Int("fmod") == 0 || c.Int("fmod") == 1, "fmod must be 0 or 1");
  TN_REQUIRE(c.Int("fmod") == 1 || Contains(kInts, c.dtype(0)), "fmod must be 1 for ", c.Show(0));
  return InferBroadcast(c);
}

Status InferCast(InferContext& c) {
  c.SetDType(0, c.Int("to"));
  return InferSameShape(c);
}

Status InferBitCast(InferContext& c) {
  TN_RETURN_IF_ERROR(InferCast(c));
  const DType to = c.outputs()[0].dtype();
  TN_REQUIRE(DTypeBits(to) == DTypeBits(c.dtype(0)), DTypeName(c.dtype(0)), " and ", DTypeName(to),
             " differ in width");
  return Ok();
}

// Inputs 1 and 2 hold one element, one for each index along `axis`, or one for each block.
Status CheckQuantization(const InferContext& c) {
  const int64_t block = c.Int("block_size");
  TN_REQUIRE(block >= 0, "block_size is negative");
  if (!c.ranked(1)) return Ok();
  Dims scale = c.dims(1);
  const bool one = scale.size() <= 1 && ProductOfDims(scale) == 1;
  TN_RETURN_IF_ERROR(one ? c.CheckOneElement(2) : c.MatchDims(2, scale));
  if (one || !c.ranked(0) || (scale.size() == 1 && !IsKnown(scale[0]))) return Ok();
  TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(c.Int("axis"), c.rank(0)));
  Dims expected = c.dims(0);
  const int64_t size = expected[axis];
  if (block == 0) return c.Match(1, {size});
  expected[axis] = IsKnown(size) ? size / block + (size % block != 0 ? 1 : 0) : kUnknown;
  return c.MatchDims(1, expected);
}

Status InferQuantize(InferContext& c) {
  TN_RETURN_IF_ERROR(CheckQuantization(c));
  const int64_t precision = c.Int("precision");
  TN_REQUIRE(precision == 0 || (precision > 0 && precision <= kLastDType &&
                                Contains(kFloats, static_cast<DType>(precision))),
             "precision ", precision, " is not a floating-point dtype");
  const int64_t asked = c.Int("output_dtype");
  c.SetDType(0, asked != 0 ? asked : c.has(2) ? c.dtype(2) : TN_U8);
  return InferSameShape(c);
}

Status InferDequantize(InferContext& c) {
  TN_RETURN_IF_ERROR(CheckQuantization(c));
  const int64_t asked = c.Int("output_dtype");
  c.SetDType(0, asked != 0 ? asked : c.dtype(1) == TN_F8E8M0 ? TN_F32 : c.dtype(1));
  return InferSameShape(c);
}

Status InferDynamicQuantize(InferContext& c) {
  c.SetDims(1, {});
  c.SetDims(2, {});
  return InferSameShape(c);
}

constexpr std::string_view kReal = "(float x) => (float y)";
constexpr std::string_view kRealWithAlpha = "<float alpha = 1>(float x) => (float y)";
constexpr std::string_view kArithmetic = "(number a, number b) => (number y)";
constexpr std::string_view kComparison = "(number a, number b) => (bool y)";
constexpr std::string_view kLogic = "(bool a, bool b) => (bool y)";
constexpr std::string_view kBits = "(int a, int b) => (int y)";

constexpr OpRow kOps[] = {
    {"Abs", "(number x) => (number y)", "The magnitude.", InferSameShape},
    {"Neg", "(float|sint x) => (float|sint y)", "The negative.", InferSameShape},
    {"Sign", "(number x) => (number y)", "-1, 0 or 1, by the sign.", InferSameShape},
    {"Floor", kReal, "Rounds down.", InferSameShape, kPrimitive},
    {"Ceil", kReal, "Rounds up.", InferSameShape},
    {"Round", kReal, "Rounds to the nearest whole number, ties to even.", InferSameShape},
    {"Reciprocal", kReal, "1 / x.", InferSameShape},
    {"Sqrt", kReal, "The square root.", InferSameShape, kPrimitive},
    {"Exp", kReal, "e to the power of x.", InferSameShape, kPrimitive},
    {"Log", kReal, "The natural logarithm.", InferSameShape, kPrimitive},
    {"Expm1", kReal, "exp(x) - 1, precise also near 0.", InferSameShape},
    {"Log1p", kReal, "log(1 + x), precise also near 0.", InferSameShape},
    {"Erf", kReal, "The error function.", InferSameShape, kPrimitive},
    {"Sin", kReal, "The sine.", InferSameShape, kPrimitive},
    {"Cos", kReal, "The cosine.", InferSameShape, kPrimitive},
    {"Tan", kReal, "The tangent.", InferSameShape},
    {"Asin", kReal, "The inverse sine.", InferSameShape},
    {"Acos", kReal, "The inverse cosine.", InferSameShape},
    {"Atan", kReal, "The inverse tangent.", InferSameShape},
    {"Sinh", kReal, "The hyperbolic sine.", InferSameShape},
    {"Cosh", kReal, "The hyperbolic cosine.", InferSameShape},
    {"Tanh", kReal, "The hyperbolic tangent.", InferSameShape, kPrimitive},
    {"Asinh", kReal, "The inverse hyperbolic sine.", InferSameShape},
    {"Acosh", kReal, "The inverse hyperbolic cosine.", InferSameShape},
    {"Atanh", kReal, "The inverse hyperbolic tangent.", InferSameShape},
    {"IsNaN", "(float|f8 x) => (bool y)", "Whether x is not a number.", InferSameShape},
    {"IsInf", "<int detect_negative = 1, int detect_positive = 1>(float|f8 x) => (bool y)",
     "Whether x is an infinity.", InferSameShape},

    {"Relu", "(float|sint x) => (float|sint y)", "max(x, 0).", InferSameShape},
    {"LeakyRelu", "<float alpha = 0.01>(float x) => (float y)", "Scales negative x by alpha.",
     InferSameShape},
    {"PRelu", "(wide x, wide slope) => (wide y)", "Scales negative x by a slope.", InferPRelu},
    {"ThresholdedRelu", kRealWithAlpha, "x where it exceeds alpha, and 0 elsewhere.",
     InferSameShape},
    {"Elu", kRealWithAlpha, "alpha * (exp(x) - 1) for negative x.", InferSameShape},
    {"Celu", "<float alpha = 1>(f32 x) => (f32 y)", "alpha * (exp(x / alpha) - 1) for negative x.",
     InferSameShape},
    {"Selu", "<float alpha = 1.67326319, float gamma = 1.05070102>(float x) => (float y)",
     "Elu, times gamma.", InferSameShape},
    {"Gelu", R"(<string approximate = "none"|"tanh">(float x) => (float y))",
     "x times the normal distribution's probability below x.", InferSameShape},
    {"Sigmoid", kReal, "1 / (1 + exp(-x)).", InferSameShape},
    {"HardSigmoid", "<float alpha = 0.2, float beta = 0.5>(float x) => (float y)",
     "alpha * x + beta, kept between 0 and 1.", InferSameShape},
    {"Swish", kRealWithAlpha, "x * Sigmoid(alpha * x).", InferSameShape},
    {"HardSwish", kReal, "x times (x / 6 + 0.5) kept between 0 and 1.", InferSameShape},
    {"Softplus", kReal, "log(1 + exp(x)).", InferSameShape},
    {"Softsign", kReal, "x / (1 + abs(x)).", InferSameShape},
    {"Mish", kReal, "x * Tanh(Softplus(x)).", InferSameShape},
    {"SwiGLU", "<float alpha = 1>(float a, float b) => (float y)", "Swish(a) * b.", InferGated},
    {"GeGLU", R"(<string approximate = "none"|"tanh">(float a, float b) => (float y))",
     "Gelu(a) * b.", InferGated},
    {"Shrink", "<float bias = 0, float lambd = 0.5>(number-bf16 x) => (number-bf16 y)",
     "Moves x towards 0 by bias, and gives 0 within lambd of 0.", InferSameShape},
    {"Clip", "(number x, number min?, number max?) => (number y)", "Keeps x between two bounds.",
     InferClip},

    {"Add", kArithmetic, "a + b.", InferBroadcast, kPrimitive},
    {"Sub", kArithmetic, "a - b.", InferBroadcast, kPrimitive},
    {"Mul", kArithmetic, "a * b.", InferBroadcast, kPrimitive},
    {"Div", kArithmetic, "a / b. Integers round towards 0.", InferBroadcast, kPrimitive},
    {"Mod", "<int fmod = 0>(number a, number b) => (number y)",
     "The remainder, with the sign of b or, with fmod, of a.", InferMod, kPrimitive},
    {"Pow", "(float|index a, number b) => (float|index y)", "a to the power of b.", InferBroadcast,
     kPrimitive},
    {"Max", "(number xs...) => (number y)", "The largest of the inputs.", InferBroadcast},
    {"Min", "(number xs...) => (number y)", "The smallest of the inputs.", InferBroadcast},
    {"Sum", "(float xs...) => (float y)", "The sum of the inputs.", InferBroadcast},
    {"Mean", "(float xs...) => (float y)", "The mean of the inputs.", InferBroadcast},

    {"Equal", "(plain-complex a, plain-complex b) => (bool y)", "a == b.", InferBroadcast,
     kPrimitive},
    {"Less", kComparison, "a < b.", InferBroadcast, kPrimitive},
    {"LessOrEqual", kComparison, "a <= b.", InferBroadcast},
    {"Greater", kComparison, "a > b.", InferBroadcast},
    {"GreaterOrEqual", kComparison, "a >= b.", InferBroadcast},
    {"Not", "(bool x) => (bool y)", "The opposite.", InferSameShape},
    {"And", kLogic, "Whether both are true.", InferBroadcast},
    {"Or", kLogic, "Whether either is true.", InferBroadcast},
    {"Xor", kLogic, "Whether exactly one is true.", InferBroadcast},
    {"Where", "(bool condition, plain a*, plain b) => (plain y)",
     "a where the condition holds, and b elsewhere.", InferBroadcast, kPrimitive},

    {"BitwiseNot", "(int x) => (int y)", "Flips every bit.", InferSameShape},
    {"BitwiseAnd", kBits, "The bits set in both.", InferBroadcast, kPrimitive},
    {"BitwiseOr", kBits, "The bits set in either.", InferBroadcast},
    {"BitwiseXor", kBits, "The bits set in exactly one.", InferBroadcast},
    {"BitShift", R"(<string direction: "LEFT"|"RIGHT">(uint a, uint b) => (uint y))",
     "Shifts a by b bits.", InferBroadcast},

    {"Cast",
     R"(<int to, int saturate = 1, string round_mode = "up"|"down"|"nearest">
        (any-complex x) => (any-complex' y))",
     "Converts to another dtype.", InferCast, kPrimitive},
    {"Cast",
     R"(<int to, int saturate = 1, string round_mode = "up"|"down"|"nearest">
        (any|f6-complex x) => (any|f6-complex' y))",
     "Converts to another dtype.", InferCast, kPrimitive, 2},
    {"CastLike",
     R"(<int saturate = 1, string round_mode = "up"|"down"|"nearest">
        (any-complex x, any-complex' like) => (any-complex' y))",
     "Converts to the dtype of another value.", InferSameShape},
    {"BitCast", "<int to>(any-string x) => (any-string' y)",
     "Reads the same bits as another dtype of the same width.", InferBitCast},
    {"QuantizeLinear",
     "<int axis = 1, int block_size = 0, int output_dtype = 0, int precision = 0, int saturate = 1>"
     "(float|i32-f64 x, float|i32|f8e8m0-f64 scale, tiny|byte|i16|u16 zero_point?)"
     " => (tiny|byte|i16|u16 y)",
     "x / scale + zero_point, rounded and saturated.", InferQuantize},
    {"QuantizeLinear",
     "<int axis = 1, int block_size = 0, int output_dtype = 0, int precision = 0, int saturate = 1>"
     "(float|i32-f64 x, float|i32|f8e8m0-f64 scale, tiny|f6|byte|i16|u16 zero_point?)"
     " => (tiny|f6|byte|i16|u16 y)",
     "x / scale + zero_point, rounded and saturated.", InferQuantize, 0, 2},
    {"DequantizeLinear",
     "<int axis = 1, int block_size = 0, int output_dtype = 0>"
     "(tiny|byte|i16|u16|i32 x, float|f8e8m0-f64 scale, tiny|byte|i16|u16|i32 zero_point?)"
     " => (float-f64 y)",
     "(x - zero_point) * scale.", InferDequantize},
    {"DequantizeLinear",
     "<int axis = 1, int block_size = 0, int output_dtype = 0>"
     "(tiny|f6|byte|i16|u16|i32 x, float|f8e8m0-f64 scale, tiny|f6|byte|i16|u16|i32 zero_point?)"
     " => (float-f64 y)",
     "(x - zero_point) * scale.", InferDequantize, 0, 2},
    {"DynamicQuantizeLinear", "(f32 x) => (u8 y, f32 scale, u8 zero_point)",
     "Quantises with a scale and zero point that fit the data's range.", InferDynamicQuantize},
};

}  // namespace

std::span<const OpRow> ElementwiseOps() { return kOps; }

}  // namespace tenon::core
