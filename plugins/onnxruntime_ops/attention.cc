// The attention ops, which all become the standard Attention, and rotary position embedding.
#include <cmath>

#include "plugins/onnxruntime_ops/families.h"

namespace tenon::onnxruntime_ops {
namespace {

// From [batch, steps, heads * size] to [batch, heads, steps, size], and back.
void AddSplitHeads(Recipe& r, std::string_view name, std::string_view heads) {
  r.Add(R"($0 = Reshape<allowzero = 1>($0, [Shape($0)[:2], $1, Shape($0)[2] / ($1)])
           $0 = Transpose<perm = [0, 2, 1, 3]>($0))",
        {name, heads});
}

void AddJoinHeads(Recipe& r, std::string_view name) {
  r.Add(R"(split = Shape($0)
           $0 = Transpose<perm = [0, 2, 1, 3]>($0)
           $0 = Reshape<allowzero = 1>($0, [split[0], split[2], split[1] * split[3]]))",
        {name});
}

// The attribute for the standard op. In these ops a scale of 0 means the usual one.
const char* ScaleAttribute(const Recipe& r) {
  return r.Float("scale") != 0 ? "scale = @scale, " : "";
}

// A `mask` of rank 1 holds where each batch item's keys end, and then perhaps where they start.
void AddVisibleFromBounds(Recipe& r) {
  const int64_t batch = r.node().input(0).dim(0);
  const int64_t count = r.Input("mask").dim(0);
  if (batch >= 0 && count >= 0 && count != batch && count != 2 * batch)
    sdk::Decline("a mask of rank 1 is supported only with one or two numbers for each batch item");
  r.Add(R"(
      batch = Shape(q)[0]
      bounds = Concat<axis = 0>(mask, Expand(i32[]{0}, [2 * batch - Shape(mask)[0]]))
      bounds = Reshape<allowzero = 1>(bounds, [2, batch, 1, 1, 1])
      place = Cast<to = i32>(Range(0, keys, 1))
      visible = And(Less(place, bounds[0]), GreaterOrEqual(place, bounds[1])))");
}

// Turns `mask` and `attention_bias` into one `mask` that is added to the scores. A hidden key gets
// a finite number, so a query that sees no key attends to all of them.
void AddMask(Recipe& r) {
  if (!r.Has("mask")) return r.Add("mask = attention_bias");
  const int rank = r.Rank("mask");
  if (rank < 1 || rank > 3) sdk::Decline(Fill("a mask of rank $0 is not supported", {rank}));
  if (rank == 1) {
    AddVisibleFromBounds(r);
  } else {
    r.Add("visible = Unsqueeze(Less(0, mask), $0)", {Range(1, 5 - rank)});
  }
  constexpr float kLowestHalf = -65504;
  const float hidden = r.Float("mask_filter_value");
  const bool overflows = r.node().input(0).dtype() == TN_F16 && std::isfinite(hidden);
  r.Add(R"(
      mask = Where(visible, CastLike(0, q), $0)
      mask = Expand(mask, [1, 1, 1, keys]))",
        {overflows && hidden < kLowestHalf ? Argument(kLowestHalf) : "@mask_filter_value"});
  if (r.Has("attention_bias")) r.Add("mask = mask + attention_bias");
}

// ONNX Runtime's `unidirectional` hides nothing from the last query. That is the standard op's
// `is_causal` only if there are no more new keys than queries.
bool MayHaveMoreKeys(const Recipe& r) {
  if (!r.Has("k")) return false;
  const int64_t keys = r.Input("k").dim(-2);
  return keys < 0 || keys > r.Input("q").dim(1);
}

void HideLaterKeys(Recipe& r) {
  r.Add(R"(
      query = Unsqueeze(Range(0, Shape(q)[-2], 1), [1])
      is_seen = LessOrEqual(Range(0, keys, 1), query + keys - Shape(k)[-2])
      is_seen = Or(is_seen, Equal(query, Shape(q)[-2] - 1))
      mask = Where(is_seen, $0, -inf))",
        {r.Has("mask") || r.Has("attention_bias") ? "mask" : "CastLike(0, q)"});
}

