// Ops that sum over axes: reductions, softmax and layer normalisation.

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

// The steps of a dense copy of a tensor that has its chosen axes last.
Steps StepsWithLast(sdk::Dims dims, const std::vector<bool>& chosen) {
  Steps steps(dims.size());
  int64_t step = 1;
  for (const bool last : {true, false}) {
    for (size_t i = dims.size(); i-- > 0;) {
      if (chosen[i] != last) continue;
      steps[i] = step;
      step *= dims[i];
    }
  }
  return steps;
}

class ReduceKernel {
 public:
  // The input, or its reordered copy, is [outer][length][inner].
  struct Plan {
    size_t outer = 1;
    size_t length = 1;
    size_t inner = 1;
    double divisor = 1;
    std::optional<StridedCopy> reorder;
  };

  static Plan Prepare(sdk::Preparing& preparing) {
    StateOutputBytes(preparing);
    const sdk::Node node = PrincipalOf(preparing.node());
    const sdk::Value x = preparing.input(0);
    std::vector<bool> reduced(x.dims().size(), true);
    if (node.op() == "GlobalAveragePool") {
      reduced[0] = reduced[1] = false;
    } else {
      reduced = sdk::ReducedAxes(node);
    }
    Plan plan;
    for (size_t i = 0; i < reduced.size(); ++i) {
      (reduced[i] ? plan.length : plan.outer) *= Size(x.dims()[i]);
    }
    if (node.op() != "ReduceSum") plan.divisor = static_cast<double>(plan.length);
    // The rewrite gives this layout only to reductions over all of an image's pixels.
    if (x.layout() == kChannelsLast) {
      plan.inner = Size(x.dim(1));
      plan.outer /= plan.inner;
      return plan;
    }
    StridedCopy copy(LoopsOver(x.dims(), StepsWithLast(x.dims(), reduced), StepsOf(x)),
                     sizeof(float));
    if (!copy.contiguous()) {
      plan.reorder = copy;
      preparing.SetScratch(x.bytes());
    }
    return plan;
  }

  static void Launch(const sdk::Call& call, const Plan& plan) {
    const Machine& machine = MachineOf(call);
    const auto* x = call.input(0).data<const float>();
    auto* y = call.output().data<float>();
    if (plan.reorder) {
      plan.reorder->Run(machine, WorkersOf(call), x, call.scratch().data());
      x = call.scratch().data<const float>();
    }
    const size_t block = plan.length * plan.inner;
    WorkersOf(call).Split(plan.outer, block, [&](size_t i, size_t end, size_t) {
      for (; i < end; ++i) {
        if (plan.inner == 1) {
          y[i] = static_cast<float>(machine.rows.sum(x + i * block, plan.length) / plan.divisor);
        } else {
          machine.pixels.sum({.x = x + i * block,
                              .rows = 1,
                              .columns = plan.length,
                              .column_step = plan.inner,
                              .channels = plan.inner,
                              .y = y + i * plan.inner,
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

  static void Launch(const sdk::Call& call, const Plan& plan) {
    const Machine& machine = MachineOf(call);
    const Workers workers = WorkersOf(call);
    const bool moved = !plan.gather.contiguous();
    const auto* x = (moved ? call.scratch() : call.input(0)).data<const float>();
    auto* y = (moved ? call.scratch() : call.output()).data<float>();
    if (moved) plan.gather.Run(machine, workers, call.input(0).data(), y);
    workers.Split(plan.rows, 4 * plan.length, [&](size_t row, size_t end, size_t) {
      for (; row < end; ++row) {
        machine.rows.softmax(x + row * plan.length, 1, nullptr, y + row * plan.length, plan.length);
      }
    });
    if (moved) plan.scatter.Run(machine, workers, y, call.output().data());
  }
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

}  // namespace

void AddReductionKernels(sdk::Registry& registry) {
  for (const char* op : {"ReduceSum", "ReduceMean", "GlobalAveragePool"}) {
    registry.Claim<ReduceKernel>(op, kF32Only);
  }
  registry.Claim<SoftmaxKernel>("Softmax", kF32Only);
  registry.Claim<LayerNormKernel>("LayerNormalization", kF32Only);
  registry.Claim<LayerNormKernel>("RMSNormalization", kF32Only);
  registry.PrivateOp<ReduceKernel>(kReduceOp);
  registry.PrivateOp<LayerNormKernel>(kLayerNormOp);
}

}  // namespace tenon::cpu
