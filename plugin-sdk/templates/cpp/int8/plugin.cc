// An integer-only device that works in host memory. It claims no floats, so Tenon gives it only
// nodes whose every operand and result has 8 bits.
#include "ops.h"
#include "tenon/sdk.hpp"

namespace plugin {
namespace {

// Serves every op. Each phase is called only when what it depends on has changed.
class Kernel {
 public:
  explicit Kernel(sdk::Creating& creating) : op_(creating.user<Op>()) {}

  // When the node's shapes are new.
  Routine Prepare(sdk::Preparing& preparing) const {
    Routine routine = op_.prepare(preparing.node());
    preparing.SetScratch(routine.scratch_bytes);
    return routine;
  }

  // In every run.
  void Launch(const sdk::Call& call, const Routine& routine) const { routine.run(call); }

 private:
  const Op& op_;
};

void Register(sdk::Registry& registry) {
  registry.HostDevice("my_plugin, a simulated integer chip");
  for (const Op& op : Ops()) {
    // The weights may have these dtypes too, unless the claim's `weight_dtypes` is set.
    tn_claim& claim = registry.Claim<Kernel>(op.name, tenon::DTypes(TN_U8, TN_I8), &op, op.accept);
    claim.flags = op.flags;
  }
}

}  // namespace
}  // namespace plugin

// The library's one export. Quantised nodes came with version 1.1 of the ABI.
extern "C" const tn_plugin* tn_plugin_entry() {
  static const tn_plugin kPlugin = {.size = sizeof(tn_plugin),
                                    .abi_version = TN_ABI_VERSION,
                                    .min_abi_version = TN_MAKE_ABI_VERSION(1, 1),
                                    .flags = TN_PLUGIN_REENTRANT,
                                    .name = "my_plugin",
                                    .vendor = "Your company",
                                    .version = "0.1.0",
                                    .init = tenon::sdk::Registry::Init<plugin::Register>};
  return &kPlugin;
}
