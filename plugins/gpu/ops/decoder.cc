// The ops of a language model besides its products: embeddings from quantised weights, rotation,
// writing to the cache, and attention on it.
#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <string>
#include <vector>

#include "plugins/gpu/ops/families.h"
#include "plugins/gpu/ops/quantized_weights.h"

namespace tenon::gpu {
namespace {

void AcceptEmbedding(const Limits& limits, const Node& node) {
  QuantizedWeights(node).Accept(limits);
  if (node.attributes().Int("axis") % 2 != 0) sdk::Decline("it does not gather rows");
}

Value TableOf(const Limits& /*limits*/, const Node& node) { return node.input(0); }

std::vector<Piece> StoreEmbeddings(const sdk::Creating& creating, const Limits& limits,
                                   const Value& /*table*/) {
  return QuantizedWeights(creating.node()).Store(creating, limits);
}

void LowerEmbedding(Lowering& lowering, const Node& node) {
  const QuantizedWeights table(node);
  EmbedParameters parameters{.count = ToInt(node.output().count()),
                             .depth = ToInt(table.depth()),
                             .entries = ToInt(table.columns()),
                             .zero_point = static_cast<float>(table.bias())};
  Launch launch{"embed",
                Arithmetic::kF32,
                {{}, lowering.Of(node.input(1))},
                lowering.Of(node.output()),
                {table.bits(), table.has_zero_points()},
                parameters.count};
  lowering.AddCheck(
      launch, parameters,
      "an index is out of range for a dimension of " + std::to_string(table.columns()));
  for (const Piece& piece : lowering.pieces()) {
    launch.inputs[0] = piece.data;
    parameters.first_column = ToInt(piece.first);
    parameters.columns = ToInt(piece.count);
    parameters.cells = ToInt(table.CountCells(piece.count));
    lowering.Add(launch, parameters);
  }
}

// A tensor of [batch, heads, steps, width], or of [batch, steps, heads * width].
struct Heads {
  Heads(const Value& value, int64_t heads_if_packed)
      : is_packed(value.rank() == 3),
        count(ToInt(is_packed ? heads_if_packed : value.dim(1))),
        steps(ToInt(value.dim(-2))),
        width(ToInt(is_packed ? value.dim(2) / count : value.dim(3))) {}

  HeadStrides strides() const {
    return {count * steps * width, is_packed ? width : steps * width,
            is_packed ? count * width : width, 0};
  }

