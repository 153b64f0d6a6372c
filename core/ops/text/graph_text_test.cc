// Graph text as whole graphs, as the definitions of plugins' ops, and as expansions.
#include <gtest/gtest.h>

#include <cmath>

#include "core/ops/build.h"
#include "core/ops/infer.h"

namespace tenon::core {
namespace {

bool Says(const Status& status, std::string_view text) {
  return MessageOf(status).find(text) != std::string_view::npos;
}

std::string OpsOf(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) names.push_back(node.op->name);
  return Join(names, " ");
}

class GraphTextTest : public testing::Test {
 protected:
  Graph Parse(std::string_view text) {
    StatusOr<Graph> graph = ParseGraph(text, registry_);
    EXPECT_EQ(graph.status(), Ok()) << text;
    return graph.value_or(Graph());
  }
  Tensor ConstantOf(std::string_view expression) {
    const Graph graph = Parse(Cat("(u8[] u, f16[] h) => (y) { y = ", expression, " }"));
    return graph.values.at(graph.outputs.at(0).value).constant;
  }
  Status Define(std::string name, std::string definition) {
    return registry_.Add(
        {{.name = std::move(name), .plugin = "acme", .definition = std::move(definition)}});
  }

  OpRegistry registry_;
};

TEST_F(GraphTextTest, Literals) {
  EXPECT_EQ(ConstantOf("[1, -2, 0x10]").ToInts(), (Dims{1, -2, 16}));
  EXPECT_EQ(ConstantOf("2 + 3 * (4 - 1) / 2 - -1").IntAt(0), 7);
  EXPECT_EQ(ConstantOf("[1, 2.5]").type().ToString(), "f32[2]");
  EXPECT_EQ(ConstantOf("u64[]{18446744073709551615}").IntAt(0), -1);
  EXPECT_EQ(ConstantOf("i4[3]{-8, 7, 1}").ToInts(), (Dims{-8, 7, 1}));
  EXPECT_EQ(ConstantOf("CastLike(inf, u)").IntAt(0), 255);
  EXPECT_EQ(ConstantOf("CastLike(1e-1, h)").DoubleAt(0), 0.0999755859375);
  EXPECT_TRUE(std::signbit(ConstantOf("f32[]{-0.0}").DoubleAt(0)));
  EXPECT_TRUE(std::isnan(ConstantOf("bf16[1]{nan}").DoubleAt(0)));
  EXPECT_EQ(ConstantOf("f32[0,3]{}").dims(), (Dims{0, 3}));
  EXPECT_EQ(ConstantOf("Constant<value_ints = [4]>()").ToInts(), Dims{4});
  const Tensor text = ConstantOf(R"(string[2]{"", "a\"#\n"})");
  EXPECT_EQ(ToStringView(static_cast<const tn_string*>(text.data())[1]), "a\"#\n");
}

TEST_F(GraphTextTest, OperatorsAreNodes) {
  EXPECT_EQ(OpsOf(Parse("(f32[4] x) => (y) { y = -x[0] + x[1:] * 2 # Exp(x)\n y = y / y; }")),
            "Gather Neg Slice Mul Add Div");
}

TEST_F(GraphTextTest, BodiesAreClosed) {
  const Graph graph = Parse(
      "(bool[] c, f32[2] a, f32[2] b) => (y) { k = f32[]{2}"
      "  y = If(c) () => (z) { z = If(c) () => (a) {} () => (w) { w = a * k } } () => (b) {} }");
  const Node& node = graph.nodes.at(0);
  EXPECT_EQ(node.num_captures, 3);
  EXPECT_EQ(node.inputs, (ValueIds{0, 0, 1, 2}));
  for (const auto& body : node.bodies) EXPECT_EQ(body->inputs.size(), 3);
  EXPECT_EQ(node.bodies[1]->outputs[0].value, node.bodies[1]->inputs[2]);
  EXPECT_EQ(node.bodies[0]->nodes.at(0).num_captures, 1);
}

TEST_F(GraphTextTest, ErrorsSayWhere) {
  const std::pair<std::string, const char*> rows[] = {
      {"", "line 1, column 1: expected '('"},
      {"(f32[2] x) => (y) {\n  y = Exp(z)\n}", "line 2, column 11: \"z\" is not defined"},
      {"(f32[2] x) => (y) { y = Expo(x) }", "column 25: there is no op \"Expo\""},
      {"(x) => (x) {}", "needs a type"},
      {"(f32[] x, f32[] x) => (x) {}", "declared twice"},
      {"(f32[2] x) => (i32[2] x) {}", "is f32[2], not i32[2]"},
      {"() => (y) { y = f32[3]{1, 2} }", "needs 3 elements, not 2"},
      {"() => (y) { y = f32[n]{1} }", "must be numbers"},
      {"() => (y) { y = 99999999999999999999 }", "out of range"},
      {"() => (y) { y = [1, \"a\"] }", "cannot become"},
      {"(i32[2] n) => (y) { y = n * 0.5 }", "not whole cannot become i32"},
      {"() => (y) { y = \"open }", "expected '\"'"},
      {"() => (y) { y, z = 1 }", "2 values are needed"},
      {"() => (y) { y = 1 } more", "expected the end"},
      {"() => (y) { y = " + std::string(100000, '('), "limit of 200"},
  };
  for (const auto& [text, expected] : rows) {
    const Status status = ParseGraph(text, registry_).status();
    EXPECT_TRUE(Says(status, expected)) << text.substr(0, 80) << "\n" << status;
  }
}

