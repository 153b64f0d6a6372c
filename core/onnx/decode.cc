#include "core/onnx/decode.h"

#include <algorithm>
#include <optional>
#include <string>

#include "core/base/limits.h"

namespace tenon::core {
namespace {

using namespace std::string_view_literals;

constexpr struct {
  size_t offset;
  std::string_view magic;
  std::string_view what;
} kSignatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer; fetch the model itself with `git lfs pull`"},
    {0, "PK\x03\x04",
     "a zip archive, such as a PyTorch checkpoint; export that with torch.onnx.export"},
    {0, "\x80\x02", "a Python pickle, such as a PyTorch checkpoint; export the model to ONNX"},
    {0, "\x80\x03", "a Python pickle; export the model to ONNX"},
    {0, "\x80\x04", "a Python pickle; export the model to ONNX"},
    {0, "\x80\x05", "a Python pickle; export the model to ONNX"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model; convert that with tf2onnx"},
    {4, "TFL3", "a TensorFlow Lite model; convert it with tf2onnx"},
    {4, "ORTM", "in ONNX Runtime's own format; use the .onnx file that it was made from"},
    {8, "{\"", "a safetensors file, which holds weights but no graph; export the model to ONNX"},
    {0, "GGUF", "a GGUF file, which holds weights but no graph; export the model to ONNX"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x1f\x8b", "compressed with gzip; unpack it first"},
    {0, "\177ELF", "a program or a library"},
};

// What a file that failed to decode seems to be, or nothing.
std::string_view GuessFormat(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, 1 << 16);
  for (const auto& row : kSignatures) {
    if (head.size() > row.offset && head.substr(row.offset).starts_with(row.magic)) return row.what;
  }
  if (std::ranges::all_of(
          head, [](unsigned char c) { return c >= ' ' || c == '\n' || c == '\r' || c == '\t'; })) {
    return head.starts_with('<') ? "text, perhaps a web page that was saved in place of the model"
                                 : "text, and Tenon reads ONNX's binary form";
  }
  // A GraphDef starts with a node, a SavedModel with schema version 1, and ONNX with its own.
  if (head.starts_with('\n') || head.starts_with("\x08\x01\x12")) {
    for (const std::string_view op : {"Placeholder"sv, "VarHandleOp"sv, "\x12\005Const"sv}) {
      if (head.find(op) != std::string_view::npos) {
        return "a TensorFlow model; convert it with tf2onnx";
      }
    }
  }
  return {};
}

}  // namespace

Status TooManyNodes() {
  return Invalid("the model has more than the limit of ", kMaxNodes,
                 " nodes, with its functions expanded");
}

Status NestedTooDeep() {
  return Invalid("the model's bodies are nested deeper than the limit of ", kMaxNesting);
}

Status DecodeModel(std::string_view bytes, wire::Model& model) {
  if (bytes.empty()) return Invalid("it is empty, so it is not an ONNX model");
  const std::optional<wire::Fault> fault = wire::Parse(bytes, model, kMaxNodes, kMaxNesting);
  if (!fault && model.graph) return Ok();
  if (fault && fault->kind == wire::Fault::kTooManyNodes) return TooManyNodes();
  if (fault && fault->kind == wire::Fault::kNestedTooDeep) return NestedTooDeep();
  if (const std::string_view format = GuessFormat(bytes); !format.empty())
    return Invalid("it is not an ONNX model: it is ", format);
  if (!fault) return Invalid("it holds no graph, so it is truncated or is not an ONNX model");
  if (fault->kind == wire::Fault::kGraphCutShort) {
    return Invalid("it is truncated: it has ", bytes.size(), " bytes, and at least ", fault->at,
                   " more are missing");
  }
  return Invalid("it is not ONNX, or is truncated or damaged: byte ", fault->at,
                 " does not start a whole field");
}

}  // namespace tenon::core
