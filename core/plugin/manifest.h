// Manifests: small JSON files that tell where plugins are, so that none is opened to find another.
#ifndef TENON_CORE_PLUGIN_MANIFEST_H_
#define TENON_CORE_PLUGIN_MANIFEST_H_

#include <string>
#include <string_view>
#include <vector>

#include "core/base/status.h"

namespace tenon::core {

struct Manifest {
  std::string name;
  std::string library;  // A relative path in the file starts from the manifest's folder.
  std::vector<std::string> domains;  // Of its ops. Empty if the manifest does not say.
  int64_t name_line = 1;
  int64_t library_line = 1;
};

// Whether it ends in ".json", in any case.
bool IsManifestName(std::string_view path);

Status CheckPluginName(std::string_view name);

// Errors give the line.
StatusOr<Manifest> ParseManifest(std::string_view text);
StatusOr<Manifest> ReadManifest(const std::string& path);

// libtenon's own file, or "" if that cannot be found.
std::string LibraryPath();
// The folder of the plugins that ship with the library.
std::string BundledPluginFolder();
// Where manifests are looked for, in order. Never the current folder, unless TENON_PLUGIN_PATH
// names it.
std::vector<std::string> PluginSearchPath();

}  // namespace tenon::core

#endif  // TENON_CORE_PLUGIN_MANIFEST_H_
