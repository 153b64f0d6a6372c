// Pooling of quantised, channels-last images.

#ifndef TENON_PLUGINS_CPU_INTEGER_POOLING_H_
#define TENON_PLUGINS_CPU_INTEGER_POOLING_H_

#include <cstddef>
#include <cstdint>

#include "plugins/cpu/compute/pooling.h"

namespace tenon::cpu {

// The sum of a larger window could overflow.
inline constexpr size_t kMostAveragedBytes = size_t{1} << 23U;

struct BytePool {
  void Run(const Machine& machine, const Workers& workers, const uint8_t* x, uint8_t* y) const;

  Pooling pooling = Pooling::kMax;
  Window window;
  size_t channels = 0;
  ByteFormat input;
  // For an average: the result's format, and the input's scale over the result's.
  ByteFormat output;
  double factor = 1;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_INTEGER_POOLING_H_
