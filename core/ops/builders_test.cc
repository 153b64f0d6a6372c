// The generated builders of tenon/ops.hpp, one of each form.
#include <gtest/gtest.h>

#include "tenon/ops.hpp"

namespace tenon {
namespace {

TEST(BuildersTest, BuildAGraphThatRuns) {
  const Runtime runtime;
  const Graph graph(runtime);
  const Value x = graph.Input("x", "f32[1,1,4]");
  const Value w = graph.Constant(Tensor::From<float>({1, 1, 2}, {1, 10}));
  const Value sums = ops::Conv(x, w, {}, {.pads = {1, 0}});  // 10 21 32 43
  const auto [pooled, indices] = ops::MaxPool<2>(sums, {.kernel_shape = {2}, .strides = {2}});
  const std::vector<Value> halves = ops::Split(pooled, 2, {}, {.axis = -1});
  const Value ones =
      ops::ConstantOfShape(ops::Shape(halves[0]), {.value = Tensor::From<float>({1}, {1})});
  const Value joined = ops::Concat({halves[1], halves[0], ones}, {.axis = 2});

  const Graph body(runtime);
  body.Input("i", "i64[]");
  body.Output(body.Input("going", "bool[]"), "still");
  const Value total = body.Input("total", "f32[*]");
  body.Output(ops::Add(total, body.Input("step", "f32[*]")), "next");
  const Value twice = graph.Constant(Tensor::From<int64_t>({}, {2}));
  graph.Output(ops::Loop(twice, {}, {joined}, body, 1, {joined})[0], "y");
  graph.Output(indices, "indices");

  const Program program(graph, {{"devices", "reference"}});
  const std::vector<Tensor> outputs =
      Executor(program).Run({Tensor::From<float>({1, 1, 4}, {1, 2, 3, 4})});
  const auto y = outputs[0].elements<float>();
  EXPECT_EQ(std::vector(y.begin(), y.end()), (std::vector<float>{129, 63, 3}));
  EXPECT_EQ(outputs[1].elements<int64_t>()[1], 3);
}

TEST(BuildersTest, TakeTheGraphWhereThereIsNoInputAndRefuseMistakes) {
  const Runtime runtime;
  const Graph graph(runtime);
  const Value noise = ops::RandomNormal(graph, {.dtype = TN_F16, .shape = {2, 3}});
  EXPECT_EQ(noise.type(), "f16[2,3]");
  EXPECT_THROW(ops::Cast(noise), Error);
  EXPECT_THROW(ops::Relu({}), Error);
}

}  // namespace
}  // namespace tenon
