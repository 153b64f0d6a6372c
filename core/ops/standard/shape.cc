// Ops that make tensors, tell their shapes, or move their elements by a fixed rule.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/limits.h"
#include "core/ops/standard/geometry.h"
#include "core/ops/standard/table.h"

namespace tenon::core {
namespace {

Status InferNothing(InferContext&) { return Ok(); }

Status InferIdentity(InferContext& c) {
  c.SetType(0, c.type(0));
  return Ok();
}

Status InferShape(InferContext& c) {
  c.SetDims(0, {c.ranked(0) ? static_cast<int64_t>(ShapeSlice(c).size()) : kUnknown});
  return Ok();
}

Status InferSize(InferContext& c) {
  c.SetDims(0, {});
  return Ok();
}

Status InferConstantOfShape(InferContext& c) {
  const tn_attribute* value = c.attributes().Find("value");
  TN_REQUIRE(value == nullptr || value->count == 1, "value must have one element");
  c.SetDType(0, value != nullptr ? value->dtype : TN_F32);
  TN_ASSIGN_OR_RETURN(const std::optional<Dims> shape, c.ShapeIn(0));
  if (shape) c.SetDims(0, *shape);
  return Ok();
}

Status InferEyeLike(InferContext& c) {
  Dims dims(2, kUnknown);
  TN_RETURN_IF_ERROR(c.MatchDims(0, dims));
  c.SetDType(0, c.Int("dtype", c.dtype(0)));
  c.SetDims(0, dims);
  return Ok();
}

StatusOr<int64_t> CountRealRange(const InferContext& c) {
  if (c.data(0) == nullptr || c.data(1) == nullptr || c.data(2) == nullptr) return kUnknown;
  const double delta = c.data(2)->DoubleAt(0);
  TN_REQUIRE(delta != 0, "delta is 0");
  double span = c.data(1)->DoubleAt(0) - c.data(0)->DoubleAt(0);
  if (c.dtype(0) == TN_F32) span = static_cast<float>(span);
  const double count = std::ceil(span / delta);
  TN_REQUIRE(count <= kMaxElements, "the range is not finite, or past the limit of 2^48 elements");
  return static_cast<int64_t>(std::max(count, 0.0));
}

StatusOr<int64_t> CountWholeRange(const InferContext& c) {
  const Number start = c.Scalar(0);
  const Number limit = c.Scalar(1);
  const Number delta = c.Scalar(2);
  TN_REQUIRE(!delta.Is(0), "delta is 0");
  if (start.Is(0) && delta.Is(1) && !limit.known) return limit.dim();
  if (!start.known || !limit.known || !delta.known) return kUnknown;
  const bool up = delta.value > 0;
  if (up ? limit.value <= start.value : limit.value >= start.value) return 0;
  // Unsigned, since the distance may not fit int64_t.
  const uint64_t span = static_cast<uint64_t>(limit.value) - static_cast<uint64_t>(start.value);
  const auto step = static_cast<uint64_t>(delta.value);
  const uint64_t count = ((up ? span : 0 - span) - 1) / (up ? step : 0 - step) + 1;
  TN_REQUIRE(count <= kMaxElements, "the range is past the limit of 2^48 elements");
  return static_cast<int64_t>(count);
}

Status InferRange(InferContext& c) {
  for (size_t i = 0; i < 3; ++i) TN_RETURN_IF_ERROR(c.CheckOneElement(i));
  TN_ASSIGN_OR_RETURN(const int64_t count,
                      Contains(kFloats, c.dtype(0)) ? CountRealRange(c) : CountWholeRange(c));
  c.SetDims(0, {count});
  return Ok();
}

// The size that `to` lacks to have as many elements as `from`, or nullopt if none fits. Symbols on
// both sides cancel, and so do zeros: a batch of zero leaves the other dimensions as they would be.
std::optional<int64_t> MissingDim(Dims from, Dims to) {
  for (int64_t& dim : to) {
    const auto twin = std::find(from.begin(), from.end(), dim);
    if ((IsSymbol(dim) || dim == 0) && twin != from.end()) dim = *twin = 1;
  }
  const int64_t have = ProductOfDims(from);
  const int64_t want = ProductOfDims(to);
  if (want == 0) return IsKnown(have) ? std::nullopt : std::optional(kUnknown);
  if (want == 1) return have;
  if (!IsKnown(have) || !IsKnown(want)) return kUnknown;
  return have % want == 0 ? std::optional(have / want) : std::nullopt;
}

Status InferReshape(InferContext& c) {
  int64_t rank = kUnknown;
  TN_RETURN_IF_ERROR(c.Match(1, {&rank}));
  TN_REQUIRE(rank <= kMaxRank, c.Show(1), " gives a rank past the limit of ", kMaxRank);
  const std::optional<Numbers> shape = c.Elements(1);
  if (!shape) return Ok();
  const bool zero_copies = c.Int("allowzero") == 0;
  Dims dims;
  int open = -1;
  for (const Number number : *shape) {
    const int axis = static_cast<int>(dims.size());
    TN_REQUIRE(!number.known || number.value >= -1, "the shape holds the size ", number.value);
    dims.push_back(number.dim());
    if (number.Is(-1)) {
      TN_REQUIRE(open < 0, "the shape holds -1 twice");
      open = axis;
      dims.back() = 1;
    } else if (number.Is(0) && zero_copies) {
      TN_REQUIRE(!c.ranked(0) || axis < c.rank(0), "the 0 at place ", axis,
                 " of the shape copies a dimension that ", c.Show(0), " lacks");
      dims.back() = c.ranked(0) ? c.dims(0)[axis] : kUnknown;
    }
  }
  const Dims from = c.ranked(0) ? c.dims(0) : Dims{kUnknown};
  int64_t count = ProductOfDims(from);
  const std::optional<int64_t> missing = open < 0 ? kUnknown : MissingDim(from, dims);
  const bool fits = missing && (open >= 0 || Unify(count, ProductOfDims(dims)));
  if (open >= 0) dims[open] = missing.value_or(kUnknown);
  TN_REQUIRE(fits, c.Show(0), " cannot take the shape ", DimsToString(dims));
  c.SetDims(0, dims);
  return Ok();
}

Status InferFlatten(InferContext& c) {
  c.SetDims(0, {kUnknown, kUnknown});
  if (!c.ranked(0)) return Ok();
  int64_t axis = c.Int("axis");
  if (axis != c.rank(0)) {
    TN_ASSIGN_OR_RETURN(axis, ResolveAxis(axis, c.rank(0)));
  }
  const DimSpan dims = c.dims(0);
  c.SetDims(0, {ProductOfDims(dims.first(axis)), ProductOfDims(dims.subspan(axis))});
  return Ok();
}

Status InferSqueeze(InferContext& c) {
  TN_REQUIRE(!c.has(1) || c.rank(1) <= 1, c.Show(1), " must have rank 1");
  if (!c.ranked(0)) return Ok();
  const int64_t count = c.has(1) ? c.type(1).count() : 0;
  TN_REQUIRE(count <= c.rank(0), c.Show(1), " names more axes than ", c.Show(0), " has");
  Dims dims = c.dims(0);
  if (count == 0) {
    if (!AllKnown(dims)) return Ok();
    dims.erase(std::remove(dims.begin(), dims.end(), 1), dims.end());
  } else if (const std::optional<Dims> given = c.Ints(1)) {
    TN_ASSIGN_OR_RETURN(Dims axes, ResolveAxes(*given, c.rank(0)));
    std::sort(axes.rbegin(), axes.rend());
    for (const int64_t axis : axes) {
      TN_REQUIRE(Unify(dims[axis], 1), "axis ", axis, " of ", c.Show(0), " is not of size 1");
      dims.erase(dims.begin() + axis);
    }
  } else {
    if (!IsKnown(count)) return Ok();
    dims.assign(c.rank(0) - count, kUnknown);
  }
  c.SetDims(0, dims);
  return Ok();
}

Status InferUnsqueeze(InferContext& c) {
  const int64_t count = c.type(1).count();
  TN_REQUIRE(c.rank(1) <= 1, c.Show(1), " must have rank 1");
  TN_REQUIRE(count <= kMaxRank, c.Show(1), " gives a rank past the limit of ", kMaxRank);
  if (!c.ranked(0) || !IsKnown(count)) return Ok();
  Dims dims(c.rank(0) + count, kUnknown);
  if (const std::optional<Dims> given = c.Ints(1)) {
    TN_ASSIGN_OR_RETURN(Dims axes, ResolveAxes(*given, static_cast<int>(dims.size())));
    std::sort(axes.begin(), axes.end());
    dims = c.dims(0);
    for (const int64_t axis : axes) dims.insert(dims.begin() + axis, 1);
  }
  c.SetDims(0, dims);
  return Ok();
}

Status InferExpand(InferContext& c) {
  TN_ASSIGN_OR_RETURN(const std::optional<Dims> shape, c.ShapeIn(1));
  if (!shape || !c.ranked(0)) return Ok();
  Dims dims = c.dims(0);
  TN_RETURN_IF_ERROR(Broadcast(dims, *shape));
  c.SetDims(0, dims);
  return Ok();
}

Status InferTile(InferContext& c) {
  TN_RETURN_IF_ERROR(c.Match(1, {c.rank(0)}));
  TN_ASSIGN_OR_RETURN(const std::optional<Dims> repeats, c.ShapeIn(1));
  if (!c.ranked(0) && !repeats) return Ok();
  Dims dims = repeats.value_or(Dims(std::max(c.rank(0), 0), kUnknown));
  for (size_t i = 0; i < dims.size(); ++i) {
    dims[i] = MulDims(dims[i], c.ranked(0) ? c.dims(0)[i] : kUnknown);
  }
  c.SetDims(0, dims);
  return Ok();
}

Status InferTranspose(InferContext& c) {
  const DimSpan perm = c.attributes().Ints("perm");
  if (!c.ranked(0) && perm.empty()) return Ok();
  Dims from(perm.empty() ? c.rank(0) : perm.size(), kUnknown);
  TN_REQUIRE(!c.ranked(0) || c.rank(0) == from.size(), "perm has ", perm.size(), " axes for ",
             c.Show(0));
  TN_RETURN_IF_ERROR(CheckLimits(from));
  if (c.ranked(0)) from = c.dims(0);
  Dims dims(from.rbegin(), from.rend());
  uint64_t seen = 0;
  for (size_t i = 0; i < perm.size(); ++i) {
    TN_REQUIRE(perm[i] >= 0 && perm[i] < perm.size() && (seen >> perm[i] & 1) == 0, "perm [",
               Join(perm, ","), "] is not a permutation of the axes");
    seen |= uint64_t{1} << perm[i];
    dims[i] = from[perm[i]];
  }
  c.SetDims(0, dims);
  return Ok();
}

Status InferConcat(InferContext& c) {
  size_t first = 0;
  while (first < c.operands().size() && !c.ranked(first)) ++first;
  if (first == c.operands().size()) return Ok();
  TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(c.Int("axis"), c.rank(first)));
  Dims dims = c.dims(first);
  int64_t total = 0;
  for (size_t i = 0; i < c.operands().size(); ++i) {
    dims[axis] = kUnknown;
    TN_RETURN_IF_ERROR(c.MatchDims(i, dims));
    total = AddDims(total, dims[axis]);
  }
  dims[axis] = total;
  c.SetDims(0, dims);
  return Ok();
}

Status InferSplit(InferContext& c) {
  const auto parts = static_cast<int64_t>(c.outputs().size());
  TN_REQUIRE(c.Int("num_outputs", parts) == parts, "num_outputs is ", c.Int("num_outputs"),
             ", but it has ", parts, " outputs");
  TN_RETURN_IF_ERROR(c.Match(1, {parts}));
  if (!c.ranked(0)) return Ok();
  TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(c.Int("axis"), c.rank(0)));
  Dims dims = c.dims(0);
  int64_t size = dims[axis];
  Numbers sizes = c.Elements(1).value_or(Numbers(parts));
  if (!c.has(1) && IsKnown(size)) {
    const int64_t each = (size + parts - 1) / parts;
    TN_REQUIRE(each * (parts - 1) <= size, "axis ", axis, " of ", c.Show(0), " is too short for ",
               parts, " parts");
    sizes.assign(parts, Number::Of(each));
    sizes.back().value = size - each * (parts - 1);
  }
  int64_t total = 0;
  for (int64_t i = 0; i < parts; ++i) {
    TN_REQUIRE(!sizes[i].known || sizes[i].value >= 0, "a part has the size ", sizes[i].value);
    dims[axis] = sizes[i].dim();
    total = AddDims(total, dims[axis]);
    c.SetDims(i, dims);
  }
  TN_REQUIRE(Unify(size, total), "the parts add up to ", total, ", but axis ", axis, " of ",
             c.Show(0), " has ", size);
  return Ok();
}

