#include "conformance/running/session.h"

#include <atomic>
#include <cstring>
#include <filesystem>

#include "conformance/generation/data.h"
#include "support/file.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

constexpr const char* kMarker = "/reproducer.json";

// `user` is the number of threads.
void RunShuffled(void* user, uint64_t count, tn_task task, void* task_user) {
  static std::atomic<uint64_t> loops;
  Random random(loops++);
  const auto threads = static_cast<int64_t>(reinterpret_cast<uintptr_t>(user));
  for (const int64_t index : random.Permutation(static_cast<int64_t>(count))) {
    task(task_user, index, random.Int(0, threads - 1));
  }
}

bool SameValue(const Tensor& a, const Tensor& b) {
  if (a.kind() != TN_KIND_TENSOR || a.dtype() == TN_STRING)
    return Disagreement({a}, {b}, {}).empty();
  return a.bytes() == b.bytes() &&
         (a.bytes() == 0 || std::memcmp(a.data(), b.data(), a.bytes()) == 0);
}

// Frees the executor's buffer for its next run.
Tensor Detached(const Tensor& tensor) {
  if (tensor.kind() != TN_KIND_TENSOR) return tensor;
  return {tensor.dtype(), tensor.dims(), tensor.data()};
}

std::string RunText(const Sample& sample, int64_t run) {
  std::vector<std::string> types;
  for (const Tensor& input : sample.inputs) types.push_back(input.type());
  return run == 1 ? ""
                  : "in run " + std::to_string(run) + ", on " + support::Join(types, ", ") + ": ";
}

}  // namespace

bool SameBits(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), SameValue);
}

void SaveReproducer(const std::string& folder, const Graph& graph,
                    const std::vector<Sample>& samples, bool long_sums) {
  const auto data_set = [&](size_t i) { return folder + "/test_data_set_" + std::to_string(i); };
  std::error_code error;
  for (size_t i = 0; IsReproducer(folder) && std::filesystem::exists(data_set(i), error); ++i) {
    std::filesystem::remove_all(data_set(i), error);
    if (error) break;
  }
  support::MakeFolder(folder);
  support::WriteFile(folder + kMarker,
                     std::string(R"({"version": 1)") + (long_sums ? R"(, "long_sums": true)" : "") +
                         (samples.at(0).in_steps ? R"(, "in_steps": true)" : "") + "}\n");
  graph.Save(folder + "/model.onnx");
  for (size_t i = 0; i < samples.size(); ++i) {
    support::MakeFolder(data_set(i));
    for (const auto& [stem, tensors] :
         {std::pair("/input_", &samples[i].inputs), std::pair("/output_", &samples[i].expected)}) {
      for (size_t k = 0; k < tensors->size(); ++k) {
        support::WriteFile(data_set(i) + stem + std::to_string(k) + ".pb", (*tensors)[k].ToOnnx());
      }
    }
  }
}

bool IsReproducer(const std::string& folder) {
  std::error_code error;
  return std::filesystem::exists(folder + kMarker, error);
}

void ApplyOptions(const std::vector<std::string>& settings, Options& options) {
  for (const std::string& setting : settings) {
    const size_t equals = setting.find('=');
    if (equals == std::string::npos) {
      throw Error(TN_INVALID, "an option is KEY=VALUE, not \"" + setting + "\"");
    }
    options.Set(setting.substr(0, equals), setting.substr(equals + 1));
  }
}

Session::Session(const Settings& settings, const Device& device, std::string cache)
    : settings_(settings), device_(device), cache_(std::move(cache)) {}

Runtime Session::NewRuntime(bool has_cache) const {
  // A hang is for the suite's own timeout to find.
  // A board's cache is its user's, and gets none of the suite's entries.
  Runtime runtime(Options{{"cache_dir", has_cache && settings_.remote.empty() ? cache_ : ""},
                          {"remote", settings_.remote},
                          {"isolate", settings_.isolate ? "true" : "false"},
                          {"isolate_timeout_ms", "0"}});
  for (const std::string& helper : settings_.helpers) runtime.LoadPlugin(helper);
  if (!settings_.plugin.empty()) runtime.LoadPlugin(settings_.plugin);
  return runtime;
}

