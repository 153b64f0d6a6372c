// A window that slides over images stored as [batch][height][width][channel].

#ifndef TENON_PLUGINS_CPU_COMPUTE_WINDOW_H_
#define TENON_PLUGINS_CPU_COMPUTE_WINDOW_H_

#include <algorithm>
#include <cstddef>

#include "plugins/cpu/compute/machine.h"

namespace tenon::cpu {

struct Axis {
  struct Taps {
    size_t first = 0;
    size_t count = 0;
  };
  // The taps of output `index` that fall in [low, high), counted from the start of the padding.
  Taps Within(size_t index, size_t low, size_t high) const {
    const size_t start = index * stride;
    if (start >= low && start + (kernel - 1) * dilation < high) return {0, kernel};
    const size_t first = start < low ? DivideUp(low - start, dilation) : 0;
    const size_t end = start < high ? std::min(kernel, DivideUp(high - start, dilation)) : 0;
    return first < end ? Taps{first, end - first} : Taps{};
  }
  Taps Inside(size_t index) const { return Within(index, pad_before, pad_before + input); }
  // How much of the padded input the windows reach.
  size_t Reach() const { return (output - 1) * stride + (kernel - 1) * dilation + 1; }

  size_t input = 1;
  size_t output = 1;
  size_t kernel = 1;
  size_t stride = 1;
  size_t dilation = 1;
  size_t pad_before = 0;
  size_t pad_after = 0;
};

struct Window {
  size_t input_pixels() const { return batch * height.input * width.input; }
  size_t output_pixels() const { return batch * height.output * width.output; }

  size_t batch = 1;
  Axis height;
  Axis width;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_WINDOW_H_