// The axes that input `i` names or, if it is left out, the first `count`. Nullopt if not known.
StatusOr<std::optional<Dims>> AxesOrFirst(const InferContext& c, size_t i, int64_t count) {
  TN_REQUIRE(count <= c.rank(0), count, " axes are too many for ", c.Show(0));
  std::optional<Dims> axes = c.Ints(i);
  if (!c.has(i) && IsKnown(count)) {
    axes.emplace(count);
    std::iota(axes->begin(), axes->end(), 0);
  }
  if (axes) {
    TN_ASSIGN_OR_RETURN(axes, ResolveAxes(*axes, c.rank(0)));
  }
  return axes;
}

int64_t SlicedDim(int64_t size, Number start, Number end, Number step) {
  if (!start.known || !step.known) return kUnknown;
  if (end.known && IsKnown(size)) return ClampSlice(size, start.value, end.value, step.value).count;
  const bool to_the_end = end.known ? end.value >= kMaxElements : end.value == size;
  return start.Is(0) && step.Is(1) && to_the_end ? size : kUnknown;
}

Status InferSlice(InferContext& c) {
  int64_t count = kUnknown;
  for (size_t i = 1; i < 5; ++i) TN_RETURN_IF_ERROR(c.Match(i, {&count}));
  if (!c.ranked(0)) return Ok();
  TN_ASSIGN_OR_RETURN(const std::optional<Dims> axes, AxesOrFirst(c, 3, count));
  Dims dims = axes ? c.dims(0) : Dims(c.rank(0), kUnknown);
  if (axes) {
    const Numbers starts = c.Elements(1).value_or(Numbers(count));
    const Numbers ends = c.Elements(2).value_or(Numbers(count));
    const Numbers steps =
        c.Elements(4).value_or(Numbers(count, c.has(4) ? Number() : Number::Of(1)));
    for (int64_t i = 0; i < count; ++i) {
      TN_REQUIRE(!steps[i].Is(0), "a step is 0");
      int64_t& dim = dims[(*axes)[i]];
      dim = SlicedDim(dim, starts[i], ends[i], steps[i]);
    }
  }
  c.SetDims(0, dims);
  return Ok();
}

