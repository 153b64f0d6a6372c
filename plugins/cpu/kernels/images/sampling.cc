// Ops that read images at places that the data gives: GridSample, RoiAlign and MaxRoiPool. They
// work channels-last, so that the taps of a place are found once for all channels.

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "plugins/cpu/kernels/dtypes.h"
#include "plugins/cpu/kernels/layout.h"
#include "plugins/reference/arithmetic.h"
#include "plugins/reference/interpolation.h"

namespace tenon::cpu {
namespace {

constexpr size_t kMostGridAxes = 3;
constexpr size_t kMostGridTaps = 64;  // Cubic, along each of those.

// Gives each pair of a tap of `outer` and one of `inner`.
size_t Cross(std::span<const Tap> outer, std::span<const Tap> inner, Tap* product) {
  for (const Tap& a : outer) {
    for (const Tap& b : inner) *product++ = {a.offset + b.offset, a.weight * b.weight};
  }
  return outer.size() * inner.size();
}

size_t ImageAt(int64_t index, int64_t images) {
  if (index < 0 || index >= images) RefuseIndex(index, images);
  return Size(index);
}

// What the three ops share. `x` and `y` are channels-last.
struct Images {
  const sdk::Call& call;
  const float* x;
  float* y;
  size_t channels;
  size_t image_floats;
};

class GridSampler {
 public:
  explicit GridSampler(AttributeView attributes)
      : corners_(attributes.Int("align_corners") != 0),
        radius_(attributes.String("mode") == "cubic"    ? 2
                : attributes.String("mode") == "linear" ? 1
                                                        : 0),
        clamps_(attributes.String("padding_mode") == "border"),
        reflects_(attributes.String("padding_mode") == "reflection") {}

  void Run(const Images& images) const {
    const sdk::Dims extents = images.call.input(0).dims().subspan(2);
    const size_t points = Size(ElementCount(images.call.output().dims().subspan(2)));
    const size_t total = Size(images.call.input(0).dim(0)) * points;
    WorkersOf(images.call)
        .Split(total, 4 * images.channels + 32, [&](size_t point, size_t end, size_t) {
          const float* grid = images.call.input(1).data<const float>() + point * extents.size();
          const auto mix = MachineOf(images.call).pixels.mix;
          std::array<std::array<Tap, kMostGridTaps>, 2> taps;
          for (; point < end; ++point) {
            taps[0][0] = {point / points * images.image_floats, 1};
            size_t count = 1;
            // The grid has the last axis first.
            for (size_t i = 0, step = images.channels; i < extents.size(); ++i) {
              const int64_t extent = extents[extents.size() - 1 - i];
              std::array<Tap, 4> along;
              const size_t found = FindTaps(*grid++, extent, step, along.data());
              count =
                  Cross({along.data(), found}, {taps[i % 2].data(), count}, taps[1 - i % 2].data());
              step *= Size(extent);
            }
            mix(images.x, {taps[extents.size() % 2].data(), count}, images.channels,
                images.y + point * images.channels);
          }
        });
  }

 private:
  // Along one axis, on which the image spans -1 to 1.
  size_t FindTaps(double normalized, int64_t extent, size_t step, Tap* taps) const {
    const auto size = static_cast<double>(extent);
    double at = corners_ ? (normalized + 1) / 2 * (size - 1) : ((normalized + 1) * size - 1) / 2;
    if (!(std::abs(at) < 0x1p52)) at = reference::Bounded(at);
    auto below = static_cast<int64_t>(radius_ == 0 ? std::nearbyint(at) : at);
    if (radius_ > 0 && static_cast<double>(below) > at) --below;
    size_t count = 0;
    for (int64_t i = below - (radius_ == 2 ? 1 : 0); i <= below + radius_; ++i) {
      const double distance = std::abs(static_cast<double>(i) - at);
      const double weight = radius_ == 0   ? 1
                            : radius_ == 1 ? 1 - distance
                                           : reference::CubicWeight(distance, -0.75);
      int64_t index = i;
      if (i < 0 || i >= extent) {
        if (extent == 0 || (!clamps_ && !reflects_)) continue;
        index = clamps_ ? std::clamp<int64_t>(i, 0, extent - 1)
                        : reference::Reflect(i, extent, !corners_);
      }
      if (weight != 0) taps[count++] = {Size(index) * step, static_cast<float>(weight)};
    }
    return count;
  }

