// Ops that pack small codes into words, and that read packed weights.
#include <bit>

#include "core/ops/standard/geometry.h"
#include "core/ops/standard/table.h"
#include "support/gguf_formats.h"

namespace tenon::core {
namespace {

int64_t DivideUp(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

// How many words of `dtype` hold a row of `codes`.
int64_t CountWords(const Packing& packing, int64_t codes, DType dtype) {
  if (!IsKnown(codes)) return kUnknown;
  return DivideUp(MulDims(DivideUp(codes, packing.group_size), packing.width), DTypeBits(dtype));
}

Status InferPack(InferContext& c) {
  TN_ASSIGN_OR_RETURN(const Packing packing, ReadPacking(c));
  const int64_t dtype = c.Int("output_type");
  TN_REQUIRE(dtype == TN_U8 || dtype == TN_U32, "output_type ", dtype, " is neither u8 nor u32");
  c.SetDType(0, dtype);
  if (!c.ranked(0)) return Ok();
  TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(c.Int("axis"), c.rank(0)));
  Dims dims = c.dims(0);
  dims[axis] = CountWords(packing, dims[axis], static_cast<DType>(dtype));
  c.SetDims(0, dims);
  return Ok();
}

Status InferUnpack(InferContext& c) {
  TN_ASSIGN_OR_RETURN(const Packing packing, ReadPacking(c));
  TN_RETURN_IF_ERROR(c.CheckOneElement(1));
  const Number count = c.Scalar(1);
  TN_REQUIRE(!count.known || count.value >= 0, "count is ", count.value);
  if (!c.ranked(0)) return Ok();
  TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(c.Int("axis"), c.rank(0)));
  Dims dims = c.dims(0);
  const int64_t words = CountWords(packing, count.dim(), c.dtype(0));
  TN_REQUIRE(Unify(dims[axis], words), count.value, " codes fill ", words, " words, which axis ",
             axis, " of ", c.Show(0), " does not have");
  dims[axis] = count.dim();
  c.SetDims(0, dims);
  return Ok();
}

Status InferDequantizePacked(InferContext& c) {
  const support::GgufFormat& format = support::FindGgufFormat(c.String("format"));
  const DimSpan shape = c.attributes().Ints("shape");
  TN_REQUIRE(!shape.empty() && AllKnown(shape), "shape must have an axis, and no negative size");
  TN_RETURN_IF_ERROR(CheckLimits(shape));
  TN_REQUIRE(shape.back() % format.elements == 0, "the last axis of shape ", DimsToString(shape),
             " is not a whole number of blocks of ", format.elements);
  TN_RETURN_IF_ERROR(c.Match(0, {ProductOfDims(shape) / format.elements * format.bytes}));
  c.SetDType(0, c.Int("output_dtype"));
  c.SetDims(0, shape);
  return Ok();
}

#define TN_PACKING "int axis = -1, int bits?, int group_size?, int radix?"

constexpr OpRow kOps[] = {
    {"Pack", "<" TN_PACKING ", int output_type = 2>(u8 x) => (u8|u32 y)",
     "Packs small codes tightly into words along an axis.", InferPack},
    {"Unpack", "<" TN_PACKING ">(u8|u32 x, i64 count!) => (u8 y)",
     "Takes the codes out of words that Pack made.", InferUnpack},
    {"DequantizePacked",
     R"(<string format: "gguf:q1_0"|"gguf:q2_0"|"gguf:q4_0"|"gguf:q4_1"|"gguf:q5_0"|"gguf:q5_1"
          |"gguf:q8_0"|"gguf:q8_1"|"gguf:q2_k"|"gguf:q3_k"|"gguf:q4_k"|"gguf:q5_k"|"gguf:q6_k"
          |"gguf:q8_k"|"gguf:iq1_s"|"gguf:iq1_m"|"gguf:iq2_xxs"|"gguf:iq2_xs"|"gguf:iq2_s"
          |"gguf:iq3_xxs"|"gguf:iq3_s"|"gguf:iq4_nl"|"gguf:iq4_xs"|"gguf:tq1_0"|"gguf:tq2_0"
          |"gguf:mxfp4"|"gguf:nvfp4", int output_dtype = 1, ints shape>(u8 x) => (float y*))",
     "Decodes a tensor that is stored in one of GGUF's block formats.", InferDequantizePacked},
};

}  // namespace

StatusOr<Packing> ReadPacking(const InferContext& c) {
  const bool by_bits = c.attributes().Has("bits");
  TN_REQUIRE(by_bits != c.attributes().Has("radix") && by_bits != c.attributes().Has("group_size"),
             "it needs either bits, or both radix and group_size");
  if (by_bits) {
    const int64_t bits = c.Int("bits");
    TN_REQUIRE(bits >= 1 && bits <= 8, "bits is ", bits, ", but must be from 1 to 8");
    return Packing{int64_t{1} << bits, 1, bits};
  }
  const int64_t radix = c.Int("radix");
  const int64_t group_size = c.Int("group_size");
  TN_REQUIRE(radix >= 2 && radix <= 256, "radix is ", radix, ", but must be from 2 to 256");
  TN_REQUIRE(group_size >= 1, "group_size is ", group_size, ", but must be positive");
  int64_t values = 1;
  for (int64_t i = 0; i < group_size; ++i) {
    TN_REQUIRE(values <= INT64_MAX / radix, "a group of ", group_size, " codes of radix ", radix,
               " does not fit in i64");
    values *= radix;
  }
  return Packing{radix, group_size,
                 static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(values - 1)))};
}

std::span<const OpRow> PackingOps() { return kOps; }

}  // namespace tenon::core
