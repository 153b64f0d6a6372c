#include "core/runtime/kernels/claims.h"

#include "core/graph/quantized_group.h"
#include "core/ops/build.h"
#include "core/ops/quantized_ops.h"

namespace tenon::core {
namespace {

// Whether a claim of the node's quantised op takes its dtypes and its kind of scales.
Status CheckQuantizedClaim(const tn_claim& claim, const tn_device_info& device, const Graph& graph,
                           const Node& node) {
  const QuantizedGroup& group = *node.quantized;
  const OpDef& op = *group.real.op;
  const auto lacks = [&](const auto&... what) {
    return Unsupported("it has no kernel for ", node.op->name, " with ", what...);
  };
  const DTypeSet dtypes = device.dtypes != 0 ? claim.dtypes & device.dtypes : claim.dtypes;
  for (size_t i = 0; i < group.inputs.size(); ++i) {
    if (node.inputs[i] == kNone) continue;
    const Quantization& steps = group.inputs[i];
    const DType dtype = graph.type(node.inputs[i]).dtype();
    if (static_cast<int>(i) == WeightsInput(op)) {
      if (!Contains(claim.weight_dtypes != 0 ? claim.weight_dtypes : dtypes, dtype))
        return lacks(DTypeName(dtype), " weights");
      if (steps.block_size > 0 && (claim.flags & TN_CLAIM_PER_BLOCK) == 0)
        return lacks("a scale for each block");
      if (steps.block_size == 0 && steps.axis != kNone && (claim.flags & TN_CLAIM_PER_CHANNEL) == 0)
        return lacks("a scale for each channel");
    } else if (steps ? dtype != TN_I32 : Contains(kFloats, dtype) && IsOperand(op, i)) {
      if (!Contains(dtypes, dtype))
        return lacks("input ", op.input(i).name, " in ", DTypeName(dtype));
    }
  }
  for (const ValueId id : node.outputs) {
    if (id != kNone && !Contains(dtypes, graph.type(id).dtype()))
      return lacks("a result in ", DTypeName(graph.type(id).dtype()));
  }
  return Ok();
}

}  // namespace

bool Covers(const Claim& claim, const tn_device_info& device, const OpDef& op, DType dtype) {
  const OpDef* version = op.FindVersion(claim.table.version);
  return version != nullptr && (version == &op || Contains(MainDTypes(*version), dtype)) &&
         Contains(claim.table.dtypes, dtype) &&
         (device.dtypes == 0 || Contains(device.dtypes, dtype));
}

StatusOr<const Claim*> FindClaim(const Device& device, const Environment& environment,
                                 const Graph& graph, Node& node, View& view) {
  const std::string& name = node.op->name;
  const auto claims = device.backend().claims.find(name);
  if (claims == device.backend().claims.end()) return Unsupported("it has no kernel for ", name);
  // A quantised op has the versions of the op on real numbers.
  const Node& real = HasQuantizedOp(node) ? node.quantized->real : node;
  const OpDef& op = *real.op;
  const DType dtype = MainDType(graph, node);
  Status refusal;
  for (const Claim& claim : claims->second) {
    if (HasQuantizedOp(node) && op.FindVersion(claim.table.version) != nullptr) {
      const Status covered = CheckQuantizedClaim(claim.table, device.info(), graph, node);
      refusal.Update(covered);
      if (!covered.ok()) continue;
    } else if (!Covers(claim, device.info(), op, dtype)) {
      continue;
    }
    node.shown_as = op.FindVersion(claim.table.version);
    if (node.shown_as != &op) {
      if (const Status fits = CheckExpressible(graph, real, *node.shown_as); !fits.ok()) {
        refusal.Update(Unsupported("it has ", name, " at version ", claim.table.version, ", where ",
                                   MessageOf(fits)));
        continue;
      }
      DropUnknownOutputs(node, *node.shown_as);
    }
    if (claim.table.accepts == nullptr) return &claim;
    const Status answer = DeviceContext(device, environment)
                              .Call(claim.table.accepts, claim.table.user, view.Single(node));
    if (answer.ok()) return &claim;
    if (CodeOf(answer) != TN_UNSUPPORTED) return device.Note(answer);
    refusal.Update(answer);
  }
  if (!refusal.ok()) return refusal;
  if (std::ranges::none_of(claims->second, [&](const Claim& claim) {
        return op.FindVersion(claim.table.version);
      })) {
    return Unsupported("it has ", name, " at version ", claims->second[0].table.version,
                       ", and this Tenon has version ", op.version);
  }
  return Unsupported("it has no kernel for ", name, " on ", DTypeName(dtype));
}

}  // namespace tenon::core
