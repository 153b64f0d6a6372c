#include "plugins/cpu/simd/cache.h"

#include "plugins/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/cache.cc"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// Keys and values are read as this many streams, which memory serves faster than one.
constexpr size_t kParts = 4;
// Values are blended this many at a time from each, so that they stay in the L1 cache for each
// column.
constexpr size_t kChunk = 8;

// The address may lie past any array.
HWY_INLINE void Fetch(const float* row, size_t floats_ahead) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(row) +
                                                   floats_ahead * sizeof(float)));
}

template <size_t kRows, size_t kKeys, typename Lanes>
HWY_INLINE void AddProducts(const float* const (&queries)[kRows], const float* key, size_t stride,
                            size_t ahead, size_t at, Lanes lanes, Floats (&sums)[kRows * kKeys]) {
#pragma GCC unroll 4
  for (size_t j = 0; j < kKeys; ++j) {
    Fetch(key + j * stride + at, ahead);
    const Floats part = LoadLanes(key + j * stride + at, lanes);
#pragma GCC unroll 4
    for (size_t row = 0; row < kRows; ++row) {
      Floats& sum = sums[row * kKeys + j];
      sum = hn::MulAdd(LoadLanes(queries[row] + at, lanes), part, sum);
    }
  }
}

// Of keys that are `gap` apart.
template <size_t kRows, size_t kKeys>
HWY_INLINE void ScoreKeys(const float* const (&queries)[kRows], const CacheRows& keys, size_t first,
                          size_t gap, float* scores, size_t stride) {
  Floats sums[kRows * kKeys];
#pragma GCC unroll 12
  for (size_t i = 0; i < kRows * kKeys; ++i) sums[i] = Splat(0.0F);
  const float* key = keys.first + first * keys.stride;
  size_t at = 0;
  for (; at + kLanes <= keys.width; at += kLanes)
    AddProducts<kRows, kKeys>(queries, key, gap * keys.stride, 4 * keys.stride, at, Whole{}, sums);
  if (at < keys.width)
    AddProducts<kRows, kKeys>(queries, key, gap * keys.stride, 4 * keys.stride, at, keys.width - at,
                              sums);
#pragma GCC unroll 12
  for (size_t i = 0; i < kRows * kKeys; ++i)
    scores[i / kKeys * stride + first + i % kKeys * gap] = SumLanes(sums[i]);
}

template <size_t kRows>
HWY_FLATTEN void Score(const float* const* starts, const CacheRows& shared, float* scores,
                       size_t stride) {
  const CacheRows keys = shared;
  const float* queries[kRows];
#pragma GCC unroll 4
  for (size_t row = 0; row < kRows; ++row) queries[row] = starts[row];
  constexpr size_t kKeys = kRows * kParts <= 12 ? kParts : kParts / 2;  // As registers allow.
  const size_t gap = keys.count / kKeys;
  for (size_t key = 0; key < gap; ++key)
    ScoreKeys<kRows, kKeys>(queries, keys, key, gap, scores, stride);
  for (size_t key = kKeys * gap; key < keys.count; ++key)
    ScoreKeys<kRows, 1>(queries, keys, key, 0, scores, stride);
}

// Adds to the results' columns from `at` on. The values recur `parts` times, `gap` rows apart.
template <size_t kRows, size_t kVectors, typename Lanes>
HWY_INLINE void BlendColumns(const float* weights, size_t stride, const CacheRows& values,
                             size_t parts, size_t gap, float* const* results, size_t at,
                             Lanes lanes) {
  Floats sums[kRows * kVectors];
#pragma GCC unroll 8
  for (size_t i = 0; i < kRows * kVectors; ++i) sums[i] = Splat(0.0F);
  for (size_t first = 0; first < values.count; ++first) {
    for (size_t part = 0, j = first; part < parts; ++part, j += gap) {
      const float* value = values.first + j * values.stride + at;
#pragma GCC unroll 2
      for (size_t v = 0; v < kVectors; ++v) {
        // The rows that come next are fetched in order, whatever the order of reading.
        if (v * kLanes % 16 == 0) {
          Fetch(values.first + part * gap * values.stride,
                values.count * (values.stride + at) + (first * kVectors + v) * kLanes);
        }
        const Floats columns = LoadLanes(value + v * kLanes, lanes);
#pragma GCC unroll 4
        for (size_t row = 0; row < kRows; ++row) {
          Floats& sum = sums[row * kVectors + v];
          sum = hn::MulAdd(Splat(weights[row * stride + j]), columns, sum);
        }
      }
    }
  }
#pragma GCC unroll 8
  for (size_t i = 0; i < kRows * kVectors; ++i) {
    float* const y = results[i / kVectors] + at + i % kVectors * kLanes;
    StoreLanes(hn::Add(LoadLanes(y, lanes), sums[i]), y, lanes);
  }
}

template <size_t kRows>
HWY_INLINE void BlendChunk(const float* weights, size_t stride, const CacheRows& values,
                           size_t first, size_t count, size_t parts, size_t gap,
                           float* const* results) {
  const CacheRows chunk = {values.first + first * values.stride, count, values.width,
                           values.stride};
  size_t at = 0;
  for (; at + 2 * kLanes <= chunk.width; at += 2 * kLanes)
    BlendColumns<kRows, 2>(weights + first, stride, chunk, parts, gap, results, at, Whole{});
  for (; at < chunk.width; at += kLanes) {
    BlendColumns<kRows, 1>(weights + first, stride, chunk, parts, gap, results, at,
                           HWY_MIN(kLanes, chunk.width - at));
  }
}

template <size_t kRows>
HWY_FLATTEN void Blend(const float* weights, size_t stride, const CacheRows& values,
                       float* const* results) {
  for (size_t row = 0; row < kRows; ++row)
    __builtin_memset(results[row], 0, values.width * sizeof(float));
  const size_t gap = values.count / kParts;
  for (size_t first = 0; first < gap; first += kChunk)
    BlendChunk<kRows>(weights, stride, values, first, HWY_MIN(kChunk, gap - first), kParts, gap,
                      results);
  BlendChunk<kRows>(weights, stride, values, kParts * gap, values.count % kParts, 1, 0, results);
}

CacheRoutines Routines() {
  return {.score = {&Score<1>, &Score<2>, &Score<3>, &Score<4>},
          .blend = {&Blend<1>, &Blend<2>, &Blend<3>, &Blend<4>}};
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

CacheRoutines SelectCacheRoutines(Target target) { return TENON_CALL_FOR_TARGET(target, Routines); }

}  // namespace tenon::cpu
#endif
