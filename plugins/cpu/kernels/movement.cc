// Ops that move elements without looking at them.

#include <utility>
#include <vector>

#include "plugins/cpu/kernels/dtypes.h"
#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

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

}  // namespace

void AddMovementKernels(sdk::Registry& registry) {
  registry.Claim<MoveKernel<PlanTranspose>>("Transpose", kWholeBytes);
  registry.Claim<MoveKernel<PlanExpand>>("Expand", kWholeBytes);
  registry.Claim<MoveKernel<PlanSlice>>("Slice", kWholeBytes);
  registry.Claim<MoveKernel<PlanSplit>>("Split", kWholeBytes, nullptr, AcceptSplit);
  registry.Claim<MoveKernel<PlanConcat>>("Concat", kWholeBytes);
  registry.PrivateOp<MoveKernel<PlanSlice>>(kSliceOp);
  registry.PrivateOp<MoveKernel<PlanSplit>>(kSplitOp);
  registry.PrivateOp<MoveKernel<PlanConcat>>(kConcatOp);
  registry.PrivateOp<MoveKernel<PlanShuffle>>(kShuffleOp);
  registry.LayoutConverter<MoveKernel<PlanConversion>>();
}

}  // namespace tenon::cpu
