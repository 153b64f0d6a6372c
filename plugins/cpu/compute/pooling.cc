#include "plugins/cpu/compute/pooling.h"

#include "plugins/cpu/compute/patches.h"

namespace tenon::cpu {

void Pool(const Machine& machine, const Workers& workers, Pooling pooling, const Window& window,
          size_t channels, const float* x, float* y) {
  ForPatches(workers, window, channels, x, Patch(), [&](Patch& patch, const Place& place) {
    patch.y = y + place.offset;
    if (pooling == Pooling::kMax) {
      machine.pixels.max(patch);
      return;
    }
    patch.divisor = static_cast<float>(
        pooling == Pooling::kAverage ? patch.rows * patch.columns : TapsWithPadding(window, place));
    machine.pixels.sum(patch);
  });
}

void ConvolveDepthwise(const Machine& machine, const Workers& workers, const Window& window,
                       size_t channels, const float* x, const float* weights,
                       const Epilogue& epilogue, float* y) {
  const Activation& activation = epilogue.activation;
  const Range clamp = ClampOf(activation);
  ForPatches(workers, window, channels, x, Patch(), [&](Patch& patch, const Place& place) {
    patch.y = y + place.offset;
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
