#include "plugins/reference/kernels.h"

#include "plugins/reference/families.h"
#include "plugins/reference/values.h"
#include "tenon/sdk/registry.hpp"

namespace tenon::reference {
namespace {

void ClearPaddingBits(Arg output) {
  if (!output || output.kind() != TN_KIND_TENSOR || output.data() == nullptr) return;
  const int64_t bits = output.count() * DTypeBits(output.dtype());
  if (bits % 8 != 0) output.data<uint8_t>()[bits / 8] &= (1U << bits % 8) - 1;
}

// On `reference` itself the budget leaves temporaries out, so that a report's estimate is enough.
template <bool kIsBorrowed>
class TableKernel {
 public:
  explicit TableKernel(sdk::Creating& creating)
      : run_(creating.user<Kernel>().run), attributes_(creating.attributes()) {}

  void Launch(const Call& call) const {
    const Ledger ledger(kIsBorrowed ? &call : nullptr);
    run_(Call(call.raw(), call.raw_call(), attributes_.view()));
    for (size_t i = 0; i < call.num_outputs(); ++i) ClearPaddingBits(call.output(i));
  }

 private:
  sdk::KernelFunction run_;
  Attributes attributes_;
};

}  // namespace

void AddKernels(sdk::Registry& registry, uint32_t claim_flags) {
  for (const Family family :
       {AttentionKernels(),       CastKernels(),    ContainerKernels(),    ConvolutionKernels(),
        ElementwiseKernels(),     GatherKernels(),  GeneratorKernels(),    GgufKernels(),
        LinearAttentionKernels(), MatrixKernels(),  MovementKernels(),     NormalizationKernels(),
        PackingKernels(),         PoolingKernels(), QuantizationKernels(), RecurrentKernels(),
        ReductionKernels(),       ResizeKernels(),  SamplingKernels(),     SelectionKernels(),
        SignalKernels(),          TextKernels()}) {
    for (const Kernel& kernel : family) {
      tn_claim& claim = (claim_flags & TN_CLAIM_BORROWED) != 0
                            ? registry.Claim<TableKernel<true>>(kernel.op, kernel.dtypes, &kernel)
                            : registry.Claim<TableKernel<false>>(kernel.op, kernel.dtypes, &kernel);
      claim.flags = claim_flags;
      claim.version = kernel.version;
    }
  }
}

}  // namespace tenon::reference
