// Greedy decoding for `tenon bench --generate`. It finds a language model's inputs by the names
// that exporters give them, and has the executor keep the cache as state.
#ifndef TENON_CLI_DECODER_H_
#define TENON_CLI_DECODER_H_

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "cli/inputs.h"
#include "cli/model.h"

namespace tenon::cli {

class Decoder {
 public:
  // Reads or seeds the prompt. Throws TN_INVALID, with what is missing, if the model is no decoder.
  Decoder(Model& model, const InputFlags& flags);

  const std::vector<int64_t>& prompt() const { return prompt_; }
  const InputSpec& ids() const { return ids_; }
  // The model's options, with room in the cache for the prompt and that many more tokens.
  Options CompileOptions(int64_t more) const;
  // Appends the tokens to the executor's state, and gives the likeliest next one.
  int64_t Feed(Executor& executor, std::span<const int64_t> tokens) const;

 private:
  void FindPorts(const std::vector<Json>& outputs);
  void ReadPrompt(Model& model, const InputFlags& flags);

  const Model& model_;
  InputSpec ids_;
  InputSpec mask_;  // This and the next have no name if the model lacks them.
  InputSpec positions_;
  InputSpec logits_;
  std::vector<std::pair<std::string, std::string>> caches_;  // Inputs, each with its output.
  std::vector<int64_t> prompt_;
};

}  // namespace tenon::cli

#endif  // TENON_CLI_DECODER_H_
