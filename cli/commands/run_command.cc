#include <algorithm>
#include <cmath>
#include <limits>

#include "cli/command.h"
#include "cli/console.h"
#include "cli/inputs.h"
#include "cli/model.h"
#include "cli/npy.h"
#include "cli/text.h"
#include "support/file.h"
#include "tenon/elements.hpp"

namespace tenon::cli {
namespace {

constexpr int64_t kElementsShown = 8;

struct RunOptions {
  ModelFlags model;
  InputFlags inputs;
  std::string output_dir;
};

std::string ElementText(const Tensor& tensor, int64_t index) {
  const DType dtype = tensor.dtype();
  if (dtype == TN_STRING) return Quote(ToStringView(tensor.elements<tn_string>()[index]));
  if (dtype == TN_BOOL) return LoadInt(dtype, tensor.data(), index) != 0 ? "true" : "false";
  if (dtype == TN_U64) return std::to_string(LoadBits(dtype, tensor.data(), index));
  if (Contains(kInts, dtype)) return std::to_string(LoadInt(dtype, tensor.data(), index));
  if (dtype == TN_C64 || dtype == TN_C128) {
    const DType part = dtype == TN_C64 ? TN_F32 : TN_F64;
    return Format("%g%+gi", LoadDouble(part, tensor.data(), 2 * index),
                  LoadDouble(part, tensor.data(), 2 * index + 1));
  }
  return Format("%g", LoadDouble(dtype, tensor.data(), index));
}

// The range and mean of the elements that are numbers, and how many are not.
std::string Statistics(const Tensor& tensor) {
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  double sum = 0;
  int64_t nans = 0;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const double value = LoadDouble(tensor.dtype(), tensor.data(), i);
    if (std::isnan(value)) {
      ++nans;
      continue;
    }
    least = std::min(least, value);
    most = std::max(most, value);
    sum += value;
  }
  if (nans == tensor.count()) return "all NaN";
  const double mean = sum / static_cast<double>(tensor.count() - nans);
  return Format("min %g  max %g  mean %g", least, most, mean) +
         (nans > 0 ? "  " + Count(nans, "NaN") : "");
}

std::string Summary(const std::string& name, const Tensor& tensor, const std::string& indent) {
  std::string text = indent + Printable(name) + ": " + TypeText(tensor);
  const int64_t shown = std::min(tensor.count(), kElementsShown);
  if (tensor.kind() != TN_KIND_TENSOR) {
    text += "\n";
    for (int64_t i = 0; i < shown; ++i) {
      text += Summary(std::to_string(i), tensor.Item(i), indent + "  ");
    }
    return shown < tensor.count() ? text + indent + "  ...\n" : text;
  }
  if (tensor.count() > 1 && !Contains(DTypes(TN_STRING, TN_C64, TN_C128), tensor.dtype())) {
    text += "  " + Statistics(tensor);
  }
  std::vector<std::string> elements;
  for (int64_t i = 0; i < shown; ++i) elements.push_back(ElementText(tensor, i));
  if (shown < tensor.count()) elements.emplace_back("...");
  return text + "\n" + indent + "  [" + Join(elements, ", ") + "]\n";
}

// Returns the file's path.
std::string Save(const Tensor& tensor, const std::string& stem) {
  const bool as_npy = tensor.kind() == TN_KIND_TENSOR && !NumpyName(tensor.dtype()).empty();
  std::string path = stem + (as_npy ? ".npy" : ".pb");
  support::WriteFile(path, as_npy ? ToNpy(tensor) : tensor.ToOnnx());
  return path;
}

int Run(const RunOptions& options) {
  Model model(options.model);
  const std::vector<Tensor> inputs = ReadInputs(model, options.inputs);
  const Program program = model.Compile(model.CompileOptions());
  if (!options.output_dir.empty()) support::MakeFolder(options.output_dir);
  Executor executor(program);
  executor.SetSeed(options.inputs.seed);
  const std::vector<Tensor> outputs = executor.Run(inputs);
  for (uint32_t i = 0; i < outputs.size(); ++i) {
    std::string text = Summary(program.output_name(i), outputs[i], "");
    if (!options.output_dir.empty()) {
      const std::string stem = options.output_dir + "/output_" + std::to_string(i);
      text += "  written to " + Printable(Save(outputs[i], stem)) + "\n";
    }
    Print(text);
  }
  model.SaveTrace(program);
  return kExitSuccess;
}

}  // namespace

Command RunCommand() {
  const auto options = std::make_shared<RunOptions>();
  std::vector<Flag> flags;
  options->model.AddTo(flags);
  options->inputs.AddTo(flags);
  flags.push_back({"--output-dir", "DIR", &options->output_dir,
                   "Write output_0.npy, output_1.npy, ... to this folder"});
  return {"run", "Run a model once and summarise its outputs", flags,
          [options] { return Run(*options); }};
}

}  // namespace tenon::cli
