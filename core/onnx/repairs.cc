#include "core/onnx/repairs.h"

#include <algorithm>
#include <cctype>
#include <string>
#include <utility>
#include <vector>

#include "core/onnx/upgrade.h"
#include "core/ops/build.h"

namespace tenon::core {
namespace {

// A node as the file has it, in the form of the file's opset.
struct FileNode {
  // With no dtype if the input is left out.
  TypeSpec InputType(size_t i) const {
    return node.input(i) == kNone ? TypeSpec() : graph.type(node.input(i));
  }
  // Replaces input `i` with the value of `expression`, which is graph text and calls the input `x`.
  Status ConvertInput(size_t i, std::string_view expression) {
    const Node part{.op = registry.Find("Identity"),
                    .name = node.name,
                    .inputs = {node.inputs[i]},
                    .outputs = {graph.AddValue("")}};
    node.inputs[i] = part.output();
    return Expand(graph, part, Cat("(x) => (y) { y = ", expression, " }"), registry);
  }

  Graph& graph;
  const OpRegistry& registry;
  Node node;
};

// A real signal needs a last axis of size 1, which PyTorch's exporter leaves out.
Status SignalWithComponentAxis(FileNode& file) {
  return file.InputType(0).rank() == 2 ? file.ConvertInput(0, "Unsqueeze(x, [2])") : Ok();
}

bool EqualIgnoringCase(std::string_view a, std::string_view b) {
  return std::ranges::equal(
      a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

Status ActivationsInAnyCase(FileNode& file) {
  constexpr std::string_view kNames[] = {
      "Relu",       "Tanh",        "Sigmoid", "Affine",   "LeakyRelu", "ThresholdedRelu",
      "ScaledTanh", "HardSigmoid", "Elu",     "Softsign", "Softplus"};
  std::vector<std::string> names;
  for (const tn_string& given : file.node.attributes.view().Strings("activations")) {
    std::string& name = names.emplace_back(ToStringView(given));
    for (const std::string_view standard : kNames) {
      if (EqualIgnoringCase(name, standard)) name = standard;
    }
  }
  if (!names.empty()) file.node.attributes.SetStrings("activations", names);
  return Ok();
}

// Every row that matches is applied, in this order.
constexpr struct {
  std::string_view ops;
  Status (*apply)(FileNode&);
} kRepairs[] = {
    {"GRU LSTM RNN", ActivationsInAnyCase},
    {"STFT", SignalWithComponentAxis},
};

}  // namespace

Status AddRepaired(Graph& graph, std::string_view op, int64_t opset, Node node,
                   const OpRegistry& registry) {
  FileNode file{graph, registry, std::move(node)};
  for (const auto& row : kRepairs) {
    if (IsAmong(op, row.ops)) TN_RETURN_IF_ERROR(row.apply(file));
  }
  return AddUpgraded(graph, op, opset, std::move(file.node), registry);
}

}  // namespace tenon::core
