// ConvTranspose: one product gives what each input pixel adds under each tap, and each output pixel
// then sums its terms. No zeros are multiplied.

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "plugins/cpu/compute/gemm.h"
#include "plugins/cpu/kernels/activation.h"
#include "plugins/cpu/kernels/layout.h"
#include "plugins/reference/window.h"

namespace tenon::cpu {
namespace {

constexpr size_t kAxes = 3;  // Fewer spatial axes are preceded by ones of size 1.

// For each output coordinate along one axis, that axis's part of the offset of each of its terms.
using AxisTerms = std::vector<std::vector<size_t>>;

class TransposedConvKernel {
 public:
  struct Plan {
    std::array<AxisTerms, kAxes> terms = {AxisTerms{{0}}, AxisTerms{{0}}, AxisTerms{{0}}};
    size_t pixels = 0;  // Of one input image.
    ImageAdapter images;
    size_t products_at = 0;
    size_t taps_at = 0;
  };

  explicit TransposedConvKernel(sdk::Creating& creating)
      : activation_(ReadActivation(creating.node())) {
    const Machine& machine = MachineOf(creating);
    const sdk::Node node = PrincipalOf(creating.node());
    const sdk::Value w = node.input(1);
    const size_t groups = Size(node.attributes().Int("group", 1));
    taps_ = Size(ElementCount(w.dims().subspan(2)));
    outputs_ = Size(w.dim(1));
    panels_ = {machine, Size(w.dim(0)) / groups, taps_ * outputs_};
    panels_.groups = groups;
    // The filters are [group][input][output][tap], and are packed from [group][tap][output][input].
    const auto fill = [&](void* packed) {
      std::vector<float> columns(Size(w.count()));
      const Steps dims = {Signed(groups), Signed(panels_.channels), Signed(outputs_),
                          Signed(taps_)};
      const Steps order = {0, 3, 2, 1};
      const Steps moved = Permute(dims, order);
      StridedCopy(LoopsOver(moved, sdk::Strides(moved), Permute(sdk::Strides(dims), order)),
                  sizeof(float))
          .Run(machine, WorkersOf(creating), w.Read(), columns.data());
      PackFloats(machine, WorkersOf(creating), panels_, columns.data(), {true, panels_.channels},
                 nullptr, static_cast<Word*>(packed));
    };
    const std::string tag = std::string(machine.isa.name) + " transposed " + std::to_string(groups);
    packed_ =
        creating.StoreWeight({w}, tag, panels_.words() * sizeof(Word), fill).data<const Word>();
    creating.SkipInput(1);
  }

  Plan Prepare(sdk::Preparing& preparing) const {
    StateOutputBytes(preparing);
    const sdk::Node node = PrincipalOf(preparing.node());
    const sdk::Dims input = node.input(0).dims().subspan(2);
    const sdk::Dims output = node.output().dims().subspan(2);
    const sdk::Dims kernel = node.input(1).dims().subspan(2);
    const reference::Window window(node.attributes(), output, input, kernel);
    const Steps pixel_steps = sdk::Strides(input);
    const Steps tap_steps = sdk::Strides(kernel);
    Plan plan{.pixels = Size(ElementCount(input))};
    for (size_t axis = 0; axis < input.size(); ++axis) {
      AxisTerms& terms = plan.terms[kAxes - input.size() + axis] = AxisTerms(Size(output[axis]));
      for (int64_t i = 0; plan.pixels > 0 && i < input[axis]; ++i) {
        for (int64_t tap = 0; tap < kernel[axis]; ++tap) {
          const int64_t at = window.Coordinate(axis, i, tap);
          if (at >= 0 && at < output[axis])
            terms[Size(at)].push_back(Size(i * pixel_steps[axis]) * Row() +
                                      Size(tap * tap_steps[axis]) * outputs_);
        }
      }
    }
    ScratchPlan scratch;
    plan.images = {preparing.node(), scratch};
    plan.products_at = scratch.Reserve((plan.pixels + 1) * Row() * sizeof(float));
    plan.taps_at = scratch.Reserve(preparing.threads() * (taps_ + 1) * sizeof(Tap));
    preparing.SetScratch(scratch.bytes());
    return plan;
  }

