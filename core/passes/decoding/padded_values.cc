#include "core/passes/decoding/padded_values.h"

#include <algorithm>
#include <limits>

#include "core/ops/infer.h"

namespace tenon::core {
namespace {

// Each element of the result follows from the same element of the inputs, and none can fail.
bool IsElementwise(const Node& node) {
  return IsAmong(node.op->name,
                 "Abs Add And BitwiseAnd BitwiseNot BitwiseOr Cast Equal Greater GreaterOrEqual "
                 "IsInf IsNaN Less LessOrEqual Max Min Mul Neg Not Or Sub Where Xor");
}

template <typename Items>
int PlaceOf(const Items& items, int64_t item) {
  const auto found = std::ranges::find(items, item);
  return found != items.end() ? static_cast<int>(found - items.begin()) : kNone;
}

// The dimensions after `axis` that are not 1.
Dims DimsAfter(const TypeSpec& type, int axis) {
  Dims dims;
  std::ranges::remove_copy(DimSpan(type.dims()).subspan(axis + 1), std::back_inserter(dims), 1);
  return dims;
}

Status Refusal() { return Unsupported("it reads a value that grows with the state"); }

}  // namespace

int AxisAfterAlias(const NodeWriter& writer, const GrowingSizes& sizes, const Node& node,
                   int axis) {
  const TypeSpec x = writer.type(node.inputs[0]);
  const TypeSpec y = writer.type(node.output());
  const int place = sizes.Has(node.input(1)) ? PlaceOf(sizes.SlopesOf(node.input(1)), 1)
                                             : PlaceOf(y.dims(), x.dims()[axis]);
  return place != kNone && y.has_rank() && DimsAfter(x, axis) == DimsAfter(y, place) ? place
                                                                                     : kNone;
}

bool PaddedValues::Creates(const Node& node) {
  return IsAmong(node.op->name, "ConstantOfShape Expand Range");
}

std::vector<ValueAxis> PaddedValues::All() const {
  std::vector<ValueAxis> all;
  for (const auto& [id, axis] : axes_) all.push_back({id, axis});
  return all;
}

StatusOr<ValueId> PaddedValues::Hide(const Node& reader, ValueId id, std::string_view literal) {
  Dims column(writer_.type(id).rank() - AxisOf(id), 1);
  column[0] = sizes_.capacity();
  return writer_.Compute(
      reader,
      Cat("places = Reshape(Range(0, ", sizes_.capacity(), ", 1), ", DimsToString(column),
          ")  y = Where(Less(places, total), x, ", literal, ")"),
      {{"x", id}, {"total", sizes_.total()}});
}

Status PaddedValues::Restate(const Node& node) {
  if (node.outputs.size() != 1 || !writer_.type(node.output()).has_rank()) return Refusal();
  TN_ASSIGN_OR_RETURN(const int axis, RestateAny(node));
  if (axis != kNone) axes_[node.output()] = axis;
  sizes_.MarkAsData(node.output());
  return Ok();
}

StatusOr<int> PaddedValues::Keep(Node node, StatusOr<int> axis) {
  TN_RETURN_IF_ERROR(axis.status());
  TN_RETURN_IF_ERROR(sizes_.KeepAsData(std::move(node)));
  return axis;
}

StatusOr<int> PaddedValues::RestateAny(Node node) {
  const std::string& op = node.op->name;
  if (op == "Range") return RestateRange(node);
  if (Creates(node)) return RestateFill(std::move(node));
  if (IsElementwise(node)) return Keep(node, BroadcastAxis(node, node.inputs));
  if (op == "GatherND") return RestateGatherNd(std::move(node));
  if (!Has(node.inputs[0])) return Refusal();
  const int axis = AxisOf(node.inputs[0]);
  const int rank = writer_.type(node.inputs[0]).rank();
  if (op == "Concat") {
    const auto is_alike = [&](ValueId id) { return Has(id) && AxisOf(id) == axis; };
    TN_ASSIGN_OR_RETURN(const int along, ResolveAxis(node.attributes.view().Int("axis"), rank));
    return along != axis && std::ranges::all_of(node.inputs, is_alike) ? Keep(node, axis)
                                                                       : Refusal();
  }
  if (std::any_of(node.inputs.begin() + 1, node.inputs.end(), [&](ValueId id) { return Has(id); }))
    return Refusal();
  if (node.op->Is(kAlias)) return RestateAlias(std::move(node));
  if (op == "Slice") return RestateSlice(std::move(node));
  if (op == "ReduceSum") return RestateSum(std::move(node));
  const int moved = PlaceOf(node.attributes.view().Ints("perm"), axis);
  return op == "Transpose" && moved != kNone ? Keep(node, moved) : Refusal();
}

// The padded operands must agree with `axis`, if there is one, and the others be broadcast there.
StatusOr<int> PaddedValues::BroadcastAxis(const Node& node, const ValueIds& operands,
                                          int axis) const {
  const int rank = writer_.type(node.output()).rank();
  for (const ValueId id : operands) {
    if (axis == kNone && Has(id)) axis = AxisOf(id) + rank - writer_.type(id).rank();
  }
  for (const ValueId id : operands) {
    const TypeSpec type = writer_.type(id);
    const int own = axis - rank + type.rank();
    if (!type.has_rank() || (Has(id) ? AxisOf(id) != own : own >= 0 && type.dims()[own] != 1))
      return Unsupported("one of its operands grows with the state, and another does not");
  }
  return axis;
}

StatusOr<int> PaddedValues::RestateRange(const Node& node) {
  const Tensor step = writer_.constant(node.inputs[2]);
  if (!step || step.DoubleAt(0) != 1) return Refusal();
  const int64_t start = sizes_.SlopesOf(node.inputs[0])[0];
  const int64_t limit = sizes_.SlopesOf(node.inputs[1])[0];
  if (start == limit) {  // Such as the positions of the new steps.
    TN_RETURN_IF_ERROR(writer_.Replace(
        node, Cat("y = Range(start, limit, 1) + CastLike(length, start) * ", start),
        {{"start", node.inputs[0]}, {"limit", node.inputs[1]}, {"length", sizes_.length()}}));
    return kNone;
  }
  if (limit != 1 || !writer_.constant(node.inputs[0])) return Refusal();
  TN_RETURN_IF_ERROR(writer_.Replace(node, Cat("y = Range(x, x + ", sizes_.capacity(), ", 1)"),
                                     {{"x", node.inputs[0]}}));
  return 0;
}

StatusOr<int> PaddedValues::RestateFill(Node node) {
  ValueId& shape = node.inputs.back();
  const ValueIds operands(node.inputs.begin(), node.inputs.end() - 1);
  if (Has(shape)) return Refusal();
  if (!sizes_.Has(shape) && !Has(node.inputs[0])) return Keep(node, kNone);
  int axis = kNone;
  if (sizes_.Has(shape)) {
    const Dims slopes = sizes_.SlopesOf(shape);
    axis =
        PlaceOf(slopes, 1) + writer_.type(node.output()).rank() - static_cast<int>(slopes.size());
    TN_ASSIGN_OR_RETURN(shape, sizes_.AtCapacity(node, shape));
  }
  return Keep(node, BroadcastAxis(node, operands, axis));
}

StatusOr<int> PaddedValues::RestateAlias(Node node) {
  const int axis = AxisAfterAlias(writer_, sizes_, node, AxisOf(node.inputs[0]));
  if (axis == kNone) return Refusal();
  if (node.input(1) != kNone) {
    TN_ASSIGN_OR_RETURN(node.inputs[1], sizes_.AtCapacity(node, node.inputs[1]));
  }
  return Keep(std::move(node), axis);
}

// It may cut other axes, and cut the padded one to the state's length, which changes nothing.
StatusOr<int> PaddedValues::RestateSlice(Node node) {
  const int axis = AxisOf(node.inputs[0]);
  const Tensor axes = writer_.constant(node.input(3));
  if (!axes) return Refusal();
  TN_ASSIGN_OR_RETURN(const Dims cut,
                      ResolveAxes(axes.ToInts(), writer_.type(node.inputs[0]).rank()));
  const int place = PlaceOf(cut, axis);
  if (place == kNone) return Keep(std::move(node), axis);
  const auto element = [&](size_t input, int64_t if_absent) {
    const Tensor values = writer_.constant(node.input(input));
    return values ? values.IntAt(place) : node.input(input) == kNone ? if_absent : -1;
  };
  const bool to_end = sizes_.Has(node.inputs[2])
                          ? sizes_.SlopesOf(node.inputs[2])[place] == 1
                          : element(2, 0) >= std::numeric_limits<int32_t>::max();
  if (element(1, 0) != 0 || element(4, 1) != 1 || !to_end) return Refusal();
  TN_ASSIGN_OR_RETURN(node.inputs[2], sizes_.AtCapacity(node, node.inputs[2]));
  return Keep(std::move(node), axis);
}

StatusOr<int> PaddedValues::RestateSum(Node node) {
  const ValueId x = node.inputs[0];
  const Tensor axes = writer_.constant(node.input(1));
  if (!axes) return Refusal();
  TN_ASSIGN_OR_RETURN(const Dims summed, ResolveAxes(axes.ToInts(), writer_.type(x).rank()));
  if (PlaceOf(summed, AxisOf(x)) == kNone) return Refusal();
  TN_ASSIGN_OR_RETURN(node.inputs[0], Hide(node, x, "0"));
  return Keep(std::move(node), kNone);
}

// How PyTorch looks each key up in the mask. A negative index counts from the end of the state.
StatusOr<int> PaddedValues::RestateGatherNd(Node node) {
  const ValueId data = node.inputs[0];
  const ValueId indices = node.inputs[1];
  if (!Has(data) || !Has(indices) || node.attributes.view().Int("batch_dims") != 0)
    return Refusal();
  const TypeSpec type = writer_.type(indices);
  if (AxisOf(indices) + 1 == type.rank() || AxisOf(data) >= type.dims().back()) return Refusal();
  Dims is_padded(type.dims().back(), 0);
  is_padded[AxisOf(data)] = 1;
  TN_ASSIGN_OR_RETURN(const ValueId in_range, Hide(node, indices, "0"));
  TN_ASSIGN_OR_RETURN(
      node.inputs[1],
      writer_.Compute(node,
                      Cat("y = Where(Less(i, 0), i + total * ", DimsToString(is_padded), ", i)"),
                      {{"i", in_range}, {"total", sizes_.total()}}));
  return Keep(std::move(node), AxisOf(indices));
}

}  // namespace tenon::core
