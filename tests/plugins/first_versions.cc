// A device that claims only version 1 of the ops that ONNX has since corrected, as a plugin that
// was built for Tenon 1.0 does. It shows which nodes the host still gives to such a claim.
#include "plugins/reference/families.h"
#include "tenon/sdk.hpp"

namespace {

namespace reference = tenon::reference;

void Register(tenon::sdk::Registry& registry) {
  registry.HostDevice("Only first versions");
  for (const reference::Family family :
       {reference::AttentionKernels(), reference::PoolingKernels(), reference::ResizeKernels()}) {
    for (const reference::Kernel& kernel : family) {
      if (kernel.version > 1) registry.Claim(kernel.op, kernel.dtypes, kernel.run);
    }
  }
}

}  // namespace

TENON_PLUGIN("first_versions", "Tenon", "1", TN_PLUGIN_REENTRANT, Register)
