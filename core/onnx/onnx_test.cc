// What needs the core's insides or a sanitizer. The rest is in tests/onnx.
#include "core/onnx/onnx.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <random>
#include <string>

#include "core/base/limits.h"
#include "core/ops/build.h"
#include "core/ops/infer.h"
#include "support/onnx_wire.h"

namespace tenon::core {
namespace {

// At a low opset once saved, so that loading it goes through many upgrades.
constexpr const char* kVaried = R"((f32[n,4,6] x, bool[] c) => (y, z, top) {
  padded = Pad(x, [0, 0, 1, 0, 0, 1], 0.5)
  a, b = Split<axis = 2, num_outputs = 2>(padded)
  y = Softmax<axis = 1>(Squeeze(Slice(ReduceMax(a * b, [2]), [0], [3], [1]), [2]))
  z = Where(c, Unsqueeze(y, [0]), f32[3]{1, 2, 3})
  top, at = TopK<axis = 1>(y, [2])
})";

class OnnxTest : public testing::Test {
 protected:
  Graph Parsed(const char* text) { return ParseGraph(text, registry_).value(); }
  std::string Saved(const Graph& graph) { return SerializeModel(graph, registry_).value(); }
  Graph Loaded(const std::string& bytes) { return ParseModel(bytes, {}, registry_).value(); }

  // Both branches give `weight`.
  Graph Branching(const Tensor& weight) {
    auto body = std::make_shared<Graph>();
    body->outputs.push_back({"", body->AddConstant(weight)});
    Graph graph;
    const ValueId condition = graph.AddInput("c", TypeSpec::Tensor(TN_BOOL, {}));
    const Node node{.op = registry_.Find("If"), .inputs = {condition}, .bodies = {body, body}};
    graph.outputs.push_back({"y", AddNode(graph, node).value()[0]});
    return graph;
  }

  static std::string OpsOf(const Graph& graph) {
    std::string ops;
    for (const Node& node : graph.nodes) ops += node.op->name + " ";
    return ops;
  }

  OpRegistry registry_;
};

// The line of /proc/self/maps that holds `address`.
std::string MappingOf(const void* address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    void* first = nullptr;
    void* end = nullptr;
    if (std::sscanf(line.c_str(), "%p-%p", &first, &end) != 2) continue;
    if (first <= address && address < end) return line;
  }
  return "";
}

TEST_F(OnnxTest, MappedWeightsStayInTheFileAndBodiesShareThem) {
  const Tensor weight = Tensor::FromInts(Dims(1000, 7));
  const std::string name = Cat("tenon_weights_", getpid(), ".onnx");
  const std::string path = testing::TempDir() + name;
  ASSERT_TRUE(SaveModel(Branching(weight), path, registry_).ok());
  const Graph graph = LoadModel(path, {.map_files = true}, registry_).value();
  std::remove(path.c_str());

  const auto weight_of = [&](int branch) {
    const Graph& body = *graph.nodes.at(0).bodies.at(branch);
    return body.values[body.nodes.at(0).input(0)].constant;
  };
  EXPECT_TRUE(weight_of(0).SameAs(weight));
  EXPECT_EQ(weight_of(0).data(), weight_of(1).data());
  EXPECT_NE(MappingOf(weight_of(0).data()).find(name), std::string::npos);
}

TEST_F(OnnxTest, ModelInMemoryOutlivesItsBytes) {
  const Tensor weight = Tensor::FromInts(Dims(1000, 7));
  std::string bytes = Saved(Branching(weight));
  const Graph graph = Loaded(bytes);
  bytes.assign(bytes.size(), '\0');
  EXPECT_TRUE(graph.values.at(0).constant.SameAs(weight));
}

