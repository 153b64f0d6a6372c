#include "core/runtime/interface/bindings.h"

#include <algorithm>

namespace tenon::core {
namespace {

std::string Advice(const RuntimeValue& value, const TypeSpec& type) {
  if (!value.is_tensor() || !type.is_tensor()) return "";
  if (value.dtype != type.dtype())
    return Cat(": convert it from ", DTypeName(value.dtype), " to ", DTypeName(type.dtype()));
  const auto would_fit = [&](const Dims& dims) {
    return HasType({value.kind, value.dtype, dims}, type);
  };
  const Dims& dims = value.dims;
  if (dims.size() == 4 && would_fit({dims[0], dims[3], dims[1], dims[2]}))
    return ": it looks like NHWC where NCHW is needed";
  if (dims.size() == 4 && would_fit({dims[0], dims[2], dims[3], dims[1]}))
    return ": it looks like NCHW where NHWC is needed";
  Dims batched = dims;
  batched.insert(batched.begin(), 1);
  if (would_fit(batched)) return ": it lacks the batch dimension";
  return std::ssize(dims) == type.rank()
             ? ": to run another shape than the model declares, override it when compiling"
             : "";
}

bool HoldsLooseBools(const RuntimeValue& value) {
  if (!value.is_tensor()) return std::ranges::any_of(*value.items, HoldsLooseBools);
  // What is on a device was written by a kernel.
  return value.device() == nullptr && HasLooseBools(value.data(), value.bytes());
}

Status CheckInput(const Port& port, const RuntimeValue& value) {
  if (!HasType(value, port.type)) {
    return Invalid("input ", Quoted(port.name), " must be ", port.type.ToString(), ", and is ",
                   value.type().ToString(), Advice(value, port.type));
  }
  if (port.largest && !std::equal(value.dims.begin(), value.dims.end(), port.largest->begin(),
                                  port.largest->end(), std::less_equal<>())) {
    return Invalid("input ", Quoted(port.name), " is ", value.type().ToString(),
                   ", past the largest shape that was stated, ", DimsToString(*port.largest));
  }
  return Ok();
}

}  // namespace

bool HasType(const RuntimeValue& value, const TypeSpec& type) {
  if (value.kind != type.kind()) return false;
  if (!value.is_tensor()) {
    return (value.dtype == type.dtype() || (value.dtype == 0 && value.items->empty())) &&
           std::ranges::all_of(*value.items, [&](const RuntimeValue& item) {
             return HasType(item, type.element());
           });
  }
  return value.dtype == type.dtype() &&
         (!type.has_rank() ||
          std::ranges::equal(value.dims, type.dims(), [](int64_t given, int64_t wanted) {
            return given == wanted || !IsKnown(wanted);
          }));
}

const Port* Signature::FindInput(uint32_t index) const {
  if (index < inputs.size()) return &inputs[index];
  const bool is_default = index >= kFirstDefault && index - kFirstDefault < defaults.size();
  return is_default ? &defaults[index - kFirstDefault] : nullptr;
}

Status InputBindings::Bind(uint32_t index, const RuntimeValue* value) {
  const Port* port = signature_.FindInput(index);
  if (port == nullptr)
    return Invalid("there is no input ", index, ": the program has ", signature_.inputs.size());
  if (value != nullptr) TN_RETURN_IF_ERROR(CheckInput(*port, *value));
  // All that can run out of memory comes before the first change.
  std::optional<RuntimeValue> copy = value != nullptr ? std::optional(*value) : std::nullopt;
  ptrdiff_t place = index;
  if (index >= kFirstDefault) {
    replaced_.reserve(replaced_.size() + 1);
    values_.reserve(values_.size() + 1);
    const auto at = std::ranges::lower_bound(replaced_, index - kFirstDefault);
    const bool was_replaced = at != replaced_.end() && *at == index - kFirstDefault;
    place = std::ssize(signature_.inputs) + (at - replaced_.begin());
    if (copy && !was_replaced) {
      replaced_.insert(at, index - kFirstDefault);
      values_.emplace(values_.begin() + place);
    } else if (!copy && was_replaced) {
      replaced_.erase(at);
      values_.erase(values_.begin() + place);
      has_changed_ = true;
    }
  }
  if (!copy) return Ok();
  has_changed_ |= !values_[place] || values_[place]->dims != copy->dims;
  copy->dtype = port->type.dtype();
  values_[place] = std::move(copy);
  return Ok();
}

Status InputBindings::CheckAllBound() const {
  std::vector<std::string> missing;
  for (size_t i = 0; i < signature_.inputs.size(); ++i) {
    if (!values_[i])
      missing.push_back(
          Cat(Quoted(signature_.inputs[i].name), " (", signature_.inputs[i].type.ToString(), ")"));
  }
  return missing.empty() ? Ok()
                         : Invalid(missing.size() == 1 ? "an input is" : "inputs are",
                                   " not bound: ", Join(missing, ", "));
}

StatusOr<RuntimeValue> WithStrictBools(const RuntimeValue& input) {
  if (!HoldsLooseBools(input)) return input;
  if (input.is_tensor()) {
    TN_ASSIGN_OR_RETURN(const Tensor copy, Tensor::Copy(TN_BOOL, input.dims, input.data()));
    return RuntimeValue::Borrowing(copy);
  }
  std::vector<RuntimeValue> items;
  for (const RuntimeValue& item : *input.items) {
    TN_ASSIGN_OR_RETURN(items.emplace_back(), WithStrictBools(item));
  }
  return RuntimeValue::Container(input.kind, TN_BOOL, std::move(items));
}

}  // namespace tenon::core
