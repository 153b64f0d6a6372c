// Ops that combine or rank the elements along axes, and losses.
#include "core/ops/standard/table.h"

namespace tenon::core {
namespace {

// `reduced` has a bit for each axis.
void SetReduced(const InferContext& c, uint64_t reduced) {
  const bool keep = c.Int("keepdims") != 0;
  Dims dims;
  for (int axis = 0; axis < c.rank(0); ++axis) {
    const bool gone = (reduced >> axis & 1) != 0;
    if (!gone || keep) dims.push_back(gone ? 1 : c.dims(0)[axis]);
  }
  c.SetDims(0, dims);
}

Status InferReduce(InferContext& c) {
  TN_REQUIRE(!c.has(1) || c.rank(1) <= 1, c.Show(1), " must have rank 1");
  const int64_t count = c.has(1) ? c.type(1).count() : 0;
  const bool keep = c.Int("keepdims") != 0;
  if (count == 0 && c.Int("noop_with_empty_axes") != 0) return InferSameShape(c);
  if (count == 0 && !keep) c.SetDims(0, {});
  if (!c.ranked(0)) return Ok();
  TN_REQUIRE(count <= c.rank(0), c.Show(1), " names more axes than ", c.Show(0), " has");
  if (count == 0) {
    SetReduced(c, ~uint64_t{0});
  } else if (const std::optional<Dims> given = c.Ints(1)) {
    TN_ASSIGN_OR_RETURN(const Dims axes, ResolveAxes(*given, c.rank(0)));
    uint64_t reduced = 0;
    for (const int64_t axis : axes) reduced |= uint64_t{1} << axis;
    SetReduced(c, reduced);
  } else if (keep || IsKnown(count)) {
    c.SetDims(0, Dims(c.rank(0) - (keep ? 0 : count), kUnknown));
  }
  return Ok();
}

Status InferArg(InferContext& c) {
  if (!c.ranked(0)) return Ok();
  TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(c.Int("axis"), c.rank(0)));
  SetReduced(c, uint64_t{1} << axis);
  TN_REQUIRE(c.dims(0)[axis] != 0 || c.outputs()[0].count() <= 0, "axis ", axis, " of ", c.Show(0),
             " is empty");
  return Ok();
}

Status InferCumulative(InferContext& c) {
  TN_RETURN_IF_ERROR(c.CheckOneElement(1));
  TN_RETURN_IF_ERROR(c.CheckMinRank(0, 1));
  const Number axis = c.Scalar(1);
  if (axis.known && c.ranked(0)) TN_RETURN_IF_ERROR(ResolveAxis(axis.value, c.rank(0)).status());
  return InferSameShape(c);
}

Status InferLogCumSumExp(InferContext& c) {
  if (c.ranked(0)) TN_RETURN_IF_ERROR(ResolveAxis(c.Int("axis"), c.rank(0)).status());
  return InferSameShape(c);
}

Status InferTopK(InferContext& c) {
  TN_RETURN_IF_ERROR(c.CheckOneElement(1));
  const Number k = c.Scalar(1);
  TN_REQUIRE(!k.known || k.value >= 0, "k is ", k.value);
  if (!c.ranked(0)) return Ok();
  TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(c.Int("axis"), c.rank(0)));
  Dims dims = c.dims(0);
  TN_REQUIRE(!IsKnown(dims[axis]) || k.dim() <= dims[axis], "k is ", k.value, ", but axis ", axis,
             " of ", c.Show(0), " is shorter");
  dims[axis] = k.dim();
  c.SetDims(0, dims);
  c.SetDims(1, dims);
  return Ok();
}

Status InferLoss(InferContext& c) {
  const bool reduces = c.String("reduction") != "none";
  TN_RETURN_IF_ERROR(c.CheckMinRank(0, 2));
  c.CopyShape(1, 0);
  c.CopyShape(0, 1);
  if (c.ranked(0)) {
    Dims dims = c.dims(0);
    TN_RETURN_IF_ERROR(c.Match(2, {dims[1]}));
    dims.erase(dims.begin() + 1);
    TN_RETURN_IF_ERROR(c.MatchDims(1, dims));
    c.SetDims(0, dims);
  }
  if (reduces) c.SetDims(0, {});
  return Ok();
}

#define TN_REDUCE "<int keepdims = 1, int noop_with_empty_axes = 0>"
#define TN_LOSS R"(<int ignore_index?, string reduction = "mean"|"sum"|"none">)"

constexpr std::string_view kReduce = TN_REDUCE "(wide x, i64 axes?!) => (wide y)";
constexpr std::string_view kExtreme =
    TN_REDUCE "(wide|byte|bool x, i64 axes?!) => (wide|byte|bool y)";
constexpr std::string_view kArg =
    "<int axis = 0, int keepdims = 1, int select_last_index = 0>(number x) => (i64 y)";
constexpr std::string_view kCumulative =
    "<int exclusive = 0, int reverse = 0>(wide x, index axis!) => (wide y)";

constexpr OpRow kOps[] = {
    {"ReduceSum", kReduce, "The sum along axes.", InferReduce, kPrimitive},
    {"ReduceMean", kReduce, "The mean along axes.", InferReduce},
    {"ReduceProd", kReduce, "The product along axes.", InferReduce},
    {"ReduceMax", kExtreme, "The largest element along axes.", InferReduce, kPrimitive},
    {"ReduceMin", kExtreme, "The smallest element along axes.", InferReduce},
    {"ReduceL1", kReduce, "The sum of magnitudes along axes.", InferReduce},
    {"ReduceL2", kReduce, "The Euclidean length along axes.", InferReduce},
    {"ReduceSumSquare", kReduce, "The sum of squares along axes.", InferReduce},
    {"ReduceLogSum", kReduce, "The logarithm of the sum along axes.", InferReduce},
    {"ReduceLogSumExp", kReduce, "The logarithm of the sum of exponentials along axes.",
     InferReduce},
    {"ArgMax", kArg, "The index of the largest element along an axis.", InferArg},
    {"ArgMin", kArg, "The index of the smallest element along an axis.", InferArg},
    {"CumSum", kCumulative, "Running sums along an axis.", InferCumulative, kPrimitive},
    {"CumProd", kCumulative, "Running products along an axis.", InferCumulative},
    {"LogCumSumExp", "<int axis = 0>(float x) => (float y)",
     "The logarithm of the running sums of exponentials along an axis.", InferLogCumSumExp},
    {"TopK",
     "<int axis = -1, int largest = 1, int sorted = 1>(number x, i64 k!)"
     " => (number values, i64 indices)",
     "The k largest or smallest elements along an axis.", InferTopK},
    {"NegativeLogLikelihoodLoss", TN_LOSS "(float x, index target, float weight?) => (float loss)",
     "Minus the log-probability of each target class.", InferLoss},
    {"SoftmaxCrossEntropyLoss",
     TN_LOSS "(float x, index target, float weight?) => (float loss, float log_prob?)",
     "LogSoftmax over the classes, then NegativeLogLikelihoodLoss.", InferLoss},
};

}  // namespace

std::span<const OpRow> ReductionOps() { return kOps; }

}  // namespace tenon::core
