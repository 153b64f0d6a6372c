// This process opens no plugin. Each is opened in a child, so that one which crashes or hangs
// costs only its own entry.

#include <algorithm>
#include <list>
#include <set>

#include "cli/child.h"
#include "cli/command.h"
#include "cli/console.h"
#include "cli/file.h"
#include "cli/json.h"
#include "cli/model.h"
#include "cli/text.h"

namespace tenon::cli {
namespace {

struct DevicesOptions {
  std::vector<std::string> plugins;
  bool json = false;
  int64_t timeout = 15;
};

// Entries of the devices report.
using Plugins = std::vector<Json>;

void Append(Plugins& plugins, const Plugins& more) {
  plugins.insert(plugins.end(), more.begin(), more.end());
}

Plugins Report(const Runtime& runtime, const std::string& name) {
  return Json::Parse(runtime.DevicesJson(name.c_str()))["plugins"].items();
}

Json Unusable(const std::string& name, const std::string& path, const std::string& reason) {
  return Json().Set("name", name).Set("path", path).Set("reason", reason).Set("devices", Plugins());
}

struct Finding {
  Plugins plugins;
  std::string failure;
  bool died = false;
};

class Probe {
 public:
  Probe(const std::function<Plugins()>& open, int64_t timeout)
      : child_(
            [&open] {
              try {
                return Json(open()).Compact();
              } catch (const Error& error) {
                return Json(std::string(error.what())).Compact();
              }
            },
            timeout) {}

  Finding Wait() {
    const Child::Outcome outcome = child_.Wait();
    if (!outcome.failure.empty()) return {{}, "it " + outcome.failure + " while loading", true};
    const Json result = Json::Parse(outcome.text);
    return {result.items(), result.text()};
  }

