// Ops that read an image at places that the data gives.
#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <utility>

#include "plugins/reference/arithmetic.h"
#include "plugins/reference/copying.h"
#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"
#include "plugins/reference/interpolation.h"
#include "plugins/reference/pacer.h"
#include "plugins/reference/product.h"
#include "plugins/reference/window.h"

namespace tenon::reference {
namespace {

// Adds a last axis to taps that index the axes before it. Drops taps that lie outside.
Taps Extend(const Taps& before, const Taps& along, int64_t extent) {
  Taps taps;
  for (const Tap& outer : before) {
    for (const Tap& inner : along) {
      if (inner.index < 0 || inner.index >= extent) continue;
      taps.push_back({outer.index * extent + inner.index, outer.weight * inner.weight});
    }
  }
  return taps;
}

// The taps along one axis for a grid coordinate, on which the image spans -1 to 1.
Taps GridTaps(AttributeView attributes, double normalized, int64_t extent) {
  const bool corners = attributes.Int("align_corners") != 0;
  const auto size = static_cast<double>(extent);
  const double at =
      Bounded(corners ? (normalized + 1) / 2 * (size - 1) : ((normalized + 1) * size - 1) / 2);
  const std::string_view mode = attributes.String("mode");
  Taps taps = {{static_cast<int64_t>(std::nearbyint(at)), 1}};
  if (mode == "linear") taps = TapsAround(at, 1, LinearWeight);
  if (mode == "cubic") taps = TapsAround(at, 2, [](double d) { return CubicWeight(d, -0.75); });

  const std::string_view padding = attributes.String("padding_mode");
  for (Tap& tap : taps) {
    if (padding == "border") tap.index = std::clamp<int64_t>(tap.index, 0, extent - 1);
    if (padding == "reflection") tap.index = Reflect(tap.index, extent, !corners);
  }
  return taps;
}

void GridSample(const Call& call) {
  const Arg x = call.input(0);
  const Arg y = call.output();
  const int axes = x.rank() - 2;
  const int64_t channels = x.dim(1);
  const int64_t plane = CountFrom(x, 2);
  const int64_t points = CountFrom(y, 2);
  const bool nearest = call.attributes().String("mode") == "nearest";
  const Floats grid = ReadFloats(call.input(1));
  const Floats image = nearest ? Floats() : ReadFloats(x);
  Floats values(nearest ? 0 : y.count());
  Ints offsets(nearest ? y.count() : 0, kFill);
  Pacer pacer(call);
  for (int64_t point = 0; point < x.dim(0) * points; ++point) {
    Taps taps = {{0, 1}};
    for (int axis = 0; axis < axes; ++axis) {
      const double normalized = grid[(point + 1) * axes - 1 - axis];  // The last axis comes first.
      taps =
          Extend(taps, GridTaps(call.attributes(), normalized, x.dim(2 + axis)), x.dim(2 + axis));
    }
    for (int64_t c = 0; c < channels && !taps.empty(); ++c) {
      pacer.Count(std::ssize(taps));
      const int64_t channel = point / points * channels + c;
      const int64_t target = channel * points + point % points;
      if (nearest) {
        offsets[target] = channel * plane + taps[0].index;
      } else {
        values[target] = WeightedSum(image, taps, channel * plane);
      }
    }
  }
  nearest ? CopyByOffsets(x, offsets, y) : Write(y, values);
}

void AffineGrid(const Call& call) {
  const Arg y = call.output();
  const int64_t axes = y.dim(-1);
  const Dims image = y.dims().subspan(1, axes);
  const int64_t points = ElementCount(image);
  const bool corners = call.attributes().Int("align_corners") != 0;
  const Floats theta = ReadFloats(call.input(0));
  Floats grid(y.count());
  for (int64_t point = 0; point < y.dim(0) * points; ++point) {
    const Ints place = Coordinates(point % points, image);
    for (int64_t row = 0; row < axes; ++row) {
      const double* const weights = &theta[(point / points * axes + row) * (axes + 1)];
      double sum = weights[axes];
      for (int64_t axis = 0; axis < axes; ++axis) {
        const auto i = static_cast<double>(place[axis]);
        const auto size = static_cast<double>(image[axis]);
        const double unit = corners ? i / std::max(size - 1, 1.0) : (i + 0.5) / size;
        sum += weights[axes - 1 - axis] * (2 * unit - 1);
      }
      grid[point * axes + row] = sum;
    }
  }
  Write(y, grid);
}

void DeformConv(const Call& call) {
  const Arg x = call.input(0);
  const Arg w = call.input(1);
  const Arg y = call.output();
  const Dims image_dims = x.dims().subspan(2);
  const Window window(call.attributes(), image_dims, y.dims().subspan(2), w.dims().subspan(2));
  const int64_t axes = std::ssize(image_dims);
  const int64_t offset_groups = call.attributes().Int("offset_group");
  const int64_t channels = x.dim(1) / offset_groups;
  const int64_t plane = ElementCount(image_dims);
  const Floats image = ReadFloats(x);
  const Floats shifts = ReadFloats(call.input(2));
  const Floats mask = ReadFloats(call.input(4));

  Floats columns(CountBefore(x, 2) * window.size() * window.count());
  // A row is one tap of one offset group of one image.
  for (int64_t row = 0; row < x.dim(0) * offset_groups * window.size(); ++row) {
    const int64_t tap = row % window.size();
    for (int64_t position = 0; position < window.count(); ++position) {
      const Ints place = window.Place(position, tap);
      Taps taps = {{0, mask.empty() ? 1 : mask[row * window.count() + position]}};
      for (int64_t axis = 0; axis < axes; ++axis) {
        const double at = static_cast<double>(place[axis]) +
                          shifts[(row * axes + axis) * window.count() + position];
        taps = Extend(taps, TapsAround(at, 1, LinearWeight), image_dims[axis]);
      }
      for (int64_t c = 0; c < channels; ++c) {
        const int64_t channel = row / window.size() * channels + c;
        columns[(channel * window.size() + tap) * window.count() + position] =
            WeightedSum(image, taps, channel * plane);
      }
    }
  }
  const int64_t groups = call.attributes().Int("group");
  const int64_t depth = CountFrom(w, 1);
  Floats values = MatrixProduct(call, ReadFloats(w), Ints{groups, w.dim(0) / groups, depth},
                                columns, Ints{x.dim(0), groups, depth, window.count()});
  AddBias(values, y.dims(), call.input(3));
  Write(y, values);
}

// Calls `pool(roi, row, column)` for each bin, and what that returns for each channel's offset.
template <typename Pool>
void PoolRegions(const Call& call, const Ints& batches, const Pool& pool) {
  const Arg x = call.input(0);
  const Arg y = call.output();
  const int64_t bins = CountFrom(y, 2);
  Floats values(y.count());
  for (int64_t roi = 0; roi < y.dim(0); ++roi) {
    const int64_t batch = CheckedOffset(batches[roi], x.dim(0));
    for (int64_t bin = 0; bin < bins; ++bin) {
      const auto reduce = pool(roi, bin / y.dim(3), bin % y.dim(3));
      for (int64_t c = 0; c < x.dim(1); ++c) {
        values[(roi * x.dim(1) + c) * bins + bin] =
            reduce((batch * x.dim(1) + c) * CountFrom(x, 2));
      }
    }
  }
  Write(y, values);
}

// The taps of each sample that RoiAlign takes along one axis of one bin.
Vector<Taps> BinSamples(const Call& call, const Floats& rois, int64_t roi, int axis, int64_t bin) {
  constexpr double kMostSamples = 4096;
  const AttributeView attributes = call.attributes();
  const bool half_pixel = attributes.String("coordinate_transformation_mode") == "half_pixel";
  const double scale = attributes.Float("spatial_scale");
  const double* const ends = &rois[roi * 4 + 3 - axis];
  const double start = ends[0] * scale - (half_pixel ? 0.5 : 0);
  const double length = (ends[2] - ends[0]) * scale;
  const double width =
      (half_pixel ? length : Max(length, 1.0)) / static_cast<double>(call.output().dim(axis));
  const auto ratio = static_cast<double>(attributes.Int("sampling_ratio"));
  const double count = ratio > 0 ? ratio : Max(std::ceil(width), 0.0);
  if (!(count <= kMostSamples)) Invalid("a region needs more than 4096 samples across one bin");

  const int64_t extent = call.input(0).dim(axis);
  const auto last = static_cast<double>(extent - 1);
  Vector<Taps> samples(static_cast<size_t>(count));
  for (size_t i = 0; i < samples.size(); ++i) {
    const double at =
        start + (static_cast<double>(bin) + (static_cast<double>(i) + 0.5) / count) * width;
    if (!(at >= -1 && at <= last + 1)) continue;
    const double inside = std::clamp(at, 0.0, last);
    const auto low = static_cast<int64_t>(inside);
    const double fraction = inside - std::floor(inside);
    samples[i] = {{low, 1 - fraction}, {std::min(low + 1, extent - 1), fraction}};
  }
  return samples;
}

// "max" takes the largest weighted term and not the largest sample, as ONNX's own cases do.
void RoiAlign(const Call& call) {
  const Floats image = ReadFloats(call.input(0));
  const Floats rois = ReadFloats(call.input(1));
  const bool average = call.attributes().String("mode") == "avg";
  Pacer pacer(call);
  PoolRegions(call, ReadInts(call.input(2)), [&](int64_t roi, int64_t row, int64_t column) {
    const Vector<Taps> across = BinSamples(call, rois, roi, 3, column);
    Taps taps;
    double samples = 0;
    bool all_inside = true;
    pacer.Count(std::ssize(across));
    for (const Taps& vertical : BinSamples(call, rois, roi, 2, row)) {
      pacer.Count(1 + std::ssize(across));
      for (const Taps& horizontal : across) {
        const Taps sample = Extend(vertical, horizontal, call.input(0).dim(3));
        taps.insert(taps.end(), sample.begin(), sample.end());
        all_inside = all_inside && !sample.empty();
        ++samples;
      }
    }
    return [&, taps = std::move(taps), samples, all_inside](int64_t start) {
      pacer.Count(std::ssize(taps));
      if (average) return WeightedSum(image, taps, start) / std::max(samples, 1.0);
      double largest = all_inside && samples > 0 ? -kInfinity : 0;
      for (const Tap& tap : taps) largest = Max(largest, tap.weight * image[start + tap.index]);
      return largest;
    };
  });
}

void MaxRoiPool(const Call& call) {
  const Arg x = call.input(0);
  const Floats image = ReadFloats(x);
  const Floats rois = ReadFloats(call.input(1));
  const double scale = call.attributes().Float("spatial_scale");
  const auto whole = [](double value) { return static_cast<int64_t>(Bounded(value)); };
  // The first element of a bin along one axis, and the one past its last.
  const auto range = [&](int64_t roi, int axis, Exact bin) {
    const int64_t first = whole(std::round(rois[roi * 5 + 4 - axis] * scale));
    const int64_t last = whole(std::round(rois[roi * 5 + 6 - axis] * scale));
    const int64_t length = std::max<int64_t>(last - first + 1, 1);
    const int64_t bins = call.output().dim(axis);
    const auto place = [&](Exact offset) {
      return static_cast<int64_t>(std::clamp<Exact>(first + offset, 0, x.dim(axis)));
    };
    return std::array{place(bin * length / bins), place(((bin + 1) * length + bins - 1) / bins)};
  };
  Ints batches(call.output().dim(0));
  for (size_t roi = 0; roi < batches.size(); ++roi) batches[roi] = whole(rois[roi * 5]);
  Pacer pacer(call);
  PoolRegions(call, batches, [&](int64_t roi, int64_t row, int64_t column) {
    return [&, rows = range(roi, 2, row), columns = range(roi, 3, column)](int64_t start) {
      double largest = rows[0] < rows[1] && columns[0] < columns[1] ? -kInfinity : 0;
      for (int64_t i = rows[0]; i < rows[1]; ++i) {
        pacer.Count(x.dim(3));
        for (int64_t j = columns[0]; j < columns[1]; ++j) {
          largest = Max(largest, image[start + i * x.dim(3) + j]);
        }
      }
      return largest;
    };
  });
}

constexpr Kernel kKernels[] = {
    {"AffineGrid", kFloats, AffineGrid},    {"DeformConv", kFloats, DeformConv},
    {"GridSample", kAllDTypes, GridSample}, {"MaxRoiPool", kFloats, MaxRoiPool},
    {"RoiAlign", kFloats, RoiAlign},
};

}  // namespace

Family SamplingKernels() { return kKernels; }

}  // namespace tenon::reference
