// Single element-wise nodes on f32, which start faster than a chain (chain.cc) and work in place.

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>
#include <vector>

#include "plugins/cpu/kernels/activation.h"
#include "plugins/cpu/kernels/layout.h"

namespace tenon::cpu {
namespace {

class UnaryKernel {
 public:
  explicit UnaryKernel(sdk::Creating& creating)
      : activation_(ActivationOf(creating.node()).value_or(ReadActivation(creating.node()))),
        function_(MachineOf(creating).unary(activation_.kind)) {}

  static void Accept(const sdk::Node& node) {
    if (!ActivationOf(node)) sdk::Decline("its other inputs are not constants that are tuned for");
  }

  static size_t Prepare(sdk::Preparing& preparing) {
    StateOutputBytes(preparing);
    preparing.AllowOverwrite(0, 0);
    return Size(preparing.output().count());
  }

  void Launch(const sdk::Call& call, size_t count) const {
    const tn_call& raw = *call.raw_call();
    const auto* x = static_cast<const float*>(raw.inputs[0]->data);
    auto* y = static_cast<float*>(raw.outputs[0]->data);
    if (count <= kFew) {
      function_(x, y, count, 1, 0, activation_);
    } else {
      Share(call, x, y, count);
    }
  }

 private:
  static constexpr size_t kFew = 1024;

  // Apart, so that a launch on few elements sets up no stack frame for it.
  [[gnu::noinline]] void Share(const sdk::Call& call, const float* x, float* y,
                               size_t count) const {
    WorkersOf(call).Split(count, 1, [&](size_t begin, size_t end, size_t) {
      function_(x + begin, y + begin, end - begin, 1, 0, activation_);
    });
  }

  Activation activation_;
  UnaryFunction function_;
};

struct BinaryRow {
  std::string_view op;
  Binary kind;
};

constexpr std::array<BinaryRow, 8> kBinaryRows = {{
    {"Add", Binary::kAdd},
    {"Sum", Binary::kAdd},
    {"Sub", Binary::kSub},
    {"Mul", Binary::kMul},
    {"Div", Binary::kDiv},
    {"Max", Binary::kMax},
    {"Min", Binary::kMin},
    {"PRelu", Binary::kPRelu},
}};

class BinaryKernel {
 public:
  struct Plan {
    BinaryFunction direct = nullptr;
    size_t count = 0;
    // The first combines inputs 0 and 1, and each other the result so far and the next input.
    std::vector<Broadcast> passes;
  };

  explicit BinaryKernel(sdk::Creating& creating)
      : kind_(BinaryOf(PrincipalOf(creating.node()).op()).value_or(Binary::kAdd)),
        operands_(PrincipalOf(creating.node()).num_inputs()),
        activation_(ReadActivation(creating.node())) {}

  Plan Prepare(sdk::Preparing& preparing) const {
    StateOutputBytes(preparing);
    const sdk::Value y = preparing.output();
    const size_t rank = y.dims().size();
    const Steps steps = StepsOf(y);
    Plan plan;
    for (size_t i = 1; i < operands_; ++i) {
      plan.passes.emplace_back(
          MachineOf(preparing), kind_,
          LoopsOver(y.dims(), steps, i == 1 ? BroadcastSteps(preparing.input(0), rank) : steps,
                    BroadcastSteps(preparing.input(i), rank)),
          i + 1 == operands_ ? activation_ : Activation{});
    }
    if (operands_ > 2) return plan;
    for (size_t i = 0; i < operands_; ++i) {
      const sdk::Value x = preparing.input(i);
      if (x.count() == y.count() && x.layout() == y.layout()) preparing.AllowOverwrite(0, i);
    }
    plan.direct = plan.passes[0].direct();
    plan.count = plan.passes[0].run();
    return plan;
  }

  static void Launch(const sdk::Call& call, const Plan& plan) {
    if (plan.direct == nullptr) {
      RunPasses(call, plan);
      return;
    }
    const tn_call& raw = *call.raw_call();
    plan.direct(static_cast<const float*>(raw.inputs[0]->data),
                static_cast<const float*>(raw.inputs[1]->data),
                static_cast<float*>(raw.outputs[0]->data), plan.count);
  }

 private:
  [[gnu::noinline]] static void RunPasses(const sdk::Call& call, const Plan& plan) {
    auto* y = call.output().data<float>();
    for (size_t i = 0; i < plan.passes.size(); ++i) {
      plan.passes[i].Run(WorkersOf(call), i == 0 ? call.input(0).data<float>() : y,
                         call.input(i + 1).data<float>(), y);
    }
  }

