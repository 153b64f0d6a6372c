// The ops of statically quantised files in the "QOperator" format. Each is DequantizeLinear, the op
// on floats and QuantizeLinear, of which the host makes one quantised node.
#include "plugins/onnxruntime_ops/families.h"

namespace tenon::onnxruntime_ops {
namespace {

// Gives the integers `y` from `real_y`. Without a zero point they have the dtype of `like`.
void AddQuantize(Recipe& r, std::string_view like) {
  r.MakeScalar("y_scale");
  r.MakeScalar("y_zero_point");
  r.Add("y = QuantizeLinear(real_y, y_scale, y_zero_point ?? CastLike(0, $0))", {like});
}

// `statement` gives `real_y` from `real_x`.
void AddUnary(Recipe& r, std::string_view statement) {
  AddDequantize(r, "x");
  r.Add(statement);
  AddQuantize(r, "x");
}

// `statement` gives `real_y` from `real_a` and `real_b`.
void AddBinary(Recipe& r, std::string_view statement) {
  AddDequantize(r, "a");
  AddDequantize(r, "b");
  r.Add(statement);
  AddQuantize(r, "a");
}

// These two go around an op on images, which has the channels first.
void AddChannelsFirst(Recipe& r) {
  const int rank = r.Rank("x");
  Recipe::Require(rank >= 3, "x must have a rank of at least 3");
  Ints order = Range(0, rank - 1);
  order.insert(order.begin() + 1, rank - 1);
  r.Add("x = Transpose<perm = $0>(x)", {order});
}

void AddChannelsLast(Recipe& r) {
  Ints order = Range(2, r.Rank("x"));
  order.insert(order.begin(), 0);
  order.push_back(1);
  r.Add("y = Transpose<perm = $0>(y)", {order});
}

void AddPooling(Recipe& r, std::string_view statement) {
  if (r.Int("channels_last") != 0) AddChannelsFirst(r);
  AddUnary(r, statement);
  if (r.Int("channels_last") != 0) AddChannelsLast(r);
}

void QLinearAveragePool(Recipe& r) {
  AddPooling(r, Fill(R"(real_y = AveragePool<$0, ceil_mode = @ceil_mode,
                                             count_include_pad = @count_include_pad>(real_x))",
                     {WindowAttributes(r)}));
}

void NhwcMaxPool(Recipe& r) {
  AddChannelsFirst(r);
  r.Add("y = MaxPool<$0, ceil_mode = @ceil_mode, dilations = @dilations>(x)",
        {WindowAttributes(r)});
  AddChannelsLast(r);
}

void QLinearConv(Recipe& r) {
  if (r.Int("channels_last") != 0) AddChannelsFirst(r);
  r.Add(R"(y = QLinearConv<$0>(x, x_scale, x_zero_point, w, w_scale, w_zero_point,
                               y_scale, y_zero_point, b))",
        {ConvAttributes(r)});
  if (r.Int("channels_last") != 0) AddChannelsLast(r);
}

// Before opset 13, Softmax took all the axes from `axis` on as one.
void QLinearSoftmax(Recipe& r) {
  if (r.Int("opset") >= 13 || r.Int("axis") == -1)
    return AddUnary(r, "real_y = Softmax<axis = @axis>(real_x)");
  r.Add(R"(
      shape = Shape(x)
      x = Flatten<axis = @axis>(x))");
  AddUnary(r, "real_y = Softmax(real_x)");
  r.Add("y = Reshape<allowzero = 1>(y, shape)");
}

void QLinearConcat(Recipe& r) {
  const size_t count = r.node().num_inputs() - 2;
  Recipe::Require(count % 3 == 0, "each tensor must come with a scale and a zero point");
  std::string names;
  std::string reals;
  for (size_t i = 0; i < count / 3; ++i) {
    names += Fill("$1x$0, x$0_scale, x$0_zero_point", {i, i > 0 ? ", " : ""});
    reals += Fill("$1real_x$0", {i, i > 0 ? ", " : ""});
  }
  r.Add("$0 = inputs", {names});
  for (size_t i = 0; i < count / 3; ++i) AddDequantize(r, Fill("x$0", {i}));
  r.Add("real_y = Concat<axis = @axis>($0)", {reals});
  AddQuantize(r, "x0");
}

