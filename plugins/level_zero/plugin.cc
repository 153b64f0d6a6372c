// The plugin for Intel NPUs. It fuses all that it can, and has the driver compile each group for
// each set of shapes.

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "compiled_graph.h"
#include "device.h"
#include "lowering.h"
#include "quantized.h"
#include "range/formulas.h"
#include "range/hand_back.h"
#include "refusal.h"
#include "tenon/sdk/registry.hpp"

namespace tenon::level_zero {
namespace {

constexpr char kGroupOp[] = "level_zero.Graph";

// The scratch memory that holds indices which a graph computes. Each tensor stays aligned.
uint64_t ScratchBytes(const IndexCheck& indices) {
  constexpr uint64_t kPage = 4096;
  return (ByteSize(indices.dtype, indices.count) + kPage - 1) / kPage * kPage;
}

class GroupKernel {
 public:
  static constexpr uint32_t kFlags = TN_KERNEL_EXPENSIVE_PREPARE;

  struct Plan {
    CompiledGraph graph;
    GroupArguments arguments;
  };

  explicit GroupKernel(sdk::Creating& creating) {
    for (size_t i = 0; i < creating.node().num_inputs(); ++i) {
      if (IsBakedIn(creating.input(i))) creating.SkipInput(i);
    }
  }

  Plan Prepare(sdk::Preparing& preparing) const {
    CheckPlanTimeValues(preparing.node().body());
    LoweredGroup group = Lower(preparing.node(), preparing.node().body().nodes());
    uint64_t scratch = 0;
    for (const IndexCheck& check : group.arguments.computed_indices) scratch += ScratchBytes(check);
    preparing.SetScratch(scratch);
    const uint32_t count = preparing.node().body().raw()->num_nodes;
    const std::string what = std::to_string(count) + (count == 1 ? " node" : " nodes");
    try {
      return {CompiledGraph(preparing, group.network, what + " for the NPU"),
              std::move(group.arguments)};
    } catch (const Refusal& refusal) {
      DeclineRefusedNodes(preparing.node(), refusal.what());
    }
  }

  Submission Bind(const sdk::Call& call, const Plan& plan) const {
    std::vector<void*> memory;
    for (const size_t i : plan.arguments.inputs) {
      memory.push_back(Device::Address(call.input(i).buffer()));
    }
    for (const size_t i : plan.arguments.outputs) {
      memory.push_back(Device::Address(call.output(i).buffer()));
    }
    std::vector<IndexCheck> before;
    for (const auto& [input, check] : plan.arguments.given_indices) {
      before.emplace_back(check).data = Device::Address(call.input(input).buffer());
    }
    std::vector<IndexCheck> after = plan.arguments.computed_indices;
    uint64_t offset = 0;
    for (IndexCheck& check : after) {
      check.data = memory.emplace_back(Device::Address(call.scratch().buffer()) + offset);
      offset += ScratchBytes(check);
    }
    return {plan.graph.Record(memory), std::move(before), std::move(after)};
  }

  void Launch(const sdk::Call& call, const Plan& /*plan*/, Submission& submission) const {
    call.queue<Device::Queue>().Submit(submission);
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
  const Rule& rule = FindRule(node);
  if (!IsStored(node.output())) sdk::Decline(NoSuchDType(node.output()));
  // These become constants. The op's decomposition may still do without, or else is declined too.
  for (const std::string_view name : {"alpha", "beta", "gamma"}) {
    const float value = node.attributes().Float(name, 0);
    if (node.op() != "LRN" && (OverflowsHalf(value) || UnderflowsHalf(value))) {
      sdk::Decline("its " + std::string(name) + " is outside half precision's range");
    }
  }
  if (rule.accept != nullptr) rule.accept(node);
  std::string_view missing = MissingLayer(node.context(), rule.layers);
  if (node.is_quantized()) {
    AcceptQuantized(node);
    if (missing.empty()) missing = MissingLayer(node.context(), TENON_QUANTIZED_LAYERS);
  }
  if (!missing.empty())
    sdk::Decline("the NPU's compiler has no " + std::string(missing) + " layer");
}

void Rewrite(sdk::Rewriter& offered) {
  // Groups are cut from a rewriter's order of nodes, so this one is given ours.
  std::vector<const tn_node*> order;
  for (const sdk::Node& node : KeepFormulasTogether(offered.nodes())) order.push_back(node.raw());
  tn_subgraph reordered{};
  const uint32_t size = std::min<uint32_t>(offered.graph().raw()->size, sizeof reordered);
  std::memcpy(&reordered, offered.graph().raw(), size);
  reordered.size = size;
  reordered.nodes = order.data();
  sdk::Rewriter rewriter(offered.raw(), &reordered);
  // Within a graph, even a Reshape would narrow i64.
  for (const sdk::Node& node : rewriter.nodes()) {
    if (!IsStored(node.output())) rewriter.HandBack(node, NoSuchDType(node.output()));
  }
  HandBackWhatHalfCannotHold(rewriter);
  rewriter.FuseLargestGroups(kGroupOp);
}

void Register(sdk::Registry& registry) {
  registry.Device<Device>();
  for (const Rule* rule : AllRules())
    registry.ClaimForRewrite(rule->op, rule->dtypes, Accept).version = rule->version;
  for (const char* op : QuantizedOps()) {
    tn_claim& claim = registry.ClaimForRewrite(op, DTypes(TN_U8, TN_I8, TN_F32), Accept);
    claim.flags = TN_CLAIM_PER_CHANNEL | TN_CLAIM_PER_BLOCK;
    claim.weight_dtypes = DTypes(TN_U8, TN_I8, TN_U4, TN_I4);
  }
  registry.PrivateOp<GroupKernel>(kGroupOp);
  registry.Rewrite(Rewrite);
}

}  // namespace
}  // namespace tenon::level_zero

TENON_PLUGIN("level_zero", "Tenon", TENON_VERSION, TN_PLUGIN_REENTRANT, tenon::level_zero::Register)
