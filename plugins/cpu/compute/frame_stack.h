// Makes a convolution over volumes into one over images.

#ifndef TENON_PLUGINS_CPU_COMPUTE_FRAME_STACK_H_
#define TENON_PLUGINS_CPU_COMPUTE_FRAME_STACK_H_

#include <cstddef>

#include "plugins/cpu/compute/window.h"

namespace tenon::cpu {

// For each frame of the output, one image of the input frames that it reads. A pixel of that is
// [channel][frame], which is the order of the filters' axes too.
struct FrameStack {
  size_t floats() const { return window.input_pixels() * channels * depth.kernel; }
  void Run(const Machine& machine, const Workers& workers, const float* x, float* stacked) const;

  Window window;  // Over those images.
  Axis depth;
  size_t channels = 0;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_FRAME_STACK_H_
