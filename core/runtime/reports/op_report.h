// The report of tn_runtime_ops: each op's definition, and how a device would run it.
#ifndef TENON_CORE_RUNTIME_REPORTS_OP_REPORT_H_
#define TENON_CORE_RUNTIME_REPORTS_OP_REPORT_H_

#include <optional>
#include <string>
#include <string_view>

#include "core/plugin/catalog.h"

namespace tenon::core {

// Without a device, only the definitions.
StatusOr<std::string> ReportOps(Catalog& catalog, std::optional<std::string_view> device);

}  // namespace tenon::core

#endif  // TENON_CORE_RUNTIME_REPORTS_OP_REPORT_H_
