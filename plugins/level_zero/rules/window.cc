// Ops that slide a window over an image: convolutions, pooling and resizing.

#include <algorithm>
#include <utility>

#include "lowering.h"
#include "range/scaling.h"
#include "tenon/sdk/geometry.hpp"

namespace tenon::level_zero {
namespace {

using Axes = std::vector<sdk::WindowAxis>;
using sdk::WindowAxis;

constexpr char kCoordinates[] = "coordinate_transformation_mode";

Shape Column(const Axes& axes, int64_t WindowAxis::*member) {
  Shape values;
  for (const WindowAxis& axis : axes) values.push_back(axis.*member);
  return values;
}

// Along the spatial axes.
Tensor PadWithZeros(Lowering& l, const Tensor& x, Shape before, Shape after) {
  for (Shape* pads : {&before, &after}) pads->insert(pads->begin(), {0, 0});
  return PadWith(l, x, before, after, l.Scalar(x.dtype, 0));
}

std::string Placement(const Axes& axes) {
  return Attribute("strides", Column(axes, &WindowAxis::stride)) +
         Attribute("pads_begin", Column(axes, &WindowAxis::pad_begin)) +
         Attribute("pads_end", Column(axes, &WindowAxis::pad_end)) +
         Attribute("auto_pad", "explicit");
}

std::string Dilations(const Axes& axes) {
  return Attribute("dilations", Column(axes, &WindowAxis::dilation));
}

int64_t Extent(const WindowAxis& axis) { return (axis.kernel - 1) * axis.dilation + 1; }

void AcceptRank(const sdk::Node& node) {
  if (node.input(0).rank() > 5) sdk::Decline("the NPU's windows have at most 3 dimensions");
}

bool IsDilated(const sdk::Node& node) {
  const sdk::Dims dilations = node.attributes().Ints("dilations");
  return std::any_of(dilations.begin(), dilations.end(), [](int64_t d) { return d != 1; });
}

void AcceptConv(const sdk::Node& node) {
  AcceptRank(node);
  if (node.input(0).rank() == 5 && !IsBakedIn(node.input(1)))
    sdk::Decline("the NPU's compiler crashes on a 3-D convolution whose weights are not constant");
}

void AcceptConvTranspose(const sdk::Node& node) {
  AcceptConv(node);
  if (IsDilated(node))
    sdk::Decline("the NPU's compiler gets the size of a dilated transposed convolution wrong");
  if (node.input(0).rank() == 5 && node.attributes().Int("group", 1) > 1)
    sdk::Decline("the NPU's compiler has no transposed convolution in 3-D with groups");
}

double Headroom(const Lowering& l) { return HeadroomFor(l.node().input(2)); }

// The product, divided by the headroom. The IR gives groups an axis of their own, in front of the
// weights.
Tensor Convolve(Lowering& l, const std::string& type, const Tensor& x, const Shape& dims,
                const std::string& attributes) {
  RequireFew(x.dims[0], kMostImages, "images");
  for (const int64_t taps : l.node().input(1).dims().subspan(2))
    RequireFew(taps, type == "Convolution" ? 2048 : 256, "taps along an axis");
  const Tensor weights = Times(l, l.input(1), 1 / Headroom(l));
  const int64_t groups = l.attributes().Int("group", 1);
  if (groups == 1) return l.Layer(type, {x, weights}, dims, attributes);
  Shape grouped = weights.dims;
  grouped[0] /= groups;
  grouped.insert(grouped.begin(), groups);
  return l.Layer("Group" + type, {x, weights.Reshaped(grouped)}, dims, attributes);
}

// Finishes what Convolve gave.
Tensor AddBias(Lowering& l, const Tensor& y) {
  if (!l.node().input(2)) return y;
  const double headroom = Headroom(l);
  return Times(l, l.Combine("Add", y, Times(l, l.PerChannel(2), 1 / headroom)), headroom);
}

// The compiler repeats its work for each image of a batch. So many images are stacked into one tall
// one, each with its own padding, and the rows whose windows straddle two images are cut out.
Tensor ConvolveStacked(Lowering& l, Axes axes) {
  WindowAxis& rows = axes.front();
  const int64_t images = l.input(0).dims[0];
  const int64_t reach = (rows.output - 1) * rows.stride + Extent(rows);
  const int64_t steps = sdk::CeilDiv(std::max(rows.pad_begin + rows.input, reach), rows.stride);
  const int64_t height = steps * rows.stride;
  Shape before(axes.size());
  Shape after(axes.size());
  before[0] = std::exchange(rows.pad_begin, 0);
  after[0] = height - before[0] - rows.input;
  rows.pad_end = std::max<int64_t>(Extent(rows) - rows.stride, 0);

  // Exchanges the first two axes.
  const auto exchange = [&](const Tensor& x) {
    const Tensor flat = x.Reshaped({x.dims[0], x.dims[1], sdk::SplitAt(x.dims, 1).inner});
    return Permute(l, flat, {1, 0, 2})
        .Reshaped(Resized(Resized(x.dims, 0, x.dims[1]), 1, x.dims[0]));
  };
  const Tensor padded = PadWithZeros(l, l.input(0), before, after);
  const Tensor tall =
      exchange(padded).Reshaped(Resized(Resized(padded.dims, 0, 1), 2, images * height));
  const Shape dims = Resized(l.output_dims(), 2, steps);
  const Tensor y = Convolve(l, "Convolution", tall, Resized(Resized(dims, 0, 1), 2, images * steps),
                            Placement(axes) + Dilations(axes));
  const Tensor apart = y.Reshaped(Resized(Resized(dims, 0, dims[1]), 1, images));
  return exchange(SliceAxis(l, apart, 2, 0, 1, rows.output));
}

Tensor Conv(Lowering& l) {
  AcceptConv(l.node());
  if (l.node().input(0).count() == 0) return AddBias(l, l.Filled(0));
  const Axes axes = sdk::Window(l.node(), l.node().input(1));
  if (l.input(0).dims[0] > kMostImages) return AddBias(l, ConvolveStacked(l, axes));
  return AddBias(l, Convolve(l, "Convolution", l.input(0), l.output_dims(),
                             Placement(axes) + Dilations(axes)));
}

Tensor ConvTranspose(Lowering& l) {
  AcceptConvTranspose(l.node());
  if (l.node().input(0).count() == 0) return AddBias(l, l.Filled(0));
  const std::string_view auto_pad = l.attributes().String("auto_pad");
  const bool derived = auto_pad.starts_with("SAME") || !l.attributes().Ints("output_shape").empty();
  const sdk::Dims output_padding = l.attributes().Ints("output_padding");
  if (l.node().input(0).dim(1) > 8192) sdk::Decline("the NPU's compiler cannot split its channels");
  // Pads cut the full result. Where the output reaches past it, zeros are added afterwards.
  Axes axes = sdk::Window(l.node(), l.node().input(1));
  Shape dims = l.output_dims();
  Shape after;
  for (size_t i = 0; i < axes.size(); ++i) {
    WindowAxis& axis = axes[i];
    const int64_t excess = (axis.input - 1) * axis.stride + Extent(axis) - axis.output;
    if (derived) {
      const int64_t total =
          std::max<int64_t>(excess + (output_padding.empty() ? 0 : output_padding[i]), 0);
      axis.pad_begin = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    }
    after.push_back(std::max<int64_t>(axis.pad_begin - excess, 0));
    axis.pad_end = std::max<int64_t>(excess - axis.pad_begin, 0);
    dims[i + 2] -= after.back();
    if (dims[i + 2] <= 0) return AddBias(l, l.Filled(0));
  }
  // The layer cuts less than a kernel from each end, and slices do the rest.
  Shape uncut = dims;
  Shape starts;
  for (size_t i = 0; i < axes.size(); ++i) {
    WindowAxis& axis = axes[i];
    starts.push_back(axis.pad_begin >= axis.kernel ? std::exchange(axis.pad_begin, 0) : 0);
    uncut[i + 2] += starts[i] + (axis.pad_end >= axis.kernel ? std::exchange(axis.pad_end, 0) : 0);
  }
  Tensor y =
      Convolve(l, "ConvolutionBackpropData", l.input(0), uncut, Placement(axes) + Dilations(axes));
  for (int64_t axis = 2; axis < y.rank(); ++axis)
    y = SliceAxis(l, y, axis, starts[axis - 2], 1, dims[axis]);
  return AddBias(l, PadWithZeros(l, y, Shape(after.size()), after));
}

// The IR and ONNX disagree on `ceil_mode`, so the end is padded as far as the last window reaches.
std::string Pooling(const sdk::Node& node, Axes axes) {
  AcceptRank(node);
  if (node.input(0).count() == 0) sdk::Decline("its windows hold only padding");
  for (WindowAxis& axis : axes) {
    const int64_t reach = (axis.output - 1) * axis.stride + Extent(axis);
    axis.pad_end = std::max<int64_t>(reach - axis.input - axis.pad_begin, 0);
  }
  return Placement(axes) + Attribute("kernel", Column(axes, &WindowAxis::kernel)) +
         Attribute("rounding_type", "floor");
}

// Images become further channels, since the compiler repeats its work for each.
Tensor Pool(Lowering& l, std::string_view type, const Tensor& x, const std::string& attributes) {
  const auto as_one_image = [](Shape dims) {
    dims[1] *= std::exchange(dims[0], 1);
    return dims;
  };
  return l
      .Layer(type, {x.Reshaped(as_one_image(x.dims))}, as_one_image(l.output_dims()), attributes)
      .Reshaped(l.output_dims());
}

void AcceptMaxPool(const sdk::Node& node) {
  AcceptRank(node);
  if (node.output(1)) sdk::Decline("half precision would change the indices that it gives");
}

Tensor MaxPool(Lowering& l) {
  const Axes axes = sdk::Window(l.node());
  const std::string attributes = Pooling(l.node(), axes);
  // Half precision has every byte.
  const Tensor x =
      l.Convert(l.input(0), Contains(kReals, l.output_dtype()) ? l.output_dtype() : TN_F32);
  const Tensor y = IsDilated(l.node())
                       ? Pool(l, "MaxPool-8", x,
                              attributes + Dilations(axes) + Attribute("index_element_type", "i32"))
                       : Pool(l, "MaxPool", x, attributes);
  return l.Convert(y, l.output_dtype());
}

void AcceptAveragePool(const sdk::Node& node) {
  AcceptRank(node);
  if (IsDilated(node)) sdk::Decline("the NPU's average pooling has no dilations");
}

// How many of each window's places count, along one axis. ONNX may count the pads that were asked
// for, but never those that `ceil_mode` adds.
std::vector<int64_t> CountedTaps(const WindowAxis& axis, bool count_pads) {
  std::vector<int64_t> counts;
  for (int64_t i = 0; i < axis.output; ++i) {
    const int64_t start = i * axis.stride - axis.pad_begin;
    const int64_t end = std::min(start + axis.kernel, axis.input + (count_pads ? axis.pad_end : 0));
    counts.push_back(end - (count_pads ? start : std::max<int64_t>(start, 0)));
  }
  return counts;
}

// The compiler leaves pads out of the count only in some cases. So the layer counts them all, and
// factors put the edges right.
Tensor AveragePool(Lowering& l) {
  const Axes axes = sdk::Window(l.node());
  const std::string attributes = Pooling(l.node(), axes) + BoolAttribute("exclude-pad", false);
  Tensor y = Pool(l, "AvgPool", l.input(0), attributes);
  for (size_t i = 0; i < axes.size(); ++i) {
    std::vector<float> factors;
    for (const int64_t taps : CountedTaps(axes[i], l.attributes().Int("count_include_pad") != 0))
      factors.push_back(static_cast<float>(axes[i].kernel) / static_cast<float>(taps));
    if (std::ranges::count(factors, 1) == std::ssize(factors)) continue;
    if (!std::ranges::all_of(factors, [](float factor) { return factor > 0 && factor <= 256; }))
      sdk::Decline("its windows hold next to nothing but padding");
    const Shape dims = Resized(Shape(y.rank(), 1), static_cast<int64_t>(i) + 2, axes[i].output);
    y = l.Combine("Multiply", y, l.Convert(l.Constant(TN_F32, dims, factors.data()), y.dtype));
  }
  return y;
}

// The value of a string attribute, if the IR has it under the same name.
std::string_view Choice(const sdk::Node& node, std::string_view name,
                        std::initializer_list<std::string_view> known) {
  const std::string_view value = node.attributes().String(name);
  if (std::find(known.begin(), known.end(), value) == known.end()) {
    sdk::Decline("the NPU's layer has no " + std::string(name) + " " + std::string(value));
  }
  return value;
}

std::string Interpolation(const sdk::Node& node) {
  if (node.attributes().Int("antialias") != 0) sdk::Decline("the NPU's layer does not antialias");
  Choice(node, "keep_aspect_ratio_policy", {"stretch"});
  const bool nearest = Choice(node, "mode", {"nearest", "linear"}) == "nearest";
  return Attribute("mode", nearest ? "nearest" : "linear_onnx") +
         Attribute(kCoordinates,
                   Choice(node, kCoordinates,
                          {"half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"})) +
         Attribute("nearest_mode",
                   Choice(node, "nearest_mode",
                          {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
}

// The IR aligns corners as ONNX does only for whole scales. The host gives a claim of version 1 no
// others.
void AcceptResize(const sdk::Node& node) { Interpolation(node); }

// Resizes the last two axes of an image of rank 4.
Tensor Interpolate(Lowering& l, const Tensor& x, const Shape& sizes, std::span<const float> scales,
                   bool by_scales) {
  return l.Layer("Interpolate",
                 {x, l.Ints(sizes), l.Constant(TN_F32, {2}, scales.data()), l.Ints({2, 3})},
                 {x.dims[0], x.dims[1], sizes[0], sizes[1]},
                 Interpolation(l.node()) +
                     Attribute("shape_calculation_mode", by_scales ? "scales" : "sizes"));
}

Tensor Resize(Lowering& l) {
  Tensor x = l.input(0);
  if (x.empty()) sdk::Invalid("Resize has no elements to interpolate");
  const Shape dims = l.output_dims();
  std::vector<float> scales;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    scales.push_back(static_cast<float>(dims[axis]) / static_cast<float>(x.dims[axis]));
  }
  bool by_scales = false;
  const sdk::Value given = l.node().input(2);
  const sdk::Dims axes = l.attributes().Ints("axes");
  const std::vector<double> values =
      given && given.count() > 0 ? given.ReadDoubles() : std::vector<double>();
  for (size_t i = 0; i < values.size(); ++i) {
    float& scale = scales[axes.empty() ? i : sdk::NormalizeAxis(axes[i], x.rank())];
    by_scales |= scale != values[i];
    scale = static_cast<float>(values[i]);
  }
  if (x.rank() == 4 && scales[0] == 1 && scales[1] == 1) {
    return Interpolate(l, x, {dims[2], dims[3]}, std::span(scales).last(2), by_scales);
  }
  Shape now = x.dims;
  for (int64_t axis = 0; axis < std::ssize(now); ++axis) {
    if (scales[axis] == 1) continue;
    const auto [outer, length, inner] = sdk::SplitAt(now, axis);
    const float pair[] = {scales[axis], 1};
    x = Interpolate(l, x.Reshaped({1, outer, length, inner}), {dims[axis], inner}, pair, by_scales);
    now[axis] = dims[axis];
  }
  return x;
}

constexpr Rule kRules[] = {
    {"AveragePool", kReals, "AvgPool Multiply", AveragePool, AcceptAveragePool},
    {"Conv", kReals, "Convolution GroupConvolution Pad Slice Transpose Gather Add Multiply", Conv,
     AcceptConv},
    {"ConvTranspose", kReals,
     "ConvolutionBackpropData GroupConvolutionBackpropData Pad Slice Add Multiply", ConvTranspose,
     AcceptConvTranspose},
    {"MaxPool", kReals | DTypes(TN_I8, TN_U8), "MaxPool MaxPool-8", MaxPool, AcceptMaxPool},
    {"Resize", kReals, "Interpolate", Resize, AcceptResize},
};

}  // namespace

std::span<const Rule> WindowRules() { return kRules; }

}  // namespace tenon::level_zero