 private:
  Child child_;
};

// The entries that loading `path` adds, those of a folder's broken plugins included.
Plugins Load(const Runtime& runtime, const std::string& path) {
  std::set<std::string> before;
  for (const Json& plugin : Report(runtime, "")) before.insert(plugin.Compact());
  const std::vector<std::string> names = Split(runtime.LoadPlugin(path), ',');
  Plugins plugins;
  for (const std::string& name : names) Append(plugins, Report(runtime, name));
  for (const Json& plugin : plugins) before.insert(plugin.Compact());
  for (const Json& plugin : Report(runtime, "")) {
    if (!plugin["reason"].is_null() && !before.contains(plugin.Compact()))
      plugins.push_back(plugin);
  }
  return plugins;
}

// A folder's manifests, and the libraries that none of them names.
std::vector<std::string> PluginFiles(const std::string& folder) {
  std::vector<std::string> files;
  std::set<std::string> named;
  const std::vector<std::string> names = ListFolder(folder);
  for (const std::string& name : names) {
    if (!name.ends_with(".json")) continue;
    files.push_back(folder + "/" + name);
    try {
      const std::string library = Json::Parse(ReadFile(files.back()))["library"].text();
      named.insert(library.substr(library.rfind('/') + 1));
    } catch (const Error&) {
      continue;  // Its probe will say why it cannot be read.
    }
  }
  for (const std::string& name : names) {
    if (name.ends_with(".so") && !named.contains(name)) files.push_back(folder + "/" + name);
  }
  return files;
}

std::string FileName(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// After a folder as a whole has killed its probe.
Plugins LoadOneByOne(const Runtime& runtime, const std::string& folder, int64_t timeout) {
  const std::vector<std::string> files = PluginFiles(folder);
  std::list<Probe> probes;
  for (const std::string& file : files) {
    probes.emplace_back([&] { return Load(runtime, file); }, timeout);
  }
  Plugins plugins;
  for (const std::string& file : files) {
    const Finding finding = probes.front().Wait();
    probes.pop_front();
    Append(plugins, finding.plugins);
    if (!finding.failure.empty())
      plugins.push_back(Unusable(FileName(file), file, finding.failure));
  }
  return plugins;
}

// The plugins on the search path, but for those that `loaded` takes the place of.
Plugins OpenFound(const Runtime& runtime, const Plugins& loaded, int64_t timeout) {
  Plugins found = Report(runtime, "");
  std::erase_if(found, [&](const Json& plugin) {
    return std::any_of(loaded.begin(), loaded.end(), [&](const Json& other) {
      return other["name"].text() == plugin["name"].text() && !other["version"].is_null();
    });
  });
  std::list<Probe> probes;
  for (const Json& plugin : found) {
    if (!plugin["reason"].is_null()) continue;
    probes.emplace_back([&] { return Report(runtime, plugin["name"].text()); }, timeout);
  }
  for (Json& plugin : found) {
    if (!plugin["reason"].is_null()) continue;
    const Finding finding = probes.front().Wait();
    probes.pop_front();
    plugin = finding.plugins.empty()
                 ? Unusable(plugin["name"].text(), plugin["path"].text(), finding.failure)
                 : finding.plugins.front();
  }
  return found;
}

std::string Notes(const Json& plugin, const Json& device) {
  std::vector<std::string> notes = {"plugin " + plugin["version"].text()};
  const std::string driver = device["driver_version"].text();
  if (!driver.empty()) notes.push_back("driver " + driver);
  if (device["software"].is_true()) notes.emplace_back("software");
  if (device["precision"].text() == "half") notes.emplace_back("half precision");
  return Join(notes, ", ");
}

std::string Text(const Plugins& plugins) {
  if (plugins.empty()) return "No plugins were found. Set TENON_PLUGIN_PATH, or use --plugin.\n";
  Table devices;
  devices.Add({"DEVICE", "KIND", "NAME", "MEMORY", "NOTES"});
  std::string reasons;
  for (const Json& plugin : plugins) {
    for (const Json& device : plugin["devices"].items()) {
      const int64_t bytes = device["memory_bytes"].integer();
      const std::string own_memory = bytes > 0 ? FormatBytes(bytes) : "own";
      devices.Add({device["id"].text(), device["kind"].text(), device["name"].text(),
                   device["host_memory"].is_true() ? "host" : own_memory, Notes(plugin, device)});
    }
    if (!plugin["devices"].items().empty()) continue;
    reasons += "  " + Printable(plugin["name"].text() + " (" + plugin["path"].text() + ")") + "\n";
    for (const std::string& line : Split(plugin["reason"].text(), '\n')) {
      reasons += "    " + Printable(line) + "\n";
    }
  }
  return devices.Text() + (reasons.empty() ? "" : "\nPlugins with no device:\n" + reasons);
}

int Devices(const DevicesOptions& options) {
  const Runtime runtime;  // With no log sink, whose warnings would repeat the reasons.
  Plugins plugins;
  int status = kExitSuccess;
  for (const std::string& path : options.plugins) {
    const Finding finding = Probe([&] { return Load(runtime, path); }, options.timeout).Wait();
    Append(plugins, finding.plugins);
    if (finding.died && IsFolder(path)) {
      Append(plugins, LoadOneByOne(runtime, path, options.timeout));
    } else if (!finding.failure.empty()) {
      plugins.push_back(Unusable(FileName(path), path, finding.failure));
      PrintError(finding.died ? path + ": " + finding.failure : finding.failure);
      status = std::max(status, finding.died ? kExitFailed : kExitBadInput);
    }
  }
  Append(plugins, OpenFound(runtime, plugins, options.timeout));
  // A plugin may be given twice, or by its folder too.
  std::set<std::string> seen;
  std::erase_if(plugins, [&](const Json& plugin) { return !seen.insert(plugin.Compact()).second; });
  Print(options.json ? Json().Set("plugins", plugins).Indented() : Text(plugins));
  return status;
}

}  // namespace

Command DevicesCommand() {
  const auto options = std::make_shared<DevicesOptions>();
  return {"devices",
          "List the devices, and say why a plugin has none",
          {PluginFlag(&options->plugins),
           JsonFlag(&options->json),
           {.name = "--timeout",
            .value = "SECONDS",
            .field = &options->timeout,
            .help = "How long a plugin may take to load (default: 15)",
            .least = 1}},
          [options] { return Devices(*options); }};
}

}  // namespace tenon::cli
