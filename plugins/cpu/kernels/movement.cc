// Ops that move elements without looking at them.

#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

constexpr DTypeSet kWholeBytes = kAllDTypes & ~(kTinyInts | DTypes(TN_F4E2M1, TN_STRING));

struct Move {
  size_t input;
  size_t output;
  StridedCopy copy;
};
using Moves = std::vector<Move>;

// Fills output `index` from the first input, and offers it as a view where it is one.
Move Take(sdk::Preparing& preparing, size_t index, const Steps& steps, int64_t start) {
  const sdk::Value y = preparing.output(index);
  StridedCopy copy(LoopsOver(y.dims(), StepsOf(y), steps), ElementBytes(y), {.a = start});
  if (copy.contiguous() && y.count() > 0)
    preparing.AllowView(index, 0, Size(start) * ElementBytes(y));
  return {0, index, std::move(copy)};
}

Moves PlanConversion(sdk::Preparing& preparing, const sdk::Node& /*node*/) {
  return {Take(preparing, 0, StepsOf(preparing.input(0)), 0)};
}

Moves PlanTranspose(sdk::Preparing& preparing, const sdk::Node& node) {
  return {Take(preparing, 0, Permute(StepsOf(node.input(0)), PermutationOf(node)), 0)};
}

Moves PlanExpand(sdk::Preparing& preparing, const sdk::Node& node) {
  return {Take(preparing, 0, BroadcastSteps(node.input(0), node.output().dims().size()), 0)};
}

Moves PlanSlice(sdk::Preparing& preparing, const sdk::Node& node) {
  Steps steps = StepsOf(preparing.input(0));
  int64_t start = 0;
  const std::vector<sdk::SliceAxis> axes = sdk::SliceAxes(node);
  for (size_t i = 0; i < axes.size(); ++i) {
    start += axes[i].start * steps[i];
    steps[i] *= axes[i].step;
  }
  return {Take(preparing, 0, steps, start)};
}

size_t AxisOf(const sdk::Node& node) {
  return sdk::NormalizeAxis(node.attributes().Int("axis"), node.input(0).rank());
}

Moves PlanSplit(sdk::Preparing& preparing, const sdk::Node& node) {
  const size_t axis = AxisOf(node);
  const Steps steps = StepsOf(preparing.input(0));
  Moves moves;
  int64_t start = 0;
  for (size_t i = 0; i < node.num_outputs(); ++i) {
    moves.push_back(Take(preparing, i, steps, start * steps[axis]));
    start += node.output(i).dims()[axis];
  }
  return moves;
}

Moves PlanConcat(sdk::Preparing& preparing, const sdk::Node& node) {
  const size_t axis = AxisOf(node);
  const Steps steps = StepsOf(preparing.output());
  Moves moves;
  int64_t start = 0;
  for (size_t i = 0; i < node.num_inputs(); ++i) {
    const sdk::Value x = preparing.input(i);
    moves.push_back(
        {i,
         0,
         {LoopsOver(x.dims(), steps, StepsOf(x)), ElementBytes(x), {.y = start * steps[axis]}}});
    start += x.dims()[axis];
  }
  return moves;
}

// [n, a * b, h, w] seen as [n, a, b, h, w] becomes [n, b, a, h, w] seen as the first shape again.
Moves PlanShuffle(sdk::Preparing& preparing, const sdk::Node& transpose) {
  const sdk::Value x = preparing.input(0);
  const sdk::Value grouped = transpose.input(0);
  const int64_t a = grouped.dim(1);
  const int64_t b = grouped.dim(2);
  if (!std::ranges::equal(x.dims(), preparing.output().dims()) || grouped.dim(0) != x.dim(0) ||
      a * b != x.dim(1)) {
    sdk::Decline("the reshapes do more than group the channels");
  }
  const Steps dims = {x.count() / x.dim(1), a, b};
  return {{0, 0, {LoopsOver(dims, {a * b, 1, a}, {a * b, b, 1}), ElementBytes(x)}}};
}

template <Moves (*kPlan)(sdk::Preparing&, const sdk::Node&)>
class MoveKernel {
 public:
  static Moves Prepare(sdk::Preparing& preparing) {
    StateOutputBytes(preparing);
    return kPlan(preparing, PrincipalOf(preparing.node()));
  }

  static void Launch(const sdk::Call& call, const Moves& moves) {
    for (const Move& move : moves) {
      move.copy.Run(MachineOf(call), WorkersOf(call), call.input(move.input).data(),
                    call.output(move.output).data());
    }
  }
};

