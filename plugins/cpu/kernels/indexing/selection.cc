// Ops that sort elements, or keep some of them.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>
#include <tuple>

#include "plugins/cpu/kernels/dtypes.h"
#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

// An element's place in an order of unsigned integers, and its index, which breaks ties.
struct Entry {
  uint64_t key;
  size_t index;

  bool operator<(const Entry& other) const {
    return key < other.key || (key == other.key && index < other.index);
  }
};

// Both zeros are equal, and so are all NaNs, which come after infinity.
template <typename T>
uint64_t KeyOf(T x) {
  constexpr uint64_t kSign = uint64_t{1} << 63U;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(x) + 0.0);
    return std::isnan(x) ? UINT64_MAX : (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else {
    return static_cast<uint64_t>(x) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

// Leaves the best `k` of a line first in `entries`, in order. It keeps candidates until that is
// full, and then only the best, whose worst one a later element must beat.
template <typename T, bool kLargest>
void FindBest(const void* line, size_t length, size_t step, size_t k, std::span<Entry> entries) {
  const auto* x = static_cast<const T*>(line);
  const auto entry = [&](size_t i) {
    return Entry{kLargest ? ~KeyOf(x[i * step]) : KeyOf(x[i * step]), i};
  };
  auto end = entries.begin();
  const auto keep_best = [&] {
    if (end - entries.begin() > Signed(k))
      std::nth_element(entries.begin(), entries.begin() + Signed(k - 1), end);
    end = entries.begin() + Signed(k);
  };
  size_t i = 0;
  for (; i < entries.size(); ++i) *end++ = entry(i);
  while (i < length) {
    keep_best();
    const T worst = x[entries[k - 1].index * step];
    for (; i < length && end != entries.end(); ++i) {
      if (!(kLargest ? x[i * step] <= worst : x[i * step] >= worst)) *end++ = entry(i);
    }
  }
  keep_best();
  std::sort(entries.begin(), end);
}

class TopKKernel {
 public:
  struct Plan {
    sdk::AxisSplit x;
    size_t k;
    size_t room;  // For candidates.
  };

  explicit TopKKernel(sdk::Creating& creating)
      : find_(WithType(creating.input(0).dtype(), [&]<typename T>(T) {
          return creating.attributes().Int("largest") != 0 ? FindBest<T, true> : FindBest<T, false>;
        })) {}

  static Plan Prepare(sdk::Preparing& preparing) {
    const auto x = sdk::SplitAt(preparing.input(0).dims(), preparing.attributes().Int("axis"));
    const size_t k = Size(preparing.input(1).ReadInts()[0]);
    const size_t room = std::min(Size(x.length), 2 * k + 8);
    preparing.SetScratch(preparing.threads() * room * sizeof(Entry));
    return {x, k, room};
  }

  void Launch(const sdk::Call& call, const Plan& plan) const {
    const size_t length = Size(plan.x.length);
    const size_t inner = Size(plan.x.inner);
    const size_t bytes = ByteSize(call.input(0).dtype(), 1);
    auto* values = call.output(0).data<std::byte>();
    auto* indices = call.output(1).data<int64_t>();
    WorkersOf(call).Split(
        Size(plan.x.outer) * inner, length + 64 * plan.k,
        [&](size_t line, size_t end, size_t part) {
          const std::span entries(call.scratch().data<Entry>() + part * plan.room, plan.room);
          for (; line < end; ++line) {
            const auto* x = call.input(0).data<const std::byte>() +
                            (line / inner * length * inner + line % inner) * bytes;
            find_(x, length, inner, plan.k, entries);
            for (size_t i = 0, at = line / inner * plan.k * inner + line % inner; i < plan.k;
                 ++i, at += inner) {
              if (values != nullptr)
                std::memcpy(values + at * bytes, x + entries[i].index * inner * bytes, bytes);
              if (indices != nullptr) indices[at] = Signed(entries[i].index);
            }
          }
        });
  }

 private:
  void (*find_)(const void*, size_t, size_t, size_t, std::span<Entry>);
};

// Of all elements, with no axis.
class UniqueKernel {
 public:
  // A run of equal entries.
  struct Group {
    size_t first;  // The index of its first element.
    size_t begin;
    size_t end;
  };

  static void Accept(const sdk::Node& node) {
    if (node.attributes().Has("axis") && node.input(0).rank() != 1)
      sdk::Decline("it compares slices");
  }
  explicit UniqueKernel(sdk::Creating& creating)
      : sorted_(creating.attributes().Int("sorted") != 0) {}

  static size_t Prepare(sdk::Preparing& preparing) {
    const size_t count = Size(preparing.input(0).count());
    preparing.SetScratch(count * (sizeof(Entry) + sizeof(Group)));
    return count;
  }

  void Launch(const sdk::Call& call, size_t count) const {
    const sdk::Arg x = call.input(0);
    const std::span entries(call.scratch().data<Entry>(), count);
    WithType(x.dtype(), [&]<typename T>(T) {
      for (size_t i = 0; i < count; ++i) entries[i] = {KeyOf(x.data<const T>()[i]), i};
    });
    std::sort(entries.begin(), entries.end());
    auto* const groups = reinterpret_cast<Group*>(entries.data() + count);
    size_t found = 0;
    for (size_t i = 0; i < count; ++i) {
      if (i == 0 || entries[i].key != entries[i - 1].key)
        groups[found++] = {entries[i].index, i, i};
      ++groups[found - 1].end;
    }
    if (!sorted_) std::ranges::sort(std::span(groups, found), {}, &Group::first);

    const auto allocate = [&](size_t output, size_t length) {
      return call.output(output) ? call.AllocateOutput(output, Steps{Signed(length)}) : sdk::Arg();
    };
    auto* values = allocate(0, found).data<std::byte>();
    auto* firsts = allocate(1, found).data<int64_t>();
    auto* inverse = allocate(2, count).data<int64_t>();
    auto* counts = allocate(3, found).data<int64_t>();
    const size_t bytes = ByteSize(x.dtype(), 1);
    for (size_t i = 0; i < found; ++i) {
      const auto [first, begin, end] = groups[i];
      if (values != nullptr)
        std::memcpy(values + i * bytes, x.data<const std::byte>() + first * bytes, bytes);
      if (firsts != nullptr) firsts[i] = Signed(first);
      if (counts != nullptr) counts[i] = Signed(end - begin);
      for (size_t j = begin; inverse != nullptr && j < end; ++j)
        inverse[entries[j].index] = Signed(i);
    }
  }

 private:
  bool sorted_;
};

void NonZero(const sdk::Call& call) {
  const sdk::Arg x = call.input(0);
  WithType(x.dtype(), [&]<typename T>(T) {
    const std::span elements = x.elements<const T>();
    const size_t found = elements.size() - Size(std::ranges::count(elements, 0));
    auto* y = call.AllocateOutput(0, Steps{x.rank(), Signed(found)}).data<int64_t>();
    if (x.rank() == 0) return;
    const size_t last = Size(x.rank() - 1);
    const int64_t width = x.dim(-1);
    std::array<int64_t, kMostAxes> place{};
    int64_t* const columns = y + last * found;
    for (size_t at = 0, written = 0; written < found; at += Size(width)) {
      const size_t first = written;
      // Without a branch, which such data would not let the processor predict.
      for (int64_t i = 0; i < width && written < found; ++i) {
        columns[written] = i;
        written += elements[at + Size(i)] != 0 ? 1 : 0;
      }
      for (size_t axis = 0; axis < last; ++axis)
        std::fill(y + axis * found + first, y + axis * found + written, place[axis]);
      for (size_t axis = last; axis-- > 0 && ++place[axis] == x.dims()[axis];) place[axis] = 0;
    }
  });
}

void Compress(const sdk::Call& call) {
  const sdk::Arg x = call.input(0);
  Steps dims =
      call.attributes().Has("axis") ? Steps(x.dims().begin(), x.dims().end()) : Steps{x.count()};
  const size_t axis =
      sdk::NormalizeAxis(call.attributes().Int("axis"), static_cast<int>(dims.size()));
  const auto [outer, length, inner] = sdk::SplitAt(dims, Signed(axis));
  std::span keep = call.input(1).elements<const uint8_t>();
  while (!keep.empty() && keep.back() == 0) keep = keep.first(keep.size() - 1);
  if (std::ssize(keep) > length) RefuseIndex(std::ssize(keep) - 1, length);
  dims[axis] = std::ranges::count(keep, 1);
  const sdk::Arg result = call.AllocateOutput(0, dims);
  const size_t bytes = ByteSize(x.dtype(), inner);
  auto* y = result.data<std::byte>();
  for (int64_t block = 0; block < outer && result.count() > 0; ++block) {
    const auto* from = x.data<const std::byte>() + Size(block * length) * bytes;
    for (size_t i = 0; i < keep.size(); ++i) {
      if (keep[i] != 0) y = std::copy_n(from + i * bytes, bytes, y);
    }
  }
}

class SuppressionKernel {
 public:
  struct Box {
    std::array<double, 2> low;
    std::array<double, 2> high;
    double area;
  };
  struct Plan {
    size_t rows;  // One for each class of each batch item.
    size_t boxes;
    // A thread's candidates and boxes are followed by each row's count and indices.
    size_t own_bytes;
  };

  explicit SuppressionKernel(sdk::Creating& creating)
      : centred_(creating.attributes().Int("center_point_box") != 0) {}

  static Plan Prepare(sdk::Preparing& preparing) {
    const sdk::Value scores = preparing.input(1);
    const size_t boxes = Size(scores.dim(2));
    const Plan plan{Size(scores.dim(0) * scores.dim(1)), boxes,
                    boxes * (sizeof(Entry) + sizeof(Box))};
    preparing.SetScratch(preparing.threads() * plan.own_bytes +
                         plan.rows * (boxes + 1) * sizeof(size_t));
    return plan;
  }

  void Launch(const sdk::Call& call, const Plan& plan) const {
    auto* const scratch = call.scratch().data<std::byte>();
    auto* const chosen = reinterpret_cast<size_t*>(scratch + call.threads() * plan.own_bytes);
    const auto list_of = [&](size_t row) { return chosen + row * (plan.boxes + 1); };
    WorkersOf(call).Split(plan.rows, 16 * plan.boxes, [&](size_t row, size_t end, size_t part) {
      for (; row < end; ++row)
        *list_of(row) = Select(call, row, scratch + part * plan.own_bytes, list_of(row) + 1);
    });
    size_t total = 0;
    for (size_t row = 0; row < plan.rows; ++row) total += *list_of(row);
    auto* y = call.AllocateOutput(0, Steps{Signed(total), 3}).data<int64_t>();
    const size_t classes = Size(call.input(1).dim(1));
    for (size_t row = 0; row < plan.rows; ++row) {
      for (const size_t index : std::span(list_of(row) + 1, *list_of(row))) {
        for (const size_t number : {row / classes, row % classes, index}) *y++ = Signed(number);
      }
    }
  }

 private:
  Box ReadBox(const float* numbers) const {
    Box box{.area = 1};
    for (size_t axis = 0; axis < 2; ++axis) {
      const double a = numbers[axis];
      const double b = numbers[axis + 2];
      const auto [first, second] = centred_ ? std::pair(a - b / 2, a + b / 2) : std::pair(a, b);
      box.low[axis] = Smaller(first, second);
      box.high[axis] = Larger(first, second);
      box.area *= box.high[axis] - box.low[axis];
    }
    return box;
  }

  static float Overlap(const Box& a, const Box& b) {
    double shared = 1;
    for (size_t axis = 0; axis < 2; ++axis)
      shared *=
          std::max(std::min(a.high[axis], b.high[axis]) - std::max(a.low[axis], b.low[axis]), 0.0);
    return shared > 0 ? static_cast<float>(shared / (a.area + b.area - shared)) : 0;
  }

  // Lists the boxes that one row keeps, and gives their number.
  size_t Select(const sdk::Call& call, size_t row, std::byte* own, size_t* indices) const {
    const size_t count = Size(call.input(1).dim(2));
    const float* scores = call.input(1).data<const float>() + row * count;
    const float* boxes =
        call.input(0).data<const float>() + row / Size(call.input(1).dim(1)) * count * 4;
    const int64_t most = call.input(2) ? *call.input(2).data<const int64_t>() : 0;
    const float limit = call.input(3) ? *call.input(3).data<const float>() : 0;
    const auto* least = call.input(4).data<const float>();
    auto* const entries = reinterpret_cast<Entry*>(own);
    auto* const kept = reinterpret_cast<Box*>(entries + count);
    Entry* end = entries;
    for (size_t i = 0; i < count; ++i) {
      if (least == nullptr || scores[i] > *least) *end++ = {~KeyOf(scores[i]), i};
    }
    // A heap, since most candidates are never reached.
    const auto worse = [](const Entry& a, const Entry& b) { return b < a; };
    std::make_heap(entries, end, worse);
    size_t found = 0;
    while (end != entries && Signed(found) < most) {
      std::pop_heap(entries, end--, worse);
      const Box box = ReadBox(boxes + end->index * 4);
      if (std::any_of(kept, kept + found,
                      [&](const Box& other) { return Overlap(box, other) > limit; }))
        continue;
      kept[found] = box;
      indices[found++] = end->index;
    }
    return found;
  }

  bool centred_;
};

}  // namespace

void AddSelectionKernels(sdk::Registry& registry) {
  registry.Claim<TopKKernel>("TopK", kPlainNumbers);
  registry.Claim<UniqueKernel>("Unique", kPlainNumbersAndBool);
  registry.Claim("NonZero", kPlainNumbersAndBool, NonZero);
  registry.Claim("Compress", kWholeBytes, Compress);
  registry.Claim<SuppressionKernel>("NonMaxSuppression", kF32Only);
}

}  // namespace tenon::cpu
