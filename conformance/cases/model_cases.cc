// Cases that come from outside the suite: a vendor's examples and models, and ONNX's tests.
#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "conformance/cases/cases.h"
#include "conformance/generation/data.h"
#include "support/file.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

namespace fs = std::filesystem;

bool Exists(const fs::path& path) {
  std::error_code error;
  return fs::exists(path, error);
}

// That of its op, for a graph of one node that the device runs whole.
Accuracy AccuracyOf(const GraphInfo& graph_info, const Placement& placement) {
  std::vector<std::string> ops;
  for (const GraphInfo::Node& node : graph_info.nodes) {
    if (node.op != "Constant") ops.push_back(node.op);
  }
  const bool whole = ops.size() == 1 && !placement.in_parts;
  return conformance::AccuracyOf(whole ? ops[0] : "");
}

// Compares the device on `graph` with the oracle on `expected`, for seeded inputs.
Route RunSeeded(Session& session, const Graph& graph, const Graph& expected, Accuracy accuracy,
                const std::vector<int64_t>& free_sizes) {
  const bool quantized = IsQuantized(GraphInfoOf(expected));
  const Program program = session.Compile(graph, session.DeviceOptions(true, 3, quantized));
  const Program oracle = session.CompileOracle(expected);
  const GraphInfo graph_info = GraphInfoOf(program.PlacedGraph());
  const ValueLimits limits = {.half = session.device().half, .quantized = quantized};
  Random random(session.settings().seed);
  std::vector<Sample> samples;
  for (const int64_t size : free_sizes) {
    Sample& sample = samples.emplace_back();
    OrUnverified([&] {
      for (uint32_t i = 0; i < program.num_inputs(); ++i) {
        sample.inputs.push_back(
            MakeModelInput(graph_info.types[graph_info.inputs[i]], size, limits, random));
      }
      // The oracle's graph has other ops' roundings as the QuantizeLinear that they decompose to.
      if (quantized) sample.in_steps = session.InSteps(oracle.PlacedGraph(), sample.inputs);
      sample.expected =
          quantized ? sample.in_steps->Expected() : Executor(oracle).Run(sample.inputs);
    });
  }
  session.Verify(program, samples, accuracy, {}, 1);
  session.VerifyUnguarded(graph, samples, accuracy, {}, 1);
  return Agreed(PlacementOf(program));
}

std::vector<Tensor> ReadValues(const fs::path& folder, const std::string& stem,
                               const std::vector<int32_t>& values, const GraphInfo& graph_info) {
  std::vector<Tensor> tensors;
  for (const int32_t value : values) {
    const fs::path path = folder / (stem + std::to_string(tensors.size()) + ".pb");
    const std::string& type = graph_info.types[value];
    tensors.push_back(
        Tensor::FromOnnx(support::ReadFile(path), type.starts_with("sequence")   ? TN_KIND_SEQUENCE
                                                  : type.starts_with("optional") ? TN_KIND_OPTIONAL
                                                                                 : TN_KIND_TENSOR));
  }
  return tensors;
}

// What a reproducer says of itself.
nlohmann::json MarkerOf(const fs::path& folder) {
  const std::string path = folder / "reproducer.json";
  auto marker = nlohmann::json::parse(support::ReadFile(path), nullptr, false);
  if (marker.contains("version") && marker["version"] == 1) return marker;
  throw Error(TN_INVALID, path + R"(: this Tenon reads "version": 1)");
}

Route RunOnnxTest(Session& session, const fs::path& folder) {
  const Runtime& runtime = session.runtime();
  const Graph graph = OrUnverified([&] { return Graph::Load(runtime, folder / "model.onnx"); });
  const GraphInfo graph_info = GraphInfoOf(graph);
  for (const GraphInfo::Node& node : graph_info.nodes) {
    const auto& ops = session.device().ops;
    if (std::any_of(ops.begin(), ops.end(),
                    [&](const OpInfo& op) { return op.stateful && op.name == node.op; })) {
      Skip(node.op + " draws random numbers, which ONNX leaves to each runtime");
    }
  }
  std::vector<Sample> samples;
  for (fs::path data;
       Exists(data = folder / ("test_data_set_" + std::to_string(samples.size())));) {
    samples.push_back(OrUnverified([&] {
      return Sample{ReadValues(data, "input_", graph_info.inputs, graph_info),
                    ReadValues(data, "output_", graph_info.outputs, graph_info)};
    }));
  }
  if (samples.empty()) throw CaseEnded(Outcome::kUnverified, "there is no test_data_set_0");
  const bool strict = IsReproducer(folder);
  const bool in_steps = strict && MarkerOf(folder)["in_steps"] == true;
  for (Sample& sample : samples) {
    if (in_steps) sample.in_steps = session.InSteps(graph, sample.inputs);
  }
  const Program program = session.Compile(graph, session.DeviceOptions(true, 3, in_steps));
  const Placement placement = PlacementOf(program);
  if (!strict && session.device().half) {
    // The stored outputs are those of inputs that this device cannot hold.
    for (Sample& sample : samples) {
      for (Tensor& input : sample.inputs) input = RoundToHalf(input);
      const Program oracle = session.CompileOracle(graph);
      sample.expected = OrUnverified([&] { return Executor(oracle).Run(sample.inputs); });
    }
  }
  Accuracy accuracy = strict ? AccuracyOf(graph_info, placement) : StoredOutputAccuracy();
  if (strict && MarkerOf(folder)["long_sums"] == true) {
    accuracy = ForLongSums(accuracy, samples[0].inputs);
  }
  session.Verify(program, samples, accuracy, {}, 1);
  if (strict) session.VerifyUnguarded(graph, samples, accuracy, {}, 4);
  return placement.route;
}

