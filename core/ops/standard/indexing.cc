// Ops that read or write elements at indices that are data.
#include <algorithm>

#include "core/base/limits.h"
#include "core/ops/standard/table.h"

namespace tenon::core {
namespace {

Status InferGather(InferContext& c) {
  if (!c.ranked(0)) return Ok();
  TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(c.Int("axis"), c.rank(0)));
  if (!c.ranked(1)) return Ok();
  Dims dims = c.dims(0);
  dims.insert(dims.erase(dims.begin() + axis), c.dims(1).begin(), c.dims(1).end());
  c.SetDims(0, dims);
  return Ok();
}

// Off `axis`, an element's place among the indices is its place in the data.
Status CheckElementIndices(const InferContext& c) {
  if (!c.ranked(0)) return Ok();
  TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(c.Int("axis"), c.rank(0)));
  Dims indices(c.rank(0), kUnknown);
  TN_RETURN_IF_ERROR(c.MatchDims(1, indices));
  for (int i = 0; i < c.rank(0); ++i) {
    TN_REQUIRE(i == axis || !IsKnown(c.dims(0)[i]) || indices[i] <= c.dims(0)[i], c.Show(1),
               " is longer than ", c.Show(0), " on axis ", i);
  }
  return Ok();
}

Status InferGatherElements(InferContext& c) {
  if (c.ranked(0)) c.SetDims(0, Dims(c.rank(0), kUnknown));
  c.CopyShape(0, 1);
  return CheckElementIndices(c);
}

Status CheckReduction(const InferContext& c) {
  const std::string_view reduction = c.String("reduction");
  const DTypeSet refused = reduction == "min" || reduction == "max"
                               ? DTypes(TN_STRING, TN_C64, TN_C128)
                               : DTypes(TN_STRING);
  TN_REQUIRE(reduction == "none" || !Contains(refused, c.dtype(0)), "reduction ", reduction,
             " is not defined for ", DTypeName(c.dtype(0)));
  return Ok();
}

Status InferScatterElements(InferContext& c) {
  TN_RETURN_IF_ERROR(CheckReduction(c));
  TN_RETURN_IF_ERROR(CheckElementIndices(c));
  Dims indices = c.dims(1);
  if (c.ranked(1)) TN_RETURN_IF_ERROR(c.MatchDims(2, indices));
  return InferSameShape(c);
}

// The shape of what the tuples in input 1 select from input 0, if it can be known.
StatusOr<std::optional<Dims>> SelectedShape(const InferContext& c, int64_t batch) {
  TN_REQUIRE(batch >= 0 && batch < kMaxRank, "batch_dims ", batch, " is out of range");
  TN_RETURN_IF_ERROR(c.CheckMinRank(0, static_cast<int>(batch) + 1));
  TN_RETURN_IF_ERROR(c.CheckMinRank(1, static_cast<int>(batch) + 1));
  if (!c.ranked(0) || !c.ranked(1) || !IsKnown(c.dims(1).back())) return std::optional<Dims>();
  Dims dims = c.dims(1);
  const int64_t depth = batch + dims.back();
  TN_REQUIRE(depth <= c.rank(0), c.Show(1), " has tuples too long for ", c.Show(0));
  dims.pop_back();
  for (int64_t i = 0; i < batch; ++i) {
    TN_REQUIRE(Unify(dims[i], c.dims(0)[i]), c.Show(0), " and ", c.Show(1),
               " differ on batch axis ", i);
  }
  dims.insert(dims.end(), c.dims(0).begin() + depth, c.dims(0).end());
  return std::optional<Dims>(std::move(dims));
}

Status InferGatherND(InferContext& c) {
  TN_ASSIGN_OR_RETURN(const std::optional<Dims> dims, SelectedShape(c, c.Int("batch_dims")));
  if (dims) c.SetDims(0, *dims);
  return Ok();
}

Status InferScatterND(InferContext& c) {
  TN_RETURN_IF_ERROR(CheckReduction(c));
  TN_ASSIGN_OR_RETURN(std::optional<Dims> dims, SelectedShape(c, 0));
  if (dims) TN_RETURN_IF_ERROR(c.MatchDims(2, *dims));
  return InferSameShape(c);
}

Status InferTensorScatter(InferContext& c) {
  if (!c.ranked(0)) return Ok();
  TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(c.Int("axis"), c.rank(0)));
  TN_REQUIRE(axis != 0, "axis cannot be the batch axis");
  Dims update = c.dims(0);
  const int64_t room = std::exchange(update[axis], kUnknown);
  TN_RETURN_IF_ERROR(c.MatchDims(1, update));
  TN_REQUIRE(!IsKnown(room) || update[axis] <= room, c.Show(1), " is longer than ", c.Show(0));
  TN_RETURN_IF_ERROR(c.Match(2, {update[0]}));
  update[axis] = room;
  c.SetDims(0, update);
  return Ok();
}

