// What a vendor should write next: the kernels that a device lacks for a model.
#ifndef TENON_CLI_MISSING_KERNELS_H_
#define TENON_CLI_MISSING_KERNELS_H_

#include <string>
#include <vector>

#include "cli/json.h"
#include "cli/model.h"

namespace tenon::cli {

// For the first of `devices`, in the form that docs/cli.md gives, with the kernel that would take
// the most of the model's work first. Empty if not even `reference` can make up for them.
std::vector<Json> FindMissingKernels(const Model& model, const std::string& devices);

// A table under a heading, or nothing.
std::string MissingKernelsText(const std::vector<Json>& kernels);

}  // namespace tenon::cli

#endif  // TENON_CLI_MISSING_KERNELS_H_
