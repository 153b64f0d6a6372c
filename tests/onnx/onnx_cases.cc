// Runs the test cases that come with the `onnx` package, through the public API.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "tenon/elements.hpp"
#include "tenon/tenon.hpp"

namespace tenon {
namespace {

namespace fs = std::filesystem;

constexpr const char* kUsage = R"(usage: onnx_cases [OPTION VALUE]...
  --devices LIST      as for `tenon --device` (default: reference)
  --plugin PATH       loads a plugin first
  --option KEY=VALUE  a compile option
  --suite NAME        node (the default) or simple; repeatable
  --filter TEXT       only cases with TEXT in their name; repeatable
  --expected FILE     lines of `CASE: reason`: these must not pass; repeatable.
                      A line that ends in `[passes on DEVICE]` does not hold for that device
  --excused FILE      the same, but these may pass, as some do under --tolerance
  --at-least N        for a device that lacks ops: cases may be unsupported, but N must pass
  --tolerance X       allows floats an error of X times the output's largest value
  --data FOLDER       what scripts/write_onnx_cases.py wrote
)";
constexpr int kSkipped = 77;
constexpr unsigned kSecondsForACase = 120;

struct Settings {
  std::string data = TENON_ONNX_DATA;
  std::map<std::string, std::string> options = {{"devices", "reference"}, {"threads", "1"}};
  std::vector<std::string> plugins;
  std::vector<std::string> suites;
  std::vector<std::string> filters;
  struct Listing {
    bool may_pass;
    std::string line;
  };
  std::map<std::string, Listing> listed;
  int at_least = -1;
  double tolerance = 0;
};

enum Verdict : char { kCrashed, kPassed, kUnsupported, kFailed };

// Shared with the worker process, so that a crash costs one case and not the run.
struct Result {
  bool begun;
  Verdict verdict;
  std::array<char, 600> detail;
};

std::string ReadFile(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  return (std::ostringstream() << file.rdbuf()).str();
}

Settings ParseArguments(const std::vector<std::string>& arguments) {
  Settings settings;
  for (size_t i = 0; i < arguments.size(); i += 2) {
    const std::string& flag = arguments[i];
    if (i + 1 == arguments.size()) throw std::invalid_argument(kUsage);
    const std::string& value = arguments[i + 1];
    if (flag == "--devices") {
      settings.options["devices"] = value;
    } else if (flag == "--plugin") {
      settings.plugins.push_back(value);
    } else if (flag == "--option") {
      settings.options[value.substr(0, value.find('='))] = value.substr(value.find('=') + 1);
    } else if (flag == "--suite") {
      settings.suites.push_back(value);
    } else if (flag == "--filter") {
      settings.filters.push_back(value);
    } else if (flag == "--expected" || flag == "--excused") {
      std::istringstream lines(ReadFile(value));
      for (std::string line; std::getline(lines, line);) {
        if (!line.empty() && line[0] != '#')
          settings.listed[line.substr(0, line.find(':'))] = {flag == "--excused", line};
      }
    } else if (flag == "--at-least") {
      settings.at_least = std::stoi(value);
    } else if (flag == "--tolerance") {
      settings.tolerance = std::stod(value);
    } else if (flag == "--data") {
      settings.data = value;
    } else {
      throw std::invalid_argument(kUsage);
    }
  }
  if (settings.suites.empty()) settings.suites = {"node"};
  if (settings.filters.empty()) settings.filters = {""};
  return settings;
}

std::string TypeOf(const Tensor& value) {
  if (value.kind() != TN_KIND_TENSOR) {
    return (value.kind() == TN_KIND_SEQUENCE ? "a sequence of " : "an optional of ") +
           std::to_string(value.count());
  }
  return std::string(DTypeName(value.dtype())) + nlohmann::json(value.dims()).dump();
}

std::string ElementAt(const Tensor& tensor, int64_t i) {
  if (tensor.dtype() == TN_STRING)
    return std::string(ToStringView(tensor.elements<tn_string>()[i]));
  std::ostringstream text;
  text.precision(9);
  text << LoadDouble(tensor.dtype(), tensor.data(), i);
  return text.str();
}

// For floats. The defaults are those of ONNX's own runner.
struct Tolerance {
  double of_largest = 0;
  double relative = 1e-3;
  double absolute = 1e-7;
};

Tolerance ToleranceOf(const fs::path& folder, const Settings& settings) {
  if (!fs::exists(folder / "data.json")) return {settings.tolerance};
  const nlohmann::json stated = nlohmann::json::parse(ReadFile(folder / "data.json"));
  return {settings.tolerance, stated.at("rtol"), stated.at("atol")};
}

// The first element that differs, or -1.
int64_t FirstDifference(const Tensor& got, const Tensor& want, const Tolerance& tolerance) {
  const DType dtype = want.dtype();
  const bool is_float = Contains(kFloats | kTinyFloats, dtype);
  const double relative = std::max(tolerance.relative, dtype == TN_BF16 ? 0x1p-6 : 0);
  double absolute = tolerance.absolute;
  for (int64_t i = 0; is_float && tolerance.of_largest > 0 && i < want.count(); ++i) {
    const double value = std::fabs(LoadDouble(dtype, want.data(), i));
    if (std::isfinite(value)) absolute = std::max(absolute, tolerance.of_largest * value);
  }
  for (int64_t i = 0; i < want.count(); ++i) {
    if (dtype == TN_STRING) {
      if (ElementAt(got, i) != ElementAt(want, i)) return i;
    } else if (!is_float) {
      if (LoadBits(dtype, got.data(), i) != LoadBits(dtype, want.data(), i)) return i;
    } else {
      const double a = LoadDouble(dtype, got.data(), i);
      const double b = LoadDouble(dtype, want.data(), i);
      const bool close = std::isfinite(b) && std::fabs(a - b) <= absolute + relative * std::fabs(b);
      if (a != b && !close && !(std::isnan(a) && std::isnan(b))) return i;
    }
  }
  return -1;
}

void Compare(const std::string& what, const Tensor& got, const Tensor& want,
             const Tolerance& tolerance) {
  if (TypeOf(got) != TypeOf(want)) {
    throw std::runtime_error(what + " is " + TypeOf(got) + ", not " + TypeOf(want));
  }
  if (want.kind() != TN_KIND_TENSOR) {
    for (int64_t i = 0; i < want.count(); ++i) {
      Compare(what + " item " + std::to_string(i), got.Item(i), want.Item(i), tolerance);
    }
  } else if (const int64_t i = FirstDifference(got, want, tolerance); i >= 0) {
    throw std::runtime_error(what + " " + TypeOf(got) + " has " + ElementAt(got, i) + ", not " +
                             ElementAt(want, i) + ", at " + std::to_string(i));
  }
}

int32_t KindOf(const std::string& type) {
  if (type.starts_with("optional")) return TN_KIND_OPTIONAL;
  return type.starts_with("sequence") ? TN_KIND_SEQUENCE : TN_KIND_TENSOR;
}

void RunCase(const Runtime& runtime, const Settings& settings, const fs::path& folder) {
  const Graph graph = Graph::Load(runtime, folder / "model.onnx");
  const nlohmann::json ports = nlohmann::json::parse(graph.DescribeJson());
  Options options;
  for (const auto& [key, value] : settings.options) options.Set(key, value);
  Executor executor{Program(graph, options)};
  for (const fs::directory_entry& data : fs::directory_iterator(folder)) {
    if (!data.is_directory()) continue;
    const auto file = [&](const char* stem, size_t i) {
      return data.path() / (stem + std::to_string(i) + ".pb");
    };
    std::vector<Tensor> inputs;
    for (const nlohmann::json& input : ports.at("inputs")) {
      inputs.push_back(
          Tensor::FromOnnx(ReadFile(file("input_", inputs.size())), KindOf(input.at("type"))));
    }
    const std::vector<Tensor> outputs = executor.Run(inputs);
    if (fs::exists(file("output_", outputs.size()))) throw std::runtime_error("too few outputs");
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Tensor want = Tensor::FromOnnx(ReadFile(file("output_", i)), outputs[i].kind());
      Compare("output " + std::to_string(i), outputs[i], want, ToleranceOf(folder, settings));
    }
  }
}