  bool corners_;
  int radius_;
  bool clamps_;
  bool reflects_;
};

// Calls `pool(region, row, column, result, part)` for each bin of each region.
template <typename Pool>
void ForBins(const Images& images, const Pool& pool) {
  const sdk::Arg y = images.call.output();
  const size_t bins = Size(y.dim(2) * y.dim(3));
  WorkersOf(images.call)
      .Split(Size(y.dim(0)) * bins, 16 * images.channels, [&](size_t at, size_t end, size_t part) {
        for (; at < end; ++at)
          pool(at / bins, Signed(at % bins) / y.dim(3), Signed(at % bins) % y.dim(3),
               images.y + at * images.channels, part);
      });
}

class RegionAligner {
 public:
  // The taps of a bin along either axis, and those of one row of it.
  static size_t TapsOfThread(sdk::Dims image) { return Size(image[2] + 2 * image[3]) + 6; }

  explicit RegionAligner(AttributeView attributes)
      : half_pixel_(attributes.String("coordinate_transformation_mode") == "half_pixel"),
        scale_(attributes.Float("spatial_scale")),
        ratio_(static_cast<double>(attributes.Int("sampling_ratio"))) {}

  void Run(const Images& images, std::byte* scratch, size_t own_bytes) const {
    const sdk::Call& call = images.call;
    const sdk::Dims dims = call.input(0).dims();
    const Indices batches(call.input(2));
    for (size_t region = 0; region < Size(call.output().dim(0)); ++region) {
      ImageAt(batches[region], dims[0]);
      for (const int axis : {2, 3}) {
        if (!(BinsOf(call, region, axis).samples <= 4096))
          sdk::Invalid("a region needs more than 4096 samples across one bin");
      }
    }
    const Machine& machine = MachineOf(call);
    ForBins(images, [&](size_t region, int64_t row, int64_t column, float* y, size_t part) {
      auto* const rows = reinterpret_cast<Tap*>(scratch + part * own_bytes);
      auto* const partial = reinterpret_cast<float*>(rows + TapsOfThread(dims));
      const size_t height =
          FindTaps(BinsOf(call, region, 2), row, dims[2], Size(dims[3]) * images.channels, rows);
      Tap* const columns = rows + height;
      const size_t width =
          FindTaps(BinsOf(call, region, 3), column, dims[3], images.channels, columns);
      const float* x = images.x + Size(batches[region]) * images.image_floats;
      // As many rows at a time as there is room for.
      const size_t band = (Size(dims[3]) + 2) / std::max<size_t>(width, 1);
      for (size_t first = 0; first == 0 || first < height; first += band) {
        Tap* const taps = columns + width;
        const size_t count =
            Cross({rows + first, std::min(band, height - first)}, {columns, width}, taps);
        machine.pixels.mix(x, {taps, count}, images.channels, first == 0 ? y : partial);
        if (first > 0) machine.binary(Binary::kAdd)(y, partial, y, images.channels);
      }
    });
  }

 private:
  // Of a region, along one axis.
  struct Bins {
    double start;
    double width;
    double samples;
  };

  Bins BinsOf(const sdk::Call& call, size_t region, int axis) const {
    const float* ends = call.input(1).data<const float>() + region * 4 + 3 - axis;
    const double length = (double{ends[2]} - double{ends[0]}) * scale_;
    const double width =
        (half_pixel_ ? length : Larger(length, 1.0)) / static_cast<double>(call.output().dim(axis));
    return {double{ends[0]} * scale_ - (half_pixel_ ? 0.5 : 0), width,
            ratio_ > 0 ? ratio_ : Larger(std::ceil(width), 0.0)};
  }

