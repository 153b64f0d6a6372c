// Shell completion. The scripts in cli/completions ask the command itself, so they never go stale.
#ifndef TENON_CLI_COMPLETION_H_
#define TENON_CLI_COMPLETION_H_

#include <string>
#include <string_view>
#include <vector>

#include "cli/command.h"

namespace tenon::cli {

// The first argument with which the scripts call. The rest are passed on unparsed.
inline constexpr std::string_view kCompleteWord = "__complete";

// `words` are those after "tenon", up to the one being typed, which may be empty. Gives a line for
// each word that could take its place, or only the line "/" if that is the name of a file.
std::string Complete(const std::vector<Command>& commands, const std::vector<std::string>& words);

}  // namespace tenon::cli

#endif  // TENON_CLI_COMPLETION_H_
