// Tensor memory at run time, on the host and on devices: the lowest layer of core/runtime.
//
// A Space is somewhere that memory can be, a Memory is one allocation there, and a RuntimeValue is
// a tensor or container that lies in one. Every allocation is charged to its program's budget.
#ifndef TENON_CORE_RUNTIME_MEMORY_MEMORY_H_
#define TENON_CORE_RUNTIME_MEMORY_MEMORY_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/plugin/device.h"
#include "core/runtime/memory/item_list.h"

namespace tenon::core {

// What one program and its executors hold in one space. Thread-safe.
struct Account {
  std::string name;
  uint64_t budget = 0;
  std::shared_ptr<Counters> counters;
  std::atomic<uint64_t> bytes = 0;
  std::atomic<uint64_t> peak = 0;
};

// Memory that values can share without a copy: the host's, or one device's.
struct Space {
  std::shared_ptr<Device> device;    // Null for the host's.
  std::shared_ptr<Account> account;  // May be null.
  uint64_t alignment = 0;            // 0 for that of the element.
  uint64_t max_buffer_bytes = UINT64_MAX;

  // What sizes and the offsets of an arena are multiples of.
  uint64_t granule() const;
  bool IsAligned(uint64_t address, DType dtype) const;
};

inline constexpr int kHostSpace = 0;

// One allocation.
struct Memory {
  static StatusOr<std::shared_ptr<Memory>> Allocate(const Space& space, uint64_t bytes);
  // Only the charge, for memory that a plugin holds by itself.
  static StatusOr<std::shared_ptr<Memory>> StandIn(const Space& space, uint64_t bytes);

  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  std::shared_ptr<Device> device;
  void* handle = nullptr;
  void* data = nullptr;  // Null unless the host can reach it.
  uint64_t bytes = 0;
  std::shared_ptr<const void> owner;  // Of host memory.
  std::shared_ptr<Account> account;
};

// The right to what a Memory holds: nothing writes to it while a second reference to the block
// exists. Those who only need the allocation to stay valid hold the Memory.
struct Block {
  std::shared_ptr<Memory> memory;
  bool borrowed = false;  // Its owner is not an executor, so it is not given out as a result.
  bool writable = false;  // The application made it, and may have runs write to it.
  std::string text = {};  // What its strings point to, unless the memory holds that.
};

// A value at run time: a dense tensor in any space, or a container of values in the host's.
struct RuntimeValue {
  // No copy. The tensor is aligned.
  static RuntimeValue Borrowing(const Tensor& tensor);
  static RuntimeValue FromHost(const HostValue& value);
  static RuntimeValue Container(TypeSpec::Kind kind, DType dtype, std::vector<RuntimeValue> items);

  bool is_tensor() const { return kind == TypeSpec::kTensor; }
  uint64_t bytes() const { return is_tensor() ? ByteSize(dtype, ElementCount(dims)) : 0; }
  const Device* device() const { return block != nullptr ? block->memory->device.get() : nullptr; }
  void* data() const { return block != nullptr ? block->memory->data : nullptr; }
  TypeSpec type() const;
  // Of a value in the host's space. No copy.
  HostValue ToHostValue() const;
  void Clear() {
    block = nullptr;
    items = nullptr;
  }
  // Gives a tensor of strings its own copy of their text.
  void OwnStrings() const;

  TypeSpec::Kind kind = TypeSpec::kTensor;
  DType dtype = 0;
  Dims dims;
  std::shared_ptr<Block> block;  // Null only for an empty tensor.
  std::shared_ptr<ItemList<RuntimeValue>> items;
};

// The blocks of one value, used again as soon as nobody holds them.
class BlockPool {
 public:
  // Gives null for no bytes.
  StatusOr<std::shared_ptr<Block>> Acquire(const Space& space, uint64_t bytes);
  // Whether Acquire would neither allocate nor free.
  bool Has(uint64_t bytes) const;
  // Makes one block now, and no later one smaller.
  Status Reserve(const Space& space, uint64_t bytes);
  bool empty() const { return blocks_.empty(); }
  void Clear() { blocks_.clear(); }

 private:
  std::vector<std::shared_ptr<Block>> blocks_;
  uint64_t least_bytes_ = 0;
};

// Memory that takes the place of `outgrown` bytes. It has room to spare if the budget allows, since
// what grew once, such as the cache of a decoder, tends to grow in every run.
StatusOr<std::shared_ptr<Memory>> AllocateToGrow(const Space& space, uint64_t bytes,
                                                 uint64_t outgrown);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_MEMORY_MEMORY_H_
