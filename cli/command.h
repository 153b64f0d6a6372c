// How a subcommand of `tenon` declares itself: a table of flags, bound to the fields of its own
// options struct, and a function to run once they are filled in.
#ifndef TENON_CLI_COMMAND_H_
#define TENON_CLI_COMMAND_H_

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace tenon::cli {

inline constexpr int kExitSuccess = 0;
inline constexpr int kExitFailed = 1;    // The job ran and failed.
inline constexpr int kExitBadInput = 2;  // The call or a file was wrong.

struct Flag {
  std::string name;   // "--device", or "MODEL" for a positional argument.
  std::string value;  // What the help calls its value: "LIST".
  // A switch, a whole or a real number of at least `least`, a text, or a text that may be repeated.
  // What the field holds beforehand is the default.
  std::variant<bool*, int64_t*, double*, std::string*, std::vector<std::string>*> field;
  std::string help;  // Empty hides the flag.
  bool required = false;
  std::vector<std::string> choices = {};
  int64_t least = 0;
  char letter = 0;  // Its short name, if it has one.
};

inline Flag JsonFlag(bool* json) { return {"--json", "", json, "Print JSON"}; }

struct Command {
  std::string name;
  // Empty hides the command, as for a child process of another. A crash kills a hidden command
  // with its signal, for the parent to see.
  std::string summary;
  std::vector<Flag> flags;
  // Gives the exit status, and keeps the flags' fields alive. It may throw tenon::Error, which is
  // printed: TN_INVALID and TN_NOT_FOUND give kExitBadInput, and the other codes kExitFailed.
  std::function<int()> run;
};

Command BenchCommand();
Command CompareCommand();
Command CompileCommand();
Command ConformCommand();
Command DevicesCommand();
Command InspectCommand();
Command NewPluginCommand();
Command OpsCommand();
Command RunCommand();
Command ServeCommand();

// Fills in the flags of the command that `arguments` name, and returns it. Returns null after
// printing the help or the version, and throws TN_INVALID for a wrong call.
const Command* ParseCommandLine(const std::vector<Command>& commands,
                                const std::vector<std::string>& arguments);

}  // namespace tenon::cli

#endif  // TENON_CLI_COMMAND_H_