  bool is_packed;
  int count;
  int steps;
  int width;
};

void LowerRotaryEmbedding(Lowering& lowering, const Node& node) {
  const Heads x(node.input(0), node.attributes().Int("num_heads"));
  const Value table = node.input(1);
  const int rotated = ToInt(node.attributes().Int("rotary_embedding_dim"));
  RotateParameters parameters{.count = ToInt(node.output().count()),
                              .width = x.width,
                              .pairs = (rotated == 0 ? x.width : rotated) / 2,
                              .rows_per_batch = x.count * x.steps,
                              .rows_per_step = x.is_packed ? x.count : 1,
                              .steps = x.steps,
                              .positions = ToInt(table.dim(0)),
                              .angles = ToInt(table.dim(-1))};
  Launch launch{"rotate",
                Arithmetic::kF32,
                {},
                lowering.Of(node.output()),
                {node.attributes().Int("interleaved") != 0},
                parameters.count};
  for (const Value& input : node.inputs()) launch.inputs.push_back(lowering.Of(input));
  lowering.AddCheck(launch, parameters,
                    "a position is out of range for a table of " + std::to_string(table.dim(0)));
  lowering.Add(launch, parameters);
}

void AcceptTensorScatter(const Limits& /*limits*/, const Node& node) {
  if (node.attributes().String("mode") == "circular") sdk::Decline("its cache is circular");
}

void LowerTensorScatter(Lowering& lowering, const Node& node) {
  const Value cache = node.input(0);
  const Value update = node.input(1);
  const int64_t axis = node.attributes().Int("axis");
  const sdk::AxisSplit split = sdk::SplitAt(cache.dims(), axis);
  CopyUnlessInPlace(lowering, cache, node.output());
  AppendParameters parameters{ToInt(update.count()), ToInt(split.outer / cache.dim(0)),
                              ToInt(split.length), ToInt(update.dim(axis)), ToInt(split.inner)};
  Launch launch{"append",
                Arithmetic::kI32,
                {AsBits(lowering.Of(update)), lowering.Of(node.input(2))},
                AsBits(lowering.Of(node.output())),
                {},
                parameters.count};
  lowering.AddCheck(launch, parameters,
                    "a write index is out of range for a cache of " + std::to_string(split.length));
  lowering.Add(launch, parameters);
}

// Whole sequences are faster as tiled products, which the op's decomposition has.
void AcceptAttention(const Limits& /*limits*/, const Node& node) {
  if (!node.input(6) || node.input(4) || node.output(1) || node.output(2) || node.output(3))
    sdk::Decline("its kernel reads a cache with `key_lengths`, and gives only the result");
  RequireDTypes(node, kNarrowFloats | DTypes(TN_BOOL, TN_I64));
  if (node.input(3) && node.input(3).dtype() == TN_I64) sdk::Decline("its mask is i64");
  for (const char* side : {"left_window_size", "right_window_size"}) {
    if (node.attributes().Int(side, -1) > 1 << 28) sdk::Decline("its window is too wide");
  }
}

HeadStrides MaskStrides(const Value& mask, const Heads& q, int64_t batch) {
  if (!mask) return {};
  const std::vector<int64_t> strides = sdk::BroadcastStrides(
      mask.dims(), std::vector<int64_t>{batch, q.count, q.steps, mask.dim(-1)});
  return {ToInt(strides[0]), ToInt(strides[1]), ToInt(strides[2]), 0};
}

void LowerAttention(Lowering& lowering, const Node& node) {
  const AttributeView attributes = node.attributes();
  const Heads q(node.input(0), attributes.Int("q_num_heads"));
  const Heads k(node.input(1), attributes.Int("kv_num_heads"));
  const Heads v(node.input(2), attributes.Int("kv_num_heads"));
  const Value mask = node.input(3);
  const int64_t batch = node.input(0).dim(0);
  const auto window = [&](const char* side) {
    return ToInt(std::max<int64_t>(attributes.Int(side, -1), -1));
  };
  const AttentionParameters parameters{
      .q = q.strides(),
      .k = k.strides(),
      .v = v.strides(),
      .mask = MaskStrides(mask, q, batch),
      .y = Heads(node.output(), q.count).strides(),
      .heads = q.count,
      .heads_per_key = q.count / k.count,
      .queries = q.steps,
      .width = q.width,
      .value_width = v.width,
      .maskable = mask ? std::min(ToInt(mask.dim(-1)), k.steps) : k.steps,
      .left = window("left_window_size"),
      .right = attributes.Int("is_causal") != 0 ? 0 : window("right_window_size"),
      .scale = attributes.Float("scale", 1 / std::sqrt(static_cast<float>(q.width))),
      .softcap = attributes.Float("softcap")};
  const int threads = lowering.limits().group_size();
  const int across = std::min(threads, static_cast<int>(std::bit_ceil<uint32_t>(v.width)));
  const int sums = ToInt(sdk::CeilDiv(v.width, across));
  if (sums > 64) sdk::Decline("its heads are too wide for a work-group's registers");
  const bool by_fours = q.width % 4 == 0;
  const int64_t for_a_tile = (by_fours ? q.width / 4 : q.width) + across + 16;
  lowering.Add({"attention",
                Arithmetic::kF32,
                {lowering.Of(node.input(0)), lowering.Of(node.input(1)), lowering.Of(node.input(2)),
                 lowering.Of(mask), lowering.Of(node.input(6))},
                lowering.Of(node.output()),
                {sums, across, by_fours ? kReadAlongDepth : kReadScalars},
                batch * q.count * q.steps * threads,
                sdk::CeilDiv(k.steps, threads) * for_a_tile,
                threads,
                /*modes_size_arrays=*/true},
               parameters);
}

constexpr OpRow kDecoderRows[] = {
    {.op = "Attention",
     .dtypes = kNarrowFloats,
     .lower = LowerAttention,
     .accept = AcceptAttention,
     .version = 2},
    {"RotaryEmbedding", kNarrowFloats, LowerRotaryEmbedding},
    {"TensorScatter", kComputable, LowerTensorScatter, false, 0, AcceptTensorScatter},
    {"tenon.QuantizedGather", DTypes(TN_F32), LowerEmbedding, false, 0, AcceptEmbedding, TableOf,
     StoreEmbeddings},
};

}  // namespace

std::span<const OpRow> DecoderOps() { return kDecoderRows; }

}  // namespace tenon::gpu
