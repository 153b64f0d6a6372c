// The entry to the GPU library, which holds all of a GPU plugin that does not depend on the API:
// its claims, fusions, kernels and shaders. The opencl and vulkan plugins link it, and pass their
// device class to Register().
//
// A plugin supplies its dialect of the shaders' language (shaders/elements.inc), and a device class
// (tenon/sdk/device.hpp) that also has:
//
//   const Limits& limits() const;
//   CheckTable& checks();
//   std::shared_ptr<const Pipeline> Compile(const Context&, const Dispatch&);
//   int64_t Pipeline::max_group_size() const;  // optional: where it may be below the device's
//   class Binding { Binding(Device&, const Pipeline&, const Dispatch&, const Buffers&); };
//   void Queue::Run(const Binding&);  // Keeps to Limits::max_submission_work.
//   tn_buffer Queue::Flag();  // See checks.h. The queue's waits must read it.
#ifndef TENON_PLUGINS_GPU_BACKEND_H_
#define TENON_PLUGINS_GPU_BACKEND_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "plugins/gpu/ops/families.h"
#include "tenon/sdk/registry.hpp"

namespace tenon::gpu {

// Every op that the plugin claims.
std::vector<const OpRow*> AllOps();

// Declines a node that the device cannot run, as far as that shows before shapes are known.
void Accept(const Limits& limits, const Node& node);

// Fills in what the claim of this row's op has besides its dtypes.
void FinishClaim(const OpRow& row, tn_claim& claim);

// Finds the memory of a dispatch's operands among a call's arguments.
Buffers Resolve(const Dispatch& dispatch, const sdk::Call& call);

// The kernel class of every op (see tenon/sdk/kernel.hpp). The op's row says what it does.
template <typename Device>
class Kernel {
 public:
  using Plan = std::vector<std::pair<Dispatch, std::shared_ptr<const typename Device::Pipeline>>>;
  using Bindings = std::vector<std::unique_ptr<typename Device::Binding>>;

  static void Accept(const Node& node) {
    gpu::Accept(node.context().device<Device>().limits(), node);
  }

  explicit Kernel(sdk::Creating& creating) : row_(creating.user<OpRow>()) {
    const Limits& limits = creating.device<Device>().limits();
    const Node& node = creating.node();
    const Value stored = row_.stored != nullptr ? row_.stored(limits, node) : Value();
    if (stored) pieces_ = row_.store(creating, limits, stored);
    for (size_t i = 0; i < node.num_inputs(); ++i) {
      const bool decides_shape = i < 32 && (row_.unread >> i & 1) != 0;
      if (decides_shape || (stored && node.input(i) == stored)) creating.SkipInput(i);
    }
  }

  Plan Prepare(sdk::Preparing& preparing) const {
    return PrepareWithin(preparing, preparing.device<Device>().limits());
  }

  Bindings Bind(const sdk::Call& call, const Plan& plan) const {
    Bindings bindings;
    for (const auto& [dispatch, pipeline] : plan) {
      Buffers buffers = Resolve(dispatch, call);
      const tn_buffer& output = buffers[kOutputSlot];
      if (dispatch.is_copy && buffers[0].handle == output.handle &&
          buffers[0].offset == output.offset)
        continue;
      if (dispatch.check) buffers[kFlagSlot] = call.queue<typename Device::Queue>().Flag();
      bindings.push_back(std::make_unique<typename Device::Binding>(call.device<Device>(),
                                                                    *pipeline, dispatch, buffers));
    }
    return bindings;
  }

  void Launch(const sdk::Call& call, const Plan& /*plan*/, Bindings& bindings) const {
    for (const auto& binding : bindings) call.queue<typename Device::Queue>().Run(*binding);
  }

 private:
  Plan PrepareWithin(sdk::Preparing& preparing, Limits limits) const {
    Lowering lowering(preparing, limits, pieces_, preparing.device<Device>().checks());
    row_.lower(lowering, preparing.node());
    Plan plan;
    for (Dispatch& dispatch : lowering.Take()) {
      auto pipeline = preparing.device<Device>().Compile(preparing, dispatch);
      // A shader that needs many registers gets smaller groups, which only compiling it shows.
      if constexpr (requires { pipeline->max_group_size(); }) {
        if (const int64_t most = pipeline->max_group_size(); most < dispatch.variant.group_size) {
          if (most < 1 || most >= limits.max_group_size) {
            sdk::Decline("the driver runs " + dispatch.variant.Module() +
                         " in work-groups of at most " + std::to_string(most));
          }
          limits.max_group_size = most;
          return PrepareWithin(preparing, limits);
        }
      }
      plan.emplace_back(std::move(dispatch), std::move(pipeline));
    }
    return plan;
  }

  const OpRow& row_;
  std::vector<Piece> pieces_;
};

// The device class names the two private ops, in its plugin's domain: kProductOp and kChainOp.
template <typename Device>
void Register(sdk::Registry& registry) {
  registry.Device<Device>();
  for (const OpRow* row : AllOps())
    FinishClaim(*row, registry.Claim<Kernel<Device>>(row->op, row->dtypes, row));
  registry.PrivateOp<Kernel<Device>>(Device::kProductOp, &kFusedProduct);
  registry.PrivateOp<Kernel<Device>>(Device::kChainOp, &kFusedChain);
  registry.Rewrite([](sdk::Rewriter& rewriter) {
    FuseProducts(rewriter, Device::kProductOp);
    FuseChains(rewriter, Device::kChainOp);
  });
}

}  // namespace tenon::gpu

#endif  // TENON_PLUGINS_GPU_BACKEND_H_