void Record(Result& result, Verdict verdict, const char* detail) {
  result.verdict = verdict;
  std::snprintf(result.detail.data(), result.detail.size(), "%s", detail);
}

// Runs the cases that nobody has begun. Gives the worker's exit status.
int Work(const Settings& settings, const std::vector<fs::path>& cases, Result* results) {
  const Runtime runtime;
  for (const std::string& plugin : settings.plugins) runtime.LoadPlugin(plugin);
  // A device that is not there is one error, not one for each case.
  const std::string& devices = settings.options.at("devices");
  try {
    runtime.OpsJson(devices.substr(0, devices.find(',')).c_str());
  } catch (const Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return kSkipped;
  }
  for (size_t i = 0; i < cases.size(); ++i) {
    if (std::exchange(results[i].begun, true)) continue;
    alarm(kSecondsForACase);
    try {
      RunCase(runtime, settings, cases[i]);
      Record(results[i], kPassed, "");
    } catch (const Error& error) {
      Record(results[i], error.code() == TN_UNSUPPORTED ? kUnsupported : kFailed, error.what());
    } catch (const std::exception& error) {
      Record(results[i], kFailed, error.what());
    }
  }
  return 0;
}

int Report(const Settings& settings, const std::vector<fs::path>& cases, const Result* results) {
  constexpr const char* kNames[] = {"CRASHED", "PASSED, but is listed", "UNSUPPORTED", "FAILED"};
  int passed = 0;
  int listed = 0;
  const std::string exception = "[passes on " + settings.options.at("devices") + "]";
  int unsupported = 0;
  int wrong = 0;
  for (size_t i = 0; i < cases.size(); ++i) {
    const Verdict verdict = results[i].verdict;
    const auto entry = settings.listed.find(cases[i].filename());
    const bool is_listed =
        entry != settings.listed.end() && !entry->second.line.ends_with(exception);
    if (verdict == kPassed && (!is_listed || entry->second.may_pass)) {
      ++passed;
    } else if (is_listed && verdict != kPassed && verdict != kCrashed) {
      ++listed;
    } else if (verdict == kUnsupported && settings.at_least >= 0) {
      ++unsupported;
    } else {
      ++wrong;
      std::printf("%s %s: %s\n", kNames[verdict], cases[i].filename().c_str(),
                  results[i].detail.data());
    }
  }
  std::printf("%s: %d of %zu passed, %d listed, %d unsupported, %d wrong\n",
              settings.options.at("devices").c_str(), passed, cases.size(), listed, unsupported,
              wrong);
  if (passed < settings.at_least) std::printf("at least %d must pass\n", settings.at_least);
  return wrong == 0 && passed >= settings.at_least ? 0 : 1;
}

