#include "core/runtime/memory/weight_store.h"

#include <cstring>

#include "core/system/host_memory.h"

namespace tenon::core {

StatusOr<std::shared_ptr<const Weight>> WeightStore::Find(
    const Space& space, std::vector<Tensor> sources, std::string_view tag,
    const std::function<StatusOr<RuntimeValue>()>& make) {
  std::string key = Cat(reinterpret_cast<uintptr_t>(space.device.get()), Quoted(tag));
  for (const Tensor& source : sources) {
    key += Cat(reinterpret_cast<uintptr_t>(source.data()), ":", source.dtype(),
               DimsToString(source.dims()));
  }
  if (const auto found = weights_.find(key); found != weights_.end()) {
    if (auto weight = found->second.lock()) return weight;
  }
  auto weight = std::make_shared<Weight>();
  TN_ASSIGN_OR_RETURN(weight->value, make());
  weight->argument = Argument(weight->value);
  weight->sources = std::move(sources);
  if (weights_.size() >= sweep_at_) {
    std::erase_if(weights_, [](const auto& entry) { return entry.second.expired(); });
    sweep_at_ = 2 * weights_.size() + 64;
  }
  weights_[key] = weight;
  return weight;
}

StatusOr<std::shared_ptr<Block>> WeightStore::Upload(const Space& space, const void* data,
                                                     uint64_t bytes) {
  TN_ASSIGN_OR_RETURN(auto memory, Memory::Allocate(space, bytes));
  if (space.device == nullptr) {
    std::memcpy(memory->data, data, bytes);
  } else {
    Queue& queue =
        queues_.try_emplace(space.device.get(), space.device, environment_).first->second;
    Status status = queue.Open();
    if (status.ok()) status = queue.Write(*memory, 0, bytes, data);
    status.Update(queue.Finish());
    if (!status.ok()) {
      queue.Close();
      return status;
    }
  }
  return std::make_shared<Block>(Block{std::move(memory), true});
}

StatusOr<std::shared_ptr<const Weight>> WeightStore::Constant(const Space& space,
                                                              const Tensor& constant) {
  return Find(space, {constant}, "", [&]() -> StatusOr<RuntimeValue> {
    RuntimeValue value = RuntimeValue::Borrowing(constant);
    if (space.device != nullptr ||
        !space.IsAligned(reinterpret_cast<uintptr_t>(constant.data()), constant.dtype())) {
      TN_ASSIGN_OR_RETURN(value.block, Upload(space, constant.data(), constant.bytes()));
      constant.Evict();
    }
    return value;
  });
}

StatusOr<std::shared_ptr<Block>> WeightStore::Adopt(const Space& space, const Tensor& bytes) {
  if (space.device != nullptr || reinterpret_cast<uintptr_t>(bytes.data()) % space.granule() != 0) {
    auto block = Upload(space, bytes.data(), bytes.bytes());
    bytes.Evict();
    return block;
  }
  TN_ASSIGN_OR_RETURN(auto memory, Memory::StandIn(space, RoundUp(bytes.bytes(), space.granule())));
  memory->data = const_cast<void*>(bytes.data());
  memory->owner = bytes.shared_data();
  return std::make_shared<Block>(Block{std::move(memory), true});
}

StatusOr<std::shared_ptr<const Weight>> WeightStore::Derived(
    const Device& device, const Space& space, const std::vector<Tensor>& sources,
    std::string_view tag, uint64_t bytes, const std::function<Status(void*)>& fill) {
  const auto make = [&]() -> StatusOr<RuntimeValue> {
    RuntimeValue value{TypeSpec::kTensor, TN_U8, {static_cast<int64_t>(bytes)}};
    Precompiled* precompiled = device.precompiled().get();
    const std::string key =
        precompiled != nullptr ? precompiled->WeightKey(sources, tag, bytes) : "";
    if (precompiled != nullptr) {
      const CompiledEntry* entry = precompiled->Find(key);
      if (entry != nullptr && entry->data && entry->data.bytes() == bytes) {
        TN_ASSIGN_OR_RETURN(value.block, Adopt(space, entry->data));
        return value;
      }
      TN_RETURN_IF_ERROR(precompiled->AllowCompiling());
    }
    const bool in_host = space.device == nullptr;
    TN_ASSIGN_OR_RETURN(auto memory, Memory::Allocate(in_host ? space : Space{}, bytes));
    const bool is_recorded = precompiled != nullptr && precompiled->records();
    // Whatever the heap held must not reach a file through padding that `fill` leaves out.
    if (is_recorded) std::memset(memory->data, 0, bytes);
    Count(environment_.counters->packed_weights);
    TN_RETURN_IF_ERROR(fill(memory->data));
    if (is_recorded)
      precompiled->Record({key, Tensor::Borrow(TN_U8, value.dims, memory->owner), in_host});
    if (in_host) {
      value.block = std::make_shared<Block>(Block{std::move(memory), true});
    } else {
      TN_ASSIGN_OR_RETURN(value.block, Upload(space, memory->data, bytes));
    }
    return value;
  };
  return Find(space, sources, Cat(bytes, " ", device.id(), " ", tag), make);
}

StatusOr<std::shared_ptr<const Weight>> WeightStore::StandIn(const Space& space, uint64_t bytes) {
  return Find(space, {}, Cat("stand-in ", ++stand_ins_), [&]() -> StatusOr<RuntimeValue> {
    TN_ASSIGN_OR_RETURN(auto memory, Memory::StandIn(space, bytes));
    return RuntimeValue{
        TypeSpec::kTensor, TN_U8, {0}, std::make_shared<Block>(Block{std::move(memory), true})};
  });
}

void WeightStore::NoteFolded(std::span<const Tensor> constants) {
  for (const Tensor& constant : constants) {
    if (constant.bytes() > 0)
      folded_[constant.data()] = {constant.shared_data(), RoundUp(constant.bytes(), kCacheLine)};
  }
}

uint64_t WeightStore::BytesIn(const Space& space) const {
  uint64_t bytes = 0;
  for (const auto& [address, folded] : folded_) {
    if (space.device == nullptr && !folded.first.expired()) bytes += folded.second;
  }
  for (const auto& [key, entry] : weights_) {
    const auto weight = entry.lock();
    if (weight == nullptr || weight->value.device() != space.device.get()) continue;
    const auto folded = folded_.find(weight->value.data());
    if (folded == folded_.end() || folded->second.first.expired())
      bytes += weight->value.block->memory->bytes;
  }
  return bytes;
}

}  // namespace tenon::core
