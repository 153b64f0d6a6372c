#include "core/runtime/kernels/claims.h"

#include "core/ops/build.h"

namespace tenon::core {

bool Covers(const Claim& claim, const tn_device_info& device, const OpDef& op, DType dtype) {
  const OpDef* version = op.FindVersion(claim.table.version);
  return version != nullptr && (version == &op || Contains(MainDTypes(*version), dtype)) &&
         Contains(claim.table.dtypes, dtype) &&
         (device.dtypes == 0 || Contains(device.dtypes, dtype));
}

StatusOr<const Claim*> FindClaim(const Device& device, const Environment& environment,
                                 const Graph& graph, Node& node, View& view) {
  const OpDef& op = *node.op;
  const auto claims = device.backend().claims.find(op.name);
  if (claims == device.backend().claims.end()) return Unsupported("it has no kernel for ", op.name);
  const DType dtype = MainDType(graph, node);
  Status refusal;
  for (const Claim& claim : claims->second) {
    if (!Covers(claim, device.info(), op, dtype)) continue;
    node.shown_as = op.FindVersion(claim.table.version);
    if (node.shown_as != &op) {
      if (const Status fits = CheckExpressible(graph, node, *node.shown_as); !fits.ok()) {
        refusal.Update(Unsupported("it has ", op.name, " at version ", claim.table.version,
                                   ", where ", MessageOf(fits)));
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
    return Unsupported("it has ", op.name, " at version ", claims->second[0].table.version,
                       ", and this Tenon has version ", op.version);
  }
  return Unsupported("it has no kernel for ", op.name, " on ", DTypeName(dtype));
}

}  // namespace tenon::core