int SkipUnlessCi() {
  const char* ci = std::getenv("CI");
  return ci != nullptr && std::string_view(ci) == "true" ? 1 : kSkipped;
}

std::vector<fs::path> FindCases(const Settings& settings) {
  std::vector<fs::path> cases;
  for (const std::string& suite : settings.suites) {
    for (const fs::path& folder : fs::directory_iterator(fs::path(settings.data) / suite)) {
      const auto matches = [name = folder.filename().string()](const std::string& filter) {
        return name.find(filter) != std::string::npos;
      };
      if (std::any_of(settings.filters.begin(), settings.filters.end(), matches)) {
        cases.push_back(folder);
      }
    }
  }
  if (cases.empty()) throw std::invalid_argument("no case matches");
  std::sort(cases.begin(), cases.end());
  return cases;
}

int Main(const Settings& settings) {
  if (!fs::exists(settings.data)) {
    std::fprintf(stderr, "the onnx package was not found when CMake ran; pass --data\n");
    return SkipUnlessCi();
  }
  const std::vector<fs::path> cases = FindCases(settings);
  void* shared = mmap(nullptr, cases.size() * sizeof(Result), PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::bad_alloc();
  const std::span results(static_cast<Result*>(shared), cases.size());
  for (ptrdiff_t begun = 0; !results.back().begun;) {
    const pid_t worker = fork();
    if (worker == 0) return Work(settings, cases, results.data());
    int status = 0;
    if (worker < 0 || waitpid(worker, &status, 0) < 0) throw std::runtime_error("cannot fork");
    if (WIFEXITED(status) && WEXITSTATUS(status) == kSkipped) return SkipUnlessCi();
    const ptrdiff_t before = std::exchange(
        begun, std::count_if(results.begin(), results.end(), [](auto& r) { return r.begun; }));
    // Such as a leak that a sanitizer reports at exit.
    if (status != 0 && (begun == before || results[begun - 1].verdict != kCrashed)) {
      Report(settings, cases, results.data());
      throw std::runtime_error("the worker failed outside any case");
    }
  }
  return Report(settings, cases, results.data());
}

}  // namespace
}  // namespace tenon

int main(int argc, char** argv) {
  try {
    return tenon::Main(tenon::ParseArguments({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
