// Continues a prompt of token ids with a language model, whose cache the executor keeps as state.
// It expects the names that exporters use: input_ids, attention_mask, perhaps position_ids,
// past_key_values.* and present.*.
//
//   generate_cpp model.onnx cpu 8 504 3575 282 4649 314
#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <numeric>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/tenon.hpp"

namespace {

using Ids = std::vector<int64_t>;

tenon::Tensor Row(const Ids& numbers) {
  return tenon::Tensor::From({1, std::ssize(numbers)}, numbers);
}

// Appends the tokens to the cache, and gives the likeliest next one.
int64_t Feed(const tenon::Program& program, tenon::Executor& executor, const Ids& tokens) {
  const uint64_t earlier = executor.StateLength();
  Ids positions(tokens.size());
  std::iota(positions.begin(), positions.end(), earlier);
  // The cache is not among the program's inputs.
  for (uint32_t i = 0; i < program.num_inputs(); ++i) {
    const std::string_view name = program.input_name(i);
    if (name == "input_ids") executor.BindInput(i, Row(tokens));
    if (name == "position_ids") executor.BindInput(i, Row(positions));
    if (name == "attention_mask") executor.BindInput(i, Row(Ids(earlier + tokens.size(), 1)));
  }
  executor.Run();
  const tenon::Tensor logits = executor.Output("logits");
  const auto scores = logits.elements<float>();
  return std::ranges::max_element(scores) - scores.begin();
}

void Generate(const std::string& model, const std::string& devices, int64_t count, Ids tokens) {
  const tenon::Runtime runtime;
  const tenon::Program program(tenon::Graph::Load(runtime, model),
                               {{"devices", devices},
                                {"state:past_key_values.*", "present.*"},
                                {"state_axis:past_key_values.*", "2"},
                                {"state_capacity", std::to_string(std::ssize(tokens) + count)},
                                {"last_step:logits", "1"}});
  tenon::Executor executor(program);
  for (int64_t i = 0; i < count; ++i) {
    tokens = {Feed(program, executor, tokens)};
    std::printf("%" PRId64 "\n", tokens[0]);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  if (arguments.size() < 5) {
    std::fputs("usage: generate_cpp MODEL DEVICES COUNT TOKEN...\n", stderr);
    return 2;
  }
  try {
    Ids prompt;
    for (size_t i = 4; i < arguments.size(); ++i) prompt.push_back(std::stoll(arguments[i]));
    Generate(arguments[1], arguments[2], std::stoll(arguments[3]), prompt);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
