// The validation layer, which the option `validate` turns on for plugin writers. It checks a launch
// against the ABI's rules before the real one is made.
#ifndef TENON_CORE_RUNTIME_EXECUTION_VALIDATION_H_
#define TENON_CORE_RUNTIME_EXECUTION_VALIDATION_H_

#include "core/runtime/execution/workspace.h"
#include "core/runtime/kernels/kernel.h"

namespace tenon::core {

struct LaunchToCheck {
  const Kernel& kernel;
  const Prepared& prepared;
  const NodeFacts& facts;
  const tn_call& call;
};

// Runs the kernel several times on copies of its arguments, between guard bytes and over different
// garbage. A finding has Cause::kValidation. Launches with
// strings, containers or outputs of unknown size are passed over.
Status Validate(const LaunchToCheck& launch, int device, Workspace& workspace);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_EXECUTION_VALIDATION_H_
