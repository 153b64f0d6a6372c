// Ops that sum over axes: reductions, softmax and normalisations.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

class ReduceKernel {
 public:
  struct Plan {
    ReducedAxes axes;
    double divisor;
  };

  static Plan Prepare(sdk::Preparing& preparing) {
    StateOutputBytes(preparing);
    const sdk::Node node = PrincipalOf(preparing.node());
    std::vector<bool> reduced(preparing.input(0).dims().size(), true);
    if (node.op() == "GlobalAveragePool") {
      reduced[0] = reduced[1] = false;
    } else {
      reduced = sdk::ReducedAxes(node);
    }
    const ReducedAxes axes(preparing, reduced);
    return {axes, static_cast<double>(node.op() == "ReduceSum" ? 1 : axes.split().length)};
  }

  static void Launch(const sdk::Call& call, const Plan& plan) {
    const Machine& machine = MachineOf(call);
    const auto* x = static_cast<const float*>(plan.axes.Input(call));
    auto* y = call.output().data<float>();
    const size_t length = Size(plan.axes.split().length);
    const size_t inner = Size(plan.axes.split().inner);
    const size_t block = length * inner;
    WorkersOf(call).Split(Size(plan.axes.split().outer), block, [&](size_t i, size_t end, size_t) {
      for (; i < end; ++i) {
        if (inner == 1) {
          y[i] = static_cast<float>(machine.rows.sum(x + i * block, length) / plan.divisor);
        } else {
          machine.pixels.sum({.x = x + i * block,
                              .rows = 1,
                              .columns = length,
                              .column_step = inner,
                              .channels = inner,
                              .y = y + i * inner,
                              .divisor = static_cast<float>(plan.divisor)});
        }
      }
    });
  }
};

class SoftmaxKernel {
 public:
  struct Plan {
    size_t rows;
    size_t length;
    StridedCopy gather;  // Brings the axis last, unless it is contiguous.
    StridedCopy scatter;
  };

  explicit SoftmaxKernel(sdk::Creating& creating)
      : logarithm_(creating.node().op() == "LogSoftmax") {}

  static Plan Prepare(sdk::Preparing& preparing) {
    const sdk::Value x = preparing.input(0);
    const size_t axis = sdk::NormalizeAxis(preparing.attributes().Int("axis", -1), x.rank());
    std::vector<bool> chosen(x.dims().size());
    chosen[axis] = true;
    const Steps rows = StepsWithLast(x.dims(), chosen);
    Plan plan{Size(x.count() / x.dims()[axis]),
              Size(x.dims()[axis]),
              {LoopsOver(x.dims(), rows, StepsOf(x)), sizeof(float)},
              {LoopsOver(x.dims(), StepsOf(x), rows), sizeof(float)}};
    if (!plan.gather.contiguous()) preparing.SetScratch(x.bytes());
    preparing.AllowOverwrite(0, 0);
    return plan;
  }

  void Launch(const sdk::Call& call, const Plan& plan) const {
    const Machine& machine = MachineOf(call);
    const Workers workers = WorkersOf(call);
    const bool moved = !plan.gather.contiguous();
    const auto* x = (moved ? call.scratch() : call.input(0)).data<const float>();
    auto* y = (moved ? call.scratch() : call.output()).data<float>();
    if (moved) plan.gather.Run(machine, workers, call.input(0).data(), y);
    workers.Split(plan.rows, 4 * plan.length, [&](size_t row, size_t end, size_t) {
      for (size_t at = row * plan.length; row < end; ++row, at += plan.length) {
        logarithm_ ? machine.rows.log_softmax(x + at, y + at, plan.length)
                   : machine.rows.softmax(x + at, 1, nullptr, y + at, plan.length);
      }
    });
    if (moved) plan.scatter.Run(machine, workers, y, call.output().data());
  }

 private:
  bool logarithm_;
};

// Whether a scale or bias is absent, or has one element for each of those that are normalised.
bool FitsRow(const sdk::Value& parameter, sdk::Dims row) {
  if (!parameter) return true;
  const sdk::Dims dims = parameter.dims();
  return parameter.dtype() == TN_F32 && parameter.has_shape() && dims.size() >= row.size() &&
         std::ranges::equal(dims.last(row.size()), row) && parameter.count() == ElementCount(row);
}

