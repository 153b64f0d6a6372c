// A device that compiles whole subgraphs for fixed shapes. It claims ops but has no kernel for any
// of them: its rewrite fuses them into nodes of one private op, whose kernel is the compiler.
#include <cstdint>
#include <string>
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
    Executable executable(preparing, preparing.node().body());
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

constexpr const char* kDeviceName = "my_plugin with a subgraph compiler";
constexpr const char* kTarget = "my_plugin-v1";
// Raise it whenever the compiled code would change, or old compiled files will seem to fit.
constexpr const char* kVersion = "0.1.0";

// The chips that `tenon compile --target` can compile for, on a machine that has none.
void ListTargets(sdk::DeviceList& list) { list.Add({.name = kDeviceName, .target = kTarget}); }

// A compiled file comes from the workstation's build of this plugin, which is not the board's.
void AcceptsOrigin(const sdk::Context& /*context*/, const tn_origin& origin) {
  if (std::string(origin.target) != kTarget) sdk::Decline("it was made for another chip");
  if (std::string(origin.version) != kVersion)
    sdk::Decline(std::string("it was made by version ") + origin.version + " of the plugin");
}

void Register(sdk::Registry& registry) {
  registry.HostDevice(kDeviceName, kTarget);
  registry.Targets(ListTargets);
  registry.AcceptsOrigin(AcceptsOrigin);
  for (const Op& op : Ops()) registry.ClaimForRewrite(op.name, op.dtypes, op.accept);
  registry.PrivateOp<SubgraphKernel>(kSubgraphOp);
  registry.Rewrite(Rewrite);
}

}  // namespace
}  // namespace plugin

TENON_PLUGIN("my_plugin", "Your company", plugin::kVersion, TN_PLUGIN_REENTRANT, plugin::Register)
