// Decompositions of reductions, losses and normalisations.
#include <algorithm>
#include <cmath>

#include "core/ops/decompositions/scaling.h"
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

// Names `unit` and `count` for a reduction's own axes.
void NameReductionUnit(Expansion& e) {
  e.Run("v = x");
  NameUnit(e, e.context().Int("noop_with_empty_axes") == 0);
}

// `unit`, with the axes that the reduction's `sum` has.
#define TN_UNIT "Reshape<allowzero = 1>(unit, Shape(sum))"

Status ReduceMean(Expansion& e) {
  const DType dtype = e.context().dtype(0);
  if (Contains(kInts, dtype)) {
    e.Run("v = Cast<to = $0>(x)  sum = ReduceSum" TN_SAME "(v, axes)",
          Contains(kSignedInts, dtype) ? "i64" : "u64");
    NameCount(e, "sum");
    e.Run("y = sum / CastLike(Max(count, 1), v)");
    return Ok();
  }
  // The plain sum is exact for whole numbers, so the scaled one serves only where that overflows.
  NameReductionUnit(e);
  e.Run("n = CastLike(count, x)$0  root = Sqrt(n)  sum = ReduceSum" TN_SAME
        "(x, axes)"
        "  scaled = ReduceSum" TN_SAME "(x / unit$0, axes) / root * (" TN_UNIT
        " / root)"
        "  y = Where(Less(Abs(sum), inf), sum$0 / n, scaled)",
        DivisionByExcess(e));
  return Ok();
}

Status ReduceL2(Expansion& e) {
  // Scaling would round, and an integer's result is truncated. f64 holds any integer's square.
  if (Contains(kInts, e.context().dtype(0))) {
    e.Run("x = Cast<to = f64>(x)  y = Sqrt(ReduceSum" TN_SAME "(x * x, axes))");
    return Ok();
  }
  NameReductionUnit(e);
  const std::string shrink = DivisionByExcess(e);
  e.Run("w = x / unit  sum = ReduceSum" TN_SAME "(w * w$0, axes)  y = Sqrt(sum)$1 * " TN_UNIT,
        shrink, shrink.empty() ? "" : " * Sqrt(excess)");
  return Ok();
}

// Gives `y`, the logarithm of the sum of `terms`, none of which is above 1.
void LogOfSum(Expansion& e, std::string_view attributes) {
  const std::string shrink = DivisionByExcess(e);
  e.Run("sum = ReduceSum$0(terms$1, axes)  y = Log(sum)$2", attributes, shrink,
        shrink.empty() ? "" : " + Log(excess)");
}

Status ReduceLogSum(Expansion& e) {
  TN_RETURN_IF_ERROR(MakeReal(e));
  NameReductionUnit(e);
  e.Run("terms = x / unit");
  LogOfSum(e, TN_SAME);
  e.Run("plain = ReduceSum" TN_SAME
        "(x, axes)  y = Where(Less(Abs(plain), inf), Log(plain), y + Log(" TN_UNIT "))");
  return Ok();
}

Status ReduceLogSumExp(Expansion& e) {
  TN_RETURN_IF_ERROR(MakeReal(e));
  e.Run(
      "v = x  top = ReduceMax<noop_with_empty_axes = @noop_with_empty_axes>(x, axes)"
      "  top = Where(Less(Abs(top), inf), top, 0)  terms = Exp(x - top)");
  NameCount(e, "top");
  LogOfSum(e, TN_SAME);
  e.Run("y = y + Reshape<allowzero = 1>(top, Shape(sum))");
  return Ok();
}

