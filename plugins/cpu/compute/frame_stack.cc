#include "plugins/cpu/compute/frame_stack.h"

#include <algorithm>

namespace tenon::cpu {

void FrameStack::Run(const Machine& machine, const Workers& workers, const float* x,
                     float* stacked) const {
  const size_t frame = window.height.input * window.width.input * channels;
  const size_t kernel = depth.kernel;
  const size_t step = depth.dilation * frame;
  workers.Split(window.batch, frame * kernel, [&](size_t image, size_t end, size_t) {
    for (; image < end; ++image) {
      const Axis::Taps taps = depth.Inside(image % depth.output);
      float* to = stacked + image * frame * kernel;
      if (taps.count < kernel) std::fill_n(to, frame * kernel, 0.0F);
      if (taps.count == 0) continue;
      const size_t first =
          image % depth.output * depth.stride + taps.first * depth.dilation - depth.pad_before;
      const float* from = x + (image / depth.output * depth.input + first) * frame;
      if (taps.count == kernel && kernel >= 2 && kernel <= 4 && frame >= kMaxLanes) {
        machine.rows.interleave(from, step, kernel, frame, to);
        continue;
      }
      for (size_t tap = 0; tap < taps.count; ++tap) {
        for (size_t i = 0; i < frame; ++i) to[i * kernel + taps.first + tap] = from[tap * step + i];
      }
    }
  });
}

}  // namespace tenon::cpu
