// Ops that reduce each window of an image. The global ones are among the reductions.
#include <algorithm>

#include "plugins/reference/arithmetic.h"
#include "plugins/reference/copying.h"
#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"
#include "plugins/reference/pacer.h"
#include "plugins/reference/window.h"

namespace tenon::reference {
namespace {

// The elements under one position of the window, in one channel.
struct Patch {
  int64_t output;       // The offset of its result.
  int64_t start;        // The offset of its channel.
  Ints offsets;         // From `start`.
  Floats values;        // One for each offset.
  int64_t padded_size;  // With the taps that lie in the padding.
};

template <typename Reduce>
void Pool(const Call& call, const Reduce& reduce) {
  const Arg x = call.input(0);
  const Window window(call.attributes(), x.dims().subspan(2), call.output().dims().subspan(2),
                      call.attributes().Ints("kernel_shape"));
  const int64_t channels = CountBefore(x, 2);
  const int64_t plane = CountFrom(x, 2);
  const Floats image = ReadFloats(x);
  Floats y(call.output().count());
  Pacer pacer(call);
  for (int64_t position = 0; position < window.count(); ++position) {
    Patch patch{};
    for (int64_t tap = 0; tap < window.size(); ++tap) {
      pacer.Count(1);
      const int64_t offset = window.Offset(position, tap);
      if (offset >= 0) patch.offsets.push_back(offset);
      if (offset != Window::kPastPadding) ++patch.padded_size;
    }
    for (int64_t channel = 0; channel < channels; ++channel) {
      patch.output = channel * window.count() + position;
      patch.start = channel * plane;
      patch.values = Pick(image, patch.offsets, patch.start);
      y[patch.output] = reduce(patch);
      pacer.Count(std::ssize(patch.values));
    }
  }
  Write(call.output(), y);
}

void AveragePool(const Call& call) {
  const bool with_padding = call.attributes().Int("count_include_pad") != 0;
  Pool(call, [&](const Patch& patch) {
    const int64_t count = with_padding ? patch.padded_size : std::ssize(patch.values);
    return Sum(patch.values) / static_cast<double>(count);
  });
}

void LpPool(const Call& call) {
  const auto p = static_cast<double>(call.attributes().Int("p"));
  Pool(call, [p](const Patch& patch) { return LpNorm(patch.values, p); });
}

int64_t ToColumnMajor(int64_t offset, Dims dims) {
  const Ints coordinates = Coordinates(offset, dims);
  int64_t result = 0;
  for (size_t axis = dims.size(); axis-- > 0;) result = result * dims[axis] + coordinates[axis];
  return result;
}

void MaxPool(const Call& call) {
  const Arg x = call.input(0);
  const bool column_major = call.attributes().Int("storage_order") != 0;
  Ints indices(call.output().count(), -1);
  Pool(call, [&](const Patch& patch) {
    if (patch.values.empty()) {
      return IsFloat(x) ? -kInfinity : static_cast<double>(Lowest(x.dtype()));
    }
    const auto best =
        std::max_element(patch.values.begin(), patch.values.end(), SortsBefore<double>);
    const int64_t offset = patch.offsets[best - patch.values.begin()];
    indices[patch.output] =
        patch.start + (column_major ? ToColumnMajor(offset, x.dims().subspan(2)) : offset);
    return *best;
  });
  Write(call.output(1), indices);
}

// The indices count in the shape that the attributes give. `output_shape` only pads its end.
void MaxUnpool(const Call& call) {
  const Arg x = call.input(0);
  const Arg y = call.output();
  const Ints indices = ReadInts(call.input(1));
  Ints sources(y.count(), kFill);
  for (int64_t i = 0; i < std::ssize(indices); ++i)
    sources[CheckedOffset(indices[i], y.count())] = i;
  CopyByOffsets(x, sources, y);
}

constexpr Kernel kKernels[] = {
    {"AveragePool", kFloats, AveragePool},
    {"LpPool", kFloats, LpPool},
    {"MaxPool", kFloats | DTypes(TN_I8, TN_U8), MaxPool},
    {"MaxUnpool", kFloats, MaxUnpool, 2},
};

}  // namespace

Family PoolingKernels() { return kKernels; }

}  // namespace tenon::reference
