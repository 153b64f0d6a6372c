// Attention, and writing to a language model's cache. Their decompositions compute with i64,
// which the NPU does not have, so the cache would cross to the processor for every token.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <optional>

#include "lowering.h"
#include "range/scaling.h"
#include "tenon/sdk/geometry.hpp"

namespace tenon::level_zero {
namespace {

Tensor RowOf(Lowering& l, const Tensor& x, int64_t row) { return SliceAxis(l, x, 0, row, 1, 1); }

void AcceptTensorScatter(const sdk::Node& node) {
  if (node.attributes().String("mode") == "circular") sdk::Decline("its cache is circular");
}

// The IR's layer writes at the same places in every row, so a batch takes one for each.
Tensor TensorScatter(Lowering& l) {
  const sdk::Value starts = l.node().input(2);
  const int64_t axis = l.attributes().Int("axis");
  const auto [outer, capacity, inner] = sdk::SplitAt(l.output_dims(), axis);
  const int64_t steps = l.node().input(1).dim(axis);
  if (steps == 0) return l.input(0);
  const int64_t rows = starts ? starts.count() : 1;
  RequireFew(rows, 64, "rows of a batch");
  const Tensor cache = l.input(0).Reshaped({rows, outer / rows, capacity, inner});
  const Tensor update = l.input(1).Reshaped({rows, outer / rows, steps, inner});
  std::vector<int32_t> offsets(steps);
  std::iota(offsets.begin(), offsets.end(), 0);
  const Tensor from_start = l.Constant(TN_I32, {steps}, offsets.data());
  const Tensor firsts = starts ? l.Indices(starts, 0, capacity - steps + 1) : Tensor();
  std::vector<Tensor> written;
  for (int64_t row = 0; row < rows; ++row) {
    Tensor places = starts ? RowOf(l, firsts, row) : from_start;
    if (starts && steps > 1) places = l.Combine("Add", places, from_start);
    const Tensor old = RowOf(l, cache, row);
    written.push_back(l.Layer("ScatterUpdate",
                              {old, places, RowOf(l, update, row), l.Scalar(TN_I64, 2)}, old.dims));
  }
  return rows == 1 ? written[0] : l.Layer("Concat", written, cache.dims, Attribute("axis", 0));
}

void AcceptAttention(const sdk::Node& node) {
  const AttributeView attributes = node.attributes();
  if (node.input(4) || node.output(1) || node.output(2) || node.output(3) ||
      attributes.Float("softcap") > 0 || attributes.Int("left_window_size", -1) >= 0 ||
      attributes.Int("right_window_size", -1) >= 0) {
    sdk::Decline("its rule has no past, window or cap, and gives only the result");
  }
  RequireDTypes(node, DTypes(node.input(0).dtype(), TN_BOOL, TN_I64));
  if (node.input(3) && node.input(3).dtype() == TN_I64) sdk::Decline("its mask is i64");
}

// Between [batch, heads, steps, width] and [batch, steps, heads, width].
Tensor SwapMiddle(Lowering& l, const Tensor& x) { return Permute(l, x, {0, 2, 1, 3}); }

Tensor HeadsOf(Lowering& l, size_t input, std::string_view count) {
  Tensor x = l.input(input);
  if (x.rank() == 4) return x;
  const int64_t heads = l.attributes().Int(count);
  return SwapMiddle(l, x.Reshaped({x.dims[0], x.dims[1], heads, x.dims[2] / heads}));
}

// The compiler may compare integers as halves, which are exact only up to 2048. So a number is two
// halves: how often it holds kBase, and the rest as a fraction of that.
using Digits = std::array<Tensor, 2>;
constexpr int64_t kBase = 1024;

// The numbers from `first` on, by `step`.
Digits Progression(Lowering& l, const Shape& dims, int64_t first, int64_t step) {
  std::array<std::vector<uint16_t>, 2> halves;
  for (int64_t i = 0; i < ElementCount(dims); ++i) {
    const auto [high, low] = std::div(first + i * step, kBase);
    halves[0].push_back(ToHalf(static_cast<float>(high)));
    halves[1].push_back(ToHalf(static_cast<float>(low) / kBase));
  }
  return {l.Constant(TN_F16, dims, halves[0].data()), l.Constant(TN_F16, dims, halves[1].data())};
}

// Which keys each query sees, but for the mask, as bools that broadcast to the scores.
std::optional<Tensor> KeysInSight(Lowering& l, int64_t queries, int64_t keys) {
  const sdk::Value lengths = l.node().input(6);
  const bool is_causal = l.attributes().Int("is_causal") != 0;
  if (!lengths && !is_causal) return std::nullopt;
  if (keys + queries > kBase * kBase) sdk::Decline("its sequence is too long");
  Digits end;  // Of the keys in sight.
  if (lengths) {
    const Tensor given = l.Indices(lengths, 0, keys + queries);
    end = Progression(l, {keys + queries}, 0, 1);
    for (Tensor& digit : end) digit = Pick(l, digit, given, 0).Reshaped({given.count(), 1, 1, 1});
  } else {
    end = Progression(l, {1, 1, queries, 1}, 1, 1);
  }
  // With lengths, the queries are the last of the keys in use.
  if (lengths && is_causal && queries > 1) {
    const Digits later = Progression(l, {1, 1, queries, 1}, queries - 1, -1);
    for (const size_t i : {0, 1}) end[i] = l.Combine("Subtract", end[i], later[i]);
  }
  const Digits key = Progression(l, {1, 1, 1, keys}, 0, 1);
  const Tensor high = l.Combine("Subtract", key[0], end[0]);
  return l.Combine("Less", high, l.Combine("Subtract", end[1], key[1]), TN_BOOL);
}

// The query heads that share a key head are taken as one, with all their rows.
Tensor Attention(Lowering& l) {
  if (l.node().input(0).count() == 0 || l.node().input(1).count() == 0)
    sdk::Decline("its queries or keys are empty");
  const Tensor q = HeadsOf(l, 0, "q_num_heads");
  const Tensor k = HeadsOf(l, 1, "kv_num_heads");
  const Tensor v = HeadsOf(l, 2, "kv_num_heads");
  const int64_t batch = q.dims[0];
  const int64_t queries = q.dims[2];
  const int64_t keys = k.dims[2];
  const auto grouped = [&](int64_t width) {
    return Shape{batch, k.dims[1], q.dims[1] / k.dims[1] * queries, width};
  };
  const double scale = l.attributes().Float("scale", 1 / std::sqrt(static_cast<float>(q.dims[3])));
  Tensor scores =
      ScaledProduct(l, q.Reshaped(grouped(q.dims[3])), k, scale, grouped(keys), false, true)
          .Reshaped({batch, q.dims[1], queries, keys});

  std::optional<Tensor> seen = KeysInSight(l, queries, keys);
  if (const sdk::Value mask = l.node().input(3)) {
    if (mask.dim(-1) != keys) sdk::Decline("its mask does not cover its keys");
    Shape dims(4 - mask.rank(), 1);
    dims.insert(dims.end(), mask.dims().begin(), mask.dims().end());
    Tensor shown = l.input(3).Reshaped(dims);
    if (mask.dtype() != TN_BOOL) {
      const Tensor lowest = l.Scalar(q.dtype, -kLargestHalf / 2);
      scores = l.Combine("Add", scores, l.Combine("Maximum", shown, lowest));
      shown = l.Combine("Less", l.Scalar(q.dtype, -INFINITY), shown, TN_BOOL);
    }
    seen = seen ? l.Combine("LogicalAnd", *seen, shown) : shown;
  }
  if (seen) scores = Elementwise(l, "Select", {*seen, scores, l.Scalar(q.dtype, -kLargestHalf)});
  const Tensor weights = l.Layer("SoftMax", {scores}, scores.dims, Attribute("axis", 3));
  Tensor y = ScaledProduct(l, weights.Reshaped(grouped(keys)), v, 1, grouped(v.dims[3]))
                 .Reshaped({batch, q.dims[1], queries, v.dims[3]});
  // A query that sees no key gives zeros.
  if (l.node().input(3) || l.node().input(6))
    y = l.Combine("Multiply", y, ReduceAxes(l, "ReduceMax", l.Convert(*seen, q.dtype), {3}));
  return l.node().output().rank() == 4 ? y : SwapMiddle(l, y);
}

constexpr Rule kRules[] = {
    {"Attention", kReals,
     "Add Gather Less LogicalAnd MatMul Maximum Multiply ReduceMax Select SoftMax Subtract "
     "Transpose",
     Attention, AcceptAttention, 2},
    {"TensorScatter", kReals, "ScatterUpdate Add Concat Slice", TensorScatter, AcceptTensorScatter},
};

}  // namespace

std::span<const Rule> DecoderRules() { return kRules; }

}  // namespace tenon::level_zero
