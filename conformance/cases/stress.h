// Checks for races and leaks, which show only over many runs. The op, program and device cases
// share them.
#ifndef TENON_CONFORMANCE_CASES_STRESS_H_
#define TENON_CONFORMANCE_CASES_STRESS_H_

#include <functional>
#include <string>

#include "conformance/running/trial.h"

namespace tenon::conformance {

// Runs the trial's graph, enlarged, on two executors at once and with parallel loops on real
// threads. Every run must give the bits of a run alone.
void CheckThreads(Session& session, Trial trial);

// Fails if the heap, the descriptors or the threads of the process grow with each call of `cycle`,
// however often it is called. Growth that stops is a cache.
void CheckNoLeak(const std::string& what, const std::function<void()>& cycle);
// For a cycle that compiles the trial's graph, runs it and releases all.
void CheckLeaks(Session& session, const Trial& trial);

int64_t CountDescriptors();
int64_t CountThreads();

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_CASES_STRESS_H_
