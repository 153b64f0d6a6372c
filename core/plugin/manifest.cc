#include "core/plugin/manifest.h"

#include <dlfcn.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>
#include <tuple>

#include "absl/strings/match.h"
#include "core/base/log.h"
#include "core/system/file.h"

namespace tenon::core {
namespace {

constexpr int kManifestVersion = 1;
constexpr uint64_t kMaxManifestBytes = 64 << 10;

// A line ends in LF, CRLF or CR.
int64_t LineAt(std::string_view text, size_t offset) {
  int64_t line = 1;
  for (size_t i = 0; i < std::min(offset, text.size()); ++i)
    line += text[i] == '\n' || (text[i] == '\r' && text.substr(i + 1, 1) != "\n") ? 1 : 0;
  return line;
}

// A member of the outermost object.
struct Field {
  int64_t line = 0;
  nlohmann::json value;  // Null for an object or an array.
  bool is_list_of_texts = false;
  std::vector<std::string> texts = {};
};

struct Document {
  int64_t first_line = 0;  // 0 unless it is an object.
  std::map<std::string, Field> fields;
};

// The parser is told to keep nothing but an empty object. The destructor of a tree that has members
// allocates, and so would end the process if memory ran out.
StatusOr<Document> ParseJson(std::string_view text) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
      text.substr(0, 2).find('\0') != std::string_view::npos) {
    return Invalid("line 1: the file is UTF-16 or UTF-32; save it as UTF-8");
  }
  using Event = nlohmann::json::parse_event_t;
  Document document;
  Status repeated;
  std::istringstream stream{std::string(text)};
  const auto line = [&] {
    return LineAt(text, stream.rdbuf()->pubseekoff(0, std::ios::cur, std::ios::in));
  };
  Field* latest = nullptr;
  const auto note = [&](int depth, Event event, const nlohmann::json& item) {
    if (depth == 0 && event == Event::object_start) document.first_line = line();
    if (depth == 1 && event == Event::key) {
      const auto [entry, is_new] = document.fields.try_emplace(item, Field{line()});
      if (!is_new)
        repeated.Update(Invalid("line ", line(), ": ", Quoted(entry->first), " is there twice"));
      latest = &entry->second;
    }
    if (depth == 1 && event == Event::value && latest != nullptr) latest->value = item;
    if (depth == 1 && event == Event::array_start && latest != nullptr)
      return latest->is_list_of_texts = true;  // The parser reports no items of what it drops.
    if (depth == 2 && latest != nullptr && latest->is_list_of_texts) {
      latest->is_list_of_texts = event == Event::value && item.is_string();
      if (latest->is_list_of_texts) latest->texts.push_back(item.get<std::string>());
    }
    return depth == 0 && (event == Event::object_start || event == Event::object_end);
  };
  try {
    std::ignore = nlohmann::json::parse(stream, note, true, /*ignore_comments=*/true);
  } catch (const nlohmann::json::parse_error& error) {
    std::string_view what = error.what();
    what = what.substr(0, what.find("; last read"));  // That may end within a character.
    return Invalid("line ", LineAt(text, error.byte - 1),
                   ": not JSON: ", what.substr(what.find(": ") + 2));
  } catch (const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    return Invalid("line ", line(), ": not JSON: ", what.substr(what.find("] ") + 2));
  }
  TN_RETURN_IF_ERROR(repeated);
  return document;
}

}  // namespace

bool IsManifestName(std::string_view path) {
  return absl::EndsWithIgnoreCase({path.data(), path.size()}, ".json");
}

Status CheckPluginName(std::string_view name) {
  if (name.empty() || name.size() > 64 ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string_view::npos) {
    return Invalid("the name ", Quoted(name), " is not 1 to 64 lower-case letters, digits and '_'");
  }
  return Ok();
}

StatusOr<Manifest> ParseManifest(std::string_view text) {
  TN_ASSIGN_OR_RETURN(const Document document, ParseJson(text));
  const std::map<std::string, Field>& fields = document.fields;
  if (document.first_line == 0) return Invalid("line 1: a manifest is a JSON object");
  const auto wrong = [&](const char* key, std::string_view problem) {
    if (fields.contains(key)) return Invalid("line ", fields.at(key).line, ": ", problem);
    // Fields that are not known are allowed, but here one is likely to be this, misspelt.
    for (const auto& [other, field] : fields) {
      if (other != "manifest_version" && !IsAmong(other, "name library domains"))
        return Invalid("line ", field.line, ": the object has ", Quoted(other), ", but no ",
                       Quoted(key));
    }
    return Invalid("line ", document.first_line, ": the object has no ", Quoted(key));
  };
  const auto field = [&](const char* key) -> StatusOr<std::string> {
    if (fields.contains(key) && fields.at(key).value.is_string())
      return fields.at(key).value.get<std::string>();
    return wrong(key, Cat(Quoted(key), " must be text"));
  };
  if (!fields.contains("manifest_version") ||
      fields.at("manifest_version").value != kManifestVersion) {
    return wrong("manifest_version",
                 Cat("this Tenon reads \"manifest_version\": ", kManifestVersion));
  }
  Manifest manifest;
  TN_ASSIGN_OR_RETURN(manifest.name, field("name"));
  if (const Status name = CheckPluginName(manifest.name); !name.ok())
    return wrong("name", MessageOf(name));
  TN_ASSIGN_OR_RETURN(manifest.library, field("library"));
  const auto is_control = [](unsigned char c) { return c < ' '; };
  if (manifest.library.empty() || std::ranges::any_of(manifest.library, is_control))
    return wrong("library", Cat(Quoted(manifest.library), " is not a path; folders end in '/'"));
  if (const auto domains = fields.find("domains"); domains != fields.end()) {
    // Before 1.1 this was an unknown field, which could hold anything.
    if (domains->second.is_list_of_texts) manifest.domains = domains->second.texts;
  }
  manifest.name_line = fields.at("name").line;
  manifest.library_line = fields.at("library").line;
  return manifest;
}

StatusOr<Manifest> ReadManifest(const std::string& path) {
  TN_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxManifestBytes));
  StatusOr<Manifest> manifest = ParseManifest(text);
  if (!manifest.ok()) return Within(manifest.status(), path);
  if (!manifest->library.starts_with('/')) {
    // The application may change its folder before the plugin is opened.
    TN_ASSIGN_OR_RETURN(const std::string real, RealPath(path));
    manifest->library = FolderOf(real) + manifest->library;
  }
  if (const Status library = RealPath(manifest->library).status(); !library.ok())
    return Within(library, path, ": line ", manifest->library_line);
  return manifest;
}

std::string LibraryPath() {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&LibraryPath), &library) == 0) return "";
  return RealPath(library.dli_fname).value_or("");
}

std::string BundledPluginFolder() {
  const std::string path = LibraryPath();
  return path.empty() ? "" : FolderOf(path) + "tenon/plugins";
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
