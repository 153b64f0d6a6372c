// Convolutions, pooling, and the other ops with a sliding window.
#include <algorithm>

#include "core/base/limits.h"
#include "core/ops/standard/geometry.h"
#include "core/ops/standard/table.h"

namespace tenon::core {
namespace {

// An attribute that is absent, or has `length` numbers of at least `least`.
StatusOr<DimSpan> ReadSizes(const InferContext& c, std::string_view name, size_t length,
                            int64_t least) {
  const DimSpan sizes = c.attributes().Ints(name);
  TN_REQUIRE(sizes.empty() || sizes.size() == length, name, " has ", sizes.size(),
             " numbers, but must have ", length);
  for (const int64_t size : sizes) {
    TN_REQUIRE(size >= least && size <= kMaxElements, name, " holds ", size,
               ", but must be between ", least, " and 2^48");
  }
  return sizes;
}

// The shapes of an image and its weights, of one rank. Empty if neither rank is known.
struct ConvShapes {
  Dims x;
  Dims w;
  Window window;
};

StatusOr<ConvShapes> ReadConvShapes(const InferContext& c, size_t w) {
  TN_REQUIRE(c.Int("group") > 0, "group is ", c.Int("group"), ", but must be positive");
  TN_RETURN_IF_ERROR(c.CheckMinRank(0, 3));
  TN_RETURN_IF_ERROR(c.CheckMinRank(w, 3));
  const int rank = std::max(c.rank(0), c.rank(w));
  if (rank < 0) return ConvShapes();
  ConvShapes shapes{Dims(rank, kUnknown), Dims(rank, kUnknown)};
  TN_RETURN_IF_ERROR(c.MatchDims(0, shapes.x));
  TN_RETURN_IF_ERROR(c.MatchDims(w, shapes.w));
  TN_ASSIGN_OR_RETURN(shapes.window, ReadWindow(c, DimSpan(shapes.w).subspan(2)));
  TN_REQUIRE(!IsKnown(shapes.w[0]) || shapes.w[0] % c.Int("group") == 0, "group ", c.Int("group"),
             " does not divide axis 0 of ", c.Show(w));
  return shapes;
}

Status InferConv(InferContext& c) { return InferConvolution(c, 1, 2); }

// Input `i` has one element, or one for each output channel.
Status CheckPerChannel(const InferContext& c, size_t i) {
  const TypeSpec& y = c.outputs()[0];
  if (!c.ranked(i) || !y.has_rank() || c.type(i).count() == 1) return Ok();
  return c.Match(i, {y.dims()[1]});
}

Status InferConvInteger(InferContext& c) {
  TN_RETURN_IF_ERROR(InferConvolution(c, 1, c.operands().size()));
  TN_RETURN_IF_ERROR(c.CheckOneElement(2));
  return CheckPerChannel(c, 3);
}

Status InferQLinearConv(InferContext& c) {
  TN_RETURN_IF_ERROR(InferConvolution(c, 3, 8));
  for (const size_t i : {1, 2, 6, 7}) TN_RETURN_IF_ERROR(c.CheckOneElement(i));
  TN_RETURN_IF_ERROR(CheckPerChannel(c, 4));
  return CheckPerChannel(c, 5);
}

Status InferDeformConv(InferContext& c) {
  TN_RETURN_IF_ERROR(InferConvolution(c, 1, 3));
  const int64_t groups = c.Int("offset_group");
  TN_REQUIRE(groups > 0, "offset_group is ", groups, ", but must be positive");
  if (!c.ranked(0) || !c.ranked(1)) return Ok();
  TN_REQUIRE(!IsKnown(c.dims(0)[1]) || c.dims(0)[1] % groups == 0, "offset_group ", groups,
             " does not divide the channels of ", c.Show(0));
  Dims expected = c.outputs()[0].dims();
  const int64_t taps = MulDims(groups, ProductOfDims(DimSpan(c.dims(1)).subspan(2)));
  expected[1] = taps;
  TN_RETURN_IF_ERROR(c.MatchDims(4, expected));
  expected[1] = MulDims(taps, c.rank(0) - 2);
  return c.MatchDims(2, expected);
}

// The size of an axis from which `size` windows would be taken.
StatusOr<int64_t> SpreadWindows(const WindowAxis& axis, int64_t size, int64_t extra) {
  if (!IsKnown(size) || !IsKnown(axis.kernel)) return kUnknown;
  TN_REQUIRE(size > 0, "a spatial axis is empty");
  const int64_t spread = AddDims(MulDims(size - 1, axis.stride), axis.extent() + extra);
  TN_REQUIRE(spread <= kMaxElements, "the output is past the limit of 2^48 elements");
  TN_REQUIRE(spread > axis.pad_begin + axis.pad_end, "the pads leave no output");
  return spread - axis.pad_begin - axis.pad_end;
}

Status InferConvTranspose(InferContext& c) {
  TN_ASSIGN_OR_RETURN(ConvShapes shapes, ReadConvShapes(c, 1));
  auto& [x, w, window] = shapes;
  if (x.empty()) return Ok();
  TN_REQUIRE(Unify(x[1], w[0]), c.Show(0), " must have as many channels as axis 0 of ", c.Show(1));
  Dims dims = {x[0], MulDims(w[1], c.Int("group"))};
  TN_RETURN_IF_ERROR(c.Match(2, {&dims[1]}));
  TN_ASSIGN_OR_RETURN(const DimSpan extra, ReadSizes(c, "output_padding", window.size(), 0));
  TN_ASSIGN_OR_RETURN(const DimSpan given, ReadSizes(c, "output_shape", window.size(), 1));
  for (size_t i = 0; i < window.size(); ++i) {
    if (!given.empty()) window[i].pad_begin = window[i].pad_end = 0;
    TN_ASSIGN_OR_RETURN(const int64_t spread,
                        SpreadWindows(window[i], x[i + 2], extra.empty() ? 0 : extra[i]));
    dims.push_back(!given.empty()  ? given[i]
                   : PadsToSame(c) ? MulDims(x[i + 2], window[i].stride)
                                   : spread);
  }
  c.SetDims(0, dims);
  return Ok();
}

// Gives `dims` the input's shape.
StatusOr<Window> ReadPoolWindow(const InferContext& c, Dims& dims) {
  const DimSpan kernel = c.attributes().Ints("kernel_shape");
  TN_REQUIRE(!kernel.empty(), "kernel_shape is empty");
  dims.assign(kernel.size() + 2, kUnknown);
  TN_RETURN_IF_ERROR(c.MatchDims(0, dims));
  return ReadWindow(c, kernel);
}

Status InferPool(InferContext& c) {
  TN_REQUIRE(c.Int("p", 1) > 0, "p is ", c.Int("p"), ", but must be positive");
  Dims dims;
  TN_ASSIGN_OR_RETURN(const Window window, ReadPoolWindow(c, dims));
  for (size_t i = 0; i < window.size(); ++i) {
    TN_ASSIGN_OR_RETURN(dims[i + 2], CountWindows(c, window[i], dims[i + 2]));
  }
  c.SetDims(0, dims);
  c.SetDims(1, dims);
  return Ok();
}

Status InferGlobalPool(InferContext& c) {
  TN_REQUIRE(c.Int("p", 1) > 0, "p is ", c.Int("p"), ", but must be positive");
  TN_RETURN_IF_ERROR(c.CheckMinRank(0, 2));
  if (!c.ranked(0)) return Ok();
  Dims dims = c.dims(0);
  std::fill(dims.begin() + 2, dims.end(), 1);
  c.SetDims(0, dims);
  return Ok();
}

Status InferMaxUnpool(InferContext& c) {
  Dims dims;
  TN_ASSIGN_OR_RETURN(const Window window, ReadPoolWindow(c, dims));
  TN_RETURN_IF_ERROR(c.MatchDims(1, dims));
  for (size_t i = 0; i < window.size(); ++i) {
    TN_ASSIGN_OR_RETURN(dims[i + 2], SpreadWindows(window[i], dims[i + 2], 0));
  }
  if (c.has(2)) {
    TN_RETURN_IF_ERROR(c.Match(2, {static_cast<int64_t>(dims.size())}));
    TN_ASSIGN_OR_RETURN(const std::optional<Dims> given, c.ShapeIn(2));
    for (size_t i = 0; i < dims.size(); ++i) {
      const int64_t size = given ? (*given)[i] : kUnknown;
      TN_REQUIRE(i >= 2 || Unify(dims[i], size), "output_shape ", DimsToString(*given),
                 " does not have the batch and channels of ", c.Show(0));
      if (i >= 2) dims[i] = size;
    }
  }
  c.SetDims(0, dims);
  return Ok();
}

Status InferCol2Im(InferContext& c) {
  Dims x(3, kUnknown);
  int64_t spatial = kUnknown;
  TN_RETURN_IF_ERROR(c.MatchDims(0, x));
  for (const size_t i : {1, 2}) TN_RETURN_IF_ERROR(c.Match(i, {&spatial}));
  TN_ASSIGN_OR_RETURN(const std::optional<Dims> image, c.ShapeIn(1));
  TN_ASSIGN_OR_RETURN(const std::optional<Dims> block, c.ShapeIn(2));
  if (!image || !block) return Ok();
  TN_REQUIRE(spatial > 0, c.Show(1), " is empty");
  TN_RETURN_IF_ERROR(CheckLimits(*image));
  TN_ASSIGN_OR_RETURN(const Window window, ReadWindow(c, *block));
  int64_t blocks = 1;
  for (size_t i = 0; i < window.size(); ++i) {
    TN_ASSIGN_OR_RETURN(const int64_t count, CountWindows(c, window[i], (*image)[i]));
    blocks = MulDims(blocks, count);
  }
  TN_REQUIRE(Unify(x[2], blocks), c.Show(0), " must have ", blocks, " blocks on its last axis");
  const int64_t taps = ProductOfDims(*block);
  const bool known = IsKnown(x[1]) && IsKnown(taps);
  TN_REQUIRE(!known || x[1] % taps == 0, "axis 1 of ", c.Show(0), " is not a multiple of ", taps);
  Dims dims = {x[0], known ? x[1] / taps : kUnknown};
  dims.insert(dims.end(), image->begin(), image->end());
  c.SetDims(0, dims);
  return Ok();
}

Status InferCausalConv(InferContext& c) {
  const int64_t dilation = c.Int("dilation");
  TN_REQUIRE(dilation >= 1 && dilation <= kMaxElements, "dilation is ", dilation,
             ", but must be between 1 and 2^48");
  Dims x(3, kUnknown);
  TN_RETURN_IF_ERROR(c.MatchDims(0, x));
  int64_t taps = kUnknown;
  TN_RETURN_IF_ERROR(c.Match(1, {&x[1], 1, &taps}));
  TN_REQUIRE(taps != 0, c.Show(1), " has no taps");
  TN_RETURN_IF_ERROR(c.Match(2, {&x[1]}));
  Dims state = {x[0], x[1], IsKnown(taps) ? MulDims(taps - 1, dilation) : kUnknown};
  TN_RETURN_IF_ERROR(c.MatchDims(3, state));
  c.SetDims(0, x);
  c.SetDims(1, state);
  return Ok();
}

#define TN_WINDOW "ints dilations?, ints pads?, ints strides?"
#define TN_AUTO_PAD R"(string auto_pad = "NOTSET"|"SAME_UPPER"|"SAME_LOWER"|"VALID", )"
#define TN_CONV TN_AUTO_PAD "int group = 1, ints kernel_shape?, " TN_WINDOW
#define TN_POOL "ints kernel_shape, " TN_AUTO_PAD "int ceil_mode = 0, " TN_WINDOW

// Version 1 counts indices in the shape that the attributes give, and pads the result.
std::string_view MaxUnpoolErratum(const Graph& /*graph*/, const Node& node) {
  return node.input(2) != kNone ? "indices do not count in output_shape" : "";
}

constexpr std::string_view kMaxUnpool =
    "<ints kernel_shape, ints pads?, ints strides?>(float x, i64 indices, i64 output_shape?!)"
    " => (float y)";

constexpr OpRow kOps[] = {
    {"Conv", "<" TN_CONV ">(float x, float w, float b?) => (float y)",
     "Convolves an image with filters.", InferConv, kPrimitive},
    {"ConvTranspose",
     "<" TN_CONV ", ints output_padding?, ints output_shape?>"
     "(float x, float w, float b?) => (float y)",
     "Spreads each element over a window: the transpose of Conv.", InferConvTranspose},
    {"ConvInteger",
     "<" TN_CONV ">(byte x, byte' w, byte x_zero_point?, byte' w_zero_point?) => (i32 y)",
     "Conv of bytes less their zero points.", InferConvInteger},
    {"QLinearConv",
     "<" TN_CONV ">(byte x, f32 x_scale, byte x_zero_point, byte' w, f32 w_scale,"
     " byte' w_zero_point, f32 y_scale, byte'' y_zero_point, i32 b?) => (byte'' y)",
     "Conv of quantised tensors.", InferQLinearConv},
    {"DeformConv",
     "<int group = 1, ints kernel_shape?, int offset_group = 1, " TN_WINDOW ">"
     "(float x, float w, float offset, float b?, float mask?) => (float y)",
     "Conv whose taps are moved by offsets.", InferDeformConv},
    {"CausalConvWithState",
     R"(<string activation = "none"|"silu"|"swish", int dilation = 1>
        (float-f64 x, float-f64 w, float-f64 b?, float-f64 past_state?)
        => (float-f64 y, float-f64 present_state))",
     "Convolves each channel of a stream with its own filter, and carries the last samples over.",
     InferCausalConv},
    {"MaxPool",
     "<" TN_POOL ", int storage_order = 0>(float|byte x) => (float|byte y, i64 indices?)",
     "The largest element of each window.", InferPool, kPrimitive},
    {"AveragePool", "<" TN_POOL ", int count_include_pad = 0>(float x) => (float y)",
     "The mean of each window.", InferPool},
    {"LpPool", "<" TN_POOL ", int p = 2>(float x) => (float y)", "The p-norm of each window.",
     InferPool},
    {"GlobalMaxPool", "(float x) => (float y)", "The largest element of each channel.",
     InferGlobalPool},
    {"GlobalAveragePool", "(float x) => (float y)", "The mean of each channel.", InferGlobalPool},
    {"GlobalLpPool", "<int p = 2>(float x) => (float y)", "The p-norm of each channel.",
     InferGlobalPool},
    {"MaxUnpool", kMaxUnpool, "Puts the results of MaxPool back in their places, among zeros.",
     InferMaxUnpool},
    {"MaxUnpool", kMaxUnpool, "Puts the results of MaxPool back in their places, among zeros.",
     InferMaxUnpool, 0, 2, MaxUnpoolErratum},
    {"Col2Im", "<" TN_WINDOW ">(plain x, i64 image_shape!, i64 block_shape!) => (plain y)",
     "Adds blocks, given as columns, into an image.", InferCol2Im},
};

}  // namespace

