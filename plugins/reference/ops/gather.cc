// Ops that move elements to or from places that the data names.
#include <string>
#include <string_view>
#include <utility>

#include "plugins/reference/arithmetic.h"
#include "plugins/reference/copying.h"
#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"

namespace tenon::reference {
namespace {

void Gather(const Call& call) {
  const Arg data = call.input(0);
  const int64_t axis = AxisOf(call, data);
  Ints indices = ReadInts(call.input(1));
  for (int64_t& index : indices) index = CheckedIndex(index, data.dim(axis));
  Take(data, axis, indices, call.output());
}

// The offset in the data that each index of GatherElements or ScatterElements names.
Ints ElementOffsets(const Call& call) {
  const Arg data = call.input(0);
  const int64_t axis = AxisOf(call, data);
  const Ints indices = ReadInts(call.input(1));
  Ints strides = Strides(data.dims());
  const int64_t stride = std::exchange(strides[axis], 0);
  Ints offsets = Offsets(call.input(1).dims(), strides);
  for (size_t i = 0; i < offsets.size(); ++i) {
    offsets[i] += CheckedIndex(indices[i], data.dim(axis)) * stride;
  }
  return offsets;
}

// The offsets in the data of all the slices that the tuples of GatherND or ScatterND name.
Ints SliceOffsets(const Call& call) {
  const Arg data = call.input(0);
  const Arg tuples = call.input(1);
  const int64_t batch_rank = call.attributes().Int("batch_dims");
  const int64_t depth = tuples.dim(-1);
  const int64_t count = CountBefore(tuples, tuples.rank() - 1);
  const int64_t slice = CountFrom(data, batch_rank + depth);
  const Ints indices = ReadInts(tuples);
  Ints offsets(count * slice);
  for (int64_t tuple = 0; tuple < count; ++tuple) {
    int64_t place = tuple / (count / CountBefore(tuples, batch_rank));
    for (int64_t i = 0; i < depth; ++i) {
      const int64_t extent = data.dim(batch_rank + i);
      place = place * extent + CheckedIndex(indices[tuple * depth + i], extent);
    }
    for (int64_t i = 0; i < slice; ++i) offsets[tuple * slice + i] = place * slice + i;
  }
  return offsets;
}

template <Ints (*kOffsets)(const Call&)>
void GatherBy(const Call& call) {
  CopyByOffsets(call.input(0), kOffsets(call), call.output());
}

template <typename T>
void Accumulate(const Call& call, const Ints& offsets, std::string_view reduction) {
  Vector<T> values = Read<T>(call.input(0));
  const Vector<T> updates = Read<T>(call.input(2));
  for (size_t i = 0; i < offsets.size(); ++i) {
    T& value = values[offsets[i]];
    if (reduction == "add") value += updates[i];
    if (reduction == "mul") value = Multiply(value, updates[i]);
    if (reduction == "max") value = Max(value, updates[i]);
    if (reduction == "min") value = Min(value, updates[i]);
  }
  Write(call.output(), values);
}

void Overwrite(Arg data, const Ints& offsets, Arg updates, Arg to) {
  CopyAll(data, to);
  for (int64_t i = 0; i < std::ssize(offsets); ++i) CopyElements(updates.data(), i, to, offsets[i]);
}

template <Ints (*kOffsets)(const Call&)>
void ScatterBy(const Call& call) {
  const Ints offsets = kOffsets(call);
  const std::string_view reduction = call.attributes().String("reduction");
  if (reduction == "none") {
    Overwrite(call.input(0), offsets, call.input(2), call.output());
  } else if (IsFloat(call.input(0))) {
    Accumulate<double>(call, offsets, reduction);
  } else {
    Accumulate<Exact>(call, offsets, reduction);
  }
}

void TensorScatter(const Call& call) {
  const Arg cache = call.input(0);
  const Arg update = call.input(1);
  const int64_t axis = AxisOf(call, cache);
  const int64_t capacity = cache.dim(axis);
  const int64_t length = update.dim(axis);
  const int64_t inner = CountFrom(cache, axis + 1);
  const bool circular = call.attributes().String("mode") == "circular";
  const Ints starts = ReadInts(call.input(2));
  Ints offsets(update.count());
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    const int64_t start = starts.empty() ? 0 : starts[i / CountFrom(update, 1)];
    if (!circular && (start < 0 || start > capacity - length)) {
      Invalid("write index " + std::to_string(start) + " is out of range for an update of " +
              std::to_string(length) + " in a cache of " + std::to_string(capacity));
    }
    const int64_t position = FloorMod(Exact{start} + i / inner % length, capacity);
    offsets[i] = (i / inner / length * capacity + position) * inner + i % inner;
  }
  Overwrite(cache, offsets, update, call.output());
}

void ReverseSequence(const Call& call) {
  const Arg x = call.input(0);
  const int64_t time_axis = call.attributes().Int("time_axis");
  const int64_t batch_axis = call.attributes().Int("batch_axis");
  const Ints lengths = ReadInts(call.input(1));
  for (const int64_t length : lengths) CheckLength(length, x.dim(time_axis));
  const Ints strides = Strides(x.dims());
  Ints offsets(x.count());
  for (int64_t i = 0; i < std::ssize(offsets); ++i) {
    const int64_t time = i / strides[time_axis] % x.dim(time_axis);
    const int64_t length = lengths[i / strides[batch_axis] % x.dim(batch_axis)];
    offsets[i] = time < length ? i + (length - 1 - 2 * time) * strides[time_axis] : i;
  }
  CopyByOffsets(x, offsets, call.output());
}

constexpr Kernel kKernels[] = {
    {"Gather", kAllDTypes, Gather},
    {"GatherElements", kAllDTypes, GatherBy<ElementOffsets>},
    {"GatherND", kAllDTypes, GatherBy<SliceOffsets>},
    {"ReverseSequence", kAllDTypes, ReverseSequence},
    {"ScatterElements", kAllDTypes, ScatterBy<ElementOffsets>},
    {"ScatterND", kAllDTypes, ScatterBy<SliceOffsets>},
    {"TensorScatter", kAllDTypes, TensorScatter},
};

}  // namespace

Family GatherKernels() { return kKernels; }

}  // namespace tenon::reference
