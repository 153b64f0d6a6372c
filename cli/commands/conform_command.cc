#include <charconv>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/model.h"
#include "cli/text.h"
#include "conformance/judging/judge.h"
#include "conformance/running/suite.h"
#include "remote/board.h"
#include "support/file.h"

namespace tenon::cli {
namespace {

struct ConformOptions {
  conformance::Settings settings{.reproducers = "tenon-reproducers"};
  std::string devices;
  std::string tier = "quick";
  int64_t seed = 0;
  std::string shard = "1/1";
  std::string precision;
  std::vector<std::string> merge;
  bool list = false;
  bool no_reproducers = false;
  std::string json;
  std::string junit;
  std::string html;
};

void ParseShard(const std::string& text, conformance::Settings& settings) {
  const char* end = text.data() + text.size();
  const char* slash = std::from_chars(text.data(), end, settings.shard).ptr;
  settings.shards = 0;
  if (slash == text.data() || *slash != '/' ||
      std::from_chars(slash + 1, end, settings.shards).ptr != end || settings.shard < 1 ||
      settings.shard > settings.shards || settings.shards > 1'000'000) {
    throw Error(TN_INVALID, "--shard takes I/N with I from 1 to N, not " + Quote(text));
  }
}

conformance::Settings SettingsOf(const ConformOptions& options) {
  conformance::Settings settings = options.settings;
  if (!options.devices.empty()) settings.devices = Split(options.devices, ',');
  if (!options.precision.empty()) settings.options.push_back("precision=" + options.precision);
  if (options.no_reproducers) settings.reproducers.clear();
  settings.full = options.tier == "full";
  settings.seed = options.seed;
  settings.progress = ShowProgress;
  settings.run_on_board = remote::RunOnBoard;
  ParseShard(options.shard, settings);
  return settings;
}

conformance::Report MergeFiles(const ConformOptions& options) {
  std::vector<std::string> paths = options.merge;
  if (!options.settings.plugin.empty()) paths.push_back(options.settings.plugin);
  std::vector<conformance::Report> reports;
  for (const std::string& path : paths) reports.push_back(conformance::ReadReport(path));
  conformance::Report report = conformance::Merge(reports);
  conformance::Judge(options.settings.requirements).Apply(report);
  return report;
}

int Conform(const ConformOptions& options) {
  const conformance::Settings settings = SettingsOf(options);
  if (options.list) {
    for (const conformance::Result& result : conformance::ListSuite(settings).results) {
      Print(Printable(result.device) + "\t" + Printable(result.id) + "\n");
    }
    return kExitSuccess;
  }
  const conformance::Report report =
      options.merge.empty() ? conformance::RunSuite(settings) : MergeFiles(options);
  Print(conformance::ToText(report));
  if (!options.json.empty()) support::WriteFile(options.json, conformance::ToJson(report));
  if (!options.junit.empty()) support::WriteFile(options.junit, conformance::ToJunit(report));
  if (!options.html.empty()) support::WriteFile(options.html, conformance::ToHtml(report));
  return report.passed() ? kExitSuccess : kExitFailed;
}

}  // namespace

Command ConformCommand() {
  const auto options = std::make_shared<ConformOptions>();
  conformance::Settings& settings = options->settings;
  const std::vector<Flag> flags = {
      {"PLUGIN", "", &settings.plugin, "A plugin's library or manifest"},
      {"--device", "LIST", &options->devices,
       "The devices to test (default: all of PLUGIN's, or cpu; for an op library, reference)"},
      {.name = "--tier",
       .field = &options->tier,
       .help = "How many cases to run (default: quick)",
       .choices = {"quick", "full"}},
      {"--filter", "PATTERN", &settings.filters,
       "Run only these cases, such as op/Conv or 'op/*/f16'; --filter=-PATTERN leaves them out"},
      {"--list", "", &options->list, "Print the cases, and run none"},
      {"--seed", "N", &options->seed, "Draw other sizes and data"},
      {"--onnx-tests", "DIR", &settings.onnx_tests, "Add ONNX's cases, or reproducers, under DIR"},
      {"--model", "FILE", &settings.models, "Add an ONNX model, checked against reference"},
      {"--require", "primitives|FILE", &settings.requirements.require,
       "Fail unless these ops pass"},
      {"--baseline", "REPORT", &settings.requirements.baseline,
       "Fail on coverage lost since this report"},
      {"--waivers", "FILE", &settings.requirements.waivers, "Excuse known failures, with reasons"},
      {"--json", "FILE", &options->json, "Write the report as JSON"},
      {"--junit", "FILE", &options->junit, "Write it as JUnit XML"},
      {"--html", "FILE", &options->html, "Write it as one page, with the op and dtype matrix"},
      {"--reproducers", "DIR", &settings.reproducers,
       "Where to save failing cases (default: tenon-reproducers)"},
      {"--no-reproducers", "", &options->no_reproducers, "Save none"},
      {"--jobs", "N", &settings.jobs, "Worker processes (default: 1)", false, {}, 1},
      {"--fail-fast", "", &settings.fail_fast, "Stop at the first failure, and do not shrink it"},
      {"--shard", "I/N", &options->shard, "Run the Ith of N equal parts, from 1"},
      {"--merge", "REPORT", &options->merge, "Run nothing, and join these JSON reports"},
      {"--timeout",
       "SECONDS",
       &settings.timeout_seconds,
       "When a case counts as hung (default: 60)",
       false,
       {},
       1},
      PluginFlag(&settings.helpers),
      RemoteFlag(&settings.remote),
      {"--isolate", "", &settings.isolate,
       "Run graphs as an application that isolates plugins does"},
      {.name = "--precision",
       .field = &options->precision,
       .help = "With fast, test what the device does when it may use bf16",
       .choices = {"exact", "fast"}},
      {"--option", "KEY=VALUE", &settings.options, "Set an option of the plugin, as PLUGIN.KEY"},
  };
  return {"conform", "Check a plugin against the ABI's rules and the reference results", flags,
          [options] { return Conform(*options); }};
}

}  // namespace tenon::cli
