#include "plugins/cpu/integer/pooling.h"

#include <algorithm>

#include "plugins/cpu/compute/patches.h"

namespace tenon::cpu {
namespace {

// The most pixels whose sums are held at once, so that they stay in the first cache.
size_t PixelsAtOnce(size_t stride) { return kTileRows * DivideUp(512, stride); }

}  // namespace

void BytePool::Run(const Machine& machine, const Workers& workers, const uint8_t* x,
                   uint8_t* y) const {
  const BytePatch blank{.format = input};
  ForPatches(workers, window, channels, x, blank, [&](BytePatch& patch, const Place& place) {
    if (pooling == Pooling::kMax) return machine.bytes.max(patch, y + place.offset);
    const size_t taps =
        pooling == Pooling::kAverage ? patch.rows * patch.columns : TapsWithPadding(window, place);
    const double share = factor / static_cast<double>(std::max<size_t>(taps, 1));
    machine.bytes.average(patch, static_cast<float>(share), output, y + place.offset);
  });
}

size_t ByteDepthwise::ScratchWords(size_t threads) const {
  return threads * PixelsAtOnce(Stride(channels)) * Stride(channels);
}

void ByteDepthwise::Run(const Machine& machine, const Workers& workers, const uint8_t* x,
                        const int32_t* weights, const Requantization& requantization, uint8_t* y,
                        Word* scratch) const {
  const size_t stride = Stride(channels);
  const size_t most = PixelsAtOnce(stride);
  const BytePatch blank{.format = input};
  ForPatches(workers, window, channels, x, blank, [&](const BytePatch& run, const Place& place) {
    auto* const sums = reinterpret_cast<int32_t*>(scratch + place.part * most * stride);
    BytePatch patch = run;
    for (size_t first = 0; first < run.count; first += most) {
      patch.x = OffsetOrNull(run.x, first * run.step);
      patch.count = std::min(most, run.count - first);
      machine.bytes.weigh(patch, weights + place.first_tap * stride, window.width.kernel * stride,
                          stride, sums);
      machine.bytes.requantize({sums, patch.count, channels, stride}, requantization,
                               y + place.offset + first * channels, channels);
    }
  });
}

}  // namespace tenon::cpu
