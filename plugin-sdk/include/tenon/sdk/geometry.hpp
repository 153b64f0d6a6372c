// Shape arithmetic that most plugins need in `prepare`: strides, broadcasting, windows and slices.
#ifndef TENON_SDK_GEOMETRY_HPP_
#define TENON_SDK_GEOMETRY_HPP_

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#include "tenon/sdk/node.hpp"

namespace tenon::sdk {

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t multiple) { return CeilDiv(a, multiple) * multiple; }
constexpr size_t NormalizeAxis(int64_t axis, int rank) {
  return static_cast<size_t>(axis < 0 ? axis + rank : axis);
}

// In elements, of a dense tensor.
inline std::vector<int64_t> Strides(Dims dims) {
  std::vector<int64_t> strides(dims.size(), 1);
  for (size_t i = dims.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * dims[i - 1];
  return strides;
}

// The strides with which to read a dense `from` as if it had the shape `to`.
inline std::vector<int64_t> BroadcastStrides(Dims from, Dims to) {
  const std::vector<int64_t> dense = Strides(from);
  std::vector<int64_t> strides(to.size(), 0);
  for (size_t i = 1; i <= std::min(from.size(), to.size()); ++i) {
    if (from[from.size() - i] != 1) strides[to.size() - i] = dense[from.size() - i];
  }
  return strides;
}

// A walk over `dims`, with strides for each operand.
struct Walk {
  std::vector<int64_t> dims;
  std::vector<std::vector<int64_t>> strides;
};

// The same walk with the fewest axes: at least one.
inline Walk Coalesce(const Walk& walk) {
  Walk result{{}, std::vector<std::vector<int64_t>>(walk.strides.size())};
  for (size_t axis = 0; axis < walk.dims.size(); ++axis) {
    if (walk.dims[axis] == 1) continue;
    bool merge = !result.dims.empty();
    for (size_t k = 0; merge && k < walk.strides.size(); ++k) {
      merge = result.strides[k].back() == walk.strides[k][axis] * walk.dims[axis];
    }
    if (!merge) {
      result.dims.push_back(1);
      for (auto& strides : result.strides) strides.push_back(0);
    }
    result.dims.back() *= walk.dims[axis];
    for (size_t k = 0; k < walk.strides.size(); ++k)
      result.strides[k].back() = walk.strides[k][axis];
  }
  if (result.dims.empty()) {
    result.dims.push_back(1);
    for (auto& strides : result.strides) strides.push_back(0);
  }
  return result;
}

// A tensor seen as [outer, length, inner] about one axis.
struct AxisSplit {
  int64_t outer;
  int64_t length;
  int64_t inner;
};

inline AxisSplit SplitAt(Dims dims, int64_t axis) {
  const size_t at = NormalizeAxis(axis, static_cast<int>(dims.size()));
  return {ElementCount(dims.first(at)), dims[at], ElementCount(dims.subspan(at + 1))};
}

// One spatial axis of a convolution or pooling, with `auto_pad` resolved. Output o reads inputs
// o * stride - pad_begin + k * dilation. With `ceil_mode` that may pass `pad_end`.
struct WindowAxis {
  int64_t input;
  int64_t output;
  int64_t kernel;
  int64_t stride;
  int64_t dilation;
  int64_t pad_begin;
  int64_t pad_end;
};

// For a node with known shapes. A convolution passes its weights, which decide the kernel.
inline std::vector<WindowAxis> Window(const Node& node, const Value& weights = {}) {
  const AttributeView attributes = node.attributes();
  const auto at = [&](std::string_view name, size_t i, int64_t otherwise) {
    const Dims list = attributes.Ints(name);
    return i < list.size() ? list[i] : otherwise;
  };
  const std::string_view auto_pad = attributes.String("auto_pad", "NOTSET");
  std::vector<WindowAxis> axes(node.input(0).dims().size() - 2);
  for (size_t i = 0; i < axes.size(); ++i) {
    WindowAxis& axis = axes[i];
    axis = {node.input(0).dims()[i + 2],
            node.output().dims()[i + 2],
            weights ? weights.dims()[i + 2] : at("kernel_shape", i, 1),
            at("strides", i, 1),
            at("dilations", i, 1),
            0,
            0};
    if (auto_pad == "NOTSET") {
      axis.pad_begin = at("pads", i, 0);
      axis.pad_end = at("pads", i + axes.size(), 0);
    } else if (auto_pad != "VALID") {
      const int64_t reach = (axis.output - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
      const int64_t total = std::max<int64_t>(reach - axis.input, 0);
      axis.pad_begin = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
      axis.pad_end = total - axis.pad_begin;
    }
  }
  return axes;
}

// Where a Slice node starts and how it steps, on every axis of its input. The output's shape gives
// the lengths.
struct SliceAxis {
  int64_t start = 0;
  int64_t step = 1;
};

inline std::vector<SliceAxis> SliceAxes(const Node& node) {
  const Value data = node.input(0);
  const std::vector<int64_t> starts = node.input(1).ReadInts();
  const auto axes = node.input(3) ? node.input(3).ReadInts() : std::vector<int64_t>();
  const auto steps = node.input(4) ? node.input(4).ReadInts() : std::vector<int64_t>();
  std::vector<SliceAxis> result(data.dims().size());
  for (size_t i = 0; i < starts.size(); ++i) {
    const size_t axis = axes.empty() ? i : NormalizeAxis(axes[i], data.rank());
    const int64_t size = data.dims()[axis];
    const int64_t step = steps.empty() ? 1 : steps[i];
    const int64_t start = starts[i] < 0 ? starts[i] + size : starts[i];
    result[axis].start = std::max<int64_t>(std::min(start, step > 0 ? size : size - 1), 0);
    // A step that is taken at most once may be too large to multiply by a stride.
    result[axis].step = node.output().dims()[axis] > 1 ? step : 1;
  }
  return result;
}

// For each axis of a Reduce... node's input, whether it is reduced.
inline std::vector<bool> ReducedAxes(const Node& node) {
  const auto axes = node.input(1) ? node.input(1).ReadInts() : std::vector<int64_t>();
  std::vector<bool> reduced(node.input(0).dims().size(),
                            axes.empty() && node.attributes().Int("noop_with_empty_axes") == 0);
  for (const int64_t axis : axes) reduced[NormalizeAxis(axis, node.input(0).rank())] = true;
  return reduced;
}

}  // namespace tenon::sdk

#endif  // TENON_SDK_GEOMETRY_HPP_
