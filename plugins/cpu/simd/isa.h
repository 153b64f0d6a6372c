// The instruction sets that the routines of this folder are compiled for.

#ifndef TENON_PLUGINS_CPU_SIMD_ISA_H_
#define TENON_PLUGINS_CPU_SIMD_ISA_H_

#include <cstdint>
#include <string_view>
#include <vector>

namespace tenon::cpu {

enum class Target : uint8_t { kAvx512, kAvx2, kNeon, kPortable };

struct Isa {
  std::string_view name;  // The value of the option `cpu.isa`.
  Target target = Target::kPortable;
  bool int8_dot = false;  // VNNI, or Arm's dot products.
  bool bf16_dot = false;
};

// Those that this processor has, best first. Never empty.
std::vector<Isa> SupportedIsas();

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_SIMD_ISA_H_
