#include "plugins/cpu/simd/tiles.h"

#include <utility>

#include "plugins/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/tiles.cc"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// As many as leave registers for a row of B and an element of A.
constexpr size_t kTileVectors = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 4 : 2;

// sum + the dot product of each pair of words. Integer sums travel as the bits of floats.
template <Operand kOperand>
HWY_INLINE Floats Accumulate(Floats a, Floats b, Floats sum) {
#if HWY_TARGET == HWY_AVX2
  // Given intrinsics, GCC regroups the steps of an unrolled loop and runs out of registers.
  if constexpr (kOperand == Operand::kF32) {
    asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
  } else if constexpr (kOperand == Operand::kI8) {
    // The form with a VEX prefix, which is the one that processors without AVX-512 have.
    asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(a.raw), "x"(b.raw));
  } else if constexpr (kOperand == Operand::kI8Pairs) {
    // There is no register left for the ones.
    alignas(32) static constexpr int16_t kOnes[16] = {1, 1, 1, 1, 1, 1, 1, 1,
                                                      1, 1, 1, 1, 1, 1, 1, 1};
    __m256 products;
    asm volatile("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
                 : "+x"(sum.raw), "=&x"(products)
                 : "x"(a.raw), "x"(b.raw), "m"(kOnes));
  } else {
    __m256 products;
    asm volatile("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                 : "+x"(sum.raw), "=&x"(products)
                 : "x"(a.raw), "x"(b.raw));
  }
  return sum;
#else
  if constexpr (kOperand == Operand::kF32) {
    return hn::MulAdd(a, b, sum);
  } else if constexpr (kOperand == Operand::kI16) {
    const Ints x = hn::BitCast(kI32, a);
    const Ints y = hn::BitCast(kI32, b);
#if HWY_TARGET == HWY_AVX3
    const Ints products{_mm512_madd_epi16(x.raw, y.raw)};
#else
    const Ints products = hn::Add(hn::Mul(hn::ShiftRight<16>(x), hn::ShiftRight<16>(y)),
                                  hn::Mul(hn::ShiftRight<16>(hn::ShiftLeft<16>(x)),
                                          hn::ShiftRight<16>(hn::ShiftLeft<16>(y))));
#endif
    return hn::BitCast(kF32, hn::Add(hn::BitCast(kI32, sum), products));
  } else {
#if HWY_TARGET == HWY_AVX3
    // Highway's target lacks these extensions, so their intrinsics could not be inlined here.
    if constexpr (kOperand == Operand::kBf16) {
      asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    } else if constexpr (kOperand == Operand::kI8) {
      asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    } else {
      const __m512i pairs =
          _mm512_maddubs_epi16(hn::BitCast(kI32, a).raw, hn::BitCast(kI32, b).raw);
      const Ints products{_mm512_madd_epi16(pairs, _mm512_set1_epi16(1))};
      sum = hn::BitCast(kF32, hn::Add(hn::BitCast(kI32, sum), products));
    }
#elif HWY_TARGET == HWY_NEON
    asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
        : "+w"(sum.raw)
        : "w"(a.raw), "w"(b.raw));
#endif
    return sum;
  }
#endif
}

// What the zero point of A adds to the sums of a vector of columns.
HWY_INLINE Ints OffsetOf(const Tile& tile, size_t column) {
  return hn::Mul(hn::LoadU(kI32, tile.column_sums + column), hn::Set(kI32, tile.zero_point));
}

// The end of the tiles that are ragged or give integers, shared to keep the code small.
HWY_NOINLINE void Finish(const Tile& shared, const Floats* sums, size_t rows, size_t vectors,
                         bool integer) {
  const Tile tile = shared;
  const Floats zero = Splat(0.0F);
  for (size_t v = 0; v < vectors; ++v) {
    const size_t column = v * kLanes;
    const size_t lanes = HWY_MIN(kLanes, tile.columns - column);
    const Floats bias = tile.bias != nullptr ? LoadLanes(tile.bias + column, lanes) : zero;
    const bool scaled = integer && tile.column_scales != nullptr;
    const Floats scale =
        scaled ? hn::Mul(LoadLanes(tile.column_scales + column, lanes), Splat(tile.scale)) : zero;
    const Ints offset = integer ? OffsetOf(tile, column) : hn::Zero(kI32);
    for (size_t row = 0; row < rows; ++row) {
      Floats value = sums[row * vectors + v];
      if (integer) {
        const Ints exact = hn::Sub(hn::BitCast(kI32, value), offset);
        value = scaled ? hn::Mul(hn::ConvertTo(kF32, exact), scale) : hn::BitCast(kF32, exact);
      }
      if (scaled || !integer) {
        value = hn::Add(value, bias);
        if (tile.addend != nullptr) {
          value = hn::Add(value, LoadLanes(tile.addend + row * tile.addend_stride + column, lanes));
        }
        value = Clamp(value, tile.low, tile.high);
      }
      StoreLanes(value, tile.c + row * tile.c_stride + column, lanes);
    }
  }
}

