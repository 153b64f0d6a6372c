#include "shapes.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "tenon/sdk/geometry.hpp"

namespace tenon::level_zero {
namespace {

Shape WithRank(Shape dims, size_t rank) {
  dims.insert(dims.begin(), rank - dims.size(), 1);
  return dims;
}

Shape BroadcastShape(const std::vector<Shape>& shapes) {
  Shape all;
  for (const Shape& shape : shapes) {
    all = WithRank(all, std::max(all.size(), shape.size()));
    std::transform(shape.rbegin(), shape.rend(), all.rbegin(), all.rbegin(),
                   [](int64_t x, int64_t y) { return std::max(x, y); });
  }
  return all;
}

// Drops the axes that are 1 in `whole`, and merges neighbours along which the same parts are 1.
// Gives what becomes of `whole`.
Shape MergeAxes(const Shape& whole, std::vector<Shape>& parts) {
  std::vector<Shape> merged(parts.size());
  Shape result;
  for (Shape& part : parts) part = WithRank(part, whole.size());
  for (size_t axis = 0; axis < whole.size(); ++axis) {
    if (whole[axis] == 1) continue;
    bool joins = !result.empty();
    for (size_t i = 0; joins && i < parts.size(); ++i)
      joins = (merged[i].back() == 1) == (parts[i][axis] == 1);
    (joins ? result.back() : result.emplace_back(1)) *= whole[axis];
    for (size_t i = 0; i < parts.size(); ++i)
      (joins ? merged[i].back() : merged[i].emplace_back(1)) *= parts[i][axis];
  }
  parts = merged;
  return result;
}

// Takes the axes of `order` that stay side by side as one, and drops those of size 1.
void MergeForTranspose(Shape& dims, Shape& order) {
  for (size_t i = order.size(); i-- > 0;) {
    const int64_t axis = order[i];
    const bool follows = i > 0 && order[i - 1] == axis - 1;
    if (dims[axis] != 1 && !follows) continue;
    if (follows) dims[axis - 1] *= dims[axis];
    dims.erase(dims.begin() + axis);
    order.erase(order.begin() + static_cast<int64_t>(i));
    for (int64_t& other : order) other -= other > axis ? 1 : 0;
    i = order.size();
  }
}

Shape Permuted(const Shape& dims, const Shape& order) {
  Shape result;
  for (const int64_t axis : order) result.push_back(dims[axis]);
  return result;
}

// The compiler may never finish a transpose of integers with four axes or more.
Tensor PermuteByPicking(Lowering& l, const Tensor& x, const Shape& order) {
  const Shape strides = Permuted(sdk::Strides(x.dims), order);
  std::vector<int32_t> places = {0};
  for (size_t i = 0; i < order.size(); ++i) {
    for (const int32_t start : std::exchange(places, {})) {
      for (int64_t at = 0; at < x.dims[order[i]]; ++at)
        places.push_back(static_cast<int32_t>(start + at * strides[i]));
    }
  }
  return Pick(l, x.Reshaped({x.count()}), l.Constant(TN_I32, {x.count()}, places.data()), 0);
}

}  // namespace

void RequireFew(int64_t count, int64_t most, const std::string& what) {
  if (count <= most) return;
  sdk::Decline("the NPU's compiler would take minutes for more than " + std::to_string(most) + " " +
               what);
}

Tensor AroundAxis(const Tensor& x, int64_t axis) {
  const auto [before, length, after] = sdk::SplitAt(x.dims, axis);
  return x.Reshaped({before, length, after});
}

Shape Resized(Shape dims, int64_t axis, int64_t size) {
  dims[axis] = size;
  return dims;
}

Tensor Elementwise(Lowering& l, std::string_view type, std::vector<Tensor> operands, DType dtype,
                   const std::string& attributes, const std::vector<Tensor>& settings) {
  std::vector<Shape> shapes(operands.size());
  std::ranges::transform(operands, shapes.begin(), &Tensor::dims);
  const Shape dims = BroadcastShape(shapes);
  Shape merged = dims;
  // Long vectors are refused, since only tensors of more axes can be cut into tiles.
  constexpr int64_t kLongVector = 1 << 16;
  constexpr int64_t kLongestAxis = 1 << 21;
  // It broadcasts one operand to another, but not always each to the other.
  const auto is_whole = [&](const Tensor& operand) {
    return operand.count() == ElementCount(dims);
  };
  const bool has_whole = std::ranges::any_of(operands, is_whole);
  if (std::ssize(dims) > kNpuRank || (dims.size() == 1 && dims[0] > kLongVector) || !has_whole) {
    merged = MergeAxes(dims, shapes);
    // The reshaping also keeps the compiler from folding these broadcasts back into the layer.
    if (std::ssize(merged) > kNpuRank || !has_whole) {
      for (Tensor& operand : operands) {
        if (operand.count() > 1) operand = Broadcast(l, operand, dims);
      }
      std::ranges::transform(operands, shapes.begin(), &Tensor::dims);
      merged = MergeAxes(dims, shapes);
    }
    if (merged.size() == 1 && merged[0] > kLongestAxis) {
      int64_t columns = 4096;
      while (merged[0] % columns != 0) --columns;
      RequireFew(merged[0] / columns, kLongestAxis, "elements in a row");
      merged = {merged[0] / columns, columns};
      for (Shape& shape : shapes) shape = ElementCount(shape) > 1 ? merged : Shape();
    }
    merged = WithRank(merged, kNpuRank);
    for (size_t i = 0; i < operands.size(); ++i)
      operands[i] = operands[i].Reshaped(WithRank(shapes[i], kNpuRank));
  }
  if (dtype == 0) dtype = operands.back().dtype;
  operands.insert(operands.end(), settings.begin(), settings.end());
  return l.Layer(type, operands, merged, attributes, dtype).Reshaped(dims);
}

Tensor Broadcast(Lowering& l, const Tensor& x, const Shape& dims) {
  if (x.count() == ElementCount(dims)) return x.Reshaped(dims);
  const auto stretch = [&](const Tensor& from, const Shape& to) {
    return l.network().Layer("Broadcast", {from, l.Ints(to)}, x.dtype, to,
                             Attribute("mode", "numpy"));
  };
  if (std::ssize(dims) <= kNpuRank) return stretch(x, dims);
  std::vector<Shape> shapes = {x.dims};
  const Shape merged = MergeAxes(dims, shapes);
  Tensor result = x.Reshaped(shapes[0]);
  for (int64_t axis = 0; axis < result.rank(); ++axis) {
    if (result.dims[axis] == merged[axis]) continue;
    const Tensor line = AroundAxis(result, axis);
    result = stretch(line, Resized(line.dims, 1, merged[axis]))
                 .Reshaped(Resized(result.dims, axis, merged[axis]));
  }
  return result.Reshaped(dims);
}

Tensor Permute(Lowering& l, const Tensor& x, const Shape& order) {
  Shape dims = x.dims;
  Shape moves = order;
  MergeForTranspose(dims, moves);
  Tensor result = x.Reshaped(dims);
  if (std::ssize(dims) >= kNpuRank && !Contains(kReals, x.dtype)) {
    result = PermuteByPicking(l, result, moves);
  } else if (std::ssize(dims) > kNpuRank) {
    // The axes are brought to the front one by one, the last first.
    Shape now(dims.size());
    std::iota(now.begin(), now.end(), 0);
    for (auto axis = moves.rbegin(); axis != moves.rend(); ++axis) {
      const auto place = std::ranges::find(now, *axis);
      result = AroundAxis(result.Reshaped(Permuted(dims, now)), place - now.begin());
      result = Permute(l, result, {1, 0, 2});
      std::rotate(now.begin(), place, place + 1);
    }
  } else if (dims.size() > 1) {
    result = l.Layer("Transpose", {result, l.Ints(moves)}, Permuted(dims, moves));
  }
  return result.Reshaped(Permuted(x.dims, order));
}

Tensor Pick(Lowering& l, const Tensor& x, const Tensor& indices, int64_t axis) {
  Shape dims = x.dims;
  dims.insert(dims.erase(dims.begin() + axis), indices.dims.begin(), indices.dims.end());
  if (x.rank() > kNpuRank || std::ssize(dims) > kNpuRank || indices.rank() == 0)
    return Pick(l, AroundAxis(x, axis), indices.Reshaped({indices.count()}), 1).Reshaped(dims);
  return l.Layer("Gather", {x, indices, l.Scalar(TN_I64, static_cast<double>(axis))}, dims,
                 Attribute("batch_dims", 0));
}

Tensor SliceAxis(Lowering& l, const Tensor& x, int64_t axis, int64_t start, int64_t step,
                 int64_t count) {
  if (count == 1) step = 1;
  if (step == 1 && count == x.dims[axis]) return x;
  const Shape dims = Resized(x.dims, axis, count);
  if (x.rank() > kNpuRank)
    return SliceAxis(l, AroundAxis(x, axis), 1, start, step, count).Reshaped(dims);
  // The compiler steps backwards with a copy for each place.
  if (step < 0 && count > 16) {
    std::vector<int32_t> places(count);
    for (int64_t i = 0; i < count; ++i) places[i] = static_cast<int32_t>(start + i * step);
    return Pick(l, x, l.Constant(TN_I32, {count}, places.data()), axis);
  }
  int64_t stop = start + step * (count - 1) + (step > 0 ? 1 : -1);
  if (stop < 0) stop = -x.dims[axis] - 1;  // -1 would count from the end.
  return l.Layer("Slice", {x, l.Ints({start}), l.Ints({stop}), l.Ints({step}), l.Ints({axis})},
                 dims);
}

Tensor PadWith(Lowering& l, Tensor x, const Shape& before, const Shape& after,
               const Tensor& filler) {
  Shape dims = x.dims;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    dims[axis] += before[axis] + after[axis];
    if (x.rank() <= kNpuRank) continue;
    x = PadWith(l, AroundAxis(x, axis), {0, before[axis], 0}, {0, after[axis], 0}, filler)
            .Reshaped(Resized(x.dims, axis, dims[axis]));
  }
  if (dims == x.dims) return x;
  return l.Layer("Pad", {x, l.Ints(before), l.Ints(after), filler}, dims,
                 Attribute("pad_mode", "constant"));
}

