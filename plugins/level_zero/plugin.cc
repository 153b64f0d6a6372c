// The plugin for Intel NPUs. It fuses all that it can, and has the driver compile each group for
// each set of shapes.

#include <string>
#include <vector>

#include "compiled_graph.h"
#include "device.h"
#include "lowering.h"
#include "tenon/sdk/registry.hpp"

namespace tenon::level_zero {
namespace {

constexpr char kGroupOp[] = "level_zero.Graph";

class GroupKernel {
 public:
  static constexpr uint32_t kFlags = TN_KERNEL_EXPENSIVE_PREPARE;

  struct Plan {
    CompiledGraph graph;
    std::vector<size_t> inputs;
    std::vector<size_t> outputs;
  };
  using Binding = Owned<ze_command_list_handle_t>;

  explicit GroupKernel(sdk::Creating& creating) {
    for (size_t i = 0; i < creating.node().num_inputs(); ++i) {
      if (IsBakedIn(creating.input(i))) creating.SkipInput(i);
    }
  }

  Plan Prepare(sdk::Preparing& preparing) const {
    LoweredGroup group = Lower(preparing.node());
    const uint32_t count = preparing.node().body().raw()->num_nodes;
    const std::string what = std::to_string(count) + (count == 1 ? " node" : " nodes");
    return {CompiledGraph(preparing, group.network, what + " for the NPU"), std::move(group.inputs),
            std::move(group.outputs)};
  }

  Binding Bind(const sdk::Call& call, const Plan& plan) const {
    std::vector<void*> memory;
    for (const size_t i : plan.inputs) memory.push_back(Device::Address(call.input(i).buffer()));
    for (const size_t i : plan.outputs) memory.push_back(Device::Address(call.output(i).buffer()));
    return plan.graph.Record(memory);
  }

  void Launch(const sdk::Call& call, const Plan& /*plan*/, Binding& list) const {
    call.queue<Device::Queue>().Submit(list.get());
  }
};

std::string NoSuchDType(const sdk::Value& value) {
  return '"' + std::string(value.name()) + "\" is " + std::string(DTypeName(value.dtype())) +
         ", which the NPU does not have";
}

bool IsStored(const sdk::Value& value) {
  return value.kind() == TN_KIND_TENSOR && Contains(kStored, value.dtype());
}

void Accept(const sdk::Node& node) {
  const Rule& rule = FindRule(node.op());
  if (!IsStored(node.output())) sdk::Decline(NoSuchDType(node.output()));
  if (rule.accept != nullptr) rule.accept(node);
  const sdk::Context context = node.context();
  for (const std::string_view type : rule.LayerTypes()) {
    if (!context.device<Device>().Compiles(context, type)) {
      sdk::Decline("the NPU's compiler has no " + std::string(type) + " layer");
    }
  }
}

void Rewrite(sdk::Rewriter& rewriter) {
  // Within a graph, even a Reshape would narrow i64.
  for (const sdk::Node& node : rewriter.nodes()) {
    if (!IsStored(node.output())) rewriter.HandBack(node, NoSuchDType(node.output()));
  }
  rewriter.FuseLargestGroups(kGroupOp);
}

void Register(sdk::Registry& registry) {
  registry.Device<Device>();
  for (const Rule* rule : AllRules()) registry.ClaimForRewrite(rule->op, rule->dtypes, Accept);
  registry.PrivateOp<GroupKernel>(kGroupOp);
  registry.Rewrite(Rewrite);
}

}  // namespace
}  // namespace tenon::level_zero

TENON_PLUGIN("level_zero", "Tenon", TENON_VERSION, TN_PLUGIN_REENTRANT, tenon::level_zero::Register)
