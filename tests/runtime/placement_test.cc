// Where nodes run, on all three kinds of device.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <random>

#include "harness.h"

namespace tenon::testing {
namespace {

template <typename T>
std::vector<T> ReadDigits(const std::string& file, size_t count) {
  constexpr int kHeaderBytes = 128;
  std::vector<T> elements(count);
  std::ifstream(std::string(std::getenv("TENON_SOURCE_DIR")) + "/samples/digits/" + file,
                std::ios::binary)
      .ignore(kHeaderBytes)
      .read(reinterpret_cast<char*>(elements.data()),
            static_cast<std::streamsize>(count * sizeof(T)));
  return elements;
}

TEST(Placement, EveryKindOfDeviceRunsTheBundledModelAlone) {
  constexpr int64_t kImages = 360;
  const Tensor images =
      Tensor::From({kImages, 1, 8, 8}, ReadDigits<float>("images.npy", kImages * 64));
  const Ints labels = ReadDigits<int64_t>("labels.npy", kImages);
  const Graph graph = Graph::Load(
      NewRuntime(), std::string(std::getenv("TENON_SOURCE_DIR")) + "/samples/digits/digits.onnx");
  for (const std::string device : {"cpu", "opaque", "whole"}) {
    const Program program(graph, {{"devices", device}});
    const Floats logits = FloatsOf(Executor(program).Run({images})[0]);
    int right = 0;
    for (int64_t i = 0; i < kImages; ++i)
      right +=
          std::max_element(&logits[i * 10], &logits[i * 10] + 10) - &logits[i * 10] == labels[i];
    EXPECT_EQ(right, 352) << device << " differs from ONNX Runtime";
    if (device == "whole") {
      EXPECT_EQ(Kernels(program), "whole.Subgraph@whole:0");
    }
  }
}

TEST(Placement, OneErrorListsEveryNodeThatFitsNoDevice) {
  const Error error = Failure([] {
    Compile(
        "(f32[4] x, f64[4] d, bool[] c) => (y, z) { y = Exp(d)  z = If(c) () => (a) { a = "
        "NonZero(x) } () => (b) { b = NonZero(-x) } }",
        {{"devices", "opaque,whole"}});
  });
  EXPECT_EQ(error.code(), TN_UNSUPPORTED);
  for (const char* text : {"3 nodes cannot run", "opaque:0: it has no kernel for Exp on f64",
                           "whole:0: it has no kernel for NonZero"}) {
    EXPECT_TRUE(Mentions(error, text));
  }
}

TEST(Placement, ADecompositionThatDoesNotHelpIsUndone) {
  const std::string text = "(f32[2,3] x) => (y) { y = Softmax(x) }";
  EXPECT_EQ(Kernels(Compile(text, {{"devices", "whole,reference"}})), "whole.Subgraph@whole:0");
  EXPECT_EQ(Kernels(Compile(text, {{"devices", "acme,reference"}})), "Softmax@reference:0");
  const Program program = Compile(text, {{"devices", "whole,reference"}, {"whole.refuse", "Exp"}});
  EXPECT_EQ(Kernels(program), "Softmax@reference:0");
  EXPECT_EQ(TextAt(program.ReportJson(), "/steps/0/declined/0/reason"),
            "it was told to refuse Exp");
}

TEST(Placement, AGroupNeverMakesACycle) {
  const Program program =
      Compile("(f32[3] x) => (y) { a = x + 1  b = Floor(a)  c = a * 2  y = b + c }",
              {{"devices", "whole,reference"}, {"whole.refuse", "Floor"}});
  EXPECT_EQ(Kernels(program), "whole.Subgraph@whole:0 Floor@reference:0 whole.Subgraph@whole:0");
  EXPECT_EQ(FloatsOf(Executor(program).Run({Ramp({3}, 0.5)})[0]), (Floats{4, 7, 10}));
}

TEST(Placement, ShapeArithmeticNeverSplitsAGroup) {
  const Program program =
      Compile("(f32[a,b] x) => (y) { t = Exp(x)  y = Sqrt(Reshape(t, [Shape(t)[1], -1])) }",
              {{"devices", "whole"}});
  EXPECT_EQ(Kernels(program), "whole.Subgraph@whole:0");
  EXPECT_EQ(Executor(program).Run({Ramp({2, 3})})[0].dims(), (Ints{3, 2}));
}

TEST(Placement, ARewriteMayExpandANode) {
  const Program program = Compile("(f32[1] x) => (y) { y = Cosh(x) + 1 }", {{"devices", "whole"}});
  EXPECT_EQ(Kernels(program), "whole.Subgraph@whole:0");
  EXPECT_FLOAT_EQ(FloatsOf(Executor(program).Run({Ramp({1}, 2)})[0])[0], std::cosh(2.0F) + 1);
}

TEST(Placement, AShapeThatPrepareDeclinesGoesToALaterDevice) {
  const std::string text = "(f32[n] x) => (y) { y = x * x }";
  const Program program =
      Compile(text, {{"devices", "opaque,reference"}, {"opaque.max_rows", "3"}});
  Executor executor(program);
  for (const int64_t rows : {3, 4, 2, 4}) {
    const int64_t copies = Counter(program, "copies");
    EXPECT_EQ(FloatsOf(executor.Run({Ramp({rows})})[0]),
              Map(Ramp({rows}), [](float x) { return x * x; }));
    EXPECT_EQ(Counter(program, "copies") - copies, rows <= 3 ? 2 : 0);
  }
  EXPECT_EQ(TextAt(program.ReportJson(), "/fallbacks/0/reason"), "it has too many rows");

  Executor alone(Compile(text, {{"devices", "opaque"}, {"opaque.max_rows", "3"}}));
  EXPECT_TRUE(Mentions(Failure([&] { alone.Run({Ramp({4})}); }), "it has too many rows"));
  EXPECT_EQ(FloatsOf(alone.Run({Ramp({2})})[0]), (Floats{0, 1}));
}

TEST(Placement, APluginSeesTheLargestShapesThatWereStated) {
  const auto compile = [](const std::string& largest) {
    Compile("(f32[n] x) => (y) { y = Concat<axis = 0>(x, x) }",
            {{"devices", "opaque"}, {"opaque.max_rows", "7"}, {"max_shape:x", largest}});
  };
  compile("3");
  EXPECT_TRUE(Mentions(Failure([&] { compile("4"); }), "it may have too many rows"));
}

TEST(Placement, AValueIsCopiedOnceHoweverManyReadIt) {
  const Program program = Compile(
      "(f32[4] x) => (y) { a = x + 1  b = Cast<to = f64>(a)  y = Cast<to = f32>(b * b + Reshape(b, "
      "[1, 4])) }",
      {{"devices", "opaque,reference"}});
  EXPECT_EQ(FloatsOf(Executor(program).Run({Ramp({4})})[0]), (Floats{2, 6, 12, 20}));
  EXPECT_EQ(Counter(program, "copies"), 2);
  EXPECT_EQ(LengthAt(program.ReportJson(), "/copies"), 2);
}

TEST(Placement, ADevicesWorkIsEnqueuedBeforeTheHostsAndAwaitedAfter) {
  const Program program =
      Compile("(f64[4] d, f32[4] x) => (y) { h = Exp(d)  g = Exp(x)  y = Cast<to = f64>(g) + h }",
              {{"devices", "opaque,reference"}});
  EXPECT_TRUE(Kernels(program).starts_with("Exp@opaque:0")) << Kernels(program);
}

TEST(Placement, APluginsOpRunsAnywhereByItsDecomposition) {
  for (const char* device : {"acme", "cpu", "opaque"}) {
    const Program program =
        Compile("(f32[3] x) => (y) { y = acme.Scale<by = 3.0>(x) }", {{"devices", device}});
    EXPECT_EQ(FloatsOf(Executor(program).Run({Ramp({3})})[0]), (Floats{0, 3, 6}));
    EXPECT_EQ(Kernels(program) == "acme.Scale@acme:0", device == std::string("acme"));
  }
}

TEST(Placement, APluginsOpComesFromTheBuilderAndFromOnnx) {
  const Runtime runtime = NewRuntime();
  const Graph graph(runtime);
  const Value scaled =
      graph.Node("acme.Scale", {graph.Input("x", "f32[n]")}, Attributes().SetFloat("by", -1))[0];
  graph.Output(graph.Node("acme.Positives", {scaled})[0], "y");
  for (const Graph& each : {graph, Graph::LoadMemory(runtime, graph.SaveMemory())}) {
    EXPECT_EQ(FloatsOf(Executor(Program(each, {{"devices", "acme,cpu"}})).Run({Ramp({5}, -2)})[0]),
              (Floats{2, 1}));
  }
  EXPECT_TRUE(
      Mentions(Failure([&] { graph.Node("acme.Positives", {graph.Input("m", "f32[2,2]")}); }),
               "it takes a vector"));
}

// Each graph is also evaluated here, element by element. Whole numbers keep every result exact.
TEST(Placement, RandomGraphsAreRightOverAnyDevices) {
  std::mt19937 random(7);
  for (int trial = 0; trial < 25; ++trial) {
    std::vector<Floats> values = {FloatsOf(Ramp({96}, -40))};
    std::string body;
    for (int i = 1; i < 24; ++i) {
      const size_t a = random() % values.size();
      const size_t b = random() % values.size();
      const size_t kind = random() % 5;
      const std::string x = "v" + std::to_string(a);
      const std::string y = "v" + std::to_string(b);
      const std::string forms[] = {
          x + " + " + y, x + " - " + y, "Floor(" + x + " * 0.5)",
          "Cast<to = f32>(Cast<to = f64>(" + x + ") + 1)",
          "Concat<axis = 0>(Reshape(" + x + ", [2, 48])[1], " + y + "[:48])"};
      body += " v" + std::to_string(i) + " = " + forms[kind];
      Floats result(96);
      for (size_t e = 0; e < result.size(); ++e) {
        const float p = values[a][e];
        const float q = values[b][e];
        result[e] = Floats{p + q, p - q, std::floor(p / 2), p + 1,
                           e < 48 ? values[a][e + 48] : values[b][e - 48]}[kind];
      }
      values.push_back(result);
    }
    for (const char* devices : {"cpu", "opaque,cpu", "whole,opaque,cpu"}) {
      Executor executor(Compile(
          "(f32[96] v0) => (v23, v22, v21, v9) {" + body + " }",
          {{"devices", devices}, {"whole.refuse", "Sub"}, {"opaque.max_buffer_bytes", "1024"}}));
      for (int run = 0; run < 3; ++run) {
        const std::vector<Tensor> outputs = executor.Run({Ramp({96}, -40)});
        for (size_t i = 0; i < 4; ++i)
          ASSERT_EQ(FloatsOf(outputs[i]), values[i < 3 ? 23 - i : 9]) << devices << body;
      }
    }
  }
}

}  // namespace
}  // namespace tenon::testing