// Calls `visit(i)` for i < kCount, unrolled so that arrays indexed by it stay in registers.
template <size_t kCount, typename Visit>
HWY_INLINE void Unrolled(const Visit& visit) {
#pragma GCC unroll 24
  for (size_t i = 0; i < kCount; ++i) visit(i);
}

// Adds word `k` of each row of A, times a row of B. This and the next have plain loops, since GCC
// keeps in memory what nested lambdas capture.
template <Operand kOperand, size_t kRows, size_t kVectors>
HWY_INLINE void Step(const Word* const (&rows)[kRows], size_t k, const Word* b,
                     Floats (&sums)[kRows * kVectors]) {
  Floats row_of_b[kVectors];
#pragma GCC unroll 4
  for (size_t v = 0; v < kVectors; ++v) row_of_b[v] = LoadLanes(b + v * kLanes);
#pragma GCC unroll 6
  for (size_t row = 0; row < kRows; ++row) {
    Word word = 0;
    __builtin_memcpy(&word, rows[row] + k, sizeof(word));
    const Floats a = Splat(word);
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v)
      sums[row * kVectors + v] = Accumulate<kOperand>(a, row_of_b[v], sums[row * kVectors + v]);
  }
}

// Sums the products of these rows of A, and moves `prefetch` on.
template <Operand kOperand, size_t kRows, size_t kVectors>
HWY_INLINE void SumProducts(const Tile& tile, const Word* const* starts, uintptr_t& prefetch,
                            Floats (&sums)[kRows * kVectors]) {
  const Word* rows[kRows];
#pragma GCC unroll 6
  for (size_t row = 0; row < kRows; ++row) rows[row] = starts[row];
#pragma GCC unroll 24
  for (size_t i = 0; i < kRows * kVectors; ++i) sums[i] = Splat(0.0F);
  const Word* b = tile.b;
  for (size_t segment = 0; segment < tile.segments; ++segment) {
    const size_t end = tile.offsets[segment] + tile.depth;
    size_t k = tile.offsets[segment];
    // With so few products in a step, the loop's own instructions count, above all when another
    // thread shares the core.
    if constexpr (HWY_TARGET == HWY_AVX2 && kVectors == kTileVectors && kRows >= 4) {
      constexpr size_t kSteps = 4;
      if (tile.prefetch_step * kSteps <= 128) {
        for (; k + kSteps <= end; k += kSteps) {
          __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
          __builtin_prefetch(reinterpret_cast<const void*>(prefetch + 64), 0, 2);
          prefetch += kSteps * tile.prefetch_step;
#pragma GCC unroll 4
          for (size_t i = 0; i < kSteps; ++i)
            Step<kOperand, kRows, kVectors>(rows, k + i, b + i * kVectors * kLanes, sums);
          b += kSteps * kVectors * kLanes;
        }
      }
    }
    // One row has too few sums to hide the latency of a step, and waits for memory, which serves
    // several streams faster than one. So each quarter of B has sums of its own.
    if constexpr (kOperand == Operand::kF32 && kRows == 1) {
      constexpr size_t kRowWords = kVectors * kLanes;
      const size_t quarter = (end - k) / 4;
      Floats parts[4][kVectors];
#pragma GCC unroll 16
      for (size_t i = 0; i < 4 * kVectors; ++i) parts[i / kVectors][i % kVectors] = Splat(0.0F);
      for (size_t i = 0; i < quarter; ++i) {
#pragma GCC unroll 4
        for (size_t part = 0; part < 4; ++part) {
          const Word* row_of_b = b + (part * quarter + i) * kRowWords;
#pragma GCC unroll 4
          for (size_t word = 0; word < kRowWords; word += 16) {
            __builtin_prefetch(
                reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(row_of_b + word) +
                                              4 * quarter * kRowWords * sizeof(Word)),
                0, 2);
          }
          Step<kOperand, kRows, kVectors>(rows, k + part * quarter + i, row_of_b, parts[part]);
        }
      }
      k += 4 * quarter;
      b += 4 * quarter * kRowWords;
#pragma GCC unroll 16
      for (size_t i = 0; i < 4 * kVectors; ++i)
        sums[i % kVectors] = hn::Add(sums[i % kVectors], parts[i / kVectors][i % kVectors]);
    }
    for (; k < end; ++k) {
      __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
      if (kVectors * kLanes > 32) {
        __builtin_prefetch(reinterpret_cast<const void*>(prefetch + 64), 0, 2);
      }
      prefetch += tile.prefetch_step;
      Step<kOperand, kRows, kVectors>(rows, k, b, sums);
      b += kVectors * kLanes;
    }
  }
}

