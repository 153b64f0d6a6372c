// The JSON reports of docs/reports.md on a compiled graph: placement, counters and the timeline.
// They only read what the compiler and the executors left.
#ifndef TENON_CORE_RUNTIME_REPORTS_PROGRAM_REPORTS_H_
#define TENON_CORE_RUNTIME_REPORTS_PROGRAM_REPORTS_H_

#include <optional>
#include <string>
#include <string_view>

#include "core/runtime/compiler/compiled_graph.h"

namespace tenon::core {

std::string ReportPlacement(const CompiledGraph& program);
std::string ReportStatistics(const CompiledGraph& program);
// See tn_program_trace.
StatusOr<std::string> TakeTimeline(const CompiledGraph& program);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_REPORTS_PROGRAM_REPORTS_H_
