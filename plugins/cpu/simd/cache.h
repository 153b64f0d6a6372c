// The inner loops of attention for a few queries, which read keys and values where they lie.

#ifndef TENON_PLUGINS_CPU_SIMD_CACHE_H_
#define TENON_PLUGINS_CPU_SIMD_CACHE_H_

#include <array>
#include <cstddef>

#include "plugins/cpu/simd/isa.h"

namespace tenon::cpu {

inline constexpr size_t kCacheTileRows = 4;

// Consecutive keys, or values.
struct CacheRows {
  const float* first = nullptr;
  size_t count = 0;
  size_t width = 0;
  size_t stride = 0;
};

// By queries - 1. Each query has a row of scores or weights, and those are `stride` apart.
struct CacheRoutines {
  std::array<void (*)(const float* const* queries, const CacheRows& keys, float* scores,
                      size_t stride),
             kCacheTileRows>
      score{};
  std::array<void (*)(const float* weights, size_t stride, const CacheRows& values,
                      float* const* results),
             kCacheTileRows>
      blend{};
};

CacheRoutines SelectCacheRoutines(Target target);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_SIMD_CACHE_H_
