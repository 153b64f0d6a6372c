// The host's handle on a plugin's kernel. `create` makes a Kernel for a node when the graph is
// scheduled, and `prepare` makes a Prepared from it for each set of shapes that is planned.
#ifndef TENON_CORE_RUNTIME_KERNELS_KERNEL_H_
#define TENON_CORE_RUNTIME_KERNELS_KERNEL_H_

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "core/runtime/memory/weight_store.h"

namespace tenon::core {

class Kernel;

// The shapes, and the plan-time data, for which something was made.
using ShapeKey = std::vector<int64_t>;
// `data` may be null. Otherwise it is in host memory.
void AppendToKey(ShapeKey& key, DType dtype, DimSpan dims, const void* data);

struct Prepared {
  Prepared() = default;
  Prepared(const Prepared&) = delete;
  Prepared& operator=(const Prepared&) = delete;
  ~Prepared();

  std::shared_ptr<const Kernel> kernel;  // Null unless there is a plan to free.
  ShapeKey key;
  void* plan = nullptr;
  uint64_t scratch_bytes = 0;
  absl::InlinedVector<tn_output_plan, 1> outputs;
  std::vector<std::shared_ptr<const Weight>> weights;
};

// Where a kernel is made. Failures come back as the plugin gave them.
struct KernelSite {
  std::shared_ptr<Device> device;
  const Environment& environment;
  const Space& space;
  WeightStore& weights;
  // For the `prepare` of a fused node: gets the place in its body of each node that is handed back.
  std::vector<uint32_t>* handed_back = nullptr;
};

class Kernel : public std::enable_shared_from_this<Kernel> {
 public:
  static StatusOr<std::shared_ptr<Kernel>> Create(const KernelSite& site, const tn_kernel& table,
                                                  const tn_node* node);

  explicit Kernel(const tn_kernel& table) : table_(table), state_(const_cast<void*>(table.user)) {}
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel();

  const tn_kernel& table() const { return table_; }
  const void* state() const { return state_; }
  bool reads(size_t input) const { return unread_[input] == 0; }

  // What an earlier call made for this key, if a plan still holds that. Not thread-safe.
  StatusOr<std::shared_ptr<const Prepared>> Prepare(const KernelSite& site, const ShapeKey& key,
                                                    size_t num_outputs,
                                                    const std::function<const tn_node*()>& show);

 private:
  friend struct Prepared;

  const tn_kernel& table_;
  std::shared_ptr<Device> device_;
  void* state_;
  bool created_ = false;
  std::vector<uint8_t> unread_;
  std::vector<std::shared_ptr<const Weight>> weights_;
  // Each with the hash of its key, so that a search touches no entry that cannot match.
  std::vector<std::pair<size_t, std::weak_ptr<const Prepared>>> prepared_;
};

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_KERNELS_KERNEL_H_