template <size_t kRows, size_t kVectors>
HWY_INLINE void StoreSums(const Floats (&sums)[kRows * kVectors], float* c, size_t stride) {
#pragma GCC unroll 24
  for (size_t i = 0; i < kRows * kVectors; ++i)
    StoreLanes(sums[i], c + i / kVectors * stride + i % kVectors * kLanes);
}

template <Operand kOperand, size_t kRows, size_t kVectors>
HWY_FLATTEN void SumTiles(Tile& shared, const Word* const* rows, size_t tiles) {
  Tile tile = shared;
  for (; tiles > 0; --tiles, rows += kRows, tile.c += kRows * tile.c_stride) {
    Floats sums[kRows * kVectors];
    SumProducts<kOperand, kRows, kVectors>(tile, rows, tile.prefetch, sums);
    StoreSums<kRows, kVectors>(sums, tile.c, tile.c_stride);
  }
  shared.c = tile.c;
  shared.prefetch = tile.prefetch;
}

template <Operand kOperand, size_t kRows, size_t kVectors>
HWY_FLATTEN void Multiply(const Tile& tile) {
  constexpr size_t kSums = kRows * kVectors;
  const float* later = tile.addend != nullptr ? tile.addend : tile.c;
  const size_t later_stride = tile.addend != nullptr ? tile.addend_stride : tile.c_stride;
  Unrolled<kSums>([&](size_t i) HWY_ATTR {
    __builtin_prefetch(later + i / kVectors * later_stride + i % kVectors * kLanes);
  });
  Floats sums[kSums];
  uintptr_t prefetch = tile.prefetch;
  SumProducts<kOperand, kRows, kVectors>(tile, tile.a.data(), prefetch, sums);

  if (tile.columns != kVectors * kLanes || (IsInteger(kOperand) && tile.column_scales == nullptr)) {
    Floats spilled[kSums];
    Unrolled<kSums>([&](size_t i) HWY_ATTR { spilled[i] = sums[i]; });
    Finish(tile, spilled, kRows, kVectors, IsInteger(kOperand));
    return;
  }
  if constexpr (IsInteger(kOperand)) {
    Unrolled<kVectors>([&](size_t v) HWY_ATTR {
      const Ints offset = OffsetOf(tile, v * kLanes);
      const Floats scale = hn::Mul(LoadLanes(tile.column_scales + v * kLanes), Splat(tile.scale));
      Unrolled<kRows>([&](size_t row) HWY_ATTR {
        Floats& sum = sums[row * kVectors + v];
        sum = hn::Mul(hn::ConvertTo(kF32, hn::Sub(hn::BitCast(kI32, sum), offset)), scale);
      });
    });
  }
  const auto add = [&](const float* term, size_t stride) HWY_ATTR {
    if (term == nullptr) return;
    Unrolled<kSums>([&](size_t i) HWY_ATTR {
      sums[i] = hn::Add(sums[i], LoadLanes(term + i / kVectors * stride + i % kVectors * kLanes));
    });
  };
  add(tile.bias, 0);
  add(tile.addend, tile.addend_stride);
  if (tile.low != -kInfinity || tile.high != kInfinity) {
    Unrolled<kSums>([&](size_t i) HWY_ATTR { sums[i] = Clamp(sums[i], tile.low, tile.high); });
  }
  StoreSums<kRows, kVectors>(sums, tile.c, tile.c_stride);
}

template <Operand kOperand, size_t... kIndex>
void AddTiles(TileRoutines& routines, std::index_sequence<kIndex...> /*all*/) {
  auto& table = routines.multiply[static_cast<size_t>(kOperand)];
  ((table[kIndex / kTileVectors][kIndex % kTileVectors] =
        &Multiply<kOperand, kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>),
   ...);
  if constexpr (IsInteger(kOperand)) {
    auto& sums = routines.sum[static_cast<size_t>(kOperand)];
    ((sums[kIndex / kTileVectors][kIndex % kTileVectors] =
          &SumTiles<kOperand, kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>),
     ...);
  }
}

TileRoutines Routines() {
  TileRoutines routines{.lanes = kLanes, .panel_columns = kTileVectors * kLanes};
  constexpr auto kAll = std::make_index_sequence<kTileRows * kTileVectors>();
  AddTiles<Operand::kF32>(routines, kAll);
  AddTiles<Operand::kI16>(routines, kAll);
#if HWY_TARGET == HWY_AVX3
  AddTiles<Operand::kBf16>(routines, kAll);
#endif
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  AddTiles<Operand::kI8Pairs>(routines, kAll);
#endif
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
  AddTiles<Operand::kI8>(routines, kAll);
#endif
  return routines;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

TileRoutines SelectTileRoutines(Target target) { return TENON_CALL_FOR_TARGET(target, Routines); }

}  // namespace tenon::cpu
#endif
