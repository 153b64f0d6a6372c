#include "core/ops/build.h"

#include <algorithm>
#include <utility>

#include "core/base/limits.h"
#include "core/ops/graph_inference.h"
#include "core/ops/standard/control_flow.h"
#include "core/ops/text/literal.h"
#include "core/ops/text/signature.h"

namespace tenon::core {
namespace {

Status CheckAttribute(const OpDef& op, const tn_attribute& given, Attributes& attributes) {
  TN_ASSIGN_OR_RETURN(const AttributeDef* definition, op.FindAttribute(given.name));
  const bool whole =
      given.type == TN_ATTRIBUTE_TENSOR
          ? IsDType(given.dtype) && given.count == ElementCount(DimSpan(given.dims, given.rank))
          : given.type >= TN_ATTRIBUTE_FLOATS || given.count == 1;
  TN_REQUIRE(whole && !AttributeTypeName(given.type).empty(), "attribute ", given.name,
             " is malformed");
  if (given.type != definition->type) {
    TN_REQUIRE(definition->type != TN_ATTRIBUTE_TENSOR, "attribute ", given.name,
               " must be of type tensor");
    TN_ASSIGN_OR_RETURN(const Tensor value, AttributeToTensor(given));
    TN_RETURN_IF_ERROR(SetAttribute(attributes, *definition, value));
  }
  const std::vector<std::string>& choices = definition->choices;
  const std::string_view text = attributes.view().String(definition->name);
  TN_REQUIRE(choices.empty() || std::ranges::find(choices, text) != choices.end(), "attribute ",
             definition->name, " is ", Quoted(text), ", but must be one of ", Join(choices, ", "));
  return Ok();
}

Status CompleteAttributes(Node& node) {
  const Attributes given = node.attributes;
  for (const tn_attribute* item : given.view()) {
    TN_RETURN_IF_ERROR(CheckAttribute(*node.op, *item, node.attributes));
  }
  if (given.view().size() == 0) node.attributes = node.op->defaults;
  for (const tn_attribute* item : node.op->defaults.view()) {
    if (!node.attributes.view().Has(item->name)) node.attributes.Set(*item);
  }
  for (const AttributeDef& attribute : node.op->attributes) {
    TN_REQUIRE(!attribute.required || given.view().Has(attribute.name), "attribute ",
               attribute.name, " is required");
  }
  return Ok();
}

Status CheckNesting(const Node& node, int depth, int64_t& nodes) {
  for (const std::shared_ptr<const Graph>& body : node.bodies) {
    TN_REQUIRE(body != nullptr, "a body is missing");
    TN_REQUIRE(depth < kMaxNesting, "bodies nest deeper than the limit of ", kMaxNesting);
    nodes += static_cast<int64_t>(body->nodes.size());
    TN_REQUIRE(nodes <= kMaxNodes, "its bodies have more nodes than the limit of ", kMaxNodes);
    for (const Node& inner : body->nodes) TN_RETURN_IF_ERROR(CheckNesting(inner, depth + 1, nodes));
  }
  return Ok();
}

// Whether the first `count` of `ids` are values, where the parameters need them.
Status CheckPresence(const Graph& graph, std::span<const Parameter> parameters, const ValueIds& ids,
                     size_t count, const char* what) {
  for (size_t i = 0; i < ids.size(); ++i) {
    TN_REQUIRE(ids[i] == kNone ? i < count : ids[i] >= 0 && ids[i] < graph.values.size(), what, " ",
               i, " is not a value of the graph");
  }
  TN_REQUIRE(count <= parameters.size() || (!parameters.empty() && parameters.back().variadic),
             "it has ", count, " ", what, "s, but takes at most ", parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    const bool absent = i >= count || (ids[i] == kNone && !parameters[i].variadic);
    TN_REQUIRE(!absent || parameters[i].optional, what, " ", parameters[i].name, " is required");
  }
  return Ok();
}

// Whether the values of a variadic parameter with these `dtypes` may differ in dtype.
bool MayMixDTypes(const OpDef& op, DTypeSet dtypes) {
  return op.Is(kControlFlow) || (op.write_decomposition && dtypes == *ParseDTypes("any"));
}

// `bound` has the first value seen for each type variable, or kNone.
Status CheckType(const Graph& graph, const OpDef& op, const Parameter& parameter, ValueId id,
                 ValueIds& bound, const char* what) {
  constexpr const char* kKinds[] = {"a tensor", "a sequence", "an optional", "a composite"};
  const TypeSpec& type = graph.type(id);
  TN_REQUIRE((parameter.kinds >> type.kind() & 1) != 0, what, " ", parameter.name, " cannot be ",
             kKinds[type.kind()]);
  const DTypeSet dtypes = op.variables[parameter.variable];
  TN_REQUIRE(Contains(dtypes, type.dtype()), what, " ", parameter.name, " has dtype ",
             DTypeName(type.dtype()), ", but must have one of ", Join(DTypeNames(dtypes), ", "));
  if (parameter.variadic && MayMixDTypes(op, dtypes)) return Ok();
  ValueId& first = bound[parameter.variable];
  if (first == kNone) first = id;
  TN_REQUIRE(graph.type(first).dtype() == type.dtype(), what, " ", parameter.name, " has dtype ",
             DTypeName(type.dtype()), ", but must have ", DTypeName(graph.type(first).dtype()),
             " like an earlier input");
  return Ok();
}

Status CheckInputs(const Graph& graph, Node& node, ValueIds& bound) {
  const OpDef& op = *node.op;
  TN_REQUIRE(node.num_captures >= 0 && node.num_captures <= node.inputs.size() &&
                 (node.num_captures == 0 || op.Is(kControlFlow)),
             "it cannot have ", node.num_captures, " captures");
  if (op.Is(kControlFlow)) {
    while (node.inputs.size() - node.num_captures + 1 < op.inputs.size()) {
      node.inputs.insert(node.inputs.end() - node.num_captures, kNone);
    }
  } else if (op.inputs.empty() || !op.inputs.back().variadic) {
    while (!node.inputs.empty() && node.inputs.back() == kNone) node.inputs.pop_back();
  }
  const size_t count = node.inputs.size() - node.num_captures;
  TN_RETURN_IF_ERROR(CheckPresence(graph, op.inputs, node.inputs, count, "input"));
  for (size_t i = 0; i < count; ++i) {
    if (node.inputs[i] != kNone) {
      TN_RETURN_IF_ERROR(CheckType(graph, op, op.input(i), node.inputs[i], bound, "input"));
    } else {
      TN_REQUIRE(!op.input(i).variadic, "input ", i, " is required");
    }
  }
  return Ok();
}

int64_t FewestOutputs(const Graph& graph, const Node& node) {
  if (node.op->Is(kControlFlow)) return static_cast<int64_t>(OutputCountOfBodies(node));
  if (node.op->name == "Split") {
    return node.input(1) != kNone ? graph.type(node.input(1)).count()
                                  : node.attributes.view().Int("num_outputs");
  }
  int64_t count = static_cast<int64_t>(node.op->outputs.size());
  while (count > 0 && node.op->outputs[count - 1].optional) --count;
  return count;
}

Status MakeConstant(Graph& graph, const Node& node) {
  const AttributeView attributes = node.attributes.view();
  TN_REQUIRE(attributes.size() == 1, "it needs exactly one attribute");
  Value& value = graph.values[node.output()];
  TN_ASSIGN_OR_RETURN(value.constant, AttributeToTensor(**attributes.begin()));
  value.type = value.constant.type();
  return Ok();
}

Status CheckOutputTypes(const Graph& graph, const Node& node, ValueIds& bound) {
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i] == kNone) continue;
    TN_RETURN_IF_ERROR(
        CheckType(graph, *node.op, node.op->output(i), node.outputs[i], bound, "output"));
  }
  return Ok();
}