  // The samples are in order, so those that read one element are merged, and no element is listed
  // twice.
  static size_t FindTaps(const Bins& bins, int64_t bin, int64_t extent, size_t step, Tap* taps) {
    const auto last = static_cast<double>(extent - 1);
    size_t count = 0;
    const auto add = [&](int64_t index, double weight) {
      Tap* const end = taps + count;
      Tap* tap = std::ranges::find(end - std::min<size_t>(count, 3), end, Size(index) * step,
                                   &Tap::offset);
      if (tap == end) taps[count++] = {Size(index) * step, 0};
      tap->weight += static_cast<float>(weight / bins.samples);
    };
    for (int i = 0; i < bins.samples && extent > 0; ++i) {
      const double place = (i + 0.5) / bins.samples;
      const double at =
          bins.start +
          (static_cast<double>(bin) + (bins.width < 0 ? 1 - place : place)) * bins.width;
      if (!(at >= -1 && at <= last + 1)) continue;
      const double inside = std::clamp(at, 0.0, last);
      const auto low = static_cast<int64_t>(inside);
      add(low, 1 - (inside - static_cast<double>(low)));
      add(std::min(low + 1, extent - 1), inside - static_cast<double>(low));
    }
    return count;
  }

  bool half_pixel_;
  double scale_;
  double ratio_;
};

void PoolRegions(const Images& images, double scale) {
  const sdk::Call& call = images.call;
  const sdk::Arg x = call.input(0);
  const auto* regions = call.input(1).data<const float>();
  const auto whole = [](double value) { return static_cast<int64_t>(reference::Bounded(value)); };
  for (int64_t region = 0; region < call.output().dim(0); ++region)
    ImageAt(whole(regions[region * 5]), x.dim(0));
  // The first element of a bin along one axis, and how many it has.
  const auto range = [&](size_t region, int axis, reference::Exact bin) {
    const float* ends = regions + region * 5 + 4 - axis;
    const int64_t first = whole(std::round(double{ends[0]} * scale));
    const int64_t length =
        std::max<int64_t>(whole(std::round(double{ends[2]} * scale)) - first + 1, 1);
    const int64_t bins = call.output().dim(axis);
    const auto place = [&](reference::Exact offset) {
      return static_cast<size_t>(std::clamp<reference::Exact>(first + offset, 0, x.dim(axis)));
    };
    const size_t begin = place(bin * length / bins);
    return std::pair(begin, place(((bin + 1) * length + bins - 1) / bins) - begin);
  };
  ForBins(images, [&](size_t region, int64_t row, int64_t column, float* y, size_t) {
    const auto [top, rows] = range(region, 2, row);
    const auto [left, columns] = range(region, 3, column);
    if (rows == 0 || columns == 0) return void(std::fill_n(y, images.channels, 0.0F));
    const size_t line = Size(x.dim(3)) * images.channels;
    const float* image = images.x + Size(whole(regions[region * 5])) * images.image_floats;
    MachineOf(call).pixels.max({.x = image + top * line + left * images.channels,
                                .rows = rows,
                                .columns = columns,
                                .row_step = line,
                                .column_step = images.channels,
                                .channels = images.channels,
                                .y = y});
  });
}

void AcceptPlanarGrid(const sdk::Node& node) {
  if (node.output().rank() != 4) sdk::Decline("its grid is not known to be a plane");
}

void AffineGrid(const sdk::Call& call) {
  const sdk::Arg y = call.output();
  const bool corners = call.attributes().Int("align_corners") != 0;
  // The first coordinate of an axis, on which the image spans -1 to 1, and the step to the next.
  const auto spacing = [&](int axis) {
    const auto size = static_cast<double>(y.dim(axis));
    return corners ? std::pair(-1.0, 2 / std::max(size - 1, 1.0))
                   : std::pair(1 / size - 1, 2 / size);
  };
  const auto [top, down] = spacing(1);
  const auto [left, across] = spacing(2);
  auto* grid = y.data<float>();
  for (int64_t line = 0, width = y.dim(2); line < y.dim(0) * y.dim(1); ++line, grid += 2 * width) {
    std::array<double, 6> theta;
    std::copy_n(call.input(0).data<const float>() + line / y.dim(1) * 6, 6, theta.begin());
    const double row = top + down * static_cast<double>(line % y.dim(1));
    for (int64_t i = 0; i < width; ++i) {
      const double column = left + across * static_cast<double>(i);
      grid[2 * i] = static_cast<float>(theta[0] * column + (theta[1] * row + theta[2]));
      grid[2 * i + 1] = static_cast<float>(theta[3] * column + (theta[4] * row + theta[5]));
    }
  }
}

class SamplingKernel {
 public:
  struct Plan {
    ImageAdapter images;
    size_t own_at = 0;
    size_t own_bytes = 0;
  };

