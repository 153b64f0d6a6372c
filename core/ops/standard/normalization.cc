// Ops that rescale elements by statistics of their neighbours.
#include <algorithm>

#include "core/base/limits.h"
#include "core/ops/standard/table.h"

namespace tenon::core {
namespace {

Status InferAlongAxis(InferContext& c) {
  if (c.ranked(0)) TN_RETURN_IF_ERROR(ResolveAxis(c.Int("axis"), c.rank(0)).status());
  return InferSameShape(c);
}

Status InferLpNormalization(InferContext& c) {
  TN_REQUIRE(c.Int("p") == 1 || c.Int("p") == 2, "p must be 1 or 2");
  return InferAlongAxis(c);
}

Status CheckStashType(const InferContext& c) {
  const int64_t dtype = c.Int("stash_type", TN_F32);
  TN_REQUIRE(dtype == TN_F32 || dtype == TN_F64 || dtype == TN_F16 || dtype == TN_BF16,
             "stash_type ", dtype, " is not a floating-point dtype");
  return Ok();
}

// LayerNormalization and RMSNormalization.
Status InferLayerNormalization(InferContext& c) {
  TN_RETURN_IF_ERROR(CheckStashType(c));
  c.SetDType(1, c.Int("stash_type"));
  c.SetDType(2, c.Int("stash_type"));
  if (!c.ranked(0)) return Ok();
  TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(c.Int("axis"), c.rank(0)));
  TN_RETURN_IF_ERROR(c.CheckBroadcastsTo(1, c.dims(0)));
  TN_RETURN_IF_ERROR(c.CheckBroadcastsTo(2, c.dims(0)));
  Dims statistics = c.dims(0);
  std::fill(statistics.begin() + axis, statistics.end(), 1);
  c.SetDims(1, statistics);
  c.SetDims(2, statistics);
  return InferSameShape(c);
}

// Every input but the first has one element for each channel, and so has every such output.
Status InferPerChannel(InferContext& c) {
  TN_RETURN_IF_ERROR(c.CheckMinRank(0, 2));
  int64_t channels = c.ranked(0) ? c.dims(0)[1] : kUnknown;
  for (size_t i = 1; i < c.operands().size(); ++i) TN_RETURN_IF_ERROR(c.Match(i, {&channels}));
  c.SetDims(1, {channels});
  c.SetDims(2, {channels});
  return InferSameShape(c);
}

Status InferBatchNormalization(InferContext& c) {
  TN_REQUIRE(
      c.Int("training_mode") != 0 || (c.node().output(1) == kNone && c.node().output(2) == kNone),
      "it has running statistics as outputs only with training_mode");
  return InferPerChannel(c);
}

Status InferGroupNormalization(InferContext& c) {
  TN_RETURN_IF_ERROR(CheckStashType(c));
  TN_RETURN_IF_ERROR(InferPerChannel(c));
  const int64_t groups = c.Int("num_groups");
  TN_REQUIRE(groups > 0 && groups <= kMaxElements, "num_groups ", groups, " is out of range");
  TN_REQUIRE(!c.ranked(0) || !IsKnown(c.dims(0)[1]) || c.dims(0)[1] % groups == 0, "num_groups ",
             groups, " does not divide the channels of ", c.Show(0));
  return Ok();
}

Status InferLrn(InferContext& c) {
  TN_REQUIRE(c.Int("size") > 0 && c.Int("size") <= kMaxElements, "size ", c.Int("size"),
             " is out of range");
  return InferPerChannel(c);
}

Status InferMeanVariance(InferContext& c) {
  if (c.ranked(0)) TN_RETURN_IF_ERROR(ResolveAxes(c.attributes().Ints("axes"), c.rank(0)).status());
  return InferSameShape(c);
}

constexpr std::string_view kAlongAxis = "<int axis = -1>(float x) => (float y)";

constexpr OpRow kOps[] = {
    {"Softmax", kAlongAxis, "Exponentials that add up to 1 along an axis.", InferAlongAxis},
    {"LogSoftmax", kAlongAxis, "The logarithm of Softmax.", InferAlongAxis},
    {"Hardmax", kAlongAxis, "1 at the first largest element along an axis, and 0 elsewhere.",
     InferAlongAxis},
    {"LpNormalization", "<int axis = -1, int p = 2>(float x) => (float y)",
     "Divides by the p-norm along an axis.", InferLpNormalization},
    {"LayerNormalization",
     "<int axis = -1, float epsilon = 1e-5, int stash_type = 1>(float x, float scale, float bias?)"
     " => (float y, f32|bf16 mean?, f32|bf16 inverse_deviation?)",
     "Standardises over the axes from `axis` on, then scales and shifts.", InferLayerNormalization},
    {"RMSNormalization",
     "<int axis = -1, float epsilon = 1e-5, int stash_type = 1>(float x, float' scale) => (float' "
     "y)",
     "Divides by the root mean square over the axes from `axis` on, then scales.",
     InferLayerNormalization},
    {"BatchNormalization",
     "<float epsilon = 1e-5, float momentum = 0.9, int training_mode = 0>"
     "(float x, float' scale, float' bias, float'' mean, float'' variance)"
     " => (float y, float'' running_mean?, float'' running_variance?)",
     "Standardises each channel by given statistics or, in training, the batch's.",
     InferBatchNormalization},
    {"InstanceNormalization",
     "<float epsilon = 1e-5>(float x, float scale, float bias) => (float y)",
     "Standardises each channel of each batch item.", InferPerChannel},
    {"GroupNormalization",
     "<int num_groups, float epsilon = 1e-5, int stash_type = 1>"
     "(float x, float scale, float bias) => (float y)",
     "Standardises each group of channels of each batch item.", InferGroupNormalization},
    {"MeanVarianceNormalization", "<ints axes = [0, 2, 3]>(float x) => (float y)",
     "Standardises along axes.", InferMeanVariance},
    {"LRN",
     "<int size, float alpha = 1e-4, float beta = 0.75, float bias = 1>(float x) => (float y)",
     "Divides by a power of the squares in nearby channels.", InferLrn},
};

}  // namespace

std::span<const OpRow> NormalizationOps() { return kOps; }

}  // namespace tenon::core
