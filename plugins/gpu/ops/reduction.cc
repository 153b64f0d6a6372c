// Ops that combine the elements of a line or a window: reductions, softmax, normalisations, scans,
// TopK and pooling.
#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "plugins/gpu/ops/families.h"

namespace tenon::gpu {
namespace {

// The bits of what a fold of no elements gives.
uint64_t FoldIdentity(DType dtype, int fold) {
  if (Contains(kFloats, dtype)) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    constexpr std::array kIdentities = {0.0, 1.0, -kInfinity, kInfinity};
    return EncodeFloat(dtype, kIdentities[fold]);
  }
  if (fold == kFoldSum || fold == kFoldProduct) return fold == kFoldSum ? 0 : 1;
  const uint64_t all = dtype == TN_BOOL ? 1 : ~uint64_t{0} >> (64 - DTypeBits(dtype));
  const uint64_t largest = Contains(kSignedInts, dtype) ? all >> 1 : all;
  return fold == kFoldMin ? largest : all ^ largest;
}

// One dispatch of reduce. It writes `parts` results for each position of `kept`.
struct Reduction {
  Walk kept{{}, {{}}};
  Walk reduced{{}, {{}}};
  int each = kEachKeep;
  int fold = kFoldSum;
  int end = kEndKeep;
  int64_t parts = 1;
  int64_t divisor = 1;