Status InferOneHot(InferContext& c) {
  TN_RETURN_IF_ERROR(c.CheckOneElement(1));
  TN_RETURN_IF_ERROR(c.Match(2, {2}));
  const Number depth = c.Scalar(1);
  TN_REQUIRE(!depth.known || depth.value > 0, "depth is ", depth.value, ", but must be positive");
  if (!c.ranked(0)) return Ok();
  TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(c.Int("axis"), c.rank(0) + 1));
  Dims dims = c.dims(0);
  dims.insert(dims.begin() + axis, depth.dim());
  c.SetDims(0, dims);
  return Ok();
}

Status InferReverseSequence(InferContext& c) {
  const int64_t batch = c.Int("batch_axis");
  TN_REQUIRE((batch == 0 || batch == 1) && c.Int("time_axis") == 1 - batch,
             "batch_axis and time_axis must be 0 and 1, in either order");
  TN_RETURN_IF_ERROR(c.CheckMinRank(0, 2));
  TN_RETURN_IF_ERROR(c.Match(1, {c.ranked(0) ? c.dims(0)[batch] : kUnknown}));
  return InferSameShape(c);
}

// The data decides the size of `axis` or, without one, of the flattened result.
Status InferSelection(InferContext& c) {
  if (!c.attributes().Has("axis")) {
    c.SetDims(0, {kUnknown});
  } else if (c.ranked(0)) {
    TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(c.Int("axis"), c.rank(0)));
    Dims dims = c.dims(0);
    dims[axis] = kUnknown;
    c.SetDims(0, dims);
  }
  return Ok();
}

Status InferCompress(InferContext& c) {
  TN_RETURN_IF_ERROR(c.Match(1, {kUnknown}));
  return InferSelection(c);
}

Status InferUnique(InferContext& c) {
  for (size_t i = 1; i < 4; ++i) c.SetDims(i, {kUnknown});
  return InferSelection(c);
}

Status InferNonZero(InferContext& c) {
  c.SetDims(0, {c.rank(0), kUnknown});
  return Ok();
}

#define TN_REDUCTION R"(string reduction = "none"|"add"|"mul"|"max"|"min")"

constexpr OpRow kOps[] = {
    {"Gather", "<int axis = 0>(plain x, index indices) => (plain y)",
     "Takes slices at indices along an axis.", InferGather, kPrimitive},
    {"GatherElements", "<int axis = 0>(plain x, index indices) => (plain y)",
     "Takes one element for each index along an axis.", InferGatherElements},
    {"GatherND", "<int batch_dims = 0>(plain x, i64 indices) => (plain y)",
     "Takes slices at tuples of indices.", InferGatherND},
    {"ScatterElements",
     "<int axis = 0, " TN_REDUCTION ">(plain x, index indices, plain updates) => (plain y)",
     "Replaces or combines one element for each index along an axis.", InferScatterElements,
     kPrimitive},
    {"ScatterND", "<" TN_REDUCTION ">(plain x, i64 indices, plain updates) => (plain y)",
     "Replaces or combines slices at tuples of indices.", InferScatterND},
    {"TensorScatter",
     R"(<int axis = -2, string mode = "linear"|"circular">
        (any-u2-i2 cache, any-u2-i2 update, i64 write_indices?) => (any-u2-i2 y))",
     "Writes new steps into a cache, at an offset for each batch item.", InferTensorScatter},
    {"OneHot",
     "<int axis = -1>(number-bf16 indices, number-bf16' depth!, plain-bf16 values*)"
     " => (plain-bf16 y)",
     "values[1] at each index along a new axis, and values[0] elsewhere.", InferOneHot},
    {"ReverseSequence",
     "<int batch_axis = 1, int time_axis = 0>(plain-bf16 x, i64 lengths) => (plain-bf16 y)",
     "Reverses the first steps of each batch item.", InferReverseSequence},
    {"Compress", "<int axis?>(plain-bf16 x, bool condition) => (plain-bf16 y)",
     "Keeps the slices for which the condition holds.", InferCompress, kDataDependent},
    {"NonZero", "(plain x) => (i64 y)", "The indices of the elements that are not zero.",
     InferNonZero, kDataDependent},
    {"Unique",
     "<int axis?, int sorted = 1>(plain-bf16 x)"
     " => (plain-bf16 y, i64 indices?, i64 inverse_indices?, i64 counts?)",
     "The distinct elements or slices.", InferUnique, kDataDependent},
};

}  // namespace

std::span<const OpRow> IndexingOps() { return kOps; }

}  // namespace tenon::core
