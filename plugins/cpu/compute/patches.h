// Cuts the windows of a channels-last image into patches, for pooling and depthwise convolution.

#ifndef TENON_PLUGINS_CPU_COMPUTE_PATCHES_H_
#define TENON_PLUGINS_CPU_COMPUTE_PATCHES_H_

#include <cstddef>

#include "plugins/cpu/compute/window.h"

namespace tenon::cpu {

// The first output pixel of a patch.
struct Place {
  size_t y;
  size_t x;
  size_t offset;     // In the output.
  size_t first_tap;  // That lies inside the image.
};

// The taps of a window that lie in the image or in its padding.
inline size_t TapsWithPadding(const Window& window, const Place& place) {
  const auto along = [](const Axis& axis, size_t index) {
    return axis.Within(index, 0, axis.pad_before + axis.input + axis.pad_after).count;
  };
  return along(window.height, place.y) * along(window.width, place.x);
}

// Calls `visit(patch, place)` for runs of output pixels whose windows are cut alike. Each patch is
// `blank`, a Patch or a BytePatch, with the input's part filled in.
template <typename Element, typename AnyPatch, typename Visit>
void ForPatches(const Workers& workers, const Window& window, size_t channels, const Element* x,
                const AnyPatch& blank, const Visit& visit) {
  const Axis& height = window.height;
  const Axis& width = window.width;
  const size_t cost = width.output * channels * height.kernel * width.kernel;
  workers.Split(window.batch * height.output, cost, [&](size_t line, size_t end, size_t) {
    AnyPatch patch = blank;
    patch.row_step = height.dilation * width.input * channels;
    patch.column_step = width.dilation * channels;
    patch.channels = channels;
    patch.step = width.stride * channels;
    for (; line < end; ++line) {
      const size_t out_y = line % height.output;
      const Axis::Taps rows = height.Inside(out_y);
      const size_t in_line = line / height.output * height.input + out_y * height.stride +
                             rows.first * height.dilation - height.pad_before;
      for (size_t out_x = 0; out_x < width.output; out_x += patch.count) {
        const Axis::Taps columns = width.Inside(out_x);
        patch.count = 1;
        while (columns.count == width.kernel && out_x + patch.count < width.output &&
               width.Inside(out_x + patch.count).count == width.kernel) {
          ++patch.count;
        }
        const size_t in_x =
            out_x * width.stride + columns.first * width.dilation - width.pad_before;
        patch.rows = columns.count > 0 ? rows.count : 0;
        patch.columns = columns.count;
        patch.x = patch.rows > 0 ? x + (in_line * width.input + in_x) * channels : nullptr;
        visit(patch, Place{out_y, out_x, (line * width.output + out_x) * channels,
                           rows.first * width.kernel + columns.first});
      }
    }
  });
}

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_PATCHES_H_