void AddOnnxTests(const fs::path& root, Cases& cases) {
  std::vector<fs::path> folders;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(root, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().filename() == "model.onnx") folders.push_back(entry->path().parent_path());
  }
  if (folders.empty()) throw Error(TN_INVALID, "there is no model.onnx under " + root.string());
  std::sort(folders.begin(), folders.end());
  for (const fs::path& folder : folders) {
    if (IsReproducer(folder)) MarkerOf(folder);  // Refuses another version before any case runs.
    const fs::path name = folder.lexically_relative(root);
    cases.push_back({"onnx/" + (name == "." ? folder.filename() : name).string(),
                     [folder](Session& session) { return RunOnnxTest(session, folder); }});
  }
}

Route RunModel(Session& session, const std::string& path) {
  const Graph graph = Graph::Load(session.runtime(), path);
  try {
    return RunSeeded(session, graph, graph, ModelAccuracy(), {1});
  } catch (const CaseEnded& ended) {
    if (ended.outcome() != Outcome::kFailed) throw;
    Fail(std::string(ended.what()) + "\nThis finds the node: tenon compare " +
         support::ShellWord(path) + " --device " + session.device().id);
  }
}

}  // namespace

void AddExampleCases(const OpInfo& op, Cases& cases) {
  const DTypeSet claimed = op.native | op.borrowed;
  const DTypeSet dtypes = claimed != 0 ? claimed : op.dtypes;
  const DType first = FirstDType(dtypes);
  const auto unverified = [&](const std::string& id, DType dtype, const char* why) {
    cases.push_back({id, [why](Session&) -> Route { throw CaseEnded(Outcome::kUnverified, why); },
                     op.name, dtype});
  };
  const auto prefix = [&](DType dtype) {
    return "op/" + op.name + "/" + std::string(DTypeName(dtype)) + "/example";
  };
  DTypeSet shown = 0;
  for (size_t i = 0; i < op.examples.size(); ++i) {
    const OpInfo::Example& example = op.examples[i];
    const size_t open = example.graph.find('(') + 1;
    const auto words =
        support::SplitTrimmed(example.graph.substr(open, example.graph.find('[') - open), ' ');
    DType dtype = words.empty() ? 0 : DTypeFromName(words[0]);
    if (!Contains(dtypes, dtype)) dtype = first;
    shown |= TN_DTYPE_BIT(dtype);
    const std::string id = prefix(dtype) + "." + std::to_string(i);
    if (example.expected.empty() && !op.decomposes) {
      unverified(id, dtype, "the example has no expected graph, and the op no decomposition");
      continue;
    }
    const auto run = [example](Session& session) {
      const Graph graph = Graph::Parse(session.runtime(), example.graph);
      return RunSeeded(
          session, graph,
          example.expected.empty() ? graph : Graph::Parse(session.runtime(), example.expected),
          conformance::AccuracyOf(""), {5, 1, 17, 32, 5});
    };
    cases.push_back({id, run, op.name, dtype});
  }
  for (DType dtype = 1; dtype <= kLastDType; ++dtype) {
    if (Contains(claimed & ~shown, dtype)) {
      unverified(prefix(dtype), dtype, "the plugin gives no example of its op in this dtype");
    }
  }
  if (claimed == 0 && op.examples.empty())
    unverified(prefix(first), first, "the plugin gives no example of its op");
}

void AddModelCases(const Settings& settings, const Device& device, Cases& cases) {
  for (const OpInfo& op : device.ops) {
    if (!op.plugin.empty() && (op.native | op.borrowed) != 0) AddExampleCases(op, cases);
  }
  for (const std::string& root : settings.onnx_tests) AddOnnxTests(root, cases);
  for (const std::string& path : settings.models) {
    cases.push_back({"model/" + fs::path(path).filename().string(),
                     [path](Session& session) { return RunModel(session, path); }});
  }
}

}  // namespace tenon::conformance
