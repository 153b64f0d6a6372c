// Where the elements of a dense row-major tensor lie. Offsets count elements.
#ifndef TENON_PLUGINS_REFERENCE_INDEXING_H_
#define TENON_PLUGINS_REFERENCE_INDEXING_H_

#include <cstdint>
#include <vector>

#include "plugins/reference/values.h"

namespace tenon::reference {

inline Ints ToInts(Dims dims) { return {dims.begin(), dims.end()}; }
inline int64_t Axis(int64_t axis, int64_t rank) { return axis < 0 ? axis + rank : axis; }
// The attribute "axis", counted from the front of `of`.
inline int64_t AxisOf(const Call& call, Arg of) {
  return Axis(call.attributes().Int("axis"), of.rank());
}
inline int64_t CountBefore(Arg arg, int64_t axis) { return ElementCount(arg.dims().first(axis)); }
inline int64_t CountFrom(Arg arg, int64_t axis) { return ElementCount(arg.dims().subspan(axis)); }

// These give an index from the data, and refuse one that is out of range. Only the second lets a
// negative one count from the end.
int64_t CheckedOffset(int64_t index, int64_t extent);
int64_t CheckedIndex(int64_t index, int64_t extent);
// An axis that the host could not check, counted from the front.
int64_t CheckedAxis(int64_t axis, int64_t rank);
// Refuses a length from the data that is negative or above `limit`.
void CheckLength(int64_t length, int64_t limit);

// first, first + step, ...
Ints Progression(int64_t count, int64_t step = 1, int64_t first = 0);
// `axes` counted from the front, or the first `count` axes if there are none.
Ints AxesOr(Dims axes, int64_t rank, int64_t count);

Ints Strides(Dims dims);
// The coordinates of the element at `offset`.
Ints Coordinates(int64_t offset, Dims dims);
// The sum of coordinate times stride, for each position in `dims` in row-major order.
Ints Offsets(Dims dims, Dims strides);
// For each element of `to`, the offset of the element of `from` that is broadcast there.
Ints BroadcastOffsets(Dims from, Dims to);

template <typename T>
Vector<T> Pick(const Vector<T>& values, const Ints& offsets, int64_t start = 0) {
  Vector<T> picked(offsets.size());
  for (size_t i = 0; i < offsets.size(); ++i) picked[i] = values[start + offsets[i]];
  return picked;
}

template <typename T>
Vector<T> ReadBroadcast(Arg from, Dims to) {
  if (from.count() == ElementCount(to)) return Read<T>(from);
  return Pick(Read<T>(from), BroadcastOffsets(from.dims(), to));
}

// A tensor's elements, grouped so that those of one group differ only along some axes. Groups, and
// the members of each, are in row-major order.
class Groups {
 public:
  Groups(Dims dims, const Ints& axes);

  int64_t count() const { return std::ssize(starts_); }
  int64_t size() const { return std::ssize(members_); }
  int64_t Offset(int64_t group, int64_t member) const { return starts_[group] + members_[member]; }

  template <typename T>
  Vector<T> Get(const Vector<T>& tensor, int64_t group) const {
    return Pick(tensor, members_, starts_[group]);
  }
  template <typename T>
  void Set(Vector<T>& tensor, int64_t group, const Vector<T>& values) const {
    for (int64_t i = 0; i < size(); ++i) tensor[Offset(group, i)] = values[i];
  }

 private:
  Ints starts_;
  Ints members_;
};

// Sees `values` as having `dims`, and lets `change` rewrite each group along `axes`.
template <typename Change>
Floats ChangeGroups(Floats values, Dims dims, const Ints& axes, const Change& change) {
  const Groups groups(dims, axes);
  for (int64_t i = 0; i < groups.count(); ++i) {
    Floats group = groups.Get(values, i);
    change(group);
    groups.Set(values, i, group);
  }
  return values;
}

// The axes from `first` to the last.
inline Ints AxesFrom(int64_t first, Arg of) { return Progression(of.rank() - first, 1, first); }

}  // namespace tenon::reference

#endif  // TENON_PLUGINS_REFERENCE_INDEXING_H_