// `c` counts in steps of the sums, so `alpha` applies to it too.
void QGemm(Recipe& r) {
  Recipe::Require(r.Has("y_scale") == r.Has("y_zero_point"),
                  "y_scale and y_zero_point must come together");
  AddDequantize(r, "a");
  r.MakeScalar("b_scale");
  r.MakeScalar("b_zero_point");
  r.Add("real_b = DequantizeLinear<axis = $0>(b, b_scale, b_zero_point)",
        {r.Int("transB") != 0 ? 0 : 1});
  if (r.Has("c")) r.Add("c = Cast<to = f32>(c) * (a_scale * b_scale)");
  r.Add(R"(real_y = Gemm<alpha = @alpha, beta = @alpha, transA = @transA, transB = @transB>(
                      real_a, real_b, c))");
  if (r.Has("y_scale")) {
    AddQuantize(r, "a");
  } else {
    r.Add("y = real_y");
  }
}

#define TENON_UNARY \
  "(byte x, f32 x_scale, byte x_zero_point?, f32 y_scale, byte y_zero_point?) => (byte y)"
#define TENON_BINARY                                                                   \
  "(byte a, f32 a_scale, byte a_zero_point?, byte b, f32 b_scale, byte b_zero_point?," \
  " f32 y_scale, byte y_zero_point?) => (byte y)"
#define TENON_UNARY_EXAMPLE(call) \
  "(u8[1,4,4,4] x) => (y) { y = com.microsoft." call "(x, 0.02, 128, 0.01, 100) }"
#define TENON_BINARY_EXAMPLE(call)                        \
  "(u8[n,4] a, u8[4] b) => (y) { y = com.microsoft." call \
  "(a, 0.02, 128, b, 0.01, 9, 0.05, 100) "                \
  "}"

