#include "core/onnx/remedies.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"

namespace tenon::core {
namespace {

// The first row that matches counts. A pattern may start or end with '*', for any text.
constexpr struct {
  std::string_view patterns;
  std::string_view remedy;
} kRemedies[] = {
    {"com.microsoft.nchwc.* com.ms.internal.nhwc.* com.microsoft.Nhwc*",
     "ONNX Runtime optimised this file for one machine. Use the original model, or save it at the "
     "optimisation level ORT_ENABLE_BASIC."},
    {"com.microsoft.EPContext com.microsoft.Snpe",
     "It holds code that was compiled for one accelerator. Use the model that it was made from."},
    {"com.microsoft.BeamSearch com.microsoft.GreedySearch com.microsoft.Sampling "
     "com.microsoft.WhisperBeamSearch",
     "It is a whole text generation loop. Export the decoder alone, with its cache as inputs and "
     "outputs, and choose each token in your application."},
    {"ai.onnx.contrib.* com.microsoft.extensions.* com.microsoft.Tokenizer",
     "It prepares or decodes text, images or sound. Do that in your application, and export the "
     "network alone or cut it out with onnx.utils.extract_model."},
    {"ATen org.pytorch.* aten.* prim.* com.microsoft.ATen com.microsoft.PythonOp",
     "It calls back into PyTorch. Export again with dynamo=True and without an ATen fallback."},
    {"ai.onnx.converters.tensorflow.*",
     "tf2onnx could not convert this TensorFlow op. Convert again with a later --opset, or replace "
     "the op in the TensorFlow model."},
    {"*_TRT trt.* nvidia.*", "It is a TensorRT plugin. Export the model without such plugins."},
    {"ai.onnx.preview.training.* ai.onnx.training.*",
     "It is for training. Export the model for inference."},
    {"ai.onnx.ml.ZipMap",
     "It only labels the scores. With skl2onnx, convert again with options={\"zipmap\": False}."},
    {"ai.onnx.ml.*",
     "Convert the classical model to tensor ops, as Hummingbird does, or run the file in ONNX "
     "Runtime with Tenon as a provider, which leaves such ops to ONNX Runtime."},
    {"com.microsoft.*",
     "Use the model as it was before ONNX Runtime's tools rewrote it, or run the file in ONNX "
     "Runtime with Tenon as a provider, which leaves such ops to ONNX Runtime."},
};

bool Matches(std::string_view op, std::string_view pattern) {
  if (pattern.starts_with('*')) return op.ends_with(pattern.substr(1));
  if (pattern.ends_with('*')) return op.starts_with(pattern.substr(0, pattern.size() - 1));
  return op == pattern;
}

// The fewest letters to add, remove or replace, whatever their case, to turn `a` into `b`.
size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const bool differs = absl::ascii_tolower(letter) != absl::ascii_tolower(b[i - 1]);
      const size_t fewest = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (differs ? 1 : 0)});
      diagonal = std::exchange(row[i], fewest);
    }
  }
  return row.back();
}

// The op that `op` may be a misspelling of, or null. Short names are all close to each other, so
// they may differ by less.
const OpDef* NearestOp(std::string_view op, const OpRegistry& registry) {
  const size_t letters = op.size() - (op.rfind('.') + 1);
  size_t too_far = std::min<size_t>(letters / 4, 2) + 1;
  const OpDef* nearest = nullptr;
  for (const OpDef* known : registry.All()) {
    if (op.size() >= known->name.size() + too_far) continue;
    if (const size_t distance = EditDistance(op, known->name); distance < too_far) {
      too_far = distance;
      nearest = known;
    }
  }
  return nearest;
}

}  // namespace

std::string RemedyFor(std::string_view op, const OpRegistry& registry) {
  if (registry.Find(op) != nullptr) return "";
  for (const auto& row : kRemedies) {
    for (const std::string_view pattern : Split(row.patterns, ' ')) {
      if (Matches(op, pattern)) return std::string(row.remedy);
    }
  }
  const std::string_view name = op.substr(op.rfind('.') + 1);
  if (registry.Find(name) != nullptr)
    return Cat("If it means ONNX's own ", name, ", give the node an empty domain.");
  if (name == op && registry.Find(Cat("com.microsoft.", op)) != nullptr)
    return "If it means ONNX Runtime's op, give the node the domain com.microsoft.";
  const OpDef* nearest = NearestOp(op, registry);
  return nearest != nullptr ? Cat("Did you mean ", nearest->name, "?") : "";
}

}  // namespace tenon::core
