// Ops that resample images, and those of object detection.
#include <algorithm>
#include <cmath>

#include "core/base/limits.h"
#include "core/ops/standard/geometry.h"
#include "core/ops/standard/table.h"

namespace tenon::core {
namespace {

// An empty tensor stands for an input that is left out.
bool IsGiven(const InferContext& c, size_t i) { return c.has(i) && c.type(i).count() != 0; }

Status ResizeByScales(const InferContext& c, DimSpan axes, Dims& dims) {
  for (size_t i = 0; i < axes.size(); ++i) {
    int64_t& dim = dims[axes[i]];
    const double scale = c.data(2) != nullptr ? c.data(2)->DoubleAt(static_cast<int64_t>(i)) : 1;
    TN_REQUIRE(scale > 0 && scale <= kMaxElements, "the scale ", scale, " is out of range");
    if (c.data(2) == nullptr || (!IsKnown(dim) && scale != 1)) {
      dim = kUnknown;
    } else if (scale != 1) {
      // In f32, as ONNX does: 10 times 0.7 is then 7.
      const float size = std::floor(static_cast<float>(dim) * static_cast<float>(scale));
      dim = static_cast<int64_t>(std::min(size, 0x1p60F));
    }
  }
  return Ok();
}

Status ResizeToSizes(const InferContext& c, DimSpan axes, Dims& dims) {
  TN_ASSIGN_OR_RETURN(const std::optional<Dims> given, c.ShapeIn(3));
  const Dims sizes = given.value_or(Dims(axes.size(), kUnknown));
  const std::string_view policy = c.String("keep_aspect_ratio_policy");
  bool known = true;
  double scale = policy == "not_larger" ? INFINITY : 0;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t dim = dims[axes[i]];
    TN_REQUIRE(dim != 0 || sizes[i] <= 0, "the empty axis ", axes[i], " cannot be resized to ",
               sizes[i]);
    known = known && IsKnown(dim) && IsKnown(sizes[i]);
    if (dim <= 0) continue;
    const double ratio = static_cast<double>(sizes[i]) / static_cast<double>(dim);
    scale = policy == "not_larger" ? std::min(scale, ratio) : std::max(scale, ratio);
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    int64_t& dim = dims[axes[i]];
    if (policy == "stretch" || !known) {
      dim = policy == "stretch" ? sizes[i] : kUnknown;
    } else if (dim > 0) {
      dim = static_cast<int64_t>(std::min(scale * static_cast<double>(dim) + 0.5, 0x1p60));
    }
  }
  return Ok();
}

Status InferResize(InferContext& c) {
  const bool scales = IsGiven(c, 2);
  const bool sizes = IsGiven(c, 3);
  const bool undecided = scales && sizes && !(c.type(2).has_shape() && c.type(3).has_shape());
  TN_REQUIRE(scales != sizes || undecided, "it needs either scales or sizes");
  TN_REQUIRE(c.String("mode") == "nearest" || c.dtype(0) != TN_STRING,
             "strings can only be resized with mode nearest");
  if (!c.ranked(0)) return Ok();
  TN_ASSIGN_OR_RETURN(const Dims axes, AxesOrAll(c));
  const auto count = static_cast<int64_t>(axes.size());
  if (c.String("coordinate_transformation_mode") == "tf_crop_and_resize") {
    TN_REQUIRE(IsGiven(c, 1), "tf_crop_and_resize needs roi");
    TN_RETURN_IF_ERROR(c.Match(1, {2 * count}));
  }
  Dims dims = undecided ? Dims(c.rank(0), kUnknown) : c.dims(0);
  if (!undecided) {
    TN_RETURN_IF_ERROR(c.Match(scales ? 2 : 3, {count}));
    TN_RETURN_IF_ERROR(scales ? ResizeByScales(c, axes, dims) : ResizeToSizes(c, axes, dims));
  }
  c.SetDims(0, dims);
  return Ok();
}

Status InferGridSample(InferContext& c) {
  TN_RETURN_IF_ERROR(c.CheckMinRank(0, 3));
  TN_RETURN_IF_ERROR(c.CheckMinRank(1, 3));
  const int rank = std::max(c.rank(0), c.rank(1));
  if (rank < 0) return Ok();
  Dims x(rank, kUnknown);
  TN_RETURN_IF_ERROR(c.MatchDims(0, x));
  Dims dims(rank, kUnknown);
  dims.front() = x[0];
  dims.back() = rank - 2;
  TN_RETURN_IF_ERROR(c.MatchDims(1, dims));
  dims.pop_back();
  dims.insert(dims.begin() + 1, x[1]);
  TN_REQUIRE(ProductOfDims(x) != 0 || ProductOfDims(dims) <= 0, c.Show(0), " is empty");
  c.SetDims(0, dims);
  return Ok();
}

Status InferAffineGrid(InferContext& c) {
  TN_ASSIGN_OR_RETURN(const std::optional<Dims> size, c.ShapeIn(1));
  if (!size) return Ok();
  const auto spatial = static_cast<int64_t>(size->size()) - 2;
  TN_REQUIRE(spatial == 2 || spatial == 3, c.Show(1), " must have 4 or 5 elements");
  Dims dims = *size;
  TN_RETURN_IF_ERROR(c.Match(0, {&dims[0], spatial, spatial + 1}));
  dims.erase(dims.begin() + 1);
  dims.push_back(spatial);
  c.SetDims(0, dims);
  return Ok();
}

// A row of input 1 has `columns` numbers.
Status InferRegions(InferContext& c, int64_t columns, int64_t height, int64_t width) {
  TN_REQUIRE(height > 0 && width > 0, "the output's height and width must be positive");
  Dims x(4, kUnknown);
  int64_t regions = kUnknown;
  TN_RETURN_IF_ERROR(c.MatchDims(0, x));
  TN_RETURN_IF_ERROR(c.Match(1, {&regions, columns}));
  TN_RETURN_IF_ERROR(c.Match(2, {&regions}));
  TN_REQUIRE(ProductOfDims(x) != 0 || MulDims(regions, x[1]) <= 0, c.Show(0), " is empty");
  c.SetDims(0, {regions, x[1], height, width});
  return Ok();
}

Status InferRoiAlign(InferContext& c) {
  TN_REQUIRE(c.Int("sampling_ratio") >= 0 && c.Int("sampling_ratio") <= 1 << 24, "sampling_ratio ",
             c.Int("sampling_ratio"), " is out of range");
  return InferRegions(c, 4, c.Int("output_height"), c.Int("output_width"));
}

Status InferMaxRoiPool(InferContext& c) {
  const DimSpan pooled = c.attributes().Ints("pooled_shape");
  TN_REQUIRE(pooled.size() == 2, "pooled_shape must have 2 numbers");
  return InferRegions(c, 5, pooled[0], pooled[1]);
}

Status InferNonMaxSuppression(InferContext& c) {
  const int64_t centered = c.Int("center_point_box");
  TN_REQUIRE(centered == 0 || centered == 1, "center_point_box must be 0 or 1");
  int64_t batch = kUnknown;
  int64_t boxes = kUnknown;
  TN_RETURN_IF_ERROR(c.Match(0, {&batch, &boxes, 4}));
  TN_RETURN_IF_ERROR(c.Match(1, {batch, kUnknown, boxes}));
  for (const size_t i : {2, 3, 4}) TN_RETURN_IF_ERROR(c.CheckOneElement(i));
  c.SetDims(0, {kUnknown, 3});
  return Ok();
}

// Version 1 puts the far corner at the size times the scale, before that is rounded down.
std::string_view ResizeErratum(const Graph& graph, const Node& node) {
  if (node.attributes.view().String("coordinate_transformation_mode") != "align_corners" ||
      node.input(2) == kNone) {
    return "";
  }
  const Tensor& scales = graph.values[node.input(2)].constant;
  bool are_whole = scales || graph.type(node.input(2)).count() == 0;
  for (int64_t i = 0; scales && i < scales.count(); ++i)
    are_whole = are_whole && scales.DoubleAt(i) == std::floor(scales.DoubleAt(i));
  return are_whole ? "" : "corners are aligned only for whole scales";
}

constexpr std::string_view kResize =
    R"(<int antialias = 0, ints axes?,
         string coordinate_transformation_mode = "half_pixel"|"half_pixel_symmetric"
             |"pytorch_half_pixel"|"align_corners"|"asymmetric"|"tf_crop_and_resize",
         float cubic_coeff_a = -0.75, int exclude_outside = 0, float extrapolation_value = 0,
         string keep_aspect_ratio_policy = "stretch"|"not_larger"|"not_smaller",
         string mode = "nearest"|"linear"|"cubic",
         string nearest_mode = "round_prefer_floor"|"round_prefer_ceil"|"floor"|"ceil">
        (plain x, float-bf16 roi?!, f32 scales?!, i64 sizes?!) => (plain y))";

