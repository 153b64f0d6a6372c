#include "core/ops/composite.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "core/ops/decompositions/expansion.h"

namespace tenon::core {
namespace {

// A name of graph text that is like `wanted` and not yet `taken`.
std::string ParameterName(std::string wanted, std::set<std::string>& taken) {
  std::ranges::replace_if(wanted, std::not_fn(absl::ascii_isalnum), '_');
  if (wanted.empty() || !absl::ascii_isalpha(wanted[0])) wanted = Cat("x", wanted);
  while (!taken.insert(wanted).second) wanted += '_';
  return wanted;
}

// "f32|f16'' x". Primes keep each parameter's dtype free of the others', unless all graphs agree
// that they are the same, which `spellings` remembers.
std::string ParameterText(const std::vector<TypeSpec>& types, const std::string& name,
                          std::vector<std::vector<DType>>& spellings) {
  std::vector<DType> dtypes;
  DTypeSet set = 0;
  for (const TypeSpec& type : types) set |= DTypes(dtypes.emplace_back(type.dtype()));
  const size_t primes = std::ranges::find(spellings, dtypes) - spellings.begin();
  if (primes == spellings.size()) spellings.push_back(dtypes);
  const bool plain = std::ranges::all_of(types, &TypeSpec::is_tensor);
  return Cat(plain ? "" : "value ", Join(DTypeNames(set), "|"), std::string(primes, '\''), " ",
             name);
}

std::string HeaderText(const std::vector<Graph>& graphs) {
  const Graph& first = graphs[0];
  std::set<std::string> taken;
  std::vector<std::vector<DType>> spellings;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  for (size_t i = 0; i < first.inputs.size(); ++i) {
    std::vector<TypeSpec> types;
    for (const Graph& graph : graphs) types.push_back(graph.type(graph.inputs[i]));
    const std::string name = ParameterName(first.values[first.inputs[i]].name, taken);
    inputs.push_back(ParameterText(types, name, spellings));
  }
  for (size_t i = 0; i < first.outputs.size(); ++i) {
    std::vector<TypeSpec> types;
    for (const Graph& graph : graphs) types.push_back(graph.type(graph.outputs[i].value));
    outputs.push_back(ParameterText(types, ParameterName(first.outputs[i].name, taken), spellings));
  }
  return Cat("(", Join(inputs, ", "), ") => (", Join(outputs, ", "), ")");
}

// Whether some shape depends on more than what inference follows: small integers that are computed
// from constants and other shapes.
bool HasUnforeseenShape(const Graph& graph) {
  std::vector<bool> decides(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    bool needed = false;
    for (const ValueId id : node->outputs) {
      if (id == kNone || !decides[id]) continue;
      needed = !node->op->Is(kShapeOnly);
      if (!Contains(DTypes(TN_I64, TN_I32, TN_BOOL), graph.type(id).dtype())) return true;
    }
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (node->inputs[i] != kNone && (needed || node->op->IsPlanTime(i)))
        decides[node->inputs[i]] = true;
    }
  }
  return std::ranges::any_of(graph.inputs, [&](ValueId id) { return decides[id]; });
}

// Random ops get their state before anything is decomposed, and only the outermost are seen then.
Status CheckBodies(const Graph& graph, bool is_body) {
  TN_REQUIRE(graph.random_state == kNone, "a graph has been compiled; give it as it was before");
  for (const Node& node : graph.nodes) {
    TN_REQUIRE(!is_body || !node.op->Is(kStateful), Describe(graph, node),
               " draws random numbers inside a body; pass a state to the stateless ops instead");
    for (const auto& body : node.bodies) TN_RETURN_IF_ERROR(CheckBodies(*body, true));
  }
  return Ok();
}

Status RunFirstThatFits(const std::vector<Graph>& graphs, Expansion& expansion) {
  const InferContext& c = expansion.context();
  std::vector<std::string> signatures;
  for (const Graph& graph : graphs) {
    bool fits = true;
    std::vector<std::string> types;
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      fits = fits && graph.type(graph.inputs[i]).IsCompatibleWith(c.type(i));
      types.push_back(graph.type(graph.inputs[i]).ToString());
    }
    if (fits) return expansion.RunGraph(graph);
    signatures.push_back(Cat("(", Join(types, ", "), ")"));
  }
  std::vector<std::string> given;
  for (size_t i = 0; i < c.operands().size(); ++i) given.push_back(c.type(i).ToString());
  return Invalid("it takes ", Join(signatures, " or "), ", not (", Join(given, ", "), ")");
}

StatusOr<CustomOp> Define(const CompositeOp& op) {
  TN_REQUIRE(!op.graphs.empty(), "it needs a graph");
  CustomOp custom{.name = op.name, .doc = op.doc};
  std::vector<Graph> graphs = op.graphs;
  std::set<std::string> called;
  for (Graph& graph : graphs) {
    TN_REQUIRE(!graph.outputs.empty(), "a graph has no outputs");
    TN_REQUIRE(graph.inputs.size() == graphs[0].inputs.size() &&
                   graph.outputs.size() == graphs[0].outputs.size(),
               "its graphs differ in their number of inputs or outputs");
    RemoveDeadNodes(graph);
    TN_RETURN_IF_ERROR(CheckBodies(graph, false));
    custom.data_dependent = custom.data_dependent || HasUnforeseenShape(graph);
    for (const Node& node : graph.nodes) called.insert(node.op->name);
  }
  custom.definition = HeaderText(graphs);
  custom.called.assign(called.begin(), called.end());
  custom.decompose = [graphs = std::move(graphs)](Expansion& expansion) {
    return RunFirstThatFits(graphs, expansion);
  };
  return custom;
}

}  // namespace

Status AddCompositeOp(const CompositeOp& op, OpRegistry& registry) {
  StatusOr<CustomOp> custom = Define(op);
  if (!custom.ok()) return Within(custom.status(), "op ", Quoted(op.name));
  return registry.Add({*std::move(custom)});
}

}  // namespace tenon::core
