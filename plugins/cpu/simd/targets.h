// Tells Highway which targets to compile. Include it before any header of Highway's.

#ifndef TENON_PLUGINS_CPU_SIMD_TARGETS_H_
#define TENON_PLUGINS_CPU_SIMD_TARGETS_H_

#include "plugins/cpu/simd/isa.h"

#define HWY_COMPILE_ALL_ATTAINABLE
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))

// The result of calling the per-target function `name` of the `Target` `target`.
#define TENON_CALL_FOR_TARGET(target, name)                                         \
  ::tenon::cpu::CallForTarget(target, HWY_CHOOSE_AVX3(name), HWY_CHOOSE_AVX2(name), \
                              HWY_CHOOSE_NEON(name), HWY_CHOOSE_FALLBACK(name))

namespace tenon::cpu {

template <typename Result>
Result CallForTarget(Target target, auto avx512, auto avx2, auto neon, Result (*portable)()) {
  Result (*chosen)() = nullptr;
  if (target == Target::kAvx512) chosen = avx512;
  if (target == Target::kAvx2) chosen = avx2;
  if (target == Target::kNeon) chosen = neon;
  return chosen != nullptr ? chosen() : portable();
}

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_SIMD_TARGETS_H_
