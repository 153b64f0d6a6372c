// Finds the tiles of an image that Winograd's method would get wrong.
//
// Its transforms mix all 36 pixels of a tile, and count on those that an output does not depend on
// to cancel. They do so only to within rounding, so a pixel that dwarfs its neighbours, such as a
// marker for missing data, leaves its rounding error in all their outputs. The same goes for a NaN.
//
// A pixel's strength, for one filter, is the largest product of one of its channels with that
// channel's weights. A tile is safe if, for every filter, no pixel of it is far stronger than
// another. The test uses bounds that hold for all filters, so it takes one pass over the input.
// It depends neither on the scale of the data nor on anything outside the tile.

#ifndef TENON_PLUGINS_CPU_COMPUTE_WINOGRAD_GUARD_H_
#define TENON_PLUGINS_CPU_COMPUTE_WINOGRAD_GUARD_H_

#include <cstddef>
#include <optional>
#include <vector>

#include "plugins/cpu/compute/packing.h"

namespace tenon::cpu {

class WinogradGuard {
 public:
  // Nothing if the method cannot be used with these weights, whatever the input.
  static std::optional<WinogradGuard> ForWeights(const Machine& machine, const Panels& panels,
                                                 const Word* packed);

  // Bounds the strength of each of `count` pixels, from below and from above.
  void Measure(const Machine& machine, const float* x, size_t count, Range* strengths) const;

  // Whether a tile is safe, given the strengths of those of its pixels that are in the image.
  static bool IsSafe(const Range* strengths, size_t rows, size_t columns, size_t row_step);

 private:
  explicit WinogradGuard(size_t channels) : least_(channels, kInfinity), most_(channels, 0) {}

  // For each channel: its least and its greatest weight in any filter. Here a weight is the largest
  // magnitude among the nine taps, divided by the filter's sum of those.
  std::vector<float> least_;
  std::vector<float> most_;
};

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_COMPUTE_WINOGRAD_GUARD_H_
