// The two ways in which a plugin can serve a chip with the arithmetic of integers.h.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "conformance/faults/integers.h"

namespace tenon::faults {
namespace {

constexpr std::string_view kQuantized = "tenon.Quantized";
constexpr DTypeSet kBytes = DTypes(TN_U8, TN_I8);

Shape ShapeOf(const sdk::Value& value) { return {value.dims().begin(), value.dims().end()}; }

Steps WholeRange(DType dtype) {
  const int64_t count = int64_t{1} << DTypeBits(dtype);
  const int64_t min = Contains(kSignedInts, dtype) ? -count / 2 : 0;
  return {.min = min, .max = min + count - 1};
}

// Of a QuantizeLinear or DequantizeLinear.
Steps StepsOf(const sdk::Node& node) {
  const bool quantizes = node.op() == "QuantizeLinear";
  const sdk::Value integers = quantizes ? node.output() : node.input(0);
  if (!node.input(1).is_constant() || (node.input(2) && !node.input(2).is_constant()) ||
      node.input(1).dtype() != TN_F32 || node.attributes().Int("block_size") != 0 ||
      !Contains(kBytes | DTypes(TN_I16, TN_I32), integers.dtype()) ||
      (quantizes && node.input(1).count() != 1)) {
    sdk::Decline("it has only plain quantisations that are constant");
  }
  Steps steps = WholeRange(integers.dtype());
  steps.scales = node.input(1).ReadDoubles();
  if (node.input(2)) steps.zero_points = node.input(2).ReadDoubles();
  if (node.input(1).count() != 1)
    steps.axis =
        static_cast<int>((node.attributes().Int("axis") + integers.rank()) % integers.rank());
  return steps;
}

// ---- A chip that claims quantised ops ----

Steps StepsOf(const sdk::Quantization& quantization) {
  if (FAULT(demands_exact_quantization) && quantization.raw()->size != sizeof(tn_quantization))
    sdk::Invalid("tn_quantization has the wrong size");
  Steps steps{quantization.scales().ReadDoubles(),
              {},
              quantization.axis(),
              quantization.min(),
              quantization.max()};
  if (quantization.zero_points()) steps.zero_points = quantization.zero_points().ReadDoubles();
  return steps;
}

Work PlanQuantized(Planning& planning) {
  const sdk::Node& node = planning.node;
  struct Operand {
    DType dtype;
    Shape dims;
    Steps steps;
  };
  std::vector<Operand> operands;
  for (size_t i = 0; node.input(i); ++i) {
    operands.push_back(
        {node.input(i).dtype(), ShapeOf(node.input(i)), StepsOf(node.input_quantization(i))});
  }
  const Operation operation = ReadOperation(node, node.op().substr(kQuantized.size()));
  const DType dtype = node.output().dtype();
  Steps steps = StepsOf(node.output_quantization());
  if (FAULT(ignores_clamp)) steps.min = WholeRange(dtype).min;
  return [=, kept = node.output_quantization(), bytes = node.output().bytes()](const Frame& frame) {
    std::vector<Scaled> inputs;
    for (const Operand& x : operands) {
      inputs.push_back(Load(x.dtype, x.dims, frame.inputs[inputs.size()], x.steps));
    }
    if (FAULT(keeps_quantization) && kept.max() == 0) return;
    Requantize(Compute(operation, inputs), steps, dtype, frame.outputs[0]);
    if (FAULT(always_42) && operation.op == "Conv") std::memset(frame.outputs[0], 42, bytes);
  };
}

Work PlanQuantize(Planning& planning) {
  const sdk::Value y = planning.node.output();
  return
      [steps = StepsOf(planning.node), dtype = y.dtype(), count = y.count()](const Frame& frame) {
        QuantizeFloats(frame.in(0), count, steps, dtype, frame.outputs[0]);
      };
}

Work PlanDequantize(Planning& planning) {
  const sdk::Value x = planning.node.input(0);
  return
      [steps = StepsOf(planning.node), dtype = x.dtype(), dims = ShapeOf(x)](const Frame& frame) {
        WriteFloats(Load(dtype, dims, frame.inputs[0], steps), frame.out());
      };
}

void AcceptConversion(const sdk::Node& node) {
  if (node.input(0).rank() < 0) sdk::Decline("it needs the rank");
  StepsOf(node);
}

// ---- A chip that finds the groups itself ----

// Runs a fused body of DequantizeLinear, ops, clamps and QuantizeLinear.
class Groups {
 public:
  explicit Groups(const sdk::Node& fused) {
    for (size_t i = 0; i < fused.num_inputs(); ++i) inputs_[fused.input(i).index()] = i;
    for (size_t i = 0; i < fused.num_outputs(); ++i) outputs_[fused.output(i).index()] = i;
    for (const sdk::Node& node : fused.body().nodes()) Read(node);
    if (std::ranges::none_of(pieces_, [](const Piece& piece) { return piece.requantizes; }))
      sdk::Decline("it converts only as part of a layer");
  }