// Gives `y` from `q`, `k`, `v`, `past_key` and `past_value`, with masks over that many `keys`.
void AddAttention(Recipe& r, bool with_present, bool with_scores, bool heads_are_split) {
  r.Count("num_heads");
  AddMask(r);
  const bool looks_back = r.Int("unidirectional") == 1;
  if (looks_back && MayHaveMoreKeys(r)) HideLaterKeys(r);
  r.Add("y, $0, $1 = Attention<$2$3$4is_causal = $5>(q, k, v, mask, past_key, past_value)",
        {with_present ? "present_key, present_value" : "_, _", with_scores ? "scores" : "_",
         ScaleAttribute(r), with_scores ? "qk_matmul_output_mode = 2, " : "",
         heads_are_split ? "" : "q_num_heads = @num_heads, kv_num_heads = @num_heads, ",
         looks_back && !MayHaveMoreKeys(r) ? 1 : 0});
}

// Goes on from `y`, the product that holds the queries, keys and values side by side. `past` and
// `present` hold the keys and the values, stacked.
void AddSelfAttention(Recipe& r) {
  r.RefuseAttributes({"do_rotary", "past_present_share_buffer"});
  if (r.attributes().Ints("qkv_hidden_sizes").empty()) {
    r.Add("q, k, v = Split<axis = 2, num_outputs = 3>(y)");
  } else {
    r.Add("q, k, v = Split<axis = 2>(y, @qkv_hidden_sizes)");
  }
  if (r.Has("past")) {
    r.RequireShape("past", {2, TN_UNKNOWN, TN_UNKNOWN, TN_UNKNOWN, TN_UNKNOWN});
    r.Add("past_key = past[0]  past_value = past[1]  keys = Shape(k)[1] + Shape(past)[3]");
  } else {
    r.Add("past_key = _  past_value = _  keys = Shape(k)[1]");
  }
  AddAttention(r, r.Has("past") || r.Wants("present"), false, false);
  if (r.Wants("present"))
    r.Add("present = Concat<axis = 0>(Unsqueeze(present_key, [0]), Unsqueeze(present_value, [0]))");
}

void Attention(Recipe& r) {
  r.RefuseValues({"past_sequence_length"});
  r.RequireShape("x", {TN_UNKNOWN, TN_UNKNOWN, TN_UNKNOWN});
  r.Add(r.Has("bias") ? "y = MatMul(x, weights) + bias" : "y = MatMul(x, weights)");
  AddSelfAttention(r);
}

void QAttention(Recipe& r) {
  r.RequireShape("a", {TN_UNKNOWN, TN_UNKNOWN, TN_UNKNOWN});
  AddIntegerProduct(r);
  r.Add("attention_bias = _");
  AddSelfAttention(r);
}

void MultiHeadAttention(Recipe& r) {
  r.RefuseValues({"past_sequence_length", "cache_indirection"});
  if (!r.Has("k") || !r.Has("v")) sdk::Decline("packed queries, keys and values are not supported");
  // Cross-attention keeps its keys and values with the heads split and the bias added.
  const bool heads_are_split = r.Rank("k") == 4;
  if (r.Has("bias")) {
    r.Add("size = Shape(q)[2]  q = q + bias[:size]");
    if (!heads_are_split) r.Add("k = k + bias[size:2 * size]  v = v + bias[2 * size:]");
  }
  r.Add("keys = Shape(k)[-2]");
  if (r.Has("past_key")) r.Add("keys = keys + Shape(past_key)[2]");
  if (heads_are_split) AddSplitHeads(r, "q", "@num_heads");
  AddAttention(r, r.Has("past_key") || r.Wants("present_key") || r.Wants("present_value"),
               r.Wants("scores"), heads_are_split);
  if (heads_are_split) AddJoinHeads(r, "y");
}

// Rotates `q` and `k`. Each batch item's new steps follow its `earlier` ones.
void AddGroupRotary(Recipe& r) {
  Recipe::Require(r.Has("cos") && r.Has("sin"), "do_rotary needs the cosines and the sines");
  if (r.Has("position_ids")) {
    // A first prompt takes only where to start from them.
    r.Add(R"(from_first = [position_ids][0] + Range(0, steps, 1)
             positions = Where(Equal(total, steps), from_first, position_ids)
             positions = Expand(positions, [Shape(earlier), steps]))");
  } else {
    r.Add("positions = Unsqueeze(earlier, [1]) + Range(0, steps, 1)");
  }
  for (const std::string_view name : {"q", "k"}) {
    // A layer that shares another's cache has no keys of its own.
    if (r.Has(name) && r.Input(name).dim(1) == 0) continue;
    r.Add(R"($0 = RotaryEmbedding<interleaved = @rotary_interleaved, rotary_embedding_dim = $1>(
                    $0, cos, sin, positions))",
          {name, 2 * r.Dim("cos", 1)});
  }
}