constexpr OpRow kOps[] = {
    {"NhwcMaxPool", "`Transpose`, `MaxPool`.",
     "<" TENON_WINDOW_DECLARED ", ints kernel_shape, ints dilations?, int ceil_mode = 0>"
     "(byte x) => (byte y)",
     NhwcMaxPool,
     "(u8[1,4,4,3] x) => (y) { y = com.microsoft.NhwcMaxPool<kernel_shape = [2, 2]>(x) }"},
    {"QGemm", "A quantised `Gemm`.",
     "<float alpha = 1.0, int transA = 0, int transB = 0>"
     "(byte a, f32 a_scale, byte a_zero_point, byte' b, f32 b_scale, byte' b_zero_point, i32 c?,"
     " f32 y_scale?, byte'' y_zero_point?) => (byte|f32 y)",
     QGemm, "(u8[n,4] a, i8[4,3] b) => (y) { y = com.microsoft.QGemm(a, 0.02, 128, b, 0.01, 0) }"},
    {"QLinearAdd", "A quantised `Add`.", TENON_BINARY,
     [](Recipe& r) { AddBinary(r, "real_y = real_a + real_b"); },
     TENON_BINARY_EXAMPLE("QLinearAdd")},
    {"QLinearAveragePool", "A quantised `AveragePool`.",
     "<" TENON_WINDOW_DECLARED ", ints kernel_shape, int ceil_mode = 0, int count_include_pad = 0,"
     " int channels_last = 0>" TENON_UNARY,
     QLinearAveragePool, TENON_UNARY_EXAMPLE("QLinearAveragePool<kernel_shape = [2, 2]>")},
    {"QLinearConcat", "A quantised `Concat`.",
     "<int axis>(f32 y_scale, byte y_zero_point*, inputs...) => (byte y)", QLinearConcat,
     R"((u8[n,4] a, u8[n,2] b) => (y) {
          y = com.microsoft.QLinearConcat<axis = 1>(0.02, u8[]{100},
                a, f32[]{0.02}, u8[]{100}, b, f32[]{0.01}, u8[]{7}) })"},
    {"QLinearConv", "A quantised `Conv`.",
     "<" TENON_CONV_DECLARED ", int channels_last = 0>"
     "(byte x, f32 x_scale, byte x_zero_point, byte' w, f32 w_scale, byte' w_zero_point,"
     " f32 y_scale, byte'' y_zero_point, i32 b?) => (byte'' y)",
     QLinearConv,
     R"((u8[1,4,4,2] x, i8[3,2,1,1] w) => (y) {
          y = com.microsoft.QLinearConv<channels_last = 1>(x, 0.02, 128, w, 0.01, 0,
                0.05, u8[]{100}) })"},
    {"QLinearGlobalAveragePool", "A quantised `GlobalAveragePool`.",
     "<int channels_last = 0>" TENON_UNARY,
     [](Recipe& r) { AddPooling(r, "real_y = GlobalAveragePool(real_x)"); },
     TENON_UNARY_EXAMPLE("QLinearGlobalAveragePool")},
    {"QLinearLeakyRelu", "A quantised `LeakyRelu`.", "<float alpha = 0.01>" TENON_UNARY,
     [](Recipe& r) { AddUnary(r, "real_y = LeakyRelu<alpha = @alpha>(real_x)"); },
     TENON_UNARY_EXAMPLE("QLinearLeakyRelu")},
    {"QLinearMul", "A quantised `Mul`.", TENON_BINARY,
     [](Recipe& r) { AddBinary(r, "real_y = real_a * real_b"); },
     TENON_BINARY_EXAMPLE("QLinearMul")},
    {"QLinearReduceMean", "A quantised `ReduceMean`.", "<ints axes, int keepdims>" TENON_UNARY,
     [](Recipe& r) { AddUnary(r, "real_y = ReduceMean<keepdims = @keepdims>(real_x, @axes)"); },
     TENON_UNARY_EXAMPLE("QLinearReduceMean<axes = [2], keepdims = 0>")},
    {"QLinearSigmoid", "A quantised `Sigmoid`.", TENON_UNARY,
     [](Recipe& r) { AddUnary(r, "real_y = Sigmoid(real_x)"); },
     TENON_UNARY_EXAMPLE("QLinearSigmoid")},
    {"QLinearSoftmax", "A quantised `Softmax`.", "<int axis = -1, int opset>" TENON_UNARY,
     QLinearSoftmax, TENON_UNARY_EXAMPLE("QLinearSoftmax<opset = 13>")},
    {"QLinearWhere", "A quantised `Where`.",
     "(bool condition, byte a*, f32 a_scale, byte a_zero_point, byte b, f32 b_scale,"
     " byte b_zero_point, f32 y_scale, byte y_zero_point) => (byte y)",
     [](Recipe& r) { AddBinary(r, "real_y = Where(condition, real_a, real_b)"); },
     R"((u8[n,4] a, u8[4] b, bool[n,4] c) => (y) {
          y = com.microsoft.QLinearWhere(c, a, 0.02, 128, b, 0.01, 9, 0.05, 100) })"},
};

}  // namespace

void AddDequantize(Recipe& r, std::string_view name) {
  const std::string scale = Fill("$0_scale", {name});
  if (r.Has(scale) && r.Input(scale).has_shape())
    Recipe::Require(r.Input(scale).count() == 1, "$0 must have one element", {scale});
  r.MakeScalar(scale);
  r.MakeScalar(Fill("$0_zero_point", {name}));
  r.Add("real_$0 = DequantizeLinear($0, $0_scale, $0_zero_point)", {name});
}

std::span<const OpRow> QLinearOps() { return kOps; }

}  // namespace tenon::onnxruntime_ops
