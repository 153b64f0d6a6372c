// The nodes that the host runs itself: If, Loop, Scan, SequenceMap, and Identity of a container.
#ifndef TENON_CORE_RUNTIME_CONTROL_FLOW_H_
#define TENON_CORE_RUNTIME_CONTROL_FLOW_H_

#include <memory>

#include "core/runtime/frame.h"

namespace tenon::core {

// Values that a loop carries stay on their device. Conditions, and the values that are scanned or
// collected, pass through the host's memory.
std::unique_ptr<StageRunner> MakeControlFlow(const Stage& stage, Frame& frame);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_CONTROL_FLOW_H_
