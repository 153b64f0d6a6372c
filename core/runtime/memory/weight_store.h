// A program's weights in the form that its devices read: constants that were uploaded, and what
// kernels packed from them. Each exists once, however many kernels, plans and executors use it.
#ifndef TENON_CORE_RUNTIME_MEMORY_WEIGHT_STORE_H_
#define TENON_CORE_RUNTIME_MEMORY_WEIGHT_STORE_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/runtime/memory/argument.h"
#include "core/runtime/memory/queue.h"

namespace tenon::core {

struct Weight {
  RuntimeValue value;
  Argument argument;
  std::vector<Tensor> sources;  // While they live, no other constant has their address.
};

// A weight lives as long as someone holds it. Not thread-safe.
class WeightStore {
 public:
  explicit WeightStore(const Environment& environment) : environment_(environment) {}

  StatusOr<std::shared_ptr<const Weight>> Constant(const Space& space, const Tensor& constant);
  // `fill` writes `bytes` to host memory, unless the device has them from a compiled file.
  StatusOr<std::shared_ptr<const Weight>> Derived(const Device& device, const Space& space,
                                                  const std::vector<Tensor>& sources,
                                                  std::string_view tag, uint64_t bytes,
                                                  const std::function<Status(void*)>& fill);
  // Stands for memory that a kernel holds by itself, and is shared with no other.
  StatusOr<std::shared_ptr<const Weight>> StandIn(const Space& space, uint64_t bytes);
  // Constants that were computed into the host's space, which the graph holds.
  void NoteFolded(std::span<const Tensor> constants);

  // What the living weights take up in a space.
  uint64_t BytesIn(const Space& space) const;

 private:
  StatusOr<std::shared_ptr<const Weight>> Find(const Space& space, std::vector<Tensor> sources,
                                               std::string_view tag,
                                               const std::function<StatusOr<RuntimeValue>()>& make);
  StatusOr<std::shared_ptr<Block>> Upload(const Space& space, const void* data, uint64_t bytes);
  // With no copy, if the space can use the bytes where they lie.
  StatusOr<std::shared_ptr<Block>> Adopt(const Space& space, const Tensor& bytes);

  const Environment& environment_;
  std::unordered_map<std::string, std::weak_ptr<const Weight>> weights_;
  size_t sweep_at_ = 0;
  uint64_t stand_ins_ = 0;
  std::map<const void*, std::pair<std::weak_ptr<const void>, uint64_t>>
      folded_;  // By address, with size.
  std::map<const Device*, Queue> queues_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_MEMORY_WEIGHT_STORE_H_