const Runtime& Session::runtime() {
  if (!runtime_) runtime_ = NewRuntime();
  return *runtime_;
}

Options Session::DeviceOptions(bool validate, uint32_t threads, bool quantized) const {
  Options options{{"devices", device_.id},
                  {"optimize", quantized ? "true" : "false"},
                  {"validate", validate ? "true" : "false"},
                  {"threads", std::to_string(threads)}};
  if (threads > 1) {
    Check(tn_options_set_thread_pool(options.raw(), threads, RunShuffled, nullptr,
                                     reinterpret_cast<void*>(uintptr_t{threads})));
  }
  ApplyOptions(settings_.options, options);
  return options;
}

Program Session::Compile(const Graph& graph, const Options& options) {
  try {
    Program program(graph, options);
    if (!first_program_) first_program_ = program;
    return program;
  } catch (const Error& error) {
    if (error.code() == TN_UNSUPPORTED && !ClaimsEveryNode(device_, graph))
      throw UnclaimedError(error);
    throw;
  }
}

Program Session::CompileOracle(const Graph& graph) {
  Program program = OrUnverified([&] { return CompileForReference(graph); });
  if (!first_oracle_) first_oracle_ = program;
  return program;
}

Comparison Session::ComparisonFor(Accuracy accuracy, std::vector<Tensor> operands) const {
  const auto& options = settings_.options;
  const bool fast = std::find(options.begin(), options.end(), "precision=fast") != options.end();
  return {accuracy, device_.half || fast, fast, std::move(operands)};
}

std::shared_ptr<SteppedJudge> Session::InSteps(const Graph& graph,
                                               const std::vector<Tensor>& inputs) {
  return std::make_shared<SteppedJudge>(runtime(), graph, inputs, ComparisonFor({}, {}));
}

bool Session::Verify(const Program& program, const std::vector<Sample>& samples, Accuracy accuracy,
                     const std::vector<Tensor>& constants, int rounds) const {
  Executor executor(program);
  std::vector<std::vector<Tensor>> firsts(samples.size());
  std::string refusal;
  bool computed = false;
  for (size_t run = 0; run < rounds * samples.size(); ++run) {
    const Sample& sample = samples[run % samples.size()];
    std::vector<Tensor>& first = firsts[run % samples.size()];
    std::vector<Tensor> outputs;
    try {
      outputs = executor.Run(sample.inputs);
    } catch (const Error& error) {
      if (error.code() != TN_UNSUPPORTED) throw;
      Require(first.empty(), std::string("it declined a run that it did before: ") + error.what());
      refusal = error.what();
      continue;
    }
    if (!first.empty() && SameBits(outputs, first)) continue;
    std::vector<Tensor> operands = constants;
    operands.insert(operands.end(), sample.inputs.begin(), sample.inputs.end());
    std::string problem = OrUnverified(
        [&] { return sample.Problem(program, outputs, ComparisonFor(accuracy, operands)); });
    if (problem.empty() && !first.empty()) {
      problem = "not deterministic: the same inputs gave other bits than before";
    }
    Require(problem.empty(), RunText(sample, static_cast<int64_t>(run) + 1) + problem);
    for (const Tensor& output : outputs) {
      computed |= output.kind() != TN_KIND_TENSOR || output.count() > 0;
      if (rounds > 1) first.push_back(Detached(output));
    }
  }
  if (!computed && !refusal.empty()) throw Error(TN_UNSUPPORTED, refusal);
  return computed;
}

void Session::VerifyUnguarded(const Graph& graph, std::vector<Sample> samples, Accuracy accuracy,
                              const std::vector<Tensor>& constants, uint32_t threads, int rounds) {
  for (Sample& sample : samples) {
    for (Tensor& input : sample.inputs) input = AtEndOfPage(input);
  }
  try {
    const Options options = DeviceOptions(false, threads, samples.at(0).in_steps != nullptr);
    Verify(Compile(graph, options), samples, accuracy, constants, rounds);
  } catch (const CaseEnded& ended) {
    Fail(std::string("without validation, which waits after each launch: ") + ended.what());
  }
}

}  // namespace tenon::conformance
