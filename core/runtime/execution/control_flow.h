// Runs the stages that are the host's own work, not a device's: If, Loop, Scan, SequenceMap, and
// Identity of a container. Each body has a Frame of its own.
#ifndef TENON_CORE_RUNTIME_EXECUTION_CONTROL_FLOW_H_
#define TENON_CORE_RUNTIME_EXECUTION_CONTROL_FLOW_H_

#include <memory>

#include "core/runtime/execution/frame.h"

namespace tenon::core {

// Values that a loop carries stay on their device. Conditions, and the values that are scanned or
// collected, pass through the host's memory.
std::unique_ptr<StageRunner> MakeControlFlow(const Stage& stage, Frame& frame);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_EXECUTION_CONTROL_FLOW_H_