void AcceptSplit(const sdk::Node& node) {
  for (const sdk::Value& output : node.outputs()) {
    if (!output) sdk::Decline("an output is left out");
  }
}

class GatherKernel {
 public:
  struct Plan {
    size_t outer;
    int64_t length;
    size_t indices;
    size_t run_bytes;
  };

  static Plan Prepare(sdk::Preparing& preparing) {
    const sdk::Value x = preparing.input(0);
    const sdk::AxisSplit split = sdk::SplitAt(x.dims(), preparing.attributes().Int("axis"));
    return {Size(split.outer), split.length, Size(preparing.input(1).count()),
            Size(split.inner) * ElementBytes(x)};
  }

  static void Launch(const sdk::Call& call, const Plan& plan) {
    if (call.input(1).dtype() == TN_I64) {
      Gather(call, plan, call.input(1).data<const int64_t>());
    } else {
      Gather(call, plan, call.input(1).data<const int32_t>());
    }
  }

 private:
  template <typename Index>
  static void Gather(const sdk::Call& call, const Plan& plan, const Index* indices) {
    for (const Index index : std::span(indices, plan.indices)) {
      if (index < -plan.length || index >= plan.length) {
        sdk::Invalid("index " + std::to_string(index) + " is out of range for an axis of length " +
                     std::to_string(plan.length));
      }
    }
    const auto* x = call.input(0).data<const std::byte>();
    auto* y = call.output().data<std::byte>();
    const size_t bytes = plan.run_bytes;
    const size_t cost = DivideUp(bytes, sizeof(float));
    WorkersOf(call).Split(plan.outer * plan.indices, cost, [&](size_t at, size_t end, size_t) {
      const std::byte* block = x + at / plan.indices * Size(plan.length) * bytes;
      for (size_t i = at % plan.indices; at < end; ++at, ++i) {
        if (i == plan.indices) {
          i = 0;
          block += Size(plan.length) * bytes;
        }
        const size_t row = Size(indices[i] < 0 ? indices[i] + plan.length : indices[i]);
        // With its size known, the commonest short copy is no call.
        if (bytes == sizeof(float)) {
          std::memcpy(y + at * bytes, block + row * bytes, sizeof(float));
        } else {
          std::memcpy(y + at * bytes, block + row * bytes, bytes);
        }
      }
    });
  }
};

class WhereKernel {
 public:
  struct Plan {
    StridedCopy otherwise;
    MaskedCopy chosen;
  };

  static Plan Prepare(sdk::Preparing& preparing) {
    const sdk::Value y = preparing.output();
    const auto steps = [&](size_t i) {
      return BroadcastSteps(preparing.input(i), y.dims().size());
    };
    return {{LoopsOver(y.dims(), StepsOf(y), steps(2)), sizeof(float)},
            MaskedCopy(LoopsOver(y.dims(), StepsOf(y), steps(1), steps(0)))};
  }

  static void Launch(const sdk::Call& call, const Plan& plan) {
    plan.otherwise.Run(MachineOf(call), WorkersOf(call), call.input(2).data(),
                       call.output().data());
    plan.chosen.Run(WorkersOf(call), call.input(1).data<const float>(),
                    call.input(0).data<const uint8_t>(), call.output().data<float>());
  }
};

}  // namespace

void AddMovementKernels(sdk::Registry& registry) {
  registry.Claim<MoveKernel<PlanTranspose>>("Transpose", kWholeBytes);
  registry.Claim<MoveKernel<PlanExpand>>("Expand", kWholeBytes);
  registry.Claim<MoveKernel<PlanSlice>>("Slice", kWholeBytes);
  registry.Claim<MoveKernel<PlanSplit>>("Split", kWholeBytes, nullptr, AcceptSplit);
  registry.Claim<MoveKernel<PlanConcat>>("Concat", kWholeBytes);
  registry.Claim<GatherKernel>("Gather", kWholeBytes);
  registry.Claim<WhereKernel>("Where", kF32Only);
  registry.PrivateOp<MoveKernel<PlanSlice>>(kSliceOp);
  registry.PrivateOp<MoveKernel<PlanSplit>>(kSplitOp);
  registry.PrivateOp<MoveKernel<PlanConcat>>(kConcatOp);
  registry.PrivateOp<MoveKernel<PlanShuffle>>(kShuffleOp);
  registry.LayoutConverter<MoveKernel<PlanConversion>>();
}

}  // namespace tenon::cpu
