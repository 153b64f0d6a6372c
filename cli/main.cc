#include <new>

#include "cli/command.h"
#include "cli/completion.h"
#include "cli/console.h"
#include "cli/signals.h"
#include "tenon/tenon.hpp"

namespace tenon::cli {
namespace {

int Main(const std::vector<std::string>& arguments) {
  IgnoreWriteSignals();
  const std::vector<Command> commands = {
      DevicesCommand(), OpsCommand(),     InspectCommand(), RunCommand(),   BenchCommand(),
      CompareCommand(), CompileCommand(), ConformCommand(), ServeCommand(), NewPluginCommand(),
  };
  if (!arguments.empty() && arguments[0] == kCompleteWord) {
    Print(Complete(commands, {arguments.begin() + 1, arguments.end()}));
    return kExitSuccess;
  }
  const Command* command = ParseCommandLine(commands, arguments);
  if (command == nullptr) return kExitSuccess;
  if (!command->summary.empty()) ExitOnFatalSignals();
  for (const Flag& flag : command->flags) {
    const auto* const* is_set = std::get_if<bool*>(&flag.field);
    if (flag.name == "--json" && is_set != nullptr && **is_set) ReserveOutputForResults();
  }
  return command->run();
}

}  // namespace
}  // namespace tenon::cli

int main(int argc, char** argv) {
  namespace cli = tenon::cli;
  try {
    return cli::Main({argv + (argc > 0 ? 1 : 0), argv + argc});
  } catch (const tenon::Error& error) {
    cli::PrintError(error.what());
    if (error.code() == TN_INVALID || error.code() == TN_NOT_FOUND) return cli::kExitBadInput;
  } catch (const std::bad_alloc&) {
    cli::PrintError("out of memory");
  } catch (const std::exception& error) {
    cli::PrintError(error.what());
  }
  return cli::kExitFailed;
}
