// Resize, in either layout. The reference says which elements make which; this moves and adds them.

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "plugins/cpu/kernels/dtypes.h"
#include "plugins/cpu/kernels/elementwise/functions.h"
#include "plugins/cpu/kernels/indexing/indexed_copy.h"
#include "plugins/cpu/kernels/indexing/long_axes.h"
#include "plugins/reference/pacer.h"
#include "plugins/reference/resizing.h"

namespace tenon::cpu {
namespace {

std::vector<reference::ResizedAxis> AxesOf(const sdk::Node& node) {
  const auto read = [&](size_t i) {
    const std::vector<double> given =
        node.input(i) ? node.input(i).ReadDoubles() : std::vector<double>();
    return reference::Floats(given.begin(), given.end());
  };
  return reference::ResizedAxes(node.attributes(), node.input(0).dims(), node.output().dims(), {},
                                read(2), read(3));
}

// Filters the middle axis of [outer][input][inner].
class Pass {
 public:
  Pass(const sdk::Context& context, AttributeView attributes, const reference::ResizedAxis& axis)
      : input_(Size(axis.input)) {
    reference::Pacer pacer(context);
    starts_.push_back(0);
    for (int64_t i = 0; i < axis.output; ++i) {
      pacer.Count(kStepsPerCoordinate);
      const double at = reference::SourceOf(attributes, axis, i).value_or(0);
      for (const reference::Tap& tap : reference::FilterTaps(attributes, axis, at))
        taps_.push_back({Size(tap.index), static_cast<float>(tap.weight)});
      starts_.push_back(taps_.size());
    }
  }

  size_t input() const { return input_; }
  size_t output() const { return starts_.size() - 1; }
  size_t result_floats() const { return outer_ * output() * inner_; }
  bool IsIdentity() const {
    size_t i = 0;
    while (i < output() && starts_[i + 1] == i + 1 && taps_[i].offset == i) ++i;
    return i == output() && i == input_;
  }

  void Place(size_t outer, size_t inner) {
    outer_ = outer;
    inner_ = inner;
    for (Tap& tap : taps_) tap.offset *= inner;
  }

  void Run(const Machine& machine, const Workers& workers, const float* x, float* y) const {
    const size_t cost = inner_ * DivideUp(taps_.size(), output());
    workers.Split(outer_ * output(), cost, [&](size_t at, size_t end, size_t) {
      while (at < end) {
        const size_t first = at % output();
        const size_t count = std::min(output() - first, end - at);
        FilterLine(machine, x + at / output() * input_ * inner_, first, count, y + at * inner_);
        at += count;
      }
    });
  }

 private:
  void FilterLine(const Machine& machine, const float* x, size_t first, size_t count,
                  float* y) const {
    const Tap* tap = taps_.data() + starts_[first];
    const size_t* ends = starts_.data() + first + 1;
    for (size_t i = 0; i < count; ++i) {
      const Tap* end = taps_.data() + ends[i];
      if (inner_ > 1) {
        machine.pixels.mix(x, {std::exchange(tap, end), end}, inner_, y + i * inner_);
        continue;
      }
      float sum = 0;
      for (; tap != end; ++tap) sum += tap->weight * x[tap->offset];
      y[i] = sum;
    }
  }

  size_t input_;
  size_t outer_ = 1;
  size_t inner_ = 1;
  std::vector<Tap> taps_;
  std::vector<size_t> starts_;  // Of each output's taps, and their end.
};

class ResizeKernel {
 public:
  struct Plan {
    std::optional<IndexedCopy> copy;  // If nothing is filtered.
    std::vector<Pass> passes;
    size_t half = 0;  // The passes write to the two halves of the scratch memory in turn.
  };

