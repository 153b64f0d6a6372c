// The main loop of a worker process. It accepts the application's channels, and hands each request
// to the Service.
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
