// The tuned kernels, by family, and the private ops through which the rewrite reaches them.
//
// One kernel serves both an op as a model has it and the groups that the rewrite builds around that
// op. A group's first inputs are those of its principal node, and it may carry an activation
// (activation.h) and tensors in the channels-last layout (layout.h).

#ifndef TENON_PLUGINS_CPU_KERNELS_KERNELS_H_
#define TENON_PLUGINS_CPU_KERNELS_KERNELS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "plugins/cpu/compute/machine.h"
#include "tenon/sdk.hpp"

namespace tenon::cpu {

// One input, and an activation.
inline constexpr const char* kUnaryOp = "cpu.Activation";
inline constexpr const char* kBinaryOp = "cpu.Arithmetic";
// Any element-wise nodes, which the kernel reads from the body.
inline constexpr const char* kChainOp = "cpu.Elementwise";
inline constexpr const char* kBatchNormOp = "cpu.BatchNormalization";
inline constexpr const char* kConcatOp = "cpu.Concat";
inline constexpr const char* kSliceOp = "cpu.Slice";
inline constexpr const char* kSplitOp = "cpu.Split";
// The principal node is the Transpose between two Reshapes.
inline constexpr const char* kShuffleOp = "cpu.ChannelShuffle";
inline constexpr const char* kPoolOp = "cpu.Pool";
inline constexpr const char* kPadOp = "cpu.Pad";
inline constexpr const char* kResizeOp = "cpu.Resize";
inline constexpr const char* kSampleOp = "cpu.Sample";
inline constexpr const char* kTransposedConvOp = "cpu.ConvTranspose";
inline constexpr const char* kGroupNormOp = "cpu.GroupNormalization";
inline constexpr const char* kReduceOp = "cpu.Reduce";
// Inputs x, and scale and bias if there are any. Attributes `epsilon` and `centered`.
inline constexpr const char* kLayerNormOp = "cpu.LayerNormalization";
// Inputs q, k, v and perhaps a mask. Attributes `scale`, and the transpositions `q`, `k` and `v` of
// the inputs and `y`, which turns the output back into the product, and `clears_nans`.
inline constexpr const char* kAttentionOp = "cpu.Attention";

// Convolutions, and products with a constant matrix. Attributes `steps` and `epsilons`.
inline constexpr const char* kConvOp = "cpu.Conv";
inline constexpr const char* kLinearOp = "cpu.Linear";
// Their inputs after the principal node's.
inline constexpr size_t kAddendInput = 4;
inline constexpr size_t kScaleInput = 5;      // Of an integer product that is cast to f32.
inline constexpr size_t kFirstStepInput = 6;  // The constants of each step in turn.
// An affine map of each channel, which is folded into the weights and the bias.
enum class Step : uint8_t { kMul, kAdd, kBatchNorm };

// The attribute of a group that holds the op of its principal node.
inline constexpr const char* kPrincipal = "principal";
sdk::Node PrincipalOf(const sdk::Node& node);

void AddArithmeticKernels(sdk::Registry& registry);
void AddArrangingKernels(sdk::Registry& registry);
void AddAttentionKernels(sdk::Registry& registry);
void AddBlockKernels(sdk::Registry& registry);
void AddChainKernels(sdk::Registry& registry);
void AddFoldKernels(sdk::Registry& registry);
void AddFourierKernels(sdk::Registry& registry);
void AddGatherKernels(sdk::Registry& registry);
void AddLinearAttentionKernels(sdk::Registry& registry);
void AddMatMulKernels(sdk::Registry& registry);
void AddMovementKernels(sdk::Registry& registry);
void AddPoolingKernels(sdk::Registry& registry);
void AddProductKernels(sdk::Registry& registry);
void AddQuantizationKernels(sdk::Registry& registry);
void AddRecurrentKernels(sdk::Registry& registry);
void AddResizeKernels(sdk::Registry& registry);
void AddRotaryKernels(sdk::Registry& registry);
void AddSamplingKernels(sdk::Registry& registry);
void AddSelectionKernels(sdk::Registry& registry);
void AddSumKernels(sdk::Registry& registry);
void AddTransposedConvKernels(sdk::Registry& registry);

// Why a kernel does not take a node, or null if it does. Each also checks the dtypes, since the
// rewrite is offered the nodes of borrowed kernels too.
using Objection = const char* (*)(const sdk::Node&);
const char* ObjectToBatchNorm(const sdk::Node& node);
const char* ObjectToBinary(const sdk::Node& node);
const char* ObjectToGroupNorm(const sdk::Node& node);
const char* ObjectToPool(const sdk::Node& node);
const char* ObjectToProduct(const sdk::Node& node);
const char* ObjectToResize(const sdk::Node& node);
const char* ObjectToSampling(const sdk::Node& node);
const char* ObjectToTransposedConv(const sdk::Node& node);

// The routine for an op on two f32 tensors, if there is one.
std::optional<Binary> BinaryOf(std::string_view op);

// Of a node to which ObjectToProduct has no objection.
int64_t OutputChannels(const sdk::Node& node);

// Whether a Reduce node is known to reduce the axes from `first` on, and no others.
bool ReducesFrom(const sdk::Node& node, int first);

// Whether the integer product within a QLinearMatMul node would be taken.
bool HasTunedIntegerProduct(const sdk::Node& node);

template <Objection kObjection>
void AcceptUnless(const sdk::Node& node) {
  if (const char* reason = kObjection(node)) sdk::Decline(reason);
}

// Whether a constant factor may be applied at another point of a calculation than the graph has it.
// With a larger one the terms of a sum could overflow before they cancel, so that (x * w + b) *
// -3e38 is NaN where it should be 0. With a smaller one they could underflow.
bool IsModerateScale(double scale);

// y = x * scale + shift, for each channel.
struct Affine {
  explicit Affine(size_t channels) : scale(channels, 1), shift(channels, 0) {}
  // Follows the map with a step, whose constants start at input `first` of `node`.
  void Then(Step step, const sdk::Node& node, size_t first, float epsilon = 0);
  // Whether every scale and shift is moderate.
  bool IsModerate() const;

  std::vector<double> scale;
  std::vector<double> shift;
};

// What a product itself does to its sums: Gemm's alpha, and a bias if that is constant.
Affine AffineOf(const sdk::Node& product);

// The open device.
class Processor : public Machine {
 public:
  static void List(sdk::DeviceList& list);
  Processor(const sdk::Context& context, uint32_t index);
};

inline const Machine& MachineOf(const sdk::Context& context) { return context.device<Processor>(); }

inline Workers WorkersOf(const sdk::Context& context) {
  const Workers::Loop loop = [](void* pool, uint64_t count, Workers::Task task, void* user) {
    auto* raw = static_cast<tn_context*>(pool);
    raw->host->parallel_for(raw, count, task, user);
  };
  return {context.threads(), loop, context.raw()};
}

constexpr size_t Size(int64_t value) { return static_cast<size_t>(value); }
inline constexpr DTypeSet kF32Only = DTypes(TN_F32);

}  // namespace tenon::cpu

#endif  // TENON_PLUGINS_CPU_KERNELS_KERNELS_H_
