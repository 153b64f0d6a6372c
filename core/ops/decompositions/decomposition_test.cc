#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <map>
#include <set>

#include "core/ops/build.h"
#include "core/ops/infer.h"
#include "core/system/file.h"

namespace tenon::core {
namespace {

struct Example {
  std::string text;
  bool needs_sizes;
};

// The `example` lines of the .graph files (docs/decompositions.md).
std::vector<Example> ReadExamples() {
  std::vector<Example> examples;
  const std::string folder = Cat(std::getenv("TENON_SOURCE_DIR"), "/core/ops/standard");
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".graph") continue;
    const auto file = MappedFile::Open(entry.path());
    for (const std::string_view line : Split(file.value()->bytes(), '\n')) {
      if (!line.starts_with("example ")) continue;
      examples.push_back(
          {std::string(line.substr(line.find('('))), line.starts_with("example static")});
    }
  }
  return examples;
}

void GiveSizes(Graph& graph, int64_t batch) {
  const std::map<std::string_view, int64_t> sizes = {{"n", batch}, {"c", 4}, {"h", 5}, {"w", 6}};
  for (const ValueId input : graph.inputs) {
    TypeSpec& type = graph.values[input].type;
    for (int axis = 0; axis < type.rank(); ++axis) {
      if (IsSymbol(type.dims()[axis])) type.SetDim(axis, sizes.at(type.DimName(axis)));
    }
  }
}

// The ops of the nodes from `first` on that make data: what no plan-time input depends on, and what
// does not follow from shapes and constants alone.
std::set<std::string> WorkingOps(const Graph& graph, size_t first) {
  std::vector<bool> is_data(graph.values.size());
  for (const Output& output : graph.outputs) is_data[output.value] = true;
  std::vector<bool> is_known(graph.values.size());
  for (size_t id = 0; id < is_known.size(); ++id) is_known[id] = bool{graph.values[id].constant};
  for (const Node& node : graph.nodes) {
    bool known = true;
    for (const ValueId id : node.inputs) known = known && (id == kNone || is_known[id]);
    // These make tensors too large for the host to fold.
    const bool grows = node.op->name == "Range" || node.op->name == "Expand";
    for (const ValueId id : node.outputs) {
      if (id != kNone) is_known[id] = node.op->Is(kShapeOnly) || (known && !grows);
    }
  }
  std::set<std::string> ops;
  for (size_t i = graph.nodes.size(); i-- > first;) {
    const Node& node = graph.nodes[i];
    bool makes_data = false;
    for (const ValueId id : node.outputs) makes_data |= id != kNone && is_data[id] && !is_known[id];
    if (!makes_data) continue;
    if (!node.op->Is(kAlias)) ops.insert(node.op->name);
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      if (node.inputs[k] != kNone && !node.op->IsPlanTime(k)) is_data[node.inputs[k]] = true;
    }
  }
  return ops;
}

class DecompositionTest : public testing::Test {
 protected:
  // Replaces the last node, and gives the place of the first new one.
  size_t DecomposeLast(Graph& graph, DevicePrecision precision = {}) {
    const Node node = graph.nodes.back();
    graph.nodes.pop_back();
    const size_t first = graph.nodes.size();
    EXPECT_EQ(Decompose(graph, node, registry_, precision), Ok());
    return first;
  }

  void ExpectNoCircle(const OpDef& op, int depth) {
    ASSERT_LT(depth, 10) << op.name;
    EXPECT_TRUE(depth == 0 || op.Is(kPrimitive) || op.decompose) << op.name << " is a dead end";
    for (const OpDef* part : PartsOf(op, registry_)) {
      ASSERT_NE(part, nullptr) << op.name;
      ExpectNoCircle(*part, depth + 1);
    }
  }

  OpRegistry registry_;
};

