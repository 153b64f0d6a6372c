#include "plugins/cpu/simd/blocks.h"

#include "plugins/cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plugins/cpu/simd/blocks.cc"
#include <hwy/foreach_target.h>

#include "plugins/cpu/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

// Weights are read once from start to end, and the processor's own prefetcher starts too late.
HWY_INLINE void FetchAhead(const int32_t* words, size_t vectors) {
  constexpr size_t kAhead = 1024;
  const uintptr_t start = reinterpret_cast<uintptr_t>(words) + kAhead;
#pragma GCC unroll 9
  for (size_t byte = 0; byte < vectors * kLanes * sizeof(int32_t); byte += 64)
    __builtin_prefetch(reinterpret_cast<const void*>(start + byte));
}

HWY_INLINE Floats ScalesOf(const int32_t* block, size_t vectors) {
  return hn::BitCast(kF32, hn::LoadU(kI32, block + vectors * kLanes));
}

HWY_INLINE void StoreSums(Floats sum, const BlockSums& sums, size_t row) {
  if (sums.bias != nullptr) sum = hn::Add(sum, LoadLanes(sums.bias, sums.columns));
  StoreLanes(sum, sums.y + row * sums.stride, sums.columns);
}

// Weight `kIndex` of each word, as the real number that it stands for.
template <size_t kBits, size_t kIndex>
HWY_INLINE Floats Real(Ints words, Ints zero_points, Floats scales) {
  constexpr int kShift = kIndex % 4 * 8 + kIndex / 4 * 4;
  const Ints weights = hn::And(hn::ShiftRight<kShift>(words), hn::Set(kI32, (1 << kBits) - 1));
  return hn::Mul(hn::ConvertTo(kF32, hn::Sub(weights, zero_points)), scales);
}

// Calls `visit(k, first, second, third, fourth)` for the real weights from row k on.
template <size_t kBits, typename Visit>
HWY_INLINE void ForRealWeights(const BlockPanel& panel, Visit& visit) {
  const size_t vectors = panel.groups_per_block * kBits;
  const int32_t* words = panel.words;
  for (size_t block = 0, k = 0; block < panel.blocks; ++block, words += kLanes) {
    const Floats scales = ScalesOf(words, vectors);
    const Ints zeros = LoadBytes(panel.zero_points + block * panel.zero_point_step);
    for (size_t i = 0; i < vectors; ++i, words += kLanes, k += 32 / kBits) {
      FetchAhead(words, 1);
      const Ints w = hn::LoadU(kI32, words);
      visit(k, Real<kBits, 0>(w, zeros, scales), Real<kBits, 1>(w, zeros, scales),
            Real<kBits, 2>(w, zeros, scales), Real<kBits, 3>(w, zeros, scales));
      if constexpr (kBits == 4) {
        visit(k + 4, Real<kBits, 4>(w, zeros, scales), Real<kBits, 5>(w, zeros, scales),
              Real<kBits, 6>(w, zeros, scales), Real<kBits, 7>(w, zeros, scales));
      }
    }
  }
}

template <size_t kBits>
HWY_FLATTEN void Expand(const BlockPanel& panel, float* y, size_t stride) {
  auto store = [&](size_t k, Floats a, Floats b, Floats c, Floats d) HWY_ATTR {
    StoreLanes(a, y + k * stride);
    StoreLanes(b, y + (k + 1) * stride);
    StoreLanes(c, y + (k + 2) * stride);
    StoreLanes(d, y + (k + 3) * stride);
  };
  ForRealWeights<kBits>(panel, store);
}

