#include "conformance/judging/compare.h"

#include <algorithm>
#include <map>
#include <set>

#include "conformance/generation/data.h"
#include "conformance/running/node_groups.h"
#include "conformance/running/session.h"
#include "support/text.h"

namespace tenon::conformance {
namespace {

class Comparer {
 public:
  explicit Comparer(const CompareJob& job)
      : job_(job),
        graph_(job.program.PlacedGraph()),
        graph_info_(GraphInfoOf(graph_)),
        steps_(PlacementOf(job.program).steps) {
    for (size_t i = 0; i < job.inputs.size(); ++i) known_[graph_info_.inputs[i]] = job.inputs[i];
    for (const GraphInfo::Node& node : graph_info_.nodes) {
      for (const int32_t value : node.outputs) producers_[value] = &node;
    }
    for (NodeGroup& group : GroupNodes(graph_info_)) groups_[group.principal] = std::move(group);
    for (const Step& step : steps_) {
      if (step.device.empty() || half_.contains(step.device)) continue;
      const std::string plugin = step.device.substr(0, step.device.find(':'));
      std::string reasons;
      for (const Device& device : ParseDevices(job.runtime.DevicesJson(plugin.c_str()), reasons)) {
        half_[device.id] = device.half;
      }
      any_half_ |= half_[step.device];
    }
  }

  CompareResult Run() {
    for (size_t i = 0; i < steps_.size(); ++i) {
      job_.progress("comparing " + steps_[i].op,
                    static_cast<double>(i) / static_cast<double>(steps_.size()));
      if (auto found = CheckAlone(i)) return {steps_.size(), found};
    }
    const Part whole = Cut(graph_info_.outputs, known_);
    const Sample sample =
        SampleOf(graph_, job_.inputs, Oracle(whole.graph, whole.inputs), any_half_);
    if (steps_.empty() || Problem(job_.program, sample, ModelAccuracy(), any_half_).empty()) {
      return {steps_.size()};
    }
    return {steps_.size(), SearchPrefixes()};
  }

 private:
  struct Part {
    Graph graph;
    std::vector<Tensor> inputs;
  };

  // What computes `outputs` from the nearest values that are `given`.
  Part Cut(const std::vector<int32_t>& outputs, const std::map<int32_t, Tensor>& given) const {
    std::vector<int32_t> inputs;
    std::vector<Tensor> tensors;
    std::set<int32_t> seen = {TN_NO_VALUE};
    for (std::vector<int32_t> pending = outputs; !pending.empty();) {
      const int32_t value = pending.back();
      pending.pop_back();
      if (!seen.insert(value).second) continue;
      if (given.contains(value)) {
        inputs.push_back(value);
        tensors.push_back(given.at(value));
      } else if (producers_.contains(value)) {
        const std::vector<int32_t>& sources = producers_.at(value)->inputs;
        pending.insert(pending.end(), sources.rbegin(), sources.rend());
      }
    }
    return {graph_.Extract(inputs, outputs), tensors};
  }

  static std::vector<int32_t> Present(std::vector<int32_t> values) {
    std::erase(values, TN_NO_VALUE);
    return values;
  }

  static std::vector<Tensor> Oracle(const Graph& graph, const std::vector<Tensor>& inputs) {
    return Executor(Program(graph, {{"devices", "local-reference"}})).Run(inputs);
  }

  Sample SampleOf(const Graph& graph, const std::vector<Tensor>& inputs,
                  std::vector<Tensor> expected, bool half) const {
    Sample sample{inputs, std::move(expected)};
    if (IsQuantized(GraphInfoOf(graph))) {
      sample.in_steps = std::make_shared<SteppedJudge>(
          job_.runtime, graph, inputs, Comparison{{}, half || job_.fast, job_.fast});
    }
    return sample;
  }

  std::string Problem(const Program& program, const Sample& sample, Accuracy accuracy,
                      bool half) const {
    try {
      return sample.Problem(program, Executor(program).Run(sample.inputs),
                            {accuracy, half || job_.fast, job_.fast, sample.inputs});
    } catch (const Error& error) {
      return error.what();
    }
  }

