// The command ends with a message and an exit status, never with a signal.
#ifndef TENON_CLI_SIGNALS_H_
#define TENON_CLI_SIGNALS_H_

namespace tenon::cli {

// Makes a write to a closed pipe, or past the file size limit, an ordinary error.
void IgnoreWriteSignals();

// Makes an interrupt, or a crash in a plugin or driver, end this process with kExitFailed and no
// half-written file. A forked child still dies of the signal.
void ExitOnFatalSignals();

}  // namespace tenon::cli

#endif  // TENON_CLI_SIGNALS_H_
