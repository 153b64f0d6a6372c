// Matrix products, and the layers made of them: attention and recurrent networks.
#include <algorithm>
#include <array>

#include "core/base/limits.h"
#include "core/ops/standard/geometry.h"
#include "core/ops/standard/table.h"

namespace tenon::core {
namespace {

Status InferMatMul(InferContext& c) { return InferMatrixProduct(c, 1); }

// Input `i` has one element, or one for each row of the left matrices (`matrix` is 0) or each
// column of the right ones.
Status CheckPerLine(const InferContext& c, size_t i, size_t matrix) {
  if (!c.ranked(i) || !c.ranked(matrix)) return Ok();
  if (c.rank(i) <= 1 && c.type(i).count() == 1) return Ok();
  Dims lines = c.dims(matrix);
  if (lines.size() < 2) return c.CheckOneElement(i);
  const size_t summed = lines.size() - (matrix == 0 ? 1 : 2);
  lines[summed] = 1;
  if (c.rank(i) == 1) return c.Match(i, {lines[matrix == 0 ? summed - 1 : summed + 1]});
  return c.CheckBroadcastsTo(i, lines);
}

Status InferMatMulInteger(InferContext& c) {
  TN_RETURN_IF_ERROR(InferMatrixProduct(c, 1));
  TN_RETURN_IF_ERROR(CheckPerLine(c, 2, 0));
  return CheckPerLine(c, 3, 1);
}

Status InferQLinearMatMul(InferContext& c) {
  TN_RETURN_IF_ERROR(InferMatrixProduct(c, 3));
  for (const size_t i : {1, 2, 4, 5}) TN_RETURN_IF_ERROR(CheckPerLine(c, i, i < 3 ? 0 : 3));
  TN_RETURN_IF_ERROR(c.CheckOneElement(6));
  return c.CheckOneElement(7);
}

Status InferGemm(InferContext& c) {
  int64_t m = kUnknown;
  int64_t k = kUnknown;
  int64_t n = kUnknown;
  TN_RETURN_IF_ERROR(c.Int("transA") != 0 ? c.Match(0, {&k, &m}) : c.Match(0, {&m, &k}));
  TN_RETURN_IF_ERROR(c.Int("transB") != 0 ? c.Match(1, {&n, &k}) : c.Match(1, {&k, &n}));
  c.SetDims(0, {m, n});
  return c.CheckBroadcastsTo(2, Dims{m, n});
}

Status InferGroupedMatMul(InferContext& c) {
  int64_t groups = kUnknown;
  int64_t m = kUnknown;
  int64_t k = kUnknown;
  int64_t n = kUnknown;
  int64_t choices = kUnknown;
  TN_RETURN_IF_ERROR(c.Match(0, {&m, &k}));
  TN_RETURN_IF_ERROR(c.Int("transB") != 0 ? c.Match(1, {&groups, &n, &k})
                                          : c.Match(1, {&groups, &k, &n}));
  TN_RETURN_IF_ERROR(c.Match(2, {&m, &choices}));
  TN_RETURN_IF_ERROR(c.Match(3, {groups, &n}));
  c.SetDims(0, {m, choices, n});
  return Ok();
}

Status InferDet(InferContext& c) {
  TN_RETURN_IF_ERROR(c.CheckMinRank(0, 2));
  if (!c.ranked(0)) return Ok();
  Dims dims = c.dims(0);
  TN_REQUIRE(Unify(dims.back(), dims[dims.size() - 2]), c.Show(0), " must hold square matrices");
  c.SetDims(0, DimSpan(dims).first(dims.size() - 2));
  return Ok();
}

// Replaces the ellipsis of `term`, if it has one, with the labels of the last `count` axes.
Status SpellOut(std::string& term, int count) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  for (const char label : term) {
    TN_REQUIRE((label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z'),
               "the equation has the stray character ", Quoted({&label, 1}));
  }
  for (int i = 1; dots != std::string::npos && i <= count; ++i) {
    term.insert(dots, 1, static_cast<char>('A' - i));
  }
  return Ok();
}

Status InferEinsum(InferContext& c) {
  for (size_t i = 0; i < c.operands().size(); ++i) {
    if (!c.ranked(i)) return Ok();
  }
  TN_ASSIGN_OR_RETURN(const Equation equation, ParseEquation(c));
  std::array<Dims, 128> sizes;
  for (size_t i = 0; i < equation.inputs.size(); ++i) {
    const std::string& term = equation.inputs[i];
    for (size_t axis = 0; axis < term.size(); ++axis) {
      int64_t size = c.dims(i)[axis];
      TN_REQUIRE(Unify(size, c.dims(i)[term.find(term[axis])]) &&
                     Broadcast(sizes[term[axis]], {&size, 1}).ok(),
                 "axis ", axis, " of input ", i, ", ", c.type(i).ToString(),
                 ", differs in size from another with its label");
    }
  }
  Dims dims;
  for (const char label : equation.output) dims.push_back(sizes[label][0]);
  c.SetDims(0, dims);
  return Ok();
}

// An input as [batch, heads, steps, size], also if its heads lie side by side on the last of three
// axes. `dims` has what is known already.
Status MatchHeads(const InferContext& c, size_t i, std::string_view attribute, Dims& dims) {
  if (c.rank(i) != 3) return c.MatchDims(i, dims);
  const int64_t heads = c.Int(attribute);
  TN_REQUIRE(heads > 0, c.Show(i), " has rank 3, so ", attribute, " must be positive");
  int64_t hidden = MulDims(heads, dims[3]);
  TN_RETURN_IF_ERROR(c.Match(i, {&dims[0], &dims[2], &hidden}));
  TN_REQUIRE(!IsKnown(hidden) || hidden % heads == 0, attribute, " ", heads,
             " does not divide the last axis of ", c.Show(i));
  dims[1] = heads;
  dims[3] = IsKnown(hidden) ? hidden / heads : kUnknown;
  return Ok();
}

Status InferAttention(InferContext& c) {
  const int64_t mode = c.Int("qk_matmul_output_mode");
  TN_REQUIRE(mode >= 0 && mode <= 3, "qk_matmul_output_mode ", mode, " is out of range");
  const int64_t precision = c.Int("softmax_precision", TN_F32);
  TN_REQUIRE(
      precision == TN_F32 || precision == TN_F64 || precision == TN_F16 || precision == TN_BF16,
      "softmax_precision ", precision, " is not a floating-point dtype");
  for (const char* side : {"left_window_size", "right_window_size"})
    TN_REQUIRE(c.Int(side) >= -1, side, " ", c.Int(side), " is neither a size nor -1");
  TN_REQUIRE(c.has(4) == c.has(5), "past_key and past_value must come together");
  for (const size_t i : {1, 2}) {
    TN_REQUIRE(!c.ranked(0) || !c.ranked(i) || c.rank(0) == c.rank(i), c.Show(0), " and ",
               c.Show(i), " differ in rank");
  }
  Dims q(4, kUnknown);
  TN_RETURN_IF_ERROR(MatchHeads(c, 0, "q_num_heads", q));
  Dims k = {q[0], kUnknown, kUnknown, q[3]};
  TN_RETURN_IF_ERROR(MatchHeads(c, 1, "kv_num_heads", k));
  Dims v = {k[0], k[1], k[2], kUnknown};
  TN_RETURN_IF_ERROR(MatchHeads(c, 2, "kv_num_heads", v));
  TN_REQUIRE(!IsKnown(q[1]) || !IsKnown(v[1]) || (v[1] > 0 && q[1] % v[1] == 0), "the ", q[1],
             " heads of q are not a multiple of the ", v[1], " of k and v");
  int64_t past = c.has(4) ? kUnknown : 0;
  TN_RETURN_IF_ERROR(c.Match(4, {v[0], v[1], &past, k[3]}));
  TN_RETURN_IF_ERROR(c.Match(5, {v[0], v[1], &past, v[3]}));
  TN_RETURN_IF_ERROR(c.Match(6, {v[0]}));
  const int64_t total = AddDims(past, v[2]);
  TN_RETURN_IF_ERROR(c.CheckMinRank(3, 1));
  if (c.ranked(3)) {  // A mask may stop short of the last keys.
    const int64_t masked = c.dims(3).back();
    TN_REQUIRE(!IsKnown(total) || masked <= std::max<int64_t>(total, 1), c.Show(3),
               " is longer than the ", total, " keys");
    TN_RETURN_IF_ERROR(c.CheckBroadcastsTo(3, Dims{v[0], q[1], q[2], masked}));
  }
  if (c.rank(0) == 3) c.SetDims(0, {v[0], q[2], MulDims(q[1], v[3])});
  if (c.rank(0) == 4) c.SetDims(0, {v[0], q[1], q[2], v[3]});
  c.SetDims(1, {v[0], v[1], total, k[3]});
  c.SetDims(2, {v[0], v[1], total, v[3]});
  c.SetDims(3, {v[0], q[1], q[2], total});
  return Ok();
}

Status InferRotaryEmbedding(InferContext& c) {
  Dims x(4, kUnknown);
  TN_RETURN_IF_ERROR(MatchHeads(c, 0, "num_heads", x));
  const int64_t asked = c.Int("rotary_embedding_dim");
  TN_REQUIRE(asked >= 0 && (!IsKnown(x[3]) || asked <= x[3]), "rotary_embedding_dim ", asked,
             " is out of range for ", c.Show(0));
  const int64_t rotated = asked != 0 ? asked : x[3];
  TN_REQUIRE(!IsKnown(rotated) || rotated % 2 == 0, "the ", rotated, " elements to rotate are odd");
  const int64_t half = IsKnown(rotated) ? rotated / 2 : kUnknown;
  Dims cache = c.has(3) ? Dims{kUnknown, half} : Dims{x[0], x[2], half};
  TN_RETURN_IF_ERROR(c.MatchDims(1, cache));
  TN_RETURN_IF_ERROR(c.MatchDims(2, cache));
  TN_RETURN_IF_ERROR(c.Match(3, {x[0], x[2]}));
  return InferSameShape(c);
}

// The last axis of a decay or a beta has one of two sizes, where `other` may be unknown.
Status MatchGate(const InferContext& c, size_t i, const Dims& q, int64_t heads, int64_t other) {
  int64_t size = kUnknown;
  TN_RETURN_IF_ERROR(c.Match(i, {q[0], q[2], &size}));
  TN_REQUIRE(!IsKnown(size) || !IsKnown(other) || size == heads || size == other,
             "the last axis of ", c.Show(i), " must have size ", heads, " or ", other);
  return Ok();
}

Status InferLinearAttention(InferContext& c) {
  const int64_t q_heads = c.Int("q_num_heads");
  const int64_t k_heads = c.Int("kv_num_heads");
  const int64_t v_heads = c.Int("v_num_heads") != 0 ? c.Int("v_num_heads") : k_heads;
  TN_REQUIRE(q_heads > 0 && k_heads > 0 && v_heads > 0, "the numbers of heads must be positive");
  TN_REQUIRE(q_heads % k_heads == 0 && v_heads % k_heads == 0,
             "q_num_heads and v_num_heads must be multiples of kv_num_heads");
  TN_REQUIRE(c.Int("v_num_heads") == 0 || q_heads == k_heads,
             "with v_num_heads, q_num_heads must equal kv_num_heads");
  const std::string_view rule = c.String("update_rule");
  TN_REQUIRE(c.has(4) == rule.starts_with("gated"), "update_rule ", rule,
             c.has(4) ? " takes no decay" : " needs decay");
  TN_REQUIRE(c.has(5) == rule.ends_with("delta"), "update_rule ", rule,
             c.has(5) ? " takes no beta" : " needs beta");
  for (const size_t i : {0, 1, 2}) TN_RETURN_IF_ERROR(c.Match(i, {kUnknown, kUnknown, kUnknown}));
  Dims q(4, kUnknown);
  TN_RETURN_IF_ERROR(MatchHeads(c, 0, "q_num_heads", q));
  TN_RETURN_IF_ERROR(MatchHeads(c, 1, "kv_num_heads", q));
  Dims v = {q[0], kUnknown, q[2], kUnknown};
  TN_RETURN_IF_ERROR(MatchHeads(c, 2, v_heads == k_heads ? "kv_num_heads" : "v_num_heads", v));
  Dims state = {v[0], v_heads, q[3], v[3]};
  TN_RETURN_IF_ERROR(c.MatchDims(3, state));
  TN_REQUIRE(state[2] != 0 && state[3] != 0, "a head of keys or values has no elements");
  TN_RETURN_IF_ERROR(MatchGate(c, 4, v, v_heads, MulDims(v_heads, state[2])));
  TN_RETURN_IF_ERROR(MatchGate(c, 5, v, v_heads, 1));
  c.SetDims(0, {state[0], v[2], MulDims(std::max(q_heads, v_heads), state[3])});
  for (const size_t i : {1, 2}) c.SetDType(i, c.dtype(c.has(3) ? 3 : 0));
  c.SetDims(1, state);
  state.insert(state.begin() + 1, v[2]);
  c.SetDims(2, state);
  return Ok();
}

Status CheckActivations(const InferContext& c, size_t needed) {
  constexpr std::string_view kNames[] = {
      "Relu",       "Tanh",        "Sigmoid", "Affine",   "LeakyRelu", "ThresholdedRelu",
      "ScaledTanh", "HardSigmoid", "Elu",     "Softsign", "Softplus"};
  const auto names = c.attributes().Strings("activations");
  // RNN's default names two, whatever the direction.
  TN_REQUIRE(names.empty() || names.size() == needed || (needed == 1 && names.size() == 2),
             "activations has ", names.size(), " names, but must have ", needed);
  for (const tn_string& name : names) {
    TN_REQUIRE(std::count(std::begin(kNames), std::end(kNames), ToStringView(name)) == 1,
               "activation ", Quoted(ToStringView(name)), " is not one of ", Join(kNames, ", "));
  }
  return Ok();
}

Status InferRecurrent(InferContext& c, int64_t gates, size_t activations) {
  const int64_t directions = c.String("direction") == "bidirectional" ? 2 : 1;
  TN_RETURN_IF_ERROR(CheckActivations(c, activations * directions));
  TN_REQUIRE(c.Int("layout") == 0 || c.Int("layout") == 1, "layout must be 0 or 1");
  TN_REQUIRE(c.Int("hidden_size") >= 0, "hidden_size is negative");
  TN_REQUIRE(c.attributes().Float("clip") >= 0, "clip is negative");
  const bool batch_first = c.Int("layout") == 1;
  int64_t hidden = c.Int("hidden_size", kUnknown);
  Dims x(3, kUnknown);
  TN_RETURN_IF_ERROR(c.MatchDims(0, x));
  const int64_t steps = x[batch_first ? 1 : 0];
  const int64_t batch = x[batch_first ? 0 : 1];
  TN_RETURN_IF_ERROR(c.Match(2, {directions, kUnknown, &hidden}));
  const int64_t rows = MulDims(gates, hidden);
  TN_RETURN_IF_ERROR(c.Match(1, {directions, rows, x[2]}));
  TN_RETURN_IF_ERROR(c.Match(2, {directions, rows, hidden}));
  TN_RETURN_IF_ERROR(c.Match(3, {directions, MulDims(2, rows)}));
  TN_RETURN_IF_ERROR(c.Match(4, {batch}));
  Dims state = batch_first ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden};
  TN_RETURN_IF_ERROR(c.MatchDims(5, state));
  TN_RETURN_IF_ERROR(c.MatchDims(6, state));
  TN_RETURN_IF_ERROR(c.Match(7, {directions, MulDims(3, hidden)}));
  c.SetDims(1, state);
  c.SetDims(2, state);
  state.insert(state.begin() + (batch_first ? 1 : 0), steps);
  c.SetDims(0, state);
  return Ok();
}

// Version 1 caps the scores after masking them, aligns a causal mask without regard to key_lengths,
// gives NaN for a query that sees no key, and has the scores of modes 1 and 2 in its own order.
std::string_view AttentionErratum(const Graph& /*graph*/, const Node& node) {
  const AttributeView attributes = node.attributes.view();
  if (node.input(3) != kNone || node.input(6) != kNone)
    return "a query that a mask or key_lengths leaves no key gives NaN";
  if (attributes.Int("is_causal") != 0 && attributes.Float("softcap") > 0)
    return "softcap undoes the causal mask";
  const int64_t mode = attributes.Int("qk_matmul_output_mode");
  if (node.output(3) != kNone && (mode == 1 || mode == 2))
    return "qk_matmul_output_mode has another meaning";
  return "";
}

#define TN_ATTENTION                                                                       \
  "int is_causal = 0, int kv_num_heads?, int q_num_heads?, int qk_matmul_output_mode = 0," \
  " float scale?, float softcap = 0, int softmax_precision?>"                              \
  "(float q, float k, float' v, number|bool mask?, float past_key?, float' past_value?,"   \
  " i64 key_lengths?) => (float y, float present_key?, float' present_value?, float scores?)"

#define TN_RECURRENT                                                              \
  "floats activation_alpha?, floats activation_beta?, float clip?, "              \
  R"(string direction = "forward"|"reverse"|"bidirectional", int hidden_size?, )" \
  "int layout = 0>(float x, float w, float r, float b?, i32 lengths?, float initial_h?"

constexpr OpRow kOps[] = {
    {"MatMul", "(wide a, wide b) => (wide y)", "The matrix product, broadcast over leading axes.",
     InferMatMul, kPrimitive},
    {"Gemm",
     "<float alpha = 1, float beta = 1, int transA = 0, int transB = 0>"
     "(wide a, wide b, wide c?) => (wide y)",
     "alpha * a * b + beta * c, for matrices that may be transposed.", InferGemm},
    {"GroupedMatMul",
     "<int transB = 0>(float x, float weights, index groups, float bias?) => (float y)",
     "Multiplies each row by the matrices of the groups, or experts, chosen for it.",
     InferGroupedMatMul},
    {"MatMulInteger", "(byte a, byte' b, byte a_zero_point?, byte' b_zero_point?) => (i32 y)",
     "MatMul of bytes less their zero points.", InferMatMulInteger},
    {"QLinearMatMul",
     "(byte|f8 a, float-f64 a_scale, byte|f8 a_zero_point, byte|f8' b, float-f64 b_scale,"
     " byte|f8' b_zero_point, float-f64 y_scale, byte|f8'' y_zero_point) => (byte|f8'' y)",
     "MatMul of quantised tensors.", InferQLinearMatMul},
    {"Einsum", "<string equation>(number-bf16 xs...) => (number-bf16 y)",
     "Sums of products, in Einstein's notation.", InferEinsum},
    {"Det", "(float x) => (float y)", "The determinant of each matrix.", InferDet},
    {"Attention", "<" TN_ATTENTION,
     "Scaled dot-product attention, with grouped heads, masks and a cache.", InferAttention},
    {"Attention", "<int left_window_size = -1, int right_window_size = -1, " TN_ATTENTION,
     "Scaled dot-product attention, with grouped heads, masks, a sliding window and a cache.",
     InferAttention, 0, 2, AttentionErratum},
    {"LinearAttention",
     R"(<int chunk_size = 64, int kv_num_heads, int q_num_heads, float scale = 0,
         string update_rule = "gated_delta"|"linear"|"gated"|"delta", int v_num_heads = 0>
        (float-f64 q, float-f64 k, float-f64 v, float-f64' past_state?, float-f64 decay?,
         float-f64 beta?) => (float-f64 y, float-f64' present_state, float-f64' states?))",
     "Attention without softmax, whose past is a matrix of fixed size for each head.",
     InferLinearAttention},
    {"RotaryEmbedding",
     "<int interleaved = 0, int num_heads?, int rotary_embedding_dim = 0>"
     "(float-f64 x, float-f64 cos, float-f64 sin, i64 positions?) => (float-f64 y)",
     "Rotates pairs of each head's elements by angles that depend on position.",
     InferRotaryEmbedding},
    {"RNN",
     R"(<strings activations = ["Tanh", "Tanh"], )" TN_RECURRENT ") => (float y?, float y_h?)",
     "A simple recurrent layer.", [](InferContext& c) { return InferRecurrent(c, 1, 1); }},
    {"GRU",
     "<strings activations?, int linear_before_reset = 0, " TN_RECURRENT
     ") => (float y?, float y_h?)",
     "A layer of gated recurrent units.", [](InferContext& c) { return InferRecurrent(c, 3, 2); }},
    {"LSTM",
     "<strings activations?, int input_forget = 0, " TN_RECURRENT
     ", float initial_c?, float p?) => (float y?, float y_h?, float y_c?)",
     "A layer of long short-term memory.", [](InferContext& c) { return InferRecurrent(c, 4, 3); }},
};

}  // namespace

