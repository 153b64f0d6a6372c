// Quantised arithmetic, functions of one byte, which are tables, and concatenation.

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "plugins/cpu/kernels/activation.h"
#include "plugins/cpu/kernels/layout.h"
#include "plugins/cpu/kernels/quantized/quantized.h"

namespace tenon::cpu {
namespace {

// An Add, Sub or Mul node.
class Arithmetic {
 public:
  Arithmetic(const Machine& machine, const sdk::Node& node)
      : routines_(RealOp(node) == "Mul" ? machine.bytes.multiply : machine.bytes.add),
        numbers_{InputFormat(node, 0), InputFormat(node, 1), OutputFormat(node)} {
    const double a = node.input_quantization(0).scale();
    const double b = node.input_quantization(1).scale();
    const double y = node.output_quantization().scale();
    numbers_.a_factor = ToFactor((RealOp(node) == "Mul" ? a * b : a) / y);
    numbers_.b_factor = ToFactor((RealOp(node) == "Sub" ? -b : b) / y);
  }

  void Run(Repeated repeated, const uint8_t* a, const uint8_t* b, uint8_t* y, size_t count) const {
    routines_[static_cast<size_t>(repeated)](a, b, y, count, numbers_);
  }

 private:
  decltype(ByteRoutines::add) routines_;
  ByteArithmetic numbers_;
};

class ArithmeticKernel {
 public:
  explicit ArithmeticKernel(sdk::Creating& creating)
      : arithmetic_(MachineOf(creating), PrincipalOf(creating.node())) {}

  static Runs Prepare(sdk::Preparing& preparing) {
    StateOutputBytes(preparing);
    const sdk::Value y = preparing.output();
    for (size_t i = 0; i < 2; ++i) {
      const sdk::Value x = preparing.input(i);
      if (x.count() == y.count() && x.layout() == y.layout()) preparing.AllowOverwrite(0, i);
    }
    const size_t rank = y.dims().size();
    return Runs(LoopsOver(y.dims(), StepsOf(y), BroadcastSteps(preparing.input(0), rank),
                          BroadcastSteps(preparing.input(1), rank)));
  }

  void Launch(const sdk::Call& call, const Runs& runs) const {
    const auto* a = call.input(0).data<const uint8_t>();
    const auto* b = call.input(1).data<const uint8_t>();
    auto* y = call.output().data<uint8_t>();
    runs.ForEach(WorkersOf(call), [&](const Offsets& at, size_t count) {
      arithmetic_.Run(runs.repeated(), a + at.a, b + at.b, y + at.y, count);
    });
  }

 private:
  Arithmetic arithmetic_;
};

std::optional<Activation> FunctionOf(const sdk::Node& node) {
  if (!node.is_quantized()) return std::nullopt;
  return RealOp(node) == "Identity" ? Activation{} : ActivationOf(RealOp(node), node);
}

// A function's result for each byte.
using Table = std::array<uint8_t, 256>;

Table ApplyFunction(const Machine& machine, const sdk::Node& node, const Table& x) {
  const ByteFormat input = InputFormat(node);
  const ByteFormat output = OutputFormat(node);
  const float x_scale = node.input_quantization(0).scale();
  const float y_scale = node.output_quantization().scale();
  std::array<float, 256> real{};
  std::ranges::transform(x, real.begin(), [&](uint8_t byte) {
    return static_cast<float>((byte ^ input.flip()) - input.flip() - input.zero_point) * x_scale;
  });
  const Activation function = FunctionOf(node).value_or(Activation{});
  machine.unary(function.kind)(real.data(), real.data(), real.size(), 1, 0, function);
  Table y{};
  std::ranges::transform(real, y.begin(), [&](float value) {
    const double steps = std::isnan(value) ? 0 : std::nearbyint(value / y_scale);
    return static_cast<uint8_t>(static_cast<int32_t>(
        std::clamp<double>(steps + output.zero_point, output.min, output.max)));
  });
  return y;
}

class TableKernel {
 public:
  static void Accept(const sdk::Node& node) {
    if (!IsByteFunction(node))
      sdk::Decline("its other inputs are not constants that are tuned for");
  }

  // Runs the nodes on every byte, so each rounds just as it would by itself.
  explicit TableKernel(sdk::Creating& creating) {
    const Machine& machine = MachineOf(creating);
    const sdk::Node whole = creating.node();
    std::map<const tn_value*, Table> tables;
    Table& bytes = tables[whole.input(0).raw()];
    std::iota(bytes.begin(), bytes.end(), 0);
    for (const sdk::Node& node : whole.is_quantized() ? std::vector{whole} : whole.body().nodes()) {
      const Table& x = tables.at(node.input(0).raw());
      if (IsByteFunction(node)) {
        table_ = ApplyFunction(machine, node, x);
      } else {
        Arithmetic(machine, node)
            .Run(Repeated::kNeither, x.data(), tables.at(node.input(1).raw()).data(), table_.data(),
                 table_.size());
      }
      tables[node.output().raw()] = table_;
    }
  }

