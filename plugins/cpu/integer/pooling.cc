#include "plugins/cpu/integer/pooling.h"

#include <algorithm>

#include "plugins/cpu/compute/patches.h"

namespace tenon::cpu {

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

}  // namespace tenon::cpu
