#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <map>
#include <string_view>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/text.h"
#include "support/file.h"
#include "tenon/tenon.hpp"

namespace tenon::cli {
namespace {

struct NewPluginOptions {
  std::string name;
  std::string language = "cpp";
  std::string kind = "host";
  std::string folder;
};

struct TemplateFile {
  std::string_view path;  // From plugin-sdk/templates.
  std::string_view text;
};

constexpr TemplateFile kTemplates[] = {
#include "templates.inc"
};

// The templates are real sources, so their plugin has a real name.
constexpr std::string_view kTemplateName = "my_plugin";

// The bundled plugins, the domain of Tenon's own ops, and what reports call host memory.
constexpr std::array<std::string_view, 9> kTakenNames = {
    "reference",       "cpu",   "opencl", "vulkan", "level_zero",
    "onnxruntime_ops", "tenon", "host",   "auto"};

// Texts by path within the project.
using Files = std::map<std::string, std::string>;

// A name that passes is safe as it stands in C, CMake, JSON and a shell.
void CheckName(const std::string& name) {
  constexpr size_t kLongest = 64;
  if (name.size() > kLongest || name[0] < 'a' || name[0] > 'z' ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    const bool is_path = name.find('/') != std::string::npos;
    throw Error(TN_INVALID,
                "a plugin's name is at most 64 lower-case letters, digits and '_', and "
                "starts with a letter, so it cannot be " +
                    Quote(name) + (is_path ? "\nGive the folder with --dir" : ""));
  }
  if (std::ranges::find(kTakenNames, name) != kTakenNames.end()) {
    throw Error(TN_INVALID, "the name " + Quote(name) + " is taken by Tenon itself");
  }
}

Files FilesUnder(const std::string& folder) {
  Files files;
  for (const TemplateFile& file : kTemplates) {
    if (file.path.starts_with(folder)) files.emplace(file.path.substr(folder.size()), file.text);
  }
  return files;
}

Files MakeProject(const NewPluginOptions& options) {
  const bool is_c = options.language == "c";
  // The other kinds share their float kernels, and the README that describes those.
  const bool is_integer = options.kind == "int8";
  Files files = FilesUnder(options.language + "/shared/");
  if (is_integer) std::erase_if(files, [](const auto& file) { return file.first != "node.h"; });
  files.merge(FilesUnder(options.language + "/" + options.kind + "/"));
  std::vector<std::string> sources;
  for (const auto& [path, text] : files) {
    if (!path.ends_with(".h")) sources.push_back(path);
  }
  files.merge(FilesUnder("project/"));

  const Files notes = FilesUnder("notes/");
  if (is_integer) files["README.md"] = notes.at("int8-readme.md");
  const std::string version = tn_version();
  // In this order, since the notes have marks of their own.
  const std::vector<std::pair<std::string_view, std::string>> marks = {
      {"@LANGUAGE_NOTES@", notes.at((is_integer ? "int8-" : "") + options.language + ".md")},
      {"@KIND_NOTES@\n", is_integer ? "" : notes.at(options.kind + ".md")},
      {"@LANGUAGE@", is_c ? "C" : "CXX"},
      {"@EXTENSION@", is_c ? "c" : "cc"},
      {"@MATH@", is_c ? " m" : ""},
      {"@KIND@", options.kind},
      {"@SOURCES@", Join(sources, " ")},
      {"@VERSION@", version.substr(0, version.rfind('.'))},
      {kTemplateName, options.name}};
  for (auto& [path, text] : files) {
    for (const auto& [mark, with] : marks) text = support::ReplaceAll(text, mark, with);
  }
  return files;
}

std::string ParentOf(const std::string& path) { return path.substr(0, path.rfind('/')); }

// Writes every file or none, and replaces nothing. The folder may hold others, as a new clone does.
void WriteProject(const std::string& folder, const Files& files) {
  std::vector<std::string> present;
  for (const auto& [path, text] : files) {
    const std::string full = folder + "/" + path;
    char first = 0;
    if (access(full.c_str(), F_OK) == 0 || readlink(full.c_str(), &first, 1) >= 0) {
      present.push_back(path);
    }
  }
  if (!present.empty()) {
    throw Error(TN_INVALID, Quote(folder) + " already has " + Join(present, ", ") +
                                ", so nothing was written\nChoose another folder with --dir");
  }
  try {
    for (const auto& [path, text] : files) {
      support::MakeFolder(ParentOf(folder + "/" + path));
      support::WriteFile(folder + "/" + path, text);
    }
  } catch (const Error&) {
    for (const auto& [path, text] : files) unlink((folder + "/" + path).c_str());
    throw;
  }
}

// As a command's argument that cannot be taken for a flag.
std::string PathWord(const std::string& path) {
  return Printable(support::ShellWord(path.starts_with('-') ? "./" + path : path));
}

// The flag that leads CMake to this Tenon, or nothing if the command has no package beside it.
std::string PrefixFlag() {
  std::array<char, PATH_MAX> self{};
  if (realpath("/proc/self/exe", self.data()) == nullptr) return "";
  const std::string prefix = ParentOf(ParentOf(self.data()));
  return support::IsFolder(prefix + "/lib/cmake/Tenon") ? " -DCMAKE_PREFIX_PATH=" + PathWord(prefix)
                                                        : "";
}

int NewPlugin(const NewPluginOptions& options) {
  CheckName(options.name);
  const std::string& folder = options.folder.empty() ? options.name : options.folder;
  const Files files = MakeProject(options);
  WriteProject(folder, files);
  Print("Wrote the plugin " + options.name + " in " + Printable(folder) +
        ". Its README.md says what to write next. To build and check it:\n\n  cd " +
        PathWord(folder) + "\n  cmake -B build" + PrefixFlag() +
        "\n  cmake --build build\n  ctest --test-dir build --output-on-failure\n");
  return kExitSuccess;
}

}  // namespace

Command NewPluginCommand() {
  const auto options = std::make_shared<NewPluginOptions>();
  return {"new-plugin",
          "Start a plugin: write a project that builds and passes conformance",
          {{.name = "NAME",
            .field = &options->name,
            .help = "The plugin's name, which --device will take",
            .required = true},
           {.name = "--language",
            .field = &options->language,
            .help = "C99, or C++20 with the SDK (default: cpp)",
            .choices = {"c", "cpp"}},
           {.name = "--kind",
            .field = &options->kind,
            .help = "Kernels on host memory, its own memory and queues, whole subgraphs, or "
                    "quantised models on an integer-only chip (default: host)",
            .choices = {"host", "device", "compiler", "int8"}},
           {"--dir", "DIR", &options->folder, "The project's folder (default: NAME)"}},
          [options] { return NewPlugin(*options); }};
}

}  // namespace tenon::cli