  void Lower(Lowering& lowering, const Operand& input, const Operand& output) const {
    const Walk inner = sdk::Coalesce(reduced);
    const int64_t count = ElementCount(kept.dims) * parts;
    const int64_t length = ElementCount(reduced.dims);
    const uint64_t identity = FoldIdentity(input.dtype, fold);
    ReduceParameters parameters{.count = ToInt(count),
                                .extent = ToInt(length),
                                .parts = ToInt(parts),
                                .share = ToInt(sdk::CeilDiv(length, parts)),
                                .divisor = ToInt(divisor),
                                .start_low = static_cast<int>(identity),
                                .start_high = static_cast<int>(identity >> 32)};
    parameters.lanes = lowering.Lanes(count, parameters.share, inner.strides[0].back() == 1);
    const int outer = FillAxes(sdk::Coalesce(kept), parameters.axes);
    const int rank = outer + FillAxes(inner, std::span(parameters.axes).subspan(outer));
    lowering.Add({"reduce",
                  ArithmeticOf(input.dtype),
                  {input},
                  output,
                  {rank, outer, each, fold, end},
                  count * parameters.lanes,
                  sdk::CeilDiv(parameters.share, parameters.lanes)},
                 parameters);
  }
};

void Reduce(Lowering& lowering, const Node& node, const std::vector<bool>& axes, int each, int fold,
            int end) {
  Reduction reduction{.each = each, .fold = fold, .end = end};
  const Value input = node.input(0);
  const std::vector<int64_t> strides = sdk::Strides(input.dims());
  for (size_t i = 0; i < axes.size(); ++i) {
    Walk& walk = axes[i] ? reduction.reduced : reduction.kept;
    walk.dims.push_back(input.dims()[i]);
    walk.strides[0].push_back(strides[i]);
  }
  const int64_t count = node.output().count();
  reduction.divisor = ElementCount(reduction.reduced.dims);
  // One work-group would leave the rest of the device idle, and long sums lose digits.
  const int64_t parts =
      std::min(reduction.divisor / (int64_t{256} * lowering.limits().group_size()),
               lowering.limits().max_buffer_bytes / 8 / count);
  if (parts < 2 || reduction.end >= kEndFirstIndex) {
    return reduction.Lower(lowering, lowering.Of(input), lowering.Of(node.output()));
  }
  const DType widened = Contains(kFloats, input.dtype()) ? TN_F32 : TN_I32;
  const Operand partial =
      lowering.Scratch(DTypeBits(input.dtype()) >= 32 ? input.dtype() : widened, count * parts);
  Reduction rest = reduction;
  rest.kept = {{count}, {{parts}}};
  rest.reduced = {{parts}, {{1}}};
  rest.each = kEachKeep;
  reduction.parts = parts;
  reduction.end = kEndKeep;
  reduction.Lower(lowering, lowering.Of(input), partial);
  rest.Lower(lowering, partial, lowering.Of(node.output()));
}

template <int kEach, int kFold, int kEnd = kEndKeep>
void LowerReduce(Lowering& lowering, const Node& node) {
  Reduce(lowering, node, sdk::ReducedAxes(node), kEach, kFold, kEnd);
}

void LowerArgExtreme(Lowering& lowering, const Node& node) {
  std::vector<bool> axes(node.input(0).dims().size());
  axes[sdk::NormalizeAxis(node.attributes().Int("axis"), node.input(0).rank())] = true;
  Reduce(lowering, node, axes, kEachKeep, node.op() == "ArgMax" ? kFoldMax : kFoldMin,
         node.attributes().Int("select_last_index") != 0 ? kEndLastIndex : kEndFirstIndex);
}

// Over lines of `length` elements that lie `inner` apart. Each entry of the node's second and third
// inputs, if it has them, serves `repeat` neighbours.
void Normalize(Lowering& lowering, const Node& node, int mode, const Value& output, int64_t length,
               int64_t inner = 1, int64_t repeat = 1) {
  if (!output || output.count() == 0) return;
  const Value input = node.input(0);
  const int64_t lines = mode >= kLineMean ? output.count() : input.count() / length;
  const NormalizeParameters parameters{ToInt(lines),
                                       ToInt(length),
                                       ToInt(inner),
                                       lowering.Lanes(lines, length, inner == 1),
                                       ToInt(repeat),
                                       node.input(1) ? ToInt(node.input(1).count()) : 1,
                                       node.input(2) ? ToInt(node.input(2).count()) : 1,
                                       node.attributes().Float("epsilon")};
  lowering.Add({"normalize",
                ArithmeticOf(input.dtype()),
                {lowering.Of(input), lowering.Of(node.input(1)), lowering.Of(node.input(2))},
                lowering.Of(output),
                {mode},
                lines * parameters.lanes,
                3 * sdk::CeilDiv(length, parameters.lanes)},
               parameters);
}

void LowerSoftmax(Lowering& lowering, const Node& node) {
  const sdk::AxisSplit split =
      sdk::SplitAt(node.input(0).dims(), node.attributes().Int("axis", -1));
  Normalize(lowering, node, node.op() == "Softmax" ? kLineSoftmax : kLineLogSoftmax, node.output(),
            split.length, split.inner);
}

void AcceptLayerNormalization(const Limits& /*limits*/, const Node& node) {
  for (const Value& factor : {node.input(1), node.input(2)}) {
    if (!factor) continue;
    const Dims dims = factor.dims();
    const auto first = std::find_if(dims.begin(), dims.end(), [](int64_t d) { return d != 1; });
    if (!factor.has_shape() || std::find(first, dims.end(), 1) != dims.end()) {
      sdk::Decline('"' + std::string(factor.name()) + "\" may be broadcast along an inner axis");
    }
    if (factor.dtype() == TN_F64 && node.input(0).dtype() != TN_F64) {
      sdk::Decline("its scale is wider than its input");
    }
  }
}

void LowerLayerNormalization(Lowering& lowering, const Node& node) {
  const sdk::AxisSplit split =
      sdk::SplitAt(node.input(0).dims(), node.attributes().Int("axis", -1));
  const int mode = node.op() == "RMSNormalization" ? kLineRootMeanSquare : kLineStandardize;
  Normalize(lowering, node, mode, node.output(0), split.length * split.inner);
  Normalize(lowering, node, kLineMean, node.output(1), split.length * split.inner);
  Normalize(lowering, node, kLineInverseDeviation, node.output(2), split.length * split.inner);
}

// InstanceNormalization is the case of one channel in each group.
void LowerGroupNormalization(Lowering& lowering, const Node& node) {
  const sdk::AxisSplit split = sdk::SplitAt(node.input(0).dims(), 1);
  const int64_t channels = split.length / node.attributes().Int("num_groups", split.length);
  Normalize(lowering, node, kLineStandardize, node.output(), channels * split.inner, 1,
            split.inner);
}

void LowerScan(Lowering& lowering, const Node& node) {
  const Value input = node.input(0);
  const sdk::AxisSplit split = sdk::SplitAt(input.dims(), node.input(1).ReadInts().at(0));
  const int64_t lines = split.outer * split.inner;
  const int lanes = lowering.Lanes(lines, split.length / 8, split.inner == 1);
  const ScanParameters parameters{ToInt(lines),
                                  ToInt(split.length),
                                  ToInt(split.inner),
                                  lanes,
                                  ToInt(sdk::CeilDiv(split.length, lanes)),
                                  node.attributes().Int("exclusive") != 0,
                                  node.attributes().Int("reverse") != 0};
  lowering.Add({"scan",
                ArithmeticOf(input.dtype()),
                {lowering.Of(input)},
                lowering.Of(node.output()),
                {node.op() == "CumSum" ? kScanSum : kScanProduct},
                lines * lanes,
                2 * parameters.share + lanes},
               parameters);
}

void LowerTopK(Lowering& lowering, const Node& node) {
  const Value input = node.input(0);
  const int64_t axis = node.attributes().Int("axis", -1);
  const sdk::AxisSplit split = sdk::SplitAt(input.dims(), axis);
  for (const int mode : {kScanTopValues, kScanTopIndices}) {
    const Value output = node.output(mode - kScanTopValues);
    if (!output) continue;
    const ScanParameters parameters{.count = ToInt(input.count()),
                                    .extent = ToInt(split.length),
                                    .inner = ToInt(split.inner),
                                    .lanes = 1,
                                    .reverse = node.attributes().Int("largest", 1) != 0 ? 0 : 1,
                                    .top = ToInt(output.dim(axis))};
    lowering.Add({"scan",
                  ArithmeticOf(input.dtype()),
                  {lowering.Of(input)},
                  lowering.Of(output),
                  {mode},
                  input.count(),
                  split.length},
                 parameters);
  }
}

void Pool(Lowering& lowering, const Node& node, int mode, const Value& output) {
  if (!output) return;
  const Value input = node.input(0);
  PoolParameters parameters{.count = ToInt(output.count())};
  FillSpans(sdk::Window(node), parameters.spans);
  int64_t iterations = 1;
  for (const Span& span : parameters.spans) iterations *= std::min(span.taps, span.extent) + 1;
  lowering.Add({"pool",
                ArithmeticOf(input.dtype()),
                {lowering.Of(input)},
                lowering.Of(output),
                {mode},
                output.count(),
                iterations},
               parameters);
}

void LowerMaxPool(Lowering& lowering, const Node& node) {
  Pool(lowering, node, kPoolMax, node.output(0));
  const bool column_major = node.attributes().Int("storage_order") != 0;
  Pool(lowering, node, column_major ? kPoolColumnMajorIndex : kPoolIndex, node.output(1));
}

void LowerAveragePool(Lowering& lowering, const Node& node) {
  const bool with_pads = node.attributes().Int("count_include_pad") != 0;
  Pool(lowering, node, with_pads ? kPoolAverageWithPads : kPoolAverage, node.output());
}

constexpr DTypeSet kComparable = kSummable | DTypes(TN_I8, TN_U8, TN_BOOL);
constexpr OpRow kReductionRows[] = {
    {"ArgMax", kNumbers, LowerArgExtreme},
    {"ArgMin", kNumbers, LowerArgExtreme},
    {"AveragePool", kFloats, LowerAveragePool, true, 0, AcceptWindow},
    {"CumProd", kSummable, LowerScan, true, 0b10},
    {"CumSum", kSummable, LowerScan, true, 0b10},
    {"GroupNormalization", kFloats, LowerGroupNormalization},
    {"InstanceNormalization", kFloats, LowerGroupNormalization},
    {"LayerNormalization", kFloats, LowerLayerNormalization, true, 0, AcceptLayerNormalization},
    {"LogSoftmax", kFloats, LowerSoftmax},
    {"MaxPool", kFloats | DTypes(TN_I8, TN_U8), LowerMaxPool, true, 0, AcceptWindow},
    {"RMSNormalization", kFloats, LowerLayerNormalization, true, 0, AcceptLayerNormalization},
    {"ReduceL1", kSummable, LowerReduce<kEachAbs, kFoldSum>, true, 0b10},
    {"ReduceL2", kFloats, LowerReduce<kEachSquare, kFoldSum, kEndSqrt>, true, 0b10},
    {"ReduceMax", kComparable, LowerReduce<kEachKeep, kFoldMax>, true, 0b10},
    {"ReduceMean", kSummable, LowerReduce<kEachKeep, kFoldSum, kEndMean>, true, 0b10},
    {"ReduceMin", kComparable, LowerReduce<kEachKeep, kFoldMin>, true, 0b10},
    {"ReduceProd", kSummable, LowerReduce<kEachKeep, kFoldProduct>, true, 0b10},
    {"ReduceSum", kSummable, LowerReduce<kEachKeep, kFoldSum>, true, 0b10},
    {"ReduceSumSquare", kSummable, LowerReduce<kEachSquare, kFoldSum>, true, 0b10},
    {"Softmax", kFloats, LowerSoftmax},
    {"TopK", kNumbers, LowerTopK, true, 0b10},
};

}  // namespace

std::span<const OpRow> ReductionOps() { return kReductionRows; }

}  // namespace tenon::gpu
