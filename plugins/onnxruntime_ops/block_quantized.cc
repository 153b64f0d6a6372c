// Weights of a few bits, packed into bytes, with a scale for each block. Most become a blocked
// DequantizeLinear before Gemm or Gather, of which the host makes one quantised node.
#include "plugins/onnxruntime_ops/families.h"

namespace tenon::onnxruntime_ops {
namespace {

int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

int64_t ReadBits(const Recipe& r) {
  const int64_t bits = r.attributes().Int("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8)
    sdk::Decline(Fill("bits = $0 is not supported, only 2, 4 and 8", {bits}));
  return bits;
}

// The dtype in which the numbers of this input are unpacked. A constant is not copied.
std::string UnpackedDType(const Recipe& r, std::string_view input) {
  return Fill("u$0", {r.Input(input).is_constant() ? ReadBits(r) : 8});
}

// Replaces an input of bytes with the numbers in them, which have the shape `dims`. The first
// number of a byte is in its lowest bits, and each row starts a new byte.
void AddUnpack(Recipe& r, std::string_view input, const Ints& dims, const std::string& dtype) {
  const int64_t bits = ReadBits(r);
  Ints padded = dims;
  padded.back() = DivideUp(dims.back(), 8 / bits) * (8 / bits);
  if (padded == dims && r.Input(input).is_constant() && dtype == Fill("u$0", {bits}))
    return r.Add("$0 = $1$2{&$0}", {input, dtype, dims});
  Ints shifts;
  for (int64_t shift = 0; shift < 8; shift += bits) shifts.push_back(shift);
  r.Add(R"(
      fields = BitwiseAnd(BitShift<direction = "RIGHT">(Reshape($0, [-1, 1]), $1), $2)
      $0 = Cast<to = $3>(Slice(Reshape(fields, $4), [0], [$5], [-1])))",
        {input, shifts, (1 << bits) - 1, dtype, padded, dims.back()});
}

// Gives `zero_points` of the shape `dims`. Unless the node has them, they are the range's middle.
void AddZeroPoints(Recipe& r, const Ints& dims, const std::string& dtype) {
  if (r.Has("zero_points")) return AddUnpack(r, "zero_points", dims, dtype);
  r.Add("zero_points = ConstantOfShape<value = $0[1]{$1}>($2)",
        {dtype, 1 << (ReadBits(r) - 1), dims});
}

void MatMulNBits(Recipe& r) {
  r.RefuseAttributes({"weight_prepacked"});
  const int64_t depth = r.Count("K");
  const int64_t columns = r.Count("N");
  const int64_t block_size = r.Count("block_size");
  Recipe::Require(block_size % 8 == 0, "block_size cannot be $0", {block_size});
  const int64_t given = r.Input("a").dim(-1);
  Recipe::Require(given < 0 || given == depth, "K is $0, but the last axis of a has $1 elements",
                  {depth, given});
  r.RequireShape("bias", {columns});
  const int64_t blocks = DivideUp(depth, block_size);
  const int64_t padded_depth = blocks * block_size;
  const std::string dtype = UnpackedDType(r, "b");
  const bool real_zero_points = r.Has("zero_points") && r.Input("zero_points").dtype() != TN_U8;

  AddUnpack(r, "b", {columns, padded_depth}, dtype);
  if (!real_zero_points) AddZeroPoints(r, {columns, blocks}, dtype);
  r.Add(R"(
      scales = Reshape(Cast<to = f32>(scales), [@N, $0])
      rows = Reshape(Cast<to = f32>(a), [-1, @K]))",
        {blocks});
  if (real_zero_points || r.Has("g_idx")) {
    // DequantizeLinear cannot say these.
    r.Add(R"(
        block = (g_idx ?? Range(0, @K, 1) / @block_size)[:@K]
        zero_points = Gather<axis = 1>(Reshape(Cast<to = f32>(zero_points), [@N, -1]), block)
        b = Slice(Cast<to = f32>(b), [0], [@K], [1])
        weights = (b - zero_points) * Gather<axis = 1>(scales, block))");
  } else {
    r.Add("weights = DequantizeLinear<block_size = @block_size>(b, scales, zero_points)");
    // To cut the weights short would be to copy them.
    if (padded_depth > depth) r.Add("rows = Pad(rows, [0, 0, 0, $0])", {padded_depth - depth});
  }
  if (r.Has("bias")) r.Add("bias = Cast<to = f32>(bias)");
  r.Add(R"(
      y = Gemm<transB = 1, may_round_input = $0>(rows, weights, bias)
      y = CastLike(Reshape<allowzero = 1>(y, [Shape(a)[:-1], @N]), a))",
        {r.Int("accuracy_level") == 4 ? 1 : 0});
}

