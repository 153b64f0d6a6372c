#include "plugins/cpu/compute/attention.h"

#include "plugins/cpu/compute/gemm.h"

namespace tenon::cpu {
namespace {

// The most queries whose scores are held at once.
constexpr size_t kBand = 6 * kTileRows;

size_t ScoreStride(const Panels& keys) { return RoundUp(keys.columns, kMaxLanes); }

}  // namespace

size_t Attention::ScratchFloats(size_t threads) const {
  return threads * RoundUp(keys.words() + values.words() + kBand * ScoreStride(keys), kMaxLanes);
}

void Attention::Run(const Machine& machine, const Workers& workers, const float* q, const float* k,
                    const float* v, const float* mask, float* y, float* scratch) const {
  const size_t bands = DivideUp(queries, kBand);
  const size_t stride = ScoreStride(keys);
  const size_t cost = (keys.words() + values.words()) * DivideUp(queries / bands, 4);
  workers.Split(heads.size() * bands, cost, [&](size_t begin, size_t end, size_t part) {
    float* const scores = scratch + ScratchFloats(part);
    float* const packed_keys = scores + kBand * stride;
    float* const packed_values = packed_keys + keys.words();
    for (size_t at = begin; at < end; ++at) {
      const Head& head = heads[at / bands];
      const size_t band = at % bands;
      if (at == begin || band == 0) {
        PackFloats(machine, {}, keys, k + head.k, key_order, nullptr, packed_keys);
        PackFloats(machine, {}, values, v + head.v, value_order, nullptr, packed_values);
      }
      const size_t first = PieceStart(queries, bands, band);
      const size_t rows = PieceStart(queries, bands, band + 1) - first;
      Gemm(machine, {}, q + head.q + first * q_stride, {.count = rows, .step = q_stride}, keys,
           packed_keys, {}, scores, stride);
      for (size_t row = 0; row < rows; ++row) {
        machine.rows.attention_softmax(scores + row * stride, scale,
                                       OffsetOrNull(mask, head.mask + (first + row) * mask_stride),
                                       scores + row * stride, keys.columns);
      }
      Gemm(machine, {}, scores, {.count = rows, .step = stride}, values, packed_values, {},
           y + head.y + first * y_stride, y_stride);
    }
  });
}

}  // namespace tenon::cpu
