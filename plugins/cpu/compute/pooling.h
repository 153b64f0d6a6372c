// Windows that treat each channel of a channels-last image by itself.

#ifndef TENON_PLUGINS_CPU_COMPUTE_POOLING_H_
#define TENON_PLUGINS_CPU_COMPUTE_POOLING_H_

#include <cstddef>
#include <cstdint>

#include "plugins/cpu/compute/gemm.h"
#include "plugins/cpu/compute/window.h"

namespace tenon::cpu {

enum class Pooling : uint8_t { kMax, kAverage, kAverageWithPadding };

void Pool(const Machine& machine, const Workers& workers, Pooling pooling, const Window& window,
          size_t channels, const float* x, float* y);

// `weights` are [tap][channel].
void ConvolveDepthwise(const Machine& machine, const Workers& workers, const Window& window,
                       size_t channels, const float* x, const float* weights,
                       const Epilogue& epilogue, float* y);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_POOLING_H_
