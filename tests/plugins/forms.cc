// A device that takes every form of quantised node, and computes each from its tn_quantization
// alone: it expands the node into float ops, which the reference's kernels run. So its results show
// whether the host described the node rightly.
//
// Options: `claims=integers` declines quantised nodes that have floats. `claims=none` declines
// quantised nodes, as a plugin for 1.0 would. `rewrite=fuse` then fuses all that it gets into a
// kernel that is never run; `rewrite=refuse` does the same, but that kernel declines a body in
// which constants are dequantised.
#include <array>
#include <sstream>
#include <string>

#include "plugins/reference/kernels.h"
#include "tenon/sdk.hpp"

namespace tenon::testing {
namespace {

constexpr std::string_view kPrefix = "tenon.Quantized";
constexpr std::array kOps = {"tenon.QuantizedAdd",           "tenon.QuantizedAveragePool",
                             "tenon.QuantizedConcat",        "tenon.QuantizedConv",
                             "tenon.QuantizedConvTranspose", "tenon.QuantizedGather",
                             "tenon.QuantizedGemm",          "tenon.QuantizedGlobalAveragePool",
                             "tenon.QuantizedIdentity",      "tenon.QuantizedMatMul",
                             "tenon.QuantizedMaxPool",       "tenon.QuantizedMul",
                             "tenon.QuantizedPad",           "tenon.QuantizedResize",
                             "tenon.QuantizedSigmoid",       "tenon.QuantizedSoftmax"};

// A constant as a literal of graph text.
std::string Text(const sdk::Value& value) {
  if (!value) return "_";
  std::ostringstream text;
  text.precision(9);
  const auto list = [&](const auto& numbers) {
    for (size_t i = 0; i < numbers.size(); ++i) text << (i > 0 ? "," : "") << numbers[i];
  };
  text << DTypeName(value.dtype()) << '[';
  list(value.dims());
  text << "]{";
  list(value.ReadDoubles());
  text << '}';
  return text.str();
}

std::string Expansion(const sdk::Node& node) {
  const std::string_view op = node.op().substr(kPrefix.size());
  std::ostringstream text;
  for (size_t i = 0; i < node.num_inputs(); ++i) text << (i > 0 ? ", in" : "(in") << i;
  text << ") => (y) { y = " << op << '<';
  for (const char* separator = ""; const tn_attribute* attribute : node.attributes())
    text << std::exchange(separator, ", ") << attribute->name << " = @" << attribute->name;
  text << ">(";
  for (size_t i = 0; i < node.num_inputs(); ++i) {
    text << (i > 0 ? ", " : "");
    const sdk::Quantization steps = node.input_quantization(i);
    if (!steps) {
      text << "in" << i;
      continue;
    }
    text << "DequantizeLinear<axis = " << std::max(steps.axis(), 0)
         << ", block_size = " << steps.block_size() << ">(in" << i << ", " << Text(steps.scales())
         << ", " << Text(steps.zero_points()) << ')';
  }
  text << ")\n";
  if (const sdk::Quantization steps = node.output_quantization()) {
    text << "y = Round(y / " << Text(steps.scales()) << ") - (" << -steps.zero_point() << ')'
         << '\n'
         << "y = Cast<to = " << DTypeName(node.output().dtype()) << ">(Clip(y, " << steps.min()
         << ", " << steps.max() << "))";
  }
  text << '}';
  std::string result = text.str();
  if (const size_t empty = result.find("<>"); empty != std::string::npos) result.erase(empty, 2);
  return result;
}

class Fused {
 public:
  explicit Fused(sdk::Creating& creating) {
    if (creating.Option("rewrite") != "refuse") return;
    for (const sdk::Node& node : creating.node().body().nodes()) {
      if (node.op() == "DequantizeLinear" && node.input(0).is_constant())
        sdk::Decline("weights must be floats");
    }
  }
  static void Launch(const sdk::Call& /*call*/) { throw Error(TN_INTERNAL, "it only compiles"); }
};

void Rewrite(sdk::Rewriter& rewriter) {
  if (rewriter.Option("rewrite")) return rewriter.FuseLargestGroups("forms.Fused");
  for (const sdk::Node& node : rewriter.nodes()) {
    if (node.is_quantized()) rewriter.Expand(node, Expansion(node));
  }
}

void Accept(const sdk::Node& node) {
  if (node.context().Option("claims") == "none") sdk::Decline("it is told to");
  if (node.context().Option("claims") == "integers") sdk::RequireDTypes(node, kInts | kTinyInts);
}

void Register(sdk::Registry& registry) {
  registry.HostDevice("Every quantised form");
  for (const char* op : kOps) {
    tn_claim& claim =
        registry.ClaimForRewrite(op, DTypes(TN_U8, TN_I8, TN_U16, TN_I16, TN_F32), Accept);
    claim.flags = TN_CLAIM_PER_CHANNEL | TN_CLAIM_PER_BLOCK;
    claim.weight_dtypes = DTypes(TN_U8, TN_I8, TN_U16, TN_I16) | kTinyInts;
  }
  reference::AddKernels(registry, 0);
  registry.PrivateOp<Fused>("forms.Fused");
  registry.Rewrite(Rewrite);
}

}  // namespace
}  // namespace tenon::testing

TENON_PLUGIN("forms", "Tenon", "1", TN_PLUGIN_REENTRANT, tenon::testing::Register)
