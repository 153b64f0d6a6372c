// Resize, one axis after another.
#include <optional>
#include <utility>

#include "plugins/reference/copying.h"
#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"
#include "plugins/reference/pacer.h"
#include "plugins/reference/resizing.h"

namespace tenon::reference {
namespace {

void ResizeNearest(const Call& call, const std::vector<ResizedAxis>& axes) {
  const AttributeView attributes = call.attributes();
  const Arg y = call.output();
  std::vector<Ints> coordinates(axes.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    for (int64_t index = 0; index < axes[i].output; ++index) {
      const std::optional<double> at = SourceOf(attributes, axes[i], index);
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
      const std::optional<double> at = SourceOf(call.attributes(), axis, index);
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
  const std::vector<ResizedAxis> axes =
      ResizedAxes(call.attributes(), call.input(0).dims(), call.output().dims(),
                  ReadFloats(call.input(1)), ReadFloats(call.input(2)), ReadFloats(call.input(3)));
  if (call.attributes().String("mode") == "nearest") {
    ResizeNearest(call, axes);
  } else {
    ResizeFiltered(call, axes);
  }
}

constexpr Kernel kKernels[] = {{"Resize", kAllDTypes, Resize, 2}};

}  // namespace

Family ResizeKernels() { return kKernels; }

}  // namespace tenon::reference
