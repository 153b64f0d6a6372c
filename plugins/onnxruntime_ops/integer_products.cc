// The ops of dynamic quantisation: products of integers, with results in floats.
#include "plugins/onnxruntime_ops/families.h"

namespace tenon::onnxruntime_ops {
namespace {

void DynamicQuantizeMatMul(Recipe& r) {
  r.Add("a, a_scale, a_zero_point = DynamicQuantizeLinear(a)");
  AddIntegerProduct(r);
}

// The weights are [directions, inputs, gates], with a scale for each direction or each column.
void DynamicQuantizeLstm(Recipe& r) {
  for (const char* weights : {"w", "r"}) {
    r.Add(R"(
        columns = [Shape($0)[:1], 1, -1]
        steps = Cast<to = f32>($0) - Reshape(Cast<to = f32>($0_zero_point), columns)
        $0 = Transpose<perm = [0, 2, 1]>(steps * Reshape($0_scale, columns)))",
          {weights});
  }
  const auto target = [&](const char* output) { return r.Wants(output) ? output : "_"; };
  r.Add(R"($0, $1, $2 = LSTM<activations = @activations, activation_alpha = @activation_alpha,
                             activation_beta = @activation_beta, clip = @clip,
                             direction = @direction, hidden_size = @hidden_size,
                             input_forget = @input_forget>(
                               x, w, r, b, lengths, initial_h, initial_c, p))",
        {target("y"), target("y_h"), target("y_c")});
}

constexpr OpRow kOps[] = {
    {"DynamicQuantizeLSTM",
     "`LSTM` with the weights dequantised. ONNX Runtime also rounds the input and each step's "
     "state to 8 bits, which this does not.",
     R"(<strings activations?, floats activation_alpha?, floats activation_beta?, float clip?,
         string direction = "forward"|"reverse"|"bidirectional", int hidden_size?,
         int input_forget = 0>
        (f32 x, byte w, byte r, f32 b?, i32 lengths?, f32 initial_h?, f32 initial_c?, f32 p?,
         f32 w_scale, byte w_zero_point, f32 r_scale, byte r_zero_point)
        => (f32 y?, f32 y_h?, f32 y_c?))",
     DynamicQuantizeLstm,
     R"((f32[3,1,4] x, i8[1,4,8] w, i8[1,2,8] r) => (y) {
          y = com.microsoft.DynamicQuantizeLSTM<hidden_size = 2>(x, w, r, _, _, _, _, _,
                [0.01], [0], [0.01], [0]) })"},
    {"DynamicQuantizeMatMul", "`DynamicQuantizeLinear`, `MatMulInteger`, `Mul`.",
     "(f32 a, byte b, f32 b_scale, byte b_zero_point?, f32 bias?) => (f32 y)",
     DynamicQuantizeMatMul,
     "(f32[n,4] a, i8[4,3] b) => (y) { y = com.microsoft.DynamicQuantizeMatMul(a, b, 0.01) }"},
    {"MatMulIntegerToFloat", "`MatMulInteger`, `Mul`.",
     "(byte a, byte' b, f16|f32 a_scale, f16|f32 b_scale, byte a_zero_point?,"
     " byte' b_zero_point?, f16|f32 bias?) => (f16|f32 y)",
     AddIntegerProduct,
     R"((u8[n,4] a, i8[4,3] b) => (y) {
          y = com.microsoft.MatMulIntegerToFloat(a, b, 0.02, 0.01) })"},
};

}  // namespace

void AddIntegerProduct(Recipe& r) {
  for (const char* input : {"a_scale", "a_zero_point", "b_scale", "b_zero_point"})
    r.MakeScalar(input);
  r.Add(R"(
      sums = MatMulInteger(a, b, a_zero_point, b_zero_point)
      y = Cast<to = f32>(sums) * (Cast<to = f32>(a_scale) * Cast<to = f32>(b_scale))
      y = CastLike(y, b_scale))");
  if (r.Has("bias")) r.Add("y = y + bias");
}

std::span<const OpRow> IntegerProductOps() { return kOps; }

}  // namespace tenon::onnxruntime_ops
