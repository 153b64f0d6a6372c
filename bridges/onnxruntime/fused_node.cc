#include "bridges/onnxruntime/fused_node.h"

#include <cstring>
#include <map>
#include <string>
#include <utility>

#include "bridges/onnxruntime/onnx_writer.h"

namespace tenon::bridge {

FusedNode::FusedNode(const OrtNode* node, Program program)
    : OrtNodeComputeInfo{}, program_(std::move(program)) {
  ort_version_supported = kApiVersion;
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* context) {
    return Guard([&] { static_cast<FusedNode*>(self)->Run(context); });
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};

  std::map<std::string, size_t> places;
  const auto inputs = InputsOf(node);
  for (size_t i = 0; i < inputs.size(); ++i) places[NameOf(inputs[i])] = i;
  for (uint32_t i = 0; i < program_.num_inputs(); ++i) {
    const std::string name = program_.input_name(i);
    if (!places.contains(name)) {
      throw Error(TN_INTERNAL, "ONNX Runtime does not pass \"" + name + "\" to Tenon's node");
    }
    inputs_.push_back(places[name]);
  }
  for (const auto* output : OutputsOf(node))
    outputs_.push_back(program_.FindOutput(NameOf(output)));
}

Executor FusedNode::Borrow() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) return Executor(program_);
  Executor executor = std::move(idle_.back());
  idle_.pop_back();
  return executor;
}

void FusedNode::Run(OrtKernelContext* context) {
  Executor executor = Borrow();
  // These bindings outlast the memory, but every run replaces them all before it starts.
  for (uint32_t i = 0; i < inputs_.size(); ++i) {
    const TensorView input =
        ViewOf(Get<const OrtValue*>(Api().KernelContext_GetInput, context, inputs_[i]));
    executor.BindInput(i, Tensor::Wrap(input.dtype, input.dims, const_cast<void*>(input.data)));
  }
  executor.Run();
  // ONNX Runtime gives an output's memory only for its shape, which may depend on data.
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Tensor result = executor.Output(outputs_[i]);
    const Tensor::Dims dims = result.dims();
    auto* output =
        Get<OrtValue*>(Api().KernelContext_GetOutput, context, i, dims.data(), dims.size());
    if (output == nullptr || result.bytes() == 0) continue;
    if (ViewOf(output).dtype != result.dtype()) {
      throw Error(TN_INTERNAL, "Tenon and ONNX Runtime differ on the element type of \"" +
                                   std::string(program_.output_name(outputs_[i])) + '"');
    }
    std::memcpy(Get<void*>(Api().GetTensorMutableData, output), result.data(), result.bytes());
  }
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(executor));
}

}  // namespace tenon::bridge