  explicit SamplingKernel(sdk::Creating& creating)
      : op_(PrincipalOf(creating.node()).op()),
        attributes_(PrincipalOf(creating.node()).attributes()) {}

  Plan Prepare(sdk::Preparing& preparing) const {
    StateOutputBytes(preparing);
    ScratchPlan scratch;
    Plan plan{{preparing.node(), scratch}};
    if (const sdk::Dims dims = preparing.input(0).dims(); op_ == "RoiAlign") {
      plan.own_bytes = RoundUp(
          RegionAligner::TapsOfThread(dims) * sizeof(Tap) + Size(dims[1]) * sizeof(float), 64);
      plan.own_at = scratch.Reserve(preparing.threads() * plan.own_bytes);
    }
    preparing.SetScratch(scratch.bytes());
    return plan;
  }

  void Launch(const sdk::Call& call, const Plan& plan) const {
    const sdk::Dims dims = call.input(0).dims();
    const Images images{call, static_cast<const float*>(plan.images.Input(call)),
                        plan.images.Output(call), Size(dims[1]),
                        Size(ElementCount(dims.subspan(1)))};
    if (op_ == "GridSample") {
      GridSampler(attributes_.view()).Run(images);
    } else if (op_ == "RoiAlign") {
      RegionAligner(attributes_.view())
          .Run(images, call.scratch().data<std::byte>() + plan.own_at * sizeof(float),
               plan.own_bytes);
    } else {
      PoolRegions(images, attributes_.view().Float("spatial_scale"));
    }
    plan.images.Finish(call);
  }

 private:
  std::string op_;
  Attributes attributes_;
};

}  // namespace

const char* ObjectToSampling(const sdk::Node& node) {
  const int rank = node.input(0).rank();
  const bool tuned = node.op() == "GridSample" ? rank >= 3 && Size(rank - 2) <= kMostGridAxes
                     : node.op() == "RoiAlign" ? node.attributes().String("mode") == "avg"
                                               : node.op() == "MaxRoiPool";
  return tuned && node.input(0).dtype() == TN_F32 && node.input(1).dtype() == TN_F32
             ? nullptr
             : "its dtypes, its rank or its mode are not tuned for";
}

void AddSamplingKernels(sdk::Registry& registry) {
  for (const char* op : {"GridSample", "RoiAlign", "MaxRoiPool"})
    registry.Claim<SamplingKernel>(op, kF32Only, nullptr, AcceptUnless<ObjectToSampling>);
  registry.Claim("AffineGrid", kF32Only, AffineGrid, AcceptPlanarGrid);
  registry.PrivateOp<SamplingKernel>(kSampleOp);
}

}  // namespace tenon::cpu
