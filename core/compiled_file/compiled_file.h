// A compiled file: a graph, the options that it was compiled with, and what its devices made.
//
// The graph is always there, as ONNX, so the file opens on any device. core/plugin/precompiled.h
// tells how the rest reaches the plugins, and compiled_file.proto describes the index.
#ifndef TENON_CORE_COMPILED_FILE_COMPILED_FILE_H_
#define TENON_CORE_COMPILED_FILE_COMPILED_FILE_H_

#include <memory>
#include <string>
#include <string_view>

#include "core/compiled_file/container.h"
#include "core/onnx/onnx.h"
#include "core/runtime/interface/program.h"

namespace tenon::core {

// All but the graph.
struct CompiledFile {
  // The options for a program: the application's, and the file's where it gives none.
  Settings SettingsWith(const Settings& given) const;
  // The field `compiled` of tn_graph_describe's report.
  std::string Describe() const;

  std::string tenon_version;
  Settings settings;
  std::shared_ptr<const CompiledParts> parts;
};

struct LoadedFile {
  Graph graph;
  std::shared_ptr<const CompiledFile> compiled;
};

// By its first bytes, or else by its name.
bool IsCompiledFile(const std::string& path);

StatusOr<LoadedFile> OpenCompiledFile(const Container& container, const OpRegistry& registry);

// The options with which to compile for a file. They fix each dimension on which all of an input's
// stated shapes agree.
Settings SettingsToCompileWith(const CompileOptions& options);

// `options` come from SettingsToCompileWith.
Status SaveCompiledFile(const Graph& graph, const std::shared_ptr<Catalog>& catalog, Engine& engine,
                        const CompileOptions& options, std::string_view tenon_version,
                        const std::string& path);

}  // namespace tenon::core

#endif  // TENON_CORE_COMPILED_FILE_COMPILED_FILE_H_
