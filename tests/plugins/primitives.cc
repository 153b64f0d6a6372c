// A device with the primitive kernels and no others: all the rest must come by decomposition.
#include "tests/plugins/primitive_kernels.h"

namespace {

void Register(tenon::sdk::Registry& registry) {
  registry.HostDevice("Only the primitive ops");
  tenon::testing::ClaimPrimitives(registry);
}

}  // namespace

TENON_PLUGIN("primitives", "Tenon", "1", TN_PLUGIN_REENTRANT, Register)