// Each of the reductions gives the same when it is done in parts.
Tensor ReduceAxes(Lowering& l, std::string_view type, const Tensor& x, const Shape& axes) {
  Shape dims = x.dims;
  for (const int64_t axis : axes) dims[axis] = 1;
  // It cannot cut a norm into tiles, so all that it reduces must fit the NPU's fast memory.
  if (type.starts_with("ReduceL") && x.count() / ElementCount(dims) > 1 << 18)
    sdk::Decline("the NPU's compiler cannot take the norm of so many elements");
  if (x.rank() <= kNpuRank)
    return l.Layer(type, {x, l.Ints(axes)}, dims, BoolAttribute("keep_dims", true));
  std::vector<Shape> shapes = {dims};
  Tensor result = x.Reshaped(MergeAxes(x.dims, shapes));
  Shape reduced;
  for (int64_t axis = 0; axis < result.rank(); ++axis) {
    if (shapes[0][axis] == 1) reduced.push_back(axis);
  }
  if (reduced.empty()) return ReduceAxes(l, type, x.Reshaped({x.count(), 1}), {1}).Reshaped(dims);
  if (result.rank() <= kNpuRank) return ReduceAxes(l, type, result, reduced).Reshaped(dims);
  for (const int64_t axis : reduced)
    result =
        ReduceAxes(l, type, AroundAxis(result, axis), {1}).Reshaped(Resized(result.dims, axis, 1));
  return result.Reshaped(dims);
}