Status LogSoftmax(Expansion& e) {
  e.Run("axes = [@axis]  top = ReduceMax(x, axes)  v = x - top  terms = Exp(v)");
  NameCount(e, "top");
  LogOfSum(e, "");
  e.Run("y = v - y");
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
  const auto scan = [&](std::string_view name, std::string_view factors) {
    e.Run("y = $0", factors);
    for (int64_t by = 1; by < longest; by *= 2) e.Run("y = y * $0", shifted(by));
    e.Run("$0 = y", name);
  };
  e.Run("y = x  axis = [axis]  n = Shape(x)[axis]");
  if (c.Int("exclusive") != 0) e.Run("x = $0", shifted(1));
  scan("plain", "x");
  if (Contains(kInts, c.dtype(0))) return Ok();
  // The product of a run in the middle is the ratio of two results, which may be out of range where
  // both fit. Its square root is not, but rounds more, so it serves only where the two disagree.
  scan("signs", "Sign(x)");
  scan("roots", "Where(And(Equal(signs, 0), Less(Abs(x), inf)), 1, Sqrt(Abs(x)))");
  e.Run("y = signs * roots * roots  y = Where(Less(Abs(plain - y), Abs(y) / 64), plain, y)");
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
  if (c.attributes().Has("ignore_index") && (!c.ranked(0) || c.dims(0)[1] <= 0)) {
    // An ignored target reads class 0. If there are no classes, one is added for those alone.
    e.Run(
        "none = Equal(Shape(x)[1], 0)  added = [0, Cast<to = i64>(none)]"
        "  x = Pad(x, added, _, [1])  target = Where(none, -1, target)");
    if (c.has(2)) e.Run("weight = Pad(weight, added)");
  }
  // A negative target is an error, but a gather would count it from the end.
  e.Run(
      "target = Where(ignored, 0, Where(Less(target, 0), Shape(x)[1], target))"
      "  w = Where(ignored, 0, $0)"
      "  picked = Squeeze(GatherElements<axis = 1>(x, Unsqueeze(target, [1])), [1])"
      "  loss = Where(ignored, 0, 0 - picked * w)",
      c.has(2) ? "weight[target]" : "Expand(CastLike(1, x), Shape(target))");
  if (c.String("reduction") == "sum") e.Run("loss = ReduceSum<keepdims = 0>(loss)");
  if (c.String("reduction") == "mean") {
    e.Run("loss = ReduceMean<keepdims = 0>(loss) / ReduceMean<keepdims = 0>(w)");
  }
  return Ok();
}

// The norm may overflow, so it is taken of smaller values.
Status LpNormalization(Expansion& e) {
  e.Run("v = x  axes = [@axis]");
  if (e.context().Int("p") == 1) {
    NameUnit(e);
    e.Run("v = x / unit$0  norm = ReduceL1(v, axes)  y = v / norm", DivisionByExcess(e));
  } else {  // The 2-norm is at most `root` times the largest element, which need not be found.
    e.Run(
        "root = Sqrt(CastLike(Shape(x)[@axis], x))  norm = ReduceL2(x / root, axes)"
        "  y = x / norm / root");
  }
  e.Run("y = Where(Equal(norm, 0), 0, y)");
  return Ok();
}

// Names the `mean` of `x` along `axes`. `v` is half of each element's distance from it, since the
// whole distance may overflow, and `rms` and `padded_rms` are half the standard deviation.
void NameMoments(Expansion& e, double epsilon) {
  e.Run("mean = ReduceMean<noop_with_empty_axes = 1>(x, axes)  v = x * 0.5 - mean * 0.5");
  NameRootMeanSquare(e, epsilon / 4);
}

double EpsilonOf(const Expansion& e) { return e.context().attributes().Float("epsilon"); }

Status NameLastAxes(Expansion& e) {
  e.Run("axes = $0", List(Span(AxisOf(e.context()), e.context().rank(0))));
  return Ok();
}

Status LayerNormalization(Expansion& e) {
  TN_RETURN_IF_ERROR(NameLastAxes(e));
  NameMoments(e, EpsilonOf(e));
  e.Run("inverse_deviation = 0.5 / padded_rms  y = v / padded_rms * scale");
  if (e.context().has(2)) e.Run("y = y + bias");
  return Ok();
}

Status RmsNormalization(Expansion& e) {
  TN_RETURN_IF_ERROR(NameLastAxes(e));
  e.Run("v = x");
  NameRootMeanSquare(e, EpsilonOf(e));
  e.Run("y = CastLike(x / padded_rms, scale) * scale");
  return Ok();
}

// ONNX adds 1e-9 to the deviation, which is 0 in half precision.
Status MeanVarianceNormalization(Expansion& e) {
  e.Run("axes = $0",
        e.context().attributes().Ints("axes").empty() ? "Range(0, Size(Shape(x)), 1)" : "@axes");
  NameMoments(e, 0);
  e.Run("y = v / Where(Equal(rms, 0), 1, rms + 0.5e-9)");
  return Ok();
}

// The channels become the rows of an image, for a filter of ones to sum. `alpha` is usually tiny,
// so its root is applied before squaring.
Status Lrn(Expansion& e) {
  const InferContext& c = e.context();
  const double weight = c.attributes().Float("alpha") / static_cast<double>(c.Int("size"));
  NameReal(e, "root", std::sqrt(std::fabs(weight)));
  e.Run(
      "s = Shape(x)  w = x * root"
      "  squares = Reshape<allowzero = 1>(w * w, [s[0], 1, s[1], ReduceProd(s[2:])])"
      "  ones = Expand(CastLike(1, x), [1, 1, @size, 1])"
      "  sums = Conv<pads = [(@size - 1) / 2, 0, @size / 2, 0]>(squares, ones)"
      "  y = x / Pow(@bias $0 Reshape<allowzero = 1>(sums, s), @beta)",
      weight < 0 ? "-" : "+");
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
    e.Run("old_mean = mean  old_variance = variance  axes = $0", List(axes));
    NameMoments(e, EpsilonOf(e));
    e.Run(
        "running_mean = [old_mean] * @momentum + [mean] * (1 - @momentum)"
        "  running_variance = [old_variance] * @momentum + [rms] * (4 * (1 - @momentum)) * [rms]"
        "  y = v / padded_rms * scale + bias");
    return Ok();
  }
  e.Run("y = (x - mean) * (scale / Sqrt(variance + @epsilon)) + bias");
  return Ok();
}

