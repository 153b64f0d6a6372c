// Decompositions of matrix products, attention and recurrent layers.
#include <algorithm>
#include <cmath>

#include "core/ops/decompositions/scaling.h"
#include "core/ops/decompositions/table.h"
#include "core/ops/standard/geometry.h"

namespace tenon::core {
namespace {

// Recurrent layers and determinants are unrolled, at some tens of nodes a step.
constexpr int64_t kMaxSteps = 512;

Status Gemm(Expansion& e) {
  const InferContext& c = e.context();
  float alpha = c.attributes().Float("alpha");
  const float beta = c.has(2) ? c.attributes().Float("beta") : 0;
  // A small `alpha` may be what brings the product into range, so the operands share it beforehand.
  if (!Contains(kInts, c.dtype(0)) && alpha != 0 && std::fabs(alpha) < 1) {
    const int exponent = std::ilogb(alpha);
    NameReal(e, "left", std::ldexp(1.0, exponent - exponent / 2));
    NameReal(e, "right", std::ldexp(1.0, exponent / 2));
    e.Run("a = a * left  b = b * right");
    alpha = std::ldexp(alpha, -exponent);
    NameReal(e, "alpha", alpha);
  } else {
    e.Run("alpha = @alpha");
  }
  e.Run("y = MatMul($0, $1)", c.Int("transA") != 0 ? "Transpose(a)" : "a",
        c.Int("transB") != 0 ? "Transpose(b)" : "b");
  if (Contains(kInts, c.dtype(0)) && (alpha != std::floor(alpha) || beta != std::floor(beta))) {
    e.Run("y = Cast<to = f64>(y)  c = Cast<to = f64>(c ?? 0)");
  }
  if (alpha != 1) e.Run("y = y * alpha");
  if (beta != 0) e.Run(beta == 1 ? "y = y + c" : "y = y + c * @beta");
  return Ok();
}

// Gives input `i`, which has one element or one for each line of a matrix, a shape that broadcasts
// over that matrix.
void SpreadOverLines(Expansion& e, size_t i, bool rows) {
  const InferContext& c = e.context();
  const std::string& name = c.node().op->input(i).name;
  if (!c.has(i)) {
    e.Run("$0 = i32[]{0}", name);
  } else if (c.type(i).count() == 1) {
    e.Run("$0 = Reshape($0, [])", name);
  } else if (rows && c.rank(i) == 1 && c.rank(0) > 1) {
    e.Run("$0 = Unsqueeze($0, [1])", name);
  }
}

#define TN_CENTERED_PRODUCT                                    \
  "y = MatMul(Cast<to = $0>(a) - Cast<to = $0>(a_zero_point)," \
  "           Cast<to = $0>(b) - Cast<to = $0>(b_zero_point))"

Status MatMulInteger(Expansion& e) {
  SpreadOverLines(e, 2, true);
  SpreadOverLines(e, 3, false);
  e.Run(TN_CENTERED_PRODUCT, "i32");
  return Ok();
}

Status QLinearMatMul(Expansion& e) {
  const InferContext& c = e.context();
  TN_REQUIRE(
      std::min(c.rank(0), c.rank(3)) > 1 || (c.type(1).count() == 1 && c.type(4).count() == 1),
      "a vector is multiplied, and there are several scales");
  for (const size_t i : {1, 2, 4, 5}) SpreadOverLines(e, i, i < 3);
  e.Run(TN_CENTERED_PRODUCT,
        Contains(kInts, c.dtype(0)) && Contains(kInts, c.dtype(3)) ? "i32" : "f32");
  e.SetInput("zero", 7);  // In its own dtype.
  e.Run(
      "y = Cast<to = f32>(y) * (a_scale * b_scale / Reshape(y_scale, []))"
      "  y = QuantizeLinear(y, 1.0, Reshape(zero, []))");
  return Ok();
}

// Gaussian elimination with partial pivoting. Each step removes the first row and column.
Status Det(Expansion& e) {
  const InferContext& c = e.context();
  const int64_t size = c.dims(0).back();
  TN_REQUIRE(IsKnown(size) && size <= kMaxSteps, c.Show(0), " must have a known size of at most ",
             kMaxSteps);
  e.Run("y = Expand(CastLike(1, x), [Shape<end = -2>(x), 1, 1])");
  for (int64_t left = size; left > 0; --left) {
    e.Run(
        "best = ArgMax<axis = -2>(Abs(Slice(x, [0], [1], [-1])))  chosen = Equal($0, best)"
        "  row = ReduceSum(Where(chosen, x, 0), [-2])  pivot = Slice(row, [0], [1], [-1])"
        "  y = y * Where(Equal(best, 0), pivot, 0 - pivot)"
        "  x = Slice(Where(chosen, Slice(x, [0], [1], [-2]), x), [1], [inf], [-2])"
        "  x = x - Slice(x, [0], [1], [-1]) / Where(Equal(pivot, 0), 1, pivot) * row"
        "  x = Slice(x, [1], [inf], [-1])",
        Ramp(Cat(left), 1));
  }
  e.Run("y = Squeeze(y, [-2, -1])");
  return Ok();
}

// A value of an Einsum, under `name`, and the labels of its axes.
struct Labelled {
  std::string_view name;
  std::string labels;

