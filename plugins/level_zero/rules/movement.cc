// Ops that only pick and arrange elements.

#include <algorithm>
#include <numeric>

#include "lowering.h"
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
  return l.Last("Transpose", {x, l.Ints(order)});
}

Tensor Concat(Lowering& l) {
  std::vector<Tensor> parts;
  for (size_t i = 0; i < l.node().num_inputs(); ++i) parts.push_back(l.input(i));
  std::erase_if(parts, [](const Tensor& part) { return part.empty(); });
  if (parts.size() == 1) return parts[0];
  const int64_t axis = sdk::NormalizeAxis(l.attributes().Int("axis"), parts[0].rank());
  return l.Last("Concat", parts, Attribute("axis", axis));
}

Tensor Expand(Lowering& l) { return l.Broadcast(l.input(0), l.output_dims()); }

Tensor Tile(Lowering& l) {
  Tensor x = l.input(0);
  if (x.dims == l.output_dims()) return x;
  return l.Last("Tile", {x, l.Ints(l.node().input(1).ReadInts())});
}

Tensor Cut(Lowering& l, const Tensor& x, const std::vector<sdk::SliceAxis>& slices,
           const Shape& dims) {
  Shape starts;
  Shape stops;
  Shape steps;
  Shape axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const auto [start, step] = slices[axis];
    if (step == 1 && dims[axis] == x.dims[axis]) continue;
    const int64_t stop = start + step * (dims[axis] - 1) + (step > 0 ? 1 : -1);
    starts.push_back(start);
    stops.push_back(stop < 0 ? -x.dims[axis] - 1 : stop);  // -1 would count from the end.
    steps.push_back(step);
    axes.push_back(axis);
  }
  if (axes.empty()) return x;
  return l.Layer("Slice", {x, l.Ints(starts), l.Ints(stops), l.Ints(steps), l.Ints(axes)}, dims);
}

Tensor Slice(Lowering& l) { return Cut(l, l.input(0), sdk::SliceAxes(l.node()), l.output_dims()); }

Tensor Pick(Lowering& l, const Tensor& x, const Tensor& indices, int64_t axis) {
  Shape dims = x.dims;
  dims.insert(dims.erase(dims.begin() + axis), indices.dims.begin(), indices.dims.end());
  return l.Layer("Gather", {x, indices, l.Scalar(TN_I64, axis)}, dims, Attribute("batch_dims", 0));
}

// An index that is in range fits 32 bits, as every dimension does.
Tensor Gather(Lowering& l) {
  const Tensor x = l.input(0);
  if (x.empty()) sdk::Invalid("Gather has indices into an empty axis");
  const int64_t axis = sdk::NormalizeAxis(l.attributes().Int("axis"), x.rank());
  const sdk::Value given = l.node().input(1);
  const int64_t size = x.dims[axis];
  if (!IsBakedIn(given)) {
    l.CheckIndices(given, size);
    return Pick(l, x, l.Convert(l.input(1), TN_I32), axis);
  }
  std::vector<int32_t> indices;
  for (const int64_t index : given.ReadInts()) {
    CheckIndex(index, size);
    indices.push_back(static_cast<int32_t>(index < 0 ? index + size : index));
  }
  const Shape dims(given.dims().begin(), given.dims().end());
  return Pick(l, x, l.Constant(TN_I32, dims, indices.data()), axis);
}

// The IR's Pad neither wraps nor reflects more than once.
Tensor PadByPicking(Lowering& l, Tensor x, const Shape& before, bool reflect) {
  const Shape dims = l.output_dims();
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const int64_t size = x.dims[axis];
    if (dims[axis] == size) continue;
    const int64_t period = reflect ? std::max<int64_t>(2 * size - 2, 1) : size;
    std::vector<int32_t> indices;
    for (int64_t i = 0; i < dims[axis]; ++i) {
      const int64_t phase = ((i - before[axis]) % period + period) % period;
      indices.push_back(static_cast<int32_t>(phase < size ? phase : period - phase));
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
  bool reflects_once = true;
  for (size_t i = 0; i < pads.size() / 2; ++i) {
    const size_t axis = axes.empty() ? i : sdk::NormalizeAxis(axes[i], x.rank());
    slices[axis].start = std::max<int64_t>(-pads[i], 0);
    kept[axis] += std::min<int64_t>(pads[i + pads.size() / 2], 0) - slices[axis].start;
    kept[axis] = std::max<int64_t>(kept[axis], 0);
    before[axis] = std::max<int64_t>(pads[i], 0);
    after[axis] = dims[axis] - kept[axis] - before[axis];
    reflects_once &= std::max(before[axis], after[axis]) < kept[axis];
  }
  const std::string_view mode = l.attributes().String("mode");
  const auto filler = [&] {
    return node.input(2) ? l.Reshape(l.input(2), {}) : l.Scalar(x.dtype, 0);
  };
  if (ElementCount(kept) == 0) {
    if (mode != "constant") sdk::Invalid("Pad has no elements to repeat");
    return l.Broadcast(filler(), dims);
  }
  x = Cut(l, x, slices, kept);
  if (kept == dims) return x;
  if (mode == "constant") {
    return l.Last("Pad", {x, l.Ints(before), l.Ints(after), filler()},
                  Attribute("pad_mode", "constant"));
  }
  const bool reflect = mode == "reflect";
  if (mode == "wrap" || (reflect && !reflects_once)) return PadByPicking(l, x, before, reflect);
  return l.Last("Pad", {x, l.Ints(before), l.Ints(after)},
                Attribute("pad_mode", reflect ? "reflect" : "edge"));
}

constexpr Rule kRules[] = {
    {"Concat", kStored, "Concat", Concat},
    {"Expand", kStored, "Broadcast", Expand},
    {"Gather", kStored, "Gather", Gather},
    {"Pad", kReals, "Pad Slice Gather", Pad, AcceptPad},
    {"Slice", kStored, "Slice", Slice},
    {"Tile", kStored, "Tile", Tile},
    {"Transpose", kStored, "Transpose", Transpose},
};

}  // namespace

std::span<const Rule> MovementRules() { return kRules; }

}  // namespace tenon::level_zero
