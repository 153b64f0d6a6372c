#include "core/runtime/kernels/launch_services.h"

#include <algorithm>

namespace tenon::core {

void LaunchServices::ExpectLate(uint32_t index, const TypeSpec& type, const LateOutput& output) {
  late_.resize(std::max<size_t>(late_.size(), index + 1));
  late_[index] = output;
  *output.argument = Argument(type.dtype(), type.dims(), type.kind());
  output.argument->rank = type.rank();
  output.argument->holder = output.value;
  if (!type.is_tensor()) *output.value = RuntimeValue::Container(type.kind(), type.dtype(), {});
}

Status LaunchServices::CheckLateOutputs() {
  for (const RuntimeValue& tensor : new_tensors_) tensor.OwnStrings();
  for (size_t i = 0; i < late_.size(); ++i) {
    if (late_[i].argument != nullptr && late_[i].argument->kind == TN_KIND_TENSOR) {
      return Internal("the kernel did not call `allocate_output` for output ", i,
                      ", whose shape depends on data");
    }
  }
  return Ok();
}

void LaunchServices::Reset() {
  SetCall(nullptr);
  late_.clear();
  strings_.clear();
  items_.clear();
  new_tensors_.clear();
}

Status LaunchServices::AllocateOutput(uint32_t index, DimSpan dims) {
  if (call_ == nullptr) return Services::AllocateOutput(index, dims);
  if (index >= call_->num_outputs || call_->outputs[index] == nullptr) return Ok();
  const tn_arg& arg = *call_->outputs[index];
  const TypeSpec expected = arg.rank < 0 ? TypeSpec::Unranked(arg.dtype)
                                         : TypeSpec::Tensor(arg.dtype, DimSpan(arg.dims, arg.rank));
  if (arg.kind != TN_KIND_TENSOR || !expected.IsCompatibleWith(TypeSpec::Tensor(arg.dtype, dims))) {
    return Internal("the kernel asked for ", DimsToString(dims), " as output ", index,
                    ", which is ", expected.ToString());
  }
  if (index >= late_.size() || late_[index].argument == nullptr) return Ok();
  const LateOutput late = std::exchange(late_[index], {});
  late.value->dtype = arg.dtype;
  late.value->dims.assign(dims.begin(), dims.end());
  TN_ASSIGN_OR_RETURN(late.value->block, late.pool->Acquire(*late.space, late.value->bytes()));
  *late.argument = Argument(*late.value);
  return Ok();
}

Status LaunchServices::MakeString(std::string_view text, tn_string* result) {
  if (call_ == nullptr) return Services::MakeString(text, result);
  *result = {strings_.emplace_back(text).data(), text.size()};
  return Ok();
}

Status LaunchServices::GetItems(const tn_arg* container, uint64_t index, uint64_t* count,
                                const tn_arg** item) {
  if (container == nullptr || container->kind == TN_KIND_TENSOR) return Ok();
  const ItemList<RuntimeValue>& items = *AsArgument(container).holder->items;
  *count = items.size();
  if (item != nullptr && index < items.size()) *item = &items_.emplace_back(items[index]);
  return Ok();
}

StatusOr<ItemList<RuntimeValue>*> LaunchServices::ItemsOfOutput(uint32_t index) {
  if (index >= late_.size() || late_[index].argument == nullptr ||
      late_[index].argument->kind == TN_KIND_TENSOR) {
    return Internal("the kernel appended to output ", index, ", which is no sequence or optional");
  }
  RuntimeValue& container = *late_[index].value;
  if (container.kind == TypeSpec::kOptional && !container.items->empty()) {
    return Internal("the kernel gave an optional a second item");
  }
  return container.items.get();
}

Status LaunchServices::AppendItem(uint32_t index, const tn_arg* item) {
  TN_ASSIGN_OR_RETURN(ItemList<RuntimeValue> * items, ItemsOfOutput(index));
  if (item == nullptr || AsArgument(item).holder == nullptr ||
      item->dtype != late_[index].value->dtype) {
    return Internal("the kernel appended what is not an input of the container's dtype");
  }
  const RuntimeValue& value = *AsArgument(item).holder;
  // Sequences do not nest, so one that is appended to another stands for all its items.
  if (value.kind != TypeSpec::kSequence || late_[index].value->kind != TypeSpec::kSequence) {
    items->Append(value);
  } else if (items->empty() && !value.items->empty()) {
    *items = *value.items;
  } else {
    // By number, since the two lists may share storage that is growing.
    for (size_t i = 0, count = value.items->size(); i < count; ++i)
      items->Append((*value.items)[i]);
  }
  return Ok();
}

Status LaunchServices::AppendTensor(uint32_t index, DimSpan dims, const tn_arg** tensor) {
  TN_ASSIGN_OR_RETURN(ItemList<RuntimeValue> * items, ItemsOfOutput(index));
  RuntimeValue value{TypeSpec::kTensor, late_[index].value->dtype, Dims(dims.begin(), dims.end())};
  TN_ASSIGN_OR_RETURN(value.block, BlockPool().Acquire(*late_[index].space, value.bytes()));
  items->Append(value);
  *tensor = &items_.emplace_back(new_tensors_.emplace_back(std::move(value)));
  return Ok();
}

Status LaunchServices::ChargeMemory(uint64_t bytes) {
  if (call_ == nullptr) return Services::ChargeMemory(bytes);
  TN_ASSIGN_OR_RETURN(std::shared_ptr<Memory> more, Memory::StandIn(*space_, bytes));
  if (charged_ != nullptr) more->bytes += std::exchange(charged_->bytes, 0);
  charged_ = std::move(more);
  return Ok();
}

}  // namespace tenon::core
