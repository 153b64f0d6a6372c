// Ops that move elements to or from places that the data names.

#include <algorithm>
#include <atomic>
#include <cstring>
#include <string>
#include <string_view>
#include <tuple>

#include "plugins/cpu/kernels/elementwise/functions.h"
#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

// Copies `count` slices of `bytes` each. With their size known, the shortest copies are no calls.
template <typename Place>
void CopySlices(const std::byte* x, size_t bytes, size_t count, const Place& place, std::byte* y) {
  const auto copy = [&](auto size) {
    for (size_t i = 0; i < count; ++i) std::memcpy(y + i * size, x + place(i) * size, size);
  };
  if (bytes == 4) return copy(std::integral_constant<size_t, 4>());
  bytes == 8 ? copy(std::integral_constant<size_t, 8>()) : copy(bytes);
}

class GatherKernel {
 public:
  static sdk::AxisSplit Prepare(sdk::Preparing& preparing) {
    return sdk::SplitAt(preparing.input(0).dims(), preparing.attributes().Int("axis"));
  }

  static void Launch(const sdk::Call& call, const sdk::AxisSplit& split) {
    const Indices indices(call.input(1));
    const size_t count = Size(call.input(1).count());
    indices.Check(count, split.length);
    const size_t bytes = ByteSize(call.input(0).dtype(), split.inner);
    WorkersOf(call).Split(Size(split.outer) * count, DivideUp(bytes, 4),
                          [&](size_t at, size_t end, size_t) {
                            const auto* x = call.input(0).data<const std::byte>();
                            auto* y = call.output().data<std::byte>();
                            const int64_t length = split.length;
                            size_t block = at / count * Size(length);
                            size_t next = at % count;
                            // It is called for each slice in turn.
                            const auto place = [&](size_t /*i*/) {
                              if (next == count)
                                std::tie(next, block) = std::pair(0, block + Size(length));
                              return block + indices.Place(next++, length);
                            };
                            CopySlices(x, bytes, end - at, place, y + at * bytes);
                          });
  }
};

// The places that the indices of GatherElements or ScatterElements name.
class ElementPlaces {
 public:
  explicit ElementPlaces(const sdk::Node& node) {
    const sdk::Value x = node.input(0);
    const size_t axis = sdk::NormalizeAxis(node.attributes().Int("axis"), x.rank());
    Steps steps = StepsOf(x);
    length_ = x.dims()[axis];
    step_ = std::exchange(steps[axis], 0);
    nest_ = LoopNest(LoopsOver(node.input(1).dims(), StepsOf(node.input(1)), steps));
    if (!nest_.loops().empty()) along_ = nest_.Remove(nest_.loops().size() - 1);
  }

  // Calls `visit(place among the indices, place in the data)`. One worker goes in order.
  template <typename Visit>
  void ForEach(const Workers& workers, const sdk::Arg& arg, const Visit& visit) const {
    if (arg.count() == 0) return;
    const Indices indices(arg);
    std::atomic<size_t> wrong = SIZE_MAX;
    ForRuns(workers, nest_, along_, kPiece, 2, [&](const Offsets& at, size_t count) {
      // Copies, which the stores cannot change.
      const Indices own = indices;
      const auto [length, step, along] = std::tuple(length_, step_, along_.step.a);
      const Visit each = visit;
      for (size_t i = 0, first = Size(at.y), start = Size(at.a); i < count; ++i) {
        const size_t index = own.Place(first + i, length);
        if (index >= Size(length)) return wrong.store(first + i);
        each(first + i, start + i * Size(along) + index * Size(step));
      }
    });
    if (wrong != SIZE_MAX) RefuseIndex(indices[wrong], length_);
  }

 private:
  LoopNest nest_;
  Loop along_;
  int64_t length_ = 0;
  int64_t step_ = 0;
};

class GatherElementsKernel {
 public:
  static ElementPlaces Prepare(sdk::Preparing& preparing) {
    return ElementPlaces(preparing.node());
  }

