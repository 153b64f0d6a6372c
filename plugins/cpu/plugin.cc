// The `cpu` plugin: tuned kernels first, and the reference's for all that they leave.

#include "plugins/cpu/kernels/kernels.h"
#include "plugins/cpu/rewrite/rewrite.h"
#include "plugins/reference/kernels.h"

namespace tenon::cpu {
namespace {

void Register(sdk::Registry& registry) {
  registry.Device<Processor>();
  // Before the kernel that multiplies any two matrices, which would take constant ones too.
  AddProductKernels(registry);
  AddMatMulKernels(registry);
  AddElementwiseKernels(registry);
  AddMovementKernels(registry);
  AddPoolingKernels(registry);
  AddQuantizationKernels(registry);
  AddReductionKernels(registry);
  reference::AddKernels(registry, TN_CLAIM_BORROWED);
  registry.Rewrite(Rewrite);
}

}  // namespace
}  // namespace tenon::cpu

TENON_PLUGIN("cpu", "Tenon", TENON_VERSION, TN_PLUGIN_REENTRANT, tenon::cpu::Register)
