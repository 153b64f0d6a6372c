// What `compile` and `inspect` say of a compiled file.
#ifndef TENON_CLI_COMPILED_FILE_H_
#define TENON_CLI_COMPILED_FILE_H_

#include <string>

#include "cli/json.h"

namespace tenon::cli {

// From the field `compiled` of a graph's description. Its lines are indented.
std::string CompiledFileText(const Json& compiled);

}  // namespace tenon::cli

#endif  // TENON_CLI_COMPILED_FILE_H_