// The 4-bit formats of the bitsandbytes library, whose codes pick numbers from a table. The first
// code of a byte is in its high half, and blocks run on from one row into the next.
void MatMulBnb4(Recipe& r) {
  const int64_t count = r.Count("K") * r.Count("N");
  const int64_t blocks = DivideUp(count, r.Count("block_size"));
  if (r.Int("quant_type") == 0) {
    r.Add(R"(magnitudes = f32[8]{0, 0.0625, 8, 12, 4, 6, 2, 3} / 12
             table = [magnitudes, -magnitudes])");
  } else if (r.Int("quant_type") == 1) {  // Quantiles of the normal distribution.
    r.Add(R"(table = f32[16]{-1, -0.69619280, -0.52507305, -0.39491749, -0.28444138, -0.18477343,
                             -0.09105004, 0, 0.07958030, 0.16093020, 0.24611230, 0.33791524,
                             0.44070983, 0.56261700, 0.72295684, 1})");
  } else {
    sdk::Decline(Fill("quant_type = $0 is not supported", {r.Int("quant_type")}));
  }
  if (r.attributes().Int("transB", 1) != 1) sdk::Decline("only transB = 1 is supported");
  r.RequireShape("b", {DivideUp(count, 2)});
  r.RequireShape("scales", {blocks});
  r.Add(R"(
      byte = Range(0, 256, 1)
      pairs = Concat<axis = 1>(Unsqueeze(table[byte / 16], [1]), Unsqueeze(table[Mod(byte, 16)], [1]))
      weights = Pad([pairs[Cast<to = i32>(b)]], [0, $0])
      weights = Reshape(weights, [-1, @block_size]) * Unsqueeze(Cast<to = f32>(scales), [1])
      weights = Reshape([weights][:$1], [@N, @K])
      y = MatMul(a, CastLike(Transpose(weights), a)))",
        {blocks * r.Int("block_size") - DivideUp(count, 2) * 2, count});
}

// An axis of `data`, counted from the front.
int64_t ReadAxis(const Recipe& r, std::string_view attribute) {
  const int rank = r.Rank("data");
  const int64_t axis = r.Int(attribute);
  Recipe::Require(axis >= -rank && axis < rank, "$0 is $1, but data has rank $2",
                  {attribute, axis, rank});
  return axis < 0 ? axis + rank : axis;
}

void GatherBlockQuantized(Recipe& r) {
  const int rank = r.Rank("data");
  const int64_t gather_axis = ReadAxis(r, "gather_axis");
  const int64_t quantize_axis = ReadAxis(r, "quantize_axis");
  const int64_t block_size = r.Count("block_size");
  if (r.Input("data").dtype() == TN_U8) {
    Ints dims;
    for (int axis = 0; axis < rank; ++axis) dims.push_back(r.Dim("data", axis));
    dims.back() *= 8 / ReadBits(r);
    const std::string dtype = UnpackedDType(r, "data");
    AddUnpack(r, "data", dims, dtype);
    dims[quantize_axis] = DivideUp(dims[quantize_axis], block_size);
    AddZeroPoints(r, dims, dtype);
  }
  // An index that is out of range gives zeros.
  r.Add(R"(
      table = DequantizeLinear<axis = @quantize_axis, block_size = @block_size>(
                data, Cast<to = f32>(scales), zero_points)
      size = CastLike(Shape(data)[@gather_axis], indices)
      valid = And(Less(indices, size), Less(-1 - size, indices))
      y = Gather<axis = @gather_axis>(table, Where(valid, indices, 0)))");
  if (gather_axis + 1 < rank)
    r.Add("valid = Unsqueeze(valid, $0)", {Range(gather_axis + 1 - rank, 0)});
  r.Add("y = CastLike(Where(valid, y, 0), scales)");
}

constexpr OpRow kOps[] = {
    {"GatherBlockQuantized", "A `Gather` from quantised weights. Not for 8-bit or 4-bit floats.",
     "<int bits?, int block_size = 128, int gather_axis = 0, int quantize_axis = 1>"
     "(u8|u4|i4 data, index indices, float-f64 scales, u8|u4|i4 zero_points?) => (float-f64 y)",
     GatherBlockQuantized,
     R"((u8[3,8] data) => (y) {
          y = com.microsoft.GatherBlockQuantized<block_size = 16>(data, [2, 0],
                f32[3,1]{0.1, 0.2, 0.3}) })"},
    {"MatMulBnb4", "`MatMul`, with the weights expanded to floats.",
     "<int K, int N, int block_size, int quant_type, int transB?, int training_mode?>"
     "(float-f64 a, u8 b, float-f64 scales) => (float-f64 y)",
     MatMulBnb4,
     R"((f32[n,16] a) => (y) {
          y = com.microsoft.MatMulBnb4<K = 16, N = 1, block_size = 16, quant_type = 1>(a,
                u8[8]{1, 35, 69, 103, 137, 171, 205, 239}, [0.25]) })"},
    {"MatMulNBits",
     "A `Gemm` with quantised weights. An `accuracy_level` of 4 lets a device round `a` to 8 bits. "
     "Not "
     "`weight_prepacked`, nor empty weights.",
     "<int K, int N, int bits = 4, int block_size, int accuracy_level = 0,"
     " int weight_prepacked?>"
     "(float-f64 a, u8 b, float-f64 scales, u8|float-f64 zero_points?, i32 g_idx?, float-f64 bias?)"
     " => (float-f64 y)",
     MatMulNBits,
     R"((f32[n,16] a) => (y) {
          y = com.microsoft.MatMulNBits<K = 16, N = 1, block_size = 16>(a,
                u8[1,1,8]{1, 35, 69, 103, 137, 171, 205, 239}, [0.25]) })"},
};

}  // namespace

std::span<const OpRow> BlockQuantizedOps() { return kOps; }

}  // namespace tenon::onnxruntime_ops
