// Ops that sort elements or keep some of them.
#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "plugins/reference/arithmetic.h"
#include "plugins/reference/copying.h"
#include "plugins/reference/families.h"
#include "plugins/reference/indexing.h"
#include "plugins/reference/pacer.h"

namespace tenon::reference {
namespace {

using Order = std::function<bool(int64_t, int64_t)>;

// The numbers below `count`. Those that tie stay in order.
Ints Sorted(int64_t count, const Order& before) {
  Ints order = Progression(count);
  std::stable_sort(order.begin(), order.end(), [&](int64_t i, int64_t j) { return before(i, j); });
  return order;
}

bool IsComplex(Arg x) { return x.dtype() == TN_C64 || x.dtype() == TN_C128; }

// The real parts of a complex tensor have even indices, and the imaginary ones odd.
double Part(Arg x, int64_t index) {
  return LoadDouble(x.dtype() == TN_C64 ? TN_F32 : TN_F64, x.data(), index);
}

template <typename T>
Order OrderOf(Vector<T> values) {
  return [values = std::move(values)](int64_t i, int64_t j) {
    return SortsBefore(values[i], values[j]);
  };
}

// Compares the elements at two offsets.
Order ElementOrder(Arg x) {
  if (x.dtype() == TN_STRING) {
    return [texts = x.data<tn_string>()](int64_t i, int64_t j) {
      return ToStringView(texts[i]) < ToStringView(texts[j]);
    };
  }
  if (IsComplex(x)) {
    return [x](int64_t i, int64_t j) {
      if (SortsBefore(Part(x, 2 * j), Part(x, 2 * i))) return false;
      return SortsBefore(Part(x, 2 * i), Part(x, 2 * j)) ||
             SortsBefore(Part(x, 2 * i + 1), Part(x, 2 * j + 1));
    };
  }
  return IsFloat(x) ? OrderOf(ReadFloats(x)) : OrderOf(Read<Exact>(x));
}

void TopK(const Call& call) {
  const Arg x = call.input(0);
  const int64_t axis = AxisOf(call, x);
  const bool largest = call.attributes().Int("largest") != 0;
  const Order before = ElementOrder(x);
  const Groups sources(x.dims(), {axis});
  const Groups targets(call.output().dims(), {axis});
  Ints offsets(call.output().count());
  Ints indices(offsets.size());
  for (int64_t line = 0; line < sources.count(); ++line) {
    const Ints order = Sorted(sources.size(), [&](int64_t i, int64_t j) {
      return before(sources.Offset(line, largest ? j : i), sources.Offset(line, largest ? i : j));
    });
    for (int64_t k = 0; k < targets.size(); ++k) {
      indices[targets.Offset(line, k)] = order[k];
      offsets[targets.Offset(line, k)] = sources.Offset(line, order[k]);
    }
  }
  CopyByOffsets(x, offsets, call.output());
  Write(call.output(1), indices);
}

// The first input, seen as a vector if the node names no axis.
class Slices {
 public:
  explicit Slices(const Call& call)
      : call_(call),
        flat_(!call.attributes().Has("axis")),
        axis_(flat_ ? 0 : AxisOf(call, call.input(0))),
        dims_(flat_ ? Ints{call.input(0).count()} : ToInts(call.input(0).dims())) {}

  int64_t count() const { return dims_[axis_]; }
  Groups Elements() const {
    Ints others = Progression(std::ssize(dims_));
    others.erase(others.begin() + axis_);
    return {dims_, others};
  }
  // Makes the first output of these slices.
  void Keep(const Ints& indices) const {
    Ints dims = dims_;
    dims[axis_] = std::ssize(indices);
    const Arg y = call_.AllocateOutput(0, dims);
    flat_ ? CopyByOffsets(call_.input(0), indices, y) : Take(call_.input(0), axis_, indices, y);
  }

