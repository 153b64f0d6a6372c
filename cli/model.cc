#include "cli/model.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "cli/console.h"
#include "cli/json.h"
#include "cli/text.h"
#include "support/file.h"
#include "tenon/type_spec.hpp"

namespace tenon::cli {
namespace {

void Log(void* /*user*/, int32_t /*level*/, const char* message) { PrintWarning(message); }

int32_t Progress(void* /*user*/, const char* what, double fraction) {
  ShowProgress(what, fraction);
  return 0;
}

// Takes 1x3x8x8, and the ways that NumPy and Tenon print a shape: (1, 3, 8, 8) and [1,3,8,8].
Tensor::Dims ParseDims(const std::string& flag, std::string text) {
  std::erase_if(text, [](char c) { return std::string_view("()[]").find(c) != std::string::npos; });
  std::ranges::replace_if(
      text, [](char c) { return c == ',' || c == 'X'; }, 'x');
  if (flag.ends_with(",)")) text.pop_back();
  Tensor::Dims dims;
  for (std::string& dim : Split(text, 'x')) {
    dim.erase(0, dim.find_first_not_of(' '));
    int64_t& size = dims.emplace_back(TN_UNKNOWN);
    const char* end = dim.data() + dim.size();
    if (dim == "?" || (std::from_chars(dim.data(), end, size).ptr == end && size >= 0)) continue;
    throw Error(TN_INVALID, "--shape " + flag + ": " + Quote(dim) +
                                " is not a dimension\nWrite sizes with x between them, and ? for "
                                "one that is free: --shape NAME=1x3x224x224");
  }
  return dims;
}

}  // namespace

Flag PluginFlag(std::vector<std::string>* paths) {
  return {"--plugin", "PATH", paths, "Load a plugin's library or manifest, or a folder of them"};
}

Flag IsolateFlag(bool* isolate) {
  return {"--isolate", "", isolate, "Run plugins in a worker process, which may crash or hang"};
}

Flag RemoteFlag(std::string* command) {
  return {"--remote", "COMMAND", command,
          "Use a board's plugins and devices: 'ssh board tenon serve'"};
}

Runtime OpenRuntime(const std::vector<std::string>& plugins, const std::string& remote,
                    Options options) {
  if (!remote.empty()) options.Set("remote", remote);
  const char* level = std::getenv("TENON_LOG");
  if (level == nullptr || *level == '\0') {
    Check(tn_options_set_log_sink(options.raw(), TN_LOG_WARNING, Log, nullptr, nullptr));
  }
  Runtime runtime(options);
  for (const std::string& path : plugins) {
    if (remote.empty() && path.find_first_of("/.") == std::string::npos &&
        access(path.c_str(), F_OK) != 0) {
      throw Error(TN_NOT_FOUND, "--plugin takes a path, and there is no file " + Quote(path) +
                                    "\nTo use an installed plugin: --device " + path);
    }
    if (runtime.LoadPlugin(path).empty()) {
      PrintWarning("no plugin in " + path + " was loaded; see why: tenon devices --plugin " + path);
    }
  }
  return runtime;
}

void CompileFlags::AddTo(std::vector<Flag>& flags) {
  flags.insert(flags.end(), {PluginFlag(&plugins),
                             {"--threads", "N", &threads,
                              "Threads to compute with (default: one for each processor)"},
                             {.name = "--precision",
                              .field = &precision,
                              .help = "With fast, a device may compute in lower precision",
                              .choices = {"exact", "fast"}},
                             {"--validate", "", &validate, "Check what plugins do, slowly"},
                             IsolateFlag(&isolate),
                             RemoteFlag(&remote),
                             {"--option", "KEY=VALUE", &options,
                              "Set an option of Tenon, or of a plugin as PLUGIN.KEY"}});
}

Options CompileFlags::ToOptions() const {
  Options result;
  Check(tn_options_set_progress(result.raw(), Progress, nullptr, nullptr));
  if (threads > 0) result.Set("threads", std::to_string(threads));
  if (!precision.empty()) result.Set("precision", precision);
  if (validate) result.Set("validate", "true");
  if (isolate) result.Set("isolate", "true");
  for (const std::string& option : options) {
    const size_t equals = option.find('=');
    if (equals == std::string::npos) {
      throw Error(TN_INVALID, "--option takes KEY=VALUE, not " + Quote(option));
    }
    result.Set(option.substr(0, equals), option.substr(equals + 1));
  }
  return result;
}

void ModelFlags::AddTo(std::vector<Flag>& flags) {
  flags.insert(flags.end(),
               {{.name = "MODEL",
                 .field = &path,
                 .help = "An ONNX file, or a compiled file",
                 .required = true},
                {"--device", "LIST", &devices,
                 "Devices in order of preference: vulkan:1,cpu or auto (default: cpu)"},
                {"--shape", "NAME=1x3x8x8", &shapes, "Fix or override an input's dimensions"},
                {"--no-compile", "", &no_compile, "Fail unless the compiled file fits its devices"},
                {"--trace", "FILE", &trace, "Write a timeline that Perfetto reads"}});
  compile.AddTo(flags);
}

InputSpec ParseInput(const Json& input) {
  InputSpec spec{.name = input["name"].text(), .type = input["type"].text()};
  if (spec.type.empty()) return spec;
  TypeSpec type = spec.type;
  spec.kind = type.kind();
  while (type.kind() != TN_KIND_TENSOR) type = type.fields()[0].second;
  spec.dtype = type.dtype();
  spec.ranked = type.rank() >= 0;
  spec.dims.assign(type.dims().begin(), type.dims().end());
  for (int axis = 0; axis < type.rank(); ++axis) spec.dim_names.emplace_back(type.dim_name(axis));
  return spec;
}

std::string DimsText(const Tensor::Dims& dims, std::string_view separator) {
  std::vector<std::string> sizes;
  for (const int64_t dim : dims) sizes.push_back(dim < 0 ? "?" : std::to_string(dim));
  return Join(sizes, separator);
}

std::string TypeText(const Tensor& tensor) {
  const std::string dtype(DTypeName(tensor.dtype()));
  if (tensor.kind() == TN_KIND_SEQUENCE) {
    return "sequence of " + Count(tensor.count(), (dtype + " tensor").c_str());
  }
  if (tensor.kind() == TN_KIND_OPTIONAL) {
    return tensor.count() == 0 ? "empty optional" : "optional " + TypeText(tensor.Item(0));
  }
  return tensor.type();
}

Model::Model(ModelFlags flags)
    : flags_(std::move(flags)),
      runtime_(
          OpenRuntime(flags_.compile.plugins, flags_.compile.remote, flags_.compile.ToOptions())),
      graph_(Graph::Load(runtime_, flags_.path, flags_.compile.ToOptions())) {
  const Json description = Json::Parse(graph_.DescribeJson());
  compiled_ = description["compiled"];
  if (flags_.devices.empty())
    flags_.devices = compiled_.is_null() ? "cpu" : compiled_["options"]["devices"].text();
  for (const Json& input : description["inputs"].items()) inputs_.push_back(ParseInput(input));
  for (const Json& input : description["defaults"].items())
    defaults_.emplace_back(ParseInput(input)).has_default = true;
  for (const std::string& shape : flags_.shapes) OverrideShape(shape);
}

void Model::ReplaceDefaults(const std::set<std::string>& names) {
  const auto is_named = [&](const InputSpec& input) { return names.contains(input.name); };
  std::ranges::copy_if(defaults_, std::back_inserter(inputs_), is_named);
  std::erase_if(defaults_, is_named);
}

void Model::ForgetShapeOf(const std::string& name) {
  std::ranges::find(inputs_, name, &InputSpec::name)->overridden = false;
}

std::pair<int, std::string> Model::SplitAtInput(const std::string& text) const {
  std::pair<int, std::string> best = {-1, text};
  for (int i = 0; i < std::ssize(inputs_) + std::ssize(defaults_); ++i) {
    const InputSpec& input = i < std::ssize(inputs_) ? inputs_[i] : defaults_[i - inputs_.size()];
    const std::string prefix = input.name + "=";
    if (text.starts_with(prefix) && text.size() - prefix.size() < best.second.size()) {
      best = {i, text.substr(prefix.size())};
    }
  }
  return best;
}

void Model::RefuseInputName(const std::string& name) const {
  std::vector<std::string> names;
  Table table("  ");
  for (const InputSpec& input : inputs_) {
    names.push_back(input.name);
    table.Add({input.name, input.type});
  }
  for (const InputSpec& input : defaults_) names.push_back(input.name);
  throw Error(TN_NOT_FOUND, "the model has no input " + Quote(name) + Suggestion(name, names) +
                                (inputs_.empty() ? "\nIt takes no inputs."
                                                 : "\nIts inputs are:\n" + table.Text()));
}

std::vector<Tensor::Dims> Model::StatedShapes(const std::string& input) const {
  std::vector<Tensor::Dims> shapes;
  const std::string list = compiled_["options"]["shapes:" + input].text();
  for (const std::string& shape : Split(list, ',')) shapes.push_back(ParseDims(shape, shape));
  return shapes;
}

void Model::Admit(const std::vector<Tensor>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    InputSpec& input = inputs_[i];
    if (inputs[i].raw() == nullptr || input.overridden || StatedShapes(input.name).empty())
      continue;
    input.dims = inputs[i].dims();
    input.overridden = true;
  }
}

