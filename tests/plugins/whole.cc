// A device like an NPU: it has no kernel for any one op, and compiles whole subgraphs for fixed
// shapes. It is not re-entrant. The option `refuse` names an op that its rewrite hands back.
#include <cstring>
#include <optional>

#include "tests/plugins/primitive_kernels.h"

namespace tenon::testing {
namespace {

constexpr const char* kSubgraphOp = "whole.Subgraph";

class Subgraph {
 public:
  static constexpr uint32_t kFlags = TN_KERNEL_EXPENSIVE_PREPARE;

  struct Instruction {
    std::optional<HostKernel> kernel;  // None for an alias.
    std::vector<int> inputs;           // Indices of values, or -1.
    std::vector<int> outputs;
  };
  struct Compiled {
    std::vector<HostKernel::Operand> values;
    std::vector<uint64_t> offsets;  // In the scratch.
    std::vector<int> inputs;
    std::vector<int> outputs;
    std::vector<Instruction> code;
  };

  Compiled Prepare(sdk::Preparing& preparing) const {
    const sdk::TraceSpan span(preparing, "compile a subgraph");
    preparing.Progress("compiling", 0);
    const sdk::Subgraph body = preparing.node().body();
    Compiled compiled{.inputs = Indices(body.inputs()), .outputs = Indices(body.outputs())};
    int64_t scratch = 0;
    for (const sdk::Value& value : body.values()) {
      compiled.values.push_back({value.dtype(), {value.dims().begin(), value.dims().end()}});
      compiled.offsets.push_back(scratch);
      if (value.producer() && !value.is_output())
        scratch += sdk::RoundUp(static_cast<int64_t>(value.bytes()), 64);
    }
    preparing.SetScratch(scratch);
    for (const sdk::Node& node : body.nodes()) {
      if (node.output().count() == 0) continue;
      compiled.code.push_back({node.is_alias() ? std::nullopt : std::optional(HostKernel(node)),
                               Indices(node.inputs()), Indices(node.outputs())});
    }
    return compiled;
  }

  void Launch(const sdk::Call& call, const Compiled& compiled) const {
    std::vector<HostKernel::Operand> values = compiled.values;
    for (size_t i = 0; call.scratch().bytes() > 0 && i < values.size(); ++i)
      values[i].data = call.scratch().data<char>() + compiled.offsets[i];
    for (size_t i = 0; i < compiled.inputs.size(); ++i)
      values[compiled.inputs[i]].data = call.input(i).data();
    for (size_t i = 0; i < compiled.outputs.size(); ++i)
      values[compiled.outputs[i]].data = call.output(i).data();
    const auto pick = [&](const std::vector<int>& indices) {
      std::vector<HostKernel::Operand> operands;
      for (const int index : indices)
        operands.push_back(index >= 0 ? values[index] : HostKernel::Operand());
      return operands;
    };
    for (const Instruction& instruction : compiled.code) {
      if (instruction.kernel) {
        instruction.kernel->Run(pick(instruction.inputs), pick(instruction.outputs));
      } else {
        const HostKernel::Operand& from = values[instruction.inputs[0]];
        std::memcpy(values[instruction.outputs[0]].data, from.data,
                    ByteSize(from.dtype, ElementCount(from.dims)));
      }
    }
  }

 private:
  static std::vector<int> Indices(const std::vector<sdk::Value>& values) {
    std::vector<int> indices;
    for (const sdk::Value& value : values)
      indices.push_back(value ? static_cast<int>(value.index()) : -1);
    return indices;
  }
};

void Rewrite(sdk::Rewriter& rewriter) {
  const std::string refused = rewriter.Option("refuse").value_or("");
  for (const sdk::Node& node : rewriter.nodes()) {
    if (node.op() == refused) {
      rewriter.HandBack(node, "it was told to refuse " + refused);
    } else if (node.op() == "Cosh") {
      rewriter.Expand(node, "(x) => (y) { e = Exp(x)  y = (e + 1 / e) * 0.5 }");
    }
  }
  rewriter.FuseLargestGroups(kSubgraphOp);
}

void Register(sdk::Registry& registry) {
  registry.HostDevice("Whole subgraphs only");
  for (const char* op : PrimitiveOps())
    registry.ClaimForRewrite(op, DTypes(TN_F32, TN_I32, TN_I64, TN_BOOL));
  registry.ClaimForRewrite("Cosh", DTypes(TN_F32));
  registry.PrivateOp<Subgraph>(kSubgraphOp);
  registry.Rewrite(Rewrite);
}

}  // namespace
}  // namespace tenon::testing

TENON_PLUGIN("whole", "Tenon", "1", 0, tenon::testing::Register)
