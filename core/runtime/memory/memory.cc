#include "core/runtime/memory/memory.h"

#include <algorithm>

#include "core/system/host_memory.h"

namespace tenon::core {
namespace {

Status Charge(Account& account, uint64_t bytes) {
  uint64_t held = account.bytes;
  do {
    if (bytes > account.budget - held) {
      return OutOfMemory(account.name, ": ", bytes, " more bytes, beside the ", held,
                         " in use, are past the memory budget of ", account.budget);
    }
  } while (!account.bytes.compare_exchange_weak(held, held + bytes));
  for (uint64_t peak = account.peak;
       peak < held + bytes && !account.peak.compare_exchange_weak(peak, held + bytes);) {
  }
  return Ok();
}

bool IsFree(const std::shared_ptr<Block>& block, uint64_t bytes) {
  // Taking a reference, unlike reading the count, orders this after the last holder's reads.
  return block->memory->bytes >= bytes && std::shared_ptr<Block>(block).use_count() == 2;
}

}  // namespace

uint64_t Space::granule() const { return std::max(alignment, kCacheLine); }

bool Space::IsAligned(uint64_t address, DType dtype) const {
  return address % std::max<uint64_t>(alignment, ElementAlignment(dtype)) == 0;
}

StatusOr<std::shared_ptr<Memory>> Memory::Allocate(const Space& space, uint64_t bytes) {
  bytes = RoundUp(std::max<uint64_t>(bytes, 1), space.granule());
  if (bytes > space.max_buffer_bytes) {
    return OutOfMemory(space.account->name, ": ", bytes, " bytes are past its largest buffer, of ",
                       space.max_buffer_bytes);
  }
  auto memory = std::make_shared<Memory>();
  memory->device = space.device;
  memory->bytes = bytes;
  if (space.account != nullptr) {
    TN_RETURN_IF_ERROR(Charge(*space.account, bytes));
    memory->account = space.account;
    Count(space.account->counters->allocations);
  }
  if (space.device == nullptr || !space.device->backend().memory) {
    TN_ASSIGN_OR_RETURN(const std::shared_ptr<void> host,
                        AllocateHostMemory(bytes, space.granule()));
    memory->data = host.get();
    memory->owner = host;
    return memory;
  }
  void* handle = nullptr;
  TN_RETURN_IF_ERROR(space.device->Note(
      DeviceContext(*space.device)
          .Call(space.device->backend().memory->allocate, bytes, &handle, &memory->data)));
  if (handle == nullptr)
    return Internal(space.device->id(), ": `allocate` succeeded with a null handle");
  memory->handle = handle;
  return memory;
}

StatusOr<std::shared_ptr<Memory>> Memory::StandIn(const Space& space, uint64_t bytes) {
  auto memory = std::make_shared<Memory>();
  memory->device = space.device;
  memory->bytes = bytes;
  if (space.account != nullptr) TN_RETURN_IF_ERROR(Charge(*space.account, bytes));
  memory->account = space.account;
  return memory;
}

Memory::~Memory() {
  if (handle != nullptr) DeviceContext(*device).Free(device->backend().memory->release, handle);
  if (account != nullptr) account->bytes -= bytes;
}

StatusOr<std::shared_ptr<Memory>> AllocateToGrow(const Space& space, uint64_t bytes,
                                                 uint64_t outgrown) {
  if (const uint64_t roomy = outgrown + outgrown / 2; roomy > bytes) {
    StatusOr<std::shared_ptr<Memory>> memory = Memory::Allocate(space, roomy);
    if (CodeOf(memory.status()) != TN_OUT_OF_MEMORY) return memory;
  }
  return Memory::Allocate(space, bytes);
}

RuntimeValue RuntimeValue::Borrowing(const Tensor& tensor) {
  auto memory = std::make_shared<Memory>();
  memory->data = const_cast<void*>(tensor.data());
  memory->bytes = tensor.bytes();
  memory->owner = tensor.shared_data();
  return {TypeSpec::kTensor, tensor.dtype(), tensor.dims(),
          std::make_shared<Block>(Block{std::move(memory), true})};
}

RuntimeValue RuntimeValue::Container(TypeSpec::Kind kind, DType dtype,
                                     std::vector<RuntimeValue> items) {
  return {kind, dtype, {}, nullptr, std::make_shared<ItemList<RuntimeValue>>(std::move(items))};
}

RuntimeValue RuntimeValue::FromHost(const HostValue& value) {
  if (value.kind == TypeSpec::kTensor) return Borrowing(value.tensor);
  std::vector<RuntimeValue> items;
  for (const HostValue& item : value.items) items.push_back(FromHost(item));
  return Container(value.kind, items.empty() ? value.dtype : items[0].dtype, items);
}

HostValue RuntimeValue::ToHostValue() const {
  HostValue value{kind, dtype};
  if (is_tensor()) {
    static constexpr uint64_t kNothing = 0;
    value.tensor = Tensor::Borrow(dtype, dims, {block, block != nullptr ? data() : &kNothing});
    return value;
  }
  for (const RuntimeValue& item : *items) value.items.push_back(item.ToHostValue());
  return value;
}

TypeSpec RuntimeValue::type() const {
  if (is_tensor()) return TypeSpec::Tensor(dtype, dims);
  TypeSpec element = items->empty() ? TypeSpec::Unranked(dtype) : (*items)[0].type();
  for (const RuntimeValue& item : *items)
    element = TypeSpec::Common(element, item.type()).value_or(element);
  return kind == TypeSpec::kSequence ? TypeSpec::Sequence(element) : TypeSpec::Optional(element);
}

void RuntimeValue::OwnStrings() const {
  if (dtype != TN_STRING || block == nullptr) return;
  const std::span strings(static_cast<tn_string*>(data()), ElementCount(dims));
  std::string text;
  for (const tn_string& string : strings) text += ToStringView(string);
  block->text = std::move(text);
  const char* next = block->text.data();
  for (tn_string& string : strings) string.data = std::exchange(next, next + string.length);
}

bool BlockPool::Has(uint64_t bytes) const {
  return bytes == 0 ||
         std::ranges::any_of(blocks_, [&](const auto& block) { return IsFree(block, bytes); });
}

StatusOr<std::shared_ptr<Block>> BlockPool::Acquire(const Space& space, uint64_t bytes) {
  // Enough for a result that the caller holds, one that is bound as an input, and the next.
  constexpr size_t kMostBlocks = 3;
  if (bytes == 0) return std::shared_ptr<Block>();
  uint64_t outgrown = 0;
  for (const std::shared_ptr<Block>& block : blocks_) {
    if (IsFree(block, bytes)) return block;
    if (block->memory->bytes < bytes) outgrown = std::max(outgrown, block->memory->bytes);
  }
  std::erase_if(blocks_, [&](const auto& block) { return block->memory->bytes < bytes; });
  if (blocks_.size() == kMostBlocks) blocks_.erase(blocks_.begin());
  TN_ASSIGN_OR_RETURN(auto memory, AllocateToGrow(space, std::max(bytes, least_bytes_), outgrown));
  return blocks_.emplace_back(std::make_shared<Block>(Block{std::move(memory)}));
}

Status BlockPool::Reserve(const Space& space, uint64_t bytes) {
  least_bytes_ = bytes;
  return Acquire(space, bytes).status();
}

}  // namespace tenon::core
