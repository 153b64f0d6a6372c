// Finds the nodes for which the compiler refused a group, so that only they go to the next device.
#ifndef TENON_PLUGINS_LEVEL_ZERO_REFUSAL_H_
#define TENON_PLUGINS_LEVEL_ZERO_REFUSAL_H_

#include <string>

#include "tenon/sdk/node.hpp"

namespace tenon::level_zero {

// Compiles ever smaller parts of the fused node, hands back the nodes that are to blame, and
// declines with the compiler's reason. `log` is the build log of the whole.
[[noreturn]] void DeclineRefusedNodes(const sdk::Node& fused, const std::string& log);

}  // namespace tenon::level_zero

#endif  // TENON_PLUGINS_LEVEL_ZERO_REFUSAL_H_
