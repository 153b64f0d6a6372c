#include "plugins/cpu/compute/pooling.h"

#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

class PoolKernel {
 public:
  struct Plan {
    Pooling pooling;
    Window window;
    size_t channels;
    ImageAdapter images;
  };

  static Plan Prepare(sdk::Preparing& preparing) {
    const sdk::Node node = PrincipalOf(preparing.node());
    Pooling pooling = node.op() == "AveragePool" ? Pooling::kAverage : Pooling::kMax;
    if (node.attributes().Int("count_include_pad") != 0) pooling = Pooling::kAverageWithPadding;
    ScratchPlan scratch;
    Plan plan{pooling, WindowOf(node), Size(node.input(0).dim(1)), {preparing.node(), scratch}};
    preparing.SetScratch(scratch.bytes());
    StateOutputBytes(preparing);
    return plan;
  }

  static void Launch(const sdk::Call& call, const Plan& plan) {
    Pool(MachineOf(call), WorkersOf(call), plan.pooling, plan.window, plan.channels,
         static_cast<const float*>(plan.images.Input(call)), plan.images.Output(call));
    plan.images.Finish(call);
  }
};

}  // namespace

const char* ObjectToPool(const sdk::Node& node) {
  const size_t axes = node.attributes().Ints("kernel_shape").size();
  const bool tuned = (node.op() == "MaxPool" || node.op() == "AveragePool") &&
                     node.input(0).dtype() == TN_F32 && (axes == 1 || axes == 2) && !node.output(1);
  return tuned ? nullptr : "it pools over more than two axes, or gives indices";
}

void AddPoolingKernels(sdk::Registry& registry) {
  for (const char* op : {"MaxPool", "AveragePool"}) {
    registry.Claim<PoolKernel>(op, kF32Only, nullptr, AcceptUnless<ObjectToPool>);
  }
  registry.PrivateOp<PoolKernel>(kPoolOp);
}

}  // namespace tenon::cpu
