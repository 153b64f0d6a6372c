// Values between the elements of a tensor, as weighted sums of those around.
#ifndef TENON_PLUGINS_REFERENCE_INTERPOLATION_H_
#define TENON_PLUGINS_REFERENCE_INTERPOLATION_H_

#include <cmath>
#include <cstdint>
#include <vector>

#include "plugins/reference/temporaries.h"
#include "plugins/reference/values.h"

namespace tenon::reference {

struct Tap {
  int64_t index;
  double weight;
};
using Taps = Vector<Tap>;

// A coordinate whose neighbours int64_t holds. NaN lies far before the first element.
inline double Bounded(double coordinate) {
  return std::fmin(std::fmax(coordinate, -0x1p52), 0x1p52);
}

inline double LinearWeight(double distance) { return std::fmax(1 - std::fabs(distance), 0); }

// Keys' cubic convolution kernel.
inline double CubicWeight(double distance, double a) {
  const double d = std::fabs(distance);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? a * (((d - 5) * d + 8) * d - 4) : 0;
}

// The whole numbers within `radius` of a coordinate, whose `weight(distance)` is not zero.
template <typename Weight>
Taps TapsAround(double coordinate, double radius, const Weight& weight) {
  const double centre = Bounded(coordinate);
  const auto last = static_cast<int64_t>(std::floor(centre + radius));
  Taps taps;
  for (auto i = static_cast<int64_t>(std::ceil(centre - radius)); i <= last; ++i) {
    const double share = weight(static_cast<double>(i) - centre);
    if (share != 0) taps.push_back({i, share});
  }
  return taps;
}

inline double WeightedSum(const Floats& values, const Taps& taps, int64_t start,
                          int64_t stride = 1) {
  double sum = 0;
  for (const Tap& tap : taps) sum += tap.weight * values[start + tap.index * stride];
  return sum;
}

}  // namespace tenon::reference

#endif  // TENON_PLUGINS_REFERENCE_INTERPOLATION_H_