template <size_t kBits>
HWY_FLATTEN void MultiplyRow(const float* x, const BlockPanel& panel, const BlockSums& sums) {
  Floats parts[4] = {Splat(0.0F), Splat(0.0F), Splat(0.0F), Splat(0.0F)};
  auto add = [&](size_t k, Floats a, Floats b, Floats c, Floats d) HWY_ATTR {
    parts[0] = hn::MulAdd(a, Splat(x[k]), parts[0]);
    parts[1] = hn::MulAdd(b, Splat(x[k + 1]), parts[1]);
    parts[2] = hn::MulAdd(c, Splat(x[k + 2]), parts[2]);
    parts[3] = hn::MulAdd(d, Splat(x[k + 3]), parts[3]);
  };
  ForRealWeights<kBits>(panel, add);
  StoreSums(hn::Add(hn::Add(parts[0], parts[1]), hn::Add(parts[2], parts[3])), sums, 0);
}

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
// A group that holds an infinity or a NaN gets a scale of NaN, which reaches every sum of its row.
HWY_FLATTEN void Round(const float* x, RoundedGroup* y, size_t groups) {
  constexpr size_t kVectors = kGroupSize / kLanes;
  constexpr hn::Rebind<int8_t, hn::ScalableTag<int32_t>> kI8;
  for (; groups > 0; --groups, x += kGroupSize, ++y) {
    Floats largest = Splat(0.0F);
    Floats nans = largest;
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      const Floats values = LoadLanes(x + v * kLanes);
      largest = hn::Max(largest, hn::Abs(values));
      nans = hn::MulAdd(values, Splat(0.0F), nans);
    }
    const Floats scale = Divide(hn::MaxOfLanes(kF32, largest), Splat(127.0F));
    const Floats divisor = hn::IfThenElse(hn::Gt(scale, Splat(0.0F)), scale, Splat(1.0F));
    Floats sum = nans;
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      const Floats steps =
          hn::Round(Clamp(Divide(LoadLanes(x + v * kLanes), divisor), -127.0F, 127.0F));
      sum = hn::Add(sum, steps);
      hn::StoreU(hn::DemoteTo(kI8, hn::ConvertTo(kI32, steps)), kI8,
                 reinterpret_cast<int8_t*>(y->words.data()) + v * kLanes);
    }
    y->sum = SumLanes(sum);
    y->scale = hn::GetLane(scale) + y->sum * 0.0F;
  }
}

// Adds the products of each lane's four weights, which are below 16, and four signed bytes. On x86
// a lane holds two sums of 16 bits, which have room for just one group.
HWY_INLINE Ints AddProducts(Ints sums, Ints weights, Ints inputs) {
#if HWY_TARGET == HWY_AVX3
  return Ints{_mm512_add_epi16(sums.raw, _mm512_maddubs_epi16(weights.raw, inputs.raw))};
#elif HWY_TARGET == HWY_AVX2
  // Given intrinsics, GCC regroups the additions and runs out of registers.
  asm("vpmaddubsw %1, %2, %1\n\tvpaddw %1, %0, %0"
      : "+x"(sums.raw), "+&x"(inputs.raw)
      : "x"(weights.raw));
  return sums;
#else
  asm(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b"
      : "+w"(sums.raw)
      : "w"(weights.raw), "w"(inputs.raw));
  return sums;
#endif
}

// What AddProducts summed, as 32 bits.
HWY_INLINE Ints Widen(Ints sums) {
#if HWY_TARGET == HWY_AVX3
  return Ints{_mm512_madd_epi16(sums.raw, _mm512_set1_epi16(1))};
#elif HWY_TARGET == HWY_AVX2
  return Ints{_mm256_madd_epi16(sums.raw, _mm256_set1_epi16(1))};
#else
  return sums;
#endif
}

// One group of each row, whose groups are `stride` apart. A weight of 8 bits is multiplied as its
// two halves, since whole ones would overflow 16 bits.
template <size_t kBits, size_t kRows>
HWY_INLINE void SumGroup(const RoundedGroup* x, size_t stride, const int32_t* words,
                         Ints (&sums)[kRows]) {
  const Ints halves = hn::Set(kI32, 0x0F0F0F0F);
  Ints high_sums[kRows];
#pragma GCC unroll 4
  for (size_t row = 0; row < kRows; ++row) sums[row] = high_sums[row] = hn::Zero(kI32);
#pragma GCC unroll 8
  for (size_t i = 0; i < kBits; ++i) {
    const Ints w = hn::LoadU(kI32, words + i * kLanes);
    const Ints low = hn::And(w, halves);
    const Ints high = hn::And(hn::ShiftRight<4>(w), halves);
#pragma GCC unroll 4
    for (size_t row = 0; row < kRows; ++row) {
      const int32_t* inputs = x[row * stride].words.data();
      if constexpr (kBits == 4) {
        sums[row] = AddProducts(sums[row], low, hn::Set(kI32, inputs[2 * i]));
        sums[row] = AddProducts(sums[row], high, hn::Set(kI32, inputs[2 * i + 1]));
      } else {
        sums[row] = AddProducts(sums[row], low, hn::Set(kI32, inputs[i]));
        high_sums[row] = AddProducts(high_sums[row], high, hn::Set(kI32, inputs[i]));
      }
    }
  }
#pragma GCC unroll 4
  for (size_t row = 0; row < kRows; ++row) {
    sums[row] = Widen(sums[row]);
    if constexpr (kBits == 8)
      sums[row] = hn::Add(sums[row], hn::ShiftLeft<4>(Widen(high_sums[row])));
  }
}

