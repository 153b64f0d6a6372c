// An integer-only device that works in host memory. It claims no floats, so Tenon gives it only
// nodes whose every operand and result has 8 bits.
#include <string>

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

constexpr const char* kDeviceName = "my_plugin, a simulated integer chip";
constexpr const char* kTarget = "my_plugin-v1";
// Raise it whenever the stored weights would change, or old compiled files will seem to fit.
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
                                    .version = plugin::kVersion,
                                    .init = tenon::sdk::Registry::Init<plugin::Register>};
  return &kPlugin;
}
