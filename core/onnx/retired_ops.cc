#include "core/onnx/retired_ops.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

#include "core/onnx/any_size.h"
#include "core/onnx/upgrade.h"
#include "core/ops/build.h"
#include "core/ops/infer.h"

namespace tenon::core {
namespace {

constexpr std::string_view kSource =
#include "retired_ops.inc"
    ;

// The text of each definition, by the name of its op.
const std::map<std::string_view, std::string_view>& Definitions() {
  static const auto definitions = [] {
    constexpr std::string_view kOpening = "\nop ";
    std::map<std::string_view, std::string_view> found;
    for (size_t at = kSource.find(kOpening); at != kSource.npos;) {
      const size_t name = at + kOpening.size();
      const size_t text = kSource.find('\n', name);
      at = kSource.find(kOpening, text);
      found[kSource.substr(name, text - name)] = kSource.substr(text, at - text);
    }
    return found;
  }();
  return definitions;
}

// As an op of its own, the node has its dtypes and attributes checked like any other's.
Status AddByDefinition(Graph& graph, std::string_view op, std::string_view definition, Node node,
                       const OpRegistry& registry) {
  constexpr const char* kName = "retired.Op";
  OpRegistry own;
  TN_RETURN_IF_ERROR(own.Add({{.name = kName, .definition = std::string(definition)}}));
  OpDef named = *own.Find(kName);
  named.name = op;
  node.op = &named;
  TN_RETURN_IF_ERROR(AddNode(graph, std::move(node)).status());
  const Node checked = std::move(graph.nodes.back());
  graph.nodes.pop_back();
  return ExpandForAnySize(graph, checked, definition, registry);
}

// Gives a fill the dimensions themselves as its input, where it has a tensor that has them.
Status DimensionsAsInput(Graph& graph, Node& node, const OpRegistry& registry) {
  const bool is_shape = node.attributes.view().Int("input_as_shape") != 0;
  node.attributes.Erase("input_as_shape");
  if (node.input(0) == kNone) {
    TN_REQUIRE(!is_shape, "it has input_as_shape, but no input");
    return Ok();
  }
  TN_REQUIRE(node.attributes.view().Ints("shape").empty(), "it has both an input and a shape");
  Node part{.op = registry.Find(is_shape ? "Cast" : "Shape"), .inputs = {node.inputs[0]}};
  if (is_shape) part.attributes.SetInt("to", TN_I64);
  TN_ASSIGN_OR_RETURN(const ValueIds dims, AddNode(graph, std::move(part)));
  node.inputs[0] = dims[0];
  return Ok();
}

// Slice would count a negative number from the end.
Status CheckCrop(const Node& node) {
  const auto is_valid = [](DimSpan list, size_t length) {
    return list.size() == length && std::ranges::min(list) >= 0;
  };
  const AttributeView attributes = node.attributes.view();
  TN_REQUIRE(is_valid(attributes.Ints("border"), 4), "border must be 4 numbers, none negative");
  TN_REQUIRE(!attributes.Has("scale") || is_valid(attributes.Ints("scale"), 2),
             "scale must be 2 numbers, none negative");
  return Ok();
}

// What the op's definition cannot say.
Status Prepare(Graph& graph, std::string_view op, Node& node, const OpRegistry& registry) {
  if (IsAmong(op, "Crop ImageScaler") && node.input(0) != kNone) {
    const TypeSpec& image = graph.type(node.input(0));
    TN_REQUIRE(!image.has_rank() || image.rank() == 4, "its input is ", image.ToString(),
               ", but must have rank 4");
  }
  if (op == "Crop") return CheckCrop(node);
  if (IsAmong(op, "ConstantFill GivenTensorFill")) return DimensionsAsInput(graph, node, registry);
  return Ok();
}

// It had two flags in place of axes. As in ONNX Runtime, the statistics span the batch.
Status AddEarlyMeanVariance(Graph& graph, Node node, const OpRegistry& registry) {
  constexpr std::string_view kOp = "MeanVarianceNormalization";
  const Attributes flags = node.attributes;
  node.attributes.Erase("across_channels");
  node.attributes.Erase("normalize_variance");
  if (flags.view().Int("across_channels") != 0) node.attributes.SetInts("axes", {0, 1, 2, 3});
  if (flags.view().Int("normalize_variance", 1) != 0)
    return AddUpgraded(graph, kOp, 9, std::move(node), registry);
  return AddByDefinition(graph, kOp, Definitions().at(kOp), std::move(node), registry);
}

}  // namespace

bool IsRetired(std::string_view op, int64_t opset) {
  if (op == "MeanVarianceNormalization") return opset < 9;
  return opset <= kLastKnownOpset && Definitions().contains(op);
}

Status AddRetired(Graph& graph, std::string_view op, Node node, const OpRegistry& registry) {
  if (op == "MeanVarianceNormalization")
    return AddEarlyMeanVariance(graph, std::move(node), registry);
  if (const Status status = Prepare(graph, op, node, registry); !status.ok()) {
    const std::string& name = node.name.empty() ? graph.values[node.output()].name : node.name;
    return Within(status, op, " ", Quoted(name));
  }
  return AddByDefinition(graph, op, Definitions().at(op), std::move(node), registry);
}

}  // namespace tenon::core