 private:
  const Call& call_;
  bool flat_;
  int64_t axis_;
  Ints dims_;
};

void WriteVector(const Call& call, uint32_t output, const Ints& values) {
  if (call.output(output)) Write(call.AllocateOutput(output, Ints{std::ssize(values)}), values);
}

void Unique(const Call& call) {
  const Slices slices(call);
  const Groups elements = slices.Elements();
  const Order element_before = ElementOrder(call.input(0));
  const Order before = [&](int64_t a, int64_t b) {
    for (int64_t i = 0; i < elements.size(); ++i) {
      if (element_before(elements.Offset(a, i), elements.Offset(b, i))) return true;
      if (element_before(elements.Offset(b, i), elements.Offset(a, i))) return false;
    }
    return false;
  };
  Ints firsts;
  Ints first_of(slices.count());
  for (const int64_t slice : Sorted(slices.count(), before)) {
    if (firsts.empty() || before(firsts.back(), slice)) firsts.push_back(slice);
    first_of[slice] = firsts.back();
  }
  if (call.attributes().Int("sorted") == 0) std::sort(firsts.begin(), firsts.end());

  Ints place_of(slices.count());
  for (int64_t place = 0; place < std::ssize(firsts); ++place) place_of[firsts[place]] = place;
  const Ints inverse = Pick(place_of, first_of);
  Ints counts(firsts.size());
  for (const int64_t place : inverse) ++counts[place];
  slices.Keep(firsts);
  WriteVector(call, 1, firsts);
  WriteVector(call, 2, inverse);
  WriteVector(call, 3, counts);
}

Ints NonZeroOffsets(Arg x) {
  const auto is_set = [x](int64_t i) {
    if (x.dtype() == TN_STRING) return x.data<tn_string>()[i].length > 0;
    if (IsComplex(x)) return Part(x, 2 * i) != 0 || Part(x, 2 * i + 1) != 0;
    return LoadDouble(x.dtype(), x.data(), i) != 0;
  };
  Ints offsets;
  const int64_t count = x.count();
  for (int64_t i = 0; i < count; ++i) {
    if (is_set(i)) offsets.push_back(i);
  }
  return offsets;
}

void Compress(const Call& call) {
  const Slices slices(call);
  const Ints kept = NonZeroOffsets(call.input(1));
  if (!kept.empty()) CheckedOffset(kept.back(), slices.count());
  slices.Keep(kept);
}

void NonZero(const Call& call) {
  const Arg x = call.input(0);
  const Ints offsets = NonZeroOffsets(x);
  const Ints strides = Strides(x.dims());
  Ints coordinates;
  for (int axis = 0; axis < x.rank(); ++axis) {
    for (const int64_t offset : offsets)
      coordinates.push_back(offset / strides[axis] % x.dim(axis));
  }
  Write(call.AllocateOutput(0, Ints{x.rank(), std::ssize(offsets)}), coordinates);
}

// A box is two opposite corners, or its centre and its size.
double IntersectionOverUnion(const double* a, const double* b, bool centred) {
  const auto ends = [centred](const double* box, int axis) {
    const double first = centred ? box[axis] - box[axis + 2] / 2 : box[axis];
    const double second = centred ? box[axis] + box[axis + 2] / 2 : box[axis + 2];
    return std::array{Min(first, second), Max(first, second)};
  };
  double area_a = 1;
  double area_b = 1;
  double shared = 1;
  for (int axis = 0; axis < 2; ++axis) {
    const auto [low_a, high_a] = ends(a, axis);
    const auto [low_b, high_b] = ends(b, axis);
    area_a *= high_a - low_a;
    area_b *= high_b - low_b;
    shared *= Max(Min(high_a, high_b) - Max(low_a, low_b), 0.0);
  }
  // The threshold is f32, and an overlap that equals it there does not exceed it.
  return shared > 0 ? RoundTo(TN_F32, shared / (area_a + area_b - shared)) : 0;
}

void NonMaxSuppression(const Call& call) {
  const Floats boxes = ReadFloats(call.input(0));
  const Floats scores = ReadFloats(call.input(1));
  const int64_t classes = call.input(1).dim(1);
  const int64_t count = call.input(1).dim(2);
  const int64_t most = IntOr(call.input(2), 0);
  const double overlap = FloatOr(call.input(3), 0);
  const Floats least_score = ReadFloats(call.input(4));
  const bool centred = call.attributes().Int("center_point_box") != 0;
  Ints selected;
  Pacer pacer(call);
  for (int64_t row = 0; row * count < std::ssize(scores); ++row) {
    const double* const score = &scores[row * count];
    const double* const box = &boxes[row / classes * count * 4];
    Ints kept;
    for (const int64_t i :
         Sorted(count, [score](int64_t a, int64_t b) { return SortsBefore(score[b], score[a]); })) {
      if (std::ssize(kept) >= most) break;
      if (!least_score.empty() && !(score[i] > least_score[0])) continue;
      const auto covers = [&](int64_t other) {
        return IntersectionOverUnion(box + 4 * i, box + 4 * other, centred) > overlap;
      };
      pacer.Count(std::ssize(kept));
      if (std::any_of(kept.begin(), kept.end(), covers)) continue;
      kept.push_back(i);
      for (const int64_t index : {row / classes, row % classes, i}) selected.push_back(index);
    }
  }
  Write(call.AllocateOutput(0, Ints{std::ssize(selected) / 3, 3}), selected);
}

constexpr Kernel kKernels[] = {
    {"Compress", kAllDTypes, Compress}, {"NonMaxSuppression", DTypes(TN_F32), NonMaxSuppression},
    {"NonZero", kAllDTypes, NonZero},   {"TopK", kNumbers, TopK},
    {"Unique", kAllDTypes, Unique},
};

}  // namespace

Family SelectionKernels() { return kKernels; }

}  // namespace tenon::reference