Status InferMatrixProduct(InferContext& c, size_t b) {
  TN_RETURN_IF_ERROR(c.CheckMinRank(0, 1));
  TN_RETURN_IF_ERROR(c.CheckMinRank(b, 1));
  if (!c.ranked(0) || !c.ranked(b)) return Ok();
  const DimSpan left = c.dims(0);
  const DimSpan right = c.dims(b);
  const size_t right_batch = std::max<size_t>(right.size(), 2) - 2;
  int64_t depth = left.back();
  Dims dims(left.begin(), left.end() - std::min<std::ptrdiff_t>(c.rank(0), 2));
  TN_REQUIRE(Unify(depth, right[right_batch]) && Broadcast(dims, right.first(right_batch)).ok(),
             c.Show(0), " and ", c.Show(b), " cannot be multiplied");
  if (left.size() > 1) dims.push_back(left[left.size() - 2]);
  if (right.size() > 1) dims.push_back(right.back());
  c.SetDims(0, dims);
  return Ok();
}

StatusOr<Equation> ParseEquation(const InferContext& c) {
  std::string text(c.String("equation"));
  std::erase(text, ' ');
  const size_t arrow = std::min(text.find("->"), text.size());
  Equation equation{{""}, arrow < text.size() ? text.substr(arrow + 2) : "..."};
  for (const char letter : text.substr(0, arrow)) {
    letter == ',' ? equation.inputs.emplace_back() : equation.inputs.back() += letter;
  }
  TN_REQUIRE(equation.inputs.size() == c.operands().size(), "the equation has ",
             equation.inputs.size(), " terms for ", c.operands().size(), " inputs");
  int widest = 0;
  std::array<size_t, 128> uses{};
  for (size_t i = 0; i < equation.inputs.size(); ++i) {
    std::string& term = equation.inputs[i];
    const int hidden = term.size() <= c.rank(i) + 3 && term.find("...") != std::string::npos
                           ? c.rank(i) + 3 - static_cast<int>(term.size())
                           : 0;
    TN_RETURN_IF_ERROR(SpellOut(term, hidden));
    TN_REQUIRE(term.size() == c.rank(i), "term ", i, " of the equation does not fit ",
               c.type(i).ToString());
    widest = std::max(widest, hidden);
    for (const char label : term) ++uses[label];
  }
  TN_RETURN_IF_ERROR(SpellOut(equation.output, widest));
  for (char label = 'A'; arrow == text.size() && label <= 'z'; ++label) {
    if (uses[label] == 1) equation.output += label;
  }
  for (const char label : equation.output) {
    TN_REQUIRE(std::exchange(uses[label], 0) > 0, "label ", Quoted({&label, 1}),
               " of the equation's output is repeated, or in no input");
  }
  return equation;
}

std::span<const OpRow> MatrixOps() { return kOps; }

}  // namespace tenon::core
