// Layer normalisation together with the sum that it reads: a residual, or embeddings.
#include "plugins/onnxruntime_ops/families.h"

namespace tenon::onnxruntime_ops {
namespace {

// The bias is added first, so that a device can fuse it with the product that gives `x`.
void AddSkip(Recipe& r) {
  r.Widen({"x", "skip", "gamma", "beta", "bias"});
  r.Add(r.Has("bias") ? "sum = x + bias + skip" : "sum = x + skip");
}

void SkipLayerNormalization(Recipe& r) {
  AddSkip(r);
  r.Add("y, $0, $1 = LayerNormalization<epsilon = @epsilon>(sum, gamma, beta)",
        {r.Wants("mean") ? "mean" : "_", r.Wants("inv_std_var") ? "inv_std_var" : "_"});
  r.Narrow({"y", "sum"});
}

void SkipSimplifiedLayerNormalization(Recipe& r) {
  AddSkip(r);
  r.Add("y = RMSNormalization<epsilon = @epsilon>(sum, gamma)");
  if (r.Wants("mean") || r.Wants("inv_std_var")) {
    r.Add(R"(
        wide = Cast<to = f32>(sum)
        square = ReduceMean(wide * wide, [-1])
        inv_std_var = Reciprocal(Sqrt(square + @epsilon))
        mean = ConstantOfShape(Shape(square)))");
  }
  r.Narrow({"y", "sum"});
}

void AddDequantizeIfNeeded(Recipe& r, std::string_view name) {
  if (!Contains(DTypes(TN_U8, TN_I8), r.Input(name).dtype())) return;
  AddDequantize(r, name);
  r.Add("$0 = real_$0", {name});
}

// Replaces the table `name` with the rows that `indices` pick. Only those are dequantised.
void AddLookUp(Recipe& r, std::string_view name, std::string_view indices) {
  r.Add("$0 = $0[$1]", {name, indices});
  AddDequantizeIfNeeded(r, name);
}

void EmbedLayerNormalization(Recipe& r) {
  r.RequireShape("input_ids", {TN_UNKNOWN, TN_UNKNOWN});
  Recipe::Require(r.Has("segment_ids") == r.Has("segment"),
                  "segment_ids and the segment embedding must come together");
  r.Add("shape = Shape(input_ids)");
  if (!r.Has("position_ids")) r.Add("position_ids = Range(0, shape[1], 1)");
  AddLookUp(r, "word", "input_ids");
  AddLookUp(r, "position", "position_ids");
  if (r.Has("segment")) AddLookUp(r, "segment", "segment_ids");
  r.Add(r.Has("segment") ? "sum = word + position + segment" : "sum = word + position");
  AddDequantizeIfNeeded(r, "gamma");
  AddDequantizeIfNeeded(r, "beta");
  r.Add("y = LayerNormalization<epsilon = @epsilon>(sum, gamma, beta)");
  if (r.Has("mask")) {
    r.Add("mask_index = ReduceSum<keepdims = 0>(Cast<to = i32>(Equal(mask, 1)), [1])");
  } else {
    r.Add("mask_index = Expand(i32[]{0}, shape[:1])");
  }
}

constexpr OpRow kOps[] = {
    {"EmbedLayerNormalization", "`Gather`, `Add`, `LayerNormalization`.",
     "<float epsilon = 1e-12, int mask_index_type?>"
     "(i32 input_ids, i32 segment_ids?, float word*, float position, float segment?, float gamma,"
     " float beta, i32 mask?, i32 position_ids?) => (float y, i32 mask_index?, float sum?)",
     EmbedLayerNormalization,
     R"((f32[5,8] word, f32[3,8] position, f32[8] g, f32[8] b) => (y) {
          y = com.microsoft.EmbedLayerNormalization(i32[1,2]{4, 1}, _, word, position, _, g, b) })"},
    {"QEmbedLayerNormalization", "The same as `EmbedLayerNormalization`, from quantised tables.",
     "<float epsilon = 1e-12>"
     "(i32 input_ids, i32 segment_ids?, byte word*, byte position, byte segment?, byte gamma,"
     " byte beta, i32 mask?, f32 word_scale, f32 position_scale, f32 segment_scale?,"
     " f32 gamma_scale, f32 beta_scale, byte word_zero_point, byte position_zero_point,"
     " byte segment_zero_point?, byte gamma_zero_point, byte beta_zero_point)"
     " => (f32 y, i32 mask_index?)",
     EmbedLayerNormalization,
     R"((u8[5,8] word, u8[3,8] position, u8[8] g, u8[8] b) => (y) {
          y = com.microsoft.QEmbedLayerNormalization(i32[1,2]{4, 1}, _, word, position, _, g, b, _,
                0.1, 0.1, _, 0.01, 0.01, 128, 128, _, 0, 128) })"},
    {"SkipLayerNormalization", "`Add`, `LayerNormalization`.",
     "<float epsilon = 1e-12>(float x, float skip, float gamma, float beta?, float bias?)"
     " => (float y, f32 mean?, f32 inv_std_var?, float sum?)",
     SkipLayerNormalization,
     R"((f32[n,8] x, f32[n,8] skip, f32[8] g) => (y) {
          y = com.microsoft.SkipLayerNormalization(x, skip, g) })"},
    {"SkipSimplifiedLayerNormalization", "`Add`, `RMSNormalization`.",
     "<float epsilon = 1e-12>(float x, float skip, float gamma, float bias?)"
     " => (float y, f32 mean?, f32 inv_std_var?, float sum?)",
     SkipSimplifiedLayerNormalization,
     R"((f32[n,8] x, f32[n,8] skip, f32[8] g) => (y) {
          y = com.microsoft.SkipSimplifiedLayerNormalization(x, skip, g) })"},
};

}  // namespace

std::span<const OpRow> NormalizationOps() { return kOps; }

}  // namespace tenon::onnxruntime_ops