  static Plan Prepare(sdk::Preparing& preparing) {
    StateOutputBytes(preparing);
    const sdk::Node node = PrincipalOf(preparing.node());
    const AttributeView attributes = node.attributes();
    const std::vector<reference::ResizedAxis> axes = AxesOf(node);
    const bool nearest = attributes.String("mode") == "nearest";
    Plan plan;
    if (!nearest) plan.passes = PlanPasses(preparing, attributes, axes);
    if (plan.passes.empty()) {
      plan.copy.emplace(preparing, [&](size_t axis, int64_t i) {
        if (!nearest) return i;
        return reference::Nearest(reference::SourceOf(attributes, axes[axis], i).value_or(0),
                                  attributes.String("nearest_mode"), axes[axis].input);
      });
      return plan;
    }
    const bool bytes = preparing.output().dtype() != TN_F32;
    plan.half = bytes ? Size(preparing.input(0).count()) : 0;
    for (const Pass& pass : plan.passes) {
      if (bytes || &pass != &plan.passes.back())
        plan.half = std::max(plan.half, pass.result_floats());
    }
    preparing.SetScratch((bytes || plan.passes.size() > 2 ? 2 : 1) * plan.half * sizeof(float));
    return plan;
  }

  static void Launch(const sdk::Call& call, const Plan& plan) {
    const Machine& machine = MachineOf(call);
    const sdk::Arg input = call.input(0);
    if (plan.copy)
      return plan.copy->Run(WorkersOf(call), input.data(), nullptr, call.output().data());
    const bool bytes = input.dtype() != TN_F32;
    const auto half = [&](size_t i) { return call.scratch().data<float>() + i % 2 * plan.half; };
    if (bytes)
      FindCast(machine, input.dtype(), TN_F32)(input.data(), nullptr, nullptr, half(1),
                                               Size(input.count()));
    const float* x = bytes ? half(1) : input.data<const float>();
    for (size_t i = 0; i < plan.passes.size(); ++i) {
      float* y = !bytes && i + 1 == plan.passes.size() ? call.output().data<float>() : half(i);
      plan.passes[i].Run(machine, WorkersOf(call), x, y);
      x = y;
    }
    if (bytes)
      machine.rows.quantize(x, 1, 0, input.dtype() == TN_I8, call.output().data<uint8_t>(),
                            Size(call.output().count()));
  }

 private:
  // The innermost axis is the slowest to filter, so it has its turn when the image is smallest.
  static std::vector<Pass> PlanPasses(const sdk::Preparing& preparing, AttributeView attributes,
                                      const std::vector<reference::ResizedAxis>& axes) {
    CheckAxesFitInMemory(preparing.input(0));
    CheckAxesFitInMemory(preparing.output());
    const std::vector<size_t> in_memory = AxesInMemory(preparing.output());
    std::vector<size_t> order;
    Steps dims;
    for (size_t i = 0; i < in_memory.size(); ++i) {
      const reference::ResizedAxis& axis = axes[in_memory[i]];
      dims.push_back(axis.input);
      if (axis.output < axis.input) order.push_back(i);
    }
    for (size_t i = dims.size(); i-- > 0;) {
      if (axes[in_memory[i]].output >= dims[i]) order.push_back(i);
    }
    std::vector<Pass> passes;
    for (const size_t i : order) {
      Pass pass(preparing, attributes, axes[in_memory[i]]);
      if (pass.IsIdentity()) continue;
      const sdk::AxisSplit split = sdk::SplitAt(dims, Signed(i));
      pass.Place(Size(split.outer), Size(split.inner));
      dims[i] = Signed(pass.output());
      passes.push_back(std::move(pass));
    }
    return passes;
  }
};

}  // namespace

const char* ObjectToResize(const sdk::Node& node) {
  const AttributeView attributes = node.attributes();
  const DTypeSet dtypes =
      attributes.String("mode") == "nearest" ? kWholeBytes : DTypes(TN_F32, TN_U8, TN_I8);
  const bool tuned = node.op() == "Resize" && Contains(dtypes, node.input(0).dtype()) &&
                     attributes.String("coordinate_transformation_mode") != "tf_crop_and_resize";
  return tuned ? nullptr : "it crops, or filters a dtype that is not tuned for";
}

void AddResizeKernels(sdk::Registry& registry) {
  registry.Claim<ResizeKernel>("Resize", kWholeBytes, nullptr, AcceptUnless<ObjectToResize>)
      .version = 2;
  registry.PrivateOp<ResizeKernel>(kResizeOp);
}

}  // namespace tenon::cpu
