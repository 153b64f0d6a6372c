// Decompositions of the ops that make tensors, move elements, or index.
#include <algorithm>

#include "core/ops/decompositions/table.h"
#include "core/ops/standard/geometry.h"

namespace tenon::core {
namespace {

Status Range(Expansion& e) {
  const InferContext& c = e.context();
  e.Run("start = Reshape(start, [])  limit = Reshape(limit, [])  delta = Reshape(delta, [])");
  if (c.outputs()[0].has_shape()) {
    e.Run("count = $0", c.outputs()[0].count());
  } else if (Contains(kFloats, c.dtype(0))) {
    e.Run(
        "count = Cast<to = f64>(limit - start) / Cast<to = f64>(delta)"
        "  count = Max(Cast<to = i64>(Ceil(count)), 0)");
  } else if (c.Scalar(0).Is(0) && c.Scalar(2).Is(1)) {
    e.Run("count = Max(Cast<to = i64>(limit), 0)");
  } else {
    e.Run(
        "step = Cast<to = i64>(delta)  sign = Where(Less(step, 0), -1, 1)"
        "  span = (Cast<to = i64>(limit) - Cast<to = i64>(start)) * sign"
        "  count = Where(Less(0, span), (span - 1) / (step * sign) + 1, 0)");
  }
  e.Run("y = CastLike(CumSum<exclusive = 1>(Expand(1, [count]), 0), start)");
  if (!Contains(kInts, c.dtype(0)) || !c.Scalar(0).Is(0) || !c.Scalar(2).Is(1)) {
    e.Run("y = start + y * delta");
  }
  return Ok();
}

Status Tile(Expansion& e) {
  e.Run("y = x");
  for (int axis = 0; axis < e.context().rank(0); ++axis) {
    e.Run("times = repeats[$0]", axis);
    if (e.Ints("times") == Dims{1}) continue;
    e.Run(
        "s = Shape(y)  y = Expand(Unsqueeze(y, [$0]), [s[:$0], times, s[$0:]])"
        "  y = Reshape<allowzero = 1>(y, [s[:$0], times * s[$0], s[$0 + 1:]])",
        axis);
  }
  return Ok();
}

Status SplitAlongAxis(Expansion& e) {
  const size_t parts = e.context().outputs().size();
  e.Run("end = 0  each = (Shape(x)[@axis] + $0 - 1) / $0", parts);
  for (size_t i = 0; i < parts; ++i) {
    e.Run(e.context().has(1) ? "start = end  end = start + split[$0]"
                             : "start = end  end = start + each",
          i);
    e.Run("part = Slice(x, [start], [end], [@axis])");
    e.SetOutput(i, "part");
  }
  return Ok();
}

// Pads `y` on one axis by `before` and `after`.
void PadAxis(Expansion& e, int axis) {
  const std::string_view mode = e.context().String("mode");
  e.Run("s = Shape(y)  n = s[$0]  cut = Max(0 - before, 0)  size = n + before + after", axis);
  if (mode == "constant") {
    for (const std::string_view side : {"before", "after"}) {
      e.Run("added = Max($0, 0)", side);
      if (e.Ints("added") == Dims{0}) continue;
      e.Run("block = Expand(fill, [s[:$0], added, s[$0 + 1:]])  y = Concat<axis = $0>($1)", axis,
            side == "before" ? "block, y" : "y, block");
    }
    e.Run("cuts = Min(before, after, 0)");
    if (e.Ints("cuts") != Dims{0}) e.Run("y = Slice(y, [cut], [cut + size], [$0])", axis);
    return;
  }
  e.Run("kept = Max(n - cut + Min(after, 0), 1)  i = Range(0, size, 1) - Max(before, 0)");
  e.Run(mode == "edge" ? "i = Clip(i, 0, kept - 1)"
        : mode == "wrap"
            ? "i = Mod(i, kept)"
            : "period = Max(2 * kept - 2, 1)  i = Mod(i, period)  i = Min(i, period - i)");
  e.Run("y = Gather<axis = $0>(y, i + cut)", axis);
}

Status Pad(Expansion& e) {
  const InferContext& c = e.context();
  const int rank = c.rank(0);
  const int64_t count = c.has(3) ? c.type(3).count() : rank;
  TN_REQUIRE(IsKnown(count), "the length of ", c.Show(3), " is not known");
  // Concat and Gather do not take the narrowest dtypes, which f32 holds exactly.
  const DType dtype = Contains(kTinyFloats | kTinyInts, c.dtype(0)) ? TN_F32 : c.dtype(0);
  TN_ASSIGN_OR_RETURN(Tensor zero, Tensor::Create(dtype, {}));
  e.SetConstant("zero", std::move(zero));
  e.Run(dtype == c.dtype(0)
            ? "y = x  fill = constant_value ?? zero"
            : "y = CastLike(x, zero)  fill = CastLike(constant_value ?? zero, zero)");
  e.Run("fill = Reshape(fill, [])  axes = Cast<to = i64>(axes ?? $0)", List(Span(0, rank)));
  for (int axis = 0; axis < rank; ++axis) {
    e.Run("before = 0  after = 0");
    for (int64_t i = 0; i < count; ++i) {
      e.Run("named = Or(Equal(axes[$0], $1), Equal(axes[$0], $1 - $2))", i, axis, rank);
      const std::optional<Dims> named = e.Ints("named");
      if (named == Dims{0}) continue;
      e.Run(named
                ? "before = pads[$0]  after = pads[$1]"
                : "before = Where(named, pads[$0], before)  after = Where(named, pads[$1], after)",
            i, count + i);
    }
    if (e.Ints("before") != Dims{0} || e.Ints("after") != Dims{0}) PadAxis(e, axis);
  }
  if (dtype != c.dtype(0)) e.Run("y = CastLike<saturate = 0>(y, x)");
  return Ok();
}

Status CenterCropPad(Expansion& e) {
  TN_ASSIGN_OR_RETURN(const Dims axes, AxesOrAll(e.context()));
  e.Run(
      "added = Cast<to = i64>(shape) - Gather(Shape(x), $0)  before = added / 2"
      "  y = Pad(x, [before, added - before], _, $0)",
      List(axes));
  return Ok();
}

#define TN_BLOCKS "s = Shape(x)  b = @blocksize  "

Status DepthToSpace(Expansion& e) {
  const bool channels_last = e.context().String("mode") == "DCR";
  e.Run(TN_BLOCKS
        "c = s[1] / (b * b)"
        "  y = Transpose<perm = $1>(Reshape<allowzero = 1>(x, [s[0], $0, s[2:]]))"
        "  y = Reshape<allowzero = 1>(y, [s[0], c, s[2:] * b])",
        channels_last ? "b, b, c" : "c, b, b",
        channels_last ? "[0, 3, 4, 1, 5, 2]" : "[0, 1, 4, 2, 5, 3]");
  return Ok();
}

// `diagonal` is the column less the row, for each element of the matrices in `x`.
#define TN_DIAGONAL \
  "s = Shape<start = -2>(x)  diagonal = Range(0, s[1], 1) - Unsqueeze(Range(0, s[0], 1), [1])  "

Status EyeLike(Expansion& e) {
  e.Run(TN_DIAGONAL "y = Cast<to = $0>(Equal(diagonal, @k))", e.context().outputs()[0].dtype());
  return Ok();
}

Status Trilu(Expansion& e) {
  TN_ASSIGN_OR_RETURN(Tensor zero, Tensor::Create(e.context().dtype(0), {}));
  e.SetConstant("zero", std::move(zero));
  e.Run(TN_DIAGONAL "k = Reshape(k ?? 0, [])  y = Where(Less($0), zero, x)",
        e.context().Int("upper") != 0 ? "diagonal, k" : "k, diagonal");
  return Ok();
}

// With `axis` outermost, a flat index is negative or out of range just when the given one is.
Status GatherElements(Expansion& e) {
  const int rank = e.context().rank(0);
  const int axis = AxisOf(e.context());
  Dims order = Span(0, rank);
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  if (axis > 0) e.Run("x = Transpose<perm = $0>(x)", List(order));
  e.Run("s = Shape(x)  flat = Clip(Cast<to = i64>(indices), -1 - s[0], s[0])");
  for (int i = 1; i < rank; ++i) {
    e.Run("flat = flat * s[$0] + $1", i,
          Ramp(Cat("Shape(indices)[", order[i], "]"), rank - 1 - order[i]));
  }
  e.Run("y = Gather(Reshape(x, [-1]), flat)");
  return Ok();
}

// `rows` is `x` as a matrix with a row for each tuple of indices, and `flat` numbers those rows. A
// tuple that is out of range gets a number that is too.
StatusOr<int64_t> FlattenTuples(Expansion& e) {
  const InferContext& c = e.context();
  const int64_t batch = c.Int("batch_dims");
  const int64_t length = c.dims(1).back();
  TN_REQUIRE(IsKnown(length), "the length of the tuples in ", c.Show(1), " is not known");
  e.Run(
      "s = Shape(x)  rows = Flatten<axis = $0>(x)  outside = false"
      "  flat = Expand(0, Shape<end = -1>(indices))",
      batch + length);
  for (int64_t i = 0; i < batch; ++i) {
    e.Run("flat = flat * s[$0] + $1", i, Ramp(Cat("s[", i, "]"), c.rank(1) - 2 - i));
  }
  for (int64_t i = 0; i < length; ++i) {
    e.Run(
        "n = s[$1]  i = Gather<axis = -1>(indices, $0)  i = Where(Less(i, 0), i + n, i)"
        "  outside = Or(outside, Or(Less(i, 0), Less(n - 1, i)))  flat = flat * n + i",
        i, batch + i);
  }
  e.Run("flat = Where(outside, Shape(rows)[0], flat)");
  return batch + length;
}

Status GatherND(Expansion& e) {
  TN_ASSIGN_OR_RETURN(const int64_t depth, FlattenTuples(e));
  e.Run("y = Reshape<allowzero = 1>(rows[flat], [Shape(flat), s[$0:]])", depth);
  return Ok();
}

Status ScatterND(Expansion& e) {
  TN_RETURN_IF_ERROR(FlattenTuples(e).status());
  e.Run(
      "updates = Flatten<axis = $0>(updates)"
      "  flat = Expand(Flatten<axis = $0>(flat), Shape(updates))"
      "  y = Reshape<allowzero = 1>(ScatterElements<reduction = @reduction>(rows, flat, updates), "
      "s)",
      e.context().rank(1) - 1);
  return Ok();
}

Status TensorScatter(Expansion& e) {
  const InferContext& c = e.context();
  const int axis = AxisOf(c);
  e.Run("s = Shape(update)  i = $0", Ramp(Cat("s[", axis, "]"), c.rank(0) - 1 - axis));
  if (c.has(2)) e.Run("i = i + $0", Upright("write_indices", c.rank(0) - 1));
  if (c.String("mode") == "circular") {
    e.Run("i = Mod(i, Max(Shape(cache)[@axis], 1))");
  } else if (c.has(2)) {
    // A negative write index is an error, but ScatterElements would count it from the end.
    e.Run("i = Where(Less(i, 0), Shape(cache)[@axis], i)");
  }
  e.Run("y = ScatterElements<axis = @axis>(cache, Expand(i, s), update)");
  return Ok();
}

Status OneHot(Expansion& e) {
  const int64_t axis = e.context().Int("axis");
  e.Run(
      "depth = Cast<to = i64>(Reshape(depth, []))  i = Unsqueeze(Cast<to = i64>(indices), [@axis])"
      "  y = Where(Equal(Where(Less(i, 0), i + depth, i), $0), values[1], values[0])",
      Ramp("depth", axis < 0 ? -1 - axis : e.context().rank(0) - axis));
  return Ok();
}

// A negative length is made one that is too long, which GatherElements then refuses.
Status ReverseSequence(Expansion& e) {
  const InferContext& c = e.context();
  e.Run(
      "s = Shape(x)  t = $0  n = $1  n = Where(Less(n, 0), s[@time_axis] + 1, n)"
      "  i = Expand(Where(Less(t, n), n - 1 - t, t), s)"
      "  y = GatherElements<axis = @time_axis>(x, i)",
      Ramp("s[@time_axis]", c.rank(0) - 1 - c.Int("time_axis")),
      Upright("lengths", c.rank(0) - 1 - c.Int("batch_axis")));
  return Ok();
}

constexpr DecompositionRow kRows[] = {
    {"ConstantOfShape", 0, "y = Expand(Reshape(@value ?? 0.0, []), shape)"},
    {"EyeLike", 0, "", EyeLike, "Cast Equal Range Sub"},
    {"Range", 0, "", Range, "Add Cast CumSum Expand Mul"},
    {"Tile", kRanked, "", Tile, "Expand"},
    {"Split", 0, "", SplitAlongAxis, "Slice"},
    {"Pad", kRanked, "", Pad, "Add Cast Clip Concat Expand Gather Min Mod Range Slice Sub"},
    {"CenterCropPad", kRanked, "", CenterCropPad, "Pad"},
    {"DepthToSpace", 0, "", DepthToSpace, "Transpose"},
    {"SpaceToDepth", 0,
     TN_BLOCKS "y = Reshape<allowzero = 1>(x, [s[:2], s[2] / b, b, s[3] / b, b])"
               "  y = Transpose<perm = [0, 3, 5, 1, 2, 4]>(y)"
               "  y = Reshape<allowzero = 1>(y, [s[0], s[1] * b * b, s[2:] / b])"},
    {"Trilu", 0, "", Trilu, "Less Range Sub Where"},
    {"GatherElements", kRanked, "", GatherElements, "Add Cast Clip Gather Mul Range Transpose"},
    {"GatherND", kRanked, "", GatherND, "Add Expand Gather Less Mul Or Range Where"},
    {"ScatterND", kRanked, "", ScatterND, "Add Expand Gather Less Mul Or ScatterElements Where"},
    {"TensorScatter", kRanked, "", TensorScatter,
     "Add Expand Less Mod Range ScatterElements Where"},
    {"OneHot", kRanked, "", OneHot, "Add Cast Equal Gather Less Range Where"},
    {"ReverseSequence", kRanked, "", ReverseSequence, "Expand GatherElements Less Range Sub Where"},
};

}  // namespace

std::span<const DecompositionRow> MovementDecompositions() { return kRows; }

}  // namespace tenon::core
