// Resize, one axis after another.
#include <algorithm>
#include <cmath>
#include <optional>
#include <string_view>
#include <utility>

#include "plugins/reference/copying.h"
#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"
#include "plugins/reference/interpolation.h"
#include "plugins/reference/pacer.h"

namespace tenon::reference {
namespace {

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

std::vector<ResizedAxis> ReadAxes(const Call& call) {
  const Arg x = call.input(0);
  const Floats roi = ReadFloats(call.input(1));
  const Floats scales = ReadFloats(call.input(2));
  const Floats sizes = ReadFloats(call.input(3));
  const Ints listed = AxesOr(call.attributes().Ints("axes"), x.rank(), x.rank());
  const std::string_view policy = call.attributes().String("keep_aspect_ratio_policy");

  std::vector<ResizedAxis> axes(x.rank());
  for (int i = 0; i < x.rank(); ++i) axes[i] = {x.dim(i), call.output().dim(i)};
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

// Where output element `index` lies in the input. Nothing if it takes `extrapolation_value`.
std::optional<double> Source(AttributeView attributes, const ResizedAxis& axis, int64_t index) {
  const std::string_view mode = attributes.String("coordinate_transformation_mode");
  const auto x = static_cast<double>(index);
  const auto input = static_cast<double>(axis.input);
  const auto output = static_cast<double>(axis.output);
  const double unrounded = input * axis.scale.to / axis.scale.from;
  // A scale such as 1/3 is inexact in f32. Rounding the quotient as f32 does brings it back to
  // the whole number that was meant, where "nearest" would otherwise pick the wrong neighbour.
  const auto unscale = [&](double position) {
    const double quotient = position * axis.scale.from / axis.scale.to;
    const bool narrow = axis.scale_is_given && attributes.String("mode") == "nearest";
    return narrow && quotient < 0x1p22 ? RoundTo(TN_F32, quotient) : quotient;
  };

  if (mode == "asymmetric") return unscale(x);
  if (mode == "align_corners") return index == 0 ? 0 : x * (input - 1) / (output - 1);
  if (mode == "tf_crop_and_resize") {
    const double span = (axis.end - axis.start) * (input - 1);
    const double at = axis.start * (input - 1) + (output > 1 ? x * span / (output - 1) : span / 2);
    return at >= 0 && at <= input - 1 ? std::optional(at) : std::nullopt;
  }
  if (mode == "pytorch_half_pixel" && axis.output == 1) return 0;
  const double shift = mode == "half_pixel_symmetric" ? input / 2 * (1 - output / unrounded) : 0;
  return shift + unscale(x + 0.5) - 0.5;
}

int64_t Nearest(double coordinate, std::string_view mode, int64_t extent) {
  double whole = std::ceil(coordinate - 0.5);
  if (mode == "round_prefer_ceil") whole = std::floor(coordinate + 0.5);
  if (mode == "floor") whole = std::floor(coordinate);
  if (mode == "ceil") whole = std::ceil(coordinate);
  return std::clamp<int64_t>(static_cast<int64_t>(Bounded(whole)), 0, extent - 1);
}

void ResizeNearest(const Call& call, const std::vector<ResizedAxis>& axes) {
  const AttributeView attributes = call.attributes();
  const Arg y = call.output();
  std::vector<Ints> coordinates(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    for (int64_t index = 0; index < axes[i].output; ++index) {
      const std::optional<double> at = Source(attributes, axes[i], index);
      coordinates[i].push_back(at ? Nearest(*at, attributes.String("nearest_mode"), axes[i].input)
                                  : kFill);
    }
  }
  uint64_t fill = 0;
  const bool numeric = Contains(kNumbersAndBool, y.dtype());
  const tn_arg scalar = Scalar(y.dtype(), &fill);
  if (numeric) WriteRounded(Arg(&scalar), {attributes.Float("extrapolation_value")});
  CopyByCoordinates(call.input(0), std::move(coordinates), y, numeric ? &fill : nullptr);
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

void ResizeFiltered(const Call& call, const std::vector<ResizedAxis>& axes) {
  const Arg y = call.output();
  Floats values = ReadFloats(call.input(0));
  std::vector<Ints> outside(axes.size());
  Pacer pacer(call);
  for (int i = 0; i < y.rank(); ++i) {
    const ResizedAxis& axis = axes[i];
    const int64_t outer = CountBefore(y, i);
    const int64_t inner = CountFrom(call.input(0), i + 1);
    Floats resized(outer * axis.output * inner);
    for (int64_t index = 0; index < axis.output; ++index) {
      const std::optional<double> at = Source(call.attributes(), axis, index);
      if (!at) outside[i].push_back(index);
      const Taps taps = FilterTaps(call.attributes(), axis, at.value_or(0));
      for (int64_t row = 0; row < outer; ++row) {
        pacer.Count(inner * (1 + std::ssize(taps)));
        for (int64_t column = 0; column < inner; ++column) {
          resized[(row * axis.output + index) * inner + column] =
              WeightedSum(values, taps, row * axis.input * inner + column, inner);
        }
      }
    }
    values = std::move(resized);
  }
  const double extrapolation = call.attributes().Float("extrapolation_value");
  for (int i = 0; i < y.rank(); ++i) {
    if (outside[i].empty()) continue;
    const Groups lines(y.dims(), {i});
    for (int64_t line = 0; line < lines.count(); ++line) {
      for (const int64_t index : outside[i]) values[lines.Offset(line, index)] = extrapolation;
    }
  }
  WriteRounded(y, std::move(values));
}

void Resize(const Call& call) {
  if (call.attributes().String("mode") == "nearest") {
    ResizeNearest(call, ReadAxes(call));
  } else {
    ResizeFiltered(call, ReadAxes(call));
  }
}

constexpr Kernel kKernels[] = {{"Resize", kAllDTypes, Resize, 2}};

}  // namespace

Family ResizeKernels() { return kKernels; }

}  // namespace tenon::reference
