#include "plugins/cpu/simd/isa.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace tenon::cpu {

// Asks the compiler's run time and not Highway's, which knows nothing of the dot products and
// would be one more library to load.
std::vector<Isa> SupportedIsas() {
  std::vector<Isa> isas;
#if defined(__x86_64__)
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                    __builtin_cpu_supports("bmi2");
  if (avx2 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512bw")) {
    isas.push_back({.name = "avx512",
                    .target = Target::kAvx512,
                    .int8_dot = static_cast<bool>(__builtin_cpu_supports("avx512vnni")),
                    .bf16_dot = static_cast<bool>(__builtin_cpu_supports("avx512bf16"))});
  }
  // Not every compiler's run time knows of AVX-VNNI.
  unsigned features = 0;
  unsigned other = 0;
  __get_cpuid_count(7, 1, &features, &other, &other, &other);
  if (avx2 && (features & bit_AVXVNNI) != 0)
    isas.push_back({.name = "avx2_vnni", .target = Target::kAvx2, .int8_dot = true});
  if (avx2) isas.push_back({.name = "avx2", .target = Target::kAvx2});
#elif defined(__aarch64__)
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0)
    isas.push_back({.name = "neon_dot", .target = Target::kNeon, .int8_dot = true});
  isas.push_back({.name = "neon", .target = Target::kNeon});
#endif
  isas.push_back({.name = "portable", .target = Target::kPortable});
  return isas;
}

}  // namespace tenon::cpu
