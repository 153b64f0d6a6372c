#include "core/api/handles.h"
#include "core/base/limits.h"

using namespace tenon;        // NOLINT(google-build-using-namespace): C functions have none.
using namespace tenon::core;  // NOLINT(google-build-using-namespace)

namespace {

StatusOr<DimSpan> ReadShape(int32_t rank, const int64_t* dims) {
  if (rank > kMaxRank) return Invalid("rank ", rank, " is past the limit of ", kMaxRank);
  if (rank < 0 || (rank > 0 && dims == nullptr))
    return Invalid("a tensor of rank ", rank, " needs as many dimensions");
  return DimSpan(dims, rank);
}

RuntimeValue Writable(const Tensor& tensor) {
  RuntimeValue value = RuntimeValue::Borrowing(tensor);
  value.block->writable = true;
  return value;
}

Status CheckKind(int32_t kind, int32_t least) {
  return kind >= least && kind <= TN_KIND_OPTIONAL
             ? Ok()
             : Invalid(kind, " is not a kind that is allowed here");
}

}  // namespace

tn_status* tn_tensor_create(int32_t dtype, int32_t rank, const int64_t* dims, const void* data,
                            tn_tensor** tensor) {
  return Guard(__func__, {tensor}, [&]() -> Status {
    TN_ASSIGN_OR_RETURN(const DimSpan shape, ReadShape(rank, dims));
    TN_ASSIGN_OR_RETURN(const Tensor made, data != nullptr ? Tensor::Copy(dtype, shape, data)
                                                           : Tensor::Create(dtype, shape));
    return GiveTensor(Writable(made), tensor);
  });
}

tn_status* tn_tensor_wrap(int32_t dtype, int32_t rank, const int64_t* dims, void* data,
                          void (*release)(void*), void* user, tn_tensor** tensor) {
  return Guard(__func__, {tensor}, [&]() -> Status {
    TN_ASSIGN_OR_RETURN(const DimSpan shape, ReadShape(rank, dims));
    TN_RETURN_IF_ERROR(Tensor::CheckType(dtype, shape));
    if (ElementCount(shape) > 0 &&
        (data == nullptr || reinterpret_cast<uintptr_t>(data) % ElementAlignment(dtype) != 0)) {
      return Invalid("the memory to wrap is null, or not aligned for ", DTypeName(dtype));
    }
    const auto loan = std::make_shared<Loan>();
    TN_RETURN_IF_ERROR(GiveTensor(
        Writable(Tensor::Borrow(dtype, shape, {loan, data != nullptr ? data : loan.get()})),
        tensor));
    loan->Take(release, user);
    return Ok();
  });
}

tn_status* tn_tensor_create_container(int32_t kind, int32_t dtype, const tn_tensor* const* items,
                                      uint64_t count, tn_tensor** container) {
  return Guard(__func__, {container}, [&]() -> Status {
    TN_RETURN_IF_ERROR(CheckKind(kind, TN_KIND_SEQUENCE));
    if (!IsDType(dtype)) return Invalid(dtype, " is not a dtype");
    if (kind == TN_KIND_OPTIONAL && count > 1)
      return Invalid("an optional holds one item at most, not ", count);
    std::vector<RuntimeValue> values;
    for (uint64_t i = 0; i < count; ++i) {
      if (items == nullptr || !IsUsable(items[i]))
        return Invalid("item ", i, " is null, or not a tensor");
      const RuntimeValue& item = items[i]->value;
      if (item.dtype != dtype || item.kind >= kind) {
        return Invalid("item ", i, " is ", item.type().ToString(), ", which this container of ",
                       DTypeName(dtype), " cannot hold");
      }
      TN_ASSIGN_OR_RETURN(values.emplace_back(), CopyToHost(item));
    }
    return GiveTensor(
        RuntimeValue::Container(static_cast<TypeSpec::Kind>(kind), dtype, std::move(values)),
        container);
  });
}

tn_status* tn_tensor_from_onnx(int32_t kind, const void* data, uint64_t bytes, tn_tensor** tensor) {
  return Guard(__func__, {tensor}, [&]() -> Status {
    TN_RETURN_IF_ERROR(CheckKind(kind, TN_KIND_TENSOR));
    if (data == nullptr && bytes > 0) return Invalid("the data is null");
    TN_ASSIGN_OR_RETURN(const HostValue value, ParseValue(static_cast<TypeSpec::Kind>(kind),
                                                          {static_cast<const char*>(data), bytes}));
    return GiveTensor(RuntimeValue::FromHost(value), tensor);
  });
}

tn_status* tn_tensor_to_onnx(const tn_tensor* tensor, tn_text** bytes) {
  return Guard(__func__, {tensor, bytes}, [&]() -> Status {
    TN_ASSIGN_OR_RETURN(const RuntimeValue host, CopyToHost(tensor->value));
    return GiveText(SerializeValue(host.ToHostValue()), bytes);
  });
}

tn_status* tn_tensor_describe(const tn_tensor* tensor, tn_tensor_info* info) {
  return Guard(__func__, {tensor, info}, [&] {
    if (info->size < sizeof info->size)
      return Invalid("set the `size` of the tn_tensor_info first");
    const RuntimeValue& value = tensor->value;
    const Device* device = value.device();
    const tn_tensor_info full = {info->size,
                                 value.kind,
                                 value.dtype,
                                 static_cast<int32_t>(value.dims.size()),
                                 value.dims.data(),
                                 device == nullptr ? value.data() : nullptr,
                                 value.bytes(),
                                 value.is_tensor() ? ElementCount(value.dims) : value.items->size(),
                                 device != nullptr ? device->id().c_str() : nullptr};
    std::memcpy(info, &full, std::min<size_t>(info->size, sizeof full));
    return Ok();
  });
}

tn_status* tn_tensor_item(const tn_tensor* container, uint64_t index, tn_tensor** item) {
  return Guard(__func__, {container, item}, [&] {
    const RuntimeValue& value = container->value;
    if (value.is_tensor() || index >= value.items->size())
      return Invalid("this ", value.type().ToString(), " has no item ", index);
    return GiveTensor((*value.items)[index], item);
  });
}

tn_status* tn_tensor_to_host(const tn_tensor* tensor, tn_tensor** result) {
  return Guard(__func__, {tensor, result},
               [&] { return GiveTensor(CopyToHost(tensor->value), result); });
}

void tn_tensor_release(tn_tensor* tensor) { Release(tensor); }
