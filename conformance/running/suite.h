// The entry point of the conformance suite, which `tenon conform` calls. It lists each device's
// cases (cases/), runs them in worker processes (running/) on generated graphs and data
// (generation/), checks their outputs and coverage (judging/), and returns a report (reports/). The
// calling process never loads the plugin: only its workers do.
#ifndef TENON_CONFORMANCE_RUNNING_SUITE_H_
#define TENON_CONFORMANCE_RUNNING_SUITE_H_

#include "conformance/reports/report.h"
#include "conformance/running/settings.h"

namespace tenon::conformance {

// Throws TN_INVALID or TN_NOT_FOUND for wrong settings. All that is wrong with the plugin, a
// missing device too, is in the report.
Report RunSuite(const Settings& settings);

// For a board: runs one of the cases whose ids start with "contract/".
WorkerResult RunContractCase(const Settings& settings, const std::string& device,
                             const std::string& id);

// The cases that RunSuite would run, each as skipped.
Report ListSuite(const Settings& settings);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_RUNNING_SUITE_H_
