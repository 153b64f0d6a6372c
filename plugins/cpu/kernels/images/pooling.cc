// MaxPool and AveragePool on f32.

#include "plugins/cpu/compute/pooling.h"

#include <cmath>
#include <optional>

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
    // A volume's frames are pooled one by one, and then as the pixels of this window.
    std::optional<Window> frames = {};
    size_t frames_at = 0;
  };

  static Plan Prepare(sdk::Preparing& preparing) {
    const sdk::Node node = PrincipalOf(preparing.node());
    Pooling pooling = node.op() == "AveragePool" ? Pooling::kAverage : Pooling::kMax;
    if (node.attributes().Int("count_include_pad") != 0) pooling = Pooling::kAverageWithPadding;
    ScratchPlan scratch;
    Plan plan{pooling, WindowOf(node), Size(node.input(0).dim(1)), {preparing.node(), scratch}};
    if (const std::optional<Axis> depth = DepthOf(node)) {
      plan.frames = {.batch = Size(node.input(0).dim(0)), .height = *depth};
      plan.window.batch = plan.frames->input_pixels();
      plan.frames_at = scratch.Reserve(plan.window.output_pixels() * plan.channels * sizeof(float));
    }
    preparing.SetScratch(scratch.bytes());
    StateOutputBytes(preparing);
    return plan;
  }

  static void Launch(const sdk::Call& call, const Plan& plan) {
    float* y = plan.images.Output(call);
    float* pooled = plan.frames ? call.scratch().data<float>() + plan.frames_at : y;
    Pool(MachineOf(call), WorkersOf(call), plan.pooling, plan.window, plan.channels,
         static_cast<const float*>(plan.images.Input(call)), pooled);
    if (plan.frames) {
      const size_t frame = plan.window.height.output * plan.window.width.output * plan.channels;
      Pool(MachineOf(call), WorkersOf(call), plan.pooling, *plan.frames, frame, pooled, y);
    }
    plan.images.Finish(call);
  }
};

// MaxPool with indices, which count in the dense layout.
class IndexedPoolKernel {
 public:
  static void Accept(const sdk::Node& node) {
    if (node.attributes().Ints("kernel_shape").size() > 2 ||
        node.attributes().Int("storage_order") != 0)
      sdk::Decline("it pools over more than two axes, or counts by columns");
  }

  static Window Prepare(sdk::Preparing& preparing) {
    Window window = WindowOf(preparing.node());
    window.batch *= Size(preparing.input(0).dim(1));
    return window;
  }

  static void Launch(const sdk::Call& call, const Window& window) {
    const size_t cost = window.width.output * window.height.kernel * window.width.kernel;
    WorkersOf(call).Split(window.batch * window.height.output, cost,
                          [&](size_t line, size_t end, size_t) {
                            for (; line < end; ++line) PoolLine(call, window, line);
                          });
  }

 private:
  static void PoolLine(const sdk::Call& call, const Window& window, size_t line) {
    const Axis height = window.height;
    const Axis width = window.width;
    const auto* x = call.input(0).data<const float>();
    float* y = call.output(0).data<float>() + line * width.output;
    int64_t* indices = call.output(1).data<int64_t>() + line * width.output;
    const Axis::Taps rows = height.Inside(line % height.output);
    const size_t top = line / height.output * height.input + line % height.output * height.stride +
                       rows.first * height.dilation - height.pad_before;
    for (size_t i = 0; i < width.output; ++i) {
      const Axis::Taps columns = width.Inside(i);
      size_t start =
          top * width.input + i * width.stride + columns.first * width.dilation - width.pad_before;
      int64_t place = rows.count > 0 && columns.count > 0 ? Signed(start) : -1;
      float best = -kInfinity;
      for (size_t row = 0; row < rows.count; ++row, start += height.dilation * width.input) {
        for (size_t column = 0, at = start; column < columns.count;
             ++column, at += width.dilation) {
          // Masks, since a branch on such data is seldom predicted. The first NaN wins.
          const bool better = !(x[at] <= best) & !std::isnan(best);
          place += (Signed(at) - place) & -int64_t{better};
          best = std::isnan(x[at]) ? x[at] : std::max(best, x[at]);
        }
      }
      y[i] = best;
      indices[i] = place;
    }
  }
};

}  // namespace

const char* ObjectToPool(const sdk::Node& node) {
  const size_t axes = node.attributes().Ints("kernel_shape").size();
  const bool tuned = (node.op() == "MaxPool" || node.op() == "AveragePool") &&
                     node.input(0).dtype() == TN_F32 && axes >= 1 && axes <= 3 && !node.output(1);
  return tuned ? nullptr : "it pools over more than three axes, or gives indices";
}

void AddPoolingKernels(sdk::Registry& registry) {
  for (const char* op : {"MaxPool", "AveragePool"}) {
    registry.Claim<PoolKernel>(op, kF32Only, nullptr, AcceptUnless<ObjectToPool>);
  }
  registry.Claim<IndexedPoolKernel>("MaxPool", kF32Only);
  registry.PrivateOp<PoolKernel>(kPoolOp);
}

}  // namespace tenon::cpu
