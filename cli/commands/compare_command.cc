#include <map>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/inputs.h"
#include "cli/json.h"
#include "cli/model.h"
#include "cli/text.h"
#include "conformance/judging/compare.h"
#include "support/text.h"

namespace tenon::cli {
namespace {

constexpr size_t kMostOpsShown = 8;

struct CompareOptions {
  ModelFlags model;
  InputFlags inputs;
  std::string reproducer = "tenon-reproducers/compare";
};

std::string RerunCommand(const CompareOptions& options, const std::string& devices) {
  using support::ShellWord;
  const CompileFlags& compile = options.model.compile;
  std::string command = "tenon compare " + ShellWord(options.reproducer + "/model.onnx") +
                        " --device " + ShellWord(devices);
  for (const std::string& path : compile.plugins) command += " --plugin " + ShellWord(path);
  for (const std::string& option : compile.options) command += " --option " + ShellWord(option);
  if (!compile.precision.empty()) command += " --precision " + compile.precision;
  if (compile.validate) command += " --validate";
  if (compile.isolate) command += " --isolate";
  if (!compile.remote.empty()) command += " --remote " + ShellWord(compile.remote);
  return command;
}

// With several devices, agreement says little of one that ran nothing.
std::string KernelsByDevice(const Program& program) {
  const Json report = Json::Parse(program.ReportJson());
  if (report["devices"].items().size() < 2) return "";
  std::map<std::string, int> kernels;
  for (const Json& step : report["steps"].items()) {
    if (step["kind"].text() == "kernel") ++kernels[step["device"].text()];
  }
  std::vector<std::string> counts;
  for (const auto& [device, count] : kernels) counts.push_back(Format("%d on ", count) + device);
  return counts.empty() ? "" : "Kernels: " + Join(counts, ", ") + ".\n";
}

int Compare(const CompareOptions& options) {
  Model model(options.model);
  const std::vector<Tensor> inputs = ReadOrSeedInputs(model, options.inputs);
  const Program program = model.Compile(model.CompileOptions());
  const auto [steps, divergence] = conformance::Compare(
      {model.runtime(), program, inputs,
       [&] { return options.model.compile.ToOptions().Set("devices", model.devices()); },
       options.model.compile.precision == "fast", options.reproducer, ShowProgress});
  model.SaveTrace(program);
  if (!divergence) {
    Print("The outputs, and " + Count(static_cast<int64_t>(steps), "step") +
          " one by one, agree with reference.\n" + KernelsByDevice(program));
    return kExitSuccess;
  }
  const conformance::Step& step = divergence->step;
  const auto titled = [](const std::string& op, const std::string& name) {
    return Printable(op) + (name.empty() ? "" : " " + Quote(name));
  };
  std::string text =
      Format("Step %zu of %zu disagrees with reference: ", divergence->place + 1, steps);
  if (const auto& node = divergence->node) {
    text += titled(node->op, node->name) +
            Format(", node %zu of the %zu in ", divergence->node_place + 1, step.nodes.size());
  }
  text += titled(step.op, step.name);
  if (step.ops.size() > 1 && step.ops.size() <= kMostOpsShown) {
    text += " (fused from " + Printable(Join(step.ops, ", ")) + ")";
  }
  if (!step.device.empty()) text += " on " + step.device;
  text += "\n  " + Printable(divergence->problem) + "\n";
  if (divergence->needs_context) {
    text += "  It is right alone, so the reproducer has all the steps that lead to it.\n";
  }
  text += "  reproducer: " + options.reproducer +
          "\n  rerun: " + RerunCommand(options, model.devices());
  for (size_t i = 0; i < divergence->input_names.size(); ++i) {
    text += " --input " +
            Printable(support::ShellWord(divergence->input_names[i] + "=" + options.reproducer +
                                         "/test_data_set_0/input_" + std::to_string(i) + ".pb"));
  }
  Print(text + "\n");
  return kExitFailed;
}

}  // namespace

Command CompareCommand() {
  const auto options = std::make_shared<CompareOptions>();
  std::vector<Flag> flags;
  options->model.AddTo(flags);
  options->inputs.AddTo(flags);
  flags.push_back({"--reproducer", "DIR", &options->reproducer,
                   "Where to save the step that is wrong (default: tenon-reproducers/compare)"});
  return {"compare", "Find the first node of a model that disagrees with the reference device",
          flags, [options] { return Compare(*options); }};
}

}  // namespace tenon::cli