  // Works out those that aliases and shape arithmetic give, so that a reproducer is the step alone.
  void LearnInputs(const Step& step) {
    std::set<int32_t> missing;
    for (const int32_t node : step.nodes) {
      for (const int32_t value : graph_info_.nodes[node].inputs) {
        if (producers_.contains(value) && !known_.contains(value)) missing.insert(value);
      }
    }
    for (const int32_t node : step.nodes) {
      for (const int32_t value : graph_info_.nodes[node].outputs) missing.erase(value);
    }
    const std::vector<int32_t> values = Present({missing.begin(), missing.end()});
    if (!values.empty()) Learn(values, Cut(values, known_));
  }

  std::vector<Tensor> Learn(const std::vector<int32_t>& values, const Part& part) {
    std::vector<Tensor> tensors = Oracle(part.graph, part.inputs);
    for (size_t i = 0; i < values.size(); ++i) known_[values[i]] = tensors[i];
    return tensors;
  }

  // A part of a step that is wrong.
  struct Finding {
    Graph graph;
    Sample sample;
    std::string problem;
  };

  // Runs what computes `outputs` from the values that are `given`, and learns them.
  std::optional<Finding> Try(const Step& step, const std::vector<int32_t>& outputs,
                             const std::map<int32_t, Tensor>& given, const std::string& op) {
    Part part = Cut(outputs, given);
    // Control flow has no device of its own.
    const bool half = step.device.empty() ? any_half_ : half_[step.device];
    if (half) {
      for (Tensor& input : part.inputs) input = RoundToHalf(input);
    }
    const Sample sample = SampleOf(part.graph, part.inputs, Learn(outputs, part), half);
    Options options = job_.options();
    options.Set("optimize", "false");
    const std::string problem = Problem(Program(part.graph, options), sample, AccuracyOf(op), half);
    if (problem.empty()) return {};
    return Finding{part.graph, sample, problem};
  }

  // As Try, for a part that the device may well not take without the rest of its step.
  std::optional<Finding> TryPart(const Step& step, const std::vector<int32_t>& outputs,
                                 const std::map<int32_t, Tensor>& given, const std::string& op) {
    try {
      return Try(step, outputs, given, op);
    } catch (const Error& error) {
      if (error.code() != TN_UNSUPPORTED) throw;
      return {};
    }
  }

  // The parts of a step that can be tried alone: its nodes, or the quantised groups among them.
  std::vector<NodeGroup> PartsOf(const Step& step) const {
    const auto is_in_step = [&](int32_t node) { return std::ranges::count(step.nodes, node) > 0; };
    std::vector<NodeGroup> parts;
    for (const int32_t node : step.nodes) {
      if (!groups_.contains(node)) continue;
      const NodeGroup& group = groups_.at(node);
      parts.push_back(std::ranges::all_of(group.nodes, is_in_step)
                          ? group
                          : NodeGroup{node, {node}, {}, Present(graph_info_.nodes[node].outputs)});
    }
    return parts;
  }

  // The first part that is wrong alone. `finding` becomes that.
  const NodeGroup* FindWrongPart(const Step& step, const std::vector<NodeGroup>& parts,
                                 std::map<int32_t, Tensor> given, std::optional<Finding>& finding) {
    for (size_t i = 0; i < parts.size(); ++i) {
      const std::string& op = graph_info_.nodes[parts[i].principal].op;
      job_.progress("comparing " + op, static_cast<double>(i) / static_cast<double>(parts.size()));
      if (auto found =
              TryPart(step, parts[i].outputs, given, parts[i].nodes.size() == 1 ? op : "")) {
        finding = found;
        return &parts[i];
      }
      for (const int32_t value : parts[i].outputs) given[value] = known_[value];
    }
    return nullptr;
  }

