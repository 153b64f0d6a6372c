// Each distinct node of a vendor's model, alone, on the inputs that `reference` computed for it. So
// a model that runs only partly on the device still tests that part.
#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include "conformance/cases/cases.h"
#include "conformance/generation/data.h"
#include "conformance/running/worker.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

// A model as an application's device would meet it, with its constants folded.
class Model {
 public:
  Model(Session& session, const std::string& path)
      : graph_(Program(Graph::Load(session.runtime(), path), {{"devices", "reference"}})
                   .PlacedGraph()),
        info_(GraphInfoOf(graph_)) {
    std::set<std::string> seen;
    for (const GraphInfo::Node& node : info_.nodes) {
      const bool needs_kernel = std::ranges::any_of(session.device().ops, [&](const OpInfo& op) {
        return op.name == node.op && !op.stateful;
      });
      if (needs_kernel && (node.attributes.empty() || seen.insert(Signature(node)).second)) {
        nodes_.push_back(node);
      }
    }
  }

  const std::vector<GraphInfo::Node>& nodes() const { return nodes_; }

  Route Run(Session& session, size_t index) {
    const GraphInfo::Node& node = nodes_.at(index);
    const std::vector<int32_t> inputs = VariableInputs(node);
    std::vector<int32_t> outputs = node.outputs;
    std::erase(outputs, TN_NO_VALUE);
    const Graph graph = graph_.Extract(inputs, outputs);
    const Program program = session.Compile(graph, session.DeviceOptions(true, 3));
    const Placement placement = PlacementOf(program);

    if (data_.empty()) OrUnverified([&] { ComputeInputs(session); });
    Sample sample;
    for (const int32_t value : inputs) {
      sample.inputs.push_back(session.device().half ? RoundToHalf(data_.at(value))
                                                    : data_.at(value));
    }
    sample.expected =
        OrUnverified([&] { return Executor(session.CompileOracle(graph)).Run(sample.inputs); });
    const Accuracy accuracy =
        ForLongSums(AccuracyOf(placement.in_parts ? "" : node.op), sample.inputs);
    try {
      session.Verify(program, {sample}, accuracy, {}, 1);
      session.VerifyUnguarded(graph, {sample}, accuracy, {}, 1, 1);
    } catch (const CaseEnded& ended) {
      std::vector<std::string> types;
      for (const Tensor& input : sample.inputs) types.push_back(input.type());
      Fail(std::string(ended.what()) + "\nnode: " + node.op + " \"" + node.name + "\" " +
           node.attributes + " on " + support::Join(types, ", "));
    }
    return Agreed(placement);
  }

 private:
  // Nodes that differ only in their weights have the same one.
  std::string Signature(const GraphInfo::Node& node) const {
    std::string text = node.op + node.attributes;
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const int32_t value : *values) {
        text += ";";
        if (value == TN_NO_VALUE) continue;
        const std::string& type = info_.types[value];
        const bool constant = info_.constant[value];
        // Such constants are axes, shapes and indices. An unknown size may be any.
        const bool particular = constant ? type.starts_with("i64") || type.ends_with("[]")
                                         : type.find_first_of("?*") != std::string::npos;
        text += type + (constant ? "!" : "") + (particular ? std::to_string(value) : "");
      }
    }
    return text;
  }

  std::vector<int32_t> VariableInputs(const GraphInfo::Node& node) const {
    std::set<int32_t> values;
    for (const int32_t value : node.inputs) {
      if (value != TN_NO_VALUE && !info_.constant[value]) values.insert(value);
    }
    return {values.begin(), values.end()};
  }

  // Runs the model once, as its own case does, and keeps what the nodes read.
  void ComputeInputs(Session& session) {
    Random random(session.settings().seed);
    std::vector<Tensor> inputs;
    for (const int32_t value : info_.inputs) {
      inputs.push_back(MakeModelInput(info_.types[value], 1, {session.device().half}, random));
    }
    std::set<int32_t> read;
    for (const GraphInfo::Node& node : nodes_) {
      for (const int32_t value : VariableInputs(node)) read.insert(value);
    }
    const std::vector<int32_t> values(read.begin(), read.end());
    if (values.empty()) return;
    const std::vector<Tensor> tensors =
        Executor(session.CompileOracle(graph_.Extract(info_.inputs, values))).Run(inputs);
    for (size_t i = 0; i < values.size(); ++i) data_[values[i]] = tensors[i];
  }

  Graph graph_;
  GraphInfo info_;
  std::vector<GraphInfo::Node> nodes_;  // The distinct ones.
  std::map<int32_t, Tensor> data_;
};

// The op of each distinct node. A model may need the plugin's ops, so a worker reads it. If that
// fails there are none, and the case of the whole model says why.
Message ListOps(const Settings& settings, const Device& device, const std::string& path) {
  const Worker worker([&](const Channel& channel) {
    Message ops;
    try {
      Session session(settings, device, "");
      const Model model(session, path);
      for (const GraphInfo::Node& node : model.nodes()) ops.push_back(node.op);
    } catch (const Error&) {
      ops.clear();
    }
    channel.Send(ops);
  });
  if (!Worker::AwaitAny({&worker}, Now() + static_cast<double>(settings.timeout_seconds))) {
    throw Error(TN_INVALID, "reading " + path + " took longer than --timeout allows");
  }
  return worker.channel().Receive().value_or(Message());
}

}  // namespace

void AddModelNodeCases(const Settings& settings, const Device& device, Cases& cases) {
  for (const std::string& path : settings.models) {
    const std::string prefix = "model/" + std::filesystem::path(path).filename().string() + "/";
    const auto model = std::make_shared<std::optional<Model>>();  // Each worker loads its own.
    std::map<std::string, int64_t> counts;
    for (size_t index = 0; const std::string& op : ListOps(settings, device, path)) {
      cases.push_back(
          {prefix + op + "/" + std::to_string(counts[op]++), [=](Session& session) {
             return (*model ? **model : model->emplace(session, path)).Run(session, index);
           }});
      ++index;
    }
  }
}

}  // namespace tenon::conformance