// The past is either as long as the earlier steps, and then grows, or a buffer with room to spare.
void AddCache(Recipe& r, std::string_view present, std::string_view past, std::string_view fresh) {
  if (!r.Has(past)) return r.Add("$0 = $1", {present, fresh});
  r.Add(R"(growth = Max(total - Shape($1)[2], 0)
           $0 = TensorScatter(Pad($1, [0, 0, 0, 0, 0, 0, growth, 0]), $2, earlier))",
        {present, past, fresh});
}

void GroupQueryAttention(Recipe& r) {
  r.RefuseAttributes({"sliding_window_cache", "qk_output"});
  r.RefuseValues({"k_scale", "v_scale", "q_norm", "k_norm", "query_seqlens", "scores"});
  const int64_t heads = r.Count("num_heads");
  const int64_t kv_heads = r.Count("kv_num_heads");
  const int64_t window = r.Int("local_window_size");
  const bool causal = r.attributes().Int("causal", 1) != 0;
  Recipe::Require(window == -1 || (window > 0 && causal), "local_window_size cannot be $0",
                  {window});
  Recipe::Require(r.Has("k") == r.Has("v") && r.Has("past_key") == r.Has("past_value"),
                  "keys and values must come together");
  r.RequireShape("q", {TN_UNKNOWN, TN_UNKNOWN, TN_UNKNOWN});

  // Only a first prompt may be padded, and so have fewer steps in all than the node is given.
  r.Add(R"(
      steps = Shape(q)[1]
      total = Reshape(Cast<to = i64>(total), [])
      lengths = Reshape<allowzero = 1>(Cast<to = i64>(last_steps), Shape(q)[:1]) + 1
      earlier = Max(lengths - steps, 0))");
  if (r.Has("k")) {
    AddSplitHeads(r, "q", "@num_heads");
    AddSplitHeads(r, "k", "@kv_num_heads");
    AddSplitHeads(r, "v", "@kv_num_heads");
  } else {
    AddSplitHeads(r, "q", "@num_heads + 2 * @kv_num_heads");
    r.Add("q, k, v = Split<axis = 1>(q, $0)", {Ints{heads, kv_heads, kv_heads}});
  }
  if (r.Int("do_rotary") == 1) AddGroupRotary(r);
  AddCache(r, "present_key", "past_key", "k");
  AddCache(r, "present_value", "past_value", "v");

  // A sink is one more score in each row of the softmax, whose value is zero.
  const bool has_sink = r.Has("head_sink") || r.Int("smooth_softmax") == 1;
  r.Add(
      R"(y, _, _, $0 = Attention<$1$2is_causal = $3, softcap = @softcap, left_window_size = $4>(
                           q, present_key, present_value, attention_bias, _, _, $5))",
      {has_sink ? "scores" : "_", ScaleAttribute(r), has_sink ? "qk_matmul_output_mode = 2, " : "",
       causal ? 1 : 0, window > 0 ? window - 1 : -1, causal ? "earlier + steps" : "lengths"});
  if (has_sink) {
    r.Add("excess = ReduceLogSumExp(scores, [-1])");
    if (r.Has("head_sink")) r.Add("excess = excess - Reshape(head_sink, [@num_heads, 1, 1])");
    r.Add("y = y * Sigmoid(excess)");
  }
  AddJoinHeads(r, "y");
}

void RotaryEmbedding(Recipe& r) {
  if (r.Float("scale") != 1) sdk::Decline("a scale other than 1 is not supported");
  const bool heads_are_split = r.Rank("x") == 4;
  if (r.Rank("positions") < 2) {  // The position of the first step.
    r.Add(R"(steps = Shape(x)[-2]
             positions = Expand(Reshape(positions, []) + Range(0, steps, 1), [Shape(x)[0], steps]))");
  }
  // Unless only a part of each head is rotated, the tables tell the size of a head.
  const int64_t width = r.Input("x").dim(-1);
  int64_t heads = 0;
  if (!heads_are_split && r.Int("rotary_embedding_dim") != 0) {
    heads = r.Count("num_heads");
  } else if (!heads_are_split && width >= 0 && r.Input("cos").dim(1) > 0) {
    heads = width / (2 * r.Dim("cos", 1));
  }
  const bool splits = !heads_are_split && heads == 0;
  if (splits) AddSplitHeads(r, "x", "Shape(x)[2] / (2 * Shape(cos)[1])");
  r.Add(R"(y = RotaryEmbedding<$0interleaved = @interleaved,
                               rotary_embedding_dim = @rotary_embedding_dim>(x, cos, sin, positions))",
        {heads > 0 ? Fill("num_heads = $0, ", {heads}) : ""});
  if (splits) AddJoinHeads(r, "y");
}