  bool Has(char label) const { return labels.find(label) != std::string::npos; }
};

std::string LabelsWhere(const std::string& labels, const std::function<bool(char)>& keep) {
  std::string kept = labels;
  std::erase_if(kept, [&](char label) { return !keep(label); });
  return kept;
}

void Reorder(Expansion& e, Labelled& value, const std::string& labels) {
  if (labels == value.labels) return;
  Dims perm;
  for (const char label : labels) perm.push_back(static_cast<int64_t>(value.labels.find(label)));
  e.Run("$0 = Transpose<perm = $1>($0)", value.name, List(perm));
  value.labels = labels;
}

// Takes the diagonal of each repeated label, and sums over those that are not `needed`.
void Simplify(Expansion& e, Labelled& value, const std::string& needed) {
  for (auto axis = static_cast<int64_t>(value.labels.size()) - 1; axis >= 0; --axis) {
    const auto first = static_cast<int64_t>(value.labels.find(value.labels[axis]));
    const auto last = static_cast<int64_t>(value.labels.size()) - 1;
    if (first == axis && needed.find(value.labels[axis]) != std::string::npos) continue;
    if (first != axis) {
      e.Run("n = Shape($0)[$1]  $0 = Where(Equal($2, $3), $0, 0)", value.name, axis,
            Ramp("n", last - first), Ramp("n", last - axis));
    }
    e.Run("$0 = ReduceSum<keepdims = 0>($0, [$1])", value.name, axis);
    value.labels.erase(axis, 1);
  }
}

// Multiplies `x` into `y`, summing over the labels that they share and that are not `needed`.
void Contract(Expansion& e, Labelled& y, Labelled x, const std::string& needed) {
  const auto is_needed = [&](char label) { return needed.find(label) != std::string::npos; };
  const std::string batch = LabelsWhere(y.labels, [&](char l) { return x.Has(l) && is_needed(l); });
  const std::string summed =
      LabelsWhere(y.labels, [&](char l) { return x.Has(l) && !is_needed(l); });
  const std::string rows = LabelsWhere(y.labels, [&](char l) { return !x.Has(l); });
  const std::string columns = LabelsWhere(x.labels, [&](char l) { return !y.Has(l); });
  Reorder(e, y, batch + rows + summed);
  Reorder(e, x, batch + summed + columns);
  e.Run(
      "s = Shape(y)  t = Shape(x)  rows = s[$0:$1]  columns = t[$2:]"
      "  same = Equal(s[$1:], t[$0:$2])  depth = Where(Equal(s[$1:], 1), t[$0:$2], s[$1:])",
      batch.size(), batch.size() + rows.size(), batch.size() + summed.size());
  if (e.Ints("same") != Dims(summed.size(), 1)) {
    e.Run("y = Expand(y, depth)  x = Expand(x, [depth, columns])");
  }
  e.Run(
      "y = MatMul(Reshape<allowzero = 1>(y, [s[:$0], ReduceProd(rows), ReduceProd(depth)]),"
      "           Reshape<allowzero = 1>(x, [t[:$0], ReduceProd(depth), ReduceProd(columns)]))"
      "  y = Reshape<allowzero = 1>(y, [Shape<end = -2>(y), rows, columns])",
      batch.size());
  y.labels = batch + rows + columns;
}

Status Einsum(Expansion& e) {
  const InferContext& c = e.context();
  TN_ASSIGN_OR_RETURN(const Equation equation, ParseEquation(c));
  const DType dtype = DTypeBits(c.dtype(0)) >= 32 ? c.dtype(0)
                      : c.dtype(0) == TN_F16      ? TN_F32
                                                  : TN_I32;
  Labelled y{"y"};
  for (size_t i = 0; i < equation.inputs.size(); ++i) {
    std::string later = equation.output;
    for (size_t k = i + 1; k < equation.inputs.size(); ++k) later += equation.inputs[k];
    Labelled x{i == 0 ? "y" : "x", equation.inputs[i]};
    e.SetInput(x.name, i);
    e.Run("$0 = Cast<to = $1>($0)", x.name, dtype);
    Simplify(e, x, later + y.labels);
    if (i == 0) {
      y = x;
    } else {
      Contract(e, y, x, later);
    }
  }
  Reorder(e, y, equation.output);
  e.Run("y = Cast<to = $0>(y)", c.dtype(0));
  return Ok();
}

// Makes `name` [batch, heads, steps, size] if it has rank 3.
void SplitHeads(Expansion& e, std::string_view name, std::string_view heads) {
  if (e.context().rank(0) != 3) return;
  e.Run(
      "s = Shape($0)  $0 = Reshape<allowzero = 1>($0, [s[:2], @$1, s[2] / @$1])"
      "  $0 = Transpose<perm = [0, 2, 1, 3]>($0)",
      name, heads);
}

void JoinHeads(Expansion& e) {
  if (e.context().rank(0) != 3) return;
  e.Run(
      "s = Shape(y)"
      "  y = Reshape<allowzero = 1>(Transpose<perm = [0, 2, 1, 3]>(y), [s[0], s[2], s[1] * s[3]])");
}

// Gives `bias`, the sum of every kind of mask, which broadcasts to the logits and has `keys`
// columns. False if there is no mask.
bool SumMasks(Expansion& e) {
  const InferContext& c = e.context();
  bool any = false;
  const auto add = [&](std::string_view term) {
    e.Run(std::exchange(any, true) ? "bias = bias + $0" : "bias = $0", term);
  };
  const auto hide = [&](std::string_view test) {
    add(Cat("Where(", test, ", CastLike(-inf, q), 0)"));
  };
  if (c.has(3)) {
    e.Run(c.dtype(3) == TN_BOOL ? "mask = Where(mask, CastLike(0, q), -inf)"
                                : "mask = CastLike(mask, q)");
    add("Pad(mask, [0, keys - Shape(mask)[-1]], -inf, [-1])");
  }
  // A query's place among the keys is after the past, or such that the last query is the last key.
  e.Run("key = $0  query = $1", Ramp("keys"), Ramp("Shape(q)[2]", 1));
  if (c.has(6)) e.Run("lengths = $0", Upright("key_lengths", 3));
  if (c.has(4) || c.has(6))
    e.Run("query = query + $0", c.has(4) ? "Shape(past_key)[2]" : "(lengths - Shape(q)[2])");
  if (c.Int("is_causal") != 0) hide("Less(query, key)");
  if (c.Int("left_window_size") >= 0) hide("Less(@left_window_size, query - key)");
  if (c.Int("right_window_size") >= 0) hide("Less(@right_window_size, key - query)");
  if (c.has(6)) add("Where(Less(key, lengths), CastLike(0, q), -inf)");
  return any;
}

Status Attention(Expansion& e) {
  const InferContext& c = e.context();
  SplitHeads(e, "q", "q_num_heads");
  SplitHeads(e, "k", "kv_num_heads");
  SplitHeads(e, "v", "kv_num_heads");
  if (c.has(4)) e.Run("k = Concat<axis = 2>(past_key, k)  v = Concat<axis = 2>(past_value, v)");
  // The queries that share a head of keys are laid end to end, so that no key is copied.
  e.Run(
      "present_key = k  present_value = v  s = Shape(q)  t = Shape(k)  keys = t[2]"
      "  grouped = [t[:2], s[1] / t[1] * s[2]]"
      "  q = q * (@scale ?? 1 / Sqrt(CastLike(s[3], q)))"
      "  logits = MatMul(Reshape<allowzero = 1>(q, [grouped, s[3]]), Transpose<perm = [0, 1, 3, "
      "2]>(k))"
      "  logits = Reshape<allowzero = 1>(logits, [s[:3], keys])  stage0 = logits");
  if (c.attributes().Float("softcap") > 0) e.Run("logits = Tanh(logits / @softcap) * @softcap");
  e.Run("stage1 = logits  stage2 = logits");
  if (SumMasks(e)) e.Run("stage2 = logits + bias");
  // A query that sees no key gives zeros. Its row is left unmasked until then, so that no NaN
  // arises and the products and Softmax stay in the pattern that devices fuse.
  const bool may_see_nothing = c.has(3) || c.has(6) || c.Int("left_window_size") >= 0;
  if (may_see_nothing) e.Run("empty = Equal(ReduceMax(bias, [-1]), -inf)");
  e.Run(
      "stage3 = Softmax($0)"
      "  y = MatMul(Reshape<allowzero = 1>(stage3, [grouped, keys]), CastLike(v, q))"
      "  y = Reshape<allowzero = 1>(y, [s[:3], Shape(v)[3]])",
      may_see_nothing ? "logits + Where(empty, 0, bias)" : "stage2");
  if (may_see_nothing) e.Run("y = Where(empty, 0, y)  stage3 = Where(empty, 0, stage3)");
  e.Run("scores = stage$0", c.Int("qk_matmul_output_mode"));
  JoinHeads(e);
  return Ok();
}

Status RotaryEmbedding(Expansion& e) {
  const InferContext& c = e.context();
  SplitHeads(e, "x", "num_heads");
  if (c.has(3)) e.Run("cos = cos[positions]  sin = sin[positions]");
  const bool interleaved = c.Int("interleaved") != 0;
  e.Run(
      "s = Shape(x)  n = $0  cos = Unsqueeze(cos, [1])  sin = Unsqueeze(sin, [1])"
      "  pairs = Reshape<allowzero = 1>(Slice(x, [0], [n], [3]), [s[:3], $1])"
      "  a = Gather<axis = $2>(pairs, 0)  b = Gather<axis = $2>(pairs, 1)"
      "  y = Concat<axis = $2>(Unsqueeze(cos * a - sin * b, [$2]), Unsqueeze(sin * a + cos * b, "
      "[$2]))"
      "  y = Reshape<allowzero = 1>(y, [s[:3], n])",
      c.Int("rotary_embedding_dim") != 0 ? "@rotary_embedding_dim" : "s[3]",
      interleaved ? "n / 2, 2" : "2, n / 2", interleaved ? 4 : 3);
  if (c.Int("rotary_embedding_dim") != 0)
    e.Run("y = Concat<axis = 3>(y, Slice(x, [n], s[3:], [3]))");
  JoinHeads(e);
  return Ok();
}

// For each activation of the node, in order, statements that apply it to $0.
std::vector<std::string> Activations(AttributeView attributes,
                                     std::initializer_list<std::string_view> usual) {
  struct Row {
    std::string_view name;
    int parameters;
    float alpha;
    float beta;
    std::string_view text;
  };
  constexpr Row kParameterized[] = {
      {"Affine", 2, 1, 0, "$0 * alpha + beta"},
      {"LeakyRelu", 1, 0.01F, 0, "LeakyRelu<alpha = alpha>($0)"},
      {"ThresholdedRelu", 1, 1, 0, "ThresholdedRelu<alpha = alpha>($0)"},
      {"ScaledTanh", 2, 1, 1, "alpha * Tanh(beta * $0)"},
      {"HardSigmoid", 2, 0.2F, 0.5F, "HardSigmoid<alpha = alpha, beta = beta>($0)"},
      {"Elu", 1, 1, 0, "Elu<alpha = alpha>($0)"},
  };
  std::vector<std::string_view> names;
  for (const tn_string& name : attributes.Strings("activations"))
    names.push_back(ToStringView(name));
  while (names.size() < 2 * usual.size()) names.insert(names.end(), usual);
  size_t taken[2] = {};
  const auto take = [&](int which, float otherwise) {
    const std::string_view list = which == 0 ? "activation_alpha" : "activation_beta";
    const size_t at = taken[which]++;
    return at < attributes.Floats(list).size() ? Cat(attributes.Floats(list)[at]) : Cat(otherwise);
  };
  std::vector<std::string> texts;
  for (const std::string_view name : names) {
    std::string text = Cat("$0 = ", name, "($0)");
    for (const Row& row : kParameterized) {
      if (row.name != name) continue;
      text = Cat("alpha = ", take(0, row.alpha), "  $0 = ", row.text);
      if (row.parameters == 2) text = Cat("beta = ", take(1, row.beta), "  ", text);
    }
    texts.push_back(std::move(text));
  }
  return texts;
}

// Runs one step of one direction: from `given` (the input's part), `h` and `c` to `next_h` and
// `next_c`. Gates lie along the first axis.
void RunCell(Expansion& e, std::span<const std::string> activations) {
  const InferContext& c = e.context();
  const auto activate = [&](std::string_view name, size_t which) {
    if (c.attributes().Has("clip")) e.Run("$0 = Clip($0, -@clip, @clip)", name);
    e.Run(activations[which], name);
  };
  e.Run("held = MatMul(h, recurrence) + held_bias  sums = given + held  next_c = c");
  if (activations.size() == 1) {
    e.Run("next_h = sums[0]");
    activate("next_h", 0);
  } else if (activations.size() == 2) {
    e.Run("gates = sums[:2]");
    activate("gates", 0);
    e.Run(c.Int("linear_before_reset") != 0
              ? "new = given[2] + gates[1] * held[2]"
              : "new = given[2] + MatMul(gates[1] * h, last_recurrence) + held_bias[2]");
    activate("new", 1);
    e.Run("next_h = (1 - gates[0]) * new + gates[0] * h");
  } else {
    const bool peeps = c.has(7);
    e.Run("admit = sums[0]  emit = sums[1]  retain = sums[2]  new = sums[3]");
    if (peeps) e.Run("admit = admit + peepholes[0] * c  retain = retain + peepholes[2] * c");
    activate("admit", 0);
    activate("retain", 0);
    activate("new", 1);
    e.Run("next_c = $0 * c + admit * new  shown = next_c",
          c.Int("input_forget") != 0 ? "(1 - admit)" : "retain");
    if (peeps) e.Run("emit = emit + peepholes[1] * next_c");
    activate("emit", 0);
    e.Run(activations[2], "shown");
    e.Run("next_h = emit * shown");
  }
}

// Gives `y$d`, `h$d` and `c$d`, with an axis for the direction.
void RunDirection(Expansion& e, int d, int64_t steps, int gates,
                  std::span<const std::string> activations) {
  const InferContext& c = e.context();
  e.Run(
      "recurrence = Transpose<perm = [0, 2, 1]>(Reshape<allowzero = 1>(r[$0], [$1, hidden, "
      "hidden]))"
      "  weights = Transpose<perm = [0, 2, 1]>(Reshape<allowzero = 1>(w[$0], [$1, hidden, s[2]]))"
      "  biases = Reshape<allowzero = 1>(b[$0], [2, $1, 1, hidden])  held_bias = biases[1]"
      "  all_given = MatMul(Unsqueeze(x, [1]), weights) + biases[0]"
      "  last_recurrence = recurrence[-1]  h = first_h[$0]  c = first_c[$0]",
      d, gates);
  if (c.has(7)) e.Run("peepholes = Reshape<allowzero = 1>(p[$0], [3, hidden])", d);
  const bool backwards = d == 1 || c.String("direction") == "reverse";
  std::vector<std::string> rows(steps);
  for (int64_t i = 0; i < steps; ++i) {
    const int64_t t = backwards ? steps - 1 - i : i;
    e.Run("given = all_given[$0]", t);
    RunCell(e, activations);
    e.Run(c.has(4) ? "live = Less($0, lengths)  row = Where(live, next_h, 0)"
                     "  h = Where(live, next_h, h)  c = Where(live, next_c, c)"
                   : "row = next_h  h = next_h  c = next_c",
          t);
    rows[t] = Cat("row", t);
    e.Run("$0 = Unsqueeze(row, [0, 1])", rows[t]);
  }
  e.Run("y$0 = Concat<axis = 0>($1)  h$0 = Unsqueeze(h, [0])  c$0 = Unsqueeze(c, [0])", d,
        Join(rows, ", "));
}

Status Recurrent(Expansion& e, int gates, std::initializer_list<std::string_view> usual) {
  const InferContext& c = e.context();
  const bool batch_first = c.Int("layout") == 1;
  const int64_t steps = c.dims(0)[batch_first ? 1 : 0];
  TN_REQUIRE(steps > 0 && steps <= kMaxSteps, c.Show(0),
             " must have a known number of steps, from 1 to ", kMaxSteps);
  constexpr std::string_view kSwap = "$0 = Transpose<perm = [1, 0, 2]>($0)";
  for (const size_t i : {0, 5, 6}) {
    if (batch_first && c.has(i)) e.Run(kSwap, c.node().op->input(i).name);
  }
  if (c.has(4)) {
    // Each length is looked up in a table of the valid ones, so that any other is an error.
    e.Run("lengths = Unsqueeze(CastLike($0, lengths)[Where(Less(lengths, 0), $1, lengths)], [1])",
          List(Span(0, steps + 1)), steps + 1);
  }
  e.Run(
      "s = Shape(x)  t = Shape(r)  hidden = t[2]  b = b ?? Expand(CastLike(0, x), [t[0], 2 * t[1]])"
      "  zeros = Expand(CastLike(0, x), [t[0], s[1], hidden])"
      "  first_h = initial_h ?? zeros  first_c = $0",
      c.has(6) ? "initial_c" : "zeros");
  const std::vector<std::string> activations = Activations(c.attributes(), usual);
  const int directions = c.String("direction") == "bidirectional" ? 2 : 1;
  for (int d = 0; d < directions; ++d) {
    RunDirection(e, d, steps, gates,
                 std::span(activations).subspan(d * usual.size(), usual.size()));
  }
  e.Run(directions == 1 ? "y = y0  y_h = h0  y_c = c0"
                        : "y = Concat<axis = 1>(y0, y1)  y_h = Concat<axis = 0>(h0, h1)"
                          "  y_c = Concat<axis = 0>(c0, c1)");
  if (!batch_first) return Ok();
  e.Run("y = Transpose<perm = [2, 0, 1, 3]>(y)");
  e.Run(kSwap, "y_h");
  e.Run(kSwap, "y_c");
  return Ok();
}

constexpr DecompositionRow kRows[] = {
    {"Gemm", kWiden, "", Gemm, "Add MatMul Mul Transpose"},
    {"MatMulInteger", kRanked, "", MatMulInteger, "Cast MatMul Sub"},
    {"QLinearMatMul", kRanked | kWiden, "", QLinearMatMul, "Div MatMul Mul QuantizeLinear Sub"},
    {"Det", kRanked | kWiden, "", Det,
     "Abs ArgMax Div Equal Expand Mul Range ReduceSum Slice Sub Where"},
    {"Einsum", kRanked, "", Einsum, "Cast Equal Expand MatMul Range ReduceSum Transpose Where"},
    {"Attention", kRanked | kWiden, "", Attention,
     "Add Concat Div Equal Less MatMul Mul Pad Range ReduceMax Softmax Sub Tanh Transpose Where"},
    {"RotaryEmbedding", kRanked | kWiden, "", RotaryEmbedding,
     "Add Concat Gather Mul Slice Sub Transpose"},
    {"RNN", kRanked | kWiden, "", [](Expansion& e) { return Recurrent(e, 1, {"Tanh"}); },
     "Add Clip Concat Elu Expand Gather HardSigmoid LeakyRelu Less MatMul Mul Relu Sigmoid "
     "Softplus Softsign Tanh ThresholdedRelu Transpose Where"},
    {"GRU", kRanked | kWiden, "",
     [](Expansion& e) {
       return Recurrent(e, 3, {"Sigmoid", "Tanh"});
     },
     "Add Clip Concat Elu Expand Gather HardSigmoid LeakyRelu Less MatMul Mul Relu Sigmoid Slice "
     "Softplus Softsign Sub Tanh ThresholdedRelu Transpose Where"},
    {"LSTM", kRanked | kWiden, "",
     [](Expansion& e) {
       return Recurrent(e, 4, {"Sigmoid", "Tanh", "Tanh"});
     },
     "Add Clip Concat Elu Expand Gather HardSigmoid LeakyRelu Less MatMul Mul Relu Sigmoid "
     "Softplus Softsign Sub Tanh ThresholdedRelu Transpose Where"},
};

}  // namespace

std::span<const DecompositionRow> MatrixDecompositions() { return kRows; }

}  // namespace tenon::core
