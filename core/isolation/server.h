// What a worker process does.
#ifndef TENON_CORE_ISOLATION_SERVER_H_
#define TENON_CORE_ISOLATION_SERVER_H_

#include <sys/types.h>

#include "core/isolation/protocol.h"

namespace tenon::core {

using SettingsParser = StatusOr<CompileOptions> (*)(const Settings& settings);

// Answers the application's calls, and ends this process when the application ends.
[[noreturn]] void Serve(pid_t application, SettingsParser parse);

}  // namespace tenon::core

#endif  // TENON_CORE_ISOLATION_SERVER_H_