  Binary kind_;
  size_t operands_;
  Activation activation_;
};

Affine AffineOfBatchNorm(const sdk::Node& node) {
  Affine affine(Size(node.input(1).count()));
  affine.Then(Step::kBatchNorm, node, 1, node.attributes().Float("epsilon"));
  return affine;
}

// Whether each step of (x - mean) * factor + bias fits f32 wherever the result does. The borrowed
// kernel, which computes in f64, takes the rest.
bool BatchNormFitsF32(const sdk::Node& node) {
  // Adding this much to the largest float still rounds to that float.
  const auto is_small = [](double value) { return std::abs(value) <= 0x1p100; };
  const auto is_factor = [&](double value) {
    return value == 0 || (is_small(value) && is_small(1 / value));
  };
  return std::ranges::all_of(node.input(2).ReadDoubles(), is_small) &&
         std::ranges::all_of(node.input(3).ReadDoubles(), is_small) &&
         std::ranges::all_of(AffineOfBatchNorm(node).scale, is_factor);
}

class BatchNormKernel {
 public:
  using Plan = std::vector<Broadcast>;  // One for each pass.

  explicit BatchNormKernel(sdk::Creating& creating) : activation_(ReadActivation(creating.node())) {
    const sdk::Node node = PrincipalOf(creating.node());
    const Affine affine = AffineOfBatchNorm(node);
    if (affine.IsModerate()) {
      AddPass(Binary::kMul, affine.scale);
      AddPass(Binary::kAdd, affine.shift);
      return;
    }
    // A large mean is subtracted first, where it cancels exactly.
    AddPass(Binary::kSub, node.input(3).ReadDoubles());
    AddPass(Binary::kMul, affine.scale);
    AddPass(Binary::kAdd, node.input(2).ReadDoubles());
  }

  Plan Prepare(sdk::Preparing& preparing) const {
    StateOutputBytes(preparing);
    preparing.AllowOverwrite(0, 0);
    const sdk::Value y = preparing.output();
    Steps channel(y.dims().size());
    if (channel.size() > 1) channel[1] = 1;
    const std::vector<Loop> loops = LoopsOver(y.dims(), StepsOf(y), StepsOf(y), channel);
    Plan plan;
    for (const Pass& pass : passes_) {
      plan.emplace_back(MachineOf(preparing), pass.kind, loops,
                        &pass == &passes_.back() ? activation_ : Activation{});
    }
    return plan;
  }

  void Launch(const sdk::Call& call, const Plan& plan) const {
    auto* y = call.output().data<float>();
    for (size_t i = 0; i < plan.size(); ++i) {
      plan[i].Run(WorkersOf(call), i == 0 ? call.input(0).data<float>() : y,
                  passes_[i].operand.data(), y);
    }
  }

 private:
  // Combines the result so far with one number for each channel.
  struct Pass {
    Binary kind;
    std::vector<float> operand;
  };

  void AddPass(Binary kind, const std::vector<double>& operand) {
    passes_.push_back({kind, {operand.begin(), operand.end()}});
  }

  Activation activation_;
  std::vector<Pass> passes_;
};

}  // namespace

std::optional<Binary> BinaryOf(std::string_view op) {
  const auto* row = std::ranges::find(kBinaryRows, op, &BinaryRow::op);
  return row != kBinaryRows.end() ? std::optional(row->kind) : std::nullopt;
}

const char* ObjectToBinary(const sdk::Node& node) {
  const bool tuned =
      BinaryOf(node.op()) && node.num_inputs() >= 2 && node.input(0).dtype() == TN_F32;
  return tuned ? nullptr : "it is not arithmetic on two or more f32 tensors";
}

const char* ObjectToBatchNorm(const sdk::Node& node) {
  if (node.op() != "BatchNormalization" || node.input(0).dtype() != TN_F32 ||
      node.attributes().Int("training_mode") != 0 || node.output(1) || node.output(2)) {
    return "it is not batch normalisation of f32 for inference";
  }
  for (size_t i = 1; i <= 4; ++i) {
    if (!node.input(i).is_constant() || node.input(i).count() != node.input(1).count()) {
      return "its statistics are not constant";
    }
  }
  return BatchNormFitsF32(node) ? nullptr : "its constants are near the limits of f32";
}

void AddArithmeticKernels(sdk::Registry& registry) {
  for (const char* op : ActivationOps()) registry.Claim<UnaryKernel>(op, kF32Only);
  for (const BinaryRow& row : kBinaryRows) {
    registry.Claim<BinaryKernel>(row.op.data(), kF32Only, nullptr, AcceptUnless<ObjectToBinary>);
  }
  registry.Claim<BatchNormKernel>("BatchNormalization", kF32Only, nullptr,
                                  AcceptUnless<ObjectToBatchNorm>);
  registry.PrivateOp<UnaryKernel>(kUnaryOp);
  registry.PrivateOp<BinaryKernel>(kBinaryOp);
  registry.PrivateOp<BatchNormKernel>(kBatchNormOp);
}

}  // namespace tenon::cpu
