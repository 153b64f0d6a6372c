#include <unistd.h>

#include "cli/command.h"
#include "remote/board.h"

namespace tenon::cli {

Command ServeCommand() {
  const auto cache_bytes = std::make_shared<int64_t>(int64_t{2} << 30);
  return {"serve",
          "Serve this machine's plugins on standard input and output, for --remote",
          {{"--cache-bytes", "N", cache_bytes.get(),
            "Keep this much of weights, and as much of compiled code (default: 2 GiB)"}},
          [cache_bytes]() -> int {
            if (isatty(STDIN_FILENO) != 0 || isatty(STDOUT_FILENO) != 0) {
              throw Error(
                  TN_INVALID,
                  "tenon serve talks to another Tenon, and this is a terminal\nStart it from "
                  "the workstation, with no terminal: tenon devices --remote 'ssh -T board tenon "
                  "serve'");
            }
            remote::Serve(*cache_bytes);
          }};
}

}  // namespace tenon::cli
