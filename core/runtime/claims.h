// Finds the claim of a device that serves a node.
#ifndef TENON_CORE_RUNTIME_CLAIMS_H_
#define TENON_CORE_RUNTIME_CLAIMS_H_

#include <functional>

#include "core/plugin/device.h"

namespace tenon::core {

// Whether the claim is for this version of the op and this main dtype, on this device.
bool Covers(const Claim& claim, const tn_device_info& device, const OpDef& op, DType dtype);

// The first claim that covers and accepts the node, or Unsupported with the reason.
StatusOr<const Claim*> FindClaim(const Device& device, const Environment& environment,
                                 const OpDef& op, DType dtype,
                                 const std::function<const tn_node*()>& show);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_CLAIMS_H_