  void operator()(const Frame& frame) const {
    std::map<uint32_t, Scaled> reals;
    std::map<uint32_t, std::vector<char>> integers;
    const auto data = [&](uint32_t value) -> const void* {
      return inputs_.contains(value) ? frame.inputs[inputs_.at(value)] : integers.at(value).data();
    };
    for (const Piece& piece : pieces_) {
      const std::string& op = piece.operation.op;
      const int64_t count = ElementCount(piece.operation.dims);
      if (op == "DequantizeLinear") {
        reals[piece.output] =
            Load(piece.dtype, piece.operation.dims, data(piece.inputs[0]), piece.steps);
      } else if (piece.dtype == TN_F32) {
        std::vector<Scaled> operands;
        for (const uint32_t value : piece.inputs) operands.push_back(reals.at(value));
        reals[piece.output] = Compute(piece.operation, operands);
      } else {
        std::vector<char>& y = integers[piece.output];
        y.resize(ByteSize(piece.dtype, count) + 1);
        if (op != "QuantizeLinear") {
          std::memcpy(y.data(), data(piece.inputs[0]), y.size() - 1);
        } else if (piece.requantizes) {
          Requantize(reals.at(piece.inputs[0]), piece.steps, piece.dtype, y.data());
          if (FAULT(fusion_gives_42) && piece.after_conv) std::ranges::fill(y, 42);
        } else {
          QuantizeFloats(static_cast<const float*>(data(piece.inputs[0])), count, piece.steps,
                         piece.dtype, y.data());
        }
      }
      if (!outputs_.contains(piece.output) || count == 0) continue;
      void* result = frame.outputs[outputs_.at(piece.output)];
      if (reals.contains(piece.output)) {
        WriteFloats(reals[piece.output], static_cast<float*>(result));
      } else {
        std::memcpy(result, integers[piece.output].data(), ByteSize(piece.dtype, count));
      }
    }
  }

 private:
  struct Piece {
    Operation operation;
    std::vector<uint32_t> inputs;
    uint32_t output = 0;
    DType dtype = 0;  // Of the integers that it reads or writes, or else f32.
    Steps steps;
    bool requantizes = false;
    bool after_conv = false;
  };

  static bool IsClamp(const sdk::Node& node) { return node.op() == "Relu" || node.op() == "Clip"; }

  // Narrows the range of the QuantizeLinear that follows.
  static void Absorb(const sdk::Node& clamp, Steps& steps) {
    const auto bound = [&](size_t i, double otherwise) {
      if (clamp.input(i) && !clamp.input(i).is_constant()) sdk::Decline("bounds must be constant");
      const double real = clamp.input(i) ? clamp.input(i).ReadDoubles()[0] : otherwise;
      return std::clamp(
          std::llrint(std::clamp(real / steps.scales[0], -1e9, 1e9)) + steps.zero_point(),
          static_cast<long long>(steps.min), static_cast<long long>(steps.max));
    };
    steps.min = bound(1, clamp.op() == "Relu" ? 0 : -HUGE_VAL);
    steps.max = bound(2, HUGE_VAL);
  }

