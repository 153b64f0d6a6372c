#include "cli/decoder.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "cli/console.h"
#include "cli/text.h"
#include "tenon/elements.hpp"

namespace tenon::cli {
namespace {

// A longer prompt is fed in parts, since a model's masks may grow with the square of a run's
// tokens.
constexpr size_t kLongestRun = 512;
constexpr int64_t kUsualPromptLength = 16;

[[noreturn]] void Refuse(const std::string& why) {
  throw Error(TN_INVALID, "--generate cannot decode with this model: " + why +
                              "\nIt needs input_ids, logits, and a cache such as "
                              "past_key_values.0.key with present.0.key. It also feeds "
                              "attention_mask and position_ids.");
}

// Empty if the input is not named like a cache.
std::string PresentName(const std::string& input) {
  for (const std::string_view prefix : {"past_key_values", "past"}) {
    if (input.starts_with(prefix)) return "present" + input.substr(prefix.size());
  }
  return "";
}

Tensor RowOf(const InputSpec& input, std::span<const int64_t> numbers) {
  Tensor row(input.dtype, {1, std::ssize(numbers)});
  for (int64_t i = 0; i < row.count(); ++i)
    StoreDouble(input.dtype, row.data(), i, static_cast<double>(numbers[i]));
  return row;
}

int64_t LikeliestOfLastRow(const Tensor& logits) {
  const int64_t count = logits.dims_view().back();
  const int64_t first = logits.count() - count;
  if (logits.dtype() == TN_F32) {
    const std::span row = logits.elements<float>().subspan(first);
    return std::ranges::max_element(row) - row.begin();
  }
  const auto at = [&](int64_t i) { return LoadDouble(logits.dtype(), logits.data(), first + i); };
  int64_t best = 0;
  for (int64_t i = 1; i < count; ++i) best = at(i) > at(best) ? i : best;
  return best;
}

}  // namespace

Decoder::Decoder(Model& model, const InputFlags& flags) : model_(model) {
  FindPorts(Json::Parse(model.graph().DescribeJson())["outputs"].items());
  ReadPrompt(model, flags);
  model.ForgetShapeOf(ids_.name);
}

void Decoder::FindPorts(const std::vector<Json>& outputs) {
  const auto find_output = [&](const std::string& name) {
    return std::ranges::find(outputs, name, [](const Json& port) { return port["name"].text(); });
  };
  std::string stranger;
  for (const InputSpec& input : model_.inputs()) {
    const std::string present = PresentName(input.name);
    if (input.name == "input_ids") {
      ids_ = input;
    } else if (input.name == "attention_mask" || input.name == "position_ids") {
      (input.name == "position_ids" ? positions_ : mask_) = input;
    } else if (!present.empty() && find_output(present) != outputs.end()) {
      caches_.emplace_back(input.name, present);
    } else if (stranger.empty()) {
      stranger = present.empty()
                     ? "it cannot make up input " + Quote(input.name)
                     : "input " + Quote(input.name) + " has no output " + Quote(present);
    }
  }
  if (ids_.name.empty()) Refuse("it has no input \"input_ids\"");
  if (!stranger.empty()) Refuse(stranger);
  if (caches_.empty()) Refuse("it has no cache among its inputs");
  if (find_output("logits") == outputs.end()) Refuse("it has no output \"logits\"");
  logits_ = ParseInput(*find_output("logits"));
  for (const InputSpec* input : {&ids_, &mask_, &positions_}) {
    if (!input->name.empty() && input->dims.size() != 2)
      Refuse("input " + Quote(input->name) + " is " + input->type + ", and not [batch,tokens]");
  }
}

void Decoder::ReadPrompt(Model& model, const InputFlags& flags) {
  const std::vector<Tensor> given = ReadGivenInputs(model, flags);
  Tensor prompt;
  for (size_t i = 0; i < given.size(); ++i) {
    const InputSpec& input = model.inputs()[i];
    if (input.name == ids_.name) {
      prompt = given[i];
    } else if (given[i].raw() != nullptr || (input.overridden && PresentName(input.name).empty())) {
      throw Error(TN_INVALID, "--generate makes input " + Quote(input.name) +
                                  " itself, so give only the prompt: --input input_ids=FILE");
    }
  }
  Tensor::Dims dims = prompt.raw() != nullptr ? prompt.dims() : ids_.dims;
  if (dims[1] < 0) {
    dims[1] = kUsualPromptLength;
    PrintNote("no prompt is given; assuming --shape input_ids=1x" + std::to_string(dims[1]));
  }
  if (dims[0] == 0 || dims[0] > 1 || dims[1] == 0) {
    throw Error(TN_INVALID, "--generate takes one prompt of at least one token, and input_ids is " +
                                DimsText(dims, "x"));
  }
  std::mt19937_64 random(static_cast<uint64_t>(flags.seed));
  const auto vocabulary =
      static_cast<uint64_t>(std::max<int64_t>(logits_.dims.empty() ? 0 : logits_.dims.back(), 2));
  for (int64_t i = 0; i < dims[1]; ++i) {
    prompt_.push_back(prompt.raw() != nullptr ? LoadInt(prompt.dtype(), prompt.data(), i)
                                              : static_cast<int64_t>(random() % vocabulary));
  }
}

Options Decoder::CompileOptions(int64_t more) const {
  Options options = model_.CompileOptions();
  for (const auto& [past, present] : caches_)
    options.Set("state:" + past, present).Set("state_axis:" + past, "-2");
  options.Set("state_capacity", std::to_string(std::ssize(prompt_) + more));
  if (logits_.dims.size() == 3) options.Set("last_step:logits", "1");
  return options;
}

int64_t Decoder::Feed(Executor& executor, std::span<const int64_t> tokens) const {
  while (!tokens.empty()) {
    const std::span part = tokens.first(std::min(tokens.size(), kLongestRun));
    tokens = tokens.subspan(part.size());
    const uint64_t earlier = executor.StateLength();
    executor.BindInput(ids_.name, RowOf(ids_, part));
    if (!mask_.name.empty())
      executor.BindInput(mask_.name, RowOf(mask_, std::vector<int64_t>(earlier + part.size(), 1)));
    if (!positions_.name.empty()) {
      std::vector<int64_t> positions(part.size());
      std::iota(positions.begin(), positions.end(), earlier);
      executor.BindInput(positions_.name, RowOf(positions_, positions));
    }
    executor.Run();
  }
  const Tensor logits = executor.Output("logits");
  if (logits.count() == 0 || logits.dims_view().empty()) Refuse("its logits are " + logits.type());
  return LikeliestOfLastRow(logits);
}

}  // namespace tenon::cli
