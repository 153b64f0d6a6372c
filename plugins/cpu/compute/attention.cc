#include "plugins/cpu/compute/attention.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "plugins/cpu/compute/gemm.h"

namespace tenon::cpu {
namespace {

// The most queries whose scores are held at once.
constexpr size_t kBand = 6 * kTileRows;

size_t ScoreStride(const Panels& keys) { return RoundUp(keys.columns, kMaxLanes); }

size_t ClampKey(int64_t key, size_t keys) {
  return std::min(static_cast<size_t>(std::max<int64_t>(key, 0)), keys);
}

// The key after the last that a query sees.
size_t EndOfKeys(const Attention::Head& head, size_t query, size_t keys) {
  return ClampKey(head.last_key + static_cast<int64_t>(query) + 1, std::min(head.keys, keys));
}

}  // namespace

size_t Attention::ScratchFloats(size_t threads) const {
  return threads *
         RoundUp(keys.words() + values.words() + (kBand + 1) * ScoreStride(keys), kMaxLanes);
}

bool Attention::Weigh(const Machine& machine, const Head& head, size_t query, const void* mask,
                      size_t width, float* scores, float* spare) const {
  const size_t end = EndOfKeys(head, query, width);
  const size_t begin = ClampKey(head.first_key + static_cast<int64_t>(query), end);
  const size_t count = end - begin;
  const size_t mask_at = head.mask + query * mask_stride + begin;
  const float* bias = spare;
  if (mask != nullptr && has_bool_mask) {
    const uint8_t* seen = static_cast<const uint8_t*>(mask) + mask_at;
    for (size_t i = 0; i < count; ++i)
      spare[i] = std::bit_cast<float>((seen[i] - 1U) & std::bit_cast<uint32_t>(-kInfinity));
  } else {
    bias = OffsetOrNull(static_cast<const float*>(mask), mask_at);
  }
  float* const visible = scores + begin;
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
  std::fill(scores, is_cleared ? scores + end : visible, 0.0F);
  std::fill(scores + end, scores + width, 0.0F);
  return !is_cleared;
}

void Attention::Run(const Machine& machine, const Workers& workers, const float* q, const float* k,
                    const float* v, const void* mask, float* y, float* scratch) const {
  const size_t bands = DivideUp(queries, kBand);
  const size_t stride = ScoreStride(keys);
  const size_t cost = (keys.words() + values.words()) * DivideUp(queries / bands, 4);
  workers.Split(heads.size() * bands, cost, [&](size_t begin, size_t end, size_t part) {
    float* const spare = scratch + ScratchFloats(part);
    float* const scores = spare + stride;
    float* const packed_keys = scores + kBand * stride;
    float* const packed_values = packed_keys + keys.words();
    for (size_t at = begin; at < end; ++at) {
      const Head& head = heads[at / bands];
      const Head* before = at == begin ? nullptr : &heads[(at - 1) / bands];
      if (before == nullptr || before->k != head.k)
        PackFloats(machine, {}, keys, k + head.k, key_order, nullptr, packed_keys);
      if (before == nullptr || before->v != head.v)
        PackFloats(machine, {}, values, v + head.v, value_order, nullptr, packed_values);
      const size_t first = PieceStart(queries, bands, at % bands);
      const size_t rows = PieceStart(queries, bands, at % bands + 1) - first;
      // Keys that no query of the band sees are left out.
      const size_t seen = EndOfKeys(head, first + rows - 1, keys.columns);
      Panels seen_keys = keys;
      seen_keys.columns = std::min(RoundUp(seen, keys.panel_columns), keys.columns);
      Gemm(machine, {}, q + head.q + first * q_stride, {.count = rows, .step = q_stride}, seen_keys,
           packed_keys, {}, scores, stride);
      std::array<bool, kBand> sees{};
      for (size_t row = 0; row < rows; ++row)
        sees[row] = Weigh(machine, head, first + row, mask, seen, scores + row * stride, spare);
      float* const result = y + head.y + first * y_stride;
      Panels seen_values = values;
      seen_values.unused_depth = values.channels - seen;
      Gemm(machine, {}, scores, {.count = rows, .step = stride}, seen_values, packed_values, {},
           result, y_stride);
      for (size_t row = 0; row < rows && cleared == Cleared::kMasked; ++row) {
        if (!sees[row]) std::fill_n(result + row * y_stride, values.columns, 0.0F);
      }
    }
  });
}

}  // namespace tenon::cpu
