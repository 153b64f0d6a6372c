#include "core/ops/quantized_ops.h"

#include <algorithm>
#include <initializer_list>
#include <map>
#include <mutex>

#include "core/graph/quantized_group.h"
#include "core/ops/infer.h"
#include "core/ops/registry.h"

namespace tenon::core {
namespace {

bool IsOneOf(const OpDef& op, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, op.name) != names.end();
}

bool HasQuantizedForm(const OpDef& op) {
  if (op.name == "Identity") return true;
  if (op.Is(kAlias | kShapeOnly | kDataDependent | kControlFlow | kStateful) || IsClamp(op) ||
      op.name.find('.') != std::string::npos || op.name == "CastLike") {
    return false;
  }
  const Parameter& result = op.outputs[0];
  return result.dtype_input >= 0 && result.kinds == 1 << TN_KIND_TENSOR &&
         Contains(op.variables[result.variable], TN_F32);
}

// The shapes are those of the op on real numbers.
Status InferQuantized(InferContext& c) {
  const QuantizedGroup& group = *c.node().quantized;
  absl::InlinedVector<TypeSpec, 4> types(group.inputs.size());
  absl::InlinedVector<Operand, 4> operands(c.operands().begin(), c.operands().end());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (group.inputs[i]) operands[i] = {&(types[i] = c.type(i).WithDType(TN_F32))};
  }
  TN_RETURN_IF_ERROR(InferNode(group.real, operands, c.outputs()));
  for (size_t i = 0; i < group.outputs.size(); ++i) {
    if (group.outputs[i]) c.SetDType(i, group.outputs[i].dtype);
  }
  return Ok();
}

}  // namespace

const OpDef* QuantizedOpOf(const OpDef& op) {
  if (!HasQuantizedForm(op)) return nullptr;
  // Never freed, like the standard ops.
  static Mutex guard;
  static auto* const kOps = new std::map<const OpDef*, OpDef>;
  const std::lock_guard lock(guard);
  const auto [entry, is_new] = kOps->try_emplace(&op, op);
  OpDef& quantized = entry->second;
  if (is_new) {
    quantized.name = "tenon.Quantized" + op.name;
    quantized.traits = 0;
    quantized.infer = InferQuantized;
    quantized.decompose = nullptr;
    quantized.parts.clear();
  }
  return &quantized;
}

bool IsOperand(const OpDef& op, size_t input) {
  return !op.IsPlanTime(input) && (input == 0 || !IsOneOf(op, {"Clip", "Pad", "Pow", "Resize"}));
}

bool IsProduct(const OpDef& op) { return IsOneOf(op, {"Conv", "ConvTranspose", "Gemm", "MatMul"}); }

int WeightsInput(const OpDef& op) { return IsProduct(op) ? 1 : op.name == "Gather" ? 0 : kNone; }

bool OnlyMovesData(const OpDef& op) {
  return op.Is(kAlias) ||
         IsOneOf(op, {"DepthToSpace", "Expand", "Gather", "GlobalMaxPool", "MaxPool", "Slice",
                      "SpaceToDepth", "Split", "Tile", "Transpose"});
}

bool IsClamp(const OpDef& op) { return IsOneOf(op, {"Clip", "Relu"}); }

}  // namespace tenon::core
