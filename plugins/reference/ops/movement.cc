// Ops that rearrange elements in a way that the shapes and attributes decide.
#include <algorithm>
#include <string_view>
#include <utility>

#include "plugins/reference/arithmetic.h"
#include "plugins/reference/copying.h"
#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"

namespace tenon::reference {
namespace {

// Sees the input as having `dims`, and transposes that.
void Permute(const Call& call, Dims dims, Dims order) {
  const Ints strides = Strides(dims);
  std::vector<Ints> axes(order.size());
  for (size_t i = 0; i < order.size(); ++i)
    axes[i] = Progression(dims[order[i]], strides[order[i]]);
  CopyByAxes(call.input(0), axes, call.output());
}

void Transpose(const Call& call) {
  const Arg x = call.input(0);
  const Dims perm = call.attributes().Ints("perm");
  Permute(call, x.dims(), perm.empty() ? Progression(x.rank(), -1, x.rank() - 1) : ToInts(perm));
}

void DepthToSpace(const Call& call) {
  const Arg x = call.input(0);
  const int64_t block = call.attributes().Int("blocksize");
  const int64_t depth = call.output().dim(1);
  if (call.attributes().String("mode") == "CRD") {
    Permute(call, Ints{x.dim(0), depth, block, block, x.dim(2), x.dim(3)}, Ints{0, 1, 4, 2, 5, 3});
  } else {
    Permute(call, Ints{x.dim(0), block, block, depth, x.dim(2), x.dim(3)}, Ints{0, 3, 4, 1, 5, 2});
  }
}

void SpaceToDepth(const Call& call) {
  const Arg y = call.output();
  const int64_t block = call.attributes().Int("blocksize");
  Permute(call, Ints{y.dim(0), call.input(0).dim(1), y.dim(2), block, y.dim(3), block},
          Ints{0, 3, 5, 1, 2, 4});
}

// Expand and Tile: along each axis the input repeats until it fills the output.
void Repeat(const Call& call) {
  const Arg x = call.input(0);
  const Arg y = call.output();
  const Ints strides = Strides(x.dims());
  std::vector<Ints> axes(y.rank());
  for (int axis = 0; axis < y.rank(); ++axis) {
    axes[axis].resize(y.dim(axis));
    const int source = axis - (y.rank() - x.rank());
    for (int64_t i = 0; source >= 0 && i < y.dim(axis); ++i) {
      axes[axis][i] = i % x.dim(source) * strides[source];
    }
  }
  CopyByAxes(x, axes, y);
}

void Concat(const Call& call) {
  std::vector<Arg> parts(call.num_inputs());
  for (size_t i = 0; i < parts.size(); ++i) parts[i] = call.input(i);
  Concatenate(parts, AxisOf(call, call.output()), call.output());
}

void Split(const Call& call) {
  const Arg x = call.input(0);
  const int64_t axis = AxisOf(call, x);
  // An output may be left out, so the lengths cannot be read from the outputs.
  const Ints lengths = ReadInts(call.input(1));
  const int64_t parts = call.attributes().Int("num_outputs", call.num_outputs());
  int64_t first = 0;
  for (size_t i = 0; i < call.num_outputs(); ++i) {
    const int64_t length = lengths.empty()
                               ? std::min((x.dim(axis) + parts - 1) / parts, x.dim(axis) - first)
                               : lengths[i];
    Take(x, axis, Progression(length, 1, first), call.output(i));
    first += length;
  }
}

void Slice(const Call& call) {
  const Arg x = call.input(0);
  const Ints starts = ReadInts(call.input(1));
  const Ints axes = AxesOr(ReadInts(call.input(3)), x.rank(), std::ssize(starts));
  const Ints steps = ReadInts(call.input(4));
  std::vector<Ints> coordinates = AllCoordinates(x);
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t extent = x.dim(axes[i]);
    // The output is not empty, so the start is an element whichever way the steps go.
    const int64_t start = std::clamp<int64_t>(Axis(starts[i], extent), 0, extent - 1);
    coordinates[axes[i]] =
        Progression(call.output().dim(axes[i]), steps.empty() ? 1 : steps[i], start);
  }
  CopyByCoordinates(x, std::move(coordinates), call.output());
}

// Negative pads crop first, and the other modes than "constant" extend what is left.
Ints PaddedCoordinates(int64_t extent, int64_t before, int64_t length, std::string_view mode) {
  const Exact first = Max<Exact>(-Exact{before}, 0);
  const Exact end = Min<Exact>(Exact{length} - before, extent);
  const auto kept = static_cast<int64_t>(Max<Exact>(end - first, 0));
  Ints coordinates(length);
  for (int64_t i = 0; i < length; ++i) {
    Exact at = Exact{i} - before - first;
    if (mode == "edge") {
      at = std::clamp<Exact>(at, 0, kept - 1);
    } else if (mode == "wrap") {
      at = FloorMod(at, kept);
    } else if (mode == "reflect") {
      at = Reflect(at, kept, false);
    }
    coordinates[i] = at >= 0 && at < kept ? static_cast<int64_t>(first + at) : kFill;
  }
  return coordinates;
}

void PadBy(const Call& call, const Ints& before, std::string_view mode, const void* fill) {
  const Arg x = call.input(0);
  std::vector<Ints> coordinates(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    coordinates[axis] = PaddedCoordinates(x.dim(axis), before[axis], call.output().dim(axis), mode);
  }
  CopyByCoordinates(x, std::move(coordinates), call.output(), fill);
}

void Pad(const Call& call) {
  const int rank = call.input(0).rank();
  const Ints pads = ReadInts(call.input(1));
  const Ints axes = AxesOr(ReadInts(call.input(3)), rank, std::ssize(pads) / 2);
  Ints before(rank);
  for (size_t i = 0; i < axes.size(); ++i) before[axes[i]] = pads[i];
  PadBy(call, before, call.attributes().String("mode"), call.input(2).data());
}

void CenterCropPad(const Call& call) {
  const Arg x = call.input(0);
  Ints before(x.rank());
  for (int axis = 0; axis < x.rank(); ++axis) {
    before[axis] = (call.output().dim(axis) - x.dim(axis)) / 2;
  }
  PadBy(call, before, "constant", nullptr);
}

void Trilu(const Call& call) {
  const Arg x = call.input(0);
  const int64_t k = IntOr(call.input(1), 0);
  const bool upper = call.attributes().Int("upper") != 0;
  Ints offsets(x.count());
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    const int64_t diagonal = i % x.dim(-1) - i / x.dim(-1) % x.dim(-2);
    offsets[i] = (upper ? diagonal >= k : diagonal <= k) ? i : kFill;
  }
  CopyByOffsets(x, offsets, call.output());
}

constexpr Kernel kKernels[] = {
    {"CenterCropPad", kAllDTypes, CenterCropPad},
    {"Concat", kAllDTypes, Concat},
    {"DepthToSpace", kAllDTypes, DepthToSpace},
    {"Expand", kAllDTypes, Repeat},
    {"Pad", kAllDTypes, Pad},
    {"Slice", kAllDTypes, Slice},
    {"SpaceToDepth", kAllDTypes, SpaceToDepth},
    {"Split", kAllDTypes, Split},
    {"Tile", kAllDTypes, Repeat},
    {"Transpose", kAllDTypes, Transpose},
    {"Trilu", kAllDTypes, Trilu},
};

}  // namespace

Family MovementKernels() { return kKernels; }

}  // namespace tenon::reference