  static void Launch(const sdk::Call& call, const ElementPlaces& places) {
    WithSize(call.output().dtype(), [&]<typename T>(T) {
      const auto* x = call.input(0).data<const T>();
      auto* y = call.output().data<T>();
      places.ForEach(WorkersOf(call), call.input(1),
                     [=](size_t i, size_t place) { y[i] = x[place]; });
    });
  }
};

// A scatter starts from a copy of its data, unless the host gave it that memory.
void CopyUnlessInPlace(const sdk::Call& call) {
  if (call.output().data() != call.input(0).data())
    std::memcpy(call.output().data(), call.input(0).data(), call.output().bytes());
}

void AllowInPlace(sdk::Preparing& preparing) {
  const std::vector<sdk::Value> inputs = preparing.node().inputs();
  if (std::ranges::count(inputs, inputs[0]) == 1) preparing.AllowOverwrite(0, 0);
}

// What a scatter does to the element that is there. Null replaces it.
ElementFunction ReductionOf(const sdk::Node& node) {
  const std::string_view name = node.attributes().String("reduction");
  if (name == "none") return nullptr;
  const char* op = name == "add" ? "Add" : name == "mul" ? "Mul" : name == "max" ? "Max" : "Min";
  const ElementFunction function = FindFunction(op, node.input(0).dtype());
  if (function == nullptr) sdk::Decline("its dtype is not tuned for");
  return function;
}

class ScatterElementsKernel {
 public:
  static void Accept(const sdk::Node& node) { ReductionOf(node); }
  explicit ScatterElementsKernel(sdk::Creating& creating)
      : reduce_(ReductionOf(creating.node())),
        adds_floats_(reduce_ == FindFunction("Add", TN_F32)) {}

  static ElementPlaces Prepare(sdk::Preparing& preparing) {
    AllowInPlace(preparing);
    return ElementPlaces(preparing.node());
  }

  void Launch(const sdk::Call& call, const ElementPlaces& places) const {
    CopyUnlessInPlace(call);
    const auto scatter = [&]<typename T>(T, const auto& update) {
      const auto* updates = call.input(2).data<const T>();
      auto* y = call.output().data<T>();
      places.ForEach({}, call.input(1),
                     [=](size_t i, size_t place) { update(y[place], updates[i]); });
    };
    if (adds_floats_) return scatter(float(), [](float& y, float update) { y += update; });
    WithSize(call.output().dtype(), [&]<typename T>(T type) {
      scatter(type, [reduce = reduce_](T& y, const T& update) {
        reduce != nullptr ? void(reduce(&y, &update, nullptr, &y, 1)) : void(y = update);
      });
    });
  }

 private:
  ElementFunction reduce_;
  bool adds_floats_;
};

// The slices that the tuples of GatherND or ScatterND name. Checks them all.
class Tuples {
 public:
  Tuples(const sdk::Call& call, size_t batch_axes) : indices_(call.input(1)) {
    const sdk::Dims data = call.input(0).dims();
    const sdk::Dims tuples = call.input(1).dims();
    extents_ = data.subspan(batch_axes, Size(tuples.back()));
    count_ = Size(ElementCount(tuples.first(tuples.size() - 1)));
    per_batch_ = count_ / std::max<size_t>(Size(ElementCount(tuples.first(batch_axes))), 1);
    slice_ = Size(ElementCount(data.subspan(batch_axes + extents_.size())));
    for (size_t i = 0; i < extents_.size(); ++i)
      indices_.Check(count_, extents_[i], i, extents_.size());
  }

  size_t count() const { return count_; }
  size_t slice() const { return slice_; }  // In elements.
  size_t Place(size_t tuple) const {
    size_t place = tuple < per_batch_ ? 0 : tuple / per_batch_;
    for (size_t i = 0; i < extents_.size(); ++i)
      place = place * Size(extents_[i]) + indices_.Place(tuple * extents_.size() + i, extents_[i]);
    return place;
  }

