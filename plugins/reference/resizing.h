// Which elements of an input each element of Resize's output is made of, along one axis.
#ifndef TENON_PLUGINS_REFERENCE_RESIZING_H_
#define TENON_PLUGINS_REFERENCE_RESIZING_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "plugins/reference/interpolation.h"

namespace tenon::reference {

// `to` elements for every `from`. Kept apart, so that ratios of sizes give exact ties.
struct Scale {
  double to = 1;
  double from = 1;

  double value() const { return to / from; }
};

struct ResizedAxis {
  int64_t input;
  int64_t output;
  Scale scale = {};
  bool scale_is_given = false;
  double start = 0;
  double end = 1;
};

// One for each axis. The lists are the node's inputs, and are empty where it leaves them out.
std::vector<ResizedAxis> ResizedAxes(AttributeView attributes, Dims input, Dims output,
                                     const Floats& roi, const Floats& scales, const Floats& sizes);

// Where output element `index` lies in the input. Nothing if it takes `extrapolation_value`.
std::optional<double> SourceOf(AttributeView attributes, const ResizedAxis& axis, int64_t index);

int64_t Nearest(double coordinate, std::string_view mode, int64_t extent);
Taps FilterTaps(AttributeView attributes, const ResizedAxis& axis, double coordinate);

}  // namespace tenon::reference

#endif  // TENON_PLUGINS_REFERENCE_RESIZING_H_