constexpr OpRow kOps[] = {
    {"Resize", kResize, "Resamples to another size.", InferResize},
    {"Resize", kResize, "Resamples to another size.", InferResize, 0, 2, ResizeErratum},
    {"GridSample",
     R"(<int align_corners = 0, string mode = "linear"|"nearest"|"cubic",
         string padding_mode = "zeros"|"border"|"reflection">(plain x, float grid) => (plain y))",
     "Samples an image at the points of a grid.", InferGridSample},
    {"AffineGrid", "<int align_corners = 0>(float theta, i64 size!) => (float grid)",
     "The grid with which GridSample applies affine maps.", InferAffineGrid},
    {"RoiAlign",
     R"(<string coordinate_transformation_mode = "half_pixel"|"output_half_pixel",
         string mode = "avg"|"max", int output_height = 1, int output_width = 1,
         int sampling_ratio = 0, float spatial_scale = 1>
        (float x, float rois, i64 batch_indices) => (float y))",
     "Pools interpolated samples of each region to a fixed size.", InferRoiAlign},
    {"MaxRoiPool", "<ints pooled_shape, float spatial_scale = 1>(float x, float rois) => (float y)",
     "Pools the pixels of each region to a fixed size.", InferMaxRoiPool},
    {"NonMaxSuppression",
     "<int center_point_box = 0>(f32 boxes, f32 scores, i64 max_boxes?, f32 iou_threshold?,"
     " f32 score_threshold?) => (i64 selected)",
     "Picks the best boxes that do not overlap a better one too much.", InferNonMaxSuppression,
     kDataDependent},
};

}  // namespace

std::span<const OpRow> ImageOps() { return kOps; }

}  // namespace tenon::core
