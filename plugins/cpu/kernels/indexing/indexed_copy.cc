#include "plugins/cpu/kernels/indexing/indexed_copy.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "plugins/cpu/kernels/dtypes.h"

namespace tenon::cpu {
namespace {

// A short run is copied sooner than memcpy is called. Its last piece overlaps the one before.
void CopyRun(const void* x, size_t bytes, void* y) {
  constexpr size_t kStep = 32;
  if (bytes < kStep || bytes > 8 * kStep) return void(std::memcpy(y, x, bytes));
  for (size_t next = 0; next < bytes; next += kStep) {
    const size_t at = std::min(next, bytes - kStep);
    std::memcpy(static_cast<std::byte*>(y) + at, static_cast<const std::byte*>(x) + at, kStep);
  }
}

}  // namespace

IndexedCopy::IndexedCopy(const sdk::Value& x, const sdk::Value& y, const Coordinate& coordinate)
    : dtype_(y.dtype()) {
  const Steps steps = StepsOf(x);
  std::vector<size_t> axes = AxesInMemory(y);
  const auto is_unchanged = [&](size_t axis) {
    int64_t i = 0;
    while (i < y.dims()[axis] && coordinate(axis, i) == i) ++i;
    return i == y.dims()[axis] && i == x.dims()[axis];
  };
  // A row is the innermost axis that changes, with those inside it.
  size_t run = 1;
  for (; !axes.empty() && is_unchanged(axes.back()); axes.pop_back())
    run *= Size(y.dims()[axes.back()]);
  if (axes.empty()) {
    row_length_ = run;
    segments_ = {{0, run}};
    return;
  }
  const size_t along = axes.back();
  axes.pop_back();
  row_length_ = run * Size(y.dims()[along]);
  bool has_fill = false;
  for (int64_t i = 0; i < y.dims()[along]; ++i) {
    const int64_t source = coordinate(along, i);
    const int64_t start = source == kFill ? kFill : source * steps[along];
    has_fill |= start == kFill;
    const Segment* last = segments_.empty() ? nullptr : &segments_.back();
    if (last != nullptr &&
        start == (last->start == kFill ? kFill : last->start + Signed(last->count))) {
      segments_.back().count += run;
    } else {
      segments_.push_back({start, run});
    }
  }
  is_scattered_ = !has_fill && row_length_ < 4 * segments_.size();
  for (const Segment& segment :
       is_scattered_ ? std::exchange(segments_, {}) : std::vector<Segment>()) {
    for (size_t i = 0; i < segment.count; ++i) segments_.push_back({segment.start + Signed(i), 1});
  }
  for (const size_t axis : axes) {
    std::vector<int64_t>& offsets = offsets_.emplace_back();
    for (int64_t i = 0; i < y.dims()[axis]; ++i) {
      const int64_t source = coordinate(axis, i);
      offsets.push_back(source == kFill ? kFill : source * steps[axis]);
    }
    rows_ *= offsets.size();
  }
}

template <typename T>
void IndexedCopy::CopyRows(const T* x, T fill, size_t begin, size_t end, T* y) const {
  std::array<size_t, kMostAxes> place{};
  for (size_t axis = offsets_.size(), rest = begin; axis-- > 0; rest /= offsets_[axis].size())
    place[axis] = rest % offsets_[axis].size();
  y += begin * row_length_;
  for (int64_t before = kFill; begin < end; ++begin, y += row_length_) {
    int64_t start = 0;
    for (size_t axis = 0; axis < offsets_.size() && start != kFill; ++axis) {
      const int64_t offset = offsets_[axis][place[axis]];
      start = offset == kFill ? kFill : start + offset;
    }
    if (start == kFill) {
      Fill(y, row_length_, fill);
    } else if (start == before) {
      std::copy_n(y - row_length_, row_length_, y);
    } else if (is_scattered_) {
      const Segment* segments = segments_.data();
      for (size_t i = 0, count = row_length_; i < count; ++i) y[i] = x[start + segments[i].start];
    } else {
      T* to = y;
      for (const auto [from, count] : segments_) {
        if (from == kFill) {
          Fill(to, count, fill);
        } else if (count == 1) {
          *to = x[start + from];
        } else {
          CopyRun(x + start + from, count * sizeof(T), to);
        }
        to += count;
      }
    }
    before = start;
    for (size_t axis = offsets_.size(); axis-- > 0 && ++place[axis] == offsets_[axis].size();)
      place[axis] = 0;
  }
}

void IndexedCopy::Run(const Workers& workers, const void* x, const void* fill, void* y) const {
  WithSize(dtype_, [&]<typename T>(T value) {
    if (fill != nullptr) std::memcpy(&value, fill, sizeof value);
    workers.Split(rows_, row_length_, [&](size_t begin, size_t end, size_t) {
      CopyRows(static_cast<const T*>(x), value, begin, end, static_cast<T*>(y));
    });
  });
}

}  // namespace tenon::cpu
