// Ops that ONNX has since adopted under the same or another name, and other small ones.
#include "plugins/onnxruntime_ops/families.h"

namespace tenon::onnxruntime_ops {
namespace {

void GridSample(Recipe& r) {
  const std::string_view mode = r.attributes().String("mode");
  r.Add(R"(y = GridSample<mode = "$0", align_corners = @align_corners,
                          padding_mode = @padding_mode>(x, grid))",
        {mode.starts_with("bi") ? mode.substr(2) : mode});
}

void RangeOfNumbers(Recipe& r) {
  for (const char* input : {"start", "limit", "delta"}) r.MakeScalar(input);
  r.Add("y = Range(start, limit, delta ?? 1)");
}

void Pad(Recipe& r) {
  r.MakeScalar("value");
  const sdk::Value pads = r.Input("pads");  // It may be [1, n].
  if (pads.is_constant()) r.Add("pads = i64[$0]{&pads}", {pads.count()});
  r.Add("y = Pad<mode = @mode>(x, [pads], value)");
}

void CDist(Recipe& r) {
  r.RequireShape("a", {TN_UNKNOWN, TN_UNKNOWN});
  r.RequireShape("b", {TN_UNKNOWN, r.Input("a").dim(1)});
  r.Add(R"(
      cross = Gemm<transB = 1, alpha = -2.0>(a, b)
      y = Relu(cross + ReduceSumSquare(a, [1]) + ReduceSumSquare<keepdims = 0>(b, [1])))");
  if (r.attributes().String("metric") == "euclidean") r.Add("y = Sqrt(y)");
}

constexpr OpRow kOps[] = {
    {"CDist", "The distance from each row of `a` to each of `b`, through `Gemm`.",
     R"(<string metric = "sqeuclidean"|"euclidean">(f32|f64 a, f32|f64 b) => (f32|f64 y))", CDist,
     "(f32[n,4] a, f32[3,4] b) => (y) { y = com.microsoft.CDist(a, b) }"},
    {"DequantizeLinear", "`DequantizeLinear`.",
     "<int axis?>(byte|i4|u4|i16|u16|i32 x, f16|f32 scale, byte|i4|u4|i16|u16|i32 zero_point?)"
     " => (f16|f32 y) { y = DequantizeLinear<axis = @axis>(x, scale, zero_point) }",
     nullptr, "(u16[n,4] x) => (y) { y = com.microsoft.DequantizeLinear(x, 0.5, 7) }"},
    {"ExpandDims", "`Unsqueeze`.",
     "(any x, i32 axis!) => (any y) { y = Unsqueeze(x, [Cast<to = i64>(axis)]) }", nullptr,
     "(f32[n,4] x) => (y) { y = com.microsoft.ExpandDims(x, -1) }"},
    {"GatherND", "`GatherND`.",
     "(plain x, index indices) => (plain y) { y = GatherND(x, Cast<to = i64>(indices)) }", nullptr,
     "(f32[3,4] x) => (y) { y = com.microsoft.GatherND(x, i32[1,2]{2, 1}) }"},
    {"GridSample", "`GridSample`.",
     R"(<int align_corners = 0, string mode = "bilinear"|"nearest"|"bicubic",
         string padding_mode = "zeros"|"border"|"reflection">(float x, float grid) => (float y))",
     GridSample,
     "(f32[1,2,4,4] x, f32[1,3,3,2] grid) => (y) { y = com.microsoft.GridSample(x, Tanh(grid)) }"},
    {"MatMulInteger16", "`MatMul` in i32.",
     "(i16 a, i16 b) => (i32 y) { y = MatMul(Cast<to = i32>(a), Cast<to = i32>(b)) }", nullptr,
     "(i16[n,1] a, i16[1,3] b) => (y) { y = com.microsoft.MatMulInteger16(a, b) }"},
    {"Pad", "`Pad`.",
     R"(<string mode = "constant"|"reflect"|"edge">
        (float x, i64 pads!, float value?) => (float y))",
     Pad, "(f32[n,4] x) => (y) { y = com.microsoft.Pad(x, [0, 1, 2, 0]) }"},
    {"QuantizeLinear", "`QuantizeLinear`.",
     "<int axis?>(f16|f32 x, f16|f32 scale, byte|i4|u4|i16|u16 zero_point?)"
     " => (byte|i4|u4|i16|u16 y) { y = QuantizeLinear<axis = @axis>(x, scale, zero_point) }",
     nullptr, "(f32[n,4] x) => (y) { y = com.microsoft.QuantizeLinear(x, 0.5, i16[]{7}) }"},
    {"Range", "`Range`.",
     "(f32|f64|sint-i8 start!, f32|f64|sint-i8 limit!, f32|f64|sint-i8 delta?!)"
     " => (f32|f64|sint-i8 y)",
     RangeOfNumbers, "(f32[4] x) => (y) { y = x + com.microsoft.Range(1.0, 5.0) }"},
    {"Trilu", "`Trilu`.",
     "<int upper = 1>(plain x, i64 k?) => (plain y) { y = Trilu<upper = @upper>(x, k) }", nullptr,
     "(f32[n,4] x) => (y) { y = com.microsoft.Trilu<upper = 0>(x, 1) }"},
    {"Unique", "`Unique`, in order of first appearance.",
     "(number-bf16 x) => (number-bf16 y, i64 indices, i64 counts)"
     " { y, _, indices, counts = Unique<sorted = 0>(x) }",
     nullptr, "(f32[n] x) => (y, i, c) { y, i, c = com.microsoft.Unique(x) }"},
};

}  // namespace

std::span<const OpRow> AliasOps() { return kOps; }

}  // namespace tenon::onnxruntime_ops
