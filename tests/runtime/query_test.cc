// What can be asked of a graph before it is compiled: its metadata, and which nodes devices take.
#include <gtest/gtest.h>

#include "harness.h"

namespace tenon::testing {
namespace {

// For each node, its device, "refused", or "-" if it needs no device.
std::string Answers(const std::string& text, const Options& options) {
  std::string answers;
  for (const NodeSupport& node : Program::Query(Graph::Parse(NewRuntime(), text), options)) {
    EXPECT_TRUE(node.device.empty() || node.reason.empty());
    answers += answers.empty() ? "" : " ";
    answers += !node.device.empty() ? node.device : node.reason.empty() ? "-" : "refused";
  }
  return answers;
}

constexpr const char* kMixed = "(f32[4] x, f64[4] d) => (y, z) { y = Exp(x)  z = Exp(d) }";

TEST(Query, NamesTheFirstDeviceThatTakesEachNode) {
  EXPECT_EQ(Answers(kMixed, {{"devices", "opaque,cpu"}}), "opaque:0 cpu:0");
  EXPECT_EQ(Answers(kMixed, {{"devices", "cpu,opaque"}}), "cpu:0 cpu:0");
}

TEST(Query, ANodeThatFitsNoDeviceIsAnAnswerWithEveryDevicesReason) {
  const std::vector<NodeSupport> nodes =
      Program::Query(Graph::Parse(NewRuntime(), kMixed), {{"devices", "opaque,whole"}});
  ASSERT_EQ(nodes.size(), 2);
  EXPECT_EQ(nodes[0].device, "opaque:0");
  EXPECT_NE(nodes[1].reason.find("opaque:0: it has no kernel for Exp on f64"), std::string::npos);
  EXPECT_NE(nodes[1].reason.find("whole:0: "), std::string::npos);
}

TEST(Query, CountsOnlyTheChosenOutputs) {
  EXPECT_EQ(Answers(kMixed, {{"devices", "opaque"}, {"output:y", "0"}}), "opaque:0 -");
}

TEST(Compiling, RefusesOutputsThatAreMisnumberedAndATarget) {
  const Graph graph = Graph::Parse(NewRuntime(), kMixed);
  EXPECT_EQ(Program(graph, {{"output:y", "1"}, {"output:z", "0"}}).FindOutput("y"), 1);
  EXPECT_THROW(Program(graph, {{"output:y", "0"}, {"output:z", "0"}}), Error);
  EXPECT_THROW(Program(graph, {{"output:y", "1"}}), Error);
  EXPECT_THROW(Program(graph, {{"target", "chip"}}), Error);
}

TEST(Query, FollowsDecompositionsAndWhatDevicesHandBack) {
  const std::string text = "(f32[2,3] x) => (y) { y = Softmax(x) }";
  EXPECT_EQ(Answers(text, {{"devices", "whole"}}), "whole:0");
  EXPECT_EQ(Answers(text, {{"devices", "whole"}, {"whole.refuse", "Exp"}}), "refused");
}

TEST(Query, HearsAKernelThatDeclinesTheShapes) {
  const std::string text = "(f32[8] x) => (y) { y = Exp(x) }";
  EXPECT_EQ(Answers(text, {{"devices", "opaque,cpu"}, {"opaque.max_rows", "4"}}), "cpu:0");
  EXPECT_EQ(Answers(text, {{"devices", "opaque"}, {"opaque.max_rows", "4"}}), "refused");
}

TEST(Query, UnusedNodesAndShapeArithmeticNeedNoDevice) {
  EXPECT_EQ(Answers("(f32[n] x) => (s, y) { unused = NonZero(x)  s = Shape(x)  y = Exp(x) }",
                    {{"devices", "opaque"}}),
            "- - opaque:0");
}

TEST(Query, ABodyCountsTowardsItsNode) {
  const std::string text =
      "(f32[4] x, f64[4] d, bool[] c) => (y, z) {"
      "  y = If(c) () => (a) { a = Exp(x) } () => (b) { b = Exp(x) }"
      "  z = If(c) () => (e) { e = Exp(d) } () => (f) { f = Exp(d) } }";
  EXPECT_EQ(Answers(text, {{"devices", "opaque"}}), "opaque:0 refused");
}

TEST(Query, ADeviceThatIsNotThereIsAnError) {
  EXPECT_EQ(Failure([] { Answers(kMixed, {{"devices", "nowhere"}}); }).code(), TN_NOT_FOUND);
}

TEST(Metadata, IsReadByKey) {
  const Runtime runtime;
  std::string model = Graph::Parse(runtime, kMixed).SaveMemory();
  model += "\x72\x09\x0a\x03key\x12\x02hi";  // ModelProto.metadata_props, with one entry.
  const Graph graph = Graph::LoadMemory(runtime, model);
  EXPECT_EQ(graph.Metadata("key"), "hi");
  EXPECT_EQ(Failure([&] { graph.Metadata("other"); }).code(), TN_NOT_FOUND);
}

}  // namespace
}  // namespace tenon::testing
