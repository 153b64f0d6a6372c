// A device that compiles whole subgraphs for fixed shapes. It claims ops but has no kernel for any
// of them: its rewrite fuses them into nodes of one private op, whose kernel is the compiler.
#include <cstdint>
#include <vector>

#include "compiler.h"
#include "ops.h"
#include "tenon/sdk.hpp"

namespace plugin {
namespace {

constexpr const char* kSubgraphOp = "my_plugin.Subgraph";

class SubgraphKernel {
 public:
  static constexpr uint32_t kFlags = TN_KERNEL_EXPENSIVE_PREPARE;

  // When the shapes are new. Every shape in the body is known by now.
  Executable Prepare(sdk::Preparing& preparing) const {
    const sdk::TraceSpan span(preparing, "compile a subgraph");
    preparing.Progress("compiling", 0);  // This lets the application cancel.
    Executable executable(preparing.node().body());
    preparing.SetScratch(executable.scratch_bytes());
    return executable;
  }

  // When the tensors or the scratch have moved.
  std::vector<Operands> Bind(const sdk::Call& call, const Executable& executable) const {
    return executable.Link(call);
  }

  // In every run.
  void Launch(const sdk::Call& /*call*/, const Executable& executable,
              std::vector<Operands>& linked) const {
    executable.Run(linked);
  }
};

// Sees the nodes that the claims accepted. To leave one out after all, call HandBack first.
void Rewrite(sdk::Rewriter& rewriter) { rewriter.FuseLargestGroups(kSubgraphOp); }

void Register(sdk::Registry& registry) {
  registry.HostDevice("my_plugin with a subgraph compiler");
  for (const Op& op : Ops()) registry.ClaimForRewrite(op.name, op.dtypes, op.accept);
  registry.PrivateOp<SubgraphKernel>(kSubgraphOp);
  registry.Rewrite(Rewrite);
}

}  // namespace
}  // namespace plugin

TENON_PLUGIN("my_plugin", "Your company", "0.1.0", TN_PLUGIN_REENTRANT, plugin::Register)