  static size_t Prepare(sdk::Preparing& preparing) {
    StateOutputBytes(preparing);
    preparing.AllowOverwrite(0, 0);
    return Size(preparing.output().count());
  }

  void Launch(const sdk::Call& call, size_t count) const {
    const auto* x = call.input(0).data<const uint8_t>();
    auto* y = call.output().data<uint8_t>();
    WorkersOf(call).Split(count, 1, [&](size_t begin, size_t end, size_t) {
      LookUp(table_.data(), x + begin, y + begin, end - begin);
    });
  }

 private:
  static void LookUp(const uint8_t* table, const uint8_t* x, uint8_t* y, size_t count) {
#pragma GCC unroll 8
    for (size_t i = 0; i < count; ++i) y[i] = table[x[i]];
  }

  Table table_{};
};

class ConcatKernel {
 public:
  // An input's runs, and where they start in the result.
  struct Part {
    Runs runs;
    int64_t start;
  };

  explicit ConcatKernel(sdk::Creating& creating) {
    const sdk::Node node = PrincipalOf(creating.node());
    const double y_scale = node.output_quantization().scale();
    for (size_t i = 0; i < node.num_inputs(); ++i) {
      const float factor = ToFactor(node.input_quantization(i).scale() / y_scale);
      numbers_.push_back({InputFormat(node, i), {}, OutputFormat(node), factor});
    }
  }

  static std::vector<Part> Prepare(sdk::Preparing& preparing) {
    StateOutputBytes(preparing);
    const sdk::Node node = PrincipalOf(preparing.node());
    const size_t axis = sdk::NormalizeAxis(node.attributes().Int("axis"), node.output().rank());
    const Steps steps = StepsOf(preparing.output());
    std::vector<Part> parts;
    int64_t start = 0;
    for (size_t i = 0; i < node.num_inputs(); ++i) {
      const sdk::Value x = preparing.input(i);
      parts.push_back({Runs(LoopsOver(x.dims(), steps, StepsOf(x))), start * steps[axis]});
      start += x.dims()[axis];
    }
    return parts;
  }

  void Launch(const sdk::Call& call, const std::vector<Part>& parts) const {
    const auto add = MachineOf(call).bytes.add[static_cast<size_t>(Repeated::kSecond)];
    for (size_t i = 0; i < parts.size(); ++i) {
      if (call.input(i).count() == 0) continue;
      const auto* x = call.input(i).data<const uint8_t>();
      uint8_t* y = call.output().data<uint8_t>() + parts[i].start;
      const ByteArithmetic& numbers = numbers_[i];
      const bool copies = numbers.a_factor == 1 && numbers.a == numbers.y;
      parts[i].runs.ForEach(WorkersOf(call), [&](const Offsets& at, size_t count) {
        // To requantise is to add nothing.
        copies ? void(std::copy_n(x + at.a, count, y + at.y))
               : add(x + at.a, x, y + at.y, count, numbers);
      });
    }
  }

 private:
  std::vector<ByteArithmetic> numbers_;  // By input.
};

}  // namespace

bool IsByteFunction(const sdk::Node& node) { return FunctionOf(node).has_value(); }

bool IsByteArithmetic(const sdk::Node& node) {
  const std::string_view op = RealOp(node);
  return node.is_quantized() && (op == "Add" || op == "Sub" || op == "Mul");
}

void AddQuantizedElementwiseKernels(sdk::Registry& registry) {
  for (const char* op : {"tenon.QuantizedAdd", "tenon.QuantizedSub", "tenon.QuantizedMul"})
    registry.Claim<ArithmeticKernel>(op, kBytes);
  for (const char* op :
       {"tenon.QuantizedIdentity", "tenon.QuantizedLeakyRelu", "tenon.QuantizedHardSigmoid",
        "tenon.QuantizedHardSwish", "tenon.QuantizedSigmoid", "tenon.QuantizedTanh",
        "tenon.QuantizedErf", "tenon.QuantizedGelu", "tenon.QuantizedExp", "tenon.QuantizedSqrt",
        "tenon.QuantizedReciprocal", "tenon.QuantizedNeg", "tenon.QuantizedAbs",
        "tenon.QuantizedPow"}) {
    registry.Claim<TableKernel>(op, kBytes);
  }
  registry.Claim<ConcatKernel>("tenon.QuantizedConcat", kBytes);
  registry.PrivateOp<ArithmeticKernel>(kByteBinaryOp);
  registry.PrivateOp<TableKernel>(kTableOp);
  registry.PrivateOp<ConcatKernel>(kByteConcatOp);
}

}  // namespace tenon::cpu