#define TENON_ATTENTION_DECLARED \
  "int num_heads, int unidirectional = 0, float scale?, float mask_filter_value = -10000.0"

constexpr OpRow kOps[] = {
    {"Attention",
     "`MatMul`, `Attention`. Not `do_rotary`, `past_present_share_buffer`, or a mask of rank 4.",
     "<" TENON_ATTENTION_DECLARED ", ints qkv_hidden_sizes?, int do_rotary = 0,"
     " int rotary_embedding_dim?, int past_present_share_buffer = 0>"
     "(float x, float weights, float bias?, i32 mask?, float past?, float attention_bias?,"
     " i32 past_sequence_length?) => (float y, float present?)",
     Attention,
     "(f32[1,n,4] x, f32[4,12] w) => (y) { y = com.microsoft.Attention<num_heads = 2>(x, w) }"},
    {"GroupQueryAttention",
     "`RotaryEmbedding`, `TensorScatter`, `Attention`. Not a quantised or sliding cache, "
     "`qk_output`, `query_seqlens`, or normalisation of queries and keys.",
     R"(<int num_heads, int kv_num_heads, float scale?, float softcap?, int causal?,
         int local_window_size = -1, int do_rotary = 0, int rotary_interleaved = 0,
         int smooth_softmax?, int qk_output?, int sliding_window_cache?,
         int kv_cache_bit_width?, string k_quant_type?, string v_quant_type?,
         float qk_norm_epsilon?, float q_norm_epsilon?, float k_norm_epsilon?>
        (float q, float k?, float v?, float past_key?, float past_value?, i32 last_steps,
         i32 total!, float cos?, float sin?, i64 position_ids?, float attention_bias?,
         float head_sink?, f32 k_scale?, f32 v_scale?, float q_norm?, float k_norm?,
         i32 query_seqlens?) => (float y, float present_key?, float present_value?, float scores?))",
     GroupQueryAttention,
     R"((f32[1,2,32] qkv, f32[1,1,3,8] past) => (y, k, v) {
          y, k, v = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(
                      qkv, _, _, past, past, [4], 5) })"},
    {"MultiHeadAttention",
     "`Attention`. Not packed inputs, `past_sequence_length` or `cache_indirection`.",
     "<" TENON_ATTENTION_DECLARED ">"
     "(float q, float k?, float v?, float bias?, i32 mask?, float attention_bias?, float past_key?,"
     " float past_value?, i32 past_sequence_length?, i32 cache_indirection?)"
     " => (float y, float present_key?, float present_value?, float scores?)",
     MultiHeadAttention,
     R"((f32[1,n,8] q, f32[1,3,8] k, f32[1,3,8] v) => (y) {
          y = com.microsoft.MultiHeadAttention<num_heads = 2>(q, k, v) })"},
    {"QAttention", "`MatMulInteger`, `Mul`, `Attention`. Its limits are those of `Attention`.",
     "<" TENON_ATTENTION_DECLARED ", int do_rotary = 0, int past_present_share_buffer = 0>"
     "(byte a, byte' b, f16|f32 bias, f16|f32 a_scale, f16|f32 b_scale, i32 mask?,"
     " byte a_zero_point?, byte' b_zero_point?, f16|f32 past?) => (f16|f32 y, f16|f32 present?)",
     QAttention,
     R"((u8[1,n,4] x, i8[4,12] w, f32[12] b) => (y) {
          y = com.microsoft.QAttention<num_heads = 2>(x, w, b, 0.01, 0.002) })"},
    {"RotaryEmbedding", "`RotaryEmbedding`.",
     "<int interleaved = 0, int num_heads = 0, int rotary_embedding_dim = 0, float scale = 1.0,"
     " int is_packed_batching?>"
     "(float-f64 x, i64 positions, float-f64 cos, float-f64 sin) => (float-f64 y)",
     RotaryEmbedding,
     R"((f32[1,3,8] x, f32[5,2] angles) => (y) {
          y = com.microsoft.RotaryEmbedding(x, [1], Cos(angles), Sin(angles)) })"},
};

}  // namespace

std::span<const OpRow> AttentionOps() { return kOps; }

}  // namespace tenon::onnxruntime_ops
