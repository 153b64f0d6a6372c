// What a worker process, or a relay, does to take its place beside the application.
#ifndef TENON_CORE_IPC_CHILD_H_
#define TENON_CORE_IPC_CHILD_H_

#include <sys/types.h>

#include <functional>

#include "core/system/file.h"

namespace tenon::core {

// A plugin must not read the application's input, print among its results, or keep its files open.
void LetGoOfTheApplicationsFiles();

// Hands over each channel that the application sends. When the application ends, so does this
// process, with all that it started.
[[noreturn]] void AcceptChannels(pid_t application, const std::function<void(Descriptor)>& accept);

}  // namespace tenon::core

#endif  // TENON_CORE_IPC_CHILD_H_
