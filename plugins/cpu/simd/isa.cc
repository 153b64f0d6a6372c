#include "plugins/cpu/simd/isa.h"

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
  if (avx2) isas.push_back({.name = "avx2", .target = Target::kAvx2});
#elif defined(__aarch64__)
  isas.push_back({.name = "neon", .target = Target::kNeon});
#endif
  isas.push_back({.name = "portable", .target = Target::kPortable});
  return isas;
}

}  // namespace tenon::cpu
