// Checks of what a device does with data that has no right answer, such as an index out of range.
// op_cases.cc makes cases of them. The trial's second input is the one that is wrong. A device that
// refuses it must do so with TN_INVALID, in a first run and in a replayed one, and must run
// properly afterwards.
#ifndef TENON_CONFORMANCE_CASES_BAD_DATA_H_
#define TENON_CONFORMANCE_CASES_BAD_DATA_H_

#include "conformance/running/trial.h"

namespace tenon::conformance {

// A device with its own memory may go on instead, as long as it stays within its buffers.
void CheckBadIndex(Session& session, const Trial& trial);
// So may one here, or any that was built for ABI 1.0, and the case is then skipped. None may crash.
void CheckZeroDivisor(Session& session, const Trial& trial);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_CASES_BAD_DATA_H_
