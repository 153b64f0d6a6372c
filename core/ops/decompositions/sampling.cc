// Decompositions of the ops that resample images and transform signals.
#include "core/ops/decompositions/sampling.h"

#include "core/ops/decompositions/table.h"
#include "core/ops/standard/geometry.h"

namespace tenon::core {
namespace {

// Names `real`, a value of the dtype in which coordinates and angles are worked out.
void NameRealType(Expansion& e, DType like) {
  e.Run("real = $0[]{0}", like == TN_F64 ? "f64" : "f32");
}

// Interpolates about `at`, on a new last axis: `taps` are the places read, which may lie outside
// the image, and `weights` theirs. The filter reaches `half` places each way, and is squeezed by
// `density`. A cubic one has the coefficient `a`.
void WeighTaps(Expansion& e, bool cubic) {
  e.Run(
      "at = Unsqueeze(at, [-1])  taps = Floor(at) + CastLike(Range(1 - half, half + 1, 1), real)"
      "  d = Abs(taps - at) * density");
  e.Run(cubic ? "weights = Where(Less(d, 1), ((a + 2) * d - (a + 3)) * d * d + 1,"
                "    Where(Less(d, 2), a * (d - 1) * (d - 2) * (d - 2), 0))"
              : "weights = Relu(1 - d)");
}

// Gives `out`, the new size of the `i`th axis to resize, and its scale as `up` / `down`.
void NameScale(Expansion& e, size_t i, int64_t axis, bool by_scales) {
  e.Run("n = s[$0]  size = CastLike(n, real)  down = CastLike(1, real)", axis);
  if (by_scales) {
    e.Run("up = CastLike(scales[$0], real)  out = Cast<to = i64>(Cast<to = f32>(n) * scales[$0])",
          i);
  } else if (e.context().String("keep_aspect_ratio_policy") == "stretch") {
    e.Run("out = sizes[$0]  up = CastLike(out, real)  down = size", i);
  } else {
    e.Run("up = CastLike(ratio, real)  out = Cast<to = i64>(ratio * Cast<to = f64>(n) + 0.5)");
  }
}

// Gives `at`, the place in the input of each index of the output.
void MapCoordinates(Expansion& e, size_t i, size_t count) {
  const std::string_view mode = e.context().String("coordinate_transformation_mode");
  e.Run(
      "o = CastLike(Range(0, out, 1), real)  last = CastLike(out - 1, real)  single = Equal(out, "
      "1)");
  if (mode == "asymmetric") {
    e.Run("at = o * down / up");
  } else if (mode == "align_corners") {
    e.Run("at = Where(single, 0, o * (size - 1) / last)");
  } else if (mode == "tf_crop_and_resize") {
    e.Run(
        "from = CastLike(roi[$0], real)  span = (CastLike(roi[$1], real) - from) * (size - 1)"
        "  at = from * (size - 1) + Where(single, span / 2, o * span / last)"
        "  beyond = Or(Less(at, 0), Less(size - 1, at))",
        i, count + i);
  } else {
    e.Run("at = (o + 0.5) * down / up - 0.5");
    if (mode == "pytorch_half_pixel") e.Run("at = Where(single, 0, at)");
    if (mode == "half_pixel_symmetric")
      e.Run("at = at + size / 2 * (1 - CastLike(out, real) / (up * size / down))");
  }
}

void ResampleAxis(Expansion& e, int64_t axis) {
  const InferContext& c = e.context();
  if (c.String("mode") == "nearest") {
    const std::string_view rule = c.String("nearest_mode");
    e.Run("y = Gather<axis = $0>(y, Clip(Cast<to = i64>($1), 0, n - 1))", axis,
          rule == "floor"               ? "Floor(at)"
          : rule == "ceil"              ? "Ceil(at)"
          : rule == "round_prefer_ceil" ? "Floor(at + 0.5)"
                                        : "Ceil(at - 0.5)");
    return;
  }
  const bool cubic = c.String("mode") == "cubic";
  e.Run("a = @cubic_coeff_a  half = $0  density = 1", cubic ? 2 : 1);
  if (c.Int("antialias") != 0) {
    e.Run(
        "density = Min(up / down, 1)  half = Cast<to = i64>(Ceil(half / Where(Less(0, density), "
        "density, 1)))");
  }
  WeighTaps(e, cubic);
  if (c.Int("exclude_outside") != 0) {
    e.Run("weights = Where(Or(Less(taps, 0), Less(size - 1, taps)), 0, weights)");
  }
  if (c.Int("exclude_outside") != 0 || c.Int("antialias") != 0) {
    e.Run("weights = weights / ReduceSum(weights, [1])");
  }
  // A tap without weight must not bring in a NaN, say from another channel.
  e.Run(
      "weights = Unsqueeze(weights, $1)"
      "  y = Gather<axis = $0>(y, Clip(Cast<to = i64>(taps), 0, n - 1))"
      "  y = ReduceSum<keepdims = 0>(Where(Equal(weights, 0), 0, y * weights), [$0 + 1])",
      axis, List(Span(2, c.rank(0) + 1 - axis)));
}

// With aligned corners and no antialiasing, scales only decide the sizes. Saying so leaves a Resize
// that a device which has version 1 of the op computes rightly.
void ResizeBySizesInstead(Expansion& e, DimSpan axes) {
  const InferContext& c = e.context();
  std::vector<std::string> sizes;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const bool same = c.data(2) != nullptr && c.data(2)->DoubleAt(i) == 1;
    sizes.push_back(
        same ? Cat("s[", axes[i], "]")
             : Cat("Cast<to = i64>(Cast<to = f32>(s[", axes[i], "]) * scales[", i, "])"));
  }
  e.Run(
      "s = Shape(x)  y = Resize<coordinate_transformation_mode = \"align_corners\", axes = @axes,"
      "    mode = @mode, nearest_mode = @nearest_mode, cubic_coeff_a = @cubic_coeff_a,"
      "    exclude_outside = @exclude_outside>(x, _, _, [$0])",
      Join(sizes, ", "));
}

Status Resize(Expansion& e) {
  const InferContext& c = e.context();
  TN_REQUIRE(c.String("mode") == "nearest" || Contains(kFloats, c.dtype(0)), c.Show(0),
             " is interpolated, but is not of a floating-point dtype");
  const auto may_be_given = [&](size_t i) { return c.has(i) && c.type(i).count() != 0; };
  const bool by_scales = may_be_given(2);
  TN_REQUIRE(by_scales != may_be_given(3), "it is not known whether scales or sizes is empty");
  TN_ASSIGN_OR_RETURN(const Dims axes, AxesOrAll(c));
  if (by_scales && c.String("coordinate_transformation_mode") == "align_corners" &&
      c.Int("antialias") == 0) {
    ResizeBySizesInstead(e, axes);
    return Ok();
  }
  const std::string_view policy = by_scales ? "stretch" : c.String("keep_aspect_ratio_policy");
  const bool crops = c.String("coordinate_transformation_mode") == "tf_crop_and_resize";
  NameRealType(e, c.dtype(0));
  e.Run("y = x  s = Shape(x)  outside = false");
  if (policy != "stretch") {
    e.Run("ratio = Reduce$0<keepdims = 0>(Cast<to = f64>(sizes) / Cast<to = f64>(Gather(s, $1)))",
          policy == "not_larger" ? "Min" : "Max", List(axes));
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = c.dims(0)[axes[i]];
    const bool same =
        by_scales ? c.data(2) != nullptr && c.data(2)->DoubleAt(static_cast<int64_t>(i)) == 1
                  : policy == "stretch" && size != kUnknown && c.outputs()[0].has_rank() &&
                        c.outputs()[0].dims()[axes[i]] == size;
    if (same && !crops) continue;
    NameScale(e, i, axes[i], by_scales);
    MapCoordinates(e, i, axes.size());
    ResampleAxis(e, axes[i]);
    if (crops) e.Run("outside = Or(outside, $0)", Upright("beyond", c.rank(0) - 1 - axes[i]));
  }
  if (crops) e.Run("y = Where(outside, @extrapolation_value, y)");
  return Ok();
}

// Turns `taps` into indices of an axis of `n`, and clears the `weights` of those in zero padding.
void PadTaps(Expansion& e) {
  const InferContext& c = e.context();
  e.Run("i = Cast<to = i64>(Clip(taps, -1e9, 1e9))");
  if (c.attributes().String("padding_mode", "zeros") == "zeros") {
    e.Run("weights = Where(Or(Less(i, 0), Less(n - 1, i)), 0, weights)");
  } else if (c.String("padding_mode") == "reflection") {
    e.Run("period = Max(2 * (n - $0), 1)  i = Mod(i, period)  i = Min(i, period - 1 + $0 - i)",
          c.Int("align_corners") != 0 ? 1 : 0);
  }
  e.Run("i = Clip(i, 0, n - 1)");
}

Status GridSample(Expansion& e) {
  const InferContext& c = e.context();
  TN_REQUIRE(Contains(kFloats, c.dtype(0)), c.Show(0), " is not of a floating-point dtype");
  SampleImage(e, false);
  return Ok();
}

Status AffineGrid(Expansion& e) {
  const InferContext& c = e.context();
  const int64_t spatial = c.type(1).count() - 2;
  TN_REQUIRE(spatial > 0, "the length of ", c.Show(1), " is not known");
  e.Run("theta = Unsqueeze(theta, $0)  grid = Gather<axis = -1>(theta, -1)",
        List(Span(1, spatial + 1)));
  for (int64_t i = 0; i < spatial; ++i) {
    e.Run("n = CastLike(size[$0], theta)  o = CastLike($1, theta)", -1 - i,
          Ramp(Cat("size[", -1 - i, "]"), i + 1));
    e.Run("grid = grid + Gather<axis = -1>(theta, $0) * ($1 - 1)", i,
          c.Int("align_corners") != 0 ? "2 * o / Max(n - 1, 1)" : "(2 * o + 1) / n");
  }
  return Ok();
}

// Products with the matrices of cosines and sines. Angles are folded into the first quadrant while
// they are whole numbers, which makes zeros exact. The axis may be known only when planning.
Status Dft(Expansion& e) {
  const InferContext& c = e.context();
  const bool inverse = c.Int("inverse") != 0;
  const bool onesided = c.Int("onesided") != 0;
  e.Run(
      "s = Shape(x)  axis = Mod(Reshape(axis ?? -2, []) + $0, $0)  m = s[axis]"
      "  n = Cast<to = i64>(Reshape(length ?? $1, []))  out = $2  used = Min(m, $3)"
      "  outer = ReduceProd(Where(Less($4, axis), s, 1))"
      "  inner = ReduceProd(Where(Less(axis, $4), s, 1)[:-1])"
      "  x = Reshape<allowzero = 1>(x, [outer, m, inner, s[-1]])"
      "  x = Pad(x, [0, 0, used - m, 2 - s[-1]], _, [1, 3])"
      "  re = Gather<axis = 3>(x, 0)  im = Gather<axis = 3>(x, 1)  k = Range(0, used, 1)"
      "  turn = Mod(Unsqueeze(Range(0, out, 1), [1]) * k, Max(n, 1))"
      "  folded = 2 * Min(turn, n - turn)"
      "  unit = 3.141592653589793 / CastLike(n, x)"
      "  cos = Sin(CastLike(n - 2 * folded, x) * unit / 2)"
      "  sin = Sin(CastLike(Where(Less(2 * turn, n), $51, $61) * Min(folded, n - folded), x) * "
      "unit)",
      c.rank(0), inverse && onesided ? "2 * (m - 1)" : "m",
      onesided && !inverse ? "n / 2 + 1" : "n", onesided && inverse ? "n / 2 + 1" : "n",
      List(Span(0, c.rank(0))), inverse ? "" : "-", inverse ? "-" : "");
  // Divided before the sums, which are n times the result.
  if (inverse) e.Run("cos = cos / CastLike(n, x)  sin = sin / CastLike(n, x)");
  if (inverse && onesided) {  // Each frequency but 0 and n / 2 also stands for its mirror image.
    e.Run(
        "times = Where(Or(Equal(k, 0), Equal(2 * k, n)), CastLike(1, x), 2)"
        "  y = MatMul(cos * times, re) - MatMul(sin * times, im)  parts = 1");
  } else {
    e.Run(
        "y = Concat<axis = 3>(Unsqueeze(MatMul(cos, re) - MatMul(sin, im), [3]),"
        "                     Unsqueeze(MatMul(sin, re) + MatMul(cos, im), [3]))  parts = 2");
  }
  e.Run("y = Reshape<allowzero = 1>(y, [Where(Equal($0, axis), out, s)[:-1], parts])",
        List(Span(0, c.rank(0))));
  return Ok();
}

Status Stft(Expansion& e) {
  const InferContext& c = e.context();
  e.Run(
      "total = Shape(x)[1]  step = Cast<to = i64>(Reshape(frame_step, []))"
      "  n = Cast<to = i64>(Reshape(frame_length ?? $0, []))"
      "  frames = Gather<axis = 1>(x, $1 * step + Range(0, n, 1))",
      c.has(2) ? "Size(window)" : "total", Ramp("(total - n) / step + 1", 1));
  if (c.has(2)) e.Run("frames = frames * Unsqueeze(window, [1])");
  e.Run("y = DFT(frames)");
  if (c.Int("onesided") != 0) e.Run("y = Slice(y, [0], [n / 2 + 1], [2])");
  return Ok();
}

// Gives `c`, the cosine of each point's angle.
Status NameWindowCosine(Expansion& e) {
  NameRealType(e, e.context().outputs()[0].dtype());
  e.Run(
      "size = Cast<to = i64>(Reshape(size, []))"
      "  c = Cos(CastLike(Range(0, size, 1), real) * 6.283185307179586"
      " / CastLike(size - $0, real))",
      e.context().Int("periodic") != 0 ? 0 : 1);
  return Ok();
}

Status NameOutputReal(Expansion& e) {
  NameRealType(e, e.context().outputs()[0].dtype());
  return Ok();
}

constexpr DecompositionRow kRows[] = {
    {"Resize", kRanked | kWiden, "", Resize,
     "Abs Add Ceil Clip Div Equal Floor Gather Less Mul Or Range ReduceSum Relu Sub Where"},
    {"GridSample", kRanked | kWiden, "", GridSample,
     "Abs Add Clip Div Equal Expand Floor Gather Less Min Mod Mul Or Range ReduceSum Relu Round "
     "Sub Where"},
    {"AffineGrid", kWiden, "", AffineGrid, "Add Div Gather Mul Range Sub"},
    {"DFT", kRanked | kWiden, "", Dft,
     "Add Concat Div Equal Gather Less MatMul Min Mod Mul Or Pad Range Sin Sub Where"},
    {"STFT", kWiden, "", Stft, "Add DFT Gather Mul Range Slice"},
    {"HannWindow", kWiden, "y = 0.5 - 0.5 * c", NameWindowCosine, "Cos Div Mul Range Sub"},
    {"HammingWindow", kWiden, "y = 25.0 / 46 - 21.0 / 46 * c", NameWindowCosine,
     "Cos Div Mul Range Sub"},
    {"BlackmanWindow", kWiden, "y = (1 - c) * (0.34 - 0.16 * c)", NameWindowCosine,
     "Cos Div Mul Range Sub"},
    // The mel scale is the logarithm of 1 + hertz / 700, and its base and unit cancel.
    {"MelWeightMatrix", kWiden,
     "bins = Cast<to = i64>(Reshape(bins, []))  n = Cast<to = i64>(Reshape(dft_length, []))"
     "  low = Log(1 + CastLike([lower_hertz], real) / 700)"
     "  step = (Log(1 + CastLike([upper_hertz], real) / 700) - low) / CastLike(bins + 2, real)"
     "  hertz = 700 * (Exp(low + step * CastLike(Range(0, bins + 2, 1), real)) - 1)"
     "  edges = Floor(CastLike(n + 1, real) * hertz / CastLike([sample_rate], real))"
     "  left = edges[:-2]  peak = edges[1:-1]  right = edges[2:]"
     "  j = CastLike(Unsqueeze(Range(0, n / 2 + 1, 1), [1]), real)"
     "  slope = Where(Less(j, peak), (j - left) / (peak - left), (right - j) / (right - peak))"
     "  y = Where(Equal(j, peak), 1, Relu(slope))",
     NameOutputReal},
};

}  // namespace

