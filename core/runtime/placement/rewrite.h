// The host's side of a plugin's `rewrite` callback, in which a device fuses, expands or hands back
// the nodes that placement gave it.
#ifndef TENON_CORE_RUNTIME_PLACEMENT_REWRITE_H_
#define TENON_CORE_RUNTIME_PLACEMENT_REWRITE_H_

#include <map>
#include <string>

#include "core/runtime/placement/placement.h"

namespace tenon::core {

// Graph text, by the node that it replaces.
using Expansions = std::map<NodeId, std::string>;

// Offers the device those of its nodes that it has not seen. If it expands any, this returns them
// and changes nothing. Otherwise it makes the groups, and unassigns the nodes that were
// handed back or are left with no kernel.
StatusOr<Expansions> RewriteNodes(Placement& placement, const Target& target, int device,
                                  const Fallbacks& fallbacks);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_PLACEMENT_REWRITE_H_
