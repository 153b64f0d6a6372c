#include "plugins/cpu/compute/attention.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "plugins/cpu/compute/gemm.h"

namespace tenon::cpu {
namespace {

// The most queries whose scores are held at once.
constexpr size_t kBand = 6 * kTileRows;
// With more queries for each head, it pays to pack the keys and values.
constexpr size_t kFewQueries = 4;

size_t ScoreStride(const Panels& keys) { return RoundUp(keys.columns, kMaxLanes); }

size_t ClampKey(int64_t key, size_t keys) {
  return std::min(static_cast<size_t>(std::max<int64_t>(key, 0)), keys);
}

}  // namespace

bool Attention::ReadsInPlace() const {
  return queries <= kFewQueries && key_order.transposed && !value_order.transposed;
}

size_t Attention::ScratchFloats(size_t threads) const {
  if (ReadsInPlace()) return threads * (kCacheTileRows + 1) * ScoreStride(keys);
  return threads *
         RoundUp(keys.words() + values.words() + (kBand + 1) * ScoreStride(keys), kMaxLanes);
}

Attention::Head Attention::HeadAt(size_t index, const Operands& operands) const {
  Head head = heads[index];
  head.keys = std::min(head.keys, keys.columns);
  if (operands.key_lengths == nullptr) return head;
  const int64_t length =
      std::clamp<int64_t>(operands.key_lengths[index / heads_per_item], 0, kFar / 2);
  head.keys = std::min(head.keys, static_cast<size_t>(length));
  if (queries_are_last) {
    head.first_key += length - static_cast<int64_t>(queries);
    head.last_key += length - static_cast<int64_t>(queries);
  }
  return head;
}

Attention::Span Attention::KeysOf(const Head& head, size_t query, const void* mask) const {
  size_t end = ClampKey(head.last_key + static_cast<int64_t>(query) + 1, head.keys);
  const size_t mask_at = head.mask + query * mask_stride;
  // Only where a query that sees nothing gives zeros is a hidden key as good as none.
  if (mask != nullptr && cleared == Cleared::kMasked && has_bool_mask) {
    const uint8_t* seen = static_cast<const uint8_t*>(mask) + mask_at;
    const auto* last = static_cast<const uint8_t*>(memrchr(seen, 1, end));
    end = last != nullptr ? static_cast<size_t>(last - seen) + 1 : 0;
  } else if (mask != nullptr && cleared == Cleared::kMasked) {
    while (end > 0 && static_cast<const float*>(mask)[mask_at + end - 1] == -kInfinity) --end;
  }
  return {ClampKey(head.first_key + static_cast<int64_t>(query), end), end, mask_at};
}

bool Attention::Weigh(const Machine& machine, const Span& own, const Span& all, const void* mask,
                      float* scores, float* spare) const {
  const size_t count = own.end - own.begin;
  const float* bias = spare;
  if (mask != nullptr && has_bool_mask) {
    const uint8_t* seen = static_cast<const uint8_t*>(mask) + own.mask + own.begin;
    for (size_t i = 0; i < count; ++i)
      spare[i] = std::bit_cast<float>((seen[i] - 1U) & std::bit_cast<uint32_t>(-kInfinity));
  } else {
    bias = OffsetOrNull(static_cast<const float*>(mask), own.mask + own.begin);
  }
  float* const visible = scores + own.begin;
  if (softcap > 0) {
    machine.rows.normalize(visible, 0, scale / softcap, nullptr, nullptr, visible, count);
    machine.unary(Unary::kTanh)(visible, visible, count, 1, 0, {});
  }
  machine.rows.attention_softmax(visible, softcap > 0 ? softcap : scale, bias, visible, count);
  // If one weight is NaN, all are.
  const bool is_cleared =
      count == 0 || (std::isnan(*visible) && (cleared == Cleared::kWeights ||
                                              (cleared == Cleared::kMasked && bias != nullptr &&
                                               machine.rows.largest(bias, count) == -kInfinity)));
  std::fill(scores + all.begin, is_cleared ? scores + own.end : visible, 0.0F);
  std::fill(scores + own.end, scores + all.end, 0.0F);
  return !is_cleared;
}

void Attention::Run(const Machine& machine, const Workers& workers, const Operands& operands,
                    float* scratch) const {
  const size_t longest = operands.key_lengths != nullptr
                             ? std::max<size_t>(HeadAt(0, operands).keys, 1)
                             : keys.columns;
  const size_t words = longest * (keys.channels + values.columns);
  if (ReadsInPlace()) {
    workers.Split(heads.size() * queries, words, [&](size_t begin, size_t end, size_t part) {
      while (begin < end)
        begin += RunInPlace(machine, operands, begin, end, scratch + ScratchFloats(part));
    });
    return;
  }
  const size_t bands = DivideUp(queries, kBand);
  workers.Split(heads.size() * bands, words * DivideUp(queries / bands, 4),
                [&](size_t begin, size_t end, size_t part) {
                  RunPacked(machine, operands, begin, end, scratch + ScratchFloats(part));
                });
}

size_t Attention::RunInPlace(const Machine& machine, const Operands& operands, size_t begin,
                             size_t end, float* scratch) const {
  const Head& first = heads[begin / queries];
  std::array<const float*, kCacheTileRows> starts{};
  std::array<float*, kCacheTileRows> results{};
  std::array<Span, kCacheTileRows> spans{};
  Span all{.begin = SIZE_MAX};
  size_t rows = 0;
  for (; rows < kCacheTileRows && begin + rows < end; ++rows) {
    const Head head = HeadAt((begin + rows) / queries, operands);
    if (head.k != first.k || head.v != first.v) break;
    const size_t query = (begin + rows) % queries;
    starts[rows] = operands.q + head.q + query * q_stride;
    results[rows] = operands.y + head.y + query * y_stride;
    spans[rows] = KeysOf(head, query, operands.mask);
    all = {std::min(all.begin, spans[rows].begin), std::max(all.end, spans[rows].end)};
  }
  const size_t stride = ScoreStride(keys);
  float* const scores = scratch + stride;
  const size_t count = all.end - all.begin;
  machine.cache.score[rows - 1](
      starts.data(),
      {operands.k + first.k + all.begin * key_order.stride, count, keys.channels, key_order.stride},
      scores + all.begin, stride);
  std::array<bool, kCacheTileRows> sees{};
  for (size_t row = 0; row < rows; ++row)
    sees[row] = Weigh(machine, spans[row], all, operands.mask, scores + row * stride, scratch);
  machine.cache.blend[rows - 1](scores + all.begin, stride,
                                {operands.v + first.v + all.begin * value_order.stride, count,
                                 values.columns, value_order.stride},
                                results.data());
  for (size_t row = 0; row < rows && cleared == Cleared::kMasked; ++row) {
    if (!sees[row]) std::fill_n(results[row], values.columns, 0.0F);
  }
  return rows;
}

void Attention::RunPacked(const Machine& machine, const Operands& operands, size_t begin,
                          size_t end, float* scratch) const {
  const size_t bands = DivideUp(queries, kBand);
  for (size_t at = begin; at < end; ++at) {
    const Head head = HeadAt(at / bands, operands);
    // Only the keys that are in use are packed.
    Panels used_keys = keys;
    Panels used_values = values;
    used_keys.columns = used_values.channels = head.keys;
    const size_t stride = ScoreStride(used_keys);
    float* const scores = scratch + stride;
    float* const packed_keys = scores + kBand * stride;
    float* const packed_values = packed_keys + used_keys.words();
    const Head* before = at == begin ? nullptr : &heads[(at - 1) / bands];
    if (before == nullptr || before->k != head.k)
      PackFloats(machine, {}, used_keys, operands.k + head.k, key_order, nullptr, packed_keys);
    if (before == nullptr || before->v != head.v)
      PackFloats(machine, {}, used_values, operands.v + head.v, value_order, nullptr,
                 packed_values);

    const size_t first = PieceStart(queries, bands, at % bands);
    const size_t rows = PieceStart(queries, bands, at % bands + 1) - first;
    std::array<Span, kBand> spans{};
    Span all;
    for (size_t row = 0; row < rows; ++row) {
      spans[row] = KeysOf(head, first + row, operands.mask);
      all.end = std::max(all.end, spans[row].end);
    }
    // Keys that no query of the band sees are left out.
    used_keys.columns = std::min(RoundUp(all.end, keys.panel_columns), head.keys);
    used_values.unused_depth = head.keys - all.end;
    Gemm(machine, {}, operands.q + head.q + first * q_stride, {.count = rows, .step = q_stride},
         used_keys, packed_keys, {}, scores, stride);
    std::array<bool, kBand> sees{};
    for (size_t row = 0; row < rows; ++row)
      sees[row] = Weigh(machine, spans[row], all, operands.mask, scores + row * stride, scratch);
    float* const result = operands.y + head.y + first * y_stride;
    Gemm(machine, {}, scores, {.count = rows, .step = stride}, used_values, packed_values, {},
         result, y_stride);
    for (size_t row = 0; row < rows && cleared == Cleared::kMasked; ++row) {
      if (!sees[row]) std::fill_n(result + row * y_stride, values.columns, 0.0F);
    }
  }
}

}  // namespace tenon::cpu
