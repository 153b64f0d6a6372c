#include "plugins/cpu/kernels/indexing/indexed_copy.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "plugins/cpu/kernels/dtypes.h"
#include "plugins/cpu/kernels/indexing/long_axes.h"
#include "plugins/reference/pacer.h"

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

IndexedCopy::IndexedCopy(const sdk::Preparing& preparing, const Coordinate& source_of)
    : dtype_(preparing.output().dtype()) {
  const sdk::Value x = preparing.input(0);
  const sdk::Value y = preparing.output();
  CheckAxesFitInMemory(y);
  reference::Pacer pacer(preparing);
  const auto coordinate = [&](size_t axis, int64_t index) {
    pacer.Count(kStepsPerCoordinate);
    return source_of(axis, index);
  };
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
  const std::vector<int64_t>& lines = offsets_.back();
  period_ = Size(std::find(lines.begin() + 1, lines.end(), lines[0]) - lines.begin());
  if (!std::equal(lines.begin() + Signed(period_), lines.end(), lines.begin()))
    period_ = lines.size();
}

template <typename T>
void IndexedCopy::CopyRow(const T* x, T fill, T* y) const {
  const std::span<const Segment> segments = segments_;
  if (is_scattered_) {
    for (const Segment& segment : segments) *y++ = x[segment.start];
    return;
  }
  for (const auto [from, count] : segments) {
    if (from != kFill) {
      count == 1 ? void(*y = x[from]) : CopyRun(x + from, count * sizeof(T), y);
    } else if (count <= 2) {
      y[0] = y[count - 1] = fill;
    } else {
      Fill(y, count, fill);
    }
    y += count;
  }
}

template <typename T>
void IndexedCopy::CopyRows(const T* x, T fill, size_t begin, size_t end, T* y) const {
  const size_t length = row_length_;
  const std::span<const int64_t> lines = offsets_.back();
  while (begin < end) {
    // The rows of one plane differ only along the last of the outer axes.
    int64_t start = 0;
    for (size_t axis = offsets_.size() - 1, rest = begin / lines.size();
         axis-- > 0 && start != kFill; rest /= offsets_[axis].size()) {
      const int64_t offset = offsets_[axis][rest % offsets_[axis].size()];
      start = offset == kFill ? kFill : start + offset;
    }
    const size_t first = begin % lines.size();
    const size_t count = std::min(lines.size() - first, end - begin);
    T* const plane = y + begin * length;
    for (size_t i = 0; i < std::min(count, period_); ++i) {
      T* const row = plane + i * length;
      if (start == kFill || lines[first + i] == kFill) {
        Fill(row, length, fill);
      } else if (i > 0 && lines[first + i] == lines[first + i - 1]) {
        std::copy_n(row - length, length, row);
      } else {
        CopyRow(x + start + lines[first + i], fill, row);
      }
    }
    for (size_t done = period_; done < count; done *= 2)
      std::copy_n(plane, std::min(done, count - done) * length, plane + done * length);
    begin += count;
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
