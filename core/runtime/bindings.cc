#include "core/runtime/bindings.h"

#include <algorithm>
#include <cstring>

namespace tenon::core {
namespace {

bool Fits(const Datum& datum, const TypeSpec& type) {
  if (datum.kind != type.kind()) return false;
  if (!datum.is_tensor()) {
    return (datum.dtype == type.dtype() || (datum.dtype == 0 && datum.items->empty())) &&
           std::all_of(datum.items->begin(), datum.items->end(),
                       [&](const Datum& item) { return Fits(item, type.element()); });
  }
  return datum.dtype == type.dtype() &&
         (!type.has_rank() || std::equal(datum.dims.begin(), datum.dims.end(), type.dims().begin(),
                                         type.dims().end(), [](int64_t given, int64_t wanted) {
                                           return given == wanted || !IsKnown(wanted);
                                         }));
}

std::string Advice(const Datum& datum, const TypeSpec& type) {
  if (!datum.is_tensor() || !type.is_tensor()) return "";
  if (datum.dtype != type.dtype())
    return Cat(": convert it from ", DTypeName(datum.dtype), " to ", DTypeName(type.dtype()));
  const auto would_fit = [&](const Dims& dims) {
    return Fits({datum.kind, datum.dtype, dims}, type);
  };
  const Dims& dims = datum.dims;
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

bool HasLooseBools(const Datum& datum) {
  if (!datum.is_tensor()) return std::ranges::any_of(*datum.items, HasLooseBools);
  if (datum.device() != nullptr) return false;  // A kernel wrote it.
  const auto* bytes = static_cast<const uint8_t*>(datum.data());
  const uint64_t count = datum.bytes();
  uint64_t bits = 0;
  uint64_t at = 0;
  for (uint64_t word = 0; at + sizeof word <= count; at += sizeof word) {
    std::memcpy(&word, bytes + at, sizeof word);
    bits |= word;
  }
  for (; at < count; ++at) bits |= bytes[at];
  return (bits & ~uint64_t{0x0101010101010101}) != 0;
}

Status CheckInput(const Program::Port& port, const Datum& datum) {
  if (!Fits(datum, port.type)) {
    return Invalid("input ", Quoted(port.name), " must be ", port.type.ToString(), ", and is ",
                   datum.type().ToString(), Advice(datum, port.type));
  }
  if (port.largest && !std::equal(datum.dims.begin(), datum.dims.end(), port.largest->begin(),
                                  port.largest->end(), std::less_equal<>())) {
    return Invalid("input ", Quoted(port.name), " is ", datum.type().ToString(),
                   ", past the largest shape that was stated, ", DimsToString(*port.largest));
  }
  return Ok();
}

}  // namespace

const Program::Port* FindInputPort(Ports inputs, Ports defaults, uint32_t index) {
  if (index < inputs.size()) return &inputs[index];
  const bool is_default = index >= kFirstDefault && index - kFirstDefault < defaults.size();
  return is_default ? &defaults[index - kFirstDefault] : nullptr;
}

Status InputBindings::Bind(uint32_t index, const Datum* datum) {
  const Program::Port* port = FindInputPort(inputs_, defaults_, index);
  if (port == nullptr)
    return Invalid("there is no input ", index, ": the program has ", inputs_.size());
  if (datum != nullptr) TN_RETURN_IF_ERROR(CheckInput(*port, *datum));
  // All that can run out of memory comes before the first change.
  std::optional<Datum> value = datum != nullptr ? std::optional(*datum) : std::nullopt;
  ptrdiff_t place = index;
  if (index >= kFirstDefault) {
    replaced_.reserve(replaced_.size() + 1);
    values_.reserve(values_.size() + 1);
    const auto at = std::ranges::lower_bound(replaced_, index - kFirstDefault);
    const bool was_replaced = at != replaced_.end() && *at == index - kFirstDefault;
    place = std::ssize(inputs_) + (at - replaced_.begin());
    if (value && !was_replaced) {
      replaced_.insert(at, index - kFirstDefault);
      values_.emplace(values_.begin() + place);
    } else if (!value && was_replaced) {
      replaced_.erase(at);
      values_.erase(values_.begin() + place);
      has_changed_ = true;
    }
  }
  if (!value) return Ok();
  has_changed_ |= !values_[place] || values_[place]->dims != value->dims;
  value->dtype = port->type.dtype();
  values_[place] = std::move(value);
  return Ok();
}

Status InputBindings::CheckAllBound() const {
  std::vector<std::string> missing;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!values_[i])
      missing.push_back(Cat(Quoted(inputs_[i].name), " (", inputs_[i].type.ToString(), ")"));
  }
  return missing.empty() ? Ok()
                         : Invalid(missing.size() == 1 ? "an input is" : "inputs are",
                                   " not bound: ", Join(missing, ", "));
}

StatusOr<Datum> WithStrictBools(const Datum& input) {
  if (!HasLooseBools(input)) return input;
  if (input.is_tensor()) {
    TN_ASSIGN_OR_RETURN(const Tensor copy, Tensor::Copy(TN_BOOL, input.dims, input.data()));
    return Datum::Borrowing(copy);
  }
  std::vector<Datum> items;
  for (const Datum& item : *input.items) {
    TN_ASSIGN_OR_RETURN(items.emplace_back(), WithStrictBools(item));
  }
  return Datum::Container(input.kind, TN_BOOL, std::move(items));
}

Status CheckOutputIndex(Ports outputs, uint32_t index) {
  return index < outputs.size()
             ? Ok()
             : Invalid("there is no output ", index, ": the program has ", outputs.size());
}

Status InputBindings::CheckOutput(Ports outputs, uint32_t index, const Datum* datum) const {
  TN_RETURN_IF_ERROR(CheckOutputIndex(outputs, index));
  const Program::Port& port = outputs[index];
  if (datum != nullptr &&
      (!datum->is_tensor() || datum->device() != nullptr || datum->dtype == TN_STRING ||
       (datum->block != nullptr && !datum->block->writable))) {
    return Invalid(
        "output ", Quoted(port.name),
        " can be bound only to a tensor of numbers that the application created or wrapped");
  }
  // A default may have decided the output's shape. If it is replaced, the run checks that.
  const bool any_shape = !replaced_.empty() && port.type.is_tensor();
  if (datum != nullptr &&
      !(any_shape ? datum->dtype == port.type.dtype() : Fits(*datum, port.type))) {
    return Invalid("output ", Quoted(port.name), " is ", port.type.ToString(),
                   ", and cannot be bound to ", datum->type().ToString());
  }
  return Ok();
}

Status CheckDestination(const Program::Port& output, const Datum& made, const Datum& destination) {
  if (made.dims == destination.dims) return Ok();
  return Invalid("output ", Quoted(output.name), " is ", made.type().ToString(),
                 ", and is bound to ", destination.type().ToString());
}

Status CheckResult(Ports outputs, uint32_t index, bool has_results) {
  TN_RETURN_IF_ERROR(CheckOutputIndex(outputs, index));
  return has_results ? Ok() : Invalid("there is no output until a run has succeeded");
}

}  // namespace tenon::core
