// Pooling of quantised images, and their means over all pixels.

#include "plugins/cpu/integer/pooling.h"

#include "plugins/cpu/kernels/layout.h"
#include "plugins/cpu/kernels/quantized/quantized.h"

namespace tenon::cpu {
namespace {

class BytePoolKernel {
 public:
  struct Plan {
    BytePool pool;
    ImageAdapter images;
  };

  static Plan Prepare(sdk::Preparing& preparing) {
    const sdk::Node node = PrincipalOf(preparing.node());
    const sdk::Value x = node.input(0);
    BytePool pool{.channels = Size(x.dim(1)), .input = {.is_signed = x.dtype() == TN_I8}};
    if (node.attributes().Has("kernel_shape")) {
      pool.window = WindowOf(node);
    } else {
      pool.window.batch = Size(x.dim(0));
      pool.window.width.input = pool.window.width.kernel = Size(ElementCount(x.dims().subspan(2)));
    }
    if (node.is_quantized()) {
      const size_t taps = pool.window.height.kernel * pool.window.width.kernel;
      if (taps == 0 || taps > kMostAveragedBytes) sdk::Decline("its window is empty or too large");
      pool.pooling = node.attributes().Int("count_include_pad") != 0 ? Pooling::kAverageWithPadding
                                                                     : Pooling::kAverage;
      pool.input = InputFormat(node);
      pool.output = OutputFormat(node);
      pool.factor =
          ToFactor(double{node.input_quantization(0).scale()} / node.output_quantization().scale());
    }
    ScratchPlan scratch;
    Plan plan{pool, {preparing.node(), scratch}};
    preparing.SetScratch(scratch.bytes());
    StateOutputBytes(preparing);
    return plan;
  }

  static void Launch(const sdk::Call& call, const Plan& plan) {
    plan.pool.Run(MachineOf(call), WorkersOf(call),
                  static_cast<const uint8_t*>(plan.images.Input(call)),
                  plan.images.Output<uint8_t>(call));
    plan.images.Finish(call);
  }
};

}  // namespace

const char* ObjectToBytePool(const sdk::Node& node) {
  const std::string_view op = RealOp(node);
  if (!node.input(0) || !Contains(kBytes, node.input(0).dtype())) return "its input is not bytes";
  if (node.is_quantized() && (op == "GlobalAveragePool" || op == "ReduceMean")) {
    const bool of_pixels =
        node.input(0).rank() >= 3 && (op != "ReduceMean" || ReducesFrom(node, 2));
    return of_pixels ? nullptr : "it is not a mean over an image's pixels";
  }
  const size_t axes = node.attributes().Ints("kernel_shape").size();
  const bool tuned = op == (node.is_quantized() ? "AveragePool" : "MaxPool") &&
                     (axes == 1 || axes == 2) && !node.output(1);
  return tuned ? nullptr : "it pools over more than two axes, or gives indices";
}

void AddQuantizedPoolingKernels(sdk::Registry& registry) {
  for (const char* op : {"MaxPool", "tenon.QuantizedAveragePool",
                         "tenon.QuantizedGlobalAveragePool", "tenon.QuantizedReduceMean"}) {
    registry.Claim<BytePoolKernel>(op, kBytes, nullptr, AcceptUnless<ObjectToBytePool>);
  }
  registry.PrivateOp<BytePoolKernel>(kBytePoolOp);
}

}  // namespace tenon::cpu
