#include <algorithm>
#include <map>
#include <optional>

#include "cli/command.h"
#include "cli/compiled_file.h"
#include "cli/console.h"
#include "cli/json.h"
#include "cli/missing_kernels.h"
#include "cli/model.h"
#include "cli/text.h"
#include "support/file.h"

namespace tenon::cli {
namespace {

constexpr std::string_view kPage =
#include "placement.html.inc"
    ;
constexpr std::string_view kPageData = "{{data}}";

struct InspectOptions {
  ModelFlags model;
  bool json = false;
  std::string html;
};

std::string Section(const std::string& title, const std::string& body) {
  return body.empty() ? "" : title + "\n" + body + "\n";
}

std::string Signature(const Json& description) {
  const auto list = [](const Json& values) {
    Table table("  ");
    for (const Json& value : values.items())
      table.Add({value["name"].text(), value["type"].text()});
    return table.Text();
  };
  return Section("Inputs", list(description["inputs"])) +
         Section("Outputs", list(description["outputs"]));
}

// What a step does beyond its op, or nothing. A quantised node counts as one, not as its members.
std::string Contents(const Json& step) {
  constexpr size_t kOpsShown = 6;
  const auto list = [](const std::vector<std::string>& ops, const char* noun) {
    return ops.size() > kOpsShown ? Count(std::ssize(ops), noun) : Join(ops, "+");
  };
  std::vector<std::string> ops = step["ops"].texts();
  std::vector<std::string> quantized = step["quantized"].texts();
  if (quantized.empty()) return ops.size() > 1 ? "fuses " + list(ops, "node") : "";
  for (std::string& op : quantized) op.erase(0, op.find('.') + 1);
  if (quantized.size() > 1 || !step["op"].text().ends_with(quantized[0])) {
    return (quantized.size() > 1 ? "fuses " : "runs ") + list(quantized, "quantised node");
  }
  std::erase_if(ops, [](const std::string& op) { return op != "Relu" && op != "Clip"; });
  return ops.empty() ? "" : "absorbs " + list(ops, "node");
}

std::string Notes(const Json& step) {
  std::vector<std::string> notes;
  if (const std::string contents = Contents(step); !contents.empty()) notes.push_back(contents);
  if (step["kind"].text() != "kernel") notes.push_back(step["kind"].text());
  for (const char* whole : {"decomposed_from", "dequantized_from"}) {
    if (!step[whole].is_null()) notes.push_back("part of " + step[whole].text());
  }
  if (step["borrowed"].is_true()) notes.emplace_back("borrowed kernel");
  if (step["expensive_prepare"].is_true()) notes.emplace_back("slow to prepare for a new shape");
  return Join(notes, ", ");
}

// The placement report as text. Bodies of control flow are indented under their step.
class PlacementText {
 public:
  explicit PlacementText(const Json& report) : report_(report) {
    steps_.Add({"DEVICE", "OP", "NAME", "OUTPUTS", "NOTES"});
    AddGraph(report, "");
  }

  std::string Text() const {
    return Section("Steps", steps_.Text()) + Signature(report_) + Section("Declined", Declined()) +
           Section("Copies", copies_.Text()) + Section("Placement", Devices()) + "Memory\n" +
           Memory();
  }

 private:
  struct Totals {
    int64_t nodes = 0;
    int64_t steps = 0;
    int64_t borrowed = 0;
  };

  void AddGraph(const Json& graph, const std::string& indent) {
    for (const Json& copy : graph["copies"].items()) {
      copies_.Add({copy["from"].text() + " -> " + copy["to"].text(), copy["name"].text(),
                   copy["type"].text()});
    }
    for (const Json& step : graph["steps"].items()) {
      const std::string device = step["device"].is_null() ? "-" : step["device"].text();
      steps_.Add({device, indent + step["op"].text(), step["name"].text(),
                  Join(step["output_types"].texts(), " "), Notes(step)});
      Totals& totals = totals_[device];
      totals.nodes += std::ssize(step["nodes"].items());
      totals.borrowed += step["borrowed"].is_true() ? 1 : 0;
      ++totals.steps;
      const std::string name = step["name"].text();
      for (const Json& refusal : step["declined"].items()) {
        declined_[refusal["device"].text() + ": " + refusal["reason"].text()].push_back(
            step["op"].text() + (name.empty() ? "" : " " + Quote(name)));
      }
      for (const Json& body : step["bodies"].items()) AddGraph(body, indent + "  ");
    }
  }

  std::string Declined() const {
    constexpr int64_t kNodesShown = 3;
    std::string text;
    for (auto [reason, nodes] : declined_) {
      const int64_t rest = std::ssize(nodes) - kNodesShown;
      if (rest > 0) nodes.resize(kNodesShown);
      text += "  " + Printable(reason) + "\n    " + Printable(Join(nodes, ", ")) +
              (rest > 0 ? " and " + std::to_string(rest) + " more\n" : "\n");
    }
    return text;
  }

  std::string Devices() const {
    Table table("  ");
    for (const std::string& device : report_["devices"].texts()) {
      const Totals totals = totals_.contains(device) ? totals_.at(device) : Totals();
      const std::string borrowed = ", " + std::to_string(totals.borrowed) + " of them borrowed";
      table.Add({device, Count(totals.nodes, "node") + " in " + Count(totals.steps, "step") +
                             (totals.borrowed > 0 ? borrowed : "")});
    }
    const int64_t of_none =
        report_["shape_nodes"].integer() + (totals_.contains("-") ? totals_.at("-").steps : 0);
    if (of_none > 0) {
      table.Add({"-", Count(of_none, "node") + " of aliases, control flow or shape arithmetic"});
    }
    return table.Text();
  }