bool PadsToSame(const InferContext& c) { return c.String("auto_pad").starts_with("SAME"); }

StatusOr<Window> ReadWindow(const InferContext& c, DimSpan kernel) {
  const size_t rank = kernel.size();
  TN_ASSIGN_OR_RETURN(const DimSpan stated, ReadSizes(c, "kernel_shape", rank, 1));
  TN_ASSIGN_OR_RETURN(const DimSpan strides, ReadSizes(c, "strides", rank, 1));
  TN_ASSIGN_OR_RETURN(const DimSpan dilations, ReadSizes(c, "dilations", rank, 1));
  TN_ASSIGN_OR_RETURN(const DimSpan pads, ReadSizes(c, "pads", 2 * rank, 0));
  const bool padded = !pads.empty() && c.attributes().String("auto_pad", "NOTSET") == "NOTSET";
  Window window(rank);
  for (size_t i = 0; i < rank; ++i) {
    WindowAxis& axis = window[i];
    axis = {kernel[i], strides.empty() ? 1 : strides[i], dilations.empty() ? 1 : dilations[i],
            padded ? pads[i] : 0, padded ? pads[rank + i] : 0};
    TN_REQUIRE(stated.empty() || Unify(axis.kernel, stated[i]), "kernel_shape ",
               DimsToString(stated), " is not the weights' ", DimsToString(kernel));
    TN_REQUIRE(axis.kernel != 0, "the kernel ", DimsToString(kernel), " is empty");
    TN_REQUIRE(axis.extent() <= kMaxElements, "the window is past the limit of 2^48 elements");
  }
  TN_RETURN_IF_ERROR(CheckLimits(kernel));
  return window;
}