// Group normalisation decomposes into a layer normalisation with a scale of 1.
bool IsOne(const sdk::Value& scale) {
  return scale && scale.is_constant() && scale.ReadScalar() == 1.0;
}

sdk::Dims RowOf(const sdk::Node& node) {
  const sdk::Value x = node.input(0);
  const size_t axis = sdk::NormalizeAxis(node.attributes().Int("axis", -1), x.rank());
  if (axis >= x.dims().size()) sdk::Decline("the input's rank is not known");
  const sdk::Dims row = x.dims().subspan(axis);
  if ((!IsOne(node.input(1)) && !FitsRow(node.input(1), row)) || !FitsRow(node.input(2), row)) {
    sdk::Decline("the scale or the bias is broadcast");
  }
  return row;
}

class LayerNormKernel {
 public:
  struct Plan {
    size_t rows;
    size_t length;
  };

  explicit LayerNormKernel(sdk::Creating& creating)
      : epsilon_(creating.attributes().Float("epsilon")),
        centered_(creating.node().op() == "LayerNormalization" ||
                  creating.attributes().Int("centered") != 0),
        scaled_(!IsOne(creating.input(1))) {}

  static void Accept(const sdk::Node& node) {
    if (node.output(1) || node.output(2)) sdk::Decline("it gives its statistics");
    RowOf(node);
  }

  static Plan Prepare(sdk::Preparing& preparing) {
    const size_t length = Size(ElementCount(RowOf(preparing.node())));
    preparing.AllowOverwrite(0, 0);
    return {Size(preparing.output().count()) / length, length};
  }

  void Launch(const sdk::Call& call, const Plan& plan) const {
    const RowRoutines& routines = MachineOf(call).rows;
    const auto* x = call.input(0).data<const float>();
    const auto* scale = scaled_ ? call.input(1).data<const float>() : nullptr;
    const auto* bias = call.input(2).data<const float>();
    auto* y = call.output().data<float>();
    WorkersOf(call).Split(plan.rows, 2 * plan.length, [&](size_t row, size_t end, size_t) {
      for (size_t at = row * plan.length; row < end; ++row, at += plan.length) {
        const double sum = centered_ ? routines.sum(x + at, plan.length) : 0;
        const auto mean = static_cast<float>(sum / static_cast<double>(plan.length));
        const float variance =
            routines.squares(x + at, mean, plan.length) / static_cast<float>(plan.length);
        routines.normalize(x + at, mean, 1 / std::sqrt(variance + epsilon_), scale, bias, y + at,
                           plan.length);
      }
    });
  }

 private:
  float epsilon_;
  bool centered_;
  bool scaled_;
};

// GroupNormalization, and InstanceNormalization, which has a group for each channel.
// Channels-last, it may have no scale and bias.
class GroupNormKernel {
 public:
  struct Plan {
    size_t channels;
    size_t pixels;
    size_t per_group;
    bool channels_last;
  };

  explicit GroupNormKernel(sdk::Creating& creating)
      : epsilon_(PrincipalOf(creating.node()).attributes().Float("epsilon")) {}

  static Plan Prepare(sdk::Preparing& preparing) {
    StateOutputBytes(preparing);
    preparing.AllowOverwrite(0, 0);
    const sdk::Value x = preparing.input(0);
    const int64_t groups = PrincipalOf(preparing.node()).attributes().Int("num_groups", x.dim(1));
    preparing.SetScratch(preparing.threads() * 2 * Size(x.dim(1)) * sizeof(double));
    return {Size(x.dim(1)), Size(ElementCount(x.dims().subspan(2))), Size(x.dim(1) / groups),
            x.layout() == kChannelsLast};
  }

