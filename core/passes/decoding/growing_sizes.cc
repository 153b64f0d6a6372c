#include "core/passes/decoding/growing_sizes.h"

#include <algorithm>
#include <numeric>

#include "core/ops/shape_values.h"
#include "core/ops/standard/geometry.h"
#include "core/ops/standard/table.h"
#include "tenon/elements.hpp"

namespace tenon::core {
namespace {

Tensor TensorLike(const TypeSpec& type, const Dims& elements) {
  Tensor tensor = Tensor::Create(type.dtype(), type.dims()).value();
  for (int64_t i = 0; i < tensor.count(); ++i)
    StoreBits(type.dtype(), tensor.mutable_data(), i, static_cast<uint64_t>(elements[i]));
  return tensor;
}

bool IsShapeLike(const TypeSpec& type) {
  constexpr int64_t kLongest = 64;
  return Contains(DTypes(TN_I64, TN_I32), type.dtype()) && type.has_shape() &&
         type.count() <= kLongest;
}

// Whether the node's result is a linear function of this input, once the others are constant.
bool IsLinearIn(const Node& node, size_t input) {
  const std::string& op = node.op->name;
  if (IsAmong(op, "Add Concat Neg Sub")) return true;
  if (op == "Where") return input > 0;
  return input == 0 && (node.op->Is(kAlias) || IsAmong(op, "Cast Gather Slice"));
}

}  // namespace

Status GrowingSizes::AddInputs() {
  Graph& graph = writer_.graph();
  length_ = graph.AddInput("state length", TypeSpec::Tensor(TN_I64, {}));
  const ValueId empty = graph.AddInput("state steps", TypeSpec::Tensor(TN_U8, Dims{kUnknown, 0}));
  const Node subject{.name = "state"};
  TN_ASSIGN_OR_RETURN(steps_, writer_.Compute(subject, "y = Shape<end = 1>(x)", {{"x", empty}}));
  TN_ASSIGN_OR_RETURN(total_, writer_.Compute(subject, "y = length + steps[0]",
                                              {{"length", length_}, {"steps", steps_}}));
  return Ok();
}

Dims GrowingSizes::SlopesOf(ValueId id) const {
  return Has(id) ? slopes_.at(id) : Dims(std::max<int64_t>(writer_.type(id).count(), 0), 0);
}

void GrowingSizes::SetSlopes(ValueId id, const Dims& slopes) {
  if (std::ranges::count(slopes, 0) != std::ssize(slopes)) slopes_[id] = slopes;
}

StatusOr<ValueId> GrowingSizes::AsData(ValueId id) {
  if (!Has(id)) return id;
  if (as_data_.contains(id)) return as_data_[id];
  const ValueId slopes = writer_.graph().AddConstant(TensorLike(writer_.type(id), slopes_[id]));
  TN_ASSIGN_OR_RETURN(
      const ValueId data,
      writer_.Compute({.name = "state"}, "y = base + slopes * CastLike(length, base)",
                      {{"base", id}, {"slopes", slopes}, {"length", length_}}));
  MarkAsData(data);
  return as_data_[id] = data;
}

StatusOr<ValueId> GrowingSizes::AtCapacity(const Node& reader, ValueId id) {
  if (!Has(id)) return id;
  const Dims& slopes = slopes_[id];
  if (std::ranges::count(slopes, 1) != 1 || std::ranges::count(slopes, 0) + 1 != std::ssize(slopes))
    return Unsupported("not just one of its sizes is the state's length");
  const ValueId grows = writer_.graph().AddConstant(TensorLike(writer_.type(id), slopes));
  return writer_.Compute(reader, Cat("y = Where(Equal(grows, 1), ", capacity_, ", base)"),
                         {{"base", id}, {"grows", grows}});
}

// As i64[1]. The value whose shape is wanted may not exist in the fixed form, so a symbol is
// measured on the first value that has it.
StatusOr<ValueId> GrowingSizes::SizeOf(const Node& reader, int64_t dim) {
  Graph& graph = writer_.graph();
  if (IsKnown(dim)) return graph.AddConstant(Tensor::FromInts(Dims{dim}));
  std::vector<ValueId> candidates = graph.inputs;
  for (const Node& node : graph.nodes)
    std::ranges::copy(node.outputs, std::back_inserter(candidates));
  for (const ValueId id : candidates) {
    if (id == kNone || !IsSymbol(dim)) continue;
    const Dims& dims = graph.type(id).dims();
    if (const ptrdiff_t axis = std::ranges::find(dims, dim) - dims.begin(); axis < std::ssize(dims))
      return writer_.Compute(reader, Cat("y = [Shape(x)[", axis, "]]"), {{"x", id}});
  }
  return Unsupported("one of its sizes cannot be measured elsewhere");
}

Status GrowingSizes::RestateShape(const Node& node, int axis, bool has_steps) {
  const TypeSpec type = writer_.type(node.inputs[0]);
  Dims places(type.rank());
  std::iota(places.begin(), places.end(), 0);
  const TypeSpec numbered = TypeSpec::Tensor(type.dtype(), places);
  const Operand operand{&numbered};
  Node joined{.op = FindStandardOp("Concat"), .name = node.name, .outputs = node.outputs};
  joined.attributes.SetInt("axis", 0);
  Dims slopes;
  for (const int64_t place : ShapeSlice(InferContext(node, {&operand, 1}, {}))) {
    slopes.push_back(place == axis ? 1 : 0);
    if (place == axis && has_steps) {
      joined.inputs.push_back(steps_);
    } else {
      TN_ASSIGN_OR_RETURN(joined.inputs.emplace_back(),
                          SizeOf(node, place == axis ? 0 : type.dims()[place]));
    }
  }
  if (slopes.empty()) return Unsupported("its result is empty");
  writer_.Keep(std::move(joined));
  SetSlopes(node.output(), slopes);
  return Ok();
}

// A linear node gives the slopes of its result when it is run on those of its inputs.
bool GrowingSizes::FollowSlopes(const Node& node) {
  if (node.outputs.size() != 1 || !IsShapeLike(writer_.type(node.output()))) return false;
  std::vector<Tensor> data(node.inputs.size());
  std::vector<Operand> operands(node.inputs.size());
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const ValueId id = node.inputs[i];
    if (id == kNone) continue;
    const TypeSpec& type = writer_.graph().type(id);
    const bool is_term = IsLinearIn(node, i) && IsShapeLike(type) && !is_data_.contains(id);
    data[i] = is_term ? TensorLike(type, SlopesOf(id)) : writer_.constant(id);
    if (!data[i]) return false;
    operands[i] = {&type, &data[i]};
  }
  TypeSpec result = writer_.type(node.output());
  const std::optional<Numbers> numbers = FollowElements(InferContext(node, operands, {&result, 1}));
  if (!numbers || !std::ranges::all_of(*numbers, &Number::known)) return false;
  Dims slopes;
  for (const Number number : *numbers) slopes.push_back(number.value);
  SetSlopes(node.output(), slopes);
  return true;
}

Status GrowingSizes::Restate(const Node& node) {
  const bool grows = std::ranges::any_of(node.inputs, [&](ValueId id) { return Has(id); });
  if (!node.op->Is(kShapeOnly) && !(grows && FollowSlopes(node))) return KeepAsData(node);
  writer_.Keep(node);
  return Ok();
}

Status GrowingSizes::KeepAsData(Node node) {
  bool reads_length = false;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    TN_ASSIGN_OR_RETURN(node.inputs[i], AsData(node.inputs[i]));
    if (!is_data_.contains(node.inputs[i])) continue;
    if (node.op->IsPlanTime(i)) return Unsupported("its shape follows from the state's length");
    reads_length = true;
  }
  for (const ValueId id : node.outputs) {
    if (reads_length && id != kNone) MarkAsData(id);
  }
  writer_.Keep(std::move(node));
  return Ok();
}

}  // namespace tenon::core