StatusOr<int64_t> PaddedDim(const InferContext& c, int64_t size, Number before, Number after) {
  for (const Number pad : {before, after}) {
    TN_REQUIRE(!pad.known || (pad.value >= -kMaxElements && pad.value <= kMaxElements), "the pad ",
               pad.value, " is past the limit of 2^48");
  }
  if (before.Is(0) && after.Is(0)) return size;
  if (!before.known || !after.known || !IsKnown(size)) return kUnknown;
  const int64_t kept =
      size + std::min<int64_t>(before.value, 0) + std::min<int64_t>(after.value, 0);
  const int64_t padded = size + before.value + after.value;
  TN_REQUIRE(padded >= 0, "pads of ", before.value, " and ", after.value, " remove more than the ",
             size, " elements of an axis");
  TN_REQUIRE(kept > 0 || padded == 0 || c.String("mode") == "constant", "mode ", c.String("mode"),
             " cannot pad an empty axis");
  return padded;
}

Status InferPad(InferContext& c) {
  int64_t count = c.has(3) ? kUnknown : c.rank(0);
  TN_RETURN_IF_ERROR(c.Match(3, {&count}));
  TN_RETURN_IF_ERROR(c.Match(1, {MulDims(count, 2)}));
  TN_RETURN_IF_ERROR(c.CheckOneElement(2));
  if (!c.ranked(0)) return Ok();
  TN_ASSIGN_OR_RETURN(const std::optional<Dims> axes, AxesOrFirst(c, 3, count));
  Dims dims = axes ? c.dims(0) : Dims(c.rank(0), kUnknown);
  if (axes) {
    const Numbers pads = c.Elements(1).value_or(Numbers(2 * count));
    for (int64_t i = 0; i < count; ++i) {
      int64_t& dim = dims[(*axes)[i]];
      TN_ASSIGN_OR_RETURN(dim, PaddedDim(c, dim, pads[i], pads[count + i]));
    }
  }
  c.SetDims(0, dims);
  return Ok();
}

