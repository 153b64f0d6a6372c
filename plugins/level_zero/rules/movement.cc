// Ops that only pick and arrange elements.

#include <algorithm>
#include <numeric>

#include "shapes.h"
#include "tenon/sdk/geometry.hpp"

namespace tenon::level_zero {
namespace {

Tensor Transpose(Lowering& l) {
  Tensor x = l.input(0);
  if (x.rank() < 2) return x;
  const sdk::Dims given = l.attributes().Ints("perm");
  Shape order(given.begin(), given.end());
  if (order.empty()) {
    order.resize(x.rank());
    std::iota(order.rbegin(), order.rend(), 0);
  }
  return Permute(l, x, order);
}

Tensor Concat(Lowering& l) {
  std::vector<Tensor> parts;
  for (size_t i = 0; i < l.node().num_inputs(); ++i) parts.push_back(l.input(i));
  std::erase_if(parts, [](const Tensor& part) { return part.empty(); });
  if (parts.size() == 1) return parts[0];
  const int64_t axis = sdk::NormalizeAxis(l.attributes().Int("axis"), parts[0].rank());
  if (parts[0].rank() <= kNpuRank) return l.Last("Concat", parts, Attribute("axis", axis));
  for (Tensor& part : parts) part = AroundAxis(part, axis);
  return l.Layer("Concat", parts, Resized(parts[0].dims, 1, l.output_dims()[axis]),
                 Attribute("axis", 1));
}

Tensor Expand(Lowering& l) { return Broadcast(l, l.input(0), l.output_dims()); }

Tensor Tile(Lowering& l) {
  Tensor x = l.input(0);
  if (x.dims == l.output_dims()) return x;
  const Shape repeats = l.node().input(1).ReadInts();
  if (x.rank() <= kNpuRank) return l.Last("Tile", {x, l.Ints(repeats)});
  Shape once;
  Shape repeated;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    once.insert(once.end(), {1, x.dims[axis]});
    repeated.insert(repeated.end(), {repeats[axis], x.dims[axis]});
  }
  return Broadcast(l, x.Reshaped(once), repeated);
}

// One axis at a time, since the compiler steps backwards along at most one.
Tensor Cut(Lowering& l, Tensor x, const std::vector<sdk::SliceAxis>& slices, const Shape& dims) {
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const auto [start, step] = slices[axis];
    x = SliceAxis(l, x, axis, start, step, dims[axis]);
  }
  return x;
}

Tensor Slice(Lowering& l) { return Cut(l, l.input(0), sdk::SliceAxes(l.node()), l.output_dims()); }

Tensor Gather(Lowering& l) {
  const Tensor x = l.input(0);
  if (x.empty()) sdk::Invalid("Gather has indices into an empty axis");
  const int64_t axis = sdk::NormalizeAxis(l.attributes().Int("axis"), x.rank());
  return Pick(l, x, l.Indices(l.node().input(1), -x.dims[axis], x.dims[axis]), axis);
}

// The IR's Pad neither wraps nor reflects more than once, and the compiler makes a copy of its own
// for each row that it repeats or reflects.
Tensor PadByPicking(Lowering& l, Tensor x, const Shape& before, std::string_view mode) {
  const Shape dims = l.output_dims();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = x.dims[axis];
    if (dims[axis] == size) continue;
    const int64_t period = mode == "reflect" ? std::max<int64_t>(2 * size - 2, 1) : size;
    std::vector<int32_t> indices;
    for (int64_t i = 0; i < dims[axis]; ++i) {
      const int64_t phase = ((i - before[axis]) % period + period) % period;
      const int64_t folded = phase < size ? phase : period - phase;
      indices.push_back(static_cast<int32_t>(
          mode == "edge" ? std::clamp<int64_t>(i - before[axis], 0, size - 1) : folded));
    }
    x = Pick(l, x, l.Constant(TN_I32, {dims[axis]}, indices.data()), axis);
  }
  return x;
}

void AcceptPad(const sdk::Node& node) {
  if (node.input(2) && !IsBakedIn(node.input(2))) {
    sdk::Decline("the NPU's layer pads only with a constant");
  }
}

Tensor Pad(Lowering& l) {
  const sdk::Node& node = l.node();
  Tensor x = l.input(0);
  const Shape dims = l.output_dims();
  const Shape pads = node.input(1).ReadInts();
  const Shape axes = node.input(3) ? node.input(3).ReadInts() : Shape();
  // Negative pads cut first.
  std::vector<sdk::SliceAxis> slices(x.rank());
  Shape kept = x.dims;
  Shape before(x.rank());
  Shape after(x.rank());
  constexpr int64_t kMostCopies = 16;
  int64_t widest = 0;
  bool reflects_once = true;
  for (size_t i = 0; i < pads.size() / 2; ++i) {
    const size_t axis = axes.empty() ? i : sdk::NormalizeAxis(axes[i], x.rank());
    slices[axis].start = std::max<int64_t>(-pads[i], 0);
    kept[axis] += std::min<int64_t>(pads[i + pads.size() / 2], 0) - slices[axis].start;
    kept[axis] = std::max<int64_t>(kept[axis], 0);
    before[axis] = std::max<int64_t>(pads[i], 0);
    after[axis] = dims[axis] - kept[axis] - before[axis];
    widest = std::max({widest, before[axis], after[axis]});
    reflects_once &= std::max(before[axis], after[axis]) < kept[axis];
  }
  const std::string_view mode = l.attributes().String("mode");
  const auto filler = [&] {
    return node.input(2) ? l.input(2).Reshaped({}) : l.Scalar(x.dtype, 0);
  };
  if (ElementCount(kept) == 0) {
    if (mode != "constant") sdk::Invalid("Pad has no elements to repeat");
    return Broadcast(l, filler(), dims);
  }
  x = Cut(l, x, slices, kept);
  if (kept == dims) return x;
  if (mode == "constant") return PadWith(l, x, before, after, filler());
  const bool reflect = mode == "reflect";
  if (mode == "wrap" || (reflect && !reflects_once) || widest > kMostCopies || x.rank() > kNpuRank)
    return PadByPicking(l, x, before, mode);
  return l.Last("Pad", {x, l.Ints(before), l.Ints(after)},
                Attribute("pad_mode", reflect ? "reflect" : "edge"));
}

constexpr Rule kRules[] = {
    {"Concat", kStored, "Concat", Concat},
    {"Expand", kStored, "Broadcast", Expand},
    {"Gather", kStored, "Gather", Gather},
    {"Pad", kReals, "Pad Slice Gather", Pad, AcceptPad},
    {"Slice", kStored, "Slice Gather", Slice},
    {"Tile", kStored, "Tile", Tile},
    {"Transpose", kStored, "Transpose Gather", Transpose},
};

}  // namespace

std::span<const Rule> MovementRules() { return kRules; }

}  // namespace tenon::level_zero
