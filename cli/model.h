// The flags that commands share, and the model that they name.
#ifndef TENON_CLI_MODEL_H_
#define TENON_CLI_MODEL_H_

#include <cstdint>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "cli/command.h"
#include "cli/json.h"
#include "tenon/tenon.hpp"

namespace tenon::cli {

// --plugin.
Flag PluginFlag(std::vector<std::string>* paths);
// --isolate.
Flag IsolateFlag(bool* isolate);
// --remote.
Flag RemoteFlag(std::string* command);
// With those plugins loaded, and with warnings going to standard error.
Runtime OpenRuntime(const std::vector<std::string>& plugins, const std::string& remote,
                    Options options = {});

// How to compile: --plugin, --threads, --precision, --validate, --isolate, --remote and --option.
struct CompileFlags {
  std::vector<std::string> plugins;
  int64_t threads = 0;
  std::string precision;
  bool validate = false;
  bool isolate = false;
  std::string remote;
  std::vector<std::string> options;

  void AddTo(std::vector<Flag>& flags);
  // New options that hold these settings, and show progress on a terminal.
  Options ToOptions() const;
};

// What to compile: MODEL, --device, --shape, --no-compile and --trace, with the above.
struct ModelFlags {
  std::string path;
  std::string devices;  // Empty for those of a compiled file, or else cpu.
  std::vector<std::string> shapes;
  bool no_compile = false;
  std::string trace;
  CompileFlags compile;

  void AddTo(std::vector<Flag>& flags);
};

// An input as the model declares it, or as --shape overrides it.
struct InputSpec {
  std::string name;
  std::string type;
  int32_t kind = TN_KIND_TENSOR;
  DType dtype = 0;
  bool ranked = false;
  Tensor::Dims dims;                   // TN_UNKNOWN where one is free.
  std::vector<std::string> dim_names;  // As the model declares them. Empty where there is none.
  bool overridden = false;
  bool has_default = false;
};

// From any value of a graph's description that has a name and a type.
InputSpec ParseInput(const Json& input);
// "1x3x?", if the separator is "x".
std::string DimsText(const Tensor::Dims& dims, std::string_view separator);
// "f32[1,3]", or "sequence of 2 f32 tensors".
std::string TypeText(const Tensor& tensor);

class Model {
 public:
  // Loads the plugins and the file.
  explicit Model(ModelFlags flags);

  const Runtime& runtime() const { return runtime_; }
  const Graph& graph() const { return graph_; }
  const std::string& devices() const { return flags_.devices; }
  // The field `compiled` of the graph's description. Null unless it is a compiled file.
  const Json& compiled() const { return compiled_; }
  // The shapes that a compiled file was made for. Its first set of them is each input's first.
  std::vector<Tensor::Dims> StatedShapes(const std::string& input) const;
  // Lets a compiled file take these inputs, whatever shapes it was made for.
  void Admit(const std::vector<Tensor>& inputs);
  // The inputs that need a value: the ordinary ones, and then those of ReplaceDefaults.
  const std::vector<InputSpec>& inputs() const { return inputs_; }
  // The inputs that have a default, and keep it.
  const std::vector<InputSpec>& defaults() const { return defaults_; }
  // Moves those of `defaults` that have these names to `inputs`.
  void ReplaceDefaults(const std::set<std::string>& names);
  // The input's --shape is no longer among the compile's options.
  void ForgetShapeOf(const std::string& name);

  // Splits a flag's NAME=VALUE into the value and the input's index, in `inputs` and then
  // `defaults`. The index is -1 if the text does not start with an input's name, which may itself
  // hold '='.
  std::pair<int, std::string> SplitAtInput(const std::string& text) const;
  // The input that a --shape names, and its dimensions.
  std::pair<std::string, Tensor::Dims> ParseShape(const std::string& flag) const;
  [[noreturn]] void RefuseInputName(const std::string& name) const;

  // New options that hold every flag, for the caller to add to.
  Options CompileOptions() const;
  // What to add to the message of a compile that failed, in terms of flags. Often nothing.
  std::string Advice(const Error& error) const;
  // As Program's constructor, with that advice.
  Program Compile(const Options& options) const;
  // Writes the program's timeline if --trace asked for it.
  void SaveTrace(const Program& program) const;

 private:
  void OverrideShape(const std::string& flag);

  ModelFlags flags_;
  Runtime runtime_;
  Graph graph_;
  Json compiled_;
  std::vector<InputSpec> inputs_;
  std::vector<InputSpec> defaults_;
};

}  // namespace tenon::cli

#endif  // TENON_CLI_MODEL_H_
