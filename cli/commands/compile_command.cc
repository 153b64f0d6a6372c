#include <algorithm>
#include <filesystem>
#include <map>

#include "cli/command.h"
#include "cli/compiled_file.h"
#include "cli/console.h"
#include "cli/model.h"
#include "cli/text.h"
#include "support/text.h"

namespace tenon::cli {
namespace {

struct CompileOptions {
  ModelFlags model;
  std::string target;
  std::string output;
};

int Compile(const CompileOptions& options) {
  std::error_code unknown;
  if (!options.output.ends_with(".tenon") &&
      std::filesystem::equivalent(options.model.path, options.output, unknown))
    throw Error(TN_INVALID, "-o names the model itself; write to a file that ends in .tenon");
  ModelFlags flags = options.model;
  flags.shapes.clear();
  if (flags.devices.empty()) flags.devices = "cpu";
  const Model model(flags);
  std::map<std::string, std::vector<std::string>> shapes;
  for (const std::string& flag : options.model.shapes) {
    const auto [name, dims] = model.ParseShape(flag);
    shapes[name].push_back(DimsText(dims, "x"));
  }
  Options settings = model.CompileOptions();
  for (const auto& [name, list] : shapes) settings.Set("shapes:" + name, Join(list, ","));
  settings.Set("target", options.target);
  try {
    model.graph().SaveCompiled(options.output, settings);
  } catch (const Error& error) {
    std::string advice = model.Advice(error);
    for (const InputSpec& input : model.inputs()) {
      const bool is_free = !input.ranked || std::ranges::count(input.dims, TN_UNKNOWN) > 0;
      if (error.code() == TN_INVALID && is_free && !shapes.contains(input.name) && advice.empty())
        advice = "\nGive each shape that it will have: --shape " + input.name + "=" +
                 support::ReplaceAll(DimsText(input.dims, "x"), "?", "1");
    }
    throw Error(error.code(), error.what() + advice);
  }
  const Graph saved = Graph::Load(model.runtime(), options.output, {{"map_files", "true"}});
  const auto bytes = static_cast<int64_t>(std::filesystem::file_size(options.output));
  Print("Wrote " + Printable(options.output) + ", of " + FormatBytes(bytes) + "\n" +
        CompiledFileText(Json::Parse(saved.DescribeJson())["compiled"]));
  return kExitSuccess;
}

}  // namespace

Command CompileCommand() {
  const auto options = std::make_shared<CompileOptions>();
  std::vector<Flag> flags;
  options->model.AddTo(flags);
  std::erase_if(flags, [](const Flag& flag) {
    return flag.name == "--trace" || flag.name == "--no-compile" || flag.name == "--validate";
  });
  std::ranges::find(flags, "--shape", &Flag::name)->help =
      "A shape to compile for; repeat it for more than one";
  flags.insert(flags.end(), {{"--target", "NAME", &options->target,
                              "Compile for a chip that is not here; `tenon devices` lists them"},
                             {.name = "--output",
                              .value = "FILE",
                              .field = &options->output,
                              .help = "The file to write: model.tenon",
                              .required = true,
                              .letter = 'o'}});
  return {"compile", "Write a file that runs a model without compiling it again", flags,
          [options] { return Compile(*options); }};
}

}  // namespace tenon::cli
