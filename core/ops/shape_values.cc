#include "core/ops/shape_values.h"

#include "core/base/limits.h"
#include "core/ops/standard/geometry.h"
#include "tenon/elements.hpp"

namespace tenon::core {
namespace {

using Result = std::optional<Numbers>;

bool IsFollowed(const TypeSpec& type) {
  return Contains(DTypes(TN_I64, TN_I32, TN_BOOL), type.dtype()) && type.has_shape() &&
         type.rank() <= 1 && type.count() <= 2 * kMaxRank;
}

Number Truth(bool value) { return Number::Of(value ? 1 : 0); }
bool AreSame(Number a, Number b) {
  return a.known == b.known && a.value == b.value &&
         (a.known || (IsSymbol(a.value) && !a.MayBeNegative()));
}
// A result of which only the sign is known: not negative, if neither operand is.
Number Some(Number a, Number b) {
  return a.MayBeNegative() || b.MayBeNegative() ? Number() : Number::OfDim(kUnknown);
}

Number Add(Number a, Number b) {
  int64_t sum = 0;
  if (a.known && b.known && !__builtin_add_overflow(a.value, b.value, &sum)) return Number::Of(sum);
  return a.Is(0) ? b : b.Is(0) ? a : a.known && b.known ? Number() : Some(a, b);
}

Number Sub(Number a, Number b) {
  int64_t rest = 0;
  if (a.known && b.known && !__builtin_sub_overflow(a.value, b.value, &rest)) {
    return Number::Of(rest);
  }
  return AreSame(a, b) ? Number::Of(0) : b.Is(0) ? a : Number();
}

Number Mul(Number a, Number b) {
  int64_t product = 0;
  if (a.known && b.known) {
    return __builtin_mul_overflow(a.value, b.value, &product) ? Number() : Number::Of(product);
  }
  return a.Is(1) || b.Is(0) ? b : b.Is(1) || a.Is(0) ? a : Some(a, b);
}

// Nothing is known of a division by zero, so that the node stays, and fails if it is reached.
Number Div(Number a, Number b) {
  if (b.Is(0)) return {};
  if (a.known && b.known && b.value > 0) return Number::Of(a.value / b.value);
  return b.Is(1) ? a : Some(a, b);
}

Number Mod(Number a, Number b) {
  if (b.Is(0)) return {};
  return a.known && b.known && a.value >= 0 && b.value > 0 ? Number::Of(a.value % b.value)
                                                           : Some(a, b);
}

Number Less(Number a, Number b) {
  if (a.known && b.known) return Truth(a.value < b.value);
  if (AreSame(a, b) || (!a.MayBeNegative() && b.known && b.value <= 0)) return Truth(false);
  return a.known && a.value < 0 && !b.MayBeNegative() ? Truth(true) : Number::OfDim(kUnknown);
}

Number Equal(Number a, Number b) {
  if (AreSame(a, b)) return Truth(true);
  return Less(a, b).Is(1) || Less(b, a).Is(1) ? Truth(false) : Number::OfDim(kUnknown);
}

Number Where(Number condition, Number a, Number b) {
  if (condition.known) return condition.value != 0 ? a : b;
  return AreSame(a, b) ? a : Some(a, b);
}

Number Not(Number a) { return Where(a, Truth(false), Truth(true)); }

struct BinaryRow {
  std::string_view op;
  Number (*apply)(Number, Number);
};
constexpr BinaryRow kBinaryOps[] = {
    {"Add", Add},
    {"Sub", Sub},
    {"Mul", Mul},
    {"Div", Div},
    {"Mod", Mod},
    {"Equal", Equal},
    {"Less", Less},
    {"Greater", [](Number a, Number b) { return Less(b, a); }},
    {"LessOrEqual", [](Number a, Number b) { return Not(Less(b, a)); }},
    {"GreaterOrEqual", [](Number a, Number b) { return Not(Less(a, b)); }},
    {"And", [](Number a, Number b) { return Where(a, b, Truth(false)); }},
    {"Or", [](Number a, Number b) { return Where(a, Truth(true), b); }},
    {"Max", [](Number a, Number b) { return Where(Less(a, b), b, a); }},
    {"Min", [](Number a, Number b) { return Where(Less(b, a), b, a); }},
};

// Element `i` of an input that is broadcast.
Number At(const Numbers& numbers, size_t i) { return numbers[numbers.size() == 1 ? 0 : i]; }

Result FollowGather(const Numbers& data, const Numbers& indices) {
  const auto size = static_cast<int64_t>(data.size());
  Numbers result;
  for (const Number index : indices) {
    const bool inside = index.known && index.value >= -size && index.value < size;
    result.push_back(inside ? data[index.value < 0 ? index.value + size : index.value] : Number());
  }
  return result;
}

Result FollowSlice(const std::vector<Numbers>& inputs) {
  if (inputs[1].empty()) return inputs[0];
  const Number step = inputs.size() > 4 && !inputs[4].empty() ? inputs[4][0] : Number::Of(1);
  if (!inputs[1][0].known || !inputs[2][0].known || !step.known) return std::nullopt;
  const SliceRange range = ClampSlice(static_cast<int64_t>(inputs[0].size()), inputs[1][0].value,
                                      inputs[2][0].value, step.value);
  Numbers result;
  for (int64_t i = 0; i < range.count; ++i) {
    result.push_back(inputs[0][range.start + i * step.value]);
  }
  return result;
}

// Element `i` of an op that works element by element.
std::optional<Number> FollowElement(const InferContext& context, const std::vector<Numbers>& inputs,
                                    size_t i) {
  const std::string_view op = context.node().op->name;
  Number first = At(inputs[0], i);
  if (context.node().op->Is(kAlias) || op == "Expand") return first;
  if (op == "Where") return Where(first, At(inputs[1], i), At(inputs[2], i));
  if (op == "Not") return Not(first);
  if (op == "Neg") return Sub(Number::Of(0), first);
  if (op == "Cast") {
    return context.outputs()[0].dtype() == TN_BOOL ? Not(Equal(first, Number::Of(0))) : first;
  }
  for (const BinaryRow& row : kBinaryOps) {
    if (row.op != op) continue;
    for (size_t k = 1; k < inputs.size(); ++k) first = row.apply(first, At(inputs[k], i));
    return first;
  }
  return std::nullopt;
}

Result Follow(const InferContext& context) {
  const std::string_view op = context.node().op->name;
  const int64_t count = context.outputs()[0].count();
  Numbers result;
  if (context.node().op->Is(kShapeOnly)) {
    if (!context.ranked(0)) return std::nullopt;
    if (op == "Size") return Numbers{Number::OfDim(ProductOfDims(context.dims(0)))};
    for (const int64_t dim : ShapeSlice(context)) result.push_back(Number::OfDim(dim));
    return result;
  }

  std::vector<Numbers> inputs(context.operands().size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!context.has(i)) continue;
    if (!IsFollowed(context.type(i))) return std::nullopt;
    inputs[i] = *context.Elements(i);
  }
  if (inputs.empty()) return std::nullopt;
  if (op == "Gather") return FollowGather(inputs[0], inputs[1]);
  if (op == "Slice") return FollowSlice(inputs);
  if (op == "Concat") {
    for (const Numbers& input : inputs) result.insert(result.end(), input.begin(), input.end());
    return result;
  }
  if (op == "ConstantOfShape") {
    const tn_attribute* value = context.attributes().Find("value");
    return Numbers(count, Number::Of(LoadInt(value->dtype, value->data, 0)));
  }
  if (op == "ReduceProd" && (context.has(1) || context.Int("noop_with_empty_axes") == 0) &&
      count == 1) {
    Number product = Number::Of(1);
    for (const Number factor : inputs[0]) product = Mul(product, factor);
    return Numbers{product};
  }
  for (int64_t i = 0; i < count; ++i) {
    if (inputs[0].size() != 1 && inputs[0].size() != count) return std::nullopt;
    const std::optional<Number> element = FollowElement(context, inputs, i);
    if (!element) return std::nullopt;
    result.push_back(*element);
  }
  return result;
}

}  // namespace

std::optional<Numbers> FollowElements(const InferContext& context) {
  if (context.outputs().size() != 1 || !IsFollowed(context.outputs()[0]) ||
      context.node().op->Is(kControlFlow)) {
    return std::nullopt;
  }
  Result result = Follow(context);
  if (result && context.outputs()[0].dtype() == TN_I32) {
    for (Number& number : *result) {
      if (number.known) number.value = static_cast<int32_t>(number.value);
    }
  }
  return result;
}

}  // namespace tenon::core
