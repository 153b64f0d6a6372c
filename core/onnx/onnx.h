// The way into core/onnx: imports an ONNX model as a Graph, and exports a Graph as one. Only
// core/api calls it, so nothing after the import knows where a graph came from.
#ifndef TENON_CORE_ONNX_ONNX_H_
#define TENON_CORE_ONNX_ONNX_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "core/ops/registry.h"
#include "core/system/file_snapshot.h"

namespace tenon::core {

struct ImportOptions {
  std::string external_dir;  // For a model in memory. A file's is its own folder.
  std::map<std::string, FileContents> external_data;  // By location. These come before files.
  bool map_files = false;                             // In place of taking snapshots of them.
};

// The graph has every op at Tenon's version, and inferred types. Unknown ops are Unsupported, all
// in one error. A file that is malformed is Invalid.
StatusOr<Graph> LoadModel(const std::string& path, const ImportOptions& options,
                          const OpRegistry& registry);
// Copies what it needs of `bytes`.
StatusOr<Graph> ParseModel(std::string_view bytes, const ImportOptions& options,
                           const OpRegistry& registry);

Status SaveModel(const Graph& graph, const std::string& path, const OpRegistry& registry);
StatusOr<std::string> SerializeModel(const Graph& graph, const OpRegistry& registry);
// Makes each weight external data, at the location that `keep` gives for it.
StatusOr<std::string> SerializeModelApart(const Graph& graph, const OpRegistry& registry,
                                          const std::function<std::string(const Tensor&)>& keep);

// A TensorProto, SequenceProto or OptionalProto.
StatusOr<HostValue> ParseValue(TypeSpec::Kind kind, std::string_view bytes);
StatusOr<std::string> SerializeValue(const HostValue& value);

}  // namespace tenon::core

#endif  // TENON_CORE_ONNX_ONNX_H_
