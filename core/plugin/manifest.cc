#include "core/plugin/manifest.h"

#include <dlfcn.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/base/file.h"
#include "core/base/log.h"

namespace tenon::core {
namespace {

constexpr int kManifestVersion = 1;
constexpr uint64_t kMaxManifestBytes = 64 << 10;

int64_t LineAt(std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return 1 + std::count(before.begin(), before.end(), '\n');
}

std::string FolderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash);
}

}  // namespace

Status CheckPluginName(std::string_view name) {
  if (name.empty() || name.size() > 64 ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string_view::npos) {
    return Invalid("the name ", Quoted(name), " is not 1 to 64 lower-case letters, digits and '_'");
  }
  return Ok();
}

StatusOr<Manifest> ParseManifest(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    return Invalid("line 1: the file is UTF-16; save it as UTF-8");
  }
  nlohmann::json json;
  try {
    json = nlohmann::json::parse(text, nullptr, true, /*ignore_comments=*/true);
  } catch (const nlohmann::json::parse_error& error) {
    const std::string_view what = error.what();
    return Invalid("line ", LineAt(text, error.byte - 1),
                   ": not JSON: ", what.substr(what.find(": ") + 2));
  } catch (const nlohmann::json::exception& error) {
    return Invalid("not JSON: ", error.what());
  }
  if (!json.is_object()) return Invalid("line 1: a manifest is a JSON object");
  const auto wrong = [&](const char* key, std::string_view problem) {
    if (!json.contains(key)) return Invalid("line 1: the object has no ", Quoted(key));
    return Invalid("line ", LineAt(text, text.find(Quoted(key))), ": ", problem);
  };
  const auto field = [&](const char* key) -> StatusOr<std::string> {
    const auto found = json.find(key);
    if (found != json.end() && found->is_string()) return found->get<std::string>();
    return wrong(key, Cat(Quoted(key), " must be text"));
  };
  if (const auto version = json.find("manifest_version");
      version == json.end() || *version != kManifestVersion) {
    return wrong("manifest_version",
                 Cat("this Tenon reads \"manifest_version\": ", kManifestVersion));
  }
  Manifest manifest;
  TN_ASSIGN_OR_RETURN(manifest.name, field("name"));
  if (const Status name = CheckPluginName(manifest.name); !name.ok())
    return wrong("name", MessageOf(name));
  TN_ASSIGN_OR_RETURN(manifest.library, field("library"));
  return manifest;
}

StatusOr<Manifest> ReadManifest(const std::string& path) {
  TN_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxManifestBytes));
  StatusOr<Manifest> manifest = ParseManifest(text);
  if (!manifest.ok()) return Within(manifest.status(), path);
  if (!manifest->library.starts_with('/')) {
    // The application may change its folder before the plugin is opened.
    TN_ASSIGN_OR_RETURN(const std::string real, RealPath(path));
    manifest->library = Cat(FolderOf(real), "/", manifest->library);
  }
  return manifest;
}

std::string BundledPluginFolder() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&BundledPluginFolder), &library) == 0) return "";
  const StatusOr<std::string> path = RealPath(library.dli_fname);
  return path.ok() ? FolderOf(*path) + "/tenon/plugins" : "";
}

std::vector<std::string> PluginSearchPath() {
  std::vector<std::string> folders;
  const std::string own = EnvironmentVariable("TENON_PLUGIN_PATH");
  for (const std::string_view folder : Split(own, ':')) folders.emplace_back(folder);
  folders.push_back(BundledPluginFolder());
  const auto variable = [](const char* name, const std::string& otherwise) {
    const std::string value = EnvironmentVariable(name);
    return value.empty() ? otherwise : value;
  };
  const std::string home = EnvironmentVariable("HOME");
  const std::string data =
      Cat(variable("XDG_DATA_HOME", home.empty() ? "" : home + "/.local/share"), ":",
          variable("XDG_DATA_DIRS", "/usr/local/share:/usr/share"));
  for (const std::string_view folder : Split(data, ':')) {
    if (folder.starts_with('/')) folders.push_back(Cat(folder, "/tenon/plugins"));
  }
  std::erase(folders, "");
  return folders;
}

}  // namespace tenon::core
