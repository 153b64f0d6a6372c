#include "plugins/reference/indexing.h"

#include <algorithm>
#include <string>

namespace tenon::reference {

int64_t CheckedOffset(int64_t index, int64_t extent) {
  if (index < 0 || index >= extent) {
    Invalid("index " + std::to_string(index) + " is out of range for a dimension of " +
            std::to_string(extent));
  }
  return index;
}

int64_t CheckedIndex(int64_t index, int64_t extent) {
  return index < 0 && index >= -extent ? index + extent : CheckedOffset(index, extent);
}

int64_t CheckedAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) {
    Invalid("axis " + std::to_string(axis) + " is out of range for rank " + std::to_string(rank));
  }
  return Axis(axis, rank);
}

void CheckLength(int64_t length, int64_t limit) {
  if (length < 0 || length > limit) {
    Invalid("length " + std::to_string(length) + " is out of range: it must be from 0 to " +
            std::to_string(limit));
  }
}

Ints Progression(int64_t count, int64_t step, int64_t first) {
  Ints terms(std::max<int64_t>(count, 0));
  for (int64_t i = 0; i < count; ++i) terms[i] = first + i * step;
  return terms;
}

Ints AxesOr(Dims axes, int64_t rank, int64_t count) {
  if (axes.empty()) return Progression(count);
  Ints result = ToInts(axes);
  for (int64_t& axis : result) axis = Axis(axis, rank);
  return result;
}

Ints Strides(Dims dims) {
  Ints strides(dims.size());
  if (ElementCount(dims) == 0) return strides;  // The other dimensions may then be huge.
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    strides[axis] = ElementCount(dims.subspan(axis + 1));
  }
  return strides;
}

Ints Coordinates(int64_t offset, Dims dims) {
  Ints coordinates(dims.size());
  for (size_t axis = dims.size(); axis-- > 0; offset /= dims[axis]) {
    coordinates[axis] = offset % dims[axis];
  }
  return coordinates;
}

Ints Offsets(Dims dims, Dims strides) {
  Ints offsets(ElementCount(dims));
  if (offsets.empty()) return offsets;
  // Each axis, from the last, repeats the block that the later ones made.
  int64_t block = 1;
  for (size_t axis = dims.size(); axis-- > 0; block *= dims[axis]) {
    for (int64_t i = block; i < block * dims[axis]; ++i) {
      offsets[i] = offsets[i - block] + strides[axis];
    }
  }
  return offsets;
}

Ints BroadcastOffsets(Dims from, Dims to) {
  const Ints from_strides = Strides(from);
  Ints strides(to.size());
  for (size_t back = 1; back <= std::min(from.size(), to.size()); ++back) {
    const size_t axis = from.size() - back;
    if (from[axis] != 1) strides[to.size() - back] = from_strides[axis];
  }
  return Offsets(to, strides);
}

Groups::Groups(Dims dims, const Ints& axes) {
  Ints across = ToInts(dims);
  Ints within(dims.size(), 1);
  for (const int64_t axis : axes) {
    across[axis] = 1;
    within[axis] = dims[axis];
  }
  const Ints strides = Strides(dims);
  starts_ = Offsets(across, strides);
  members_ = Offsets(within, strides);
}

}  // namespace tenon::reference
