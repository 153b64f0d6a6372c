#include "cli/console.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>

#include "cli/text.h"
#include "support/atomic_file.h"
#include "tenon/tenon.hpp"

namespace tenon::cli {
namespace {

constexpr std::string_view kEraseLine = "\r\x1b[K";
std::atomic<bool> progress_shown = false;
int results = STDOUT_FILENO;

bool OnTerminal() {
  const char* terminal = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && terminal != nullptr && std::strcmp(terminal, "dumb") != 0;
}

void PrintMessage(const std::string& label, const std::string& colour, std::string_view message) {
  ClearProgress();
  const char* plain = std::getenv("NO_COLOR");
  const bool coloured = OnTerminal() && (plain == nullptr || *plain == '\0');
  std::string text = coloured ? "\x1b[1;" + colour + "m" + label + "\x1b[0m " : label + " ";
  for (const std::string& line : Split(message, '\n')) text += Printable(line) + "\n";
  support::WriteAll(STDERR_FILENO, text);
}

}  // namespace

void Print(std::string_view text) {
  ClearProgress();
  if (!support::WriteAll(results, text) && errno != EPIPE) {
    throw Error(TN_INTERNAL, std::string("cannot write the results: ") + std::strerror(errno));
  }
}

void ReserveOutputForResults() {
  const int copy = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (copy >= 0 && dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) results = copy;
}

void PrintError(std::string_view message) { PrintMessage("error:", "31", message); }
void PrintWarning(std::string_view message) { PrintMessage("warning:", "33", message); }
void PrintNote(std::string_view message) { PrintMessage("note:", "36", message); }

void ShowProgress(std::string_view what, double fraction) {
  if (!OnTerminal()) return;
  constexpr size_t kCells = 24;
  std::string bar(fraction > 0 ? static_cast<size_t>(std::min(fraction, 1.0) * kCells) : 0, '#');
  bar.resize(kCells, '.');
  progress_shown = true;
  support::WriteAll(STDERR_FILENO,
                    std::string(kEraseLine) + "[" + bar + "] " + Printable(what.substr(0, 52)));
}

void ClearProgress() {
  if (progress_shown.exchange(false)) support::WriteAll(STDERR_FILENO, kEraseLine);
}

}  // namespace tenon::cli
