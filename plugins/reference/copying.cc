#include "plugins/reference/copying.h"

#include <array>
#include <cstring>
#include <span>

#include "plugins/reference/indexing.h"

namespace tenon::reference {
namespace {

// As wide as the widest element. As a string it is the empty one.
constexpr std::array<uint64_t, 2> kZero = {};

class Copier {
 public:
  Copier(Arg from, Arg to, const void* fill)
      : from_(from.data()), to_(to), fill_(fill != nullptr ? fill : kZero.data()) {}

  void Append(int64_t offset) {
    if (offset == kFill) {
      CopyElements(fill_, 0, to_, next_++);
    } else if (to_.dtype() == TN_F32) {
      std::memcpy(to_.data<float>() + next_++, static_cast<const float*>(from_) + offset, 4);
    } else {
      CopyElements(from_, offset, to_, next_++);
    }
  }

  void AppendAll(std::span<const Ints> axes, int64_t start) {
    for (const int64_t term : axes.front()) {
      const int64_t offset = start == kFill || term == kFill ? kFill : start + term;
      if (axes.size() == 1) {
        Append(offset);
      } else {
        AppendAll(axes.subspan(1), offset);
      }
    }
  }

 private:
  const void* from_;
  Arg to_;
  const void* fill_;
  int64_t next_ = 0;
};

}  // namespace

void CopyElements(const void* from, int64_t source, Arg to, int64_t target, int64_t count) {
  const DType dtype = to.dtype();
  const int64_t bytes = DTypeBits(dtype) / 8;
  if (bytes > 0 && count > 0) {
    std::memcpy(to.data<char>() + target * bytes, static_cast<const char*>(from) + source * bytes,
                count * bytes);
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    StoreBits(dtype, to.data(), target + i, LoadBits(dtype, from, source + i));
  }
}

void CopyByOffsets(Arg from, const Ints& offsets, Arg to) {
  Copier copier(from, to, nullptr);
  for (const int64_t offset : offsets) copier.Append(offset);
}

void CopyByAxes(Arg from, const std::vector<Ints>& axes, Arg to, const void* fill) {
  if (axes.empty()) {
    CopyAll(from, to);
  } else if (to.count() > 0) {
    Copier(from, to, fill).AppendAll(axes, 0);
  }
}

void CopyByCoordinates(Arg from, std::vector<Ints> coordinates, Arg to, const void* fill) {
  const Ints strides = Strides(from.dims());
  for (size_t axis = 0; axis < coordinates.size(); ++axis) {
    for (int64_t& term : coordinates[axis]) {
      if (term != kFill) term *= strides[axis];
    }
  }
  CopyByAxes(from, coordinates, to, fill);
}

std::vector<Ints> AllCoordinates(Arg from) {
  std::vector<Ints> coordinates(from.rank());
  for (int axis = 0; axis < from.rank(); ++axis) coordinates[axis] = Progression(from.dim(axis));
  return coordinates;
}

void Take(Arg from, int64_t axis, const Ints& coordinates, Arg to) {
  if (!to || to.count() == 0) return;
  const int64_t outer = CountBefore(from, axis);
  const int64_t inner = CountFrom(from, axis + 1);
  int64_t target = 0;
  for (int64_t i = 0; i < outer; ++i) {
    for (const int64_t coordinate : coordinates) {
      CopyElements(from.data(), (i * from.dim(axis) + coordinate) * inner, to, target, inner);
      target += inner;
    }
  }
}

void Concatenate(const std::vector<Arg>& parts, int64_t axis, Arg to) {
  if (to.count() == 0) return;
  const int64_t outer = CountBefore(to, axis);
  int64_t target = 0;
  for (int64_t i = 0; i < outer; ++i) {
    for (const Arg part : parts) {
      const int64_t run = part.count() / outer;
      CopyElements(part.data(), i * run, to, target, run);
      target += run;
    }
  }
}

}  // namespace tenon::reference
