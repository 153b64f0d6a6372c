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

constexpr bool IsInteger(Operand operand) {
  return operand == Operand::kI16 || operand == Operand::kI8;
}

// sum + the dot product of each pair of words. Integer sums travel as the bits of floats.
template <Operand kOperand>
HWY_INLINE Floats Accumulate(Floats a, Floats b, Floats sum) {
  if constexpr (kOperand == Operand::kF32) {
    return hn::MulAdd(a, b, sum);
  } else if constexpr (kOperand == Operand::kI16) {
    const Ints x = hn::BitCast(kI32, a);
    const Ints y = hn::BitCast(kI32, b);
#if HWY_TARGET == HWY_AVX3
    const Ints products{_mm512_madd_epi16(x.raw, y.raw)};
#elif HWY_TARGET == HWY_AVX2
    const Ints products{_mm256_madd_epi16(x.raw, y.raw)};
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
    } else {
      asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    }
#endif
    return sum;
  }
}

// The end of the tiles that are ragged or integer, shared to keep the code small.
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
    const Ints offset = integer ? hn::Mul(hn::LoadU(kI32, tile.column_sums + column),
                                          hn::Set(kI32, tile.zero_point))
                                : hn::Zero(kI32);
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

template <Operand kOperand, size_t kRows, size_t kVectors>
HWY_FLATTEN void Multiply(const Tile& tile) {
  constexpr size_t kSums = kRows * kVectors;
  Floats sums[kSums];
  Unrolled<kSums>([&](size_t i) HWY_ATTR { sums[i] = Splat(0.0F); });

  const float* later = tile.addend != nullptr ? tile.addend : tile.c;
  const size_t later_stride = tile.addend != nullptr ? tile.addend_stride : tile.c_stride;
  Unrolled<kSums>([&](size_t i) HWY_ATTR {
    __builtin_prefetch(later + i / kVectors * later_stride + i % kVectors * kLanes);
  });

  const Word* b = tile.b;
  uintptr_t prefetch = tile.prefetch;
  for (size_t segment = 0; segment < tile.segments; ++segment) {
    const size_t end = tile.offsets[segment] + tile.depth;
    for (size_t k = tile.offsets[segment]; k < end; ++k) {
      Floats row_of_b[kVectors];
      Unrolled<kVectors>([&](size_t v) HWY_ATTR { row_of_b[v] = LoadLanes(b + v * kLanes); });
      b += tile.b_stride;
      __builtin_prefetch(reinterpret_cast<const void*>(prefetch), 0, 2);
      if (kVectors * kLanes > 32) {
        __builtin_prefetch(reinterpret_cast<const void*>(prefetch + 64), 0, 2);
      }
      prefetch += tile.prefetch_step;
      Unrolled<kRows>([&](size_t row) HWY_ATTR {
        Word word = 0;
        __builtin_memcpy(&word, tile.a[row] + k, sizeof(word));
        const Floats a = Splat(word);
        Unrolled<kVectors>([&](size_t v) HWY_ATTR {
          sums[row * kVectors + v] = Accumulate<kOperand>(a, row_of_b[v], sums[row * kVectors + v]);
        });
      });
    }
  }

  if (IsInteger(kOperand) || tile.columns != kVectors * kLanes) {
    Floats spilled[kSums];
    Unrolled<kSums>([&](size_t i) HWY_ATTR { spilled[i] = sums[i]; });
    Finish(tile, spilled, kRows, kVectors, IsInteger(kOperand));
    return;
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
  float* const c = tile.c;
  const size_t stride = tile.c_stride;
  Unrolled<kSums>([&](size_t i) HWY_ATTR {
    StoreLanes(sums[i], c + i / kVectors * stride + i % kVectors * kLanes);
  });
}

template <Operand kOperand, size_t... kIndex>
void AddTiles(TileRoutines& routines, std::index_sequence<kIndex...> /*all*/) {
  auto& table = routines.multiply[static_cast<size_t>(kOperand)];
  ((table[kIndex / kTileVectors][kIndex % kTileVectors] =
        &Multiply<kOperand, kIndex / kTileVectors + 1, kIndex % kTileVectors + 1>),
   ...);
}

TileRoutines Routines() {
  TileRoutines routines{.lanes = kLanes, .panel_columns = kTileVectors * kLanes};
  constexpr auto kAll = std::make_index_sequence<kTileRows * kTileVectors>();
  AddTiles<Operand::kF32>(routines, kAll);
  AddTiles<Operand::kI16>(routines, kAll);
#if HWY_TARGET == HWY_AVX3
  AddTiles<Operand::kBf16>(routines, kAll);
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
