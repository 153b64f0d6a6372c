// All claims, kernels and fusions of a GPU plugin. The plugin supplies a dialect for the shaders
// (shaders/elements.inc) and a device class (../device.hpp) that also has:
//
//   const Limits& limits() const;
//   CheckTable& checks();
//   std::shared_ptr<const Pipeline> Compile(const Context&, const Dispatch&);
//   int64_t Pipeline::max_group_size() const;  // optional: where it may be below the device's
//   class Binding { Binding(Device&, const Pipeline&, const Dispatch&, const Buffers&); };
//   void Queue::Run(const Binding&);
//   tn_buffer Queue::Flag();  // See checks.hpp. The queue's waits must read it.
#ifndef TENON_SDK_INTERNAL_GPU_BACKEND_HPP_
#define TENON_SDK_INTERNAL_GPU_BACKEND_HPP_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tenon/sdk/internal/gpu/elementwise.hpp"
#include "tenon/sdk/internal/gpu/movement.hpp"
#include "tenon/sdk/internal/gpu/product.hpp"
#include "tenon/sdk/internal/gpu/reduction.hpp"
#include "tenon/sdk/registry.hpp"

namespace tenon::sdk::gpu {

inline constexpr OpRow kAnyMapRow = {"", 0, LowerMap, false, 0, AcceptMap};
inline constexpr OpRow kChainRow = {"", 0, LowerChain};
inline constexpr OpRow kFusedProductRow = {"", 0,       LowerProduct,   true,
                                           0,  nullptr, PackableMatrix, StorePanels};
inline constexpr std::array<std::span<const OpRow>, 3> kFamilies = {kMovementRows, kProductRows,
                                                                    kReductionRows};

// Of an op that is claimed.
inline const OpRow& RowOf(std::string_view op) {
  for (const std::span<const OpRow> family : kFamilies) {
    for (const OpRow& row : family) {
      if (row.op == op) return row;
    }
  }
  return kAnyMapRow;
}

inline void Accept(const Limits& limits, const Node& node) {
  const OpRow& row = RowOf(node.op());
  RequireDTypes(node, kMovable);
  if (row.computes) RequireArithmetic(limits, ArithmeticOf(node.input(0).dtype()));
  if (row.accept != nullptr) row.accept(limits, node);
  const Value stored = row.stored != nullptr ? row.stored(limits, node) : Value();
  for (const std::vector<Value>& values : {node.inputs(), node.outputs()}) {
    for (const Value& value : values) {
      if (value && value != stored) RequireBindable(limits, value);
    }
  }
}

inline Buffers Resolve(const Dispatch& dispatch, const Call& call) {
  Buffers buffers = {};
  for (int slot = 0; slot < kSlots; ++slot) {
    const Operand& operand = dispatch.operands[slot];
    tn_buffer& buffer = buffers[slot];
    switch (operand.source) {
      case Operand::Source::kNone: break;
      case Operand::Source::kInput: buffer = call.input(operand.index).buffer(); break;
      case Operand::Source::kOutput: buffer = call.output(operand.index).buffer(); break;
      case Operand::Source::kStored: buffer = operand.range; break;
      case Operand::Source::kScratch:
        buffer = call.scratch().buffer();
        buffer.bytes = operand.range.bytes;
        break;
    }
    if (buffer.bytes == 0) buffer = {};
  }
  return buffers;
}

template <typename Device>
class Kernel {
 public:
  using Plan = std::vector<std::pair<Dispatch, std::shared_ptr<const typename Device::Pipeline>>>;
  using Bindings = std::vector<std::unique_ptr<typename Device::Binding>>;

  static void Accept(const Node& node) {
    gpu::Accept(node.context().device<Device>().limits(), node);
  }

  explicit Kernel(Creating& creating) : row_(creating.user<OpRow>()) {
    const Limits& limits = creating.device<Device>().limits();
    const Node& node = creating.node();
    const Value stored = row_.stored != nullptr ? row_.stored(limits, node) : Value();
    if (stored) pieces_ = row_.store(creating, limits, stored);
    for (size_t i = 0; i < node.num_inputs(); ++i) {
      const bool decides_shape = i < 32 && (row_.unread >> i & 1) != 0;
      if (decides_shape || (stored && node.input(i) == stored)) creating.SkipInput(i);
    }
  }

  Plan Prepare(Preparing& preparing) const {
    return PrepareWithin(preparing, preparing.device<Device>().limits());
  }

  Bindings Bind(const Call& call, const Plan& plan) const {
    Bindings bindings;
    for (const auto& [dispatch, pipeline] : plan) {
      Buffers buffers = Resolve(dispatch, call);
      if (dispatch.check) buffers[kFlagSlot] = call.queue<typename Device::Queue>().Flag();
      bindings.push_back(std::make_unique<typename Device::Binding>(call.device<Device>(),
                                                                    *pipeline, dispatch, buffers));
    }
    return bindings;
  }

  void Launch(const Call& call, const Plan& /*plan*/, Bindings& bindings) const {
    for (const auto& binding : bindings) call.queue<typename Device::Queue>().Run(*binding);
  }

 private:
  Plan PrepareWithin(Preparing& preparing, Limits limits) const {
    Lowering lowering(preparing, limits, pieces_, preparing.device<Device>().checks());
    row_.lower(lowering, preparing.node());
    Plan plan;
    for (Dispatch& dispatch : lowering.Take()) {
      auto pipeline = preparing.device<Device>().Compile(preparing, dispatch);
      // A shader that needs many registers gets smaller groups, which only compiling it shows.
      if constexpr (requires { pipeline->max_group_size(); }) {
        if (const int64_t most = pipeline->max_group_size(); most < dispatch.variant.group_size) {
          if (most < 1 || most >= limits.max_group_size) {
            Decline("the driver runs " + dispatch.variant.Module() + " in work-groups of at most " +
                    std::to_string(most));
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
void Register(Registry& registry) {
  registry.Device<Device>();
  for (const MapRow& row : kMapRows)
    registry.Claim<Kernel<Device>>(row.op, row.dtypes, &kAnyMapRow);
  for (const std::span<const OpRow> family : kFamilies) {
    for (const OpRow& row : family) registry.Claim<Kernel<Device>>(row.op, row.dtypes, &row);
  }
  registry.PrivateOp<Kernel<Device>>(Device::kProductOp, &kFusedProductRow);
  registry.PrivateOp<Kernel<Device>>(Device::kChainOp, &kChainRow);
  registry.Rewrite([](Rewriter& rewriter) {
    FuseProducts(rewriter, Device::kProductOp);
    FuseChains(rewriter, Device::kChainOp);
  });
}

}  // namespace tenon::sdk::gpu

#endif  // TENON_SDK_INTERNAL_GPU_BACKEND_HPP_
