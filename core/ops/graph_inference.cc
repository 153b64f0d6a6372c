#include "core/ops/graph_inference.h"

#include <algorithm>

#include "core/ops/shape_values.h"
#include "core/ops/standard/control_flow.h"
#include "tenon/elements.hpp"

namespace tenon::core {
namespace {

// Finding the types that hold in every iteration takes several passes over a body. Both bounds
// keep the total linear: past them, carried values have no shape.
constexpr int kMaxPasses = 3;
constexpr int kMaxSettledLoops = 3;

// No graph has so many unknowns, and named symbols lie beyond.
constexpr int64_t kMaxSymbols = int64_t{1} << 60;

}  // namespace

TypeSpec WithoutShape(const TypeSpec& type) {
  switch (type.kind()) {
    case TypeSpec::kSequence: return TypeSpec::Sequence(WithoutShape(type.element()));
    case TypeSpec::kOptional: return TypeSpec::Optional(WithoutShape(type.element()));
    default: return TypeSpec::Unranked(type.dtype());
  }
}

Operand GraphInference::OperandOf(ValueId id) const {
  if (id == kNone) return {};
  const Value& value = graph_.values[id];
  if (value.constant) return {&value.type, &value.constant};
  const auto found = elements_.find(id);
  if (found == elements_.end()) return {&value.type};
  if (found->second.data) return {&value.type, &found->second.data};
  return {&value.type, nullptr, &found->second.partial};
}

void GraphInference::NumberUnknowns(TypeSpec& type) {
  for (int axis = 0; next_symbol_ != nullptr && axis < type.rank(); ++axis) {
    if (type.dims()[axis] == kUnknown) type.SetDim(axis, NumberedSymbol((*next_symbol_)++));
  }
}

void GraphInference::Remember(ValueId id, const Numbers& numbers) {
  const TypeSpec& type = graph_.type(id);
  Elements& elements = elements_[id];
  if (std::ranges::all_of(numbers, &Number::known)) {
    elements.data = Tensor::Create(type.dtype(), type.dims()).value_or(Tensor());
  }
  for (const Number number : numbers) {
    if (elements.data) {
      StoreBits(type.dtype(), elements.data.mutable_data(),
                static_cast<int64_t>(elements.partial.size()), static_cast<uint64_t>(number.value));
    }
    int64_t dim = number.Is(-1) ? kMinusOne : number.MayBeNegative() ? kAnyNumber : number.value;
    if (dim == kUnknown && next_symbol_ != nullptr) dim = NumberedSymbol((*next_symbol_)++);
    elements.partial.push_back(dim);
  }
}

Status GraphInference::Infer(Node& node) {
  absl::InlinedVector<Operand, 8> operands;
  for (const ValueId input : node.inputs) operands.push_back(OperandOf(input));
  if (!node.bodies.empty()) TN_RETURN_IF_ERROR(InferBodies(node, operands));
  absl::InlinedVector<TypeSpec, 2> types(node.outputs.size());
  TN_RETURN_IF_ERROR(InferNode(node, operands, types));
  const std::optional<Numbers> numbers = FollowElements(InferContext(node, operands, types));
  for (size_t i = 0; i < types.size(); ++i) {
    if (node.outputs[i] == kNone) continue;
    NumberUnknowns(types[i]);
    graph_.values[node.outputs[i]].type = std::move(types[i]);
    if (numbers) Remember(node.outputs[i], *numbers);
  }
  return Ok();
}

Status GraphInference::InferAll() {
  for (const ValueId input : graph_.inputs) NumberUnknowns(graph_.values[input].type);
  for (Node& node : graph_.nodes) {
    const Status status = Infer(node);
    if (!status.ok()) return Within(status, Describe(graph_, node));
  }
  if (next_symbol_ == nullptr) return Ok();
  std::erase_if(graph_.nodes, [&](const Node& node) {
    const Tensor* data = node.outputs.size() == 1 ? OperandOf(node.output()).data : nullptr;
    if (data != nullptr) graph_.values[node.output()].constant = Tensor(*data);
    return data != nullptr;
  });
  return Ok();
}

StatusOr<Graph> GraphInference::InferBody(const Node& node, size_t index,
                                          std::span<const Operand> operands,
                                          std::span<const TypeSpec> types, bool cautious) {
  Graph body = *node.bodies[index];
  TN_REQUIRE(body.inputs.size() == types.size(), "a body has ", body.inputs.size(),
             " inputs, but must have ", types.size());
  GraphInference inner(body, next_symbol_);
  inner.cautious_ = cautious;
  inner.loops_around_ = loops_around_ + (CarriedValues(node).count > 0 ? 1 : 0);
  for (size_t i = 0; i < types.size(); ++i) {
    body.values[body.inputs[i]].type = cautious ? WithoutShape(types[i]) : types[i];
  }
  for (size_t back = 1; !cautious && back <= node.num_captures; ++back) {
    const Operand& outer = operands[operands.size() - back];
    const ValueId id = body.inputs[body.inputs.size() - back];
    if (outer.data != nullptr) inner.elements_[id].data = *outer.data;
    if (outer.partial != nullptr) inner.elements_[id].partial = *outer.partial;
  }
  TN_RETURN_IF_ERROR(inner.InferAll());
  return body;
}

// Widens the types of carried values until the body gives back no more than it was given.
StatusOr<Graph> GraphInference::SettleBody(const Node& node, size_t index,
                                           std::span<const Operand> operands,
                                           std::vector<TypeSpec> types) {
  const Carried carried = CarriedValues(node);
  for (int pass = loops_around_ < kMaxSettledLoops ? 1 : kMaxPasses;; ++pass) {
    for (size_t i = 0; pass == kMaxPasses && i < carried.count; ++i) {
      types[carried.body_input + i] = WithoutShape(types[carried.body_input + i]);
    }
    TN_ASSIGN_OR_RETURN(Graph body, InferBody(node, index, operands, types, false));
    bool settled = true;
    for (size_t i = 0; i < carried.count && carried.body_output + i < body.outputs.size(); ++i) {
      TypeSpec& type = types[carried.body_input + i];
      const TypeSpec& next = body.type(body.outputs[carried.body_output + i].value);
      TN_ASSIGN_OR_RETURN(TypeSpec common, CarriedType(type, next));
      settled = settled && common == type;
      type = std::move(common);
    }
    if (settled || pass == kMaxPasses) return body;
  }
}

Status GraphInference::InferBodies(Node& node, std::span<const Operand> operands) {
  TN_ASSIGN_OR_RETURN(const std::vector<TypeSpec> types, BodyInputTypes(node, operands));
  const InferContext context(node, operands, {});
  const Number condition = node.bodies.size() == 2 ? context.Scalar(0) : Number();
  size_t failures = 0;
  for (size_t i = 0; i < node.bodies.size(); ++i) {
    StatusOr<Graph> body = cautious_ ? InferBody(node, i, operands, types, true)
                                     : SettleBody(node, i, operands, types);
    // Shapes that a body cannot take are no fault as long as it may not run.
    const bool may_not_run = node.bodies.size() == 1 ||
                             (condition.known ? (condition.value != 0) != (i == 0) : failures == 0);
    if (!body.ok() && !cautious_ && may_not_run) {
      ++failures;
      body = InferBody(node, i, operands, types, true);
    }
    if (!body.ok()) return body.status();
    node.bodies[i] = std::make_shared<const Graph>(*std::move(body));
  }
  return Ok();
}

Status InferTypes(Graph& graph, bool number_unknowns) {
  int64_t next_symbol = 0;  // After those that an earlier call left in the inputs.
  for (const ValueId input : graph.inputs) {
    const TypeSpec* type = &graph.type(input);
    while (type->kind() == TypeSpec::kSequence || type->kind() == TypeSpec::kOptional) {
      type = &type->element();
    }
    for (const int64_t dim : type->dims()) {
      if (IsSymbol(dim) && dim > -kMaxSymbols) next_symbol = std::max(next_symbol, -dim - 1);
    }
  }
  return GraphInference(graph, number_unknowns ? &next_symbol : nullptr).InferAll();
}

}  // namespace tenon::core
