#include "conformance/judging/compare.h"

#include <map>
#include <set>

#include "conformance/generation/data.h"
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
    if (steps_.empty() || Problem(job_.program, {job_.inputs, Oracle(whole.graph, whole.inputs)},
                                  ModelAccuracy(), any_half_)
                              .empty()) {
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
    return Executor(Program(graph, {{"devices", "reference"}})).Run(inputs);
  }

  std::string Problem(const Program& program, const Sample& sample, Accuracy accuracy,
                      bool half) const {
    try {
      return Disagreement(Executor(program).Run(sample.inputs), sample.expected,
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
    const Sample sample{part.inputs, Learn(outputs, part)};
    Options options = job_.options();
    options.Set("optimize", "false");
    const std::string problem = Problem(Program(part.graph, options), sample, AccuracyOf(op), half);
    if (problem.empty()) return {};
    return Finding{part.graph, sample, problem};
  }

  // As Try, for a part that the device may well not take without the rest of its step.
  std::optional<Finding> TryNode(const Step& step, const GraphInfo::Node& node,
                                 const std::map<int32_t, Tensor>& given, const std::string& op) {
    try {
      return Try(step, Present(node.outputs), given, op);
    } catch (const Error& error) {
      if (error.code() != TN_UNSUPPORTED) throw;
      return {};
    }
  }

  // The place of the step's first node that is wrong alone. Where only fusing makes one wrong, it
  // is the first that is wrong after those before it. `finding` becomes that smaller part.
  std::optional<size_t> FindNode(const Step& step, const std::map<int32_t, Tensor>& inputs,
                                 Finding& finding) {
    std::map<int32_t, Tensor> given = inputs;
    const auto node_at = [&](size_t i) -> const GraphInfo::Node& {
      return graph_info_.nodes[step.nodes[i]];
    };
    for (size_t i = 0; i < step.nodes.size(); ++i) {
      job_.progress("comparing " + node_at(i).op,
                    static_cast<double>(i) / static_cast<double>(step.nodes.size()));
      if (auto found = TryNode(step, node_at(i), given, node_at(i).op)) {
        finding = *found;
        return i;
      }
      for (const int32_t value : Present(node_at(i).outputs)) given[value] = known_[value];
    }
    std::optional<size_t> first;
    for (size_t low = 0, high = step.nodes.size(); low < high;) {
      const size_t middle = (low + high) / 2;
      if (auto found = TryNode(step, node_at(middle), inputs, "")) {
        finding = *found;
        first = high = middle;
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
    if (!finding) return {};
    std::map<int32_t, Tensor> inputs = known_;
    for (const int32_t value : step.outputs) inputs.erase(value);
    Divergence divergence{step, place};
    if (const auto i = step.nodes.size() > 1 ? FindNode(step, inputs, *finding) : std::nullopt) {
      divergence.node = graph_info_.nodes[step.nodes[*i]];
      divergence.node_place = *i;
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
      Sample sample{part.inputs};
      for (const int32_t value : outputs) sample.expected.push_back(known_[value]);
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
                   {{smallest.inputs, Oracle(smallest.graph, smallest.inputs)}});
    found.input_names = GraphInfoOf(smallest.graph).input_names;
    return found;
  }

  const CompareJob& job_;
  Graph graph_;
  GraphInfo graph_info_;
  std::vector<Step> steps_;
  std::map<int32_t, const GraphInfo::Node*> producers_;
  std::map<int32_t, Tensor> known_;  // The right data of inputs, and of steps that were checked.
  std::map<std::string, bool> half_;
  bool any_half_ = false;
};

}  // namespace

CompareResult Compare(const CompareJob& job) { return Comparer(job).Run(); }

}  // namespace tenon::conformance
