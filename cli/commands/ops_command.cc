#include <algorithm>
#include <array>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/json.h"
#include "cli/model.h"
#include "cli/text.h"

namespace tenon::cli {
namespace {

struct OpsOptions {
  std::vector<std::string> names;
  std::string device = "cpu";
  std::vector<std::string> plugins;
  bool isolate = false;
  std::string remote;
  bool json = false;
};

// The report's lists of dtypes, best first.
constexpr std::array<const char*, 4> kWays = {"native", "borrowed", "decomposed", "unsupported"};

std::vector<Json> Select(const std::vector<Json>& ops, const std::vector<std::string>& names) {
  std::vector<std::string> known;
  for (const Json& op : ops) known.push_back(op["name"].text());
  std::vector<Json> selected;
  for (const std::string& name : names) {
    // A quantised op has the definition, and the entry, of the op that it is named after.
    const auto quantized = std::ranges::find_if(ops, [&](const Json& op) {
      return !op["quantized_op"].is_null() && op["quantized_op"].text() == name;
    });
    const auto found =
        std::ranges::find(known, quantized != ops.end() ? (*quantized)["name"].text() : name);
    if (found == known.end()) {
      throw Error(TN_NOT_FOUND, "there is no op " + Quote(name) + Suggestion(name, known));
    }
    selected.push_back(ops[found - known.begin()]);
  }
  return selected;
}

std::string Kind(const Json& op) {
  if (op["host"].is_true()) return "host";
  if (op["primitive"].is_true()) return "primitive";
  return op["parts"].items().empty() ? "standalone" : "composite";
}

// A table under a heading, or nothing.
std::string QuantizedClaims(const std::vector<Json>& ops) {
  constexpr std::array<std::pair<const char*, const char*>, 2> kScales = {
      {{"per_channel", "per channel"}, {"per_block", "per block"}}};
  Table table("  ");
  for (const Json& op : ops) {
    for (const Json& claim : op["quantized_claims"].items()) {
      std::string text = Join(claim["dtypes"].texts(), " ");
      if (claim["weight_dtypes"].texts() != claim["dtypes"].texts()) {
        text += "; weights: " + Join(claim["weight_dtypes"].texts(), " ");
      }
      std::vector<std::string> scales;
      for (const auto& [field, words] : kScales) {
        if (claim[field].is_true()) scales.emplace_back(words);
      }
      if (!scales.empty()) text += "; scales also: " + Join(scales, ", ");
      table.Add({op["quantized_op"].text(), text});
    }
  }
  const std::string text = table.Text();
  return text.empty() ? "" : "Quantised claims\n" + text + "\n";
}

std::string Text(const Json& report) {
  Table table;
  std::array<int64_t, kWays.size()> totals = {};
  const std::vector<Json> ops = report["ops"].items();
  for (const Json& op : ops) {
    std::vector<std::string> clauses;
    for (size_t way = 0; way < kWays.size(); ++way) {
      const std::vector<std::string> dtypes = op[kWays[way]].texts();
      if (dtypes.empty()) continue;
      if (clauses.empty()) ++totals[way];
      clauses.push_back(kWays[way] + (": " + Join(dtypes, " ")));
    }
    if (Kind(op) == "composite") clauses.push_back("made of: " + Join(op["parts"].texts(), " "));
    table.Add({op["name"].text(), Kind(op), Join(clauses, "; ")});
  }
  std::vector<std::string> counts;
  for (size_t way = 0; way < kWays.size(); ++way) {
    counts.push_back(std::to_string(totals[way]) + " " + kWays[way]);
  }
  return table.Text() + "\n" + QuantizedClaims(ops) + Count(std::ssize(ops), "op") + " on " +
         report["device"].text() + ", each counted by its best dtype: " + Join(counts, ", ") + "\n";
}

std::string OperandNotes(const Json& op, const Json& operand) {
  std::vector<std::string> notes;
  if (operand["type"].text() == op["main_type"].text()) notes.emplace_back("the dtype to claim");
  if (operand["kinds"].texts() != std::vector<std::string>{"tensor"}) {
    notes.push_back(Join(operand["kinds"].texts(), " or "));
  }
  if (operand["optional"].is_true()) notes.emplace_back("optional");
  if (operand["variadic"].is_true()) notes.emplace_back("all the rest");
  if (operand["plan_time"].is_true()) notes.emplace_back("readable in prepare");
  return Join(notes, ", ");
}

std::string AttributeNotes(const Json& attribute) {
  std::string notes = attribute["required"].is_true() ? "required" : "may be absent";
  if (!attribute["default"].is_null()) {
    notes = "default " + attribute["default"].Compact();
    notes.pop_back();
  }
  const std::vector<std::string> choices = attribute["choices"].texts();
  return choices.empty() ? notes : notes + ", one of " + Join(choices, " ");
}

// What the writer of a kernel needs to know of each op.
std::string Definitions(const Json& report) {
  std::string text;
  for (const Json& op : report["ops"].items()) {
    Table table("  ");
    for (const std::string role : {"input", "output"}) {
      for (const Json& operand : op[role + "s"].items()) {
        const std::vector<std::string> dtypes = op["types"][operand["type"].text()].texts();
        constexpr size_t kDTypesShown = 8;
        table.Add(
            {role, operand["name"].text(),
             dtypes.size() > kDTypesShown ? Count(std::ssize(dtypes), "dtype") : Join(dtypes, " "),
             OperandNotes(op, operand)});
      }
    }
    for (const Json& attribute : op["attributes"].items()) {
      table.Add({"attribute", attribute["name"].text(), attribute["type"].text(),
                 AttributeNotes(attribute)});
    }
    text += Printable(op["name"].text() + ": " + op["doc"].text()) + "\n" + table.Text() + "\n";
  }
  return text;
}

int Ops(const OpsOptions& options) {
  if (options.device.find(',') != std::string::npos) {
    throw Error(TN_INVALID, "tenon ops takes one device, not a list: " + options.device);
  }
  const Runtime runtime = OpenRuntime(options.plugins, options.remote,
                                      {{"isolate", options.isolate ? "true" : "false"}});
  for (const std::string& name : options.names) {
    // Asking for an op opens the plugin that defines it. Select reports a name that is unknown.
    try {
      runtime.OpJson(name);
    } catch (const Error& error) {
      if (error.code() != TN_NOT_FOUND) throw;
    }
  }
  Json report = Json::Parse(runtime.OpsJson(options.device.c_str()));
  if (!options.names.empty()) report.Set("ops", Select(report["ops"].items(), options.names));
  Print(options.json ? report.Indented()
                     : (options.names.empty() ? "" : Definitions(report)) + Text(report));
  return kExitSuccess;
}

}  // namespace

Command OpsCommand() {
  const auto options = std::make_shared<OpsOptions>();
  return {"ops",
          "Show how a device runs each op and dtype",
          {{"OP", "", &options->names, "Show only these ops, with their operands and attributes"},
           {"--device", "DEVICE", &options->device, "The device (default: cpu)"},
           PluginFlag(&options->plugins),
           IsolateFlag(&options->isolate),
           RemoteFlag(&options->remote),
           JsonFlag(&options->json)},
          [options] { return Ops(*options); }};
}

}  // namespace tenon::cli
