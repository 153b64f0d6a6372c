// The `cpu` plugin: tuned kernels first, and the reference's for all that they leave.

#include "plugins/cpu/kernels/kernels.h"
#include "plugins/cpu/kernels/quantized/quantized.h"
#include "plugins/cpu/rewrite/rewrite.h"
#include "plugins/reference/kernels.h"

namespace tenon::cpu {
namespace {

void Register(sdk::Registry& registry) {
  registry.Device<Processor>();
  // The first claim that takes a node gets it. So constant matrices come before any matrices, and
  // kernels for f32 before those for any dtype.
  AddProductKernels(registry);
  AddMatMulKernels(registry);
  AddArithmeticKernels(registry);
  AddSumKernels(registry);
  AddChainKernels(registry);
  AddFoldKernels(registry);

  AddArrangingKernels(registry);
  AddAttentionKernels(registry);
  AddBlockKernels(registry);
  AddFourierKernels(registry);
  AddGatherKernels(registry);
  AddLinearAttentionKernels(registry);
  AddMovementKernels(registry);
  AddPoolingKernels(registry);
  AddRecurrentKernels(registry);
  AddResizeKernels(registry);
  AddRotaryKernels(registry);
  AddSamplingKernels(registry);
  AddSelectionKernels(registry);
  AddTransposedConvKernels(registry);

  AddQuantizationKernels(registry);
  AddQuantizedElementwiseKernels(registry);
  AddQuantizedPoolingKernels(registry);
  AddQuantizedProductKernels(registry);
  AddWeightOnlyKernels(registry);
  reference::AddKernels(registry, TN_CLAIM_BORROWED);
  registry.Rewrite(Rewrite);
}

}  // namespace
}  // namespace tenon::cpu

TENON_PLUGIN("cpu", "Tenon", TENON_VERSION, TN_PLUGIN_REENTRANT, tenon::cpu::Register)
