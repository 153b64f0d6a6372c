#include "plugins/cpu/compute/pooling.h"

namespace tenon::cpu {
namespace {

// The first output pixel of a patch.
struct Place {
  size_t y;
  size_t x;
  size_t offset;
  size_t first_tap;  // That lies inside the image.
};

// Calls `visit(patch, place)` for runs of output pixels whose windows are cut alike.
template <typename Visit>
void ForPatches(const Workers& workers, const Window& window, size_t channels, const float* x,
                float* y, const Visit& visit) {
  const Axis& height = window.height;
  const Axis& width = window.width;
  const size_t cost = width.output * channels * height.kernel * width.kernel;
  workers.Split(window.batch * height.output, cost, [&](size_t line, size_t end, size_t) {
    Patch patch{.row_step = height.dilation * width.input * channels,
                .column_step = width.dilation * channels,
                .channels = channels,
                .step = width.stride * channels};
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
        const size_t offset = (line * width.output + out_x) * channels;
        patch.rows = columns.count > 0 ? rows.count : 0;
        patch.columns = columns.count;
        patch.x = patch.rows > 0 ? x + (in_line * width.input + in_x) * channels : nullptr;
        patch.y = y + offset;
        visit(patch, Place{out_y, out_x, offset, rows.first * width.kernel + columns.first});
      }
    }
  });
}

size_t TapsWithPadding(const Axis& axis, size_t index) {
  return axis.Within(index, 0, axis.pad_before + axis.input + axis.pad_after).count;
}

}  // namespace

void Pool(const Machine& machine, const Workers& workers, Pooling pooling, const Window& window,
          size_t channels, const float* x, float* y) {
  ForPatches(workers, window, channels, x, y, [&](Patch& patch, const Place& place) {
    if (pooling == Pooling::kMax) {
      machine.pixels.max(patch);
      return;
    }
    patch.divisor = static_cast<float>(pooling == Pooling::kAverage
                                           ? patch.rows * patch.columns
                                           : TapsWithPadding(window.height, place.y) *
                                                 TapsWithPadding(window.width, place.x));
    machine.pixels.sum(patch);
  });
}

void ConvolveDepthwise(const Machine& machine, const Workers& workers, const Window& window,
                       size_t channels, const float* x, const float* weights,
                       const Epilogue& epilogue, float* y) {
  const Activation& activation = epilogue.activation;
  const Range clamp = ClampOf(activation);
  ForPatches(workers, window, channels, x, y, [&](Patch& patch, const Place& place) {
    patch.weights = weights + place.first_tap * channels;
    patch.weights_row_step = window.width.kernel * channels;
    patch.bias = epilogue.bias;
    patch.addend = OffsetOrNull(epilogue.addend, place.offset);
    patch.low = clamp.low;
    patch.high = clamp.high;
    machine.pixels.weigh(patch);
    if (GoesBeyondClamp(activation)) {
      machine.unary(activation.kind)(patch.y, patch.y, patch.count * channels, 1, 0, activation);
    }
  });
}

}  // namespace tenon::cpu
