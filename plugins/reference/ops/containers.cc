// Sequences and optionals.
#include <algorithm>
#include <string>

#include "plugins/reference/copying.h"
#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"

namespace tenon::reference {
namespace {

std::vector<Arg> Items(const Call& call, Arg container) {
  std::vector<Arg> items(call.CountItems(container));
  for (size_t i = 0; i < items.size(); ++i) items[i] = call.Item(container, i);
  return items;
}

void AppendAll(const Call& call, const std::vector<Arg>& items) {
  for (const Arg item : items) call.AppendItem(0, item);
}

// Since ABI 1.1 the host takes a whole sequence, and shares its list of items in constant time.
void StartWith(const Call& call, Arg sequence) {
  if (call.host().abi_version >= TN_MAKE_ABI_VERSION(1, 1)) return call.AppendItem(0, sequence);
  AppendAll(call, Items(call, sequence));
}

// Makes the output a copy of a tensor or a sequence.
void Return(const Call& call, Arg value) {
  if (value.kind() == TN_KIND_TENSOR) {
    CopyAll(value, call.AllocateOutput(0, value.dims()));
  } else {
    StartWith(call, value);
  }
}

// `last` is the highest position allowed, since one may insert after the last item.
int64_t Position(Arg position, int64_t count, int64_t last) {
  const int64_t at = IntOr(position, last);
  if (at < -count || at > last) {
    Invalid("position " + std::to_string(at) + " is out of range for a sequence of " +
            std::to_string(count));
  }
  return Axis(at, count);
}

// SequenceConstruct, SequenceEmpty and Optional.
void Collect(const Call& call) {
  for (size_t i = 0; i < call.num_inputs(); ++i) {
    if (call.input(i)) call.AppendItem(0, call.input(i));
  }
}

void SequenceAt(const Call& call) {
  const auto count = static_cast<int64_t>(call.CountItems(call.input(0)));
  Return(call, call.Item(call.input(0), Position(call.input(1), count, count - 1)));
}

void SequenceInsert(const Call& call) {
  const auto count = static_cast<int64_t>(call.CountItems(call.input(0)));
  const int64_t position = Position(call.input(2), count, count);
  if (position == count) {
    StartWith(call, call.input(0));
    return call.AppendItem(0, call.input(1));
  }
  std::vector<Arg> items = Items(call, call.input(0));
  items.insert(items.begin() + position, call.input(1));
  AppendAll(call, items);
}

void SequenceErase(const Call& call) {
  std::vector<Arg> items = Items(call, call.input(0));
  const int64_t count = std::ssize(items);
  items.erase(items.begin() + Position(call.input(1), count, count - 1));
  AppendAll(call, items);
}

void SequenceLength(const Call& call) {
  Write(call.output(), Vector<uint64_t>{call.CountItems(call.input(0))});
}

Ints SplitLengths(Arg split, int64_t extent) {
  Ints lengths;
  if (split && split.rank() > 0) {
    lengths = ReadInts(split);
    Exact total = 0;
    for (const int64_t length : lengths) {
      CheckLength(length, extent);
      total += length;
    }
    if (total != extent) Invalid("the lengths in split do not add up to " + std::to_string(extent));
    return lengths;
  }
  const int64_t length = IntOr(split, 1);
  if (length <= 0) Invalid("split is " + std::to_string(length) + ", and must be positive");
  for (int64_t left = extent; left > 0; left -= length) lengths.push_back(std::min(length, left));
  return lengths;
}

void SplitToSequence(const Call& call) {
  const Arg x = call.input(0);
  const int64_t axis = AxisOf(call, x);
  const bool squeeze = !call.input(1) && call.attributes().Int("keepdims") == 0;
  int64_t first = 0;
  for (const int64_t length : SplitLengths(call.input(1), x.dim(axis))) {
    Ints dims = ToInts(x.dims());
    dims[axis] = length;
    if (squeeze) dims.erase(dims.begin() + axis);
    Take(x, axis, Progression(length, 1, first), call.AppendTensor(0, dims));
    first += length;
  }
}

void ConcatFromSequence(const Call& call) {
  const std::vector<Arg> items = Items(call, call.input(0));
  if (items.empty()) Invalid("an empty sequence cannot be concatenated");
  const bool stack = call.attributes().Int("new_axis") != 0;
  const int rank = items[0].rank();
  const int64_t axis = CheckedAxis(call.attributes().Int("axis"), rank + (stack ? 1 : 0));
  Ints dims = ToInts(items[0].dims());
  Exact length = 0;
  for (size_t i = 0; i < items.size(); ++i) {
    if (!stack && items[i].rank() == rank) dims[axis] = items[i].dim(axis);
    if (ToInts(items[i].dims()) != dims) {
      Invalid("the shape of item " + std::to_string(i) + " does not fit that of the first");
    }
    length += stack ? 1 : dims[axis];
  }
  if (length > Highest(TN_I64)) Invalid("the items are too long to be concatenated");
  if (stack) dims.insert(dims.begin() + axis, 0);
  dims[axis] = static_cast<int64_t>(length);
  Concatenate(items, axis, call.AllocateOutput(0, dims));
}

// A value that is not an optional is its own element. Absent if there is none.
Arg Element(const Call& call) {
  const Arg x = call.input(0);
  return x && x.kind() == TN_KIND_OPTIONAL ? call.Item(x, 0) : x;
}

void OptionalHasElement(const Call& call) { Write(call.output(), Ints{Element(call) ? 1 : 0}); }

void OptionalGetElement(const Call& call) {
  const Arg element = Element(call);
  if (!element) Invalid("the optional is empty");
  Return(call, element);
}

constexpr Kernel kKernels[] = {
    {"ConcatFromSequence", kAllDTypes, ConcatFromSequence},
    {"Optional", kAllDTypes, Collect, 2},
    {"OptionalGetElement", kAllDTypes, OptionalGetElement, 2},
    {"OptionalHasElement", kAllDTypes, OptionalHasElement, 2},
    {"SequenceAt", kAllDTypes, SequenceAt},
    {"SequenceConstruct", kAllDTypes, Collect},
    {"SequenceEmpty", kAllDTypes, Collect},
    {"SequenceErase", kAllDTypes, SequenceErase},
    {"SequenceInsert", kAllDTypes, SequenceInsert},
    {"SequenceLength", kAllDTypes, SequenceLength},
    {"SplitToSequence", kAllDTypes, SplitToSequence},
};

}  // namespace

Family ContainerKernels() { return kKernels; }

}  // namespace tenon::reference