  // Where only fusing makes a part wrong: the first that is wrong after those before it.
  const NodeGroup* FindWrongPrefix(const Step& step, const std::vector<NodeGroup>& parts,
                                   const std::map<int32_t, Tensor>& inputs,
                                   std::optional<Finding>& finding) {
    const NodeGroup* first = nullptr;
    for (size_t low = 0, high = parts.size(); low < high;) {
      const size_t middle = (low + high) / 2;
      if (auto found = TryPart(step, parts[middle].outputs, inputs, "")) {
        finding = found;
        first = &parts[high = middle];
      } else {
        low = middle + 1;
      }
    }
    return first;
  }

  std::optional<Divergence> CheckAlone(size_t place) {
    const Step& step = steps_[place];
    LearnInputs(step);
    std::optional<Finding> finding =
        Try(step, Present(step.outputs), known_, step.ops.size() == 1 ? step.ops[0] : "");
    // Several roundings in a row leave room in which a fault of one can hide.
    if (!finding && std::ranges::count_if(step.ops, Rounds) < 2) return {};
    std::map<int32_t, Tensor> inputs = known_;
    for (const int32_t value : step.outputs) inputs.erase(value);
    const std::vector<NodeGroup> parts = PartsOf(step);
    const NodeGroup* wrong = nullptr;
    if (step.nodes.size() > 1) wrong = FindWrongPart(step, parts, inputs, finding);
    if (!finding) return {};
    if (step.nodes.size() > 1 && wrong == nullptr)
      wrong = FindWrongPrefix(step, parts, inputs, finding);
    Divergence divergence{step, place};
    if (wrong != nullptr) {
      divergence.node = graph_info_.nodes[wrong->principal];
      divergence.node_place = std::ranges::find(step.nodes, wrong->principal) - step.nodes.begin();
    }
    SaveReproducer(job_.reproducer, finding->graph, {finding->sample});
    divergence.problem = finding->problem;
    divergence.input_names = GraphInfoOf(finding->graph).input_names;
    return divergence;
  }

  // The first step that is wrong when all before it run on their devices too.
  Divergence SearchPrefixes() {
    std::map<int32_t, Tensor> inputs;
    for (const int32_t value : graph_info_.inputs) inputs[value] = known_[value];
    Divergence found{.step = steps_.back(),
                     .place = steps_.size() - 1,
                     .needs_context = true,
                     .problem = "the model's outputs are wrong, though no part of it is"};
    Part smallest = Cut(graph_info_.outputs, inputs);
    for (size_t low = 0, high = steps_.size(); low < high;) {
      const size_t middle = (low + high) / 2;
      const std::vector<int32_t> outputs = Present(steps_[middle].outputs);
      const Part part = Cut(outputs, inputs);
      std::vector<Tensor> expected;
      for (const int32_t value : outputs) expected.push_back(known_[value]);
      const Sample sample = SampleOf(part.graph, part.inputs, expected, any_half_);
      const std::string problem =
          Problem(Program(part.graph, job_.options()), sample, ModelAccuracy(), any_half_);
      if (problem.empty()) {
        low = middle + 1;
      } else {
        high = middle;
        found = {
            .step = steps_[middle], .place = middle, .needs_context = true, .problem = problem};
        smallest = part;
      }
    }
    SaveReproducer(job_.reproducer, smallest.graph,
                   {SampleOf(smallest.graph, smallest.inputs,
                             Oracle(smallest.graph, smallest.inputs), any_half_)});
    found.input_names = GraphInfoOf(smallest.graph).input_names;
    return found;
  }

  const CompareJob& job_;
  Graph graph_;
  GraphInfo graph_info_;
  std::vector<Step> steps_;
  std::map<int32_t, const GraphInfo::Node*> producers_;
  std::map<int32_t, Tensor> known_;  // The right data of inputs, and of steps that were checked.
  std::map<int32_t, NodeGroup> groups_;  // By their principal nodes.
  std::map<std::string, bool> half_;
  bool any_half_ = false;
};

}  // namespace

CompareResult Compare(const CompareJob& job) { return Comparer(job).Run(); }

}  // namespace tenon::conformance