 private:
  Indices indices_;
  sdk::Dims extents_;
  size_t count_ = 0;
  size_t per_batch_ = 0;
  size_t slice_ = 0;
};

void GatherNd(const sdk::Call& call) {
  const Tuples tuples(call, Size(call.attributes().Int("batch_dims")));
  const size_t bytes = ByteSize(call.output().dtype(), Signed(tuples.slice()));
  WorkersOf(call).Split(tuples.count(), tuples.slice() + 4, [&](size_t begin, size_t end, size_t) {
    CopySlices(
        call.input(0).data<const std::byte>(), bytes, end - begin,
        [=](size_t i) { return tuples.Place(begin + i); },
        call.output().data<std::byte>() + begin * bytes);
  });
}

class ScatterNdKernel {
 public:
  struct Plan {};

  static void Accept(const sdk::Node& node) { ReductionOf(node); }
  explicit ScatterNdKernel(sdk::Creating& creating) : reduce_(ReductionOf(creating.node())) {}

  static Plan Prepare(sdk::Preparing& preparing) {
    AllowInPlace(preparing);
    return {};
  }

  void Launch(const sdk::Call& call, const Plan& /*plan*/) const {
    const Tuples tuples(call, 0);
    CopyUnlessInPlace(call);
    const size_t bytes = ByteSize(call.output().dtype(), Signed(tuples.slice()));
    for (size_t i = 0; i < tuples.count(); ++i) {
      std::byte* y = call.output().data<std::byte>() + tuples.Place(i) * bytes;
      const std::byte* update = call.input(2).data<const std::byte>() + i * bytes;
      reduce_ != nullptr ? void(reduce_(y, update, nullptr, y, tuples.slice()))
                         : void(std::memcpy(y, update, bytes));
    }
  }

 private:
  ElementFunction reduce_;
};

class TensorScatterKernel {
 public:
  explicit TensorScatterKernel(sdk::Creating& creating)
      : circular_(creating.attributes().String("mode") == "circular") {}

  static sdk::AxisSplit Prepare(sdk::Preparing& preparing) {
    AllowInPlace(preparing);
    return sdk::SplitAt(preparing.input(1).dims(), preparing.attributes().Int("axis"));
  }

  void Launch(const sdk::Call& call, const sdk::AxisSplit& update) const {
    CopyUnlessInPlace(call);
    if (call.input(1).count() == 0) return;
    const int64_t capacity = call.output().count() / update.outer / update.inner;
    const int64_t per_item = update.outer / call.output().dim(0);
    const size_t bytes = ByteSize(call.output().dtype(), update.inner);
    const auto* from = call.input(1).data<const std::byte>();
    for (int64_t line = 0; line < update.outer; ++line) {
      const int64_t start = call.input(2) ? Indices(call.input(2))[Size(line / per_item)] : 0;
      if (!circular_ && (start < 0 || start > capacity - update.length)) {
        sdk::Invalid("write index " + std::to_string(start) + " is out of range for an update of " +
                     std::to_string(update.length) + " in a cache of " + std::to_string(capacity));
      }
      for (int64_t i = 0; i < update.length; ++i, from += bytes) {
        const int64_t place = line * capacity + (start % capacity + capacity + i) % capacity;
        std::memcpy(call.output().data<std::byte>() + Size(place) * bytes, from, bytes);
      }
    }
  }

 private:
  bool circular_;
};

}  // namespace

void AddGatherKernels(sdk::Registry& registry) {
  registry.Claim<GatherKernel>("Gather", kWholeBytes);
  registry.Claim<GatherElementsKernel>("GatherElements", kWholeBytes);
  registry.Claim("GatherND", kWholeBytes, GatherNd);
  registry.Claim<ScatterElementsKernel>("ScatterElements", kWholeBytes);
  registry.Claim<ScatterNdKernel>("ScatterND", kWholeBytes);
  registry.Claim<TensorScatterKernel>("TensorScatter", kWholeBytes);
}

}  // namespace tenon::cpu
