// Finds the nodes that would give wrong results because half precision cannot hold a constant that
// they read, or an integer that they turn into a float.
//
// To decline such a node is not enough. The next device would compute a value that is out of range,
// and the NPU would round it to infinity or 0 on reading it. So the nodes around it go as well, up
// to those that bring the value back into range.
#ifndef TENON_PLUGINS_LEVEL_ZERO_RANGE_HAND_BACK_H_
#define TENON_PLUGINS_LEVEL_ZERO_RANGE_HAND_BACK_H_

#include "tenon/sdk/rewriter.hpp"

namespace tenon::level_zero {

void HandBackWhatHalfCannotHold(sdk::Rewriter& rewriter);

// The same for values that are computed from shapes, which are known only when a group is prepared.
// Declines the group.
void CheckPlanTimeValues(const sdk::Subgraph& group);

}  // namespace tenon::level_zero

#endif  // TENON_PLUGINS_LEVEL_ZERO_RANGE_HAND_BACK_H_