  std::string Memory() const {
    Table table("  ");
    for (const Json& memory : report_["memory"].items()) {
      const Json run = memory["run_bytes"];
      table.Add({memory["device"].text(),
                 FormatBytes(memory["weight_bytes"].integer()) + " of weights",
                 run.is_null() ? "a run's depends on shapes: fix them with --shape"
                               : FormatBytes(run.integer()) + " for a run"});
    }
    return table.Text();
  }

  Json report_;
  Table steps_{"  "};
  Table copies_{"  "};
  std::map<std::string, Totals> totals_;
  std::map<std::string, std::vector<std::string>> declined_;
};

std::string Page(const std::string& model_path, const Json& report, const Program& program) {
  Json data;
  data.Set("model", model_path.substr(model_path.rfind('/') + 1));
  data.Set("graph", Json::Parse(program.PlacedGraph().DescribeJson())).Set("report", report);
  // With no '<', no name can end the element that holds the data.
  return support::ReplaceAll(std::string(kPage), kPageData,
                             support::ReplaceAll(data.Compact(), "<", "\\u003c"));
}

// A model that cannot be placed still has types, and kernels that would let it be.
Program CompileOrShowWhatIsMissing(const Model& model, const InspectOptions& options) {
  try {
    return model.Compile(model.CompileOptions());
  } catch (const Error& error) {
    if (error.code() != TN_UNSUPPORTED) throw;
    Json report = Json::Parse(model.graph().DescribeJson());
    const std::vector<Json> missing = FindMissingKernels(model, model.devices());
    Print(options.json ? report.Set("missing_kernels", missing).Indented()
                       : Signature(report) + MissingKernelsText(missing));
    throw;
  }
}

bool AnyDeclined(const Json& graph) {
  return std::ranges::any_of(graph["steps"].items(), [](const Json& step) {
    return !step["declined"].items().empty() ||
           std::ranges::any_of(step["bodies"].items(), AnyDeclined);
  });
}

// The program of a compiled file, if its devices are here and need compile nothing. It adds
// `mismatch` to `compiled`: null, or why not.
std::optional<Program> LoadIfItFits(const Model& model, Json& compiled) {
  std::vector<std::string> reasons;
  std::optional<Program> program;
  try {
    program.emplace(model.graph(), model.CompileOptions().Set("allow_compiling", "false"));
    for (const Json& mismatch : Json::Parse(program->ReportJson())["mismatches"].items())
      reasons.push_back(mismatch["device"].text() + ": " + mismatch["reason"].text());
  } catch (const Error& error) {
    if (error.code() != TN_INVALID && error.code() != TN_NOT_FOUND) throw;
    reasons = {error.what()};
  }
  compiled.Set("mismatch", reasons.empty() ? Json() : Json(Join(reasons, "\n")));
  return program;
}

std::string FitText(const Json& compiled) {
  if (compiled["mismatch"].is_null())
    return "  It fits this machine, where loading it compiles nothing.\n";
  std::string text = "  It does not fit this machine, or these options:\n";
  for (const std::string& line : Split(compiled["mismatch"].text(), '\n'))
    text += "    " + Printable(line) + "\n";
  return text;
}

int Inspect(const InspectOptions& options) {
  const Model model(options.model);
  Json compiled = Json::Parse(model.compiled().Compact());
  std::optional<Program> loaded;
  if (!compiled.is_null()) {
    loaded = LoadIfItFits(model, compiled);
    if (options.model.no_compile && !compiled["mismatch"].is_null())
      throw Error(TN_INVALID, "the compiled file does not fit: " + compiled["mismatch"].text());
    if (!options.json)
      Print(Section("Compiled file", CompiledFileText(compiled) + FitText(compiled)));
    if (!loaded) {
      Json description = Json::Parse(model.graph().DescribeJson());
      Print(options.json ? description.Set("compiled", compiled).Indented()
                         : Signature(description));
      return kExitSuccess;
    }
  }
  const Program program = loaded ? *loaded : CompileOrShowWhatIsMissing(model, options);
  Json report = Json::Parse(program.ReportJson());
  if (loaded) report.Set("compiled", compiled);
  if (!options.html.empty())
    support::WriteFile(options.html, Page(options.model.path, report, program));
  model.SaveTrace(program);
  const std::vector<Json> missing =
      AnyDeclined(report) ? FindMissingKernels(model, model.devices()) : std::vector<Json>();
  Print(options.json ? report.Set("missing_kernels", missing).Indented()
                     : PlacementText(report).Text() + (missing.empty() ? "" : "\n") +
                           MissingKernelsText(missing));
  return kExitSuccess;
}

}  // namespace

Command InspectCommand() {
  const auto options = std::make_shared<InspectOptions>();
  std::vector<Flag> flags;
  options->model.AddTo(flags);
  flags.push_back(JsonFlag(&options->json));
  flags.push_back({"--html", "FILE", &options->html, "Draw the graph, coloured by device"});
  return {"inspect", "Show a model's types, where each node runs and why, copies and memory", flags,
          [options] { return Inspect(*options); }};
}

}  // namespace tenon::cli
