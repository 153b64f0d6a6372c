#include "conformance/running/interpreter.h"

#include <algorithm>

namespace tenon::conformance {
namespace {

// Each value that is there, once.
std::vector<int32_t> Distinct(std::vector<int32_t> values) {
  std::erase(values, TN_NO_VALUE);
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

void Store(const std::vector<int32_t>& ids, const std::vector<Tensor>& tensors,
           Interpreter::Values& values) {
  for (size_t i = 0; i < tensors.size(); ++i) values[ids.at(i)] = tensors[i];
}

}  // namespace

Program CompileForReference(const Graph& graph) {
  return Program(graph, Options{{"devices", "local-reference"},
                                {"optimize", "false"},
                                {"validate", "false"},
                                {"threads", "1"}});
}

Interpreter::Interpreter(const Graph& graph) : graph_(graph), info_(GraphInfoOf(graph)) {
  for (size_t i = 0; i < info_.nodes.size(); ++i) {
    for (const int32_t value : Distinct(info_.nodes[i].outputs)) producers_[value] = i;
  }
}

const Interpreter::Node* Interpreter::Producer(int32_t value) const {
  const auto found = producers_.find(value);
  return found != producers_.end() ? &info_.nodes[found->second] : nullptr;
}

Interpreter::Values Interpreter::Start(const std::vector<Tensor>& inputs) const {
  Values values(info_.types.size());
  Store(info_.inputs, inputs, values);
  std::vector<int32_t> constants = info_.outputs;
  for (const Node& node : info_.nodes) {
    constants.insert(constants.end(), node.inputs.begin(), node.inputs.end());
  }
  constants = Distinct(constants);
  std::erase_if(constants, [&](int32_t value) {
    return Producer(value) != nullptr || values[value].raw() != nullptr;
  });
  if (!constants.empty()) {
    Store(constants, Executor(CompileForReference(graph_.Extract({}, constants))).Run({}), values);
  }
  return values;
}

void Interpreter::Run(const Node& node, Values& values) {
  const std::vector<int32_t> inputs = Distinct(node.inputs);
  const std::vector<int32_t> outputs = Distinct(node.outputs);
  if (outputs.empty()) return;
  if (!programs_.contains(&node)) {
    programs_.emplace(&node, CompileForReference(graph_.Extract(inputs, outputs)));
  }
  std::vector<Tensor> tensors;
  for (const int32_t value : inputs) tensors.push_back(values[value]);
  Store(outputs, Executor(programs_.at(&node)).Run(tensors), values);
}

}  // namespace tenon::conformance
