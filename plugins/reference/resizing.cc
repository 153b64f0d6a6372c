#include "plugins/reference/resizing.h"

#include <algorithm>
#include <cmath>

#include "plugins/reference/indexing.h"

namespace tenon::reference {

std::vector<ResizedAxis> ResizedAxes(AttributeView attributes, Dims input, Dims output,
                                     const Floats& roi, const Floats& scales, const Floats& sizes) {
  const auto rank = static_cast<int>(input.size());
  const Ints listed = AxesOr(attributes.Ints("axes"), rank, rank);
  const std::string_view policy = attributes.String("keep_aspect_ratio_policy");

  std::vector<ResizedAxis> axes(rank);
  for (int i = 0; i < rank; ++i) axes[i] = {input[i], output[i]};
  Scale common;
  for (size_t i = 0; i < listed.size(); ++i) {
    ResizedAxis& axis = axes[listed[i]];
    axis.scale_is_given = sizes.empty();
    axis.scale =
        sizes.empty() ? Scale{scales[i]} : Scale{sizes[i], static_cast<double>(axis.input)};
    if (i == 0 || (axis.scale.value() < common.value()) == (policy == "not_larger")) {
      common = axis.scale;
    }
    if (roi.size() == 2 * listed.size()) {
      axis.start = roi[i];
      axis.end = roi[listed.size() + i];
    }
  }
  if (!sizes.empty() && policy != "stretch") {
    for (const int64_t axis : listed) axes[axis].scale = common;
  }
  return axes;
}

std::optional<double> SourceOf(AttributeView attributes, const ResizedAxis& axis, int64_t index) {
  const std::string_view mode = attributes.String("coordinate_transformation_mode");
  const auto x = static_cast<double>(index);
  const auto input = static_cast<double>(axis.input);
  const auto output = static_cast<double>(axis.output);
  // A scale such as 1/3 is inexact in f32. Rounding the quotient as f32 does brings it back to
  // the whole number that was meant, where "nearest" would otherwise pick the wrong neighbour.
  const auto unscale = [&](double position) {
    const double quotient = position * axis.scale.from / axis.scale.to;
    const bool narrow = axis.scale_is_given && attributes.String("mode") == "nearest";
    return narrow && std::fabs(quotient) < 0x1p22 ? RoundTo(TN_F32, quotient) : quotient;
  };

  if (mode == "asymmetric") return unscale(x);
  if (mode == "align_corners") return index == 0 ? 0 : x * (input - 1) / (output - 1);
  if (mode == "tf_crop_and_resize") {
    const double span = (axis.end - axis.start) * (input - 1);
    const double at = axis.start * (input - 1) + (output > 1 ? x * span / (output - 1) : span / 2);
    return at >= 0 && at <= input - 1 ? std::optional(at) : std::nullopt;
  }
  if (mode == "pytorch_half_pixel" && axis.output == 1) return 0;
  // From the centres. ONNX's formula is the same, but its two quotients make a tie inexact.
  if (mode == "half_pixel_symmetric") return (input - 1) / 2 + unscale(x - (output - 1) / 2);
  return unscale(x + 0.5) - 0.5;
}

int64_t Nearest(double coordinate, std::string_view mode, int64_t extent) {
  double whole = std::ceil(coordinate - 0.5);
  if (mode == "round_prefer_ceil") whole = std::floor(coordinate + 0.5);
  if (mode == "floor") whole = std::floor(coordinate);
  if (mode == "ceil") whole = std::ceil(coordinate);
  return std::clamp<int64_t>(static_cast<int64_t>(Bounded(whole)), 0, extent - 1);
}

Taps FilterTaps(AttributeView attributes, const ResizedAxis& axis, double coordinate) {
  const bool cubic = attributes.String("mode") == "cubic";
  const double a = attributes.Float("cubic_coeff_a");
  const double shrink = attributes.Int("antialias") != 0 ? std::min(axis.scale.value(), 1.0) : 1;
  Taps taps = TapsAround(coordinate, (cubic ? 2 : 1) / shrink, [&](double distance) {
    return cubic ? CubicWeight(distance * shrink, a) : LinearWeight(distance * shrink);
  });
  if (attributes.Int("exclude_outside") != 0) {
    std::erase_if(taps, [&](Tap tap) { return tap.index < 0 || tap.index >= axis.input; });
  }
  double total = 0;
  for (const Tap& tap : taps) total += tap.weight;
  for (Tap& tap : taps)
    tap = {std::clamp<int64_t>(tap.index, 0, axis.input - 1), tap.weight / total};
  return taps;
}

}  // namespace tenon::reference