std::pair<std::string, Tensor::Dims> Model::ParseShape(const std::string& flag) const {
  auto [index, dims] = SplitAtInput(flag);
  if (index < 0) {
    if (flag.find('=') != std::string::npos) RefuseInputName(flag.substr(0, flag.rfind('=')));
    if (inputs_.size() != 1) {
      throw Error(TN_INVALID, "the model has " + Count(std::ssize(inputs_), "input") +
                                  ", so --shape needs a name: --shape NAME=" + flag);
    }
    index = 0;
  }
  return {(index < std::ssize(inputs_) ? inputs_[index] : defaults_[index - inputs_.size()]).name,
          ParseDims(flag, dims)};
}

void Model::OverrideShape(const std::string& flag) {
  const auto [name, dims] = ParseShape(flag);
  const auto ordinary = std::ranges::find(inputs_, name, &InputSpec::name);
  InputSpec& input =
      ordinary != inputs_.end() ? *ordinary : *std::ranges::find(defaults_, name, &InputSpec::name);
  if (input.overridden) throw Error(TN_INVALID, "--shape is given twice for " + Quote(input.name));
  input.dims = dims;
  input.ranked = input.overridden = true;
  const size_t open = input.type.find('[') + 1;
  input.type.replace(open, input.type.rfind(']') - open, DimsText(input.dims, ","));
}

