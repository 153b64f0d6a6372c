// Lets a device edit the nodes that it was given.
#ifndef TENON_CORE_RUNTIME_REWRITE_H_
#define TENON_CORE_RUNTIME_REWRITE_H_

#include <map>
#include <string>

#include "core/runtime/placement.h"

namespace tenon::core {

// Graph text, by the node that it replaces.
using Expansions = std::map<NodeId, std::string>;

// Offers the device those of its nodes that it has not seen. If it expands any, this returns them
// and changes nothing. Otherwise it makes the groups, and vacates the seats of nodes that were
// handed back or are left with no kernel.
StatusOr<Expansions> RewriteNodes(Placement& placement, const Target& target, int device,
                                  const Denials& denials);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_REWRITE_H_
