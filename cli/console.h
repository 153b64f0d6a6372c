// Standard output, for results, and standard error, for all else. Colour and progress bars appear
// only on a terminal.
#ifndef TENON_CLI_CONSOLE_H_
#define TENON_CLI_CONSOLE_H_

#include <string_view>

namespace tenon::cli {

// Writes a result. Throws if standard output cannot take it, unless its reader has just left.
void Print(std::string_view text);

// From now on, what a plugin or a driver prints on standard output goes to standard error.
void ReserveOutputForResults();

// Each writes one message, which may have several lines. Safe on any thread.
void PrintError(std::string_view message);
void PrintWarning(std::string_view message);
void PrintNote(std::string_view message);

// Shows a bar until ClearProgress or the next message or result.
void ShowProgress(std::string_view what, double fraction);
void ClearProgress();

}  // namespace tenon::cli

#endif  // TENON_CLI_CONSOLE_H_
