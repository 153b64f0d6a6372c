// An application as it was written for the C++ API of 1.0. It is compiled with today's headers.
//
//   application PLUGIN      PLUGIN is sdk_plugin.cc.
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "tenon/control_flow.hpp"
#include "tenon/function.hpp"
#include "tenon/operators.hpp"
#include "tenon/ops.hpp"
#include "tenon/random.hpp"
#include "tenon/tenon.hpp"
#include "tenon/testing.hpp"
#include "tenon/type_spec.hpp"

namespace {

using tenon::Tensor;
using tenon::Value;

void Require(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  std::fprintf(stderr, "application.cc:%d: the check failed\n", line);
  std::exit(1);
}

bool Has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

Tensor Vector(const std::vector<float>& elements) {
  return Tensor::From<float>({std::ssize(elements)}, elements);
}

void BuildAndRun(const tenon::Runtime& runtime) {
  const tenon::Graph graph(runtime);
  Value y = tenon::ops::Add(graph.Input("x", "f32[n]"), graph.Constant(Vector({1})));
  for (const float by : {2.0F, 3.0F}) {
    y = graph.Node("old.Scale", {y}, tenon::Attributes().SetFloat("by", by))[0];
  }
  graph.Output(y, "y");
  Require(y.is_traced() && y.type() == "f32[n]" && Has(graph.DescribeJson(true), "old.Scale"));

  const tenon::Program program(graph.Copy(), {{"devices", "frozen_sdk,reference"}});
  Require(program.num_inputs() == 1 && program.FindOutput("y") == 0);
  Require(Has(program.ReportJson(), "old.Scales"));
  tenon::Executor executor(program);
  executor.BindInput("x", Tensor::FromOnnx(Vector({1, -2}).ToOnnx()));
  Require(executor.OutputType(0) == "f32[2]");
  executor.Start();
  executor.Wait();
  const Tensor output = executor.Output("y").ToHost();
  Require(output.dims() == Tensor::Dims{2} && output.elements<float>()[1] == -6);

  const tenon::Graph loaded = tenon::Graph::LoadMemory(runtime, graph.SaveMemory());
  const tenon::Program plain(loaded, tenon::Options().Set("devices", "reference"));
  tenon::testing::AssertClose(tenon::Executor(plain).Run({Vector({0})})[0], Vector({6}));
  try {
    tenon::Graph::Parse(runtime, "(");
    Require(false);
  } catch (const tenon::Error& error) {
    Require(error.code() == TN_INVALID);
  }
}

void Trace(const tenon::Runtime& runtime) {
  const tenon::DeviceScope scope(tenon::Device(runtime, "reference"));
  const Value y = tenon::ops::Relu(2 * Value(Vector({1, -2, 3.5})) + 1);
  const tenon::Function shrink(
      [](const Value& start) {
        return tenon::WhileLoop([](const Value& v) { return tenon::ops::ReduceMax(v) > 1; },
                                [](const Value& v) { return v / 2; }, start);
      },
      {"f32[n]"});
  Require(tenon::testing::Difference(shrink(y), Vector({0.375, 0, 1})).empty());
  Require(Has(shrink.Trace().DescribeJson(true), "Loop"));
  shrink.RegisterOp("mine.Shrink");
  Require(Has(runtime.OpJson("mine.Shrink"), "mine.Shrink"));

  const Value chosen = tenon::Cond(
      tenon::ops::ReduceMax(y) > 9, [&] { return y; }, [&] { return -y; });
  tenon::testing::AssertClose(chosen, Vector({-3, 0, -8}));
  tenon::random::Generator generator(7);
  tenon::random::Generator twin = tenon::random::Generator::FromState(generator.state());
  tenon::testing::AssertClose(generator.Uniform({2}), twin.Uniform({2}));

  const tenon::TypeSpec type = "Pair{a:f32[n,4],b:sequence<i64[*]>}";
  Require(type.name() == "Pair" && type.Flatten()[0].dim_name(0) == "n");
}

}  // namespace

int main(int argc, char** argv) {
  const tenon::Runtime runtime;
  Require(argc == 2 && runtime.LoadPlugin(argv[1]) == "frozen_sdk");
  BuildAndRun(runtime);
  Trace(runtime);
}