// `flat` and `share` are [batch, points, taps of all axes so far].
void SampleImage(Expansion& e, bool in_pixels) {
  const InferContext& c = e.context();
  const int spatial = c.rank(0) - 2;
  const std::string_view mode = c.String("mode");
  NameRealType(e, c.dtype(0));
  e.Run(
      "s = Shape(x)  points = Shape<start = 1, end = -1>(grid)  lead = [s[0], ReduceProd(points)]"
      "  grid = Reshape<allowzero = 1>(CastLike(grid, real), [lead, $0])"
      "  flat = i64[1,1,1]{0}  share = Reshape(real + 1, [1, 1, 1])"
      "  a = -0.75  density = 1  half = $1",
      spatial, mode == "cubic" ? 2 : 1);
  for (int axis = 0; axis < spatial; ++axis) {
    e.Run("n = s[$0]  size = CastLike(n, real)  at = Gather<axis = 2>(grid, $1)", axis + 2,
          spatial - 1 - axis);
    if (!in_pixels) {
      e.Run(c.Int("align_corners") != 0 ? "at = (at + 1) / 2 * (size - 1)"
                                        : "at = ((at + 1) * size - 1) / 2");
    }
    if (mode == "nearest") {
      e.Run("taps = Unsqueeze(Round(at), [-1])  weights = Expand(real + 1, Shape(taps))");
    } else {
      WeighTaps(e, mode == "cubic");
    }
    PadTaps(e);
    e.Run(
        "t = [lead, Shape(flat)[2] * Shape(i)[2]]"
        "  flat = Reshape<allowzero = 1>(Unsqueeze(flat, [3]) * n + Unsqueeze(i, [2]), t)"
        "  share = Reshape<allowzero = 1>(Unsqueeze(share, [3]) * Unsqueeze(weights, [2]), t)");
  }
  e.Run(
      "area = ReduceProd(s[2:])  share = Unsqueeze(share, [1])"
      "  planes = Reshape<allowzero = 1>(Range(0, s[0] * s[1], 1), [s[:2], 1, 1])"
      "  y = Gather([x], planes * area + Unsqueeze(flat, [1]))"
      "  y = ReduceSum<keepdims = 0>(Where(Equal(share, 0), 0, y * share), [3])"
      "  y = Reshape<allowzero = 1>(y, [s[:2], points])");
}

std::span<const DecompositionRow> SamplingDecompositions() { return kRows; }

}  // namespace tenon::core
