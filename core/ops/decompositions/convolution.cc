// Decompositions of the ops with a sliding window.
#include <algorithm>
#include <bit>

#include "core/ops/decompositions/sampling.h"
#include "core/ops/decompositions/scaling.h"
#include "core/ops/decompositions/table.h"
#include "core/ops/standard/geometry.h"

namespace tenon::core {
namespace {

// One member of each axis, as graph text.
std::string ListOf(const Window& window, int64_t WindowAxis::*member) {
  Dims numbers;
  for (const WindowAxis& axis : window) numbers.push_back(axis.*member);
  return List(numbers);
}

// Names the members of a window's axes, as vectors.
void NameWindow(Expansion& e, const Window& window) {
  e.Run("strides = $0  dilations = $1  before = $2  after = $3",
        ListOf(window, &WindowAxis::stride), ListOf(window, &WindowAxis::dilation),
        ListOf(window, &WindowAxis::pad_begin), ListOf(window, &WindowAxis::pad_end));
}

bool RoundsUp(const InferContext& c) {
  return c.Int("ceil_mode") != 0 && c.String("auto_pad") == "NOTSET";
}

// Names the pooling's window, and gives `planes`: each channel of `x` as an image of its own.
Status BeginPool(Expansion& e) {
  const InferContext& c = e.context();
  TN_ASSIGN_OR_RETURN(const Window window, ReadWindow(c, c.attributes().Ints("kernel_shape")));
  NameWindow(e, window);
  e.Run(
      "s = Shape(x)  size = s[2:]  planes = Reshape<allowzero = 1>(x, [s[0] * s[1], 1, size])"
      "  one = CastLike(1, x)  ones = Expand(one, [1, 1, @kernel_shape])  extra = strides * 0");
  if (RoundsUp(c)) {
    e.Run(
        "extra = strides - 1"
        "  steps = (size + before + after + extra - (@kernel_shape - 1) * dilations - 1) / strides"
        "  count = Where(Less(steps * strides, size + before), steps + 1, steps)");
  }
  return Ok();
}

// Replaces `name` with the sums of its windows. Only `extra` is added to one that is `padded`.
void SumWindows(Expansion& e, std::string_view name, bool padded = false) {
  const InferContext& c = e.context();
  e.Run(
      "$0 = Conv<auto_pad = @auto_pad, strides = strides, dilations = dilations, pads = $1>($0, "
      "ones)",
      name, padded ? "[extra * 0, extra]" : "[before, after + extra]");
  if (RoundsUp(c)) e.Run("$0 = Slice($0, extra * 0, count, $1)", name, List(Span(2, c.rank(0))));
}

#define TN_END_POOL "y = Reshape<allowzero = 1>(planes, [s[:2], Shape<start = 2>(planes)])"

Status AveragePool(Expansion& e) {
  const InferContext& c = e.context();
  TN_RETURN_IF_ERROR(BeginPool(e));
  // With this in place of 1 in the filter, no sum is larger than its window's largest element.
  const auto taps = static_cast<uint64_t>(ProductOfDims(c.attributes().Ints("kernel_shape")));
  e.Run("share = 1.0 / $0  ones = Expand(CastLike(share, x), Shape(ones))", std::bit_ceil(taps));
  SumWindows(e, "planes");
  const bool with_pads = c.Int("count_include_pad") != 0;
  const DimSpan pads = c.attributes().Ints("pads");
  const bool padless = !PadsToSame(c) && std::count(pads.begin(), pads.end(), 0) == pads.size();
  if (!RoundsUp(c) && (with_pads || padless)) {
    e.Run("taps = $0 * share", taps);
  } else {
    e.Run("taps = Expand(one, [1, 1, $0])", with_pads ? "size + before + after" : "size");
    SumWindows(e, "taps", with_pads);
  }
  e.Run("planes = planes / taps");
  return Ok();
}

// Each window needs a scale of its own, which a convolution cannot give. So along one axis after
// another, the taps are gathered onto a new axis and their norm is taken.
Status LpPool(Expansion& e) {
  const InferContext& c = e.context();
  TN_RETURN_IF_ERROR(BeginPool(e));
  if (c.Int("p") == 1) {
    e.Run("planes = Abs(planes)");
    SumWindows(e, "planes");
    e.Run(TN_END_POOL);
    return Ok();
  }
  e.Run("kernel = @kernel_shape + strides * 0  extent = (kernel - 1) * dilations + 1");
  if (PadsToSame(c)) {
    e.Run(
        "count = (size + strides - 1) / strides"
        "  total = Max((count - 1) * strides + extent - size, 0)  before = $0",
        c.String("auto_pad") == "SAME_UPPER" ? "total / 2" : "total - total / 2");
  } else if (!RoundsUp(c)) {
    e.Run("count = (size + before + after - extent + strides) / strides");
  }
  e.Run(
      "windows = count  after = Max((windows - 1) * strides + extent - size - before, 0)"
      "  y = Pad(x, [before, after], _, $0)",
      List(Span(2, c.rank(0))));
  for (int i = 0; i < c.rank(0) - 2; ++i) {
    e.Run("v = Gather<axis = $0 + 2>(y, $1 * strides[$0] + $2 * dilations[$0])  axes = [$3]", i,
          Ramp(Cat("windows[", i, "]"), 1), Ramp(Cat("kernel[", i, "]")), i + 3);
    NameNorm(e, c.Int("p"));
    e.Run("y = Squeeze(norm, axes)");
  }
  return Ok();
}

Status NameSpatialAxes(Expansion& e) {
  e.Run("axes = $0", List(Span(2, e.context().rank(0))));
  return Ok();
}

Status GlobalLpPool(Expansion& e) {
  TN_RETURN_IF_ERROR(NameSpatialAxes(e));
  e.Run("v = x");
  NameNorm(e, e.context().Int("p"));
  return Ok();
}

// A plain convolution of the input, with zeros between its elements, by the mirrored filters.
Status ConvTranspose(Expansion& e) {
  const InferContext& c = e.context();
  const int rank = c.rank(0);
  TN_ASSIGN_OR_RETURN(const Window window, ReadWindow(c, DimSpan(c.dims(1)).subspan(2)));
  NameWindow(e, window);
  e.Run(
      "size = Shape<start = 2>(x)  k = Shape(w)  reach = (k[2:] - 1) * dilations"
      "  full = (size - 1) * strides + reach + 1 + (@output_padding ?? 0)");
  if (!c.attributes().Ints("output_shape").empty() || PadsToSame(c)) {
    e.Run("out = @output_shape ?? size * strides  surplus = Max(full - out, 0)  before = $0",
          c.String("auto_pad") == "SAME_UPPER" ? "surplus / 2" : "surplus - surplus / 2");
  } else {
    e.Run("out = full - before - after");
  }
  for (int axis = 2; axis < rank; ++axis) {
    if (window[axis - 2].stride == 1) continue;
    e.Run(
        "s = Shape(x)  x = Pad(Unsqueeze(x, [$0 + 1]), [0, $1 - 1], _, [$0 + 1])"
        "  x = Reshape<allowzero = 1>(x, [s[:$0], s[$0] * $1, s[$0 + 1:]])",
        axis, window[axis - 2].stride);
  }
  Dims swap = Span(0, rank + 1);
  std::swap(swap[1], swap[2]);
  e.Run(
      "axes = $0  each = k[0] / @group  backwards = strides * 0 - 1"
      "  x = Pad(x, [reach - before, out + before - size * strides], _, axes)"
      "  w = Slice(w, backwards, backwards - k[2:], axes, backwards)"
      "  w = Transpose<perm = $1>(Reshape<allowzero = 1>(w, [@group, each, k[1:]]))"
      "  w = Reshape<allowzero = 1>(w, [@group * k[1], each, k[2:]])"
      "  y = Conv<group = @group, dilations = dilations>(x, w, b)",
      List(Span(2, rank)), List(swap));
  return Ok();
}

#define TN_SAME_CONV                                                             \
  "<auto_pad = @auto_pad, dilations = @dilations, group = @group, pads = @pads," \
  " strides = @strides>"

// f32 sums whole numbers exactly below 2^24. Where a window's sum could pass that, one operand or
// both are taken apart into two digits of base 16.
Status ConvInteger(Expansion& e) {
  const InferContext& c = e.context();
  const int64_t taps = ProductOfDims(DimSpan(c.dims(1)).subspan(1));
  constexpr int64_t kExact = 1 << 24;
  TN_REQUIRE(IsKnown(taps) && taps <= kExact / (16 * 16), "the windows of ", c.Show(1),
             " may be too large to sum exactly");
  e.Run(
      "x0 = Cast<to = f32>(x) - Cast<to = f32>(Reshape(x_zero_point ?? 0.0, []))"
      "  w0 = Cast<to = f32>(w) - $0",
      Upright("[Cast<to = f32>(w_zero_point ?? 0.0)]", c.rank(1) - 1));
  const int x_digits = taps > kExact / (255 * 255) ? 2 : 1;
  const int w_digits = taps > kExact / (255 * 16) ? 2 : 1;
  constexpr std::string_view kSplit = "$01 = Floor($00 * 0.0625)  $00 = $00 - 16 * $01";
  if (x_digits == 2) e.Run(kSplit, "x");
  if (w_digits == 2) e.Run(kSplit, "w");
  for (int i = 0; i < x_digits; ++i) {
    for (int j = 0; j < w_digits; ++j) {
      e.Run("part = Cast<to = i32>(Round(Conv" TN_SAME_CONV "(x$0, w$1)))", i, j);
      e.Run(i + j == 0 ? "y = part" : "y = y + part * $0", 1 << 4 * (i + j));
    }
  }
  return Ok();
}

Status QLinearConv(Expansion& e) {
  const int spatial = e.context().rank(0) - 2;
  e.Run("y = ConvInteger" TN_SAME_CONV "(x, w, x_zero_point, w_zero_point)");
  if (e.context().has(8)) e.Run("y = y + $0", Upright("b", spatial));
  e.Run("y = QuantizeLinear(Cast<to = f32>(y) * $0, 1.0, Reshape(y_zero_point, []))",
        Upright("[x_scale] * [w_scale] / [y_scale]", spatial));
  return Ok();
}

// Samples the image at every tap of every window, and multiplies those columns by the filters.
Status DeformConv(Expansion& e) {
  const InferContext& c = e.context();
  const int spatial = c.rank(0) - 2;
  TN_ASSIGN_OR_RETURN(const Window window, ReadWindow(c, DimSpan(c.dims(1)).subspan(2)));
  NameWindow(e, window);
  if (ProductOfDims(DimSpan(c.dims(0)).subspan(2)) <= 0) {
    // Taps in the padding read a pixel too, and weigh it by 0. So an empty image is given one.
    e.Run(
        "added = Cast<to = i64>(Equal(Shape<start = 2>(x), 0))  x = Pad(x, [added * 0, added], _, "
        "$0)",
        List(Span(2, c.rank(0))));
  }
  e.Run(
      "s = Shape(x)  k = Shape(w)  out = Shape<start = 2>(offset)  images = s[0] * @offset_group"
      "  count = ReduceProd(k[2:])  places = ReduceProd(out)"
      "  offset = Reshape<allowzero = 1>(offset, [images, k[2:], $0, out])",
      spatial);
  for (int i = 0; i < spatial; ++i) {
    e.Run(
        "at = CastLike($1 * dilations[$0] + $2 * strides[$0] - before[$0], x) + Gather<axis = "
        "$3>(offset, $0)"
        "  at = Unsqueeze(at, [-1])",
        i, Ramp(Cat("k[", i + 2, "]"), 2 * spatial - 1 - i),
        Ramp(Cat("out[", i, "]"), spatial - 1 - i), spatial + 1);
    e.Run(i == 0 ? "grid = at" : "grid = Concat<axis = -1>(at, grid)");
  }
  e.Run(
      "batch = s[0]  x = Reshape<allowzero = 1>(x, [images, s[1] / @offset_group, s[2:]])"
      "  grid = Reshape<allowzero = 1>(grid, [images, count * out[0], out[1:], $0])",
      spatial);
  SampleImage(e, true);
  if (c.has(4)) e.Run("y = y * Reshape<allowzero = 1>(mask, [images, 1, count * out[0], out[1:]])");
  e.Run(
      "y = MatMul(Reshape<allowzero = 1>(w, [@group, k[0] / @group, k[1] * count]),"
      "           Reshape<allowzero = 1>(y, [batch, @group, k[1] * count, places]))"
      "  y = Reshape<allowzero = 1>(y, [batch, k[0], out])");
  if (c.has(3)) e.Run("y = y + $0", Upright("b", spatial));
  return Ok();
}

// The indices count within the shape that the attributes give, whatever `output_shape` adds.
Status MaxUnpool(Expansion& e) {
  const InferContext& c = e.context();
  TN_ASSIGN_OR_RETURN(const Window window, ReadWindow(c, c.attributes().Ints("kernel_shape")));
  NameWindow(e, window);
  // ScatterElements would count a negative index from the end, so that is put out of its range.
  e.Run(
      "s = Shape(x)"
      "  s = output_shape ?? [s[:2], (s[2:] - 1) * strides + @kernel_shape - before - after]"
      "  count = ReduceProd(s)  places = [Where(Less(indices, 0), count, indices)]"
      "  y = Reshape<allowzero = 1>(ScatterElements(Expand(CastLike(0, x), count), places, [x]), "
      "s)");
  return Ok();
}

// Adds each element at its place in the padded image, then crops.
Status Col2Im(Expansion& e) {
  const InferContext& c = e.context();
  const int64_t spatial = c.type(1).count();
  TN_REQUIRE(IsKnown(spatial), "the length of ", c.Show(1), " is not known");
  TN_ASSIGN_OR_RETURN(const Window window, ReadWindow(c, Dims(spatial, kUnknown)));
  NameWindow(e, window);
  e.Run(
      "padded = image_shape + before + after  place = i64[1,1]{0}"
      "  count = (padded - (block_shape - 1) * dilations - 1) / strides + 1");
  for (int64_t i = 0; i < spatial; ++i) {
    e.Run(
        "t = Shape(place) * [block_shape[$0], count[$0]]"
        "  place = Unsqueeze(place, [1, 3]) * padded[$0] + $1 * dilations[$0] + $2 * strides[$0]"
        "  place = Reshape<allowzero = 1>(place, t)",
        i, Ramp(Cat("block_shape[", i, "]"), 2), Ramp(Cat("count[", i, "]")));
  }
  e.Run(
      "s = Shape(x)  lead = [s[0], s[1] / ReduceProd(block_shape)]  t = [lead, Size(place)]"
      "  y = ScatterElements<axis = 2, reduction = \"add\">(Expand(CastLike(0, x), [lead, "
      "ReduceProd(padded)]),"
      "      Expand([place], t), Reshape<allowzero = 1>(x, t))"
      "  y = Slice(Reshape<allowzero = 1>(y, [lead, padded]), before, before + image_shape, $0)",
      List(Span(2, spatial + 2)));
  return Ok();
}

constexpr DecompositionRow kRows[] = {
    {"AveragePool", kRanked | kWiden, TN_END_POOL, AveragePool, "Conv Div Expand Slice"},
    {"LpPool", kRanked | kWiden, "", LpPool,
     "Abs Add Conv Div Expand Gather Less Mul Pad Pow Range ReduceL2 ReduceMax ReduceSum Slice "
     "Where"},
    {"GlobalMaxPool", kRanked, "y = ReduceMax<noop_with_empty_axes = 1>(x, axes)", NameSpatialAxes},
    {"GlobalAveragePool", kRanked, "y = ReduceMean<noop_with_empty_axes = 1>(x, axes)",
     NameSpatialAxes},
    {"GlobalLpPool", kRanked | kWiden, "y = norm", GlobalLpPool,
     "Abs Div Less Mul Pow ReduceL1 ReduceL2 ReduceMax ReduceSum Where"},
    {"ConvTranspose", kRanked, "", ConvTranspose, "Conv Pad Slice Transpose"},
    {"ConvInteger", kRanked, "", ConvInteger, "Add Cast Conv Floor Mul Round Sub"},
    {"QLinearConv", kRanked, "", QLinearConv, "Add Cast ConvInteger Div Mul QuantizeLinear"},
    {"DeformConv", kRanked | kWiden, "", DeformConv,
     "Abs Add Clip Concat Equal Floor Gather Less MatMul Mul Or Pad Range ReduceSum Relu Sub "
     "Where"},
    {"MaxUnpool", kRanked, "", MaxUnpool, "Expand Less ScatterElements Where"},
    {"Col2Im", 0, "", Col2Im, "Add Expand Mul Range ScatterElements Slice"},
};

}  // namespace

std::span<const DecompositionRow> ConvolutionDecompositions() { return kRows; }

}  // namespace tenon::core
