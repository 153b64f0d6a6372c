// What the `tenon` command needs of this folder: the board's end of a link, and a way to have a
// board run a conformance case. It shows neither the core nor protobuf. Failures are tenon::Error.
#ifndef TENON_REMOTE_BOARD_H_
#define TENON_REMOTE_BOARD_H_

#include <cstdint>
#include <functional>
#include <string>

#include "conformance/running/supervisor.h"

namespace tenon::remote {

// `tenon serve`. It ends the process. This must have started no thread and opened no plugin.
[[noreturn]] void Serve(uint64_t cache_bytes);

// A conformance::Settings::run_on_board, for the board that `settings.remote` reaches.
conformance::WorkerResult RunOnBoard(const conformance::Settings& settings,
                                     const std::string& device, const std::string& id,
                                     const std::function<void()>& still_working);

}  // namespace tenon::remote

#endif  // TENON_REMOTE_BOARD_H_