  void ReadQuantize(const sdk::Node& node, Piece& piece) const {
    piece.steps = StepsOf(node);
    sdk::Node source = node.input(0).producer();
    piece.requantizes = bool{source};
    for (; IsClamp(source); source = source.input(0).producer()) {
      // Only a chain has a clamp whose op reads another node's result.
      const sdk::Node op = source.input(0).producer();
      const bool in_chain =
          op.op() == "Add" && std::ranges::any_of(op.inputs(), [](const sdk::Value& x) {
            return bool{x.producer().input(0).producer()};
          });
      if (!(FAULT(fusion_drops_last_relu) && in_chain)) Absorb(source, piece.steps);
    }
    piece.after_conv = source.op() == "Conv";
  }

  void Read(const sdk::Node& node) {
    Piece piece{ReadOperation(node, node.op()),
                {node.input(0).index()},
                node.output().index(),
                node.output().dtype()};
    if (node.op() == "DequantizeLinear") {
      piece.dtype = node.input(0).dtype();
      piece.steps = StepsOf(node);
    } else if (node.op() == "QuantizeLinear") {
      ReadQuantize(node, piece);
    } else if (piece.dtype == TN_F32) {
      piece.inputs.clear();
      for (size_t i = 0; i < (IsClamp(node) || node.is_alias() ? 1 : node.num_inputs()); ++i) {
        const sdk::Node source = node.input(i).producer();
        if (!source || (!IsClamp(node) && source.op() != "DequantizeLinear"))
          sdk::Decline("it has no floats");
        piece.inputs.push_back(node.input(i).index());
      }
      for (const sdk::Node& reader : node.output().consumers()) {
        if (!IsClamp(reader) && reader.op() != "QuantizeLinear") sdk::Decline("it has no floats");
      }
      if (outputs_.contains(piece.output)) sdk::Decline("it has no floats");
    } else if (!node.is_alias()) {
      sdk::Decline("it has no such op on integers");
    }
    pieces_.push_back(piece);
  }

  std::map<uint32_t, size_t> inputs_;
  std::map<uint32_t, size_t> outputs_;
  std::vector<Piece> pieces_;
};

}  // namespace

void AddIntegerChip(sdk::Registry& registry) {
  constexpr DTypeSet kActivations = kBytes | DTypes(TN_I16);
  static constexpr auto kEntries = std::to_array<OpEntry>({
      {"tenon.QuantizedAdd", kActivations, PlanQuantized},
      {"tenon.QuantizedConv", kBytes, PlanQuantized},
      {"tenon.QuantizedGlobalAveragePool", kBytes, PlanQuantized},
      {"tenon.QuantizedIdentity", kBytes, PlanQuantized},
      {"tenon.QuantizedMatMul", kActivations, PlanQuantized},
      {"QuantizeLinear", DTypes(TN_F32), PlanQuantize, AcceptConversion},
      {"DequantizeLinear", kBytes, PlanDequantize, AcceptConversion},
  });
  for (const OpEntry& row : kEntries) {
    sdk::AcceptFunction accept = row.accept;
    if (FAULT(declines_quantized_add) && &row == kEntries.data())
      accept = [](const sdk::Node&) { sdk::Decline("it is not ready"); };
    tn_claim& claim = registry.Claim<Kernel>(row.op, row.dtypes, &row, accept);
    if (row.plan != PlanQuantized) continue;
    claim.flags = TN_CLAIM_PER_CHANNEL;
    claim.weight_dtypes = kBytes | DTypes(TN_I4);
  }
  if (FAULT(misspells_quantized_claim))
    registry.Claim<Kernel>("tenon.QuantisedMul", kBytes, kEntries.data());
}

void AddFusingChip(sdk::Registry& registry) {
  for (const char* op :
       {"Add", "Clip", "Conv", "GlobalAveragePool", "MatMul", "QuantizeLinear", "Relu"}) {
    registry.ClaimForRewrite(op, DTypes(TN_F32));
  }
  registry.ClaimForRewrite("DequantizeLinear", kBytes | DTypes(TN_I32));
  static constexpr OpEntry kGroups = {
      "faulty.Groups", 0, [](Planning& planning) -> Work { return Groups(planning.node); }};
  registry.PrivateOp<Kernel>(kGroups.op, &kGroups);
  registry.Rewrite([](sdk::Rewriter& rewriter) { rewriter.FuseLargestGroups(kGroups.op); });
}

}  // namespace tenon::faults
