// The validation layer: checks a launch against the ABI's rules before the real one is made.
#ifndef TENON_CORE_RUNTIME_VALIDATION_H_
#define TENON_CORE_RUNTIME_VALIDATION_H_

#include "core/runtime/kernel.h"
#include "core/runtime/workspace.h"

namespace tenon::core {

struct Suspect {
  const Kernel& kernel;
  const Prepared& prepared;
  const NodeFacts& facts;
  const tn_call& call;
};

// Runs the kernel several times on copies of its arguments, between guard bytes and over different
// garbage. A finding is Internal, with a message that starts with "validation: ". Launches with
// strings, containers or outputs of unknown size are passed over.
Status Validate(const Suspect& suspect, int device, Workspace& workspace);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_VALIDATION_H_