// The compiler broadcasts no batch axes. Those along which only `a` varies can often join its rows,
// as the heads of grouped-query attention do.
Tensor MatrixProduct(Lowering& l, Tensor a, Tensor b, bool transpose_a, bool transpose_b) {
  if (a.rank() == 1) a = a.Reshaped({1, a.count()});
  if (b.rank() == 1) b = b.Reshaped({b.count(), 1});
  const size_t rank = std::max(a.dims.size(), b.dims.size());
  Shape left = WithRank(a.dims, rank);
  const Shape right = WithRank(b.dims, rank);
  for (size_t axis = rank - 2; !transpose_a && axis-- > 0 && right[axis] == 1;)
    left[rank - 2] *= std::exchange(left[axis], 1);
  const Shape batch =
      BroadcastShape({{left.begin(), left.end() - 2}, {right.begin(), right.end() - 2}});
  RequireFew(ElementCount(batch), 2048, "products in a batch");
  const Shape front = ElementCount(batch) > 1 ? Shape{1, ElementCount(batch)} : Shape();
  const auto with_matrix = [](Shape dims, int64_t rows, int64_t columns) {
    dims.insert(dims.end(), {rows, columns});
    return dims;
  };
  const auto stacked = [&](const Tensor& x, const Shape& dims) {
    return Broadcast(l, x.Reshaped(dims), with_matrix(batch, dims[rank - 2], dims[rank - 1]))
        .Reshaped(with_matrix(front, dims[rank - 2], dims[rank - 1]));
  };
  return l.Layer(
      "MatMul", {stacked(a, left), stacked(b, right)},
      with_matrix(front, left[rank - (transpose_a ? 1 : 2)], right[rank - (transpose_b ? 2 : 1)]),
      BoolAttribute("transpose_a", transpose_a) + BoolAttribute("transpose_b", transpose_b));
}

}  // namespace tenon::level_zero
