#include "core/ops/infer.h"

#include <algorithm>

#include "core/base/limits.h"

namespace tenon::core {

int64_t InferContext::Int(std::string_view name, int64_t otherwise) const {
  return attributes().Int(name, otherwise);
}

std::string_view InferContext::String(std::string_view name) const {
  return attributes().String(name);
}

std::string InferContext::Show(size_t i) const {
  return Cat(node_.op->input(i).name, " ", type(i).ToString());
}

std::optional<Numbers> InferContext::Elements(size_t i) const {
  if (!has(i)) return std::nullopt;
  Numbers numbers;
  if (const Tensor* tensor = data(i)) {
    for (const int64_t number : tensor->ToInts()) numbers.push_back(Number::Of(number));
  } else if (const Dims* partial = inputs_[i].partial) {
    for (const int64_t dim : *partial) {
      numbers.push_back(dim == kMinusOne ? Number::Of(-1) : Number::OfDim(dim));
    }
  } else if (type(i).has_shape() && type(i).count() <= 2 * kMaxRank) {
    numbers.resize(type(i).count());
  } else {
    return std::nullopt;
  }
  return numbers;
}

std::optional<Dims> InferContext::Ints(size_t i) const {
  if (const Tensor* tensor = data(i)) return tensor->ToInts();
  const std::optional<Numbers> numbers = Elements(i);
  if (!numbers) return std::nullopt;
  Dims ints;
  for (const Number number : *numbers) {
    if (!number.known) return std::nullopt;
    ints.push_back(number.value);
  }
  return ints;
}

Number InferContext::Scalar(size_t i) const {
  const std::optional<Numbers> numbers = Elements(i);
  return numbers && !numbers->empty() ? numbers->front() : Number();
}

StatusOr<std::optional<Dims>> InferContext::ShapeIn(size_t i) const {
  int64_t length = kUnknown;
  TN_RETURN_IF_ERROR(Match(i, {&length}));
  TN_REQUIRE(length <= kMaxRank, Show(i), " gives a rank past the limit of ", kMaxRank);
  const std::optional<Numbers> numbers = Elements(i);
  if (!numbers) return std::optional<Dims>();
  Dims shape;
  for (const Number number : *numbers) {
    TN_REQUIRE(!number.known || number.value >= 0, Show(i), " holds the negative size ",
               number.value);
    shape.push_back(number.dim());
  }
  return std::optional<Dims>(std::move(shape));
}

Status InferContext::Match(size_t i, std::initializer_list<DimPattern> pattern) const {
  if (!ranked(i)) return Ok();
  Dims expected;
  for (const DimPattern& dim : pattern) {
    expected.push_back(dim.variable != nullptr ? *dim.variable : dim.fixed);
  }
  TN_RETURN_IF_ERROR(MatchDims(i, expected));
  const int64_t* learned = expected.data();
  for (const DimPattern& dim : pattern) {
    if (dim.variable != nullptr) *dim.variable = *learned;
    ++learned;
  }
  return Ok();
}

Status InferContext::MatchDims(size_t i, Dims& expected) const {
  if (!ranked(i)) return Ok();
  TN_REQUIRE(rank(i) == expected.size(), Show(i), " must have rank ", expected.size());
  for (size_t axis = 0; axis < expected.size(); ++axis) {
    TN_REQUIRE(Unify(expected[axis], dims(i)[axis]), Show(i), " must have the shape ",
               DimsToString(expected));
  }
  return Ok();
}

Status InferContext::CheckMinRank(size_t i, int least) const {
  TN_REQUIRE(!ranked(i) || rank(i) >= least, Show(i), " must have a rank of at least ", least);
  return Ok();
}

Status InferContext::CheckOneElement(size_t i) const {
  if (!ranked(i)) return Ok();
  for (const int64_t dim : dims(i)) {
    TN_REQUIRE(!IsKnown(dim) || dim == 1, Show(i), " must have one element");
  }
  return Ok();
}

Status InferContext::CheckBroadcastsTo(size_t i, DimSpan target) const {
  if (!ranked(i)) return Ok();
  bool fits = rank(i) <= target.size();
  for (size_t back = 1; fits && back <= dims(i).size(); ++back) {
    int64_t dim = dims(i)[rank(i) - back];
    fits = dim == 1 || Unify(dim, target[target.size() - back]);
  }
  TN_REQUIRE(fits, Show(i), " does not broadcast to ", DimsToString(target));
  return Ok();
}

void InferContext::SetType(size_t output, TypeSpec type) const {
  if (output < outputs_.size()) outputs_[output] = std::move(type);
}

void InferContext::SetDType(size_t output, int64_t dtype) const {
  if (output >= outputs_.size()) return;
  outputs_[output] =
      outputs_[output].WithDType(dtype >= 1 && dtype <= kLastDType ? static_cast<DType>(dtype) : 0);
}

void InferContext::SetDims(size_t output, DimSpan dims) const {
  if (output < outputs_.size()) outputs_[output] = TypeSpec::Tensor(outputs_[output].dtype(), dims);
}

void InferContext::SetDims(size_t output, std::initializer_list<int64_t> dims) const {
  SetDims(output, DimSpan(dims.begin(), dims.size()));
}

void InferContext::CopyShape(size_t output, size_t input) const {
  if (ranked(input)) SetDims(output, dims(input));
}

bool Unify(int64_t& dim, int64_t other) {
  if (IsKnown(dim)) return !IsKnown(other) || dim == other;
  if (IsKnown(other) || dim == kUnknown) dim = other;
  return true;
}

Status Broadcast(Dims& dims, DimSpan other) {
  Dims result = dims;
  if (other.size() > result.size()) result.insert(result.begin(), other.size() - result.size(), 1);
  for (size_t back = 1; back <= other.size(); ++back) {
    int64_t& dim = result[result.size() - back];
    const int64_t with = other[other.size() - back];
    if (with == 1 || with == dim) continue;
    TN_REQUIRE(dim == 1 || !IsKnown(dim) || !IsKnown(with), "shapes ", DimsToString(dims), " and ",
               DimsToString(other), " do not broadcast");
    if (dim == 1 || IsKnown(with)) {
      dim = with;
    } else if (!IsKnown(dim)) {
      dim = kUnknown;  // Either may turn out to be 1.
    }
  }
  dims = std::move(result);
  return Ok();
}

StatusOr<int> ResolveAxis(int64_t axis, int rank) {
  TN_REQUIRE(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

StatusOr<Dims> ResolveAxes(DimSpan axes, int rank) {
  Dims resolved;
  for (const int64_t given : axes) {
    TN_ASSIGN_OR_RETURN(const int axis, ResolveAxis(given, rank));
    TN_REQUIRE(std::ranges::find(resolved, axis) == resolved.end(), "axis ", axis,
               " is named twice");
    resolved.push_back(axis);
  }
  return resolved;
}

Status InferNode(const Node& node, std::span<const Operand> inputs, std::span<TypeSpec> outputs) {
  InferContext context(node, inputs, outputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Parameter& output = node.op->output(i);
    outputs[i] = TypeSpec::Unranked(output.dtype_input >= 0 ? context.dtype(output.dtype_input)
                                                            : output.dtype);
  }
  TN_RETURN_IF_ERROR(node.op->infer(context));
  for (const TypeSpec& output : outputs) TN_RETURN_IF_ERROR(CheckLimits(output.dims()));
  return Ok();
}

}  // namespace tenon::core