Status InferCenterCropPad(InferContext& c) {
  if (!c.ranked(0)) return Ok();
  TN_ASSIGN_OR_RETURN(const Dims axes, AxesOrAll(c));
  TN_RETURN_IF_ERROR(c.Match(1, {static_cast<int64_t>(axes.size())}));
  TN_ASSIGN_OR_RETURN(const std::optional<Dims> shape, c.ShapeIn(1));
  Dims dims = c.dims(0);
  for (size_t i = 0; i < axes.size(); ++i) dims[axes[i]] = shape ? (*shape)[i] : kUnknown;
  c.SetDims(0, dims);
  return Ok();
}

// DepthToSpace and SpaceToDepth.
Status InferBlocks(InferContext& c) {
  const int64_t block = c.Int("blocksize");
  TN_REQUIRE(block > 0 && block <= 1 << 24, "blocksize ", block, " is out of range");
  Dims dims(4, kUnknown);
  TN_RETURN_IF_ERROR(c.MatchDims(0, dims));
  const bool to_space = c.node().op->name == "DepthToSpace";
  for (int axis = 1; axis < 4; ++axis) {
    const int64_t factor = axis == 1 ? block * block : block;
    int64_t& dim = dims[axis];
    if ((axis == 1) != to_space || !IsKnown(dim)) {
      dim = MulDims(dim, factor);
      continue;
    }
    TN_REQUIRE(dim % factor == 0, "axis ", axis, " of ", c.Show(0), " is not a multiple of ",
               factor);
    dim /= factor;
  }
  c.SetDims(0, dims);
  return Ok();
}