  void Launch(const sdk::Call& call, const Plan& plan) const {
    const size_t images = Size(call.input(0).dim(0));
    const size_t groups = plan.channels / plan.per_group;
    const size_t cost = 3 * plan.per_group * plan.pixels;
    WorkersOf(call).Split(images * groups, cost, [&](size_t at, size_t end, size_t part) {
      while (at < end) {
        const size_t count = plan.channels_last ? std::min(groups - at % groups, end - at) : 1;
        Normalize(call, plan, at / groups, at % groups * plan.per_group, count * plan.per_group,
                  call.scratch().data<float>() + part * 4 * plan.channels);
        at += count;
      }
    });
  }

 private:
  // For `count` channels of one image, which are whole groups. `own` has four floats for each.
  void Normalize(const sdk::Call& call, const Plan& plan, size_t image, size_t first, size_t count,
                 float* own) const {
    const Machine& machine = MachineOf(call);
    const size_t start =
        image * plan.channels * plan.pixels + first * (plan.channels_last ? 1 : plan.pixels);
    const float* x = call.input(0).data<const float>() + start;
    float* y = call.output().data<float>() + start;
    const float* scale = OffsetOrNull(call.input(1).data<const float>(), first);
    const float* bias = OffsetOrNull(call.input(2).data<const float>(), first);
    const auto size = static_cast<double>(plan.per_group * plan.pixels);
    const auto inverse_deviation = [&](double squares) {
      return static_cast<float>(1 / std::sqrt(squares / size + double{epsilon_}));
    };
    if (!plan.channels_last) {
      const auto mean = static_cast<float>(machine.rows.sum(x, count * plan.pixels) / size);
      const float factor = inverse_deviation(machine.rows.squares(x, mean, count * plan.pixels));
      for (size_t c = 0; c < count; ++c, x += plan.pixels, y += plan.pixels)
        machine.rows.standardize(x, mean, factor * scale[c], bias[c], y, plan.pixels);
      return;
    }
    auto* sums = reinterpret_cast<double*>(own);
    float* means = own + 2 * count;
    float* factors = means + count;
    const auto of_group = [&](size_t c) {
      return std::accumulate(sums + c, sums + c + plan.per_group, 0.0);
    };
    machine.pixels.moments(x, plan.pixels, plan.channels, count, nullptr, sums);
    for (size_t c = 0; c < count; c += plan.per_group)
      std::fill_n(means + c, plan.per_group, static_cast<float>(of_group(c) / size));
    machine.pixels.moments(x, plan.pixels, plan.channels, count, means, sums);
    for (size_t c = 0; c < count; c += plan.per_group)
      std::fill_n(factors + c, plan.per_group, inverse_deviation(of_group(c)));
    if (scale != nullptr) machine.binary(Binary::kMul)(factors, scale, factors, count);
    machine.pixels.standardize(x, plan.pixels, plan.channels, count, means, factors, bias, y);
  }

  float epsilon_;
};

}  // namespace

const char* ObjectToGroupNorm(const sdk::Node& node) {
  const bool tuned = (node.op() == "GroupNormalization" || node.op() == "InstanceNormalization") &&
                     node.input(0).dtype() == TN_F32 && node.input(0).rank() >= 3;
  return tuned ? nullptr : "it does not normalise the channels of f32 images";
}

void AddSumKernels(sdk::Registry& registry) {
  for (const char* op : {"ReduceSum", "ReduceMean", "GlobalAveragePool"}) {
    registry.Claim<ReduceKernel>(op, kF32Only);
  }
  for (const char* op : {"Softmax", "LogSoftmax"}) registry.Claim<SoftmaxKernel>(op, kF32Only);
  for (const char* op : {"GroupNormalization", "InstanceNormalization"})
    registry.Claim<GroupNormKernel>(op, kF32Only, nullptr, AcceptUnless<ObjectToGroupNorm>);
  registry.PrivateOp<GroupNormKernel>(kGroupNormOp);
  registry.Claim<LayerNormKernel>("LayerNormalization", kF32Only);
  registry.Claim<LayerNormKernel>("RMSNormalization", kF32Only);
  registry.PrivateOp<ReduceKernel>(kReduceOp);
  registry.PrivateOp<LayerNormKernel>(kLayerNormOp);
}

}  // namespace tenon::cpu
