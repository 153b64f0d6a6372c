// Runs the conformance suite. The calling process never loads the plugin: its children do.
#ifndef TENON_CONFORMANCE_SUITE_H_
#define TENON_CONFORMANCE_SUITE_H_

#include "conformance/report.h"
#include "conformance/settings.h"

namespace tenon::conformance {

// Throws TN_INVALID or TN_NOT_FOUND for wrong settings. All that is wrong with the plugin, a
// missing device too, is in the report.
Report RunSuite(const Settings& settings);

// The cases that RunSuite would run, each as skipped.
Report ListSuite(const Settings& settings);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_SUITE_H_
