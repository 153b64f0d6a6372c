// The kernels of each family of ops, as rows of a table.
#ifndef TENON_PLUGINS_REFERENCE_FAMILIES_H_
#define TENON_PLUGINS_REFERENCE_FAMILIES_H_

#include <span>

#include "tenon/dtype.hpp"
#include "tenon/sdk/kernel.hpp"

namespace tenon::reference {

struct Kernel {
  const char* op;
  DTypeSet dtypes;  // The host refuses those among them that ONNX does not allow.
  sdk::KernelFunction run;
  uint32_t version = 1;  // Of the op: always the newest.
};
using Family = std::span<const Kernel>;

Family AttentionKernels();
Family CastKernels();
Family ContainerKernels();
Family ConvolutionKernels();
Family ElementwiseKernels();
Family GatherKernels();
Family GeneratorKernels();
Family GgufKernels();
Family LinearAttentionKernels();
Family MatrixKernels();
Family MovementKernels();
Family NormalizationKernels();
Family PackingKernels();
Family PoolingKernels();
Family QuantizationKernels();
Family RecurrentKernels();
Family ReductionKernels();
Family ResizeKernels();
Family SamplingKernels();
Family SelectionKernels();
Family SignalKernels();
Family TextKernels();

}  // namespace tenon::reference

#endif  // TENON_PLUGINS_REFERENCE_FAMILIES_H_