TEST_F(DecompositionTest, PartsLeadToPrimitives) {
  int primitives = 0;
  for (const OpDef* op : registry_.All()) {
    primitives += op->Is(kPrimitive) ? 1 : 0;
    EXPECT_FALSE(op->Is(kPrimitive) && op->decompose) << op->name;
    EXPECT_FALSE(op->Is(kStateful) && !op->decompose) << op->name;
    ExpectNoCircle(*op, 0);
  }
  EXPECT_EQ(primitives, 31) << "the set is frozen";
}

TEST_F(DecompositionTest, ExamplesKeepTheirTypesAndUseOnlyDeclaredParts) {
  std::map<std::string, std::set<std::string>> used;
  for (const auto& [text, needs_sizes] : ReadExamples()) {
    SCOPED_TRACE(text);
    const StatusOr<Graph> parsed = ParseGraph(text, registry_);
    EXPECT_EQ(parsed.status(), Ok());
    if (!parsed.ok()) continue;
    for (const int64_t batch : {2, 0}) {
      Graph whole = *parsed;
      GiveSizes(whole, batch);
      ASSERT_EQ(InferTypes(whole), Ok());
      for (const auto& [sized, is_half] : {std::pair{true, false}, {false, false}, {true, true}}) {
        if (!sized && needs_sizes) continue;
        Graph graph = sized ? whole : *parsed;
        const std::string op = graph.nodes.back().op->name;
        used[op].merge(WorkingOps(graph, DecomposeLast(graph, {.is_half = is_half})));
        GiveSizes(graph, batch);
        EXPECT_EQ(InferTypes(graph), Ok());
        for (const Output& output : graph.outputs) {
          EXPECT_TRUE(graph.type(output.value).IsCompatibleWith(whole.type(output.value)))
              << graph.type(output.value).ToString();
        }
      }
    }
  }
  for (const OpDef* op : registry_.All()) {
    EXPECT_EQ(used.contains(op->name), op->decompose != nullptr) << op->name;
    // A node may become a simpler form of its own op, which has examples too.
    used[op->name].erase(op->name);
    std::set<std::string> all = used[op->name];
    all.insert(op->parts.begin(), op->parts.end());
    EXPECT_EQ(all.size(), op->parts.size()) << op->name << " uses " << Join(used[op->name], " ");
  }
}

TEST_F(DecompositionTest, RefusalLeavesTheGraphAsItWas) {
  for (const char* text :
       {"(f32[*] x, f32[3] s) => (y) { y = LayerNormalization(x, s) }",
        "(f32[2,n] x) => (y) { y = ReduceProd(x) }", "(f32[2,2] x) => (y) { y = NonZero(x) }"}) {
    Graph graph = ParseGraph(text, registry_).value();
    const Node node = graph.nodes.back();
    graph.nodes.clear();
    const size_t values = graph.values.size();
    EXPECT_EQ(CodeOf(Decompose(graph, node, registry_)), TN_UNSUPPORTED) << text;
    EXPECT_TRUE(graph.nodes.empty());
    EXPECT_EQ(graph.values.size(), values);
  }
}

TEST_F(DecompositionTest, PartsKeepTheOriginAndTheName) {
  Graph graph = ParseGraph("(f32[n,3] x) => (probs) { probs = Softmax(x) }", registry_).value();
  graph.nodes[0].origin = 7;
  DecomposeLast(graph);
  for (const Node& node : graph.nodes) {
    EXPECT_EQ(node.origin, 7);
    EXPECT_EQ(node.name, "probs/" + node.op->name);
  }
  EXPECT_EQ(graph.nodes.back().output(), graph.outputs[0].value);
}

TEST_F(DecompositionTest, OnlyTrainingDropoutNeedsRandomState) {
  for (const auto& [arguments, random] : {std::pair("x", false),
                                          {"x, 0.5, false", false},
                                          {"x, 0.0, true", false},
                                          {"x, 0.5, true", true}}) {
    Graph graph =
        ParseGraph(Cat("(f32[3] x) => (y) { y = Dropout(", arguments, ") }"), registry_).value();
    DecomposeLast(graph);
    EXPECT_EQ(graph.random_state != kNone, random) << arguments;
  }
}

}  // namespace
}  // namespace tenon::core