TEST_F(GraphTextTest, TextThatLostACharacterOrItsEndIsHandled) {
  const std::string text =
      R"(<float k = 2, string m = "a"|"b">(f32[n,2] x, bool[] c) => (y, f32[*] s) {
    t = Reshape(x * @k, [Shape(x)[:1], -1]) + f32[2]{1, -inf}
    y = If(c) () => (t) {} () => (z) { z = Pad<mode = "edge">(t, [0, 1], _, [1]) }
    s, _ = Loop(2, _, y) (i, g, v) => (g, v, i) {} })";
  Parse(text);
  for (size_t i = 0; i < text.size(); ++i) {
    EXPECT_FALSE(ParseGraph(text.substr(0, i), registry_).ok()) << i;
    const Status status = ParseGraph(std::string(text).erase(i, 1), registry_).status();
    EXPECT_NE(CodeOf(status), TN_INTERNAL) << i;
  }
}

TEST_F(GraphTextTest, PluginOpInfersAndDecomposesByItsDefinition) {
  ASSERT_EQ(Define("acme.Scale",
                   "<float by = 2, int axis?>(float x, float b?, i64 shape!) => (y) {"
                   "  y = Reshape(Softmax<axis = @axis>(x * @by + (b ?? 1)), shape) }"),
            Ok());
  Graph graph = Parse("(f16[n,6] x) => (y) { y = acme.Scale<by = 3>(x, _, [0, 2, -1]) }");
  EXPECT_EQ(graph.NamedType(graph.outputs[0].value).ToString(), "f16[n,2,3]");
  const Node node = graph.nodes.at(0);
  EXPECT_TRUE(node.op->IsPlanTime(2));
  EXPECT_EQ(Join(node.op->parts, " "), "Add Mul Softmax");
  graph.nodes.clear();
  ASSERT_EQ(Decompose(graph, node, registry_), Ok());
  EXPECT_EQ(OpsOf(graph), "Mul Add Softmax Reshape");
  EXPECT_EQ(graph.values[graph.nodes[0].input(1)].constant.DoubleAt(0), 3);
  EXPECT_EQ(graph.nodes.back().outputs, node.outputs);
}

TEST_F(GraphTextTest, PluginOpWithVariadicsOrAnUnmarkedShape) {
  ASSERT_EQ(Define("acme.Halves", "(xs...) => (ys...) { ys = Split<num_outputs = 2>(Sum(xs)) }"),
            Ok());
  const Graph graph = Parse("(f32[5] x) => (b) { a, b = acme.Halves(x, x, x) }");
  EXPECT_EQ(graph.type(graph.outputs.at(0).value).ToString(), "f32[2]");
  ASSERT_EQ(Define("acme.Fill", "(x, shape) => (y) { y = Expand(x, shape) }"), Ok());
  EXPECT_TRUE(Says(ParseGraph("(f32[] x) => (y) { y = acme.Fill(x, [3]) }", registry_).status(),
                   "with '!'"));
}

TEST_F(GraphTextTest, MalformedDefinitionsAddNothing) {
  ASSERT_EQ(Define("acme.Same", "(x) => (x) {}"), Ok());
  constexpr const char* kRows[][3] = {
      {"Same", "(x) => (x) {}", "domain.Name"},
      {"tenon.Same", "(x) => (x) {}", "reserved"},
      {"acme.Same", "(x) => (x) {}", "already"},
      {"acme.Bad", "(x) => (y)", "`infer` callback"},
      {"acme.Bad", "(x) => (y) { y = acme.Bad(x) }", "unknown op"},
      {"acme.Bad", "(xs..., b) => (b) {}", "must come last"},
      {"acme.Bad", "(real x) => (x) {}", "not a dtype"},
      {"acme.Bad", "<int a = 0.5>(x) => (x) {}", "must be of type int"},
      {"acme.Bad", "(x) => () {}", "needs an output"},
  };
  for (const auto& [name, definition, expected] : kRows) {
    const Status status = registry_.Add({{.name = "acme.Good", .definition = "(x) => (x) {}"},
                                         {.name = name, .definition = definition}});
    EXPECT_TRUE(Says(status, expected)) << status;
    EXPECT_EQ(registry_.Find("acme.Good"), nullptr);
  }
}

TEST_F(GraphTextTest, RegistryLoadsMoreOnlyForNamesWithADomain) {
  std::vector<std::string> asked;
  OpRegistry registry([&](std::string_view name) {
    asked.emplace_back(name);
    EXPECT_EQ(registry.Add({{.name = "acme.Late", .definition = "(x) => (x) {}"}}), Ok());
  });
  EXPECT_EQ(registry.Find("Late"), nullptr);
  EXPECT_NE(registry.Find("acme.Late"), nullptr);
  EXPECT_NE(registry.Find("acme.Late"), nullptr);
  EXPECT_EQ(Join(asked, " "), "acme.Late");
}

TEST_F(GraphTextTest, ExpandKeepsOutputNumbersOrChangesNothing) {
  Graph graph = Parse("(f32[4] x) => (a, b) { a, b = Split(x) }");
  const Node node = graph.nodes.at(0);
  graph.nodes.clear();
  EXPECT_TRUE(
      Says(Expand(graph, node, "(x) => (a, b) { a = -x  b = a }", registry_), "must be f32[2]"));
  EXPECT_TRUE(Says(Expand(graph, node, "(x) => (a) { a = x[:2] }", registry_), "2 outputs"));
  EXPECT_TRUE(graph.nodes.empty());
  ASSERT_EQ(Expand(graph, node, "(x) => (a, b) { unused = Exp(x)  a = x[:2]  b = a }", registry_),
            Ok());
  EXPECT_EQ(OpsOf(graph), "Slice Identity");
  EXPECT_EQ(graph.nodes[0].output(), node.output(0));
  EXPECT_EQ(graph.nodes[1].input(0), node.output(0));
  EXPECT_EQ(graph.nodes[1].output(), node.output(1));
}

}  // namespace
}  // namespace tenon::core