StatusOr<int64_t> CountWindows(const InferContext& c, const WindowAxis& axis, int64_t size) {
  const int64_t extent = axis.extent();
  const int64_t pads = axis.pad_begin + axis.pad_end;
  if (axis.stride == 1 && (PadsToSame(c) || extent == pads + 1)) return size;
  if (!IsKnown(size)) return kUnknown;
  if (PadsToSame(c)) return (size + axis.stride - 1) / axis.stride;
  if (!IsKnown(extent)) return kUnknown;
  const bool ceil = c.Int("ceil_mode") != 0 && c.String("auto_pad") == "NOTSET";
  const int64_t room = size + pads - extent + (ceil ? axis.stride - 1 : 0);
  if (room < 0 && size == 0) return 0;
  TN_REQUIRE(room >= 0, "a window of ", extent, " does not fit in ", size, " elements and ", pads,
             " of padding");
  const int64_t steps = room / axis.stride;
  // Rounding up adds no window that would start in the padding at the end.
  return ceil && steps * axis.stride >= size + axis.pad_begin ? steps : steps + 1;
}

Status InferConvolution(InferContext& c, size_t w, size_t bias) {
  TN_ASSIGN_OR_RETURN(ConvShapes shapes, ReadConvShapes(c, w));
  Dims& dims = shapes.x;
  if (dims.empty()) return Ok();
  const int64_t channels = MulDims(shapes.w[1], c.Int("group"));
  TN_REQUIRE(Unify(dims[1], channels), c.Show(0), " must have ", channels, " channels for ",
             c.Show(w), " and group ", c.Int("group"));
  dims[1] = shapes.w[0];
  TN_RETURN_IF_ERROR(c.Match(bias, {&dims[1]}));
  for (size_t i = 0; i < shapes.window.size(); ++i) {
    TN_ASSIGN_OR_RETURN(dims[i + 2], CountWindows(c, shapes.window[i], dims[i + 2]));
  }
  c.SetDims(0, dims);
  return Ok();
}

std::span<const OpRow> ConvolutionOps() { return kOps; }

}  // namespace tenon::core
