// Ops that slide a window over an image: convolutions, pooling and resizing.

#include <algorithm>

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

// The pads of all axes, the batch and the channels too.
Tensor AllPads(Lowering& l, const Shape& spatial) {
  Shape pads = {0, 0};
  pads.insert(pads.end(), spatial.begin(), spatial.end());
  return l.Ints(pads);
}

Tensor PadWithZeros(Lowering& l, const Tensor& x, const Shape& before, const Shape& after) {
  Shape dims = x.dims;
  for (size_t i = 0; i < before.size(); ++i) dims[i + 2] += before[i] + after[i];
  if (dims == x.dims) return x;
  return l.Layer("Pad", {x, AllPads(l, before), AllPads(l, after), l.Scalar(x.dtype, 0)}, dims,
                 Attribute("pad_mode", "constant"));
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

double Headroom(const Lowering& l) { return HeadroomFor(l.node().input(2)); }

// The product, divided by the headroom. The IR gives groups an axis of their own, in front of the
// weights.
Tensor Convolve(Lowering& l, const std::string& type, const Shape& dims,
                const std::string& attributes) {
  const Tensor x = l.input(0);
  const Tensor weights = Times(l, l.input(1), 1 / Headroom(l));
  const int64_t groups = l.attributes().Int("group", 1);
  if (groups == 1) return l.Layer(type, {x, weights}, dims, attributes);
  Shape grouped = weights.dims;
  grouped[0] /= groups;
  grouped.insert(grouped.begin(), groups);
  return l.Layer("Group" + type, {x, l.Reshape(weights, grouped)}, dims, attributes);
}

// Finishes what Convolve gave.
Tensor AddBias(Lowering& l, const Tensor& y) {
  if (!l.node().input(2)) return y;
  const double headroom = Headroom(l);
  return Times(l, l.Combine("Add", y, Times(l, l.PerChannel(2), 1 / headroom)), headroom);
}

Tensor Conv(Lowering& l) {
  AcceptRank(l.node());
  if (l.node().input(0).count() == 0) return AddBias(l, l.Filled(0));
  const Axes axes = sdk::Window(l.node(), l.node().input(1));
  return AddBias(l, Convolve(l, "Convolution", l.output_dims(), Placement(axes) + Dilations(axes)));
}

Tensor ConvTranspose(Lowering& l) {
  AcceptRank(l.node());
  if (l.node().input(0).count() == 0) return AddBias(l, l.Filled(0));
  const std::string_view auto_pad = l.attributes().String("auto_pad");
  const bool derived = auto_pad.starts_with("SAME") || !l.attributes().Ints("output_shape").empty();
  const sdk::Dims output_padding = l.attributes().Ints("output_padding");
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
  const Tensor y = Convolve(l, "ConvolutionBackpropData", dims, Placement(axes) + Dilations(axes));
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

bool IsDilated(const sdk::Node& node) {
  const sdk::Dims dilations = node.attributes().Ints("dilations");
  return std::any_of(dilations.begin(), dilations.end(), [](int64_t d) { return d != 1; });
}

void AcceptMaxPool(const sdk::Node& node) {
  AcceptRank(node);
  if (node.output(1)) sdk::Decline("half precision would change the indices that it gives");
}

Tensor MaxPool(Lowering& l) {
  const Axes axes = sdk::Window(l.node());
  const std::string attributes = Pooling(l.node(), axes);
  if (!IsDilated(l.node())) return l.Last("MaxPool", {l.input(0)}, attributes);
  return l.Last("MaxPool-8", {l.input(0)},
                attributes + Dilations(axes) + Attribute("index_element_type", "i32"));
}

void AcceptAveragePool(const sdk::Node& node) {
  AcceptRank(node);
  if (IsDilated(node)) sdk::Decline("the NPU's average pooling has no dilations");
}

Tensor AveragePool(Lowering& l) {
  Axes axes = sdk::Window(l.node());
  Tensor x = l.input(0);
  bool count_pads = l.attributes().Int("count_include_pad") != 0;
  // ONNX counts the pads that were asked for, but not those that `ceil_mode` adds.
  if (count_pads && l.attributes().Int("ceil_mode") != 0 && !x.empty()) {
    x = PadWithZeros(l, x, Column(axes, &WindowAxis::pad_begin),
                     Column(axes, &WindowAxis::pad_end));
    for (WindowAxis& axis : axes) {
      axis.input += axis.pad_begin + axis.pad_end;
      axis.pad_begin = 0;
    }
    count_pads = false;
  }
  return l.Last("AvgPool", {x},
                Pooling(l.node(), axes) + BoolAttribute("exclude-pad", !count_pads));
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
    x = Interpolate(l, l.Reshape(x, {1, outer, length, inner}), {dims[axis], inner}, pair,
                    by_scales);
    now[axis] = dims[axis];
  }
  return x;
}

constexpr Rule kRules[] = {
    {"AveragePool", kReals, "AvgPool Pad", AveragePool, AcceptAveragePool},
    {"Conv", kReals, "Convolution GroupConvolution Add Multiply", Conv, AcceptRank},
    {"ConvTranspose", kReals,
     "ConvolutionBackpropData GroupConvolutionBackpropData Pad Add Multiply", ConvTranspose,
     AcceptRank},
    {"MaxPool", kReals, "MaxPool MaxPool-8", MaxPool, AcceptMaxPool},
    {"Resize", kReals, "Interpolate", Resize, AcceptResize},
};

}  // namespace

std::span<const Rule> WindowRules() { return kRules; }

}  // namespace tenon::level_zero