  void Launch(const sdk::Call& call, const Plan& plan) const {
    const size_t inputs = panels_.groups * panels_.channels;
    const size_t pixels = Size(ElementCount(call.output().dims().subspan(2)));
    const auto* x = static_cast<const float*>(plan.images.Input(call));
    float* const products = call.scratch().data<float>() + plan.products_at;
    // The bias is the term of one more pixel.
    for (size_t group = 0; call.input(2) && group < panels_.groups; ++group) {
      std::copy_n(call.input(2).data<const float>() + group * outputs_, outputs_,
                  products + plan.pixels * Row() + group * panels_.columns);
    }
    for (size_t image = 0; image < Size(call.output().dim(0)); ++image) {
      Gemm(MachineOf(call), WorkersOf(call), x + image * plan.pixels * inputs,
           {.count = plan.pixels, .step = inputs, .group_step = panels_.channels}, panels_, packed_,
           {}, products, Row());
      float* y = plan.images.Output(call) + image * pixels * panels_.groups * outputs_;
      WorkersOf(call).Split(
          pixels, 4 * panels_.groups * outputs_, [&](size_t begin, size_t end, size_t part) {
            Tap* taps = reinterpret_cast<Tap*>(call.scratch().data<float>() + plan.taps_at) +
                        part * (taps_ + 1);
            SumTerms(call, plan, products, begin, end, taps, y);
          });
    }
    plan.images.Finish(call);
  }

 private:
  // The products of one input pixel are [group][tap][output].
  size_t Row() const { return panels_.groups * panels_.columns; }

  void SumTerms(const sdk::Call& call, const Plan& plan, const float* products, size_t begin,
                size_t end, Tap* taps, float* y) const {
    const Machine& machine = MachineOf(call);
    const auto& [depth, height, width] = plan.terms;
    const size_t channels = panels_.groups * outputs_;
    const bool has_bias = static_cast<bool>(call.input(2));
    while (begin < end) {
      const size_t line = begin / width.size();
      const size_t first = begin;
      for (size_t column = begin % width.size(); column < width.size() && begin < end;
           ++column, ++begin) {
        size_t count = 0;
        for (const size_t a : depth[line / height.size()]) {
          for (const size_t b : height[line % height.size()]) {
            for (const size_t c : width[column]) taps[count++] = {a + b + c, 1};
          }
        }
        if (has_bias) taps[count++] = {plan.pixels * Row(), 1};
        for (size_t group = 0; group < panels_.groups; ++group)
          machine.pixels.mix(products + group * panels_.columns, {taps, count}, outputs_,
                             y + begin * channels + group * outputs_);
      }
      if (activation_.kind != Unary::kIdentity)
        machine.unary(activation_.kind)(y + first * channels, y + first * channels,
                                        (begin - first) * channels, 1, 0, activation_);
    }
  }

  Activation activation_;
  size_t taps_ = 0;
  size_t outputs_ = 0;  // Of one group.
  Panels panels_;
  const Word* packed_ = nullptr;
};

}  // namespace

const char* ObjectToTransposedConv(const sdk::Node& node) {
  if (node.op() != "ConvTranspose" || node.input(0).dtype() != TN_F32) return "it is not tuned for";
  const sdk::Value w = node.input(1);
  // With one output in each group, the decomposition's depthwise convolution is faster.
  const bool depthwise =
      w.dim(1) == 1 && w.dim(0) > 1 && w.dim(0) == node.attributes().Int("group");
  const bool tuned = w.is_constant() && w.count() > 0 && Size(w.rank() - 2) <= kAxes && !depthwise;
  return tuned ? nullptr : "its filters are not constant, are depthwise or have too many axes";
}

void AddTransposedConvKernels(sdk::Registry& registry) {
  registry.Claim<TransposedConvKernel>("ConvTranspose", kF32Only, nullptr,
                                       AcceptUnless<ObjectToTransposedConv>);
  registry.PrivateOp<TransposedConvKernel>(kTransposedConvOp);
}

}  // namespace tenon::cpu
