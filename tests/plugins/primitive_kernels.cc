#include "tests/plugins/primitive_kernels.h"

#include <array>
#include <string_view>

#include "plugins/reference/families.h"

namespace tenon::testing {
namespace {

const reference::Kernel& KernelOf(std::string_view op) {
  for (const reference::Family family :
       {reference::CastKernels(), reference::ConvolutionKernels(), reference::ElementwiseKernels(),
        reference::GatherKernels(), reference::MatrixKernels(), reference::MovementKernels(),
        reference::PoolingKernels(), reference::ReductionKernels()}) {
    for (const reference::Kernel& kernel : family) {
      if (kernel.op == op) return kernel;
    }
  }
  throw sdk::Error(TN_INTERNAL, "there is no reference kernel for " + std::string(op));
}

}  // namespace

std::span<const char* const> PrimitiveOps() {
  static constexpr std::array kOps = {"Add",
                                      "Sub",
                                      "Mul",
                                      "Div",
                                      "Pow",
                                      "Mod",
                                      "BitwiseAnd",
                                      "Equal",
                                      "Less",
                                      "Where",
                                      "Cast",
                                      "Exp",
                                      "Log",
                                      "Sqrt",
                                      "Erf",
                                      "Tanh",
                                      "Sin",
                                      "Cos",
                                      "Floor",
                                      "MatMul",
                                      "Conv",
                                      "MaxPool",
                                      "ReduceSum",
                                      "ReduceMax",
                                      "CumSum",
                                      "Transpose",
                                      "Concat",
                                      "Slice",
                                      "Expand",
                                      "Gather",
                                      "ScatterElements"};
  return kOps;
}

void ClaimPrimitives(sdk::Registry& registry) {
  for (const char* op : PrimitiveOps()) registry.Claim(op, KernelOf(op).dtypes, KernelOf(op).run);
}

HostKernel::HostKernel(const sdk::Node& node)
    : host_(node.context().host()), run_(KernelOf(node.op()).run), attributes_(node.attributes()) {
  host_.parallel_for = [](tn_context*, uint64_t count, tn_task task, void* user) {
    for (uint64_t i = 0; i < count; ++i) task(user, i, 0);
  };
  host_.progress = [](tn_context*, const char*, double) -> tn_status* { return nullptr; };
}

void HostKernel::Run(const std::vector<Operand>& inputs,
                     const std::vector<Operand>& outputs) const {
  std::vector<tn_arg> args;
  std::vector<const tn_arg*> pointers;
  args.reserve(inputs.size() + outputs.size());
  for (const std::vector<Operand>* operands : {&inputs, &outputs}) {
    for (const Operand& operand : *operands) {
      args.push_back({sizeof(tn_arg),
                      TN_KIND_TENSOR,
                      operand.dtype,
                      static_cast<int32_t>(operand.dims.size()),
                      operand.dims.data(),
                      operand.data,
                      {nullptr, 0, ByteSize(operand.dtype, ElementCount(operand.dims))}});
      pointers.push_back(operand.dtype != 0 ? &args.back() : nullptr);
    }
  }
  const tn_arg no_scratch{sizeof(tn_arg)};
  const tn_call call{.size = sizeof call,
                     .inputs = pointers.data(),
                     .outputs = pointers.data() + inputs.size(),
                     .scratch = &no_scratch,
                     .num_inputs = static_cast<uint32_t>(inputs.size()),
                     .num_outputs = static_cast<uint32_t>(outputs.size())};
  tn_context context{sizeof context, 1, &host_};
  run_(sdk::Call(&context, &call, attributes_.view()));
}

}  // namespace tenon::testing
