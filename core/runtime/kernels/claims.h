// A claim is a plugin's statement that its devices run an op. This finds the one that serves a
// node, for placement and for constant folding.
#ifndef TENON_CORE_RUNTIME_KERNELS_CLAIMS_H_
#define TENON_CORE_RUNTIME_KERNELS_CLAIMS_H_

#include "core/plugin/device.h"
#include "core/plugin/view.h"

namespace tenon::core {

// Whether the claim is for a version of the op and this main dtype, on this device.
bool Covers(const Claim& claim, const tn_device_info& device, const OpDef& op, DType dtype);

// The first claim that covers and accepts the node, or Unsupported with the reason. A claim of an
// earlier version takes only a node that this version can express. Sets `node.shown_as`.
StatusOr<const Claim*> FindClaim(const Device& device, const Environment& environment,
                                 const Graph& graph, Node& node, View& view);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_KERNELS_CLAIMS_H_
