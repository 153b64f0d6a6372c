// The JSON reports of docs/reports.md that concern programs and devices.
#ifndef TENON_CORE_RUNTIME_REPORTS_H_
#define TENON_CORE_RUNTIME_REPORTS_H_

#include <optional>
#include <string>
#include <string_view>

#include "core/runtime/program.h"

namespace tenon::core {

std::string ReportPlacement(const Program& program);
std::string ReportStatistics(const Program& program);
// See tn_program_trace.
StatusOr<std::string> TakeTimeline(const Program& program);
StatusOr<std::string> ReportOps(Catalog& catalog, std::optional<std::string_view> device);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_REPORTS_H_