Status InferTrilu(InferContext& c) {
  TN_RETURN_IF_ERROR(c.CheckMinRank(0, 2));
  TN_RETURN_IF_ERROR(c.CheckOneElement(1));
  return InferSameShape(c);
}

constexpr OpRow kOps[] = {
    {"Constant",
     "<tensor value?, float value_float?, floats value_floats?, int value_int?, ints value_ints?,"
     " string value_string?, strings value_strings?>() => (any y)",
     "A constant. It never becomes a node.", InferNothing, kShapeOnly},
    {"ConstantOfShape", "<tensor value?>(i64 shape!) => (any-string-complex y*)",
     "A tensor filled with one value.", InferConstantOfShape},
    {"EyeLike", "<int dtype?, int k = 0>(number|bool x) => (number|bool' y)",
     "A matrix with ones on one diagonal.", InferEyeLike},
    {"Range",
     "(f32|f64|i16|index start!, f32|f64|i16|index limit!, f32|f64|i16|index delta!)"
     " => (f32|f64|i16|index y)",
     "start, start + delta, ... short of limit.", InferRange},
    {"Shape", "<int start = 0, int end?>(any x) => (i64 y)", "The dimensions.", InferShape,
     kShapeOnly},
    {"Size", "(any x) => (i64 y)", "The number of elements.", InferSize, kShapeOnly},

    {"Identity", "(value any x) => (value any y)", "The same value.", InferIdentity, kAlias},
    {"Reshape", "<int allowzero = 0>(any x, i64 shape!) => (any y)",
     "The same elements in another shape.", InferReshape, kAlias},
    {"Flatten", "<int axis = 1>(any x) => (any y)", "The same elements as a matrix.", InferFlatten,
     kAlias},
    {"Squeeze", "(any x, i64 axes?!) => (any y)", "Removes axes of size 1.", InferSqueeze, kAlias},
    {"Unsqueeze", "(any x, i64 axes!) => (any y)", "Inserts axes of size 1.", InferUnsqueeze,
     kAlias},

    {"Expand", "(plain x, i64 shape!) => (plain y)", "Broadcasts to a shape.", InferExpand,
     kPrimitive},
    {"Tile", "(plain x, i64 repeats!) => (plain y)", "Repeats along each axis.", InferTile},
    {"Transpose", "<ints perm?>(any x) => (any y)", "Reorders the axes.", InferTranspose,
     kPrimitive},
    {"Concat", "<int axis>(plain xs...) => (plain y)", "Joins along an axis.", InferConcat,
     kPrimitive},
    {"Split", "<int axis = 0, int num_outputs?>(plain x, i64 split?!) => (plain ys...)",
     "Cuts into parts along an axis.", InferSplit},
    {"Slice", "(plain x, index starts!, index ends!, index axes?!, index steps?!) => (plain y)",
     "Takes a range of indices on some axes.", InferSlice, kPrimitive},
    {"Pad",
     R"(<string mode = "constant"|"reflect"|"edge"|"wrap">
        (any x, i64 pads!, any constant_value?, index axes?!) => (any y))",
     "Adds or removes elements at the ends of axes.", InferPad},
    {"CenterCropPad", "<ints axes?>(plain x, index shape!) => (plain y)",
     "Crops or pads about the centre to a shape.", InferCenterCropPad},
    {"DepthToSpace", R"(<int blocksize, string mode = "DCR"|"CRD">(plain x) => (plain y))",
     "Spreads channels over blocks of pixels.", InferBlocks},
    {"SpaceToDepth", "<int blocksize>(plain x) => (plain y)",
     "Gathers blocks of pixels into channels.", InferBlocks},
    {"Trilu", "<int upper = 1>(plain x, i64 k?) => (plain y)",
     "Keeps the upper or lower triangle of matrices.", InferTrilu},
};

}  // namespace

SliceRange ClampSlice(int64_t size, int64_t start, int64_t end, int64_t step) {
  if (size == 0) return {0, 0};
  const int64_t last = step > 0 ? size : size - 1;
  start = std::clamp<int64_t>(start < 0 ? start + size : start, 0, last);
  end = std::clamp<int64_t>(end < 0 ? end + size : end, step > 0 ? 0 : -1, last);
  if (step > 0) return {start, end > start ? (end - start - 1) / step + 1 : 0};
  return {start, end < start ? (end - start + 1) / step + 1 : 0};
}

DimSpan ShapeSlice(const InferContext& c) {
  const SliceRange range = ClampSlice(c.rank(0), c.Int("start"), c.Int("end", kMaxRank), 1);
  return DimSpan(c.dims(0)).subspan(range.start, range.count);
}

StatusOr<Dims> AxesOrAll(const InferContext& c) {
  const DimSpan given = c.attributes().Ints("axes");
  if (!given.empty()) return ResolveAxes(given, c.rank(0));
  Dims axes(c.rank(0));
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

std::span<const OpRow> ShapeOps() { return kOps; }

}  // namespace tenon::core