// Adds the real product of a group of weights and a group of inputs to `total`.
HWY_INLINE Floats AddScaled(Ints products, const RoundedGroup& inputs, Floats zero_points,
                            Floats scales, Floats total) {
  // Whole numbers below 2^24, so this is exact.
  const Floats exact = hn::NegMulAdd(zero_points, Splat(inputs.sum), hn::ConvertTo(kF32, products));
  return hn::MulAdd(exact, hn::Mul(scales, Splat(inputs.scale)), total);
}

HWY_INLINE Floats ZeroPointsOf(const BlockPanel& panel, size_t block) {
  return hn::ConvertTo(kF32, LoadBytes(panel.zero_points + block * panel.zero_point_step));
}

template <size_t kBits>
HWY_FLATTEN void MultiplyStreams(const RoundedGroup* x, const BlockPanel* panels,
                                 const BlockSums* sums) {
  const size_t groups = panels->groups_per_block;
  Floats totals[kStreams];
#pragma GCC unroll 4
  for (size_t i = 0; i < kStreams; ++i) totals[i] = Splat(0.0F);
  for (size_t block = 0; block < panels->blocks; ++block, x += groups) {
#pragma GCC unroll 4
    for (size_t i = 0; i < kStreams; ++i) {
      const int32_t* words = panels[i].words + block * (groups * kBits + 1) * kLanes;
      const Floats scales = ScalesOf(words, groups * kBits);
      const Floats zeros = ZeroPointsOf(panels[i], block);
      for (size_t group = 0; group < groups; ++group, words += kBits * kLanes) {
        FetchAhead(words, kBits + 1);
        Ints products[1];
        SumGroup<kBits, 1>(x + group, 0, words, products);
        totals[i] = AddScaled(products[0], x[group], zeros, scales, totals[i]);
      }
    }
  }
#pragma GCC unroll 4
  for (size_t i = 0; i < kStreams; ++i) StoreSums(totals[i], sums[i], 0);
}

template <size_t kBits, size_t kRows>
HWY_FLATTEN void MultiplyRounded(const RoundedGroup* x, const BlockPanel& panel,
                                 const BlockSums& sums) {
  const size_t groups = panel.groups_per_block;
  const size_t stride = panel.blocks * groups;
  const int32_t* words = panel.words;
  Floats totals[kRows];
#pragma GCC unroll 4
  for (size_t row = 0; row < kRows; ++row) totals[row] = Splat(0.0F);
  for (size_t block = 0; block < panel.blocks; ++block, words += kLanes) {
    const Floats scales = ScalesOf(words, groups * kBits);
    const Floats zeros = ZeroPointsOf(panel, block);
    for (size_t group = 0; group < groups; ++group, ++x, words += kBits * kLanes) {
      if constexpr (kRows < kBlockTileRows) FetchAhead(words, kBits + 1);
      Ints products[kRows];
      SumGroup<kBits, kRows>(x, stride, words, products);
#pragma GCC unroll 4
      for (size_t row = 0; row < kRows; ++row)
        totals[row] = AddScaled(products[row], x[row * stride], zeros, scales, totals[row]);
    }
  }
#pragma GCC unroll 4
  for (size_t row = 0; row < kRows; ++row) StoreSums(totals[row], sums, row);
}
#endif

template <size_t kBits>
BlockRoutines RoutinesFor() {
  BlockRoutines routines{.expand = &Expand<kBits>, .multiply_row = &MultiplyRow<kBits>};
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON
  routines.round = &Round;
  routines.multiply_streams = &MultiplyStreams<kBits>;
  routines.multiply_rounded = {&MultiplyRounded<kBits, 1>, &MultiplyRounded<kBits, 2>,
                               &MultiplyRounded<kBits, 3>, &MultiplyRounded<kBits, 4>};
#endif
  return routines;
}

std::array<BlockRoutines, 2> Routines() { return {RoutinesFor<4>(), RoutinesFor<8>()}; }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

std::array<BlockRoutines, 2> SelectBlockRoutines(const Isa& isa) {
  std::array<BlockRoutines, 2> routines = TENON_CALL_FOR_TARGET(isa.target, Routines);
  for (BlockRoutines& each : routines) {
    if (isa.target == Target::kNeon && !isa.int8_dot) each.round = nullptr;
  }
  return routines;
}

}  // namespace tenon::cpu
#endif