Status CheckAndInfer(GraphInference& inference, Node& node) {
  Graph& graph = inference.graph();
  const OpDef& op = *node.op;
  TN_REQUIRE(graph.nodes.size() < kMaxNodes, "the graph is at the limit of ", kMaxNodes, " nodes");
  TN_REQUIRE(node.bodies.size() == op.num_bodies(), "it has ", node.bodies.size(),
             " bodies, but must have ", op.num_bodies());
  int64_t nested_nodes = 0;
  TN_RETURN_IF_ERROR(CheckNesting(node, 0, nested_nodes));
  TN_RETURN_IF_ERROR(CompleteAttributes(node));
  ValueIds bound(op.variables.size(), kNone);
  TN_RETURN_IF_ERROR(CheckInputs(graph, node, bound));
  if (node.outputs.empty()) {
    const int64_t count = std::max<int64_t>(FewestOutputs(graph, node), 1);
    TN_REQUIRE(count <= kMaxNodes, "it would have more outputs than the limit of ", kMaxNodes);
    while (node.outputs.size() < count) node.outputs.push_back(graph.AddValue(""));
  }
  TN_RETURN_IF_ERROR(CheckPresence(graph, op.outputs, node.outputs, node.outputs.size(), "output"));
  if (op.name == "Constant") return MakeConstant(graph, node);
  TN_RETURN_IF_ERROR(inference.Infer(node));
  return CheckOutputTypes(graph, node, bound);
}

}  // namespace

StatusOr<ValueIds> AddNode(GraphInference& inference, Node node) {
  TN_REQUIRE(node.op != nullptr, "a node has no op");
  Graph& graph = inference.graph();
  const size_t num_values = graph.values.size();
  if (const Status status = CheckAndInfer(inference, node); !status.ok()) {
    Status named = Within(status, Describe(graph, node));
    graph.values.resize(num_values);
    return named;
  }
  ValueIds outputs = node.outputs;
  if (node.op->name != "Constant") graph.nodes.push_back(std::move(node));
  return outputs;
}

StatusOr<ValueIds> AddNode(Graph& graph, Node node) {
  GraphInference inference(graph);
  return AddNode(inference, std::move(node));
}

Status CheckExpressible(const Graph& graph, Node node, const OpDef& older) {
  for (const OpDef* later = node.op; later != &older; later = later->previous) {
    const std::string_view wrong = later->erratum != nullptr ? later->erratum(graph, node) : "";
    if (!wrong.empty()) return Unsupported(wrong);
  }
  const OpDef& newest = *std::exchange(node.op, &older);
  for (const tn_attribute* usual : newest.defaults.view()) {
    const tn_attribute* given = node.attributes.view().Find(usual->name);
    if (given != nullptr && Tensor::Viewing(*given).SameAs(Tensor::Viewing(*usual)) &&
        !older.FindAttribute(usual->name).ok()) {
      node.attributes.Erase(usual->name);
    }
  }
  TN_RETURN_IF_ERROR(CompleteAttributes(node));
  ValueIds bound(older.variables.size(), kNone);
  TN_RETURN_IF_ERROR(CheckInputs(graph, node, bound));
  DropUnknownOutputs(node, older);
  TN_RETURN_IF_ERROR(
      CheckPresence(graph, older.outputs, node.outputs, node.outputs.size(), "output"));
  return CheckOutputTypes(graph, node, bound);
}

void DropUnknownOutputs(Node& node, const OpDef& older) {
  while (!older.outputs.back().variadic && node.outputs.size() > older.outputs.size() &&
         node.outputs.back() == kNone) {
    node.outputs.pop_back();
  }
}

}  // namespace tenon::core
