// Forces two pieces of work to overlap, however few cores there are and however busy. stress.cc
// uses it so that a race in a plugin shows on any machine.
#ifndef TENON_CONFORMANCE_CASES_INTERLEAVE_H_
#define TENON_CONFORMANCE_CASES_INTERLEAVE_H_

#include <functional>

namespace tenon::conformance {

// The processor time that `work` takes on this thread.
double ThreadSeconds(const std::function<void()>& work);

// Starts `first`, and after `seconds` holds it in a signal handler while another thread runs
// `second`. It is let go early if `second` seems to wait for it. Throws what either threw. For one
// caller at a time.
void Interleave(const std::function<void()>& first, const std::function<void()>& second,
                double seconds);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_CASES_INTERLEAVE_H_
