// Decompositions of reductions, losses and normalisations.
#include <algorithm>

#include "core/ops/decompositions/table.h"

namespace tenon::core {
namespace {

// The attributes of a reduction, for another.
#define TN_SAME "<keepdims = @keepdims, noop_with_empty_axes = @noop_with_empty_axes>"

// For the reductions whose results are not whole numbers.
Status MakeReal(Expansion& e) {
  if (Contains(kInts, e.context().dtype(0))) e.Run("x = Cast<to = f64>(x)");
  return Ok();
}

Status ReduceMean(Expansion& e) {
  const DType dtype = e.context().dtype(0);
  const bool whole = Contains(kInts, dtype);
  if (whole) e.Run("x = Cast<to = $0>(x)", Contains(kSignedInts, dtype) ? "i64" : "u64");
  e.Run("sum = ReduceSum" TN_SAME "(x, axes)  count = Size(x) / Max(Size(sum), 1)");
  const std::optional<Dims> axes = e.Ints("axes");
  if (axes && !axes->empty()) e.Run("count = ReduceProd<keepdims = 0>(Shape(x)[[axes]])");
  e.Run("y = sum / CastLike($0, x)", whole ? "Max(count, 1)" : "count");
  return Ok();
}

// Each mirror reverses the order of all values of its dtypes.
Status ReduceMin(Expansion& e) {
  const DType dtype = e.context().dtype(0);
  e.Run("y = $0(ReduceMax" TN_SAME "($0(x), axes))", dtype == TN_BOOL         ? "Not"
                                                     : Contains(kInts, dtype) ? "BitwiseNot"
                                                                              : "Neg");
  return Ok();
}

// Multiplies the halves of each reduced axis until one element is left.
Status ReduceProd(Expansion& e) {
  const InferContext& c = e.context();
  const int64_t count = c.has(1) ? c.type(1).count() : 0;
  TN_REQUIRE(IsKnown(count), "the length of ", c.Show(1), " is not known");
  e.Run("y = x");
  for (int axis = 0; axis < c.rank(0); ++axis) {
    e.Run("named = $0", count == 0 && c.Int("noop_with_empty_axes") == 0 ? "true" : "false");
    for (int64_t i = 0; i < count; ++i) {
      e.Run("named = Or(named, Equal(Mod([axes][$0] + $2, $2), $1))", i, axis, c.rank(0));
    }
    const int64_t size = c.dims(0)[axis];
    if (e.Ints("named") == Dims{0} || size == 1) continue;
    TN_REQUIRE(IsKnown(size), "the size of axis ", axis, " of ", c.Show(0), " is not known");
    for (int64_t left = std::max<int64_t>(size, 2); left > 1; left = (left + 1) / 2) {
      e.Run(
          "n = Shape(y)[$0]  half = Where(named, Max((n + 1) / 2, 1), n)"
          "  y = Pad(y, [0, 2 * half - n], 1, [$0])"
          "  y = Slice(y, [0], [half], [$0]) * Slice(y, [half], [2 * half], [$0])",
          axis);
    }
  }
  e.Run("y = ReduceSum" TN_SAME "(y, axes)");
  return Ok();
}

// Multiplies by copies shifted by 1, 2, 4, ...
Status CumProd(Expansion& e) {
  const InferContext& c = e.context();
  const Number axis = c.Scalar(1);
  int64_t longest = 0;
  for (int i = 0; i < c.rank(0); ++i) {
    if (axis.known && axis.value != i && axis.value != i - c.rank(0)) continue;
    TN_REQUIRE(IsKnown(c.dims(0)[i]), "the size of axis ", i, " of ", c.Show(0), " is not known");
    longest = std::max(longest, c.dims(0)[i]);
  }
  const auto shifted = [&](int64_t by) {
    return Cat("Pad(y, ", c.Int("reverse") != 0 ? "[-1, 1]" : "[1, -1]", " * Min(n, ", by,
               "), 1, axis)");
  };
  e.Run("y = x  axis = [axis]  n = Shape(x)[axis]");
  if (c.Int("exclusive") != 0) e.Run("y = $0", shifted(1));
  for (int64_t by = 1; by < longest; by *= 2) e.Run("y = y * $0", shifted(by));
  return Ok();
}

// `score` is 0 except at the extremes of `x`, or at its NaNs, and is largest at the one to pick.
void ScoreExtremes(Expansion& e, std::string_view reduction, bool last) {
  const InferContext& c = e.context();
  if (c.dtype(0) == TN_I16 || c.dtype(0) == TN_U16) e.Run("x = Cast<to = i32>(x)");
  e.Run("hit = Equal(x, $0(x, [@axis]))  n = Shape(x)[@axis]  i = $1", reduction,
        Ramp("n", c.rank(0) - 1 - AxisOf(c)));
  if (Contains(kFloats, c.dtype(0))) e.Run("hit = Where(Equal(x, x), hit, true)");
  e.Run("score = Where(hit, $0, 0)", last ? "i" : "n - i");
}

Status ArgExtreme(Expansion& e) {
  const bool last = e.context().Int("select_last_index") != 0;
  ScoreExtremes(e, e.context().node().op->name == "ArgMax" ? "ReduceMax" : "ReduceMin", last);
  e.Run("y = ReduceMax<keepdims = @keepdims>(score, [@axis])");
  if (!last) e.Run("y = n - y");
  return Ok();
}

Status Hardmax(Expansion& e) {
  ScoreExtremes(e, "ReduceMax", false);
  e.Run("y = CastLike(Equal(score, ReduceMax(score, [@axis])), x)");
  return Ok();
}

// An element's place in the order is the number of those that come before it. That takes a
// comparison of every pair, so only short axes are sorted this way.
Status TopK(Expansion& e) {
  constexpr int64_t kLongest = 1024;
  const InferContext& c = e.context();
  const int axis = AxisOf(c);
  TN_REQUIRE(IsKnown(c.dims(0)[axis]) && c.dims(0)[axis] <= kLongest, "axis ", axis, " of ",
             c.Show(0), " must have a known size of at most ", kLongest);
  e.Run(
      "i = $1  a = Unsqueeze(x, [$0 + 1])  b = Unsqueeze(x, [$0])"
      "  lower = Less(a, b)  higher = Less(b, a)",
      axis, Ramp("Shape(x)[@axis]", c.rank(0) - 1 - axis));
  if (Contains(kFloats, c.dtype(0))) {  // NaN is above all numbers.
    e.Run(
        "lower = Where(Equal(b, b), lower, Equal(a, a))"
        "  higher = Where(Equal(a, a), higher, Equal(b, b))");
  }
  e.Run(
      "behind = Where($1, true, Where($2, false, Less(i, Unsqueeze(i, [1]))))"
      "  place = ReduceSum<keepdims = 0>(Cast<to = i32>(behind), [$0 + 1])  i = Expand(i, Shape(x))"
      "  indices = Slice(ScatterElements<axis = $0>(i, place, i), [0], [k], [$0])"
      "  values = GatherElements<axis = $0>(x, indices)",
      axis, c.Int("largest") != 0 ? "lower" : "higher", c.Int("largest") != 0 ? "higher" : "lower");
  return Ok();
}

Status NegativeLogLikelihood(Expansion& e) {
  const InferContext& c = e.context();
  e.Run("target = Cast<to = i64>(target)  ignored = false");
  if (c.attributes().Has("ignore_index")) e.Run("ignored = Equal(target, @ignore_index)");
  e.Run(
      "target = Where(ignored, 0, target)"
      "  w = Where(ignored, 0, $0)"
      "  picked = Squeeze(GatherElements<axis = 1>(x, Unsqueeze(target, [1])), [1])"
      "  loss = Where(ignored, 0, 0 - picked * w)",
      c.has(2) ? "weight[target]" : "Expand(CastLike(1, x), Shape(target))");
  if (c.String("reduction") != "none") e.Run("loss = ReduceSum<keepdims = 0>(loss)");
  if (c.String("reduction") == "mean") e.Run("loss = loss / ReduceSum<keepdims = 0>(w)");
  return Ok();
}

Status LpNormalization(Expansion& e) {
  e.Run("norm = ReduceL$0(x, [@axis])  y = Where(Equal(norm, 0), 0, x / norm)",
        e.context().Int("p"));
  return Ok();
}

// From `x` and `axes`: `mean`, `centered` and `variance`.
#define TN_MOMENTS                                                              \
  "mean = ReduceMean<noop_with_empty_axes = 1>(x, axes)  centered = x - mean  " \
  "variance = ReduceMean<noop_with_empty_axes = 1>(centered * centered, axes)  "

Status NameLastAxes(Expansion& e) {
  e.Run("axes = $0", List(Span(AxisOf(e.context()), e.context().rank(0))));
  return Ok();
}

Status LayerNormalization(Expansion& e) {
  TN_RETURN_IF_ERROR(NameLastAxes(e));
  e.Run(TN_MOMENTS
        "inverse_deviation = 1 / Sqrt(variance + @epsilon)"
        "  y = centered * inverse_deviation * scale");
  if (e.context().has(2)) e.Run("y = y + bias");
  return Ok();
}

// Makes each named vector broadcast along the channels of `x`, in its dtype.
void AlongChannels(Expansion& e, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    e.Run("$0 = $1", name, Upright(Cat("CastLike(", name, ", x)"), e.context().rank(0) - 2));
  }
}

Status BatchNormalization(Expansion& e) {
  AlongChannels(e, {"scale", "bias", "mean", "variance"});
  if (e.context().Int("training_mode") != 0) {
    Dims axes = Span(1, e.context().rank(0));
    axes[0] = 0;
    e.Run("old_mean = mean  old_variance = variance  axes = $0  " TN_MOMENTS
          "running_mean = [old_mean] * @momentum + [mean] * (1 - @momentum)"
          "  running_variance = [old_variance] * @momentum + [variance] * (1 - @momentum)",
          List(axes));
  }
  e.Run("y = (x - mean) * (scale / Sqrt(variance + @epsilon)) + bias");
  return Ok();
}

// InstanceNormalization has a group for each channel.
Status GroupNormalization(Expansion& e) {
  AlongChannels(e, {"scale", "bias"});
  e.Run(
      "s = Shape(x)  groups = @num_groups ?? s[1]  axes = [2]"
      "  x = Reshape<allowzero = 1>(x, [s[0], groups, ReduceProd(s[1:]) / Max(groups, 1)]) "
      " " TN_MOMENTS
      "y = Reshape<allowzero = 1>(centered / Sqrt(variance + @epsilon), s) * scale + bias");
  return Ok();
}

constexpr DecompositionRow kRows[] = {
    {"ReduceMean", kWiden, "", ReduceMean, "Div ReduceSum"},
    {"ReduceMin", 0, "", ReduceMin, "BitwiseNot Neg Not ReduceMax"},
    {"ReduceProd", kRanked | kWiden, "", ReduceProd, "Mul Pad ReduceSum Slice"},
    {"ReduceL1", 0, "y = ReduceSum" TN_SAME "(Abs(x), axes)"},
    {"ReduceSumSquare", kWiden, "y = ReduceSum" TN_SAME "(x * x, axes)"},
    {"ReduceL2", kWiden, "y = Sqrt(ReduceSum" TN_SAME "(x * x, axes))", MakeReal},
    {"ReduceLogSum", kWiden, "y = Log(ReduceSum" TN_SAME "(x, axes))", MakeReal},
    {"ReduceLogSumExp", kWiden,
     "top = ReduceMax<noop_with_empty_axes = @noop_with_empty_axes>(x, axes)"
     "  top = Where(Less(Abs(top), inf), top, 0)  sum = ReduceSum" TN_SAME "(Exp(x - top), axes)"
     "  y = Log(sum) + Reshape<allowzero = 1>(top, Shape(sum))",
     MakeReal},
    {"ArgMax", kRanked, "", ArgExtreme, "Cast Equal Range ReduceMax Sub Where"},
    {"ArgMin", kRanked, "", ArgExtreme, "Cast Equal Range ReduceMax ReduceMin Sub Where"},
    {"CumProd", kRanked | kWiden, "", CumProd, "Mul Pad"},
    {"TopK", kRanked, "", TopK,
     "Cast Equal Expand GatherElements Less Range ReduceSum ScatterElements Slice Where"},
    {"NegativeLogLikelihoodLoss", kWiden, "", NegativeLogLikelihood,
     "Div Equal Expand Gather GatherElements Mul ReduceSum Sub Where"},
    {"SoftmaxCrossEntropyLoss", kWiden,
     "log_prob = LogSoftmax<axis = 1>(x)  loss = NegativeLogLikelihoodLoss"
     "<ignore_index = @ignore_index, reduction = @reduction>(log_prob, target, weight)"},

    {"Softmax", kWiden, "e = Exp(x - ReduceMax(x, [@axis]))  y = e / ReduceSum(e, [@axis])"},
    {"LogSoftmax", kWiden,
     "x = x - ReduceMax(x, [@axis])  y = x - Log(ReduceSum(Exp(x), [@axis]))"},
    {"Hardmax", kRanked, "", Hardmax, "Cast Equal Range ReduceMax Sub Where"},
    {"LpNormalization", kWiden, "", LpNormalization, "Div Equal ReduceL1 ReduceL2 Where"},
    {"LayerNormalization", kRanked | kWiden, "", LayerNormalization,
     "Add Div Mul ReduceMean Sqrt Sub"},
    {"RMSNormalization", kRanked | kWiden,
     "y = CastLike(x / Sqrt(ReduceMean(x * x, axes) + @epsilon), scale) * scale", NameLastAxes},
    {"BatchNormalization", kRanked | kWiden, "", BatchNormalization,
     "Add Div Mul ReduceMean Sqrt Sub"},
    {"InstanceNormalization", kRanked | kWiden, "", GroupNormalization,
     "Add Div Mul ReduceMean Sqrt Sub"},
    {"GroupNormalization", kRanked | kWiden, "", GroupNormalization,
     "Add Div Mul ReduceMean Sqrt Sub"},
    {"MeanVarianceNormalization", kWiden,
     "mean = ReduceMean(x, @axes)  centered = x - mean"
     "  y = centered / (Sqrt(ReduceMean(centered * centered, @axes)) + 1e-9)"},
    // The channels become the rows of an image, for a filter of ones to sum.
    {"LRN", kWiden,
     "s = Shape(x)  squares = Reshape<allowzero = 1>(x * x, [s[0], 1, s[1], ReduceProd(s[2:])])"
     "  ones = Expand(CastLike(1, x), [1, 1, @size, 1])"
     "  sums = Conv<pads = [(@size - 1) / 2, 0, @size / 2, 0]>(squares, ones)"
     "  y = x / Pow(@bias + @alpha / @size * Reshape<allowzero = 1>(sums, s), @beta)"},
};

}  // namespace

std::span<const DecompositionRow> ReductionDecompositions() { return kRows; }

}  // namespace tenon::core
