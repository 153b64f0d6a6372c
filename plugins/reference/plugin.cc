#include "plugins/reference/kernels.h"
#include "tenon/sdk/registry.hpp"

namespace {

void Register(tenon::sdk::Registry& registry) {
  registry.HostDevice("Reference (plain loops in double precision)");
  tenon::reference::AddKernels(registry, 0);
}

}  // namespace

TENON_PLUGIN("reference", "Tenon", TENON_REFERENCE_VERSION, TN_PLUGIN_REENTRANT, Register)
