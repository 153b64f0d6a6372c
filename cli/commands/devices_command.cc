// Plugins are always isolated here, so that one which crashes or hangs costs only its own entry.

#include <algorithm>
#include <set>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/json.h"
#include "cli/model.h"
#include "cli/text.h"

namespace tenon::cli {
namespace {

struct DevicesOptions {
  std::vector<std::string> plugins;
  bool json = false;
  bool isolate = true;
  std::string remote;
  int64_t timeout = 15;
};

// Entries of the devices report.
using Plugins = std::vector<Json>;

Json Unusable(const std::string& path, const std::string& reason) {
  const std::string name = path.substr(path.rfind('/') + 1);
  return Json().Set("name", name).Set("path", path).Set("reason", reason).Set("devices", Plugins());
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
  std::string libraries;
  std::string targets;
  std::string reasons;
  for (const Json& plugin : plugins) {
    if (const std::vector<std::string> names = plugin["targets"].texts(); !names.empty())
      targets += "  " + Printable(plugin["name"].text() + ": " + Join(names, ", ")) + "\n";
    for (const Json& device : plugin["devices"].items()) {
      const int64_t bytes = device["memory_bytes"].integer();
      const std::string own_memory = bytes > 0 ? FormatBytes(bytes) : "own";
      devices.Add({device["id"].text(), device["kind"].text(), device["name"].text(),
                   device["host_memory"].is_true() ? "host" : own_memory, Notes(plugin, device)});
    }
    if (!plugin["devices"].items().empty()) continue;
    if (plugin["op_library"].is_true()) {
      std::vector<std::string> domains;
      for (const Json& domain : plugin["domains"].items()) domains.push_back(domain.text());
      libraries += "  " + Printable(plugin["name"].text() + ": " + Join(domains, ", ")) + "\n";
      continue;
    }
    reasons += "  " + Printable(plugin["name"].text() + " (" + plugin["path"].text() + ")") + "\n";
    for (const std::string& line : Split(plugin["reason"].text(), '\n')) {
      reasons += "    " + Printable(line) + "\n";
    }
  }
  return devices.Text() + (libraries.empty() ? "" : "\nOp libraries:\n" + libraries) +
         (targets.empty() ? "" : "\nTargets, for tenon compile --target:\n" + targets) +
         (reasons.empty() ? "" : "\nPlugins with no device:\n" + reasons);
}

int Devices(const DevicesOptions& options) {
  constexpr int64_t kLongestTimeout = 1'000'000;
  const int64_t milliseconds = 1000 * std::min(options.timeout, kLongestTimeout);
  // With no log sink, whose warnings would repeat the reasons.
  const Runtime runtime(Options{{"isolate", "true"},
                                {"remote", options.remote},
                                {"isolate_timeout_ms", std::to_string(milliseconds)}});
  Plugins unusable;
  int status = kExitSuccess;
  std::set<std::string> seen;
  for (const std::string& path : options.plugins) {
    try {
      if (seen.insert(path).second) runtime.LoadPlugin(path);
    } catch (const Error& error) {
      unusable.push_back(Unusable(path, error.what()));
      PrintError(error.what());
      const bool is_wrong = error.code() == TN_INVALID || error.code() == TN_NOT_FOUND;
      status = std::max(status, is_wrong ? kExitBadInput : kExitFailed);
    }
  }
  Plugins plugins = Json::Parse(runtime.DevicesJson())["plugins"].items();
  plugins.insert(plugins.end(), unusable.begin(), unusable.end());
  Print(options.json ? Json().Set("plugins", plugins).Indented() : Text(plugins));
  return status;
}

}  // namespace

Command DevicesCommand() {
  const auto options = std::make_shared<DevicesOptions>();
  return {"devices",
          "List the devices, and say why a plugin has none",
          {PluginFlag(&options->plugins),
           RemoteFlag(&options->remote),
           JsonFlag(&options->json),
           {"--isolate", "", &options->isolate,
            "Changes nothing: this command always isolates plugins"},
           {.name = "--timeout",
            .value = "SECONDS",
            .field = &options->timeout,
            .help = "How long a plugin may take to load (default: 15)",
            .least = 1}},
          [options] { return Devices(*options); }};
}

}  // namespace tenon::cli
