#include "core/runtime/claims.h"

namespace tenon::core {

bool Covers(const Claim& claim, const tn_device_info& device, const OpDef& op, DType dtype) {
  return claim.table.version == op.version && Contains(claim.table.dtypes, dtype) &&
         (device.dtypes == 0 || Contains(device.dtypes, dtype));
}

StatusOr<const Claim*> FindClaim(const Device& device, const Environment& environment,
                                 const OpDef& op, DType dtype,
                                 const std::function<const tn_node*()>& show) {
  const auto claims = device.backend().claims.find(op.name);
  if (claims == device.backend().claims.end()) return Unsupported("it has no kernel for ", op.name);
  const tn_node* shown = nullptr;
  Status refusal;
  for (const Claim& claim : claims->second) {
    if (!Covers(claim, device.info(), op, dtype)) continue;
    if (claim.table.accepts == nullptr) return &claim;
    if (shown == nullptr) shown = show();
    const Status answer =
        DeviceContext(device, environment).Call(claim.table.accepts, claim.table.user, shown);
    if (answer.ok()) return &claim;
    if (CodeOf(answer) != TN_UNSUPPORTED) return device.Note(answer);
    refusal.Update(answer);
  }
  if (!refusal.ok()) return refusal;
  return Unsupported("it has no kernel for ", op.name, " on ", DTypeName(dtype));
}

}  // namespace tenon::core
