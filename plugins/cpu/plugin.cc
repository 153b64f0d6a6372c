// The `cpu` plugin: tuned kernels first, and the reference's for all that they leave.

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "plugins/cpu/kernels/kernels.h"
#include "plugins/cpu/kernels/quantized.h"
#include "plugins/cpu/rewrite/rewrite.h"
#include "plugins/reference/kernels.h"

namespace tenon::cpu {
namespace {

// Leaves to the host's decomposition the ops whose parts all have tuned kernels.
void AcceptBorrowed(const sdk::Node& node) {
  static constexpr std::array<std::string_view, 6> kFloatOps = {
      "Attention",          "ConvTranspose",         "Einsum",
      "GroupNormalization", "InstanceNormalization", "RotaryEmbedding"};
  const std::vector<sdk::Value> inputs = node.inputs();
  const bool tuned = node.op() == "QLinearConv" ? HasTunedIntegerProduct(node)
                                                : std::ranges::count(kFloatOps, node.op()) > 0 &&
                                                      inputs[0].dtype() == TN_F32;
  const auto ranked = [](const sdk::Value& x) { return !x || (x.rank() >= 0 && x.count() != 0); };
  if (tuned && std::ranges::all_of(inputs, ranked)) sdk::Decline("its parts are faster");
}

void Register(sdk::Registry& registry) {
  registry.Device<Processor>();
  // Before the kernel that multiplies any two matrices, which would take constant ones too.
  AddProductKernels(registry);
  AddMatMulKernels(registry);
  AddElementwiseKernels(registry);
  AddMovementKernels(registry);
  AddPoolingKernels(registry);
  AddQuantizationKernels(registry);
  AddQuantizedElementwiseKernels(registry);
  AddQuantizedPoolingKernels(registry);
  AddQuantizedProductKernels(registry);
  AddReductionKernels(registry);
  reference::AddKernels(registry, TN_CLAIM_BORROWED, AcceptBorrowed);
  registry.Rewrite(Rewrite);
}

}  // namespace
}  // namespace tenon::cpu

TENON_PLUGIN("cpu", "Tenon", TENON_VERSION, TN_PLUGIN_REENTRANT, tenon::cpu::Register)
