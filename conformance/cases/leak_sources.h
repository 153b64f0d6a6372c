// Tells which library a leak comes from, so that a vendor can tell the plugin's from the driver's.
#ifndef TENON_CONFORMANCE_CASES_LEAK_SOURCES_H_
#define TENON_CONFORMANCE_CASES_LEAK_SOURCES_H_

#include <functional>
#include <string>

namespace tenon::conformance {

// Lines for a failure's message: how much of the heap each library keeps in one `cycle`. That needs
// glibc's tracing allocator, so without it they say how to get that.
std::string DescribeLeakSources(const std::function<void()>& cycle);

}  // namespace tenon::conformance

#endif  // TENON_CONFORMANCE_CASES_LEAK_SOURCES_H_
