// The tn_arg that a kernel is handed for each input and output, with what the host needs to
// remember about the memory behind it.
#ifndef TENON_CORE_RUNTIME_MEMORY_ARGUMENT_H_
#define TENON_CORE_RUNTIME_MEMORY_ARGUMENT_H_

#include "core/runtime/memory/memory.h"

namespace tenon::core {

struct Argument : tn_arg {
  // Without memory. `shape` must outlive it.
  explicit Argument(DType element = TN_U8, DimSpan shape = {}, int32_t value_kind = TN_KIND_TENSOR)
      : tn_arg{sizeof(tn_arg), value_kind, element, static_cast<int32_t>(shape.size()),
               shape.data(),   nullptr,    {}} {}
  // `value` must outlive it.
  explicit Argument(const RuntimeValue& value) : Argument(value.dtype, value.dims, value.kind) {
    holder = &value;
    if (value.block != nullptr) Place(value.block->memory.get(), 0, value.bytes());
  }

  void Place(const Memory* in, uint64_t offset, uint64_t bytes) {
    memory = bytes > 0 ? in : nullptr;
    data =
        memory != nullptr && in->data != nullptr ? static_cast<char*>(in->data) + offset : nullptr;
    buffer = {memory != nullptr ? in->handle : nullptr, memory != nullptr ? offset : 0, bytes};
  }

  const Memory* memory = nullptr;
  const RuntimeValue* holder =
      nullptr;  // What holds the memory or the items, unless an arena does.
};

inline const Argument& AsArgument(const tn_arg* arg) { return *static_cast<const Argument*>(arg); }

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_MEMORY_ARGUMENT_H_