TEST_F(OnnxTest, PluginOpIsSavedAsItsDecompositionOrElseInItsDomain) {
  const auto like_input = [](InferContext& context) {
    context.outputs()[0] = *context.operands()[0].type;
    return Ok();
  };
  const Status added = registry_.Add(
      {{.name = "com.acme.Cube", .definition = "(x) => (y) { y = x * x * x }"},
       {.name = "com.acme.Secret", .version = 3, .definition = "(x) => (y)", .infer = like_input}});
  ASSERT_TRUE(added.ok()) << added;
  const std::string bytes =
      Saved(Parsed("(f32[2] x) => (y) { y = com.acme.Secret(com.acme.Cube(x)) }"));
  EXPECT_EQ(OpsOf(Loaded(bytes)), "Mul Mul com.acme.Secret ");

  wire::Model model;
  ASSERT_FALSE(wire::Parse(bytes, model, kMaxNodes, kMaxNesting));
  EXPECT_EQ(model.opsets.at(1).domain, "com.acme");
  EXPECT_EQ(model.opsets.at(1).version, 3);

  // A function of the same name serves only a runtime that lacks the plugin.
  model.functions.push_back(
      {.name = "Secret", .domain = "com.acme", .inputs = {"x"}, .outputs = {"x"}});
  EXPECT_EQ(OpsOf(Loaded(*wire::Encode(model))), "Mul Mul com.acme.Secret ");
  const OpRegistry plain;
  EXPECT_EQ(OpsOf(ParseModel(*wire::Encode(model), {}, plain).value()), "Mul Mul ");
}

TEST_F(OnnxTest, DamagedModelsAreLoadedOrRefused) {
  std::mt19937 random(1);
  for (const Graph& graph : {Parsed(kVaried), Branching(Tensor::FromInts(Dims(130, 7)))}) {
    const std::string whole = Saved(graph);
    int loaded = 0;
    constexpr int kTrials = 4000;
    for (int trial = 0; trial < kTrials; ++trial) {
      std::string bytes = whole;
      for (int edits = 1 + trial % 2; edits > 0; --edits) {
        char& byte = bytes[random() % bytes.size()];
        byte = static_cast<char>(trial % 3 == 0 ? random() : byte ^ 1 << random() % 3);
      }
      const StatusOr<Graph> result = ParseModel(bytes, {}, registry_);
      ASSERT_NE(CodeOf(result.status()), TN_INTERNAL) << result.status();
      if (!result.ok()) continue;
      ++loaded;
      const StatusOr<std::string> again = SerializeModel(*result, registry_);
      ASSERT_NE(CodeOf(again.status()), TN_INTERNAL) << again.status();
    }
    EXPECT_GT(loaded, 0);
    EXPECT_LT(loaded, kTrials);
  }
}

// Any op may come with too few inputs or outputs, and its upgrade runs before they are counted.
TEST_F(OnnxTest, UpgradesRefuseNodesOfTheWrongForm) {
  wire::Model model;
  const std::string bytes = Saved(Parsed("(f32[2,3] x) => (y) { y = Neg(x) }"));
  ASSERT_FALSE(wire::Parse(bytes, model, kMaxNodes, kMaxNesting));
  wire::Node& node = model.graph.Edit().nodes[0];
  std::vector<std::string> ops = {"Scatter", "Upsample"};
  for (const OpDef* op : registry_.All()) ops.push_back(op->name);
  for (const std::string& op : ops) {
    for (const int opset : {6, 8, 10, 12, 18, 29}) {
      model.opsets[0].version = opset;
      node.op = op;
      node.inputs.clear();
      for (int inputs = 0; inputs < 4; ++inputs, node.inputs.emplace_back(inputs == 2 ? "" : "x")) {
        const Status status = ParseModel(*wire::Encode(model), {}, registry_).status();
        EXPECT_TRUE(status.ok() || MessageOf(status).find(op) != std::string::npos) << status;
      }
    }
  }
}

TEST(OnnxValueTest, ContainersSurviveSerializing) {
  const HostValue tensor{TypeSpec::kTensor, TN_I64, Tensor::FromInts(Dims{4, 5}), {}};
  const HostValue sequence{TypeSpec::kSequence, TN_I64, {}, {tensor, tensor}};
  const std::string bytes = SerializeValue({TypeSpec::kOptional, TN_I64, {}, {sequence}}).value();
  const HostValue parsed = ParseValue(TypeSpec::kOptional, bytes).value();
  EXPECT_EQ(parsed.dtype, TN_I64);
  EXPECT_TRUE(parsed.items.at(0).items.at(1).tensor.SameAs(tensor.tensor));

  EXPECT_FALSE(ParseValue(TypeSpec::kSequence, bytes).ok());
  EXPECT_FALSE(ParseValue(TypeSpec::kOptional, bytes.substr(0, bytes.size() - 1)).ok());
  EXPECT_FALSE(ParseValue(TypeSpec::kOptional, SerializeValue(sequence).value()).ok());
  EXPECT_FALSE(ParseValue(TypeSpec::kTensor, "").ok());
}

}  // namespace
}  // namespace tenon::core
