// Each distinct node of a vendor's model, alone, on the inputs that `reference` computed for it. So
// a model that runs only partly on the device still tests that part. A quantised op with
// the conversions around it counts as one node.
#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <set>

#include "conformance/cases/cases.h"
#include "conformance/generation/data.h"
#include "conformance/running/node_groups.h"
#include "conformance/running/worker.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

// A model as an application's device would meet it, with its constants folded. Folding for
// `reference` would turn integer weights into floats, so that waits until a part is compiled.
Graph Prepared(const Graph& model) {
  if (IsQuantized(GraphInfoOf(model))) return CompileForReference(model).PlacedGraph();
  return Program(model, {{"devices", "local-reference"}}).PlacedGraph();
}

class Model {
 public:
  Model(Session& session, const std::string& path)
      : graph_(Prepared(Graph::Load(session.runtime(), path))), info_(GraphInfoOf(graph_)) {
    std::set<std::string> seen;
    for (const NodeGroup& group : GroupNodes(info_)) {
      const GraphInfo::Node& node = info_.nodes[group.principal];
      const bool needs_kernel = std::ranges::any_of(session.device().ops, [&](const OpInfo& op) {
        return op.name == node.op && !op.stateful;
      });
      std::string signature;
      for (const int32_t member : group.nodes) signature += Signature(info_.nodes[member]);
      if (needs_kernel && (node.attributes.empty() || seen.insert(signature).second)) {
        groups_.push_back(group);
      }
    }
  }

  Message Ops() const {
    Message ops;
    for (const NodeGroup& group : groups_) ops.push_back(info_.nodes[group.principal].op);
    return ops;
  }

  Route Run(Session& session, size_t index) {
    const NodeGroup& group = groups_.at(index);
    const GraphInfo::Node& node = info_.nodes[group.principal];
    const Graph graph = graph_.Extract(group.inputs, group.outputs);
    const bool quantized = IsQuantized(GraphInfoOf(graph));
    const Program program = session.Compile(graph, session.DeviceOptions(true, 3, quantized));
    const Placement placement = PlacementOf(program);

    if (data_.empty()) OrUnverified([&] { ComputeInputs(session); });
    Sample sample;
    for (const int32_t value : group.inputs) {
      sample.inputs.push_back(session.device().half ? RoundToHalf(data_.at(value))
                                                    : data_.at(value));
    }
    if (quantized) sample.in_steps = session.InSteps(graph, sample.inputs);
    sample.expected = OrUnverified([&] {
      return quantized ? sample.in_steps->Expected()
                       : Executor(session.CompileOracle(graph)).Run(sample.inputs);
    });
    const bool is_alone = !placement.in_parts && group.nodes.size() == 1;
    const Accuracy accuracy = ForLongSums(AccuracyOf(is_alone ? node.op : ""), sample.inputs);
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

  // Runs the model once, as its own case does, and keeps what the nodes read.
  void ComputeInputs(Session& session) {
    Random random(session.settings().seed);
    std::vector<Tensor> inputs;
    const ValueLimits limits = {.half = session.device().half, .quantized = IsQuantized(info_)};
    for (const int32_t value : info_.inputs) {
      inputs.push_back(MakeModelInput(info_.types[value], 1, limits, random));
    }
    std::set<int32_t> read;
    for (const NodeGroup& group : groups_) read.insert(group.inputs.begin(), group.inputs.end());
    const std::vector<int32_t> values(read.begin(), read.end());
    if (values.empty()) return;
    const std::vector<Tensor> tensors =
        Executor(session.CompileOracle(graph_.Extract(info_.inputs, values))).Run(inputs);
    for (size_t i = 0; i < values.size(); ++i) data_[values[i]] = tensors[i];
  }

  Graph graph_;
  GraphInfo info_;
  std::vector<NodeGroup> groups_;  // The distinct ones.
  std::map<int32_t, Tensor> data_;
};

// The op of each distinct node. A model may need the plugin's ops, so a worker reads it. If that
// fails there are none, and the case of the whole model says why.
Message ListOps(const Settings& settings, const Device& device, const std::string& path) {
  const Worker worker([&](const Channel& channel) {
    Message ops;
    try {
      Session session(settings, device, "");
      ops = Model(session, path).Ops();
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