// InstanceNormalization has a group for each channel.
Status GroupNormalization(Expansion& e) {
  AlongChannels(e, {"scale", "bias"});
  e.Run(
      "s = Shape(x)  groups = @num_groups ?? s[1]"
      "  x = Reshape<allowzero = 1>(x, [s[0], groups, ReduceProd(s[1:]) / Max(groups, 1)])"
      "  y = LayerNormalization<epsilon = @epsilon>(x, CastLike(1, x))"
      "  y = Reshape<allowzero = 1>(y, s) * scale + bias");
  return Ok();
}

#define TN_RMS_PARTS "Abs Add Div Less Mul ReduceMax ReduceMean Sqrt Where"

constexpr DecompositionRow kRows[] = {
    {"ReduceMean", kWiden, "", ReduceMean, "Abs Cast Div Less Mul ReduceMax ReduceSum Where"},
    {"ReduceMin", 0, "", ReduceMin, "BitwiseNot Neg Not ReduceMax"},
    {"ReduceProd", kRanked | kWiden, "", ReduceProd, "Mul Pad ReduceSum Slice"},
    {"ReduceL1", 0, "y = ReduceSum" TN_SAME "(Abs(x), axes)"},
    {"ReduceSumSquare", kWiden, "y = ReduceSum" TN_SAME "(x * x, axes)"},
    {"ReduceL2", kWiden, "", ReduceL2, "Abs Cast Div Less Mul ReduceMax ReduceSum Sqrt Where"},
    {"ReduceLogSum", kWiden, "", ReduceLogSum, "Abs Add Div Less Log ReduceMax ReduceSum Where"},
    {"ReduceLogSumExp", kWiden, "", ReduceLogSumExp,
     "Abs Add Div Exp Less Log ReduceMax ReduceSum Sub Where"},
    {"ArgMax", kRanked, "", ArgExtreme, "Cast Equal Range ReduceMax Sub Where"},
    {"ArgMin", kRanked, "", ArgExtreme, "Cast Equal Range ReduceMax ReduceMin Sub Where"},
    {"CumProd", kRanked | kWiden, "", CumProd,
     "Abs And Div Equal Less Mul Pad Sign Sqrt Sub Where"},
    {"TopK", kRanked, "", TopK,
     "Cast Equal Expand GatherElements Less Range ReduceSum ScatterElements Slice Where"},
    {"NegativeLogLikelihoodLoss", kWiden, "", NegativeLogLikelihood,
     "Div Equal Expand Gather GatherElements Less Mul Pad ReduceMean ReduceSum Sub Where"},
    {"SoftmaxCrossEntropyLoss", kWiden,
     "log_prob = LogSoftmax<axis = 1>(x)  loss = NegativeLogLikelihoodLoss"
     "<ignore_index = @ignore_index, reduction = @reduction>(log_prob, target, weight)"},

    {"Softmax", kWiden, "e = Exp(x - ReduceMax(x, [@axis]))  y = e / ReduceSum(e, [@axis])"},
    {"LogSoftmax", kWiden, "", LogSoftmax, "Add Div Exp Log ReduceMax ReduceSum Sub"},
    {"Hardmax", kRanked, "", Hardmax, "Cast Equal Range ReduceMax Sub Where"},
    {"LpNormalization", kWiden, "", LpNormalization,
     "Abs Div Equal Less ReduceL1 ReduceL2 ReduceMax Where"},
    {"LayerNormalization", kRanked | kWiden, "", LayerNormalization, TN_RMS_PARTS " Sub"},
    {"RMSNormalization", kRanked | kWiden, "", RmsNormalization, TN_RMS_PARTS},
    {"BatchNormalization", kRanked | kWiden, "", BatchNormalization, TN_RMS_PARTS " Sub"},
    {"InstanceNormalization", kRanked | kWiden, "", GroupNormalization,
     "Add LayerNormalization Mul"},
    {"GroupNormalization", kRanked | kWiden, "", GroupNormalization, "Add LayerNormalization Mul"},
    {"MeanVarianceNormalization", kWiden, "", MeanVarianceNormalization, TN_RMS_PARTS " Equal Sub"},
    {"LRN", kWiden, "", Lrn, "Add Conv Div Expand Mul Pow Sub"},
};

}  // namespace

std::span<const DecompositionRow> ReductionDecompositions() { return kRows; }

}  // namespace tenon::core