Options Model::CompileOptions() const {
  Options options = flags_.compile.ToOptions();
  options.Set("devices", flags_.devices);
  if (flags_.no_compile) options.Set("allow_compiling", "false");
  if (!flags_.trace.empty()) options.Set("trace", "true");
  for (const InputSpec& input : inputs_) {
    if (input.has_default) options.Set("replace:" + input.name, "true");
    if (input.overridden) options.Set("shape:" + input.name, DimsText(input.dims, "x"));
  }
  for (const InputSpec& input : defaults_) {
    if (!input.overridden) continue;
    throw Error(TN_INVALID, "--shape is given for " + Quote(input.name) +
                                ", whose default is used" + "\nReplace that too: --input " +
                                input.name + "=FILE");
  }
  return options;
}

std::string Model::Advice(const Error& error) const {
  const bool runs_every_op =
      std::ranges::any_of(Split(flags_.devices, ','), [](const auto& device) {
        const std::string plugin = device.substr(0, device.find(':'));
        return plugin == "cpu" || plugin == "reference" || plugin == "auto";
      });
  if (error.code() == TN_NOT_FOUND) return "\nSee what there is with: tenon devices";
  if (error.code() != TN_UNSUPPORTED || runs_every_op) return "";
  return "\nAdd a device that can run them: --device " + flags_.devices + ",cpu";
}

Program Model::Compile(const Options& options) const {
  try {
    return Program(graph_, options);
  } catch (const Error& error) {
    throw Error(error.code(), error.what() + Advice(error));
  }
}

void Model::SaveTrace(const Program& program) const {
  if (!flags_.trace.empty()) support::WriteFile(flags_.trace, program.TakeTraceJson());
}

}  // namespace tenon::cli
