#include "core/ops/decompositions/later_forms.h"

#include <utility>
#include <vector>

#include "core/ops/build.h"
#include "core/ops/standard/table.h"

namespace tenon::core {
namespace {

Status InferAsStandardOp(InferContext& c) { return c.node().op->previous->infer(c); }

Status InferMod(InferContext& c) {
  return c.Int("fmod") == 0 ? InferBroadcast(c) : InferAsStandardOp(c);
}

Status InferScatter(InferContext& c) {
  TN_REQUIRE(c.String("reduction") != "mean" || Contains(kNumbers, c.dtype(0)),
             "reduction mean is not defined for ", DTypeName(c.dtype(0)));
  return InferAsStandardOp(c);
}

// Swapping the last two axes needs a rank, so an input without one is then taken for a matrix.
bool MultipliesMatrix(const TypeSpec& a, AttributeView attributes) {
  return a.has_rank() ? a.rank() == 2 : attributes.Int("transA") != 0;
}

Status InferGemm(InferContext& c) {
  if (MultipliesMatrix(c.type(0), c.attributes())) return InferAsStandardOp(c);
  TN_RETURN_IF_ERROR(c.CheckMinRank(0, 1));
  Dims dims = c.ranked(0) ? c.dims(0) : Dims{kUnknown};
  if (c.Int("transA") != 0 && dims.size() > 1) std::swap(dims.back(), dims[dims.size() - 2]);
  int64_t k = std::exchange(dims.back(), kUnknown);
  int64_t* n = &dims.back();
  TN_RETURN_IF_ERROR(c.Int("transB") != 0 ? c.Match(1, {n, &k}) : c.Match(1, {&k, n}));
  if (!c.ranked(0)) return Ok();
  c.SetDims(0, dims);
  return c.CheckBroadcastsTo(2, dims);
}

// These three pick out the nodes that fit the standard op's signature but not its meaning.
std::string_view GemmNovelty(const Graph& graph, const Node& node) {
  return MultipliesMatrix(graph.type(node.input(0)), node.attributes.view()) ? ""
                                                                             : "a is no matrix";
}

std::string_view ModNovelty(const Graph& graph, const Node& node) {
  const bool is_float = Contains(kFloats, graph.type(node.input(0)).dtype());
  return is_float && node.attributes.view().Int("fmod") == 0 ? "fmod is 0 for floats" : "";
}

std::string_view HammingNovelty(const Graph& /*graph*/, const Node& /*node*/) {
  return "its default coefficients changed";
}

#define TN_REDUCTION R"(string reduction = "none"|"add"|"mul"|"max"|"min"|"mean")"

// later_forms.graph has the replacements, under the op's name followed by the opset.
constexpr struct {
  std::string_view op;
  int opset;
  std::string_view signature;
  Status (*infer)(InferContext&) = InferAsStandardOp;
  decltype(OpDef::erratum) novelty = nullptr;
} kForms[] = {
    {"BitShift", 28, R"(<string direction: "LEFT"|"RIGHT">(int a, int b) => (int y))"},
    {"Celu", 28, "<float alpha = 1>(float x) => (float y)"},
    {"Compress", 28, "<int axis?>(plain x, bool condition) => (plain y)"},
    {"Einsum", 28, "<string equation>(number xs...) => (number y)"},
    {"GatherND", 29, "<int batch_dims = 0>(plain x, index indices) => (plain y)"},
    {"Gemm", 29,
     "<float alpha = 1, float beta = 1, int transA = 0, int transB = 0>"
     "(wide a, wide b, wide c?) => (wide y)",
     InferGemm, GemmNovelty},
    {"HammingWindow", 29,
     "<float alpha = 0.54, float beta = 0.46, int output_datatype = 1, int periodic = 1>"
     "(index size!) => (number y*)",
     InferAsStandardOp, HammingNovelty},
    {"MeanVarianceNormalization", 29,
     "<ints axes = [0, 2, 3], float epsilon = 1e-9>(float x) => (float y)"},
    {"Mod", 28, "<int fmod = 0>(number a, number b) => (number y)", InferMod, ModNovelty},
    {"OneHot", 28,
     "<int axis = -1>(number-bf16 indices, number-bf16' depth!, plain values*) => (plain y)"},
    {"ReverseSequence", 28,
     "<int batch_axis = 1, int time_axis = 0>(plain x, i64 lengths) => (plain y)"},
    {"ScatterElements", 29,
     "<int axis = 0, " TN_REDUCTION ">(plain x, index indices, plain updates) => (plain y)",
     InferScatter},
    {"ScatterND", 29, "<" TN_REDUCTION ">(plain x, index indices, plain updates) => (plain y)",
     InferScatter},
    {"SpaceToDepth", 28, R"(<int blocksize, string mode = "DCR"|"CRD">(plain x) => (plain y))"},
    {"Unique", 28,
     "<int axis?, int sorted = 1>(plain x)"
     " => (plain y, i64 indices?, i64 inverse_indices?, i64 counts?)"},
};

// One for each row of kForms. Never freed, like the standard ops.
const std::vector<OpDef>& Definitions() {
  static const auto* const definitions = [] {
    auto* ops = new std::vector<OpDef>;
    for (const auto& form : kForms) {
      const OpDef* standard = FindStandardOp(form.op);
      OpDef& op = ops->emplace_back(
          DefineOp({form.op, form.signature, "", form.infer, standard->traits & ~kPrimitive,
                    standard->version + 1, form.novelty},
                   Cat(form.op, form.opset)));
      op.previous = standard;
    }
    return ops;
  }();
  return *definitions;
}

TypeSpec WithoutSizes(const TypeSpec& type) {
  return type.has_rank() ? TypeSpec::Tensor(type.dtype(), Dims(type.rank(), kUnknown)) : type;
}

// A decomposition folds what it knows of sizes and constants, so this one is made in a graph of its
// own, where it knows neither, and is then copied.
Status AddReplacement(Graph& graph, Node node, const OpRegistry& registry) {
  Graph apart;
  ValueIds in_graph;  // By value of `apart`.
  for (ValueIds* ids : {&node.inputs, &node.outputs}) {
    for (ValueId& id : *ids) {
      if (id == kNone) continue;
      in_graph.push_back(id);
      id = apart.AddValue(graph.values[id].name, WithoutSizes(graph.type(id)));
    }
  }
  const Status decomposed = Decompose(apart, node, registry);
  if (!decomposed.ok()) return Within(decomposed, Describe(apart, node));
  in_graph.resize(apart.values.size(), kNone);
  for (Node& part : apart.nodes) {
    for (ValueIds* ids : {&part.inputs, &part.outputs}) {
      for (ValueId& id : *ids) {
        if (id == kNone) continue;
        if (in_graph[id] == kNone) {
          const Tensor& constant = apart.values[id].constant;
          in_graph[id] = constant ? graph.AddConstant(constant) : graph.AddValue("");
        }
        id = in_graph[id];
      }
    }
    TN_RETURN_IF_ERROR(AddNode(graph, std::move(part)).status());
  }
  return Ok();
}

}  // namespace

const OpDef* FindLaterForm(std::string_view op, int64_t opset) {
  for (size_t i = 0; i < std::size(kForms); ++i) {
    if (opset >= kForms[i].opset && kForms[i].op == op) return &Definitions()[i];
  }
  return nullptr;
}

Status AddLaterForm(Graph& graph, Node node, const OpRegistry& registry) {
  const OpDef& form = *node.op;
  TN_RETURN_IF_ERROR(AddNode(graph, std::move(node)).status());
  Node& added = graph.nodes.back();
  if (!CheckExpressible(graph, added, *form.previous).ok()) {
    Node replaced = std::move(added);
    graph.nodes.pop_back();
    return AddReplacement(graph, std::move(replaced), registry);
  }
  added.op = form.previous;
  for (const AttributeDef& attribute : form.attributes) {
    if (!added.op->FindAttribute(attribute.name).ok()) added.attributes.Erase(attribute.name);
  }
  return Ok();
}

}  // namespace tenon::core
