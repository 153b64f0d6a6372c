// A model's inputs, from files or from a seed.
#ifndef TENON_CLI_INPUTS_H_
#define TENON_CLI_INPUTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "cli/command.h"
#include "cli/model.h"
#include "tenon/tenon.hpp"

namespace tenon::cli {

// --input and --seed.
struct InputFlags {
  std::vector<std::string> files;
  int64_t seed = 0;

  void AddTo(std::vector<Flag>& flags);
};

// Every input, in the model's order and checked against its type. One with no file is no tensor.
std::vector<Tensor> ReadGivenInputs(Model& model, const InputFlags& flags);

// The same, but an input with no file is an error.
std::vector<Tensor> ReadInputs(Model& model, const InputFlags& flags);

// The same, but an input with no file is made from the seed: floats in [-1, 1), and 0 or 1 for the
// rest, which are valid as indices and masks. A free dimension takes the size that another input
// gives its name, or else 1, with a note.
std::vector<Tensor> ReadOrSeedInputs(Model& model, const InputFlags& flags);

}  // namespace tenon::cli

#endif  // TENON_CLI_INPUTS_H_
